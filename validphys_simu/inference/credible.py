"""Highest-density regions from the samples of a posterior."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import scipy

from validphys_simu.inference.bounds import (
    LEVELS,
    SEVERAL_PEAKS,
    Interval,
    bounds_frame,
    bounds_row,
)
from validphys_simu.inference.directions import Direction

BINS = 1000  # of equal probability
PIECE_COST = 0.01  # the probability that one more interval must gain, so that noise makes none
CENTRAL_SLACK = 1.02


def posterior_bounds(
    samples: pd.DataFrame, directions: Sequence[Direction] = (), fixed: Collection[str] = ()
) -> pd.DataFrame:
    """The table of bounds for a (sample × parameter) frame."""
    rows = []
    for _, values in samples.items():
        regions = [highest_density_region(values.to_numpy(), level / 100) for level in LEVELS]
        note = SEVERAL_PEAKS if any(len(pieces) > 1 for pieces in regions) else ""
        rows.append(bounds_row(values, "posterior", regions, note))
    return bounds_frame(rows, [d for d in directions if d.kind == "flat"], fixed)


def highest_density_region(samples: np.ndarray, probability: float) -> list[Interval]:
    """The shortest set of intervals that holds `probability` of the samples.

    The region where a density exceeds a threshold is the one that maximises probability minus
    threshold × length. That needs no kernel, whose width could not suit all peaks.

    >>> highest_density_region(np.linspace(0, 1, 1001), 0.5)
    [(0.25, 0.75)]
    """
    ordered = np.sort(samples)
    tail = (1 - probability) / 2
    low, high = np.quantile(ordered, [tail, 1 - tail]).tolist()
    if low == high:
        return [(low, high)]
    edges = np.quantile(_without_spikes(ordered), np.linspace(0, 1, BINS + 1))
    widths = np.diff(edges)
    # Bisect for the bin width at the threshold. The densest bin alone is too little.
    narrow, wide = widths[widths > 0].min(), widths.sum()
    for _ in range(24):
        middle = np.sqrt(narrow * wide)
        enough = _best_runs(1 - widths / middle).mean() >= probability
        narrow, wide = (narrow, middle) if enough else (middle, wide)
    inside = _best_runs(1 - widths / wide)
    # A shoulder or a small peak comes in whole, so the least dense ends may have to go.
    for _ in range(inside.sum() - round(probability * BINS)):
        ends = np.flatnonzero(inside & ~scipy.ndimage.binary_erosion(inside))
        inside[ends[widths[ends].argmax()]] = False
    # The position of a shortest interval is noisy, that of the central one much less so.
    if high - low <= CENTRAL_SLACK * widths[inside].sum():
        return [(low, high)]
    ends = edges[np.flatnonzero(np.diff(inside, prepend=False, append=False))].tolist()
    return list(zip(ends[::2], ends[1::2], strict=True))


def _without_spikes(samples: np.ndarray) -> np.ndarray:
    """A value that was drawn many times, as by a chain that stuck, is too rare to make a peak."""
    values, counts = np.unique(samples, return_counts=True)
    return values.repeat(np.minimum(counts, np.ceil(PIECE_COST / 4 * len(samples)).astype(int)))


def _best_runs(gains: np.ndarray) -> np.ndarray:
    """The mask whose runs have the largest sum of gains, less `PIECE_COST` for each run.

    Flipping the stretch that gains most adds a run, or cuts one in two, and is optimal each time.
    """
    inside = np.zeros(len(gains), bool)
    while True:
        sums = np.concatenate([[0], np.cumsum(np.where(inside, -gains, gains))])
        rises = sums - np.minimum.accumulate(sums)
        stop = rises.argmax()
        if rises[stop] <= PIECE_COST * len(gains):
            return inside
        inside[sums[:stop].argmin() : stop] ^= True
