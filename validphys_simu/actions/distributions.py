"""Histograms, densities and pair scatters of the coefficients."""

import logging
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from reportengine.checks import check_positive, make_argcheck
from reportengine.figure import figure, figuregen
from scipy.stats import gaussian_kde

from validphys_simu.actions.output import drawing, options
from validphys_simu.actions.output.markup import figure_label
from validphys_simu.actions.output.options import HistogramSettings
from validphys_simu.actions.output.pairs import correlated_pairs, listed_axes
from validphys_simu.actions.output.shown_fit import (
    Axis,
    ShownFit,
    file_suffix,
    sample_axes,
)
from validphys_simu.inference.bounds import region
from validphys_simu.io.errors import InputError

log = logging.getLogger(__name__)

MOST_DOTS = 2000


class _Sample(NamedTuple):
    label: str
    values: pd.DataFrame  # (sample, free parameter)
    fit: ShownFit
    style: drawing.Style


def _samples(fits: Sequence[ShownFit]) -> list[_Sample]:
    """What each fit's bounds come from."""
    return [
        _Sample(fit.legend, fit.samples[fit.free], fit, drawing.nth_style(place))
        for place, fit in enumerate(fit for fit in fits if fit.free)
    ]


@make_argcheck
def _check_settings(posterior_plots_settings: dict | None) -> None:
    options.histogram_settings(posterior_plots_settings)


@_check_settings
def binning(posterior_plots_settings: dict | None = None) -> HistogramSettings:
    """The settings of the histograms."""
    return options.histogram_settings(posterior_plots_settings)


def _draw_bars(ax: Axes, values: np.ndarray, sample: _Sample, **options: Any) -> None:
    style = sample.style
    face = (style.color, 0.1 if style.hatch else 0.35)
    look: drawing.Look = {
        "facecolor": face,
        "edgecolor": style.color,
        "hatch": style.hatch,
        "linewidth": 1.2,
    }
    ax.hist(values, histtype="stepfilled", **look, **options)


def _label_parameter(ax: Axes, axis: Axis, fits: Sequence[ShownFit]) -> None:
    ax.set_xlabel(axis.label)
    if flat := [figure_label(fit.label) for fit in fits if fit.is_unconstrained(axis.name)]:
        ax.set_title(f"Unconstrained in {', '.join(flat)}", fontsize=11)


def _draw_histogram(
    ax: Axes, axis: Axis, fits: Sequence[ShownFit], chosen: HistogramSettings
) -> None:
    samples = [sample for sample in _samples(fits) if axis.name in sample.values]
    values = [sample.values[axis.name].to_numpy() * axis.factor for sample in samples]
    limits = chosen.rangex and (chosen.rangex[0] * axis.factor, chosen.rangex[1] * axis.factor)
    density = len(set(map(len, values))) > 1 or any(fit.method != "replicas" for fit in fits)
    for sample, own in zip(samples, values, strict=True):
        span = np.concatenate(values) if chosen.same_bins else own
        # A posterior has enough samples to resolve its peaks.
        n_bins = chosen.n_bins * (4 if sample.fit.method != "replicas" else 1)
        edges = np.histogram_bin_edges(span, n_bins, limits)
        _draw_bars(ax, own, sample, bins=edges, density=density, label=sample.label)
        if chosen.add_bounds:
            ends = np.ravel(region(sample.fit.bounds.loc[axis.name], 95)) * axis.factor
            for end in ends[np.isfinite(ends)]:
                ax.axvline(end, color=sample.style.color, linestyle="-.", label="95% CL")
    low, high = ax.get_xlim()
    lines = chosen.exp_val_lines
    if not axis.parameter.theories and (low < 0 < high if lines is None else "SM" in lines):
        ax.axvline(0, **drawing.GUIDE, label="SM")
    if lines is None or "CONT" in lines:
        for truth in {fit.stored.truth.get(axis.name, np.nan) for fit in fits}:
            if np.isfinite(truth):
                ax.axvline(truth * axis.factor, color="k", linestyle="--", label="Truth")
    ax.set_xlim(limits)
    ax.set_ylim(chosen.rangey)
    ax.set_ylabel("Probability density" if density else "Replicas")
    ax.locator_params("y", integer=not density)
    _label_parameter(ax, axis, fits)


@figuregen
def plot_nd_bsm_facs_fits(fits_coefficients: list, binning: HistogramSettings) -> Iterator:
    """A histogram for each parameter, with the fits overlaid."""
    for place, axis in enumerate(sample_axes(fits_coefficients).values()):
        fig, ax = drawing.single_axes()
        _draw_histogram(ax, axis, fits_coefficients, binning)
        drawing.legend_above(fig)
        yield fig, file_suffix(place, axis.name)


@figuregen
def plot_nd_bsm_facs(fit_coefficients: ShownFit, binning: HistogramSettings) -> Iterator:
    """A histogram for each parameter."""
    yield from plot_nd_bsm_facs_fits([fit_coefficients], binning)


@figuregen
def plot_bsm_histogram_panels(
    fits_coefficients: list, binning: HistogramSettings, max_panels: int | None = None
) -> Iterator:
    """The histograms of `plot_nd_bsm_facs_fits`, twelve to a figure."""
    yield from drawing.panel_figures(
        list(sample_axes(fits_coefficients).values())[:max_panels],
        lambda ax, axis: _draw_histogram(ax, axis, fits_coefficients, binning),
    )


