"""Polynomials in the coefficients, for NumPy arrays and for tensors alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

# The indices of the parameters that multiply, in order: (0, 0, 2) is c0·c0·c2, and () is 1.
Monomial = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Polynomial:
    """One polynomial per point: P_i(c) = Σ_m terms[m, i] · monomial_m(c).

    The factor of a dataset is K(c) = 1 + P(c), where the terms are the ratios R.

    >>> shift = Polynomial(((0,), (0, 1)), np.array([[2.0], [10.0]]))
    >>> shift(np.array([[0.5, 0.1]]))
    array([[1.5]])
    """

    monomials: tuple[Monomial, ...]
    terms: np.ndarray  # (monomial, point)

    @classmethod
    def zero(cls, n_points: int) -> "Polynomial":
        return cls((), np.zeros((0, n_points)))

    @classmethod
    def concatenate(cls, parts: Sequence["Polynomial"]) -> "Polynomial":
        """The points of all parts in a row, over the union of their monomials."""
        monomials = sorted({m for part in parts for m in part.monomials}, key=lambda m: (len(m), m))
        row = {monomial: index for index, monomial in enumerate(monomials)}
        terms = np.zeros((len(monomials), sum(part.n_points for part in parts)))
        start = 0
        for part in parts:
            terms[[row[m] for m in part.monomials], start : start + part.n_points] = part.terms
            start += part.n_points
        return cls(tuple(monomials), terms)

    @property
    def n_points(self) -> int:
        return self.terms.shape[1]

    @property
    def degree(self) -> int:
        return max(map(len, self.monomials), default=0)

    @property
    def sensitive_points(self) -> np.ndarray:
        """Indices of the points whose polynomial is not zero."""
        return np.flatnonzero(self.terms.any(axis=0))

    def at_points(self, points: np.ndarray | slice) -> "Polynomial":
        return Polynomial(self.monomials, self.terms[:, points])

    def monomial_values(self, coefficients: Any, ops: Any = np) -> Any:
        """(replica, parameter) → (replica, monomial). `ops` is NumPy or `keras.ops`."""
        n_parameters = coefficients.shape[-1]
        # Parameters first, so that each factor gathers whole rows; the extra row of ones
        # pads short monomials.
        rows = ops.transpose(ops.pad(coefficients, [(0, 0), (0, 1)], constant_values=1))
        factors = np.full((len(self.monomials), max(self.degree, 1)), n_parameters, np.int32)
        for padded, monomial in zip(factors, self.monomials, strict=True):
            padded[: len(monomial)] = monomial
        values = ops.take(rows, factors[:, 0], axis=0)
        for column in factors.T[1:]:
            values = values * ops.take(rows, column, axis=0)
        return ops.transpose(values)

    def __call__(self, coefficients: Any, ops: Any = np) -> Any:
        """(replica, parameter) → (replica, point). `ops` is NumPy or `keras.ops`."""
        # With the replicas last, the product and its gradient are both at full speed.
        values, terms = ops.transpose(self.monomial_values(coefficients, ops)), self.terms.T
        terms = terms if ops is np else ops.cast(terms, values.dtype)
        return ops.transpose(ops.matmul(terms, values))
