"""One member of an LHAPDF set on a grid of x and Q, by LHAPDF's log-cubic interpolation.

That is linear in the stored values, so all members share its weights. A member then takes 1 MB,
where neopdf's interpolators take 13, too much for a thousand replicas.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from validphys_simu.errors import InputError

_GLUON = 21


class Block(NamedTuple):
    """A range of Q between two flavour thresholds."""

    x: np.ndarray
    q: np.ndarray
    columns: dict[int, int]  # by flavour
    values: np.ndarray  # (column, x, Q)


def read_blocks(path: Path) -> list[Block]:
    blocks = []
    try:
        for text in path.read_text().split("\n---")[1:-1]:
            *knots, rows = text.strip().split("\n", 3)
            x, q, pids = (np.array(line.split(), float) for line in knots)
            values = np.loadtxt(rows.splitlines()).reshape(len(x), len(q), len(pids))
            columns = {int(pid) or _GLUON: column for column, pid in enumerate(pids)}
            blocks.append(Block(x, q, columns, values.transpose(2, 0, 1).copy()))
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Copy or evolve it again.") from None
    return blocks


def interpolate(blocks: list[Block], pids: list[int], x: np.ndarray, q: np.ndarray) -> np.ndarray:
    """x·f as (flavour, x, Q). A point off the grid, or between blocks, takes the nearest edge."""
    low, high = np.transpose([block.q[[0, -1]] for block in blocks])
    nearest = abs(np.clip(q[:, None], low, high) - q[:, None]).argmin(axis=1)
    result = np.zeros((len(pids), len(x), len(q)))
    for place in np.unique(nearest):
        block, own = blocks[place], np.flatnonzero(nearest == place)
        in_x = _weights(block.x.tobytes(), x.tobytes())
        in_q = _weights(block.q.tobytes(), q[own].tobytes())
        for row, pid in enumerate(pids):
            if (column := block.columns.get(pid or _GLUON)) is not None:
                result[row][:, own] = in_x @ (block.values[column] @ in_q.T)
    return result


@functools.lru_cache(maxsize=8)
def _weights(knots: bytes, points: bytes) -> np.ndarray:
    """(point, knot). The arguments are the bytes of arrays, which the cache can compare."""
    grid = np.frombuffer(knots)
    logs, unit = np.log(grid), np.eye(len(grid))
    # The slope at a knot is the mean of those on its two sides.
    sides = np.pad(np.diff(unit, axis=0) / np.diff(logs)[:, None], [(1, 1), (0, 0)], "edge")
    spline = CubicHermiteSpline(logs, unit, (sides[:-1] + sides[1:]) / 2)
    return spline(np.log(np.clip(np.frombuffer(points), grid[0], grid[-1])))
