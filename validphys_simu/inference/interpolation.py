"""Interpolation between tables that were computed at a few values of a parameter."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def lagrange_weights(nodes: Sequence[float], value: Any, ops: Any = np) -> Any:
    """Each node's weight in the polynomial through all nodes: (...) → (..., node).

    `ops` is NumPy or `keras.ops`.

    >>> lagrange_weights([0.0, 1.0, 2.0], np.array(0.5))
    array([ 0.375,  0.75 , -0.125])
    """
    weights = []
    for index, node in enumerate(nodes):
        weight = ops.ones_like(value)
        for other in (*nodes[:index], *nodes[index + 1 :]):
            weight = weight * (value - float(other)) / float(node - other)
        weights.append(weight)
    return ops.stack(weights, axis=-1)
