"""Tables of bounds, of their change between fits, and of closure results."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from reportengine.checks import check, check_positive, make_argcheck

from validphys_simu.actions.annotations import Number
from validphys_simu.actions.output.intervals import (
    definitions,
    interval_text,
    intervals_of,
    latex_bounds,
)
from validphys_simu.actions.output.markup import markdown_text
from validphys_simu.actions.output.shown_fit import SOURCES, ShownFit
from validphys_simu.actions.output.text_tables import captioned, text_table
from validphys_simu.inference.bounds import (
    INDIVIDUAL,
    LEVELS,
    NUMBERS,
    pulls,
    region,
    shift_and_broadening,
)
from validphys_simu.inference.summary import METHODS


@make_argcheck
def _check_two_fits(fits: Sequence) -> None:
    check(len(fits) == 2, f"`fits` must list exactly two fits, not {len(fits)}.")


@_check_two_fits
def two_fits(fits: Sequence, fits_coefficients: list) -> list:
    """`fits_coefficients`, for an action that compares one fit with another."""
    return fits_coefficients


@text_table
def bounds_table(fit_coefficients: ShownFit) -> pd.DataFrame:
    """The numbers of bounds.csv, then those of the other method if the fit has a posterior."""
    stored = fit_coefficients.stored
    other = stored.replica_bounds if stored.method == "posterior" else stored.posterior_bounds
    tables = [stored.bounds, other if stored.card.depends_on_pdfs else None]
    frame = pd.concat(tables).set_index("parameter")
    frame = frame[[c for c in frame if c in (*NUMBERS, "method") or frame[c].ne("").any()]]
    caption = " ".join(METHODS[method] for method in frame["method"].unique())
    return captioned(frame, caption, latex_bounds([fit_coefficients]))


@text_table
def bsm_facs_bounds(fit_coefficients: ShownFit) -> pd.DataFrame:
    """The 68% and 95% bounds, mean and standard deviation. Also saved as LaTeX."""
    rows = fit_coefficients.bounds
    frame = pd.DataFrame(
        {
            f"{level}% CL bounds": [interval_text(row, sigmas) for _, row in rows.iterrows()]
            for sigmas, level in enumerate(LEVELS, 1)
        },
        index=rows.index,
    )
    frame["Mean"], frame["Std"] = rows["mean"], rows["std"]
    return captioned(frame, definitions([fit_coefficients]), latex_bounds([fit_coefficients]))


@text_table
def individual_bounds_table(fit_coefficients: ShownFit) -> pd.DataFrame:
    """The 95% bounds beside those on each parameter alone, with the checks of any chains."""
    stored = fit_coefficients.stored
    tables = {"95% CL, marginalised": stored.bounds, "95% CL, alone": stored.individual}
    frame = pd.DataFrame(
        {
            title: {row["parameter"]: interval_text(row, 2) for _, row in rows.iterrows()}
            for title, rows in tables.items()
            if rows is not None and (rows is stored.individual or stored.method != INDIVIDUAL)
        }
    )
    if len(checks := stored.convergence) and stored.posterior is not None:
        frame["R-hat"] = checks["r_hat"]
        frame["Effective samples"] = checks["effective_samples"].map("{:.0f}".format)
    caption = "For a bound alone, the other parameters are as in the Standard Model."
    return captioned(frame.rename_axis("parameter"), caption)


@text_table
def stored_chi2_table(fit_coefficients: ShownFit) -> pd.DataFrame:
    """χ² by dataset in the SM and at the best fit, for a fit in which none depends on the PDFs."""
    if (rows := fit_coefficients.stored.chi2_by_dataset) is None:
        return captioned(pd.DataFrame(), "The fit has stored no χ². Use `eft_chi2_table`.")
    rows = rows.set_index("dataset")
    frame = pd.DataFrame({"Points": rows["points"].astype(int)})
    for title, column in (("χ²/N, SM", "chi2_sm"), ("χ²/N, best fit", "chi2_best")):
        frame[title] = rows[column] / rows["points"]
    return captioned(frame, "Only the total includes the correlations between datasets.")


def print_bounds_notes(fit_coefficients: ShownFit) -> str:
    """Warnings, the evidence and convergence, then the flat and weak directions of the fit."""
    stored = fit_coefficients.stored
    lines = [f"- **{markdown_text(warning)}**" for warning in stored.warnings]
    notes = [*stored.remarks, *map(str, stored.directions)]
    return "\n".join(lines + [f"- {markdown_text(note)}" for note in notes])


def _each_bounds(fits: list[ShownFit]) -> tuple[list[pd.DataFrame], str]:
    """The bounds that each fit quotes, and a caption that says what they are."""
    return [fit.stored.bounds for fit in fits], definitions([f for f in fits if f.parameters])


@text_table
@check_positive("n_sigma")
def bsm_facs_bounds_fits(two_fits: list, n_sigma: Number = 2) -> pd.DataFrame:
    """Both fits' intervals, the first mean minus the second, and the broadening in per cent."""
    both, caption = _each_bounds(two_fits)
    names = pd.Index(pd.concat([rows["parameter"] for rows in both]).unique(), name="parameter")
    frame = pd.DataFrame(index=names)
    widths = []
    for fit, rows in zip(two_fits, both, strict=True):
        by_name = dict(rows.set_index("parameter").iterrows())
        frame[fit.label] = [
            interval_text(by_name[name], n_sigma) if name in by_name else "Not in fit"
            for name in names
        ]
        width = {name: np.diff(intervals_of(row, n_sigma)).sum() for name, row in by_name.items()}
        widths.append(pd.Series(width, dtype=float).replace(0, np.nan))
    frame["Best-fit shift"] = shift_and_broadening(*both).set_index("parameter")["shift"]
    frame["Broadening"] = 100 * (widths[0] / widths[1] - 1)
    if n_sigma in (1, 2):
        caption = f"{LEVELS[int(n_sigma) - 1]}% CL intervals. {caption}"
    else:
        sources = pd.concat(both)["method"].map(SOURCES).unique()
        caption = f"Mean ± {n_sigma} standard deviations of the {', '.join(sources)}."
    caption += " The broadening is in per cent."
    return captioned(frame, caption, latex_bounds(two_fits))


