"""The data of a fit, and each replica's pseudodata and split, drawn as n3fit draws them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from validphys import n3fit_data, pseudodata
from validphys.core import DataGroupSpec, DataSetSpec
from validphys.covmats import sqrt_covmat
from validphys.covmats_utils import construct_covmat

from n3fit_simu.batched import chi2
from n3fit_simu.batched.chi2 import Split
from n3fit_simu.model.eigenmodes import Eigenmodes
from validphys_simu.data.specs import kept_points
from validphys_simu.inference.blocks import independent_parts
from validphys_simu.io.cache import cached, cached_object
from validphys_simu.io.errors import InputError
from validphys_simu.polynomial import Polynomial, parameters_in

# The sensitive data keep their split unless this part of the PDFs' data has one besides.
_ENOUGH_TO_VALIDATE = 0.5
MAX_TRIES = 1_000_000
# In σ. No number of tries makes a point positive that lies so far below zero.
_HOPELESS = -6


def replica_seeds(seed: int, replicas: Sequence[int]) -> list[int]:
    """Replica r takes the r-th draw, and 0 the seed itself.

    The host's functions draw all r again for each replica.
    """
    draws = [seed, *np.random.RandomState(seed).randint(0, 2**31, size=max(replicas))]
    return [int(draws[replica]) for replica in replicas]


@dataclass(frozen=True)
class SamplingRules:
    """The runcard's keys for pseudodata and splits."""

    mcseed: int | None  # None without `genrep`
    trvlseed: int
    same_split: bool = False
    separate_multiplicative: bool = False
    resample_negative: bool = False
    diagonal_frac: float = 0.75
    threshold: float = 0.0
    max_tries: int = MAX_TRIES
    # Not keys. The parameters whose data train whole, by their places; whether all data do; and by
    # how many replicas the noise lags.
    unsplit_parameters: frozenset[int] = frozenset()
    unsplit: bool = False
    noise_lag: int = 0


