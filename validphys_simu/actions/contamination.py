"""What injected new physics does to data and predictions, before any fit."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from reportengine import collect
from reportengine.checks import check, make_argcheck
from reportengine.figure import figuregen
from scipy import linalg
from validphys import covmats, dataplots
from validphys.calcutils import calc_chi2
from validphys.core import PDF, CommonDataSpec, DataGroupSpec, DataSetSpec, TheoryIDSpec
from validphys.results import ThPredictionsResult

from validphys_simu.data.predictions import sm_predictions_of
from validphys_simu.data.specs import point_ranges
from validphys_simu.io import internals
from validphys_simu.io.errors import InputError
from validphys_simu.kfactors import DatasetFactors

MOST_SAMPLES = 20_000


def injected_parameters(
    contamination_parameters: tuple | None = None, closuretest: Mapping | None = None
) -> tuple:
    """`contamination_parameters`, from the top level or from inside `closuretest`."""
    injected = contamination_parameters or (closuretest or {}).get("contamination_parameters")
    if not injected:
        raise InputError("This action needs `contamination_parameters`: a list of {name, value}.")
    return injected


data_input_cuts = collect("cuts", ("data_input",), element_default=None)


def load_datasets_contamination(
    data_input: Sequence,
    dataset_inputs_commondata: list,
    data_input_cuts: list,
    theoryid: TheoryIDSpec,
    injected_parameters: tuple,
    simu_order: int,
    contamination_parameters: tuple | None = None,
) -> dict:
    """Dataset → K before cuts, for top-level `contamination_parameters`.

    For cards in SIMUnet's 2026 layout, which nest them in `closuretest`, it is K − 1 after cuts.
    """
    factors = {}
    for entry, commondata, cuts in zip(
        data_input, dataset_inputs_commondata, data_input_cuts, strict=True
    ):
        files = DatasetFactors.uncut(commondata, theoryid.path).following(entry)
        factor = files.injection(entry.contamination, injected_parameters, simu_order)
        kept = slice(None) if cuts is None else cuts.load()
        factors[entry.name] = factor if contamination_parameters else factor[kept] - 1
    return factors


def contamination_factor(
    dataset: DataSetSpec, injected_parameters: tuple, simu_order: int
) -> np.ndarray:
    """K at the injected values, after cuts."""
    block = dataset.entry["contamination"]
    return dataset.factors().injection(block, injected_parameters, simu_order)


each_contamination_factor = collect("contamination_factor", ("data",))


def sm_predictions(data: DataGroupSpec, pdf: PDF) -> dict:
    """Dataset → the SM prediction of the central PDF, after cuts."""
    return {dataset.name: sm_predictions_of(dataset, pdf, True)[0] for dataset in data.datasets}


@make_argcheck
def _check_samples(n_samples: int) -> None:
    check(0 < n_samples <= MOST_SAMPLES, f"n_samples must be from 1 to {MOST_SAMPLES:,}.")


@_check_samples
def sm_level1_samples(data: DataGroupSpec, fakepdf: PDF, filterseed: int, n_samples: int) -> tuple:
    """Level-1 data around the SM of `fakepdf`, as (sample, point), and their covariance."""
    level0 = list(sm_predictions(data, fakepdf).values())
    covariance = covmats.dataset_inputs_covmat_from_systematics(
        data.load_commondata(), data.dsinputs, False, _list_of_central_values=level0
    )
    noise = np.random.default_rng(filterseed).standard_normal((n_samples, len(covariance)))
    return np.concatenate(level0) + noise @ linalg.cholesky(covariance), covariance


def make_level1_list_data(data: DataGroupSpec, sm_level1_samples: tuple) -> list:
    """For each of `n_samples`, the datasets' commondata with SM level-1 central values."""
    parts = list(zip(data.load_commondata(), point_ranges(data).values(), strict=True))
    return [
        [commondata.with_central_value(sample[points]) for commondata, points in parts]
        for sample in sm_level1_samples[0]
    ]


