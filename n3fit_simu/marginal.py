"""The likelihood of the coefficients, with the PDFs integrated out.

The data that depend on c are judged at PDFs fitted to the other data, so none count twice. Over
those PDFs the predictions are taken as Gaussian, which adds their covariance to the data's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special
from validphys.core import DataSetSpec

from n3fit_simu.measurements import Measurements
from validphys_simu.data.specs import kept_points
from validphys_simu.inference.likelihood import CoefficientLikelihood
from validphys_simu.inference.minimum import minimum
from validphys_simu.inference.posterior import Posterior, sample_posterior
from validphys_simu.inference.priors import Priors
from validphys_simu.polynomial import Polynomial

_MOST_STEPS, _LAST_STEP = 30, 1e-3  # the step as a part of the data's uncertainty
_UNSEEN = 0.03  # a direction of the PDFs that moves the predictions by fewer σ
_WIDENING, _FEWEST_EFFECTIVE, _CHUNKS = 5.0, 500, 128


def sensitive_datasets(measurements: Measurements) -> list[DataSetSpec]:
    """Those with a point that depends on the coefficients."""
    places = np.unique(_dataset_of_points(measurements)[measurements.kfactor.sensitive_points])
    return [measurements.datasets[place] for place in places]


def points_of(measurements: Measurements, datasets: Sequence[DataSetSpec]) -> np.ndarray:
    places = [measurements.datasets.index(dataset) for dataset in datasets]
    return np.flatnonzero(np.isin(_dataset_of_points(measurements), places))


def _dataset_of_points(measurements: Measurements) -> np.ndarray:
    sizes = [len(kept_points(dataset)) for dataset in measurements.datasets]
    return np.arange(len(sizes)).repeat(sizes)


@dataclass(frozen=True, eq=False)
class LeftOut:
    """The points that the PDFs have not seen, given all the other points."""

    measurements: Measurements
    points: np.ndarray

    @cached_property
    def _precision_rows(self) -> np.ndarray:
        """These points' rows of the inverse covariance of all points."""
        measured = self.measurements
        vectors = measured.in_chi2_units(self.points[:, None] == np.arange(len(measured.central)))
        rows = np.empty(vectors.shape)
        solved = measured.chi2(vectors[None], measured.whole_split, np)[1][0]
        rows[:, measured.chi2.order] = solved / measured.chi2.unit
        return rows

    @cached_property
    def _covariance(self) -> np.ndarray:
        return _inverse(self._precision_rows[:, self.points])

    def at_members(self, sm: np.ndarray, data: np.ndarray) -> np.ndarray:
        """SM predictions (member, all points) → (member, residual or prediction, point).

        A residual lacks the part that its correlations with the other points' residuals explain.
        """
        residuals = (data - sm) @ self._precision_rows.T @ self._covariance
        return np.stack([residuals, sm[:, self.points]], axis=1)

    def posterior(
        self, members: np.ndarray, priors: Priors, deviations: np.ndarray | None = None
    ) -> Posterior:
        """`members` come from `at_members`. Other `deviations` may stand in for their own.

        K multiplies the PDFs' errors, so the covariance depends on c and χ² is no polynomial.
        Samples of a widened polynomial approximation are therefore weighted and drawn again.
        """
        if deviations is None:
            deviations = scaled_deviations([members])
        # The mean of a few members is uncertain too.
        mean, deviations = members.mean(axis=0), np.sqrt(1 + 1 / len(members)) * deviations
        rough = self._linearised(mean, deviations, priors)
        # Less with more parameters, which would otherwise leave few samples any weight.
        widening = 1 + _WIDENING / max(priors.free.sum(), 1)
        wide = replace(rough, precision=rough.precision / widening, pull=rough.pull / widening)
        drawn = sample_posterior(wide, priors)
        # The order of quasi-random samples would resonate with the even steps of the new draw.
        values = np.random.default_rng(0).permutation(drawn.samples.to_numpy())
        chunks = np.array_split(values, _CHUNKS)
        principal = self._principal(deviations)
        misses = np.concatenate([self._chi2(c, mean, principal) - wide(c) for c in chunks])
        weights = special.softmax(-misses / 2)
        places = np.searchsorted(weights.cumsum(), (np.arange(len(values)) + 0.5) / len(values))
        problems = list(drawn.problems)
        if not (effective := 1 / (weights @ weights)) >= _FEWEST_EFFECTIVE:
            problems.append(
                f"The PDF uncertainty changes so much with the parameters that only {effective:.0f}"
                " samples count. Add data that constrain the PDFs, or give the parameters ranges."
            )
        return Posterior(
            pd.DataFrame(values.take(places, 0, mode="clip"), columns=priors.names), problems
        )

    @cached_property
    def _kfactor(self) -> Polynomial:
        return self.measurements.kfactor.at_points(self.points)

    @cached_property
    def _whitening(self) -> np.ndarray:
        unit = np.sqrt(np.diag(self._covariance))
        root = np.linalg.cholesky(self._covariance / np.outer(unit, unit))
        return (np.linalg.inv(root) / unit).T

    def _principal(self, deviations: np.ndarray) -> np.ndarray:
        """The same covariance from the few directions that the data can see."""
        in_sigmas = deviations * np.linalg.norm(self._whitening, axis=1)
        axes, sizes, _ = np.linalg.svd(in_sigmas.reshape(len(deviations), -1), full_matrices=False)
        return np.tensordot(axes[:, sizes > _UNSEEN].T, deviations, 1)

    def _chi2(self, values: np.ndarray, mean: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        """−2 ln likelihood, up to a constant: (sample, parameter) → (sample,)."""
        factors = self._kfactor(values)
        residuals = (mean[0] - mean[1] * factors) @ self._whitening
        spread = (deviations[:, 0] - deviations[:, 1] * factors[:, None]) @ self._whitening
        # Woodbury's identity, in the space of the PDFs' directions.
        inner = np.eye(len(deviations)) + spread @ spread.swapaxes(1, 2)
        pulls = spread @ residuals[..., None]
        absorbed = (pulls * np.linalg.solve(inner, pulls)).sum(axis=(1, 2))
        return (residuals**2).sum(axis=1) - absorbed + np.linalg.slogdet(inner)[1]

    def _linearised(
        self, mean: np.ndarray, deviations: np.ndarray, priors: Priors
    ) -> CoefficientLikelihood:
        """With T_SM·K linear in the PDFs around the joint best fit, found by Gauss-Newton steps."""
        (mean_residuals, mean_sm), (of_residuals, of_sm) = mean, deviations.swapaxes(0, 1)
        kfactor = self._kfactor
        moved, factor = np.zeros((2, len(self.points)))  # T_SM − its mean, and K − 1
        for _ in range(_MOST_STEPS):
            spread = of_residuals - of_sm * factor
            precision = _inverse(self._covariance + spread.T @ spread)
            shift = Polynomial(kfactor.monomials, kfactor.terms * (mean_sm + moved))
            pull = precision @ (mean_residuals + moved * factor)
            found = CoefficientLikelihood(shift, precision, pull)
            best = minimum(found, priors)[None]
            before, moved = moved, (spread @ (precision @ shift(best)[0] - pull)) @ of_sm
            factor = kfactor(best)[0]
            if np.all((moved - before) ** 2 <= _LAST_STEP**2 * np.diag(self._covariance)):
                break
        return found


def scaled_deviations(fits: Sequence[np.ndarray]) -> np.ndarray:
    """Each member less the mean of its fit, so that their products sum to the pooled covariance."""
    deviations = np.concatenate([members - members.mean(axis=0) for members in fits])
    return deviations / np.sqrt(len(deviations) - len(fits))


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """Through the correlations, since a spectrum's bins span many orders of magnitude."""
    units = np.outer(*[np.diag(matrix) ** -0.5] * 2)
    return np.linalg.inv(matrix * units) * units