@dataclass(frozen=True, eq=False)
class Group:
    """Datasets that are sampled together. No correlation reaches beyond a group."""

    data: DataGroupSpec
    commondata: list  # after cuts
    covariance: sparse.csr_array
    sampling_covariance: sparse.csr_array
    uncertainties: np.ndarray  # before any blinding
    t0_predictions: np.ndarray
    kfactor: Polynomial

    @cached_property
    def central(self) -> np.ndarray:
        return pseudodata.central_values_array(self.commondata)

    def uncorrelated(self) -> np.ndarray:
        """Return the part of each variance that no other point shares."""
        ends, parts = np.cumsum([own.ndata for own in self.commondata])[:-1], []
        each = (self.data.datasets, self.commondata, np.split(self.t0_predictions, ends))
        for dataset, measured, t0 in zip(*each, strict=True):
            errors = measured.systematic_errors(t0)
            errors = errors.loc[:, errors.columns.isin(("UNCORR", "THEORYUNCORR"))]
            variance = np.diag(construct_covmat(measured.stat_errors.to_numpy(), errors))
            parts.append(variance / dataset.weight)
        return np.concatenate(parts)

    def draw(self, seeds: list[int], rules: SamplingRules) -> np.ndarray:
        """Pseudodata, (replica, point)."""
        salt = n3fit_data.group_replica_mcseed(0, self.commondata)
        if rules.separate_multiplicative or rules.resample_negative:
            return self._draw_as_the_host([salt + seed for seed in seeds], rules)
        # What make_replica gives, without its factorisation for each replica.
        size = len(self.central)
        noise = np.array([np.random.default_rng(salt + seed).normal(size=size) for seed in seeds])
        for points, root in self._roots():
            noise[:, points] = noise[:, points] @ root.T
        return self.central + noise

    def _roots(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the points of each independent block, and its Cholesky factor."""
        covariance = self.sampling_covariance

        def factorise() -> list[tuple[np.ndarray, np.ndarray]]:
            parts = map(np.sort, independent_parts(covariance))
            return [(part, sqrt_covmat(covariance[part][:, part].toarray())) for part in parts]

        return cached_object("roots", _entries(covariance), factorise)

    def _draw_as_the_host(self, seeds: list[int], rules: SamplingRules) -> np.ndarray:
        separate = rules.separate_multiplicative
        errors = pseudodata.group_multiplicative_errors(self.commondata, separate)
        positive = pseudodata.group_positivity_mask(self.commondata, rules.resample_negative)
        options = (self.sampling_covariance.toarray(), errors, positive, separate)
        sigmas = self.central / np.sqrt(self.sampling_covariance.diagonal())
        sigmas = np.where(positive, sigmas, np.inf) if rules.resample_negative else abs(sigmas)
        if sigmas.min() > _HOPELESS:
            draw = partial(pseudodata.make_replica, self.central, max_tries=rules.max_tries)
            with suppress(pseudodata.ReplicaGenerationError):
                return np.array([draw(seed, *options) for seed in seeds])
        points = [(d.name, point + 1) for d in self.data.datasets for point in kept_points(d)]
        dataset, point = points[sigmas.argmin()]
        raise InputError(
            f"Resampling cannot make the pseudodata positive: point {point} of {dataset} lies at "
            f"{sigmas.min():.1f}σ from zero. Cut it, or set 'resample_negative_pseudodata: false'."
        )


def _entries(matrix: sparse.csr_array) -> tuple[np.ndarray, ...]:
    return matrix.data, matrix.indices, matrix.indptr


class Draws(NamedTuple):
    """The pseudodata and splits of some replicas."""

    numbers: Sequence[int]
    data: np.ndarray  # (replica, point)
    masks: np.ndarray  # (replica, side, point or eigenmode), training first


@dataclass(frozen=True, eq=False)
class Measurements:
    """All points of a fit, group by group."""

    groups: list[Group]
    rules: SamplingRules
    eigenmodes: Eigenmodes | None  # None with `diagonal_basis: false`

    @property
    def datasets(self) -> list[DataSetSpec]:
        return [dataset for group in self.groups for dataset in group.data.datasets]

    @cached_property
    def dataset_places(self) -> np.ndarray:
        """The place of each point's dataset in `datasets`."""
        sizes = [len(kept_points(dataset)) for dataset in self.datasets]
        return np.arange(len(sizes)).repeat(sizes)

    @cached_property
    def depends_on_pdfs(self) -> np.ndarray:
        """(point,): false for stored predictions."""
        return np.array([bool(dataset.fkspecs) for dataset in self.datasets])[self.dataset_places]

    @cached_property
    def central(self) -> np.ndarray:
        return np.concatenate([group.central for group in self.groups])

    @cached_property
    def t0_predictions(self) -> np.ndarray:
        return np.concatenate([group.t0_predictions for group in self.groups])

    @cached_property
    def uncertainties(self) -> np.ndarray:
        return np.concatenate([group.uncertainties for group in self.groups])

    @cached_property
    def kfactor(self) -> Polynomial:
        return Polynomial.concatenate([group.kfactor for group in self.groups])

    @cached_property
    def labels(self) -> np.ndarray:
        """The index of the host's pseudodata tables, as tab-separated text."""
        if self.eigenmodes:
            return np.array([f"eigenmode {mode}" for mode in range(len(self.central))])
        return np.array(
            [
                f"{group.data}\t{dataset}\t{point}"
                for group in self.groups
                for dataset in group.data.datasets
                for point in kept_points(dataset)
            ]
        )

    @cached_property
    def always_trains(self) -> np.ndarray:
        """(point or eigenmode,): those that the split must leave on the training side.

        A few bins decide how far the PDFs can mimic the parameters. Replicas that each see only
        some of them would scatter by more than that is uncertain.
        """
        kfactor, solved = self.kfactor, self.rules.unsplit_parameters
        acting = [row for row, m in enumerate(kfactor.monomials) if solved & set(parameters_in(m))]
        sensitive = (
            self._reached_by(np.count_nonzero(kfactor.terms[acting], axis=0) > 0)
            | self.rules.unsplit
        )
        of_pdfs = self._reached_by(self.depends_on_pdfs)
        others = self._is_split & of_pdfs & ~sensitive
        if self.rules.unsplit or others.sum() >= _ENOUGH_TO_VALIDATE * of_pdfs.sum():
            return sensitive & self._is_split
        return sensitive & self._is_split & ~of_pdfs

    def _reached_by(self, points: np.ndarray) -> np.ndarray:
        """The eigenmodes that these points have a share in, or the points if those are split."""
        if not self.eigenmodes:
            return points
        shares = self.eigenmodes.rotation.power(2) @ (points * self.uncertainties**2)
        return shares > 1e-12

    @cached_property
    def _is_split(self) -> np.ndarray:
        if self.eigenmodes:
            return np.full(len(self.central), self.rules.diagonal_frac < 1)
        return np.array([dataset.frac < 1 for dataset in self.datasets])[self.dataset_places]

    @cached_property
    def validated(self) -> bool:
        return bool((self._is_split & ~self.always_trains).any())

    @cached_property
    def chi2(self) -> chi2.Chi2:
        if self.eigenmodes:
            return chi2.ModeChi2.of(self.eigenmodes.rotation, self.eigenmodes.eigenvalues)

        def factorise() -> chi2.PointChi2:
            uncorrelated = np.hstack([group.uncorrelated() for group in self.groups])
            return chi2.PointChi2.of(self.covariance, uncorrelated)

        # Whatever part counts as uncorrelated, the factors are exact.
        return cached("chi2", [_entries(group.covariance) for group in self.groups], factorise)

    @property
    def covariance(self) -> sparse.csr_array:
        if len(self.groups) == 1:
            return self.groups[0].covariance
        return sparse.block_diag([group.covariance for group in self.groups], format="csr")

    @cached_property
    def whole_split(self) -> Split:
        """The split of one replica that trains on all points."""
        masks = np.zeros((1, 2, len(self.central)), bool)
        masks[:, 0] = True
        return self.chi2.split(masks)

    @cached_property
    def fitted_split(self) -> Split:
        """The same, without the eigenmodes that `threshold` drops."""
        if not self.eigenmodes:
            return self.whole_split
        kept = self.eigenmodes.eigenvalues >= self.rules.threshold
        return self.chi2.split(np.array([[kept, np.zeros_like(kept)]]))

    def split(self, draws: Draws, dtype: str = "float64") -> Split:
        if self.validated:
            return self.chi2.split(draws.masks, dtype)
        weights, *inverses = (
            np.broadcast_to(array.astype(dtype), (len(draws.numbers), *array.shape[1:]))
            for array in (self.fitted_split.weights, *self.fitted_split.inverses)
        )
        return Split(weights, tuple(inverses))

    def in_chi2_units(self, values: np.ndarray) -> np.ndarray:
        """(..., point) → (..., position)."""
        return values[..., self.chi2.order] / self.chi2.unit

    def chi2_per_point(self, predictions: np.ndarray, draws: Draws, split: Split) -> np.ndarray:
        """(replica, point) → (replica, 3): training, validation, and all the central data."""
        sides = self.chi2(self.in_chi2_units(predictions - draws.data)[:, None], split, np)[0][:, 0]
        sides = sides / np.maximum(draws.masks.sum(axis=2), 1)
        residuals = self.in_chi2_units(predictions - self.central)[None]
        central = self.chi2(residuals, self.whole_split, np)[0][0, :, 0] / len(self.central)
        return np.column_stack([sides[:, 0], sides[:, int(self.validated)], central])

    def draw(self, numbers: Sequence[int]) -> Draws:
        rules = self.rules
        if rules.mcseed is None:
            data = np.tile(self.central, (len(numbers), 1))
        else:
            seeds = replica_seeds(rules.mcseed, [n - rules.noise_lag for n in numbers])
            data = np.hstack([group.draw(seeds, rules) for group in self.groups])
        seeds = replica_seeds(rules.trvlseed, [1] * len(numbers) if rules.same_split else numbers)
        training = np.array([self._training_mask(seed) for seed in seeds]) | self.always_trains
        masks = np.stack([training, ~training], axis=1)
        if self.eigenmodes:
            masks &= self.eigenmodes.eigenvalues >= rules.threshold
        return Draws(numbers, data, masks)

    def _training_mask(self, seed: int) -> np.ndarray:
        # Of its covariance, the host's function takes only the length.
        splits = [
            n3fit_data.diagonal_masks(group.data, seed, group.central, self.rules.diagonal_frac)
            if self.eigenmodes
            else n3fit_data.standard_masks(group.data, seed)
            for group in self.groups
        ]
        return np.concatenate([mask for split in splits for mask in split.tr_masks])