def compute_datasets_chi2_dist(
    data: DataGroupSpec,
    sm_level1_samples: tuple,
    each_contamination_factor: list,
    sm_predictions: dict,
) -> dict:
    """Dataset → χ²/N against the SM of `pdf`, for each level-1 sample times K."""
    samples, covariance = sm_level1_samples
    chi2 = {}
    for (name, points), factor in zip(
        point_ranges(data).items(), each_contamination_factor, strict=True
    ):
        root = linalg.cholesky(covariance[np.ix_(points, points)], lower=True)
        residuals = samples[:, points] * factor - sm_predictions[name]
        chi2[name] = calc_chi2(root, residuals.T) / len(points)
    return chi2


def write_datasets_chi2_dist_csv(
    pdf: PDF, compute_datasets_chi2_dist: dict, sm_predictions: dict
) -> str:
    """Write `<pdf>_chi2_dist.csv` here: a column a dataset, with its N in the first row."""
    columns = {
        name: [len(sm_predictions[name]), *chi2]
        for name, chi2 in compute_datasets_chi2_dist.items()
    }
    path = Path(f"{pdf.name}_chi2_dist.csv")
    pd.DataFrame(columns).to_csv(path, index=False)
    return path.name


def _contaminated(
    theory: ThPredictionsResult, dataset: DataSetSpec, factor: np.ndarray
) -> ThPredictionsResult:
    pdf = internals.pdf_of(theory)
    members = (sm_predictions_of(dataset, pdf) * factor).T
    label = f"{theory.label}, contaminated"
    return ThPredictionsResult(
        members, pdf.stats_class, [dataset.name], label, pdf, dataset.thspec.id
    )


def simu_results(dataset: DataSetSpec, results: tuple, contamination_factor: np.ndarray) -> tuple:
    """The data, and the SM predictions of `pdf` times the injected K."""
    return simunet_one_or_more_results(dataset, results, contamination_factor)


def simunet_one_or_more_results(
    dataset: DataSetSpec, one_or_more_results: tuple, contamination_factor: np.ndarray
) -> tuple:
    """Like `simu_results`, for `pdf` or for each of `pdfs`."""
    measured, *theories = one_or_more_results
    return measured, *(_contaminated(one, dataset, contamination_factor) for one in theories)


def contaminated_comparison(
    one_or_more_results: tuple,
    simunet_one_or_more_results: tuple,
    commondata: CommonDataSpec,
    cuts: object,
) -> tuple:
    """One dataset's data, plain and contaminated predictions; then its commondata and cuts."""
    return (*one_or_more_results, *simunet_one_or_more_results[1:]), commondata, cuts


each_contaminated_comparison = collect("contaminated_comparison", ("drawn_datasets",))


def _reference_index(normalize_to: int | str | None, shown: tuple) -> int | None:
    """Return the place of `normalize_to` among the data and the plain predictions."""
    names = [
        "data",
        *(internals.pdf_of(theory).name for theory in shown[1 : (len(shown) + 1) // 2]),
    ]
    if isinstance(normalize_to, str) and normalize_to in names:
        return names.index(normalize_to)
    if isinstance(normalize_to, str) or not 0 <= (normalize_to or 0) < len(names):
        raise InputError(
            f"normalize_to: {normalize_to!r} is not known. Use one of {', '.join(names)}, or its"
            " place in that list, counted from 0."
        )
    return normalize_to


@figuregen
def plot_data_theory_contaminated(
    each_contaminated_comparison: list, normalize_to: int | str | None = None
) -> Iterator:
    """The host's data-theory plots, with the contaminated predictions beside the plain ones.

    They show `dataset_input`, or without it each of `dataset_inputs`.
    """
    for shown, commondata, cuts in each_contaminated_comparison:
        reference = _reference_index(normalize_to, shown)
        yield from dataplots.plot_fancy(shown, commondata, cuts, reference, with_shift=False)
