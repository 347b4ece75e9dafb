"""Folds FK tables to the fitted flavours, and stacks them for `tables`."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from n3fit_simu.batched.tables import LinearTable, Operations, QuadraticTable, Tables

# The weight of each operand in a, b and d of (a − |b|) / d. An empty d is 1.
OPERATIONS: dict[str, tuple[list[int], list[int], list[int]]] = {
    "NULL": ([1], [], []),
    "ADD": ([1, 1], [], []),
    "SMT": ([1] * 10, [], []),
    "RATIO": ([1], [], [0, 1]),
    "ASY": ([1, -1], [], [1, 1]),
    "SMN": ([1, 1], [], [0, 0, 1, 1]),
    "COM": ([1] * 10, [], [0] * 10 + [1] * 10),
    "SUBTRACT_ABS": ([1], [0, 1], []),
    "SUBTRACT_ABSPAIR": ([1, 1], [0, 0, 1, 1], []),
}

# A row is zero below its own x, so rows sorted by x and cut into bands skip many columns.
_BAND_ROWS = 500


class Folded(NamedTuple):
    """One table on the entries of the PDF that it uses."""

    xgrid: np.ndarray
    used: np.ndarray  # indices in (flavour·x)
    values: np.ndarray  # (point, used), or (point, used, used) and symmetric


class Observable(NamedTuple):
    """The tables of a dataset with their operation, or its fixed predictions."""

    operands: tuple[Folded, ...]
    operation: str = "NULL"
    fixed: np.ndarray | None = None

    @property
    def n_points(self) -> int:
        return len(self.operands[0].values if self.fixed is None else self.fixed)

    @property
    def is_plain(self) -> bool:
        return self.fixed is None and self.operation == "NULL"


def fold(
    xgrid: np.ndarray, channels: np.ndarray, values: np.ndarray, to_fk: np.ndarray, dtype: Any
) -> Folded:
    """`values` is (point, channel, x[, x]), and `to_fk` is (FK flavour, flavour)."""
    n_points, n_flavours, n_x = len(values), to_fk.shape[1], len(xgrid)
    size = n_flavours * n_x
    if channels.shape[1] == 1:
        matrix = (to_fk[channels[:, 0]].T @ values).reshape(n_points, size)
        used = np.flatnonzero(matrix.any(axis=0))
        return Folded(xgrid, used, matrix[:, used].astype(dtype))
    pairs = np.einsum("ca,cb->abc", *to_fk[channels.T]).reshape(n_flavours**2, -1)
    forms = np.empty((n_points, size, size), dtype)
    for form, row in zip(forms, values, strict=True):
        by_flavour = (pairs @ row.reshape(len(row), -1)).reshape(n_flavours, n_flavours, n_x, n_x)
        square = by_flavour.transpose(0, 2, 1, 3).reshape(size, size)
        form[...] = (square + square.T) / 2
    used = np.flatnonzero(forms.any(axis=(0, 1)))
    return Folded(xgrid, used, forms if len(used) == size else forms[:, used[:, None], used].copy())


def common_grid(observables: Iterable[Observable]) -> np.ndarray:
    return np.unique(np.concatenate([t.xgrid for o in observables for t in o.operands]))


def stack_tables(observables: Sequence[Observable], x: np.ndarray) -> Tables:
    """The tables of one theory, on the PDF vector (flavour·x) of the grid `x`."""
    operands = [table for observable in observables for table in observable.operands]
    starts = np.cumsum([0] + [len(table.values) for table in operands])
    rows_of = [np.arange(*ends) for ends in zip(starts, starts[1:], strict=False)]
    stacks: list[Any] = []
    stacked_rows = []
    for family in _grid_families(operands):
        linear = [index for index in family if operands[index].values.ndim == 2]
        if linear:
            rows = np.concatenate([rows_of[index] for index in linear])
            for band, table in _bands([operands[index] for index in linear], x):
                stacks.append(table)
                stacked_rows.append(rows[band])
        for index in family:
            if index not in linear and len(rows_of[index]):
                stacks.append(QuadraticTable(_columns(operands[index], x), operands[index].values))
                stacked_rows.append(rows_of[index])
    place = np.argsort(np.concatenate(stacked_rows))
    plain_rows, operand_rows, mixing = _wiring(observables, rows_of)
    return Tables(tuple(stacks), place[plain_rows], place[operand_rows], mixing)


def operations_of(observables: Sequence[Observable]) -> Operations:
    constants = [np.zeros((3, 0))]
    for observable in observables:
        if not observable.is_plain:
            terms = np.zeros((3, observable.n_points))
            terms[0] = 0 if observable.fixed is None else observable.fixed
            terms[2] = observable.fixed is not None or not OPERATIONS[observable.operation][2]
            constants.append(terms)
    compound = np.repeat([not o.is_plain for o in observables], [o.n_points for o in observables])
    order = np.argsort(np.argsort(compound, kind="stable"))
    return Operations(np.hstack(constants).reshape(-1, 1), order)


def _wiring(
    observables: Sequence[Observable], rows_of: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows of the plain points, the rows that operations take, and how those are summed."""
    tables = iter(rows_of)
    rows = [[next(tables) for _ in observable.operands] for observable in observables]
    pairs = list(zip(observables, rows, strict=True))
    nothing = [np.zeros(0, int)]
    plain_rows = np.concatenate(nothing + [own[0] for o, own in pairs if o.is_plain])
    compound = [(o, own) for o, own in pairs if not o.is_plain]
    operand_rows = np.concatenate(nothing + [table for _, own in compound for table in own])
    mixing = np.zeros((3, sum(o.n_points for o, _ in compound), len(operand_rows)))
    start = 0
    for observable, own in compound:
        points = np.arange(start, start + observable.n_points)
        for term, weights in zip(mixing, OPERATIONS[observable.operation], strict=True):
            for weight, table in zip(weights, own, strict=False):
                # The denominator of a normalised distribution has one row, which broadcasts.
                term[points, np.searchsorted(operand_rows, table)] = weight
        start += observable.n_points
    return plain_rows, operand_rows, mixing.reshape(3 * start, len(operand_rows))


