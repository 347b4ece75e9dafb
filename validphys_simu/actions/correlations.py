"""Correlations of the coefficients with each other and with the PDFs."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from reportengine.checks import check, make_argcheck
from reportengine.figure import figure, figuregen
from validphys import pdfgrids
from validphys.core import PDF, FitSpec
from validphys.pdfbases import Basis, UnknownElement, check_basis
from validphys.pdfgrids import XPlottingGrid

from validphys_simu.actions.annotations import Number
from validphys_simu.actions.output import drawing
from validphys_simu.actions.output.markup import figure_label
from validphys_simu.actions.output.shown_fit import (
    SOURCES,
    Axis,
    ShownFit,
    file_suffix,
    free_parameters,
)
from validphys_simu.actions.output.text_tables import captioned, text_table
from validphys_simu.data.loader import SimuLoader
from validphys_simu.io.errors import InputError

log = logging.getLogger(__name__)


@text_table
def tabulate_bsm_corr(fit_coefficients: ShownFit) -> pd.DataFrame:
    """The Pearson correlations of the free parameters."""
    matrix = fit_coefficients.samples[fit_coefficients.free].corr()
    return captioned(matrix, f"Correlations from the {SOURCES[fit_coefficients.method]}.")


@figure
def plot_bsm_corr(fit_coefficients: ShownFit, corr_threshold: Number = 0.5) -> Figure:
    """The correlation matrix, grey where it is weaker than `corr_threshold`."""
    matrix = tabulate_bsm_corr(fit_coefficients).to_numpy()
    labels = [Axis(fit_coefficients.parameters[name]).label for name in fit_coefficients.free]
    greyed = (np.abs(matrix) < corr_threshold).any()
    quantity = "Correlation" + (f"\n(grey below {corr_threshold:g})" if greyed else "")
    fig = drawing.heat_map(matrix, labels, labels, quantity, (-1, 1), corr_threshold)
    fig.axes[0].set_title(fit_coefficients.legend, fontsize=12)
    return fig


def correlated_pdf(fit: FitSpec, pdf: PDF | None = None) -> PDF:
    """The card's `pdf`, or without one the fit's own."""
    return pdf if pdf is not None else SimuLoader().check_pdf(fit.path)


@make_argcheck(check_basis)
def correlated_pdf_grid(
    correlated_pdf: PDF,
    Q: Number,
    xgrid: object = None,
    basis: str | Basis = "flavour",
    flavours: list | tuple | None = None,
    derivative: int = 0,
) -> XPlottingGrid:
    """The host's `xplotting_grid`, of `correlated_pdf`."""
    return pdfgrids.xplotting_grid(correlated_pdf, Q, xgrid, basis, flavours, derivative)


def _standardised(values: np.ndarray) -> np.ndarray:
    """Zero mean and unit variance over the first axis; NaN where nothing varies."""
    spread = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), np.nan)
    return (values - values.mean(axis=0)) / spread


def _pdf_correlations(fit: ShownFit, pdf: PDF, grid: XPlottingGrid) -> np.ndarray:
    """ρ over the replicas, as (free parameter, flavour, x)."""
    coefficients = fit.stored.replicas[fit.free].to_numpy()
    members = grid.grid_values.error_members()
    if not fit.free:
        return np.empty((0, *members.shape[1:]))
    if pdf.error_type != "replicas" or len(members) != len(coefficients):
        raise InputError(
            f"pdf: {pdf.name} does not have one replica for each of the {len(coefficients)} of"
            f" the fit {fit.label}. Use the fit's own PDF: name the fit as `pdf` too."
        )
    if not pdf.infopath.resolve().is_relative_to(fit.stored.folder.resolve()):
        log.warning(f"Taking member k of {pdf.name} to be replica k of {fit.label}.")
    return np.tensordot(_standardised(coefficients).T, _standardised(members), 1) / len(members)


def _sampling_band(rho: np.ndarray, n_replicas: int) -> tuple[np.ndarray, np.ndarray]:
    """The 68% interval: artanh ρ is nearly Gaussian, with variance 1 / (N − 3)."""
    step = np.tanh(1 / np.sqrt(max(n_replicas - 3, 1e-2)))
    return (rho - step) / (1 - rho * step), (rho + step) / (1 + rho * step)


@text_table
def bsm_pdf_correlations(
    fit_coefficients: ShownFit, correlated_pdf: PDF, correlated_pdf_grid: XPlottingGrid
) -> pd.DataFrame:
    """ρ(c, f(x, Q)), with its 68% interval of sampling noise, by parameter, flavour and x."""
    pdf, grid = correlated_pdf, correlated_pdf_grid
    rho = _pdf_correlations(fit_coefficients, pdf, grid).ravel()
    low, high = _sampling_band(rho, len(fit_coefficients.stored.replicas))
    levels = [fit_coefficients.free, map(grid.basis.elementlabel, grid.flavours), grid.xgrid]
    index = pd.MultiIndex.from_product(levels, names=["parameter", "flavour", "x"])
    frame = pd.DataFrame({"rho": rho, "low68": low, "high68": high}, index)
    return captioned(frame, f"Correlations over the replicas, at Q = {grid.Q:g} GeV.")


def _frame_correlation(ax: Axes, grid: XPlottingGrid, limits: tuple, ylabel: str) -> None:
    drawing.x_axis(ax, grid.xgrid, grid.scale)
    ax.axhline(0, **drawing.GUIDE)
    low, high = (
        end if given is None else given for given, end in zip(limits, (-1, 1), strict=True)
    )
    ax.set(xlabel="$x$", ylabel=ylabel, ylim=(low, high))


