"""How well the fitted theory describes the data, and which points feel the coefficients."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from reportengine import collect
from reportengine.figure import figure, figuregen
from scipy import linalg
from validphys.calcutils import calc_chi2
from validphys.core import PDF, DataGroupSpec, DataSetSpec
from validphys.plotoptions import core as plotoptions

from validphys_simu.actions.annotations import Deferred
from validphys_simu.actions.output import drawing
from validphys_simu.actions.output.markup import figure_label, figure_text
from validphys_simu.actions.output.text_tables import captioned, text_table
from validphys_simu.actions.theory_model import TheoryModel
from validphys_simu.data.kinematics import x_and_q2
from validphys_simu.data.specs import kept_points, point_ranges
from validphys_simu.inference.blocks import independent_parts

CHI2, CHI2_AT_ZERO = "χ²/N", "χ²/N with K = 1"


def _replica_mean(pdf: PDF, members: np.ndarray) -> np.ndarray:
    """(member, point) → (point,). Sets without replicas give their central member."""
    has_replicas = pdf.error_type == "replicas" and len(members) > 1
    return members[1:].mean(axis=0) if has_replicas else members[0]


@text_table
def eft_chi2_table(
    data: DataGroupSpec,
    pdf: PDF,
    theory_model: TheoryModel,
    chi2_groups: list,
    dataset_inputs_covariance_matrix: Deferred,
    use_t0: bool = False,
) -> pd.DataFrame:
    """χ²/N of each dataset, of each group and of all data, for the replica mean of T(f_k, c_k).

    Groups and the total keep the correlations between their datasets.
    """
    differences = []
    for dataset in data.datasets:
        sm = theory_model.before_factor(dataset, pdf)
        full = sm * theory_model.factor(dataset, pdf)[: len(sm)]
        means = np.transpose([_replica_mean(pdf, full), _replica_mean(pdf, sm)])
        differences.append(means - dataset.load_commondata().get_cv()[:, np.newaxis])
    residuals, points_of = np.concatenate(differences), point_ranges(data)
    runs = independent_parts((covariance := dataset_inputs_covariance_matrix) != 0)

    def row(names: list[str]) -> tuple:
        points = np.concatenate([points_of[name] for name in names])
        chi2 = np.zeros(2)
        for own in (np.intersect1d(points, run) for run in runs):
            if len(own):
                root = linalg.cholesky(covariance[np.ix_(own, own)], lower=True)
                chi2 += calc_chi2(root, residuals[own])
        return len(points), *chi2 / len(points)

    rows: dict[tuple[str, str], tuple] = {}
    for group in chi2_groups:
        names = [entry.name for entry in group["data_input"] if len(points_of[entry.name])]
        rows |= {(group["group_name"], name): row([name]) for name in names}
        if len(names) > 1:
            rows[group["group_name"], "Total"] = row(names)
    rows["All data", "Total"] = row(list(points_of))
    index = pd.MultiIndex.from_tuples(rows, names=["group", "dataset"])
    frame = pd.DataFrame(rows.values(), index, ["N", CHI2, CHI2_AT_ZERO])
    kind = "t0" if use_t0 else "experimental"
    caption = f"For the mean prediction of the replicas, with the {kind} covariance."
    if np.array_equal(*residuals.T):
        return captioned(frame.drop(columns=CHI2_AT_ZERO), caption)
    frame[CHI2_AT_ZERO] = frame[CHI2_AT_ZERO].mask(frame[CHI2_AT_ZERO] == frame[CHI2])
    return captioned(frame, f"{caption} Each replica has its own K(c); K = 1 keeps its PDF.")


each_fit_chi2_table = collect("eft_chi2_table", ("fits", "as_fitted"))


@text_table
def fits_eft_chi2_table(fits_coefficients: list, each_fit_chi2_table: list) -> pd.DataFrame:
    """`eft_chi2_table` for each of `fits`, with the data, cuts and covariance it was fitted to."""
    frame = pd.concat(each_fit_chi2_table, axis=1, keys=[fit.label for fit in fits_coefficients])
    groups = list(frame.index.unique("group"))
    order = sorted(
        frame.index, key=lambda k: (k[0] == "All data", groups.index(k[0]), k[1] == "Total")
    )
    caption = "For the mean of the replicas, each with its own K(c), and the t0 covariance."
    return captioned(frame.loc[order], caption)


@figure
def plot_fits_eft_chi2(fits_coefficients: list, fits_eft_chi2_table: pd.DataFrame) -> Figure:
    """χ²/N of each dataset and of all data, for each of `fits`."""
    shown = [key for key in fits_eft_chi2_table.index if key[1] != "Total" or key[0] == "All data"]
    names = [figure_text(group if name == "Total" else name) for group, name in shown]
    fig, ax = drawing.row_axes(names, len(fits_coefficients))
    ax.tick_params("y", labelsize=9)
    for place, fit in enumerate(fits_coefficients):
        chi2 = fits_eft_chi2_table.loc[shown, (fit.label, CHI2)]
        drawing.draw_bars(ax, chi2, place, len(fits_coefficients), figure_label(fit.label))
    ax.axvline(1, **drawing.GUIDE)
    ax.set_xlabel(r"$\chi^2/N$")
    drawing.legend_above(fig)
    return fig


def _abscissa(dataset: DataSetSpec) -> tuple[np.ndarray, str, str]:
    """Values, label and scale: the measured variable if there is only one, else the index."""
    info, points = plotoptions.get_info(dataset.commondata), kept_points(dataset)
    values = np.asarray(info.get_xcol(plotoptions.kitable(dataset.commondata, info)))[points]
    if len(set(values)) < len(points) or len(points) == 1 or values.dtype.kind not in "if":
        return points, "Data point", "linear"
    wide = 0 < 8 * values.min() < values.max()
    return values, info.xlabel, "log" if wide else "linear"


@figuregen
def plot_data_sm_eft(
    data: DataGroupSpec,
    pdf: PDF,
    theory_model: TheoryModel,
    dataset_inputs_covariance_matrix: Deferred,
) -> Iterator:
    """Data and EFT theory over the SM with the same PDF, for each dataset that has a K(c)."""
    errors, points_of = np.sqrt(np.diag(dataset_inputs_covariance_matrix)), point_ranges(data)

    def draw(ax: Axes, dataset: DataSetSpec) -> None:
        sm = theory_model.before_factor(dataset, pdf)
        eft = sm * theory_model.factor(dataset, pdf)[: len(sm)]
        x, xlabel, scale = _abscissa(dataset)
        order, unit = np.argsort(x), np.where(sm[0] == 0, np.nan, sm[0])
        for place, (name, members) in enumerate((("SM", sm), ("SM + EFT", eft))):
            stats, style = pdf.stats_class((members / unit)[:, order]), drawing.nth_style(place)
            spread = [-0.3, 0.3] if len(x) == 1 else 0
            curves = np.broadcast_arrays(
                x[order] + spread, stats.central_value(), *stats.errorbar68()
            )
            drawing.draw_band(ax, curves[0], curves[1], curves[2:], style, f"{name} (68% CL)")
        ratio = dataset.load_commondata().get_cv() / unit
        error = errors[points_of[dataset.name]] / np.abs(unit)
        size = 4 if len(x) < 40 else 2
        ax.errorbar(
            x, ratio, error, fmt="ko", markersize=size, linewidth=size / 4, capsize=0, label="Data"
        )
        drawing.x_axis(ax, x, scale, margin=True)
        if len(x) == 1:
            ax.set_xticks(x)
        ax.set(xlabel=xlabel, ylabel="Ratio to the SM")
        ax.set_title(figure_text(dataset.name), fontsize=11)

    acted_on = [d for d in data.datasets if len(theory_model.kfactor(d, pdf).sensitive_points)]
    yield from drawing.panel_figures(acted_on, draw)


each_dataset_kfactor = collect("dataset_kfactor", ("data",))


@figure
def plot_xq2_eft(data: DataGroupSpec, each_dataset_kfactor: list) -> Figure:
    """The (x, Q²) of the data by process, ringed where they depend on `simu_parameters`."""
    fig, ax = drawing.single_axes(7, 5)
    ringed = [np.empty((2, 0))]
    by_process: dict[str, list[np.ndarray]] = {}
    for dataset, kfactor in zip(data.datasets, each_dataset_kfactor, strict=True):
        if dataset.fixed_predictions is None:
            points, process = (
                kept_points(dataset),
                plotoptions.get_info(dataset.commondata).nnpdf31_process,
            )
            by_process.setdefault(process, []).append(x_and_q2(dataset.commondata, points))
            ringed.append(x_and_q2(dataset.commondata, points[kfactor.sensitive_points]))
    for place, (process, dots) in enumerate(by_process.items()):
        # Small filled shapes look alike in grey, so strokes alternate with them.
        marker, color = ".x^+s1D2"[place % 8], drawing.nth_style(place).color
        look: drawing.Look = {"color": color, "markersize": 4.5, "markeredgewidth": 0.7}
        ax.plot(*np.hstack(dots), marker, label=figure_text(process), **look)
    if (rings := np.hstack(ringed)).size:
        look = {"markerfacecolor": "none", "markersize": 7, "markeredgewidth": 0.7}
        ax.plot(*rings, "ko", label="Depends on the coefficients", **look)
    ax.set(xscale="log", yscale="log", xlabel="$x$", ylabel="$Q^2$ [GeV$^2$]")
    # Over less than two decades, the minor ticks would get labels that overlap.
    ax.set_xlim(min(ax.get_xlim()[0], 1e-3), 1.3)
    ax.set_ylim(bottom=min(ax.get_ylim()[0], ax.get_ylim()[1] / 1e3))
    drawing.legend_above(fig)
    return fig