@figuregen
def plot_kde_bsm_facs(fit_coefficients: ShownFit) -> Iterator:
    """A Gaussian kernel density for each parameter that varies."""
    for place, axis in enumerate(sample_axes([fit_coefficients]).values()):
        fig, ax = drawing.single_axes()
        for label, frame, _, style in _samples([fit_coefficients]):
            values = frame[axis.name].to_numpy() * axis.factor
            if np.ptp(values) == 0:
                ax.axvline(values[0], color=style.color, label=label)
                continue
            grid = np.linspace(values.min() - values.std(), values.max() + values.std(), 200)
            curve = gaussian_kde(values)(grid)
            ax.plot(grid, curve, color=style.color, linestyle=style.dashes, label=label)
        ax.set_ylim(bottom=0)
        ax.set_ylabel("Probability density")
        _label_parameter(ax, axis, [fit_coefficients])
        drawing.legend_above(fig)
        yield fig, file_suffix(place, axis.name)


def _pair_figure(fits: Sequence[ShownFit], x: Axis, y: Axis) -> Figure:
    fig = Figure(figsize=(5.6, 5.4))
    layout = {"width_ratios": (5, 1), "height_ratios": (1, 5), "wspace": 0.04, "hspace": 0.04}
    grid = fig.add_gridspec(2, 2, **layout)
    fig.subplots_adjust(left=0.17, right=0.97, bottom=0.13, top=0.88)
    ax = fig.add_subplot(grid[1, 0], xlabel=x.label, ylabel=y.label)
    top, side = fig.add_subplot(grid[0, 0], sharex=ax), fig.add_subplot(grid[1, 1], sharey=ax)
    for sample in _samples(fits):
        if not {x.name, y.name} <= set(sample.values):
            continue
        across, up = (sample.values[a.name].to_numpy() * a.factor for a in (x, y))
        step = -(-len(across) // MOST_DOTS)
        style, size = sample.style, 5 if len(across) <= 200 else 2.5
        face = "none" if style.hatch else (style.color, 0.6)
        look: drawing.Look = {"color": style.color, "markerfacecolor": face, "markersize": size}
        ax.plot(across[::step], up[::step], style.marker, label=sample.label, **look)
        n_bins = min(40, 2 + int(len(across) ** 0.5))
        _draw_bars(top, across, sample, bins=n_bins, density=True)
        _draw_bars(side, up, sample, bins=n_bins, density=True, orientation="horizontal")
    for fit in fits:
        truth = fit.stored.truth.reindex([x.name, y.name]) * [x.factor, y.factor]
        if truth.notna().all():
            ax.plot(*truth, "k*", markersize=14, markeredgecolor="w", label="Truth")
    (left, right), (bottom, upper) = ax.get_xlim(), ax.get_ylim()
    if left < 0 < right and bottom < 0 < upper:
        ax.plot(0, 0, "k+", markersize=14, label="SM")
    if any(fit.is_unconstrained(a.name) for fit in fits for a in (x, y)):
        ax.text(0.02, 0.02, "Spread along a flat direction is no bound", transform=ax.transAxes)
    ax.grid(False)
    top.set_axis_off()
    side.set_axis_off()
    drawing.legend_above(fig)
    return fig


@figure
def plot_2d_bsm_facs_pair(fit_coefficients: ShownFit, op1: str, op2: str) -> Figure:
    """A scatter of `op1` against `op2`, with marginals."""
    axes = sample_axes([fit_coefficients])
    for key, name in (("op1", op1), ("op2", op2)):
        if name not in axes:
            raise InputError(
                f"{key}: '{name}' is not a free parameter of {fit_coefficients.label}, which has:"
                f" {', '.join(axes) or 'none'}."
            )
    return _pair_figure([fit_coefficients], axes[op1], axes[op2])


@figure
def plot_2d_bsm_facs(fit_coefficients: ShownFit, bsm_fac_data: object = None) -> Figure:
    """A scatter with marginals, for a fit of two parameters or the two in `bsm_fac_data`."""
    axes = listed_axes([fit_coefficients], sample_axes([fit_coefficients]), bsm_fac_data)
    if len(axes) != 2:
        among = " in bsm_fac_data" if bsm_fac_data else ""
        raise InputError(
            f"plot_2d_bsm_facs needs two free parameters, and {fit_coefficients.label} has"
            f" {len(axes)}{among}. Use plot_2d_bsm_facs_pair or plot_bsm_2d_combs."
        )
    return _pair_figure([fit_coefficients], *axes.values())


@figuregen
@check_positive("max_pairs")
def plot_2d_bsm_facs_fits(
    fits_coefficients: list, max_pairs: int = 45, bsm_fac_data: object = None
) -> Iterator:
    """A scatter for each pair, with the fits overlaid; past `max_pairs`, the most correlated.

    With `bsm_fac_data`, the pairs are those of the parameters that it lists.
    """
    axes = listed_axes(fits_coefficients, sample_axes(fits_coefficients), bsm_fac_data)
    pairs = correlated_pairs(fits_coefficients, axes, max_pairs)
    if len(pairs) == max_pairs < (total := math.comb(len(axes), 2)):
        log.warning(
            f"Drawing the {max_pairs} most correlated of {total} pairs of parameters."
            " Raise max_pairs for more."
        )
    for place, (x, y) in pairs.items():
        yield _pair_figure(fits_coefficients, x, y), file_suffix(place, x.name, y.name)


@figuregen
@check_positive("max_pairs")
def plot_bsm_2d_combs(
    fit_coefficients: ShownFit, max_pairs: int = 45, bsm_fac_data: object = None
) -> Iterator:
    """A scatter for each pair of one fit; past `max_pairs`, the most correlated."""
    yield from plot_2d_bsm_facs_fits([fit_coefficients], max_pairs, bsm_fac_data)
