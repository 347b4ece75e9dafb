"""Interpolates PDFs from a few knots to the tables' x grid and to the nodes of the sum rules."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline

from n3fit_simu.batched.network import Nodes

_SPLINE_DEGREE = 7


class Quadrature(NamedTuple):
    x: np.ndarray
    weights: np.ndarray

    @property
    def moments(self) -> np.ndarray:
        """(2, x): the weights of ∫ xf dx and ∫ f dx, acting on xf."""
        return np.stack([self.weights, self.weights / self.x])


class Spline(NamedTuple):
    """It carries what is left of each flavour once x^(1−α) (1−x)^β is divided out.

    Its methods take those exponents as (flavour, α or β).
    """

    x: np.ndarray
    quadrature: Quadrature
    knots: np.ndarray
    matrix: np.ndarray  # (x and then the quadrature's nodes, knot)

    @classmethod
    def through(cls, x: np.ndarray, quadrature: Quadrature, spacing: float) -> Spline:
        return cls(x, quadrature, *_spline(np.concatenate([x, quadrature.x]), spacing))

    def on_grid(self, exponents: np.ndarray) -> np.ndarray:
        """Return (flavour, x, knot)."""
        return self._scaled(self.x, self.matrix[: len(self.x)], exponents)

    def moments(self, exponents: np.ndarray) -> np.ndarray:
        """Return the quadrature's integrals over the spline, as (flavour, 2, knot)."""
        at_nodes = self._scaled(self.quadrature.x, self.matrix[len(self.x) :], exponents)
        return self.quadrature.moments @ at_nodes

    def _scaled(self, x: np.ndarray, matrix: np.ndarray, exponents: np.ndarray) -> np.ndarray:
        powers = np.stack([1 - exponents[:, 0], exponents[:, 1]], axis=1)
        at_x, at_knots = (powers @ Nodes.at(points).logs for points in (x, self.knots))
        logs = at_x[:, :, None] - at_knots[:, None, :]
        return matrix * np.exp(logs, where=matrix != 0, out=np.zeros_like(logs))


def _stretched(x: np.ndarray) -> np.ndarray:
    """A variable in which PDFs vary at a similar rate everywhere, and are smooth at both ends."""
    return np.log(x) + 1.5 * np.log(x + 1e-4) + 6 * x - 1.2 * np.log1p(-x)


def _spline(targets: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """Knots, and the (target, knot) matrix that interpolates. x = 1 is a knot of its own."""
    inside = targets < 1
    position = _stretched(targets[inside])
    fine = np.unique(targets[inside])
    # A spline is at its worst in its outer intervals, so those are made shorter.
    steps = np.linspace(position.min(), position.max(), int(np.ptp(position) / spacing) + 2)
    steps = np.sort(np.append(steps, [steps[:2].mean(), steps[-2:].mean()]))
    knots = np.exp(np.interp(steps, _stretched(fine), np.log(fine)))
    basis = make_interp_spline(_stretched(knots), np.eye(len(knots)), k=_SPLINE_DEGREE)
    matrix = np.zeros((len(targets), len(knots) + 1))
    matrix[inside, :-1] = basis(position)
    matrix[~inside, -1] = 1
    # The far tails would be subnormal in single precision, and slow.
    matrix[abs(matrix) < 1e-12] = 0
    return np.append(knots, 1.0), matrix
