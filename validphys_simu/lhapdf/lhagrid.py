"""One member of an LHAPDF set on a grid of x and Q, with the values of C++ LHAPDF 6.5.

Its log-cubic interpolation is linear in the stored values, so all members share the weights. A
member then takes 1 MB, where neopdf's interpolators take 13, too much for a thousand replicas.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy
import yaml
from ruamel.yaml import YAML, YAMLError

from validphys_simu.io.errors import InputError

_GLUON = 21
_SEPARATOR = "---"
# The constants of LHAPDF's `continuation`.
_POWER_LAW_ABOVE, _SLOPE_ABOVE, _LOWEST_SLOPE, _SLOPE_STEP = 1e-3, 1e-5, -2.5, 0.01


class Block(NamedTuple):
    """A range of Q between two flavour thresholds."""

    x: np.ndarray
    q: np.ndarray
    pids: list[int]
    values: np.ndarray  # (flavour, x, Q), or the lines of the file as (x, Q)


def read_lines(path: Path) -> tuple[dict[str, Any], list[Block]]:
    """The header, and the blocks with their rows still as text.

    Blocks that leave a gap in Q are joined, since LHAPDF interpolates across it.
    """
    raw = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    lines = [line.partition("#")[0].strip() for line in raw]
    ends = [number for number, line in enumerate(lines) if line == _SEPARATOR]
    blocks: list[Block] = []
    with _damage_named(path):
        if len(ends) < 2 or any(lines[ends[-1] + 1 :]):
            raise ValueError(f"it does not end with '{_SEPARATOR}'")
        header = dict(YAML(typ="safe").load("\n".join(raw[: ends[0]])) or {})
        for start, end in itertools.pairwise(ends):
            block = _block(list(filter(None, lines[start + 1 : end])), start + 2)
            if blocks and _leaves_gap(blocks[-1], block):
                lower = blocks.pop()
                q, rows = np.r_[lower.q, block.q], np.c_[lower.values, block.values]
                block = block._replace(q=q, values=rows)
            blocks.append(block)
    return header, blocks


def _block(lines: list[str], line_number: int) -> Block:
    x, q, pids = (np.array(line.split(), float) for line in lines[:3])
    if not all(len(knots) > 1 and (np.diff(np.r_[0, knots]) > 0).all() for knots in (x, q)):
        raise ValueError(f"the block from line {line_number} needs rising knots in x and Q")
    rows = np.array(lines[3:], dtype=object)
    if len(rows) != len(x) * len(q):
        raise ValueError(
            f"the block from line {line_number} has {len(rows)} rows, not {len(x) * len(q)}"
        )
    return Block(x, q, [int(pid) or _GLUON for pid in pids], rows.reshape(len(x), len(q)))


def _leaves_gap(lower: Block, upper: Block) -> bool:
    alike = lower.pids == upper.pids and np.array_equal(lower.x, upper.x)
    return bool(alike and lower.q[-1] < upper.q[0])


def read_blocks(path: Path) -> tuple[dict[str, Any], list[Block]]:
    """The header, and the blocks with their values as numbers."""
    header, blocks = read_lines(path)
    with _damage_named(path):
        for place, block in enumerate(blocks):
            shape = (*block.values.shape, len(block.pids))
            values = np.loadtxt(block.values.ravel().tolist()).reshape(shape)
            # Each Q lies together in memory, since a point needs only four of them.
            by_q = values.transpose(1, 2, 0).copy()
            blocks[place] = block._replace(values=by_q.transpose(1, 2, 0))
    return header, blocks


def plain_text(header: dict[str, Any], blocks: list[Block]) -> str:
    """The result of `read_lines` as a file that the strictest reader takes."""
    lines = [yaml.safe_dump(header) + _SEPARATOR]
    for block in blocks:
        lines += [" ".join(map(str, knots)) for knots in (block.x, block.q, block.pids)]
        lines += [*block.values.ravel(), _SEPARATOR]
    return "\n".join([*lines, ""])


@contextmanager
def _damage_named(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, YAMLError) as error:
        raise InputError(f"{path} is damaged: {error}. Copy or evolve it again.") from None


def interpolate(blocks: list[Block], pids: list[int], x: np.ndarray, q: np.ndarray) -> np.ndarray:
    """x·f as (flavour, x, Q). A point off the grid takes the nearest edge."""
    # A threshold belongs to the block above it.
    places = np.searchsorted([block.q[0] for block in blocks[1:]], q, side="right")
    result = np.zeros((len(pids), len(x), len(q)))
    for place in np.unique(places):
        block, own = blocks[place], np.flatnonzero(places == place)
        # With two knots in Q, LHAPDF is linear in ln x too.
        in_x = _weights(block.x.tobytes(), x.tobytes(), len(block.q) == 2)
        in_q = _weights(block.q.tobytes(), q[own].tobytes(), False)
        rows = [row for row, pid in enumerate(pids) if (pid or _GLUON) in block.pids]
        stored = [block.pids.index(pids[row] or _GLUON) for row in rows]
        near = np.flatnonzero(in_q.any(axis=0))
        at_q = np.tensordot(in_q[:, near], block.values.transpose(2, 0, 1)[near], 1)[:, stored]
        result[np.array(rows, int), :, own[:, None]] = at_q @ in_x.T
    return result


def extrapolate(blocks: list[Block], pids: list[int], x: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Like `interpolate`, but off the grid it follows LHAPDF's default, `continuation`."""
    at = functools.partial(extrapolate, blocks, pids)
    lowest_x, lowest_q, highest_q = blocks[0].x[:2], blocks[0].q[0], blocks[-1].q[:-3:-1]
    result = interpolate(blocks, pids, x, q)
    if (high := q > highest_q[0]).any():
        result[..., high] = _continued(at(x, highest_q), highest_q, q[high])
    if (small := x < lowest_x[0]).any():
        edge = at(lowest_x, q).swapaxes(1, 2)
        result[:, small] = _continued(edge, lowest_x, x[small]).swapaxes(1, 2)
    if (low := q < lowest_q).any():
        first, second = np.split(at(x, lowest_q * np.sqrt([1, 1 + _SLOPE_STEP])), 2, axis=-1)
        large = abs(first) >= _SLOPE_ABOVE
        slope = (second - first) / np.where(large, first, 1) / _SLOPE_STEP
        slope, ratio = np.where(large, slope.clip(_LOWEST_SLOPE), 1), (q[low] / lowest_q) ** 2
        result[..., low] = first * ratio ** (slope * ratio + 1 - ratio)
    return result


