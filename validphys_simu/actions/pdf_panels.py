"""All flavours, or all luminosity channels, in one figure."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from reportengine import collect
from reportengine.figure import figure, figuregen
from validphys.checks import check_pdf_normalize_to
from validphys.core import PDF, Stats
from validphys.gridvalues import LUMI_CHANNELS

from validphys_simu.actions.annotations import Number
from validphys_simu.actions.output import drawing
from validphys_simu.actions.output.markup import figure_label

# A ratio runs away where its denominator crosses zero.
WIDEST_RATIO = (0.5, 1.5)


def _draw_sets(
    ax: Axes,
    x: np.ndarray,
    pdfs: Sequence[PDF],
    sets: Sequence[Stats],
    normalize_to: int | None,
    spread_only: bool = False,
) -> None:
    """Central values and 68% bands, from each set's (member, x)."""
    unit = np.ones(len(x))
    if normalize_to is not None:
        reference = sets[normalize_to].central_value()
        unit = np.where(reference == 0, np.nan, reference)
    for place, (pdf, stats) in enumerate(zip(pdfs, sets, strict=True)):
        style, label = drawing.nth_style(place), figure_label(pdf.label)
        central = (stats.std_error() if spread_only else stats.central_value()) / unit
        if len(stats.error_members()) > 1 and not spread_only:
            band = np.divide(stats.errorbar68(), unit)
            drawing.draw_band(ax, x, central, band, style, f"{label} (68% CL)")
        else:
            ax.plot(x, central, color=style.color, linestyle=style.dashes, label=label)
    if normalize_to is not None:
        low, high = ax.get_ylim()
        lowest, highest = (0, 1) if spread_only else WIDEST_RATIO
        ax.set_ylim(max(low, lowest), min(high, highest))
        name = figure_label(pdfs[normalize_to].label) if len(pdfs) > 1 else "the central value"
        words = "Uncertainty over" if spread_only else "Ratio to"
        ax.set_ylabel(words + ("\n" if len(name) > 20 else " ") + name)


@figure
@check_pdf_normalize_to
def plot_pdf_panels(
    pdfs: Sequence, xplotting_grids: list, normalize_to: int | str | None = None
) -> Figure:
    """The PDFs with 68% bands, one panel a flavour. `normalize_to` is as for `plot_pdfs`."""
    grid = xplotting_grids[0]

    def draw(ax: Axes, flavour: int) -> None:
        symbol = grid.basis.elementlabel(grid.flavours[flavour])
        ax.set(xlabel="$x$", ylabel=rf"$x\,{symbol}(x)$")
        ax.set_title(f"${symbol}$ at $Q$ = {grid.Q:g} GeV", fontsize=12)
        sets = [own.select_flavour(flavour).grid_values for own in xplotting_grids]
        _draw_sets(ax, grid.xgrid, pdfs, sets, normalize_to)  # type: ignore[arg-type]
        drawing.x_axis(ax, grid.xgrid, grid.scale)

    return next(drawing.panel_figures(range(len(grid.flavours)), draw, len(grid.flavours)))


channels_pdfs_lumis = collect("pdfs_lumis", ("lumi_channels",))


@figuregen
@check_pdf_normalize_to
def plot_lumi_panels(
    pdfs: Sequence,
    lumi_channels: Sequence,
    channels_pdfs_lumis: list,
    sqrts: Number,
    normalize_to: int | str | None = None,
    y_cut: Number | None = None,
    scale: str = "log",
    uncertainties: bool = False,
) -> Iterator:
    """Luminosities with 68% bands, one panel for each of `lumi_channels` that is not zero.

    With `uncertainties`, the panels show the standard deviations alone.
    """
    cut = "" if y_cut is None else f", $|y|$ < {y_cut:g}"
    panels = [
        (channel, grids)
        for channel, grids in zip(lumi_channels, channels_pdfs_lumis, strict=True)
        if any(grid.grid_values.data.any() for grid in grids)
    ]

    def draw(ax: Axes, panel: tuple) -> None:
        channel, grids = panel
        ax.set(xlabel="$m_X$ [GeV]", ylabel=r"$\mathcal{L}$ [GeV$^{-2}$]")
        energy = rf"$\sqrt{{s}}$ = {sqrts / 1000:g} TeV"
        ax.set_title(f"${LUMI_CHANNELS[channel]}$ luminosity, {energy}{cut}", fontsize=12)
        sets = [grid.grid_values for grid in grids]
        _draw_sets(ax, grids[0].m, pdfs, sets, normalize_to, uncertainties)  # type: ignore[arg-type]
        drawing.x_axis(ax, grids[0].m, scale)
        if normalize_to is None:
            ax.set_yscale("log")

    yield from drawing.panel_figures(panels, draw, per_figure=9)
