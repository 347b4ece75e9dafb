"""Scans of χ² along each parameter, and credible regions of pairs."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from reportengine.checks import check_positive
from reportengine.figure import figuregen
from scipy import special

from validphys_simu.actions.output import drawing
from validphys_simu.actions.output.pairs import correlated_pairs, listed_axes
from validphys_simu.actions.output.shown_fit import Axis, ShownFit, sample_axes, scaled_axis
from validphys_simu.inference.bounds import INDIVIDUAL, LEVELS
from validphys_simu.inference.contours import contours
from validphys_simu.inference.individual import PROFILE

_SCAN_LABELS = {PROFILE: "Others fitted again", INDIVIDUAL: "Others as in the SM"}
_HIGHEST_SHOWN = 10  # Δχ²
_FEWEST_FOR_AN_ELLIPSE = 3


@figuregen
def plot_chi2_scans(fit_coefficients: ShownFit, max_panels: int | None = None) -> Iterator:
    """Δχ² along each parameter, profiled and alone. A fit without scans gives no figure."""
    if (scans := fit_coefficients.stored.scans) is None:
        return
    by_name = dict(list(scans.groupby("parameter", sort=False)))

    def draw(ax: Axes, name: str) -> None:
        rows = by_name[name]
        axis = scaled_axis(fit_coefficients.parameters[name], rows["value"].to_numpy())
        for place, (kind, label) in enumerate(_SCAN_LABELS.items()):
            if len(own := rows[rows["scan"] == kind]):
                style = drawing.nth_style(place)
                look: drawing.Look = {"color": style.color, "linestyle": style.dashes}
                ax.plot(own["value"] * axis.factor, own["delta_chi2"], label=label, **look)
        for level in LEVELS:
            ax.axhline(special.chdtri(1, 1 - level / 100), linestyle=":", **drawing.GUIDE)
        ax.set(xlabel=axis.label, ylabel="Δχ²", ylim=(0, _HIGHEST_SHOWN), yticks=(0, 4, 8))

    yield from drawing.panel_figures(list(by_name)[:max_panels], draw)


@figuregen
@check_positive("max_pairs")
def plot_bsm_contours(
    fits_coefficients: list, max_pairs: int = 12, bsm_fac_data: object = None
) -> Iterator:
    """The 68% and 95% regions of each pair; past `max_pairs`, of the most correlated.

    A posterior gives its highest-density regions, and replicas the ellipses of their covariance.
    """
    fits = [fit for fit in fits_coefficients if fit.free]

    def draw(ax: Axes, pair: tuple[Axis, Axis]) -> None:
        names, factors = [axis.name for axis in pair], [axis.factor for axis in pair]
        for place, fit in enumerate(fits):
            if not set(names) <= set(fit.free):
                continue
            style, samples = drawing.nth_style(place), fit.samples[names].to_numpy() * factors
            is_spread = len(samples) >= _FEWEST_FOR_AN_ELLIPSE and np.ptp(samples, axis=0).all()
            if not is_spread or any(map(fit.is_unconstrained, names)):
                drawing.row_note(ax, 0, "no region", style)
                continue
            found = contours(samples, is_gaussian=fit.method != "posterior")
            for threshold in found.thresholds:
                ax.contourf(*found[:3], [threshold, np.inf], colors=[(style.color, 0.25)])
            look: drawing.Look = {"colors": style.color, "linestyles": [style.dashes]}
            ax.contour(*found[:3], np.unique(found.thresholds), linewidths=1, **look)
            ax.plot([], color=style.color, linestyle=style.dashes, label=fit.legend)
        (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
        if left < 0 < right and bottom < 0 < top:
            ax.plot(0, 0, "k+", markersize=12, label="SM")
        ax.set(xlabel=pair[0].label, ylabel=pair[1].label)

    pairs = correlated_pairs(fits, listed_axes(fits, sample_axes(fits), bsm_fac_data), max_pairs)
    yield from drawing.panel_figures(list(pairs.values()), draw)
