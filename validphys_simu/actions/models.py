"""What the bounds say about a model, and how they depend on the cut on the scale."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from reportengine.figure import figuregen

from validphys_simu.actions.output import drawing
from validphys_simu.actions.output.markup import figure_label
from validphys_simu.actions.output.shown_fit import Axis, ShownFit, free_parameters, scaled_axis


@figuregen
def plot_exclusion(fits_coefficients: list) -> Iterator:
    """The couplings that each fit excludes at 95%, against the mass. They are shaded."""
    parameters = free_parameters(fits_coefficients)
    planes: dict[tuple[str, str], list[tuple[ShownFit, pd.DataFrame]]] = {}
    for fit in (fit for fit in fits_coefficients if fit.stored.exclusion is not None):
        for names, rows in fit.stored.exclusion.groupby(["mass_name", "coupling_name"]):
            planes.setdefault(names, []).append((fit, rows))

    def draw(ax: Axes, names: tuple[str, str]) -> None:
        every = pd.concat(rows for _, rows in planes[names])
        low, high = every["low95"].min(), every["high95"].max()
        bottom, top = np.clip(
            np.array([low, high]) + (high - low) * np.array([-0.25, 0.25]),
            *parameters[names[1]].limits,
        )
        for place, (fit, rows) in enumerate(planes[names]):
            style = drawing.nth_style(place)
            look: drawing.Look = {"facecolor": (style.color, 0.15), "hatch": style.hatch}
            look |= {"edgecolor": (style.color, 0.5), "linewidth": 0}
            label = figure_label(fit.label)
            ax.fill_between(rows["mass"], rows["high95"].fillna(bottom), top, label=label, **look)
            ax.fill_between(rows["mass"], bottom, rows["low95"], **look)
            limits = rows[["low95", "high95"]]
            inside = limits.where((limits > bottom) & (limits < top))
            ax.plot(rows["mass"], inside, color=style.color, linestyle=style.dashes)
            if (truth := fit.stored.truth[list(names)]).notna().all():
                ax.plot(*truth, "k*", markersize=9, label="Truth")
        mass, coupling = (Axis(parameters[name]).label for name in names)
        ax.set(xlabel=mass, ylabel=coupling, xlim=every["mass"].agg(["min", "max"]))
        ax.set_ylim(bottom, top)

    yield from drawing.panel_figures(list(planes), draw)


@figuregen
def plot_bounds_by_max_scale(fit_coefficients: ShownFit, max_panels: int | None = None) -> Iterator:
    """Each parameter's 95% interval against the highest scale of the points that are kept."""
    if (table := fit_coefficients.stored.validity) is None:
        return
    by_name = dict(list(table.groupby("parameter", sort=False)))

    def draw(ax: Axes, name: str) -> None:
        rows, style = by_name[name], drawing.nth_style(0)
        values = rows[["mean", "low95", "high95"]].to_numpy().T
        axis = scaled_axis(fit_coefficients.parameters[name], np.nan_to_num(values))
        mean, low, high = values * axis.factor
        ax.vlines(rows["max_scale"], low, high, color=style.color, linewidth=2)
        ax.plot(rows["max_scale"], mean, style.marker, color=style.color, markerfacecolor="w")
        drawing.x_axis(ax, rows["max_scale"].to_numpy(), "log", margin=True)
        if not axis.parameter.divides:
            ax.axhline(0, **drawing.GUIDE)
        ax.set(xlabel="highest scale [GeV]", ylabel=axis.label)

    yield from drawing.panel_figures(list(by_name)[:max_panels], draw)
