"""What the data can tell about the coefficients near the SM, at a fixed PDF."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from reportengine.checks import check, make_argcheck
from reportengine.figure import figure
from scipy import linalg
from validphys.core import PDF, DataGroupSpec

from validphys_simu.actions.annotations import Deferred
from validphys_simu.actions.model import TheoryModel, point_ranges
from validphys_simu.actions.output import drawing
from validphys_simu.actions.output.parameters import Axis
from validphys_simu.actions.output.tables import captioned, text_table
from validphys_simu.actions.output.text import figure_label, figure_text
from validphys_simu.inference.metric import principal_axes
from validphys_simu.polynomial import Polynomial
from validphys_simu.predictions import sm_predictions_of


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

    At c = 0 this is T_SM·R. A parameter in the tables is taken at the middle of its range.
    """
    sm = np.concatenate([sm_predictions_of(dataset, pdf, True)[0] for dataset in data.datasets])
    ratios = dict(zip(data_kfactor.monomials, data_kfactor.terms, strict=True))
    slopes = {}
    for index, parameter in enumerate(simu_parameters or ()):
        if parameter.fixed is not None:
            continue
        slopes[parameter.name] = sm * ratios.get((index,), 0)
        if parameter.theories:
            middle, step = np.mean(parameter.range), 1e-3 * np.ptp(parameter.range)
            below, above = (
                np.hstack(
                    [
                        theory_model.interpolated(*pair, pdf, [parameter], np.array([[at]]), True)
                        for pair in zip(data.dsinputs, data.datasets, strict=True)
                    ]
                )[0]
                for at in (middle - step, middle + step)
            )
            slopes[parameter.name] = (above - below) / (2 * step)
    return pd.DataFrame(slopes)


def _information(slopes: pd.DataFrame, covariance: np.ndarray) -> pd.DataFrame:
    whitened = linalg.solve_triangular(linalg.cholesky(covariance, lower=True), slopes, lower=True)
    return pd.DataFrame(whitened.T @ whitened, slopes.columns, slopes.columns)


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
