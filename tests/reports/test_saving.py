"""The quick way of saving figures, against matplotlib's own."""

import matplotlib.style
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread
from reportengine.figure import figure
from validphys import mplstyles

from validphys_simu.actions.output.drawing import panel_figures
from validphys_simu.reports.saving import ReportBuilder


def drawn(scale):
    ax = Figure().subplots()
    ax.plot([1e-3, 20], [2e-7, 9e-7], label="a line")
    ax.set(xscale=scale, xlabel="$x$", title="A title")
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return ax.figure


@pytest.mark.parametrize(
    ("scale", "labels"),
    [("log", ["10⁻³", "10⁻²", "10⁻¹", "10⁰", "10¹"]), ("linear", [f"{2.5 * n}" for n in range(9)])],
)
def test_a_figure_keeps_its_outline_ticks_and_offset(tmp_path, scale, labels):
    with matplotlib.style.context(mplstyles.smallstyle):
        drawn(scale).savefig(tmp_path / "plain.png", bbox_inches="tight")
        quick, where = drawn(scale), {"paths": [tmp_path / "quick.png"], "output": tmp_path}
        ReportBuilder.get_result(figure(lambda: quick), {}, where)
    (ax,) = quick.axes
    assert [label.get_text() for label in ax.get_xticklabels()] == labels
    assert "10^{\N{MINUS SIGN}7}" in ax.yaxis.get_offset_text().get_text()
    sizes = (imread(tmp_path / f"{name}.png").shape for name in ("plain", "quick"))
    np.testing.assert_allclose(*sizes, rtol=0.02)


@pytest.mark.parametrize("has_grid", [False, True])
@matplotlib.style.context("default")
def test_minor_ticks_look_as_they_did(tmp_path, has_grid):
    def shared():
        upper, lower = Figure().subplots(2, sharex=True)
        lower.set(xscale="log", yscale="log", xlim=(1e-3, 1), ylim=(1, 300))
        upper.grid(has_grid, which="minor")
        lower.tick_params(which="both", right=True, labelleft=False, labelbottom=False)
        return upper.figure

    shared().savefig(tmp_path / "plain.png", bbox_inches="tight")
    quick, where = shared(), {"paths": [tmp_path / "quick.png"], "output": tmp_path}
    ReportBuilder.get_result(figure(lambda: quick), {}, where)
    assert len(quick.axes[1].lines) == (2 if has_grid else 3)
    np.testing.assert_array_equal(*(imread(tmp_path / f"{n}.png") for n in ("plain", "quick")))


@pytest.mark.parametrize("ends", [(1, 1, 1, 1), (1, 1, 2, 1)])
def test_panels_lose_their_x_labels_only_if_all_share_that_axis(ends):
    def draw(ax, end):
        ax.set(xlim=(0, end), xlabel="x")

    (fig,) = panel_figures(ends, draw)
    expected = [len(set(ends)) > 1] * 2 + [True] * 2
    assert [bool(ax.get_xlabel()) for ax in fig.axes] == expected
    assert [bool(ax.get_xticklabels()) for ax in fig.axes] == expected
