"""The theory that goes with a PDF: that of the fit which made it, replica by replica."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from validphys.convolution import OP
from validphys.core import PDF, DataGroupSpec, DataSetSpec, FitSpec

from validphys_simu.config import SimuDataSetInput
from validphys_simu.data.specs import kept_points
from validphys_simu.errors import InputError
from validphys_simu.fingerprint import notice_of_changes
from validphys_simu.fits import StoredFit
from validphys_simu.inference.interpolation import TableParameter, theory_shares
from validphys_simu.kfactors import DatasetFactors
from validphys_simu.loader import SimuLoader
from validphys_simu.parameters import Parameter
from validphys_simu.polynomial import Polynomial
from validphys_simu.predictions import operand_predictions, sm_predictions_of
from validphys_simu.runcard import injected_by, log_once, setting


@dataclass(frozen=True, eq=False)
class TheoryModel:
    """Predictions T(f_k, c_k) for the PDF of a fit with parameters, and the SM for any other.

    The PDF decides, and not the `fit` in the namespace, which often only lends its cuts.
    """

    loader: SimuLoader
    fit: FitSpec | None = None
    sm_only: bool = False

    @functools.cached_property
    def _named_fit(self) -> StoredFit | None:
        return StoredFit(self.fit.path) if self.fit and not self.sm_only else None

    def fit_folder(self, pdf: PDF) -> Path | None:
        """The fit whose postfit folder holds this set, or else the fit of the same name."""
        folder = pdf.infopath.resolve().parent
        candidates = [folder.parents[1]] if folder.parent.name == "postfit" else []
        candidates += [self.fit.path] if self.fit and self.fit.name == pdf.name else []
        candidates.append(self.loader.resultspath / pdf.name)
        return next((path for path in candidates if (path / "filter.yml").is_file()), None)

    def fit_of(self, pdf: PDF) -> StoredFit | None:
        """The fit that made this PDF, if it has parameters."""
        folder = self.fit_folder(pdf)
        return _fit_with_parameters(folder, pdf) if folder else None

    def kfactor(self, entry: SimuDataSetInput, dataset: DataSetSpec, pdf: PDF) -> Polynomial:
        """K − 1. A dataset without `simu_fac` in the report keeps the one it was fitted with."""
        fit = self.fit_of(pdf)
        factors = DatasetFactors.of(dataset, fit.folder if fit else None)
        if fit is None or self.sm_only:
            return factors.kfactor(None, None)
        block = entry.simu_fac or fit.dataset_key(dataset.name, "simu_fac")
        return factors.kfactor(block, fit.parameters, fit.card.get("simu_order", 1))

    def factor(self, entry: SimuDataSetInput, dataset: DataSetSpec, pdf: PDF) -> np.ndarray:
        """K as (member, point), or one row for all members. Member 0 has the replicas' mean."""
        if fit := self.fit_of(pdf):
            return 1 + _after_mean(self.kfactor(entry, dataset, pdf)(fit.replicas.to_numpy()))
        named = self._named_fit
        if named and named.is_closure and pdf.name == Path(setting(named.card, "fakepdf")).name:
            # The host's closure estimators compare with this PDF, so it stands for the whole truth.
            block = entry.contamination or named.dataset_key(dataset.name, "contamination")
            order = named.card.get("simu_order", 1)
            factors = DatasetFactors.of(dataset, named.folder)
            return factors.injection(block, injected_by(named.card), order)[None]
        if named and named.parameters and entry.simu_fac:
            log_once(f"{pdf.name} has no fitted coefficients, so its predictions are the SM's.")
        return np.ones((1, 1))

    def before_factor(
        self, entry: SimuDataSetInput, dataset: DataSetSpec, pdf: PDF, central_only: bool = False
    ) -> np.ndarray:
        """T_SM as (member, point), with each replica's values of the parameters in the tables."""
        fit = self.fit_of(pdf)
        in_tables = [parameter for parameter in fit.parameters if parameter.theories] if fit else []
        if not fit or not in_tables:
            return sm_predictions_of(dataset, pdf, central_only)
        values = _after_mean(fit.replicas[[parameter.name for parameter in in_tables]].to_numpy())
        return self.interpolated(entry, dataset, pdf, in_tables, values, central_only)

    def interpolated(
        self,
        entry: SimuDataSetInput,
        dataset: DataSetSpec,
        pdf: PDF,
        parameters: Sequence[Parameter],
        values: np.ndarray,
        central_only: bool,
    ) -> np.ndarray:
        """T_SM as (member, point), for `values` (member, parameter) of parameters in the tables.

        Each parameter moves the operands away from the dataset's own, before its operation.
        """
        if dataset.fixed_predictions is not None:
            return sm_predictions_of(dataset, pdf, central_only)
        same = {"cfac": entry.cfac, "variant": entry.variant, "cuts": dataset.cuts}
        datasets, in_tables = [dataset], []
        for index, parameter in enumerate(parameters):
            places = range(len(datasets), len(datasets) + len(parameter.theories))
            nodes = tuple(node.value for node in parameter.theories)
            in_tables.append(TableParameter(index, nodes, tuple(places)))
            for node in parameter.theories:
                theory = self.loader.check_theoryID(node.theoryid)
                datasets.append(self.loader.check_dataset(dataset.name, theoryid=theory, **same))
        shares = theory_shares(in_tables, values[: 1 if central_only else len(pdf)])
        terms = [
            [
                np.reshape(share, (-1, 1)) * o
                for o in operand_predictions(datasets[k], pdf, central_only)
            ]
            for k, share in shares.items()
        ]
        return OP[dataset.op](*map(sum, zip(*terms, strict=True)))

    def predictions(
        self, entry: SimuDataSetInput, dataset: DataSetSpec, pdf: PDF, central_only: bool = False
    ) -> np.ndarray:
        """(member, point), after cuts."""
        sm = self.before_factor(entry, dataset, pdf, central_only)
        return sm * self.factor(entry, dataset, pdf)[: len(sm)]


def _after_mean(replicas: np.ndarray) -> np.ndarray:
    """(replica, ...) → (member, ...)."""
    return np.concatenate([replicas.mean(axis=0, keepdims=True), replicas])


@functools.lru_cache(maxsize=64)
def _fit_with_parameters(folder: Path, pdf: PDF) -> StoredFit | None:
    """Cached under the PDF too, whose identity changes when the fit is made again."""
    if notice := notice_of_changes(folder):
        log_once(notice)
    fit = StoredFit(folder)
    if not fit.parameters:
        return None
    if len(fit.replicas) != pdf.info["NumMembers"] - 1:
        raise InputError(
            f"{pdf.infopath} has {pdf.info['NumMembers'] - 1} replicas, but {folder} has the"
            f" coefficients of {len(fit.replicas)}. Run postfit again, and use the set it writes."
        )
    return fit


def point_ranges(data: DataGroupSpec) -> dict[str, np.ndarray]:
    """Where each dataset's points lie among those of all the data."""
    sizes = [len(kept_points(dataset)) for dataset in data.datasets]
    parts = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    return {dataset.name: part for dataset, part in zip(data.datasets, parts, strict=True)}
