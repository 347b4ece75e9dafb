"""What the data can tell about the coefficients near the SM, at a fixed PDF."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from reportengine.checks import check, make_argcheck
from reportengine.figure import figure
from validphys.core import PDF, DataGroupSpec

from validphys_simu.actions.annotations import Deferred
from validphys_simu.actions.output import drawing
from validphys_simu.actions.output.markup import figure_label, figure_text
from validphys_simu.actions.output.shown_fit import Axis
from validphys_simu.actions.output.text_tables import captioned, text_table
from validphys_simu.actions.theory_model import TheoryModel
from validphys_simu.data.fit_theories import Theories
from validphys_simu.data.specs import point_ranges
from validphys_simu.inference.blocks import independent_parts
from validphys_simu.inference.calculus import Calculus
from validphys_simu.inference.interpolation import table_slope
from validphys_simu.inference.likelihood import CoefficientLikelihood
from validphys_simu.inference.metric import principal_axes
from validphys_simu.parameters import Parameter
from validphys_simu.polynomial import Polynomial


@make_argcheck
def _check_parameters(simu_parameters: tuple | None) -> None:
    check(simu_parameters, "The Fisher information needs `simu_parameters`.")


@_check_parameters
def prediction_slopes(
    data: DataGroupSpec,
    pdf: PDF,
    theory_model: TheoryModel,
    simu_parameters: tuple | None,
    data_kfactor: Polynomial,
) -> pd.DataFrame:
    """A = ∂T/∂c for the central PDF, as point × free parameter.

    At c = 0 this is T_SM·R. A parameter in the tables or in a model is taken at the middle of its
    range, since a coupling has no slope at 0, and a mass no value.
    """
    parameters = simu_parameters or ()
    theories = Theories(theory_model.loader, data.thspec, parameters)
    sm = theories.predictions(data.datasets, pdf, central_only=True)
    centre = np.array([[np.mean(p.range) if p.theories else 0.0 for p in parameters]])
    in_model = np.array([[_middle(p) if p.model_terms else 0.0 for p in parameters]])
    slopes = sm(centre) * Calculus(data_kfactor).jacobian(in_model)[0]
    for parameter in theories.table_parameters:
        slopes[parameter.parameter] = table_slope(sm, parameter, centre)
    frame = pd.DataFrame(slopes.T, columns=[parameter.name for parameter in parameters])
    return frame.loc[:, [parameter.fixed is None for parameter in parameters]]


def _middle(parameter: Parameter) -> float:
    """Without a range, a coupling is taken at its natural size of 1."""
    return float(np.mean(parameter.limits)) if np.isfinite(parameter.limits).all() else 1.0


def _information(slopes: pd.DataFrame, covariance: np.ndarray) -> pd.DataFrame:
    acts = slopes.any(axis=1).to_numpy()
    runs = [run for run in independent_parts(covariance != 0) if acts[run].any()]
    points = np.concatenate(runs or [np.arange(len(acts))])
    terms, covariance = slopes.to_numpy()[points].T, covariance[np.ix_(points, points)]
    linear = Polynomial(tuple((index,) for index in range(len(terms))), terms)
    matrix = CoefficientLikelihood.of(linear, covariance).fisher(np.zeros(len(terms)))
    return pd.DataFrame(matrix, slopes.columns, slopes.columns)


@text_table
def fisher_information_matrix(
    prediction_slopes: pd.DataFrame, dataset_inputs_covariance_matrix: Deferred
) -> pd.DataFrame:
    """F = Aᵀ C⁻¹ A, with the correlations between datasets."""
    matrix = _information(prediction_slopes, dataset_inputs_covariance_matrix)
    return captioned(
        matrix, "The Fisher matrix at a fixed PDF, in the inverse units of the coefficients."
    )


def _principal_components(fisher: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame]:
    units, scaled, axes = principal_axes(fisher.to_numpy())
    # The root of F without its flat directions. Its singular values keep the small eigenvalues.
    vectors, roots, _ = np.linalg.svd(axes * np.sqrt(scaled) / units[:, None])
    values = np.where(scaled[::-1] > 0, roots**2, 0.0)
    rows = np.array([row * np.sign(row[np.abs(row).argmax()]) for row in vectors.T])
    index = pd.RangeIndex(1, len(values) + 1, name="component")
    return pd.Series(values, index), pd.DataFrame(rows, index, fisher.columns)


@text_table
def principal_component_values(fisher_information_matrix: pd.DataFrame) -> pd.DataFrame:
    """The eigenvalues of F in descending order, and the σ = 1/√value along each direction."""
    values, _ = _principal_components(fisher_information_matrix)
    frame = pd.DataFrame({"value": values, "σ": values**-0.5})
    return captioned(
        frame, "Eigenvalues of the Fisher matrix; σ is infinite along a flat direction."
    )


@text_table
def principal_component_vectors(fisher_information_matrix: pd.DataFrame) -> pd.DataFrame:
    """The unit eigenvectors of F, one a row, in the order of `principal_component_values`."""
    _, vectors = _principal_components(fisher_information_matrix)
    return captioned(vectors, "Eigenvectors of the Fisher matrix, the best constrained first.")


def _labels(names: pd.Index, parameters: tuple) -> list[str]:
    by_name = {parameter.name: parameter for parameter in parameters}
    return [Axis(by_name[name]).label for name in names]


@figure
def plot_principal_components(
    fisher_information_matrix: pd.DataFrame, declared_parameters: tuple
) -> Figure:
    """The eigenvectors of F, each labelled with its σ."""
    values, vectors = _principal_components(fisher_information_matrix)
    rows = [rf"$\sigma$ = {value**-0.5:.2g}" if value else "flat" for value in values]
    columns = _labels(vectors.columns, declared_parameters)
    return drawing.heat_map(vectors.to_numpy(), rows, columns, "Eigenvector component", (-1, 1))


@text_table
def fisher_information_by_sector(
    data: DataGroupSpec,
    prediction_slopes: pd.DataFrame,
    dataset_inputs_covariance_matrix: Deferred,
) -> pd.DataFrame:
    """Each `bsm_sector`'s per cent of each parameter's information, as parameter × sector.

    A dataset without a sector is one of its own, if it depends on a parameter.
    """
    sectors: dict[str, list[np.ndarray]] = {}
    for entry, points in zip(data.dsinputs, point_ranges(data).values(), strict=True):
        if entry.bsm_sector or prediction_slopes.iloc[points].any(axis=None):
            sectors.setdefault(entry.bsm_sector or entry.name, []).append(points)
    diagonals = {}
    for sector, parts in sectors.items():
        points = np.concatenate(parts)
        block = dataset_inputs_covariance_matrix[np.ix_(points, points)]
        diagonals[sector] = np.diag(_information(prediction_slopes.iloc[points], block))
    frame = pd.DataFrame(diagonals, prediction_slopes.columns.rename("parameter"), dtype=float)
    shares = 100 * frame.div(frame.sum(axis=1), axis=0)
    return captioned(shares, "Per cent of each diagonal entry of the Fisher matrix.")


@figure
def plot_fisher_information_by_sector(
    fisher_information_by_sector: pd.DataFrame,
    declared_parameters: tuple,
    bsm_sectors_to_latex: Mapping | None = None,
) -> Figure:
    """`fisher_information_by_sector` as a heat map."""
    shares, latex = fisher_information_by_sector, bsm_sectors_to_latex or {}
    sectors = [figure_label(str(latex[s])) if s in latex else figure_text(s) for s in shares]
    rows = _labels(shares.index, declared_parameters)
    return drawing.heat_map(shares.to_numpy(), rows, sectors, "Fisher information [%]", (0, 100))