def _continued(values: np.ndarray, knots: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(..., 2 knots) → (..., point), as a power, or as a logarithm where the values are small."""
    first, second = np.split(values, 2, axis=-1)
    steps = np.log(points / knots[0]) / np.log(knots[1] / knots[0])
    large = np.minimum(first, second) > _POWER_LAW_ABOVE
    ratio = np.divide(second, first, out=np.ones_like(first), where=large)
    return np.where(large, first * ratio**steps, first + steps * (second - first))


@functools.lru_cache(maxsize=16)
def _weights(knots: bytes, points: bytes, linear: bool) -> np.ndarray:
    """(point, knot). The arguments are the bytes of arrays, which the cache can compare."""
    grid = np.frombuffer(knots)
    return _spline(knots, linear)(np.log(np.clip(np.frombuffer(points), grid[0], grid[-1])))


@functools.lru_cache(maxsize=16)
def _spline(knots: bytes, linear: bool) -> Callable[[np.ndarray], np.ndarray]:
    unit = np.eye(len(logs := np.log(np.frombuffer(knots))))
    # The slope at a knot is the mean of those on its two sides.
    sides = np.pad(np.diff(unit, axis=0) / np.diff(logs)[:, None], [(1, 1), (0, 0)], "edge")
    slopes = (sides[:-1] + sides[1:]) / 2
    if linear:
        return scipy.interpolate.make_interp_spline(logs, unit, 1)
    return scipy.interpolate.CubicHermiteSpline(logs, unit, slopes)
