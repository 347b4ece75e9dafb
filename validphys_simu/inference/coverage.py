"""Whether the intervals of many closure fits hold the truth as often as they claim."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from validphys_simu.inference.bounds import LEVELS, region


def pulls(fits: Sequence[pd.DataFrame], truth: Mapping[str, float]) -> pd.DataFrame:
    """The rows of many tables of bounds, with `deviation`, `pull`, `covered68` and `covered95`.

    Rows without an interval (fixed or unconstrained parameters) are left out.
    """
    rows = pd.concat(fits, ignore_index=True).query("std > 0").copy()
    true = np.array([truth[name] for name in rows["parameter"]], float)
    rows["deviation"] = rows["mean"] - true
    rows["pull"] = rows["deviation"] / rows["std"]
    for level in LEVELS:
        rows[f"covered{level}"] = [
            any(low <= value <= high for low, high in region(row, level))
            for value, (_, row) in zip(true, rows.iterrows(), strict=True)
        ]
    return rows


def coverage_table(fits: Sequence[pd.DataFrame], truth: Mapping[str, float]) -> pd.DataFrame:
    """For each parameter and method: bias, pulls and coverage, each with its `_error`.

    The error of a coverage is the binomial one at the nominal level, which is the one to judge
    it by and, unlike that of the observed fraction, never zero.
    """
    table = []
    for (name, method), rows in pulls(fits, truth).groupby(["parameter", "method"], sort=False):
        count, pull_std = len(rows), rows["pull"].std()
        entry = {"parameter": name, "method": method, "fits": count, "truth": truth[name]}
        entry |= {"bias": rows["deviation"].mean(), "bias_error": rows["deviation"].sem()}
        entry |= {"pull_mean": rows["pull"].mean(), "pull_mean_error": rows["pull"].sem()}
        entry |= {"pull_std": pull_std, "pull_std_error": pull_std / np.sqrt(2 * (count - 1))}
        for level in LEVELS:
            entry[f"coverage{level}"] = rows[f"covered{level}"].mean()
            entry[f"coverage{level}_error"] = np.sqrt(level * (100 - level) / count) / 100
        table.append(entry)
    return pd.DataFrame(table)
