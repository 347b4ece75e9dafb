"""Saves a report's figures as reportengine does, with half the work."""

import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis, Tick
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.mathtext import MathTextParser
from matplotlib.ticker import FixedFormatter, FixedLocator, NullLocator
from reportengine import figure
from reportengine.resourcebuilder import ResourceBuilder

_NUMBER = re.compile(r"\$\\mathdefault\{([-−\d.]*)(\\times(?=10))?(?:10\^\{(-?\d+)\})?\}\$")
_HALF = 0.5 + 1e-9  # A tick at the end of its axis may be rounded beyond it.
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def plain_number(label: str) -> str:
    r"""Write a tick's number without mathtext, whose parser is the slowest part of a figure.

    >>> plain_number(r"$\mathdefault{-2\times10^{-3}}$"), plain_number(r"$\mathdefault{10}$")
    ('−2×10⁻³', '10')
    """
    if not (found := _NUMBER.fullmatch(label)):
        return label
    factor, times, exponent = found.groups("")
    power = exponent and "10" + exponent.translate(_SUPERSCRIPTS)
    return factor.replace("-", "−") + "×" * bool(times) + power


def _settle_ticks(axis: Axis) -> None:
    """Keep the ticks that show. matplotlib would make all of them again at each measurement."""
    scale = axis.get_transform().transform
    low, high = np.sort(scale(axis.get_view_interval()))
    places = (axis.get_majorticklocs(), axis.get_minorticklocs())
    for ticker, values in zip((axis.major, axis.minor), places, strict=True):
        formatter: Any = ticker.formatter
        labels = np.array(list(map(plain_number, formatter.format_ticks(values))), object)
        shows = abs(scale(np.asarray(values, float)) - (low + high) / 2) <= _HALF * (high - low)
        ticker.locator = FixedLocator(np.asarray(values)[shows].tolist())
        ticker.formatter = fixed = FixedFormatter(labels[shows].tolist())
        fixed.set_offset_string(formatter.get_offset())
    if not any(labels):
        axis.set_tick_params("minor", label1On=False, label2On=False)


def _join_minor_ticks(axes: list[Axes]) -> None:
    """Draw an axis's bare minor ticks as one line. matplotlib has five artists for each."""
    each: list[Any] = [axis for ax in axes for axis in (ax.xaxis, ax.yaxis)]
    places = {axis: axis.get_minorticklocs() for axis in each}
    ticks = {axis: axis.get_minor_ticks(1)[0] for axis in each if len(places[axis])}
    # Shared axes share their locator, so none may lose it while another needs it.
    needed = [axis.minor for axis, tick in ticks.items() if not _is_bare(axis, tick)]
    for axis, tick in ticks.items():
        if axis.minor in needed:
            continue
        for mark in filter(Line2D.get_visible, (tick.tick1line, tick.tick2line)):
            points = np.repeat(mark.get_xydata(), len(places[axis]), axis=0)
            points[:, "xy".index(axis.axis_name)] = places[axis]
            (line := Line2D(*points.T)).update_from(mark)
            line.set(zorder=axis.get_zorder(), clip_on=False, in_layout=False)
            axis.axes.add_artist(line)
        axis.set_minor_locator(NullLocator())


def _is_bare(axis: Any, tick: Tick) -> bool:
    is_plain = axis.axes.name == "rectilinear" and axis.axes.axison and axis.get_visible()
    return is_plain and not any(a.get_visible() for a in (tick.gridline, tick.label1, tick.label2))


def _settle_label(ax: Axes, axis: Axis) -> None:
    """Keep a label where it was just put. matplotlib would measure the ticks again for it."""
    place = axis.label.get_transform().transform(axis.label.get_position())
    axis.set_label_coords(*ax.transAxes.inverted().transform(place))


class _Canvas(FigureCanvasAgg):
    """Its renderers share their formulas and sizes of text, which each would work out again."""

    _formulas = MathTextParser("path")

    def get_renderer(self) -> Any:
        renderer = super().get_renderer()
        renderer.mathtext_parser = self._formulas
        renderer.get_text_width_height_descent = functools.partial(_text_size, renderer.dpi)
        return renderer


@functools.lru_cache(maxsize=4096)
def _text_size(dpi: float, text: str, font: FontProperties, ismath: Any) -> tuple:
    renderer = RendererAgg(1, 1, dpi)
    renderer.mathtext_parser = _Canvas._formulas
    return renderer.get_text_width_height_descent(text, font, ismath)


class _Measured:
    """A figure whose outline is found once, where matplotlib would draw it again for each file."""

    def __init__(self, drawn: Figure):
        self._figure = drawn
        self._outline: Any = "tight"  # A layout engine moves the axes as it draws.
        if drawn.get_layout_engine() is None:
            for ax in drawn.axes:
                _settle_ticks(ax.xaxis)
                _settle_ticks(ax.yaxis)
            _join_minor_ticks(drawn.axes)
            outline = drawn.get_tightbbox(_Canvas(drawn).get_renderer())
            self._outline = outline.padded(rcParams["savefig.pad_inches"])
            for ax in drawn.axes:
                _settle_label(ax, ax.xaxis)
                _settle_label(ax, ax.yaxis)

    def savefig(self, path: str, bbox_inches: str) -> None:
        self._figure.savefig(path, bbox_inches=self._outline)


def _measured(result: Any) -> Any:
    """An action gives a figure, or a figure and the end of its file's name."""
    if isinstance(result, tuple):
        return _measured(result[0]), result[1]
    return _Measured(result) if isinstance(result, Figure) else result


class ReportBuilder(ResourceBuilder):
    @staticmethod
    def get_result(function: Callable, kwdict: dict, prepare_args: dict, **options: Any) -> Any:
        save = getattr(function, "final_action", None)
        if save is figure.savefig:
            return save(_measured(function(**kwdict)), **prepare_args)
        if save is figure.savefiglist:
            return save(map(_measured, function(**kwdict)), **prepare_args)
        return ResourceBuilder.get_result(function, kwdict, prepare_args, **options)
