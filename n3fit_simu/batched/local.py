"""The loss near a replica's own PDF, at a cost that does not grow with the data.

With δ = f − f₀, each side's χ² is χ²₀ + 2·g·δ + zᵀ·H·z. The value χ²₀ and the slope g are exact.
H is the Gauss-Newton matrix, in the hundred or so combinations z = B·δ that the data can see.
Ratios whose denominators can come near zero are far from linear. Their numerators and
denominators are expanded instead, to second order, and the change of each such ratio is one more
entry of z.
"""

from typing import Any, NamedTuple

import numpy as np

from n3fit_simu.batched.model import Losses, Model, Replicas
from n3fit_simu.batched.network import Array, constant


class Site(NamedTuple):
    """The expansion around each replica's PDF f₀. Each array starts with the replica axis."""

    pdf: Array  # f₀, (replica, flavour·knot)
    chi2: Array  # (replica, side)
    slopes: Array  # g of each side and then the slopes of the curved rows, (replica, any, f)
    curvature: Array  # H, (replica, z, side·z)
    prior: Array  # (replica,)
    constrained: Array  # (replica, row): the rows of the penalties
    terms: Array  # (replica, curved row): the values of the last ones, which are those of ratios
    ratio_slopes: Array  # g for the ratios, (replica, side, ratio)


class Bending(NamedTuple):
    """The second order of the ratios' terms, in the combinations y of z that matter most to it.

    A `QuadraticTable` could hold it, but its replica axis comes last, which slows the step by half.
    """

    basis: Array  # (z, y)
    forms: Array  # (y, term·y), symmetric for each term

    def __call__(self, z: Array, ops: Any) -> Array:
        """(replica, z) → (replica, term)."""
        y, (size, entries) = ops.matmul(z, self.basis), self.forms.shape
        halves = ops.reshape(ops.matmul(constant(y, ops), self.forms), (-1, entries // size, size))
        values = ops.matmul(halves, y[:, :, None])[:, :, 0]
        # The gradient is twice that by the second factor alone.
        return 2 * values - constant(values, ops)


class LocalModel(NamedTuple):
    """The curved rows are the penalties that are not linear in f, the numerators, the denominators.

    Here f is the PDF at the knots of a spline, so that the tables' x grids cost nothing either.
    """

    model: Model  # gives f and the penalties; its tables are not used
    coordinates: Array  # Bᵀ, (f, z)
    straight: Array  # (f, row): the rows of the penalties that are linear in f
    rows: np.ndarray  # each row's place among the straight ones, and then the curved ones
    bending: Bending | None  # None without ratios

    def objective(
        self, weights: Array, replicas: Replicas, site: Site, step: Array, ops: Any = np
    ) -> tuple[Array, Losses]:
        """As `Model.objective`. The response of the coefficients is part of the expansion."""
        change = ops.transpose(self.model.pdf(weights, ops)) - site.pdf
        z, moved = ops.matmul(change, self.coordinates), ops.matmul(change, self.straight)
        linear, curved = ops.split(ops.sum(site.slopes * change[:, None], axis=2), [2], axis=1)
        if curved.shape[1]:
            moved = ops.take(ops.concatenate([moved, curved], axis=1), self.rows, axis=1)
        if self.bending:
            changes = curved[:, -site.terms.shape[1] :] + self.bending(z, ops)
            a, d = ops.split(site.terms, 2, axis=1)
            delta_a, delta_d = ops.split(changes, 2, axis=1)
            ratios = (delta_a - a / d * delta_d) / (d + delta_d)
            linear += ops.sum(site.ratio_slopes * ratios[:, None], axis=2)
            z = ops.concatenate([z, ratios], axis=1)
        pulls = ops.matmul(constant(z, ops)[:, None], site.curvature)
        quadratic = ops.sum(ops.reshape(pulls, (-1, 2, z.shape[1])) * z[:, None], axis=2)
        constrained = ops.transpose(site.constrained + moved)
        chi2 = constant(site.chi2 + 2 * linear + quadratic, ops)
        penalty, losses = self.model.losses(
            chi2, site.prior, constrained, replicas.n_points, step, ops
        )
        return 2 * ops.sum((linear + quadratic)[:, 0]) + ops.sum(penalty), losses
