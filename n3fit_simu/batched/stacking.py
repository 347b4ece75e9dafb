"""Stacks folded FK tables into the few large products of `tables`."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from n3fit_simu.batched.expansion import GROUP_ROWS
from n3fit_simu.batched.folding import Folded
from n3fit_simu.batched.operations import Observable, wiring
from n3fit_simu.batched.tables import ExpandedTable, LinearTable, QuadraticTable, Tables

# A row is zero below its own x, so rows sorted by x and cut into bands skip many columns.
_BAND_ROWS = 500
# Hadronic tables are alike if they have as many rows, and as many columns in units of this.
_LIKE_COLUMNS = 64


def common_grid(observables: Iterable[Observable]) -> np.ndarray:
    return np.unique(np.concatenate([t.xgrid for o in observables for t in o.operands]))


def stack_tables(observables: Sequence[Observable], x: np.ndarray, pads: bool = False) -> Tables:
    """Return the tables of one theory, on the PDF vector (flavour·x) of the grid `x`.

    With `pads`, like hadronic tables are copied into one product. That takes fewer operations, and
    gives up their slopes.
    """
    operands = [table for observable in observables for table in observable.operands]
    operands = operands or [Folded(x, np.zeros(0, int), np.zeros((0, 0)))]
    rows_of = _rows_of(operands)
    stacks, stacked_rows = _stack_linear(operands, x)
    alike = defaultdict(list)
    for index, table in enumerate(operands):
        if table.values.ndim == 3 and len(table.values) and not table.expanded:
            shape = len(table.values), math.ceil(len(table.used) / _LIKE_COLUMNS)
            alike[shape if pads else index].append(index)
    for group in alike.values():
        stacks.append(_stack_quadratic([operands[index] for index in group], x))
        stacked_rows += [rows_of[index] for index in group]
    approximate = None
    if expanded := [index for index, table in enumerate(operands) if table.expanded]:
        picked, approximate = _stack_expanded([operands[index] for index in expanded], x)
        # Padding has the index −1, and so sorts last.
        rows = np.concatenate([*(rows_of[index] for index in expanded), [sum(map(len, rows_of))]])
        stacked_rows.append(rows[picked])
    place = np.argsort(np.concatenate(stacked_rows))
    plain_rows, operand_rows, mixing = wiring(observables, rows_of)
    return Tables(tuple(stacks), approximate, place[plain_rows], place[operand_rows], mixing)


def _rows_of(tables: list[Folded]) -> list[np.ndarray]:
    ends = np.cumsum([len(table.values) for table in tables])
    return np.split(np.arange(ends[-1]), ends[:-1])


def _stack_linear(tables: list[Folded], x: np.ndarray) -> tuple[list[Any], list[np.ndarray]]:
    """Stacks of the linear tables among these, and which of all the tables' rows each holds."""
    rows_of, stacks, stacked_rows = _rows_of(tables), [], []
    for family in _grid_families(tables):
        if linear := [index for index in family if tables[index].values.ndim == 2]:
            rows = np.concatenate([rows_of[index] for index in linear])
            for band, stack in _bands([tables[index] for index in linear], x):
                stacks.append(stack)
                stacked_rows.append(rows[band])
    return stacks, stacked_rows


def _stack_quadratic(tables: list[Folded], x: np.ndarray) -> QuadraticTable:
    if len(tables) == 1:
        return QuadraticTable(_columns(tables[0], x), tables[0].values)
    size, columns, forms = max(len(table.used) for table in tables), [], []
    for table in tables:
        padding = (0, size - len(table.used))
        columns.append(np.pad(_columns(table, x), padding))
        forms.append(np.pad(table.values, [(0, 0), padding, padding]))
    return QuadraticTable(np.stack(columns), np.stack(forms))


def _stack_expanded(tables: list[Folded], x: np.ndarray) -> tuple[np.ndarray, ExpandedTable]:
    """The stack, and which of the tables' rows each of its rows is."""
    linear, offsets, by_rank = [], [], defaultdict(list)
    n_rows = n_linear = 0
    for table in tables:
        assert table.expanded
        centre, slopes, groups = table.expanded
        matrix = np.vstack([slopes, *(group.basis for group in groups)])
        linear.append(Folded(table.xgrid, table.used, matrix.astype(table.values.dtype)))
        offsets.append(-matrix @ centre / np.where(np.arange(len(matrix)) < len(slopes), 2, 1))
        term, z = n_linear, n_linear + len(slopes)
        for group in groups:
            size, rank, _ = group.forms.shape
            rows, padding = np.arange(size), (0, GROUP_ROWS - size)
            by_rank[rank].append(
                (
                    np.pad(n_rows + rows, padding, constant_values=-1),
                    np.pad(term + rows, padding),
                    z + np.arange(rank),
                    np.pad(group.forms, [padding, (0, 0), (0, 0)]),
                )
            )
            n_rows, term, z = n_rows + size, term + size, z + rank
        n_linear = z
    stacks, stacked_rows = _stack_linear(linear, x)
    stacked = np.concatenate(stacked_rows)
    picked, terms, each_z, forms = zip(
        *(map(np.stack, zip(*groups, strict=True)) for groups in by_rank.values()), strict=True
    )
    place = np.argsort(stacked)
    stack = ExpandedTable(
        tuple(stacks),
        np.concatenate(offsets)[stacked, None],
        place[np.concatenate(terms, axis=None)],
        tuple(QuadraticTable(place[z], own) for z, own in zip(each_z, forms, strict=True)),
    )
    return np.concatenate(picked, axis=None), stack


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
