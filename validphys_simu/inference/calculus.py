"""Exact derivatives of a polynomial, and its restriction to lines."""

from itertools import permutations

import numpy as np
from scipy import sparse

from validphys_simu.polynomial import Polynomial


class Calculus:
    """A polynomial made ready for many evaluations, each at a batch of coefficients."""

    def __init__(self, polynomial: Polynomial):
        self.terms = polynomial.terms
        self.degree = max(polynomial.degree, 1)
        # (slot, monomial). Index −1 points at the 1 that `_factors` appends.
        padded = [m + (-1,) * (self.degree - len(m)) for m in polynomial.monomials]
        self._indices = np.array(padded, dtype=int).reshape(-1, self.degree).T

    def _factors(self, coefficients: np.ndarray, padding: float = 1.0) -> np.ndarray:
        """(batch, parameter) → (batch, slot, monomial)."""
        extra = np.full((len(coefficients), 1), padding)
        return np.concatenate([coefficients, extra], axis=1)[:, self._indices]

    def _without(self, factors: np.ndarray, *slots: int) -> np.ndarray:
        return factors[:, [slot for slot in range(self.degree) if slot not in slots]].prod(axis=1)

    def values(self, coefficients: np.ndarray) -> np.ndarray:
        """(batch, parameter) → (batch, point)."""
        return self._factors(coefficients).prod(axis=1) @ self.terms

    def jacobian(self, coefficients: np.ndarray) -> np.ndarray:
        """(batch, parameter) → (batch, parameter, point)."""
        batch, size = coefficients.shape
        n_monomials, n_points = self.terms.shape
        factors = self._factors(coefficients)
        slopes = np.stack([self._without(factors, slot) for slot in range(self.degree)], axis=-1)
        rows = self._indices.T % (size + 1) + (size + 1) * np.arange(batch)[:, None, None]
        # Each monomial holds few of the parameters, so a dense product would be mostly zeros.
        by_monomial = sparse.csc_array(
            (
                slopes.transpose(1, 0, 2).ravel(),
                rows.transpose(1, 0, 2).ravel(),
                np.arange(n_monomials + 1) * batch * self.degree,
            ),
            shape=(batch * (size + 1), n_monomials),
        )
        return (by_monomial @ self.terms).reshape(batch, size + 1, n_points)[:, :size]

    def hessian(self, coefficients: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Of Σ weights·P, for weights (batch, point): (batch, parameter, parameter)."""
        batch, size = coefficients.shape
        factors = self._factors(coefficients)
        by_monomial = weights @ self.terms.T
        total = np.zeros((batch, size + 1, size + 1))
        for first, second in permutations(range(self.degree), 2):
            where = (np.arange(batch)[:, None], self._indices[first], self._indices[second])
            np.add.at(total, where, by_monomial * self._without(factors, first, second))
        return total[:, :size, :size]

    def along(self, origin: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """P(origin + t·direction) in rising powers of t: (direction, power, point)."""
        offsets = self._factors(origin[None])
        slopes = self._factors(directions, padding=0.0)
        powers = np.zeros((len(directions), self.degree + 1, len(self.terms)))
        powers[:, 0] = 1
        for slot in range(self.degree):
            raised = powers[:, :-1] * slopes[:, slot, None]
            powers *= offsets[:, slot, None]
            powers[:, 1:] += raised
        # As one product, which reads the terms once and not once for each direction.
        flat = powers.reshape(len(directions) * (self.degree + 1), len(self.terms)) @ self.terms
        return flat.reshape(*powers.shape[:2], self.terms.shape[1])
