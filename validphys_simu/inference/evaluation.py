"""Predictions and χ² in the form that is quickest for a sampler, for NumPy and JAX alike."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from validphys_simu.inference.likelihood import CoefficientLikelihood
from validphys_simu.polynomial import Polynomial

# In multiplications: what one more block costs, however small it is.
_BLOCK_OVERHEAD = 25_000
_MOST_BLOCKS_TO_MERGE = 300

# (sample, parameter) and NumPy or `jax.numpy` → (sample,)
TraceableChi2 = Callable[[Any, Any], Any]


def held(values: Any, ops: Any) -> Any:
    """Return the values as constants, through which no gradient flows.

    For a symmetric form, (2·x − held(x))·M·held(x) has the value and the gradient of x·M·x, and
    needs one product with M where differentiation would make two.
    """
    if ops is np:
        return values
    from jax import lax

    return lax.stop_gradient(values)


class _Block(NamedTuple):
    parameters: np.ndarray  # the few that act on the block's points
    linear: np.ndarray  # (parameter, point)
    quadratic: np.ndarray  # (parameter, parameter × point), symmetric

    def __call__(self, coefficients: Any, ops: Any) -> Any:
        own = coefficients @ np.eye(coefficients.shape[1])[:, self.parameters]
        constant = held(own, ops)
        slopes = (constant @ self.quadratic).reshape(len(own), *self.linear.shape)
        return own @ self.linear + ((2 * own - constant)[:, None] @ slopes)[:, 0]


class BlockedPolynomial:
    """A polynomial whose points come in `order`.

    In a global fit each measurement feels few of the operators, so quadratic terms are multiplied
    in blocks of points that share theirs.
    """

    def __init__(self, polynomial: Polynomial):
        self._polynomial, self._blocks = polynomial, []
        self.order = np.arange(polynomial.n_points)
        if polynomial.degree == 2 and not polynomial.divisors and () not in polynomial.monomials:
            groups = _grouped(polynomial)
            self._blocks = [_block(polynomial.at_points(points)) for points in groups]
            self.order = np.concatenate(groups)

    def __call__(self, coefficients: Any, ops: Any = np) -> Any:
        """(sample, parameter) → (sample, point)."""
        if not self._blocks:
            return self._polynomial.monomial_values(coefficients, ops) @ self._polynomial.terms
        return ops.concatenate([block(coefficients, ops) for block in self._blocks], axis=1)


class BlockedChi2:
    """The function of a `CoefficientLikelihood`."""

    def __init__(self, likelihood: CoefficientLikelihood):
        self.shift = BlockedPolynomial(likelihood.shift)
        order = self.shift.order
        self.precision, self.pull = (
            likelihood.precision[np.ix_(order, order)],
            likelihood.pull[order],
        )

    def __call__(self, coefficients: Any, ops: Any = np) -> Any:
        """(sample, parameter) → (sample,)."""
        return self.of_shifts(self.shift(coefficients, ops), ops)

    def of_shifts(self, shifts: Any, ops: Any) -> Any:
        constant = held(shifts, ops)
        weighted = (2 * shifts - constant) * (constant @ self.precision)
        return weighted.sum(axis=1) - 2 * shifts @ self.pull


def _grouped(polynomial: Polynomial) -> list[np.ndarray]:
    """Merge groups of points for as long as that saves work."""
    holds = np.zeros((len(polynomial.monomials), max(map(max, polynomial.monomials)) + 1))
    for row, monomial in zip(holds, polynomial.monomials, strict=True):
        row[list(monomial)] = 1
    masks, labels = np.unique((polynomial.terms != 0).T @ holds > 0, axis=0, return_inverse=True)
    if len(masks) > _MOST_BLOCKS_TO_MERGE:
        return [np.arange(polynomial.n_points)]
    groups = [np.flatnonzero(labels.ravel() == label) for label in range(len(masks))]
    while len(groups) > 1:
        sizes = np.array(list(map(len, groups)))
        apart = masks.sum(axis=1) ** 2 * sizes
        joined = (masks[:, None] | masks).sum(axis=2) ** 2 * (sizes[:, None] + sizes)
        costs = np.where(np.tri(len(groups)), np.inf, joined - apart[:, None] - apart)
        if costs.min() > _BLOCK_OVERHEAD:
            break
        kept, gone = divmod(int(costs.argmin()), len(groups))
        masks[kept] |= masks[gone]
        groups[kept] = np.concatenate([groups[kept], groups.pop(gone)])
        masks = np.delete(masks, gone, axis=0)
    return groups


def _block(polynomial: Polynomial) -> _Block:
    acting = [
        (m, row) for m, row in zip(polynomial.monomials, polynomial.terms, strict=True) if row.any()
    ]
    parameters = sorted({index for monomial, _ in acting for index in monomial})
    size, n_points = len(parameters), polynomial.n_points
    linear, quadratic = np.zeros((size, n_points)), np.zeros((size, size, n_points))
    for monomial, row in acting:
        (linear if len(monomial) == 1 else quadratic)[tuple(map(parameters.index, monomial))] += row
    symmetric = (quadratic + quadratic.swapaxes(0, 1)) / 2
    return _Block(np.array(parameters, int), linear, symmetric.reshape(size, size * n_points))
