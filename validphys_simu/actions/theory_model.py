"""The theory that goes with a PDF: that of the fit which made it, replica by replica."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from validphys.core import PDF, FitSpec

from validphys_simu.data.fit_theories import Theories
from validphys_simu.data.loader import SimuLoader
from validphys_simu.data.predictions import sm_predictions_of
from validphys_simu.data.specs import SimuDataSet, kept_points
from validphys_simu.io import layout
from validphys_simu.io.errors import InputError, log_once
from validphys_simu.kfactors import DatasetFactors
from validphys_simu.polynomial import Polynomial
from validphys_simu.results.fingerprint import notice_of_changes
from validphys_simu.results.stored_fit import StoredFit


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
        candidates = [folder.parents[1]] if folder.parent.name == layout.ACCEPTED else []
        candidates += [self.fit.path] if self.fit and self.fit.name == pdf.name else []
        candidates.append(self.loader.resultspath / pdf.name)
        return next((path for path in candidates if (path / layout.CARD).is_file()), None)

    def fit_of(self, pdf: PDF) -> StoredFit | None:
        """The fit that made this PDF, if it has parameters."""
        folder = self.fit_folder(pdf)
        return _fit_with_parameters(folder, pdf, self.loader) if folder else None

    def kfactor(self, dataset: SimuDataSet, pdf: PDF) -> Polynomial:
        """K − 1. A dataset without `simu_fac` in the report keeps the one it was fitted with."""
        fit = self.fit_of(pdf)
        factors = DatasetFactors.of(dataset, fit.folder if fit else None)
        if fit is None or self.sm_only:
            return factors.kfactor(None, None)
        keys = _entry_with("simu_fac", dataset, fit)
        return factors.following(keys).kfactor(
            keys.get("simu_fac"), fit.parameters, fit.card.simu_order
        )

    def factor(self, dataset: SimuDataSet, pdf: PDF) -> np.ndarray:
        """K as (member, point), or one row for all members. Member 0 has the replicas' mean."""
        if fit := self.fit_of(pdf):
            return 1 + _after_mean(self.kfactor(dataset, pdf)(fit.replicas.to_numpy()))
        named = self._named_fit
        if named and named.card.fakedata and pdf.name == Path(named.card.fakepdf).name:
            # The host's closure estimators compare with this PDF, so it stands for the whole truth.
            keys = _entry_with("contamination", dataset, named)
            block, order = keys.get("contamination"), named.card.simu_order
            factors = DatasetFactors.of(dataset, named.folder).following(keys)
            return factors.injection(block, named.card.injected, order)[None]
        if named and named.parameters and dataset.entry["simu_fac"]:
            log_once(f"{pdf.name} has no fitted coefficients, so its predictions are the SM's.")
        return np.ones((1, 1))

    def before_factor(
        self, dataset: SimuDataSet, pdf: PDF, central_only: bool = False
    ) -> np.ndarray:
        """T_SM as (member, point), with each replica's values of the parameters in the tables."""
        fit = self.fit_of(pdf)
        if not (fit and any(parameter.theories for parameter in fit.parameters)):
            return sm_predictions_of(dataset, pdf, central_only)
        theories = Theories(self.loader, dataset.thspec, fit.parameters)
        values = _after_mean(fit.replicas.to_numpy())[: 1 if central_only else len(pdf)]
        return theories.predictions([dataset], pdf, central_only)(values)

    def frame(
        self, datasets: Sequence[SimuDataSet], pdf: PDF, central_only: bool = False
    ) -> pd.DataFrame:
        """The predictions as point × member, after cuts."""
        frames = []
        for dataset in datasets:
            sm = self.before_factor(dataset, pdf, central_only)
            full = sm * self.factor(dataset, pdf)[: len(sm)]
            frames.append(pd.DataFrame(full.T, pd.Index(kept_points(dataset), name="data")))
        return pd.concat(frames)


def _entry_with(key: str, dataset: SimuDataSet, fit: StoredFit) -> Mapping[str, Any]:
    """The dataset's entry in the report if that has `key`, or else any that it had in the fit."""
    fitted = (entry for entry in fit.card.dataset_inputs if entry["dataset"] == dataset.name)
    return dataset.entry if dataset.entry[key] else next(fitted, {})


def _after_mean(replicas: np.ndarray) -> np.ndarray:
    """(replica, ...) → (member, ...)."""
    return np.concatenate([replicas.mean(axis=0, keepdims=True), replicas])


@functools.lru_cache(maxsize=64)
def _fit_with_parameters(folder: Path, pdf: PDF, loader: SimuLoader) -> StoredFit | None:
    """Cached under the PDF too, whose identity changes when the fit is made again."""
    if notice := notice_of_changes(folder):
        log_once(notice)
    if folder in loader.opened_fits:
        loader.opened_fits[folder] = notice
    fit = StoredFit(folder)
    if not fit.parameters:
        return None
    if len(fit.replicas) != pdf.info["NumMembers"] - 1:
        raise InputError(
            f"{pdf.infopath} has {pdf.info['NumMembers'] - 1} replicas, but {folder} has the"
            f" coefficients of {len(fit.replicas)}. Run postfit again, and use the set it writes."
        )
    return fit
