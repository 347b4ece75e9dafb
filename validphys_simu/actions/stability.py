"""How the training went, and whether there are enough replicas."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from reportengine.figure import figure, figuregen

from validphys_simu.actions.output import drawing
from validphys_simu.actions.output.markup import figure_label
from validphys_simu.actions.output.shown_fit import Axis, ShownFit, file_suffix, sample_axes
from validphys_simu.actions.output.text_tables import captioned, text_table
from validphys_simu.io.errors import InputError
from validphys_simu.results.stored_fit import read_json

REPLICA_COUNTS = (10, 20, 50, 100, 200, 500, 1000, 2000, 5000)


@figuregen
def plot_chi2_bsm_facs(fit_coefficients: ShownFit) -> Iterator:
    """Each replica's χ²/N, as the fit recorded it, against each coefficient."""
    stored = fit_coefficients.stored
    chi2 = [summary["chi2"] for summary in stored.replica_summaries]
    for place, axis in enumerate(sample_axes([fit_coefficients]).values()):
        fig, ax = drawing.single_axes()
        values = stored.replicas[axis.name] * axis.factor
        ax.plot(values, chi2, "o", color=drawing.nth_style(0).color, alpha=0.7)
        ax.set(xlabel=axis.label, ylabel=r"$\chi^2/N$ of the replica")
        ax.set_title(figure_label(fit_coefficients.label), fontsize=12)
        yield fig, file_suffix(place, axis.name)


def _losses(entry: dict) -> dict[str, float]:
    """One epoch of chi2exps.log."""
    if "total" in entry:  # nnpdf 4.0 and SIMUnet
        return {
            rf"{side.title()} $\chi^2/N$": entry["total"][side]
            for side in ("training", "validation")
        }
    # The training loss is summed over the replicas that shared a batch.
    batch = np.atleast_1d(entry["validation_loss"])
    return {
        "Training loss": np.sum(entry["training_loss"]) / len(batch),
        "Validation loss": batch.mean(),
    }


@figure
def plot_tr_val_epoch(fit_coefficients: ShownFit) -> Figure:
    """The training and validation losses by epoch, averaged over the replicas still training."""
    rows = []
    for folder in fit_coefficients.stored.replica_folders:
        path = folder / "chi2exps.log"
        try:
            rows += [{"epoch": int(k)} | _losses(entry) for k, entry in read_json(path).items()]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is not a log of n3fit: {error!r}.") from None
    fig, ax = drawing.single_axes()
    if rows:
        means = pd.DataFrame(rows, dtype=float).groupby("epoch").mean()
        for place, (side, curve) in enumerate(means.items()):
            style = drawing.nth_style(place)
            look = {"color": style.color, "linestyle": style.dashes, "marker": style.marker}
            ax.semilogy(curve, label=side, markevery=0.1, **look)
    else:
        ax.text(0.5, 0.5, "This fit logged no epochs", ha="center", transform=ax.transAxes)
    ax.set(xlabel="Epoch", ylabel="Mean over replicas")
    ax.set_title(figure_label(fit_coefficients.label), fontsize=12)
    drawing.legend_above(fig)
    return fig


def _constrained(fit: ShownFit) -> list[str]:
    return [name for name in fit.free if not fit.is_unconstrained(name)]


@text_table
def replica_stability_table(fit_coefficients: ShownFit) -> pd.DataFrame:
    """The mean and standard deviation from the first 10, 20, 50, ... replicas."""
    replicas = fit_coefficients.stored.centred_replicas[_constrained(fit_coefficients)]
    counts = [*(count for count in REPLICA_COUNTS if count < len(replicas)), len(replicas)]
    columns = {}
    for count in counts:
        columns[count, "mean"] = replicas.head(count).mean()
        columns[count, "std"] = replicas.head(count).std()
    frame = pd.DataFrame(columns).rename_axis(index="parameter", columns=["replicas", None])
    return captioned(frame, "From the first replicas in postfit's order.")


@figuregen
def plot_replica_stability(fit_coefficients: ShownFit, max_panels: int | None = None) -> Iterator:
    """Mean ± 2σ from the first N replicas against N, with the noise expected of the ends."""
    fit, axes = fit_coefficients, sample_axes([fit_coefficients])
    style = drawing.nth_style(0)

    def draw(ax: Axes, axis: Axis) -> None:
        running = (fit.stored.centred_replicas[axis.name] * axis.factor).expanding()
        mean, std = running.mean().to_numpy()[2:], running.std().to_numpy()[2:]
        counts = np.arange(len(mean)) + 3
        # The variance of mean + 2·std is σ²/N + 4σ²/(2N − 2).
        noise = std[-1] * np.sqrt(1 / counts + 2 / (counts - 1))
        for sign in (-2, 2):
            end = mean[-1] + sign * std[-1]
            ax.fill_between(counts, end - noise, end + noise, color="0.88", label="Expected noise")
            ax.plot(counts, mean + sign * std, color=style.color, label=r"Mean $\pm\,2\sigma$")
        ax.plot(counts, mean, "k--", linewidth=1, label="Mean")
        ax.set(xlabel="Number of replicas", ylabel=axis.label)
        ax.locator_params("x", integer=True)

    if len(fit.stored.replicas) > 3:
        yield from drawing.panel_figures(
            [axes[name] for name in _constrained(fit)[:max_panels]], draw
        )
