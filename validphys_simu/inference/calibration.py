"""Whether the intervals of many closure fits hold the truth as often as they claim."""

import numpy as np
import pandas as pd
from scipy import stats

from validphys_simu.inference.bounds import LEVELS, pulls, region


def _judged(closures: pd.DataFrame) -> pd.DataFrame:
    """Rows of bounds with their `truth` and number of `replicas`, and how each of them fared.

    The mean and spread of N replicas are themselves noisy. If the replicas are right, then
    pull / √(1 + 1/N) follows Student's t with N − 1 degrees of freedom. So `z` is the Gaussian
    deviate of the same probability, and `expected` is how often mean ± 1 or 2 spreads would cover.
    Where a posterior gives its probability `above` the truth, `z` is the deviate of that.
    Rows without an interval (fixed or unconstrained parameters) are left out.
    """
    rows = closures.query("std > 0").reset_index(drop=True)
    rows["deviation"] = rows["mean"] - rows["truth"]
    rows["pull"] = pulls(rows.assign(note=""), rows["truth"])
    are_replicas, count = rows["method"] == "replicas", rows["replicas"].to_numpy(float)
    student = stats.t(count - 1, scale=np.sqrt(1 + 1 / count))
    equivalent = np.sign(rows["pull"]) * stats.norm.isf(student.sf(abs(rows["pull"])))
    rows["z"] = equivalent.where(are_replicas, rows["pull"])
    if "above" in rows:
        rows["z"] = rows["z"].mask(rows["above"].notna(), stats.norm.ppf(rows["above"]))
    for sigmas, level in enumerate(LEVELS, 1):
        rows[f"expected{level}"] = np.where(are_replicas, 1 - 2 * student.sf(sigmas), level / 100)
        rows[f"covered{level}"] = [
            any(low <= row["truth"] <= high for low, high in region(row, level))
            for _, row in rows.iterrows()
        ]
    return rows


def coverage_table(closures: pd.DataFrame) -> pd.DataFrame:
    """For each parameter and method: bias, pulls and coverage, each with its `_error`.

    The error of a coverage is the binomial one at the expected level, which is the one to judge
    it by and, unlike that of the observed fraction, never zero.
    """
    table = []
    for (name, method), rows in _judged(closures).groupby(["parameter", "method"], sort=False):
        count = len(rows)
        entry = {"parameter": name, "method": method, "fits": count, "truth": rows["truth"].mean()}
        entry |= {"bias": rows["deviation"].mean(), "bias_error": rows["deviation"].sem()}
        for kind in ("pull", "z"):
            spread = rows[kind].std()
            entry |= {f"{kind}_mean": rows[kind].mean(), f"{kind}_mean_error": rows[kind].sem()}
            entry |= {f"{kind}_std": spread, f"{kind}_std_error": spread / np.sqrt(2 * (count - 1))}
        for level in LEVELS:
            expected = rows[f"expected{level}"].mean()
            entry[f"coverage{level}"] = rows[f"covered{level}"].mean()
            entry[f"coverage{level}_error"] = np.sqrt(expected * (1 - expected) / count)
            entry[f"expected{level}"] = expected
        table.append(entry)
    return pd.DataFrame(table)
