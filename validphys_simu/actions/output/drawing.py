"""Figure layouts and styles that can be told apart in grey."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

Look = dict[str, Any]  # keyword arguments of matplotlib

GUIDE: Look = {"color": "0.35", "linewidth": 0.8, "zorder": 1}
_MARKUP = re.compile(r"\\[a-z]+|[${}^_ ]")


class Style(NamedTuple):
    color: str
    dashes: Any
    marker: str
    hatch: str


# Okabe and Ito's colours, which colour-blind readers can separate.
_COLORS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9", "#777777")
_DASHES = (
    *("-", "--", "-.", ":"),
    *((0, pattern) for pattern in ((8, 2), (5, 1, 1, 1, 1, 1), (2, 3), (8, 1, 3, 1))),
)
_HATCHES = ("", "///", "\\\\\\", "xx", "..", "--", "||", "oo")


def nth_style(index: int) -> Style:
    turn, place = divmod(index, len(_COLORS))
    dashes = _DASHES[(place + turn) % len(_DASHES)]
    return Style(_COLORS[place], dashes, "os^Dv<>P"[place], _HATCHES[place])


def single_axes(width: float = 6.4, height: float = 4.2) -> tuple[Figure, Axes]:
    fig = Figure(figsize=(width, height))
    fig.subplots_adjust(left=0.16, right=0.96, bottom=0.65 / height, top=1 - 0.4 / height)
    ax = fig.subplots()
    ax.grid(False)
    return fig, ax


def row_axes(labels: Sequence[str], n_series: int = 1) -> tuple[Figure, Axes]:
    """Axes with one labelled row for each label, at y = 0, 1, ... from the top."""
    fig, ax = single_axes(height=1.3 + max(len(labels), 2) * (0.16 + 0.12 * n_series))
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    for row in range(1, len(labels), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="0.95", linewidth=0, zorder=0)
    return fig, ax


def row_offset(series: int, n_series: int) -> float:
    """Where one of several series sits within a row."""
    return 0.8 * ((series + 0.5) / n_series - 0.5)


def row_note(ax: Axes, height: float, text: str, style: Style) -> None:
    """Words at the left of a row, in place of numbers."""
    look: Look = {"color": style.color, "fontsize": 9, "verticalalignment": "center"}
    ax.text(0.02, height, text, transform=ax.get_yaxis_transform(), **look)


def draw_bars(ax: Axes, values: Any, series: int, n_series: int, label: str) -> None:
    """One series of bars on `row_axes`."""
    style, heights = nth_style(series), np.arange(len(values)) + row_offset(series, n_series)
    look: Look = {"facecolor": (style.color, 0.5), "edgecolor": style.color, "hatch": style.hatch}
    ax.barh(heights, np.nan_to_num(values), 0.7 / n_series, label=label, **look)


def panel_figures[Item](
    items: Sequence[Item], draw: Callable[[Axes, Item], object], per_figure: int = 12
) -> Iterator[Figure]:
    """Figures with one panel an item, under a legend of all that `draw` labelled."""
    for start in range(0, len(items), per_figure):
        page = items[start : start + per_figure]
        columns = 2 if len(page) == 4 else min(len(page), 3)
        rows = math.ceil(len(page) / columns)
        width, height = (6.4, 4.2) if len(page) == 1 else (4.3 * columns, 3.3 * rows + 0.3)
        fig = Figure(figsize=(width, height))
        fig.subplots_adjust(0.9 / width, 0.65 / height, 0.98, 1 - 0.5 / height, 0.3, 0.42)
        for place, item in enumerate(page, 1):
            ax = fig.add_subplot(rows, columns, place)
            ax.grid(False)
            draw(ax, item)
        _label_once(fig, columns)
        legend_above(fig)
        yield fig


def _label_once(fig: Figure, columns: int) -> None:
    """Label an axis that all panels share only at the edge of the figure."""
    if len({(ax.get_xlabel(), ax.get_xlim(), *ax.get_xticks()) for ax in fig.axes}) == 1:
        fig.subplots_adjust(hspace=0.25)
        for ax in fig.axes[:-columns]:
            ax.set_xlabel("")
            ax.tick_params(labelbottom=False)
    if len({ax.get_ylabel() for ax in fig.axes}) == 1:
        for place, ax in enumerate(fig.axes):
            ax.yaxis.label.set_visible(place % columns == 0)


def legend_above(fig: Figure) -> None:
    """One legend for the whole figure, clear of the data."""
    entries = {
        label: handle
        for ax in fig.axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    if entries:
        # About thirteen characters fit in an inch, and a handle takes eight.
        columns = len(entries)
        while columns > 1 and 13 * fig.get_figwidth() < sum(
            8 + max(map(len, column)) for column in np.array_split(list(entries), columns)
        ):
            columns -= 1
        titled = any(ax.get_title() for ax in fig.axes)
        top = fig.subplotpars.top + titled * 0.3 / fig.get_figheight()
        fig.legend(
            entries.values(),
            entries,
            loc="lower center",
            bbox_to_anchor=((fig.subplotpars.left + fig.subplotpars.right) / 2, top),
            ncols=columns,
            frameon=False,
            fontsize=11,
        )


def x_axis(ax: Axes, values: np.ndarray, scale: str, margin: bool = False) -> None:
    """An axis over `values`. It has no minor ticks, which would take half the drawing time."""
    ax.set_xscale("linear" if scale == "linear" else "log")
    if not margin:
        ax.set_xlim(values.min(), values.max())
    if ax.get_xscale() == "log":
        ax.xaxis.set_minor_locator(NullLocator())
        if values.max() < 100 * values.min():
            ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            ax.xaxis.set_major_formatter("{x:g}")


def draw_band(
    ax: Axes, x: np.ndarray, central: np.ndarray, limits: Any, style: Style, label: str
) -> None:
    """A curve with its band between the two `limits`."""
    ax.fill_between(
        x,
        *limits,
        facecolor=(style.color, 0.12 if style.hatch else 0.3),
        edgecolor=(style.color, 0.6),
        hatch=style.hatch,
        linewidth=0.5,
        label=label,
    )
    ax.plot(x, central, color=style.color, linestyle=style.dashes, linewidth=1.4)


def heat_map(
    matrix: np.ndarray,
    rows: Sequence[str],
    columns: Sequence[str],
    quantity: str,
    limits: tuple[float, float],
    threshold: float = 0,
) -> Figure:
    """Coloured cells, grey below `threshold`. Numbers or signs keep it readable in print."""
    roomy = max(matrix.shape, default=0) <= 15
    cell, font = (0.55, 12) if roomy else (0.2, 9)
    width, height = (cell * max(len(labels), 3) for labels in (columns, rows))
    fig = Figure(figsize=(width + 3, height + 2))
    ax = fig.add_axes(
        (1.6 / (width + 3), 1.5 / (height + 2), width / (width + 3), height / (height + 2))
    )
    colours = colormaps["RdBu_r" if limits[0] < 0 else "Blues"].with_extremes(bad="0.9")
    strong = np.abs(matrix) >= threshold
    dark = strong & (np.abs(matrix) > 0.6 * limits[1])
    if matrix.size:
        image = ax.imshow(np.where(strong, matrix, np.nan), colours, aspect="auto", clim=limits)
        fig.colorbar(image, ax.inset_axes((1 + 0.15 / width, 0, 0.2 / width, 1)), label=quantity)
    slant: Look = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    upright = roomy and all(len(_MARKUP.sub("", label)) < 5 for label in columns)
    ax.set_xticks(range(len(columns)), columns, fontsize=font, **{} if upright else slant)
    ax.set_yticks(range(len(rows)), rows, fontsize=font)
    ax.grid(False)
    if roomy:
        for (row, column), value in np.ndenumerate(matrix):
            text = f"{value:z.{2 if limits[1] == 1 else 0}f}" if np.isfinite(value) else ""
            look: Look = {
                "color": "w" if dark[row, column] else "k",
                "ha": "center",
                "va": "center",
                "fontsize": 10,
            }
            ax.text(column, row, text.replace("-", "−"), look)
    else:
        minus: Look = {"markersize": 7, "markeredgewidth": 1.5, "scalex": False, "scaley": False}
        for cells, marker in ((dark, "w_"), (~dark, "k_")):
            ax.plot(*np.nonzero((cells & strong & (matrix < 0)).T), marker, **minus)
    return fig
