"""One FK table on the fitted flavours alone."""

from typing import Any, NamedTuple

import numpy as np


class Group(NamedTuple):
    """Neighbouring rows of a table, whose quadratic terms are zᵀ·forms·z with z = basis·δ."""

    basis: np.ndarray  # (z, used)
    forms: np.ndarray  # (row, z, z)


class Expanded(NamedTuple):
    """One table. Its rows are those of its groups, in order."""

    centre: np.ndarray  # f₀, (used,)
    slopes: np.ndarray  # 2·A·f₀, (row, used)
    groups: list[Group]


class Folded(NamedTuple):
    """One table on the entries of the PDF that it uses."""

    xgrid: np.ndarray
    used: np.ndarray  # indices in (flavour·x)
    values: np.ndarray  # (point, used), or (point, used, used) and symmetric
    expanded: Expanded | None = None  # to use in place of the values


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