def _grid_families(operands: list[Folded]) -> list[list[int]]:
    """Indices of the tables whose grids are all part of one table's grid."""
    families: dict[frozenset, list[int]] = {}
    for index in sorted(range(len(operands)), key=lambda index: -len(operands[index].xgrid)):
        grid = frozenset(operands[index].xgrid.tolist())
        families.setdefault(next((g for g in families if grid <= g), grid), []).append(index)
    return list(families.values())


def _columns(table: Folded, x: np.ndarray) -> np.ndarray:
    flavour, node = np.divmod(table.used, len(table.xgrid))
    return flavour * len(x) + np.searchsorted(x, table.xgrid)[node]


def _bands(tables: list[Folded], x: np.ndarray) -> Iterable[tuple[np.ndarray, LinearTable]]:
    """The rows of linear tables in a few matrices, each with the indices of its rows."""
    own_columns = [_columns(table, x) for table in tables]
    columns = np.unique(np.concatenate(own_columns))
    blocks = [np.zeros((len(table.values), len(columns)), table.values.dtype) for table in tables]
    for block, table, own in zip(blocks, tables, own_columns, strict=True):
        block[:, np.searchsorted(columns, own)] = table.values
    matrix = np.vstack(blocks)
    lowest_node = np.where(matrix != 0, columns % len(x), len(x)).min(axis=1, initial=len(x))
    by_node = np.argsort(lowest_node, kind="stable")
    for band in np.array_split(by_node, max(round(len(matrix) / _BAND_ROWS), 1)):
        used = matrix[band].any(axis=0)
        yield band, LinearTable(columns[used], np.ascontiguousarray(matrix[band][:, used]))