@text_table
def bsm_facs_68bounds_fits(two_fits: list) -> pd.DataFrame:
    """`bsm_facs_bounds_fits` at 68%."""
    return bsm_facs_bounds_fits(two_fits, 1)


@text_table
def bsm_facs_95bounds_fits(two_fits: list) -> pd.DataFrame:
    """`bsm_facs_bounds_fits` at 95%."""
    return bsm_facs_bounds_fits(two_fits, 2)


@text_table
def shift_and_broadening_table(two_fits: list) -> pd.DataFrame:
    """How the first fit's bounds differ from the second's, with the noise of the broadening."""
    both, caption = _each_bounds(two_fits)
    change = shift_and_broadening(*both).set_index("parameter")
    std = both[1].set_index("parameter")["std"].reindex(change.index)
    frame = pd.DataFrame({"shift": change["shift"], "shift / σ": change["shift"] / std})
    for level in LEVELS:
        frame[f"broadening at {level}% CL [%]"] = 100 * change[f"broadening{level}"]
    if all(fit.method == "replicas" for fit in two_fits):
        # A standard deviation from N Gaussian draws has a relative variance of 1 / (2N − 2).
        sizes = [max(len(fit.stored.replicas), 2) for fit in two_fits]
        noise = math.sqrt(sum(1 / (2 * size - 2) for size in sizes))
        frame["sampling error [%]"] = 100 * noise * (1 + change["broadening68"])
        caption += " The sampling error is for independent replicas; shared pseudodata lower it."
    first, second = (fit.label for fit in two_fits)
    return captioned(frame, f"{first} against {second}, in whose σ the shift is. {caption}")


@text_table
def closure_bounds_table(fit_coefficients: ShownFit) -> pd.DataFrame:
    """The fitted coefficients against the values in the data, for a closure or injection test."""
    truth = fit_coefficients.stored.truth[fit_coefficients.free].dropna()
    rows = fit_coefficients.bounds.loc[truth.index]
    frame = pd.DataFrame({"truth": truth, "mean": rows["mean"], "std": rows["std"]})
    frame["pull"] = pulls(rows, truth)
    for level in LEVELS:
        inside = [
            any(low <= truth[name] <= high for low, high in region(row, level))
            for name, row in rows.iterrows()
        ]
        frame[f"within {level}%"] = pd.Series(inside, truth.index, object).where(rows["std"] > 0)
    caption = f"Pull = (mean − truth) / std, from the {SOURCES[fit_coefficients.method]}."
    return captioned(frame.rename_axis("parameter"), caption)
