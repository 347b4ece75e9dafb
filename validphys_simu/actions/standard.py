"""The host's providers of predictions, under the same names, with K(c) replica by replica.

All its χ² tables, data plots and closure estimators are built on these.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd
from reportengine.checks import remove_outer, require_one
from validphys.closuretest import multiclosure
from validphys.core import PDF, DataGroupSpec, DataSetSpec, FitSpec
from validphys.fitdata import load_fitinfo
from validphys.results import DataResult, ThPredictionsResult

from validphys_simu.actions.annotations import Deferred, checked_like
from validphys_simu.actions.theory_model import TheoryModel
from validphys_simu.data.specs import kept_points
from validphys_simu.results.stored_fit import StoredFit


def predictions(dataset: DataSetSpec, pdf: PDF, theory_model: TheoryModel) -> pd.DataFrame:
    """Point × member."""
    return theory_model.frame([dataset], pdf)


def central_predictions(dataset: DataSetSpec, pdf: PDF, theory_model: TheoryModel) -> pd.DataFrame:
    """Point × member 0."""
    return theory_model.frame([dataset], pdf, central_only=True)


def _theory(
    datasets: Sequence[DataSetSpec], pdf: PDF, model: TheoryModel, central_only: bool = False
) -> ThPredictionsResult:
    label = ThPredictionsResult.make_label(pdf, datasets[0])
    if model.sm_only and model.fit_of(pdf):
        label += " (SM only)"
    frame, names = model.frame(datasets, pdf, central_only), [own.name for own in datasets]
    return ThPredictionsResult(frame, pdf.stats_class, names, label, pdf, datasets[0].thspec.id)


def measured_result(
    dataset: DataSetSpec, covariance_matrix: Deferred, sqrt_covmat: np.ndarray
) -> DataResult:
    """The data, with their covariance."""
    return DataResult(dataset, covariance_matrix, sqrt_covmat)


def all_measured(
    data: DataGroupSpec,
    dataset_inputs_covariance_matrix: Deferred,
    dataset_inputs_sqrt_covmat: np.ndarray,
) -> DataResult:
    """Like `measured_result`, for all the datasets."""
    return DataResult(data, dataset_inputs_covariance_matrix, dataset_inputs_sqrt_covmat)


def results(
    measured_result: DataResult, dataset: DataSetSpec, pdf: PDF, theory_model: TheoryModel
) -> tuple:
    """The data, and the predictions of each member."""
    return measured_result, _theory([dataset], pdf, theory_model)


def results_central(
    measured_result: DataResult, dataset: DataSetSpec, pdf: PDF, theory_model: TheoryModel
) -> tuple:
    """Like `results`, for member 0."""
    return measured_result, _theory([dataset], pdf, theory_model, central_only=True)


def results_without_covmat(dataset: DataSetSpec, pdf: PDF, theory_model: TheoryModel) -> tuple:
    """Like `results`, with a unit covariance."""
    unit = np.eye(len(kept_points(dataset)))
    return results(DataResult(dataset, unit, unit), dataset, pdf, theory_model)


def pdf_results(
    measured_result: DataResult, dataset: DataSetSpec, pdfs: Sequence, theory_model: TheoryModel
) -> tuple:
    """The data, then the predictions of each of `pdfs`, each with its own fit's coefficients."""
    return measured_result, *(_theory([dataset], pdf, theory_model) for pdf in pdfs)


@require_one("pdfs", "pdf")
@remove_outer("pdfs", "pdf")
def one_or_more_results(
    measured_result: DataResult,
    dataset: DataSetSpec,
    theory_model: TheoryModel,
    pdfs: Sequence | None = None,
    pdf: PDF | None = None,
) -> tuple:
    """`results` or `pdf_results`, for whichever of `pdf` and `pdfs` is innermost."""
    chosen = pdfs or () if pdf is None else [pdf]
    return pdf_results(measured_result, dataset, chosen, theory_model)


