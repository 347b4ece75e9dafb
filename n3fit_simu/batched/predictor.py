"""SM predictions from the PDF vector, and their first derivatives."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from n3fit_simu.batched.network import Array
from n3fit_simu.batched.tables import Operations, Tables
from validphys_simu.inference.interpolation import TableParameter, interpolated, theory_shares

# Coefficients (replica, parameter) → SM predictions (point, replica).
AtCoefficients = Callable[[Array], Array]


class Predictor(NamedTuple):
    """The tables of some observables. They take the PDF vector (flavour·x, replica)."""

    theories: tuple[Tables, ...]  # the runcard's own theory first
    table_parameters: tuple[TableParameter, ...]
    operations: Operations

    def __call__(self, pdf: Array, ops: Any = np) -> AtCoefficients:
        return self.finished(functools.cache(lambda theory: self.theories[theory](pdf, ops)), ops)

    def finished(self, terms_in: Callable[[int], tuple], ops: Any) -> AtCoefficients:
        """Interpolate between the theories, and then apply the operations."""

        def at(coefficients: Array) -> Array:
            plain, terms = interpolated(self.table_parameters, coefficients, terms_in, ops)
            return self.operations(plain, terms, ops)

        return at


class Linearisation:
    """A predictor with exact tables at the PDFs of some replicas, in NumPy."""

    def __init__(self, predictor: Predictor, pdf: np.ndarray):
        self._predictor, self._pdf = predictor, pdf
        self._slopes, self._terms = [], []
        for tables in predictor.theories:
            rows, slopes = zip(*(stack.linearised(pdf) for stack in tables.stacks), strict=True)
            self._slopes.append(slopes)
            self._terms.append(tables.terms(np.concatenate(rows), np))
        self.predictions = predictor.finished(self._terms.__getitem__, np)

    def pulled_back(
        self, weights: np.ndarray, directions: Array, coefficients: np.ndarray
    ) -> np.ndarray:
        """Return Σ weights·∂T/∂f·directions, as (replica, vector, direction).

        The weights are (replica, vector, point), and the directions (flavour·x, direction).
        """
        shares, by_term = self._factors(coefficients)
        n_replicas, n_vectors, n_points = weights.shape
        ordered = np.take(weights, np.argsort(self._predictor.operations.order), axis=2)
        plain, compound = np.split(ordered, [n_points - by_term.shape[1]], axis=2)
        of_terms = np.concatenate([compound * slope.T[:, None] for slope in by_term], axis=2)
        result = np.zeros((n_replicas, n_vectors, directions.shape[1]), weights.dtype)
        for theory, share in shares.items():
            tables, slopes = self._predictor.theories[theory], self._slopes[theory]
            ends = np.cumsum([slope.shape[-2] for slope in slopes])
            rows = np.zeros((n_replicas, n_vectors, ends[-1]), weights.dtype)
            rows[..., tables.plain_rows] = plain
            rows[..., tables.operand_rows] = _times(of_terms, tables.mixing)
            rows *= share[:, None, None]
            each = zip(tables.stacks, slopes, np.split(rows, ends[:-1], axis=2), strict=True)
            for stack, slope, own in each:
                vectors = np.flatnonzero(own.any(axis=(0, 2)))
                by_column = _times(own[:, vectors], slope)
                result[:, vectors] += _times(by_column, directions[stack.columns])
        return result

    def along(self, directions: np.ndarray, coefficients: np.ndarray) -> Callable[[int], Array]:
        """Return a replica's ∂T/∂f·directions: (flavour·x, direction) → (point, direction)."""
        shares, by_term = self._factors(coefficients)
        theories, order = self._predictor.theories, self._predictor.operations.order
        # The products of linear tables are the same for all replicas.
        parts = {
            theory: [
                (slope, own) if slope.ndim == 3 else (None, slope @ own)
                for stack, slope in zip(theories[theory].stacks, self._slopes[theory], strict=True)
                for own in [directions[stack.columns]]
            ]
            for theory in shares
        }

        def of_replica(index: int) -> np.ndarray:
            plain: Any = 0
            terms: Any = 0
            for theory, share in shares.items():
                rows = [own if s is None else s[index] @ own for s, own in parts[theory]]
                more_plain, more_terms = theories[theory].terms(np.concatenate(rows), np)
                plain, terms = plain + share[index] * more_plain, terms + share[index] * more_terms
            compound = (by_term[..., [index]] * np.split(terms, 3)).sum(axis=0)
            return np.concatenate([plain, compound])[order]

        return of_replica

    def relative_denominators(self, directions: np.ndarray) -> np.ndarray:
        """Return how far the first replica's denominators move over some directions, (point,)."""
        tables, operations = self._predictor.theories[0], self._predictor.operations
        pairs = zip(tables.stacks, self._slopes[0], strict=True)
        rows = [(s if s.ndim == 2 else s[0]) @ directions[stack.columns] for stack, s in pairs]
        plain, moves = tables.terms(np.concatenate(rows), np)
        sizes = abs(self._terms[0][1] + operations.constants)[:, 0]
        relative = np.split(np.linalg.norm(moves, axis=1) / (sizes + 1e-30), 3)[-1]
        return np.concatenate([np.zeros(len(plain)), relative])[operations.order]

    def _factors(self, coefficients: np.ndarray) -> tuple[dict[int, np.ndarray], np.ndarray]:
        """Return each theory's share (replica,), and the slopes (3, compound point, replica)."""
        parameters, ones = self._predictor.table_parameters, np.ones_like(self._pdf[0])
        shares = {k: share * ones for k, share in theory_shares(parameters, coefficients).items()}
        _, terms = interpolated(parameters, coefficients, self._terms.__getitem__)
        return shares, self._predictor.operations.slopes(terms)


def _times(vectors: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Multiply by each replica's matrix, or by a shared one in a single product."""
    if matrices.ndim == 3:
        return vectors @ matrices
    n_replicas, n_vectors, size = vectors.shape
    product = vectors.reshape(n_replicas * n_vectors, size) @ matrices
    return product.reshape(n_replicas, n_vectors, matrices.shape[1])
