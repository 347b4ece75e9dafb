"""FK tables, stacked into few large products, and the operations that combine them."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from n3fit_simu.batched.network import Array, pieces

# In all tables, `columns` picks entries of the PDF vector (flavour·x, replica). Given those, a
# table returns its rows (row, replica), and what turns a gradient by them into one by the entries.
Evaluated = tuple[Array, Callable[[Array], Array]]
_CACHED_ENTRIES = 250_000


class LinearTable(NamedTuple):
    """T = matrix · f, for processes with one hadron."""

    columns: np.ndarray
    matrix: Array  # (row, column)

    def __call__(self, entries: Array, ops: Any) -> Evaluated:
        def pull_back(gradient: Array) -> Array:
            return ops.matmul(ops.transpose(self.matrix), gradient)

        return ops.matmul(self.matrix, entries), pull_back

    def linearised(self, pdf: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows, and their slopes (row, column), which all replicas share."""
        return self.matrix @ pdf[self.columns], self.matrix


class QuadraticTable(NamedTuple):
    """T = fᵀ·A·f with a symmetric A for each row, for processes with two hadrons."""

    columns: np.ndarray  # ([group,] column)
    forms: Array  # ([group,] row, column, column)

    def __call__(self, entries: Array, ops: Any) -> Evaluated:
        *groups, n_rows, size, _ = self.forms.shape
        entries = ops.reshape(entries, (*groups, size, -1))
        half_slopes = ops.matmul(ops.reshape(self.forms, (*groups, -1, size)), entries)
        half_slopes = ops.reshape(half_slopes, (*groups, n_rows, size, -1))

        def pull_back(gradient: Array) -> Array:
            weights = ops.reshape(2 * gradient, (*groups, n_rows, 1, -1))
            return ops.reshape(ops.sum(half_slopes * weights, axis=-3), (self.columns.size, -1))

        rows = ops.sum(half_slopes * ops.expand_dims(entries, -3), axis=-2)
        return ops.reshape(rows, (math.prod(groups) * n_rows, -1)), pull_back

    def linearised(self, pdf: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows, and their slopes 2·A·f as (replica, row, column)."""
        own, (n_rows, size, _) = pdf[self.columns].T, self.forms.shape
        slopes = (2 * own @ self.forms.reshape(-1, size).T).reshape(len(own), n_rows, size)
        return (slopes @ own[..., None])[..., 0].T / 2, slopes


Stack = LinearTable | QuadraticTable


def _in_cache(stack: Stack) -> list[Stack]:
    """Divide a hadronic table, which NumPy would copy whole to raise its precision."""
    if isinstance(stack, LinearTable) or stack.forms.ndim > 3:
        return [stack]
    count = min(stack.forms.size // _CACHED_ENTRIES + 1, len(stack.forms))
    return [stack._replace(forms=rows) for rows in np.array_split(stack.forms, count)]


def _rows(stacks: Sequence[Stack], vector: Array, ops: Any) -> Array:
    """Return the rows of all stacks.

    Their gradient is written out, which needs no second pass over a hadronic table, and fewer
    operations than a backend would derive.
    """

    def evaluate(entries: Array) -> Evaluated:
        sizes = [stack.columns.size for stack in stacks]
        each = zip(stacks, pieces(entries, sizes, 0, ops), strict=True)
        rows, pull_backs = zip(*(stack(own, ops) for stack, own in each), strict=True)
        joined = ops.concatenate(rows)

        def pull_back(gradient: Array) -> Array:
            # TensorFlow passes the gradient of picked rows as a list of slices, until it is used.
            dense = ops.reshape(gradient, ops.shape(joined))
            parts = pieces(dense, [own.shape[0] for own in rows], 0, ops)
            return ops.concatenate([f(part) for f, part in zip(pull_backs, parts, strict=True)])

        return joined, pull_back

    if ops is np:
        parts = (part for stack in stacks for part in _in_cache(stack))
        return np.concatenate([part(vector[part.columns.ravel()], np)[0] for part in parts])
    columns = np.concatenate([stack.columns for stack in stacks], axis=None)
    return ops.custom_gradient(evaluate)(ops.take(vector, columns, axis=0))


class ExpandedTable(NamedTuple):
    """All rows that `expansion` approximates, in groups that are padded to equal sizes."""

    linear: tuple[LinearTable, ...]  # each row's linear term, and the z of each group
    offsets: Array  # (linear row, 1)
    terms: np.ndarray  # picks each row's linear term
    quadratic: tuple[QuadraticTable, ...]  # one for each rank; their columns pick the z

    def __call__(self, pdf: Array, ops: Any) -> Array:
        linear = _rows(self.linear, pdf, ops) + self.offsets
        return ops.take(linear, self.terms, axis=0) + _rows(self.quadratic, linear, ops)


class Tables(NamedTuple):
    """All tables of one theory, whose rows add up to the terms of the observables."""

    stacks: tuple[Stack, ...]
    expanded: ExpandedTable | None  # its rows come last
    plain_rows: np.ndarray  # the row of each point that needs no operation
    operand_rows: np.ndarray
    mixing: Array  # (3·compound point, operand row): sums for the three terms of `Operations`

    def __call__(self, pdf: Array, ops: Any) -> tuple[Array, Array]:
        rows = [_rows(self.stacks, pdf, ops)] if self.stacks else []
        rows += [self.expanded(pdf, ops)] if self.expanded else []
        return self.terms(ops.concatenate(rows), ops)

    def terms(self, rows: Array, ops: Any) -> tuple[Array, Array]:
        """Return the plain points, and the terms of the compound ones."""
        operands = ops.take(rows, self.operand_rows, axis=0)
        return ops.take(rows, self.plain_rows, axis=0), ops.matmul(self.mixing, operands)


class Operations(NamedTuple):
    """Finishes the observables. Every operation of n3fit has the form (a − |b|) / d.

    A prediction that no table enters is a compound point with a constant for a.
    """

    constants: Array  # (3·compound point, 1), added to a, b and d
    order: np.ndarray  # the place of each point among the plain, then the compound ones

    def __call__(self, plain: Array, terms: Array, ops: Any) -> Array:
        if not self.constants.shape[0]:
            return plain
        a, b, d = ops.split(terms + self.constants, 3, axis=0)
        return ops.take(ops.concatenate([plain, (a - ops.abs(b)) / d], axis=0), self.order, axis=0)

    def slopes(self, terms: np.ndarray) -> np.ndarray:
        """Return the derivative of each compound point by each of its three terms."""
        a, b, d = np.split(terms + self.constants, 3)
        return np.stack([1 / d, -np.sign(b) / d, (abs(b) - a) / d**2])