def dataset_inputs_results(
    all_measured: DataResult, data: DataGroupSpec, pdf: PDF, theory_model: TheoryModel
) -> tuple:
    """Like `results`, for all the datasets."""
    return all_measured, _theory(data.datasets, pdf, theory_model)


def dataset_inputs_results_central(
    all_measured: DataResult, data: DataGroupSpec, pdf: PDF, theory_model: TheoryModel
) -> tuple:
    """Like `results_central`, for all the datasets."""
    return all_measured, _theory(data.datasets, pdf, theory_model, central_only=True)


def dataset_inputs_results_without_covmat(
    data: DataGroupSpec, pdf: PDF, theory_model: TheoryModel
) -> tuple:
    """Like `results_without_covmat`, for all the datasets."""
    unit = np.eye(sum(len(kept_points(dataset)) for dataset in data.datasets))
    return dataset_inputs_results(DataResult(data, unit, unit), data, pdf, theory_model)


def dataset_bsm_factor(dataset: DataSetSpec, pdf: PDF, theory_model: TheoryModel) -> np.ndarray:
    """K as (point, member), after cuts. Member 0 has the mean over the replicas."""
    factor = theory_model.factor(dataset, pdf)[: len(pdf)]
    return np.broadcast_to(factor, (len(pdf), len(kept_points(dataset)))).T.copy()


def dataset_inputs_bsm_factor(
    data: DataGroupSpec, pdf: PDF, theory_model: TheoryModel
) -> np.ndarray:
    """Like `dataset_bsm_factor`, for all the datasets."""
    return np.concatenate([dataset_bsm_factor(own, pdf, theory_model) for own in data.datasets])


def read_pdf_cfactors(pdffit: FitSpec) -> pd.DataFrame:
    """The coefficients of the fit that made `pdf`, as replica × parameter."""
    return StoredFit(pdffit.path).replicas


def _multiclosure(
    datasets: Sequence, fits: Sequence, pdfs: list, law: PDF, model: TheoryModel
) -> multiclosure.MulticlosureLoader:
    model = dataclasses.replace(model, fit=fits[0])
    fitted = [_theory(datasets, pdf, model) for pdf in pdfs]
    covariance = multiclosure.mean_covmat_multiclosure(fitted)
    return multiclosure.MulticlosureLoader(fitted, _theory(datasets, law, model), covariance)


@checked_like(multiclosure.multiclosure_dataset_loader)
def multiclosure_dataset_loader(
    dataset: DataSetSpec,
    fits: Sequence,
    fits_pdf: list,
    multiclosure_underlyinglaw: PDF,
    t0set: PDF,
    theory_model: TheoryModel,
) -> multiclosure.MulticlosureLoader:
    """The predictions of each closure fit, and the truth with its contamination."""
    return _multiclosure([dataset], fits, fits_pdf, multiclosure_underlyinglaw, theory_model)


@checked_like(multiclosure.multiclosure_data_loader)
def multiclosure_data_loader(
    data: DataGroupSpec,
    fits: Sequence,
    fits_pdf: list,
    multiclosure_underlyinglaw: PDF,
    t0set: PDF,
    theory_model: TheoryModel,
) -> multiclosure.MulticlosureLoader:
    """Like `multiclosure_dataset_loader`, for all the datasets."""
    return _multiclosure(data.datasets, fits, fits_pdf, multiclosure_underlyinglaw, theory_model)


def replica_paths(fit: FitSpec) -> list:
    """The folder of each PDF member's replica. Unlike the host's, needs no installed set."""
    return StoredFit(fit.path).replica_folders


def replica_data(fit: FitSpec, replica_paths: list) -> list:
    """What each replica recorded of its training, also if the fit has been renamed."""
    name = StoredFit(fit.path).name_when_run
    return [load_fitinfo(path, name) for path in replica_paths]