def _draw_flavours(
    ax: Axes, rho: np.ndarray, grid: XPlottingGrid, n_replicas: int, dashed: Sequence | None = None
) -> None:
    """One parameter's curves, from ρ as (flavour, x)."""
    noise = _sampling_band(np.zeros(1), n_replicas)[1].item()
    ax.axhspan(-noise, noise, color="0.88", zorder=0, label="Sampling noise (68%)")
    for place, (flavour, curve) in enumerate(zip(grid.flavours, rho, strict=True)):
        style = drawing.nth_style(place)
        look = {"color": style.color, "linestyle": style.dashes}
        if dashed is not None:
            look["linestyle"] = "--" if flavour in dashed else "-"
            look |= {"marker": style.marker, "markevery": 0.12, "markersize": 4}
        ax.plot(grid.xgrid, curve, label=f"${grid.basis.elementlabel(flavour)}$", **look)


@figuregen
def plot_bsm_pdf_corr(
    fit_coefficients: ShownFit,
    correlated_pdf: PDF,
    correlated_pdf_grid: XPlottingGrid,
    mark_threshold: Number = 0.9,
    ymin: Number | None = None,
    ymax: Number | None = None,
    dashed_line_flavours: list | None = None,
) -> Iterator:
    """ρ(c, f(x, Q)) for each parameter, with one curve a flavour.

    Dots mark where |ρ| exceeds both `mark_threshold` times its maximum and three times the noise.
    """
    fit, pdf, grid, dashed = fit_coefficients, correlated_pdf, correlated_pdf_grid, None
    if dashed_line_flavours is not None:
        try:
            dashed = grid.basis.to_known_elements(dashed_line_flavours).tolist()
        except UnknownElement as error:
            raise InputError(f"dashed_line_flavours: the basis has no flavour {error}.") from None
    n_replicas = len(fit.stored.replicas)
    for place, (name, rho) in enumerate(
        zip(fit.free, _pdf_correlations(fit, pdf, grid), strict=True)
    ):
        fig, ax = drawing.single_axes()
        _draw_flavours(ax, rho, grid, n_replicas, dashed)
        size = np.abs(np.nan_to_num(rho))
        marked = size > max(mark_threshold * size.max(), 3 / np.sqrt(n_replicas))
        if marked.any():
            x = np.broadcast_to(grid.xgrid, rho.shape)
            ax.plot(x[marked], rho[marked], "k.", markersize=5, label="Strongest")
        ylabel = f"Correlation with {Axis(fit.parameters[name]).label}"
        _frame_correlation(ax, grid, (ymin, ymax), ylabel)
        ax.set_title(f"{figure_label(fit.label)}, $Q$ = {grid.Q:g} GeV", fontsize=12)
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=11)
        yield fig, file_suffix(place, name)


@figuregen
def plot_bsm_pdf_corr_panels(
    fit_coefficients: ShownFit,
    correlated_pdf: PDF,
    correlated_pdf_grid: XPlottingGrid,
    max_panels: int | None = None,
) -> Iterator:
    """The curves of `plot_bsm_pdf_corr`, twelve parameters to a figure."""
    fit, pdf, grid = fit_coefficients, correlated_pdf, correlated_pdf_grid
    correlations = dict(zip(fit.free, _pdf_correlations(fit, pdf, grid), strict=True))

    def draw(ax: Axes, name: str) -> None:
        _draw_flavours(ax, correlations[name], grid, len(fit.stored.replicas))
        _frame_correlation(ax, grid, (None, None), rf"$\rho$ at $Q$ = {grid.Q:g} GeV")
        ax.set_title(Axis(fit.parameters[name]).label, fontsize=12)

    yield from drawing.panel_figures(fit.free[:max_panels], draw)


@make_argcheck
def _check_one_pdf_a_fit(fits: Sequence, pdfs: Sequence) -> None:
    check(len(fits) == len(pdfs), "`pdfs` must list the PDF of each of `fits`, in the same order.")


@figuregen
@_check_one_pdf_a_fit
def plot_bsm_pdf_corr_fits(
    fits: Sequence,
    pdfs: Sequence,
    fits_coefficients: list,
    xplotting_grids: list,
    ymin: Number | None = None,
    ymax: Number | None = None,
) -> Iterator:
    """ρ(c, f(x, Q)) with its 68% noise: a figure a parameter, a panel a flavour, fits overlaid."""
    grid = xplotting_grids[0]
    correlations = [
        dict(zip(fit.free, _pdf_correlations(fit, pdf, own), strict=True))
        for fit, pdf, own in zip(fits_coefficients, pdfs, xplotting_grids, strict=True)
    ]

    def draw(ax: Axes, panel: tuple[Axis, int]) -> None:
        axis, flavour = panel
        for place, (fit, by_name) in enumerate(zip(fits_coefficients, correlations, strict=True)):
            if axis.name in by_name:
                rho = by_name[axis.name][flavour]
                band = _sampling_band(rho, len(fit.stored.replicas))
                label = f"{figure_label(fit.label)} (68% sampling noise)"
                drawing.draw_band(ax, grid.xgrid, rho, band, drawing.nth_style(place), label)
        _frame_correlation(ax, grid, (ymin, ymax), f"Correlation with {axis.label}")
        symbol = grid.basis.elementlabel(grid.flavours[flavour])
        ax.set_title(f"${symbol}$ at $Q$ = {grid.Q:g} GeV", fontsize=12)

    for place, parameter in enumerate(free_parameters(fits_coefficients).values()):
        panels = [(Axis(parameter), flavour) for flavour in range(len(grid.flavours))]
        (fig,) = drawing.panel_figures(panels, draw, per_figure=len(panels))
        yield fig, file_suffix(place, parameter.name)
