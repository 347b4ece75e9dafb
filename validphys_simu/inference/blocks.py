"""The parts of a covariance that no correlation joins."""

from typing import Any

import numpy as np
from scipy import sparse

# Small independent blocks are joined up to this size, as each block costs a few operations.
JOINED_SIZE = 64


def as_sparse(matrix: Any) -> sparse.csr_array:
    """SciPy's conversion of a dense matrix takes five times as long."""
    if sparse.issparse(matrix):
        return sparse.csr_array(matrix)
    values, (height, width) = np.ravel(matrix), np.shape(matrix)
    places = np.flatnonzero(values != 0)
    starts = np.searchsorted(places, width * np.arange(height + 1)).astype(np.int32)
    return sparse.csr_array((values[places], np.int32(places % width), starts), (height, width))


def independent_parts(links: Any, joined: int = JOINED_SIZE) -> list[np.ndarray]:
    """Sets of indices that a symmetric matrix does not link, with the small ones joined."""
    count, labels = sparse.csgraph.connected_components(as_sparse(links), directed=False)
    sizes = np.bincount(labels, minlength=count)
    components = np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes)[:-1])
    parts: list[np.ndarray] = []
    for component in sorted(components, key=len):
        if parts and len(parts[-1]) + len(component) <= joined:
            component = np.concatenate([parts.pop(), component])
        parts.append(component)
    return parts
