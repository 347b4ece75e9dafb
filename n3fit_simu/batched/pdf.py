"""From the networks' outputs to normalised PDFs on the tables' x grid."""

from typing import Any, NamedTuple

import numpy as np

from n3fit_simu.batched.network import Array, Nodes, Scaler
from n3fit_simu.batched.spline import Quadrature, Spline


class Sampling(NamedTuple):
    """Where the networks are evaluated, and how the x grid and the integrals follow from that."""

    nodes: Nodes
    n_x: int
    interpolation: Array | None  # (flavour, x, node); None if the nodes start with the x grid
    moments: Array  # (flavour or 1, 2, node)

    @classmethod
    def exact(cls, x: np.ndarray, quadrature: Quadrature, scaler: Scaler | None) -> Sampling:
        nodes = Nodes.at(np.concatenate([x, quadrature.x]), scaler)
        return cls(nodes, len(x), None, np.pad(quadrature.moments, [(0, 0), (len(x), 0)])[None])

    @classmethod
    def interpolated(
        cls,
        x: np.ndarray,
        quadrature: Quadrature,
        scaler: Scaler | None,
        typical_exponents: np.ndarray,
        spacing: float,
    ) -> Sampling:
        """Sample the networks at a few nodes, and get all other values from a spline.

        Single values need closer knots than integrals do, so a short x grid is cheaper to evaluate
        directly.
        """
        spline = Spline.through(x, quadrature, spacing)
        if len(x) < len(spline.knots):
            nodes = Nodes.at(np.concatenate([x, spline.knots]), scaler)
            moments = np.pad(spline.moments(typical_exponents), [(0, 0), (0, 0), (len(x), 0)])
            return cls(nodes, len(x), None, moments)
        spline = Spline.through(x, quadrature, 0.65 * spacing)
        parts = (spline.on_grid(typical_exponents), spline.moments(typical_exponents))
        return cls(Nodes.at(spline.knots, scaler), len(x), *parts)

    @classmethod
    def at_knots(
        cls, spline: Spline, scaler: Scaler | None, typical_exponents: np.ndarray
    ) -> Sampling:
        """Give the PDFs at the knots, in place of the x grid."""
        nodes = Nodes.at(spline.knots, scaler)
        return cls(nodes, len(spline.knots), None, spline.moments(typical_exponents))

    def __call__(self, at_nodes: Array, ops: Any) -> tuple[Array, Array]:
        """(flavour, node, replica) → (flavour, x, replica) and (flavour·2, replica) integrals."""
        integrals = ops.reshape(ops.matmul(self.moments, at_nodes), (2 * at_nodes.shape[0], -1))
        if self.interpolation is None:
            return at_nodes[:, : self.n_x], integrals
        return ops.matmul(self.interpolation, at_nodes), integrals


class Basis(NamedTuple):
    """The independent flavours that the tables multiply, normalised by the sum rules.

    Each normalisation is a ratio of two affine functions of the integrals.
    """

    rotation: Array  # (flavour, fitted flavour)
    numerators: Array  # (flavour, integral + 1), the constant last
    denominators: Array

    def __call__(self, values: Array, integrals: Array, ops: Any) -> Array:
        """(fitted flavour, x, replica) → (flavour, x, replica)."""
        n_fitted, n_x, _ = values.shape
        rotated = ops.matmul(self.rotation, ops.reshape(values, (n_fitted, -1)))
        values = ops.reshape(rotated, (self.rotation.shape[0], n_x, -1))
        affine = ops.pad(integrals, [(0, 1), (0, 0)], constant_values=1)
        factors = ops.matmul(self.numerators, affine) / ops.matmul(self.denominators, affine)
        return values * ops.expand_dims(factors, 1)
