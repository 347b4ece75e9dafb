"""The exact model at one point of each replica's path, which checks and renews the others."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from n3fit_simu.batched.chi2 import Chi2, Split
from n3fit_simu.batched.coordinates import Coordinates
from n3fit_simu.batched.local import LocalModel, Site
from n3fit_simu.batched.model import Adjustments, Losses, Model, Replicas
from n3fit_simu.batched.predictor import Linearisation, Predictor
from n3fit_simu.batched.response import Response
from n3fit_simu.batched.tracking import Tracker
from n3fit_simu.batched.training import Probe


class Expansion(NamedTuple):
    """All that the replicas' local models share."""

    local: LocalModel
    coordinates: Coordinates
    curved: Predictor  # the rows for which each replica needs slopes of its own
    spline: np.ndarray  # (flavour·x, flavour·knot)

    @property
    def rank(self) -> int:
        return len(self.coordinates.of_pdf) + len(self.coordinates.ratios)


@dataclass(frozen=True, eq=False)
class Survey:
    """Everything is for all the replicas, and computed on first use."""

    exact: Model
    tracker: Tracker | None
    probe: Probe
    replicas: Replicas
    searches: np.ndarray | bool = False  # whether each seeks the coefficients' global minimum
    # From weights to each theory's terms, on an accelerator. Only `solution` is needed there.
    terms_on_device: Callable[[np.ndarray], list] | None = None

    @cached_property
    def _pdf(self) -> np.ndarray:
        return self.exact.pdf(self.probe.weights)

    @cached_property
    def _tables(self) -> Linearisation:
        return Linearisation(self.exact.data, self._pdf)

    @cached_property
    def solution(self) -> tuple[np.ndarray, Response | tuple[()]]:
        """The coefficients (replica, parameter), and how they follow the PDFs if solved for."""
        near = self.exact.coefficients(self.probe.weights, self.replicas.starts)
        if self.tracker is None:
            return near, ()
        if self.terms_on_device:
            sm = self.exact.data.finished(self.terms_on_device(self.probe.weights).__getitem__, np)
        else:
            sm = self._tables.predictions
        searches = np.broadcast_to(self.searches, len(near))
        return self.tracker(sm, near, self.probe, self.replicas, searches)

    @cached_property
    def _factors(self) -> np.ndarray:
        """K, as (data point, replica)."""
        ones = np.ones((len(self.exact.chi2.order), len(self.probe.step)), self._pdf.dtype)
        return self.exact.combination(ones, self.solution[0]).astype(ones.dtype)

    @cached_property
    def _predictions(self) -> np.ndarray:
        return self._tables.predictions(self.solution[0]) * self._factors

    @cached_property
    def _judged(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """χ² (replica, side), ½ ∂χ²/∂r (replica, side, position), and the priors' penalty."""
        exact, replicas, (coefficients, response) = self.exact, self.replicas, self.solution
        residuals = exact.in_chi2_units(self._predictions) - replicas.data
        judged, prior = exact.solved(
            residuals, coefficients, replicas, Adjustments(0, response), np
        )
        first, second = exact.chi2.factors(judged[:, None], replicas.split, np)
        weighted = second * replicas.split.weights
        return (first * weighted).sum(axis=2), exact.chi2.at_positions(weighted, np), prior

    @cached_property
    def _constrained(self) -> np.ndarray:
        return self.exact.constrained(self._pdf)(self.solution[0])

    @cached_property
    def losses(self) -> Losses:
        (chi2, _, prior), n_points = self._judged, self.replicas.n_points
        return self.exact.losses(chi2, prior, self._constrained, n_points, self.probe.step, np)[1]

    def offsets(self, model: Model, chosen: np.ndarray) -> np.ndarray:
        """Return what a model's predictions lack for some replicas, as (replica, position)."""
        sm = model.data(model.pdf(self.probe.weights[chosen]))(self.solution[0][chosen])
        return model.in_chi2_units(self._predictions[:, chosen] - sm * self._factors[:, chosen])

    def site(self, expansion: Expansion, curvature: np.ndarray) -> Site:
        local, (coefficients, response) = expansion.local, self.solution
        chi2, slopes, prior = self._judged
        if response:
            # For training, the coefficients are at their optimum and their change adds nothing.
            slopes = np.stack([slopes[:, 0], response.pulled_back(slopes[:, 1])], axis=1)
        by_point = np.take(slopes / self.exact.chi2.unit, np.argsort(self.exact.chi2.order), axis=2)
        by_point, ratios = by_point * self._factors.T[:, None], expansion.coordinates.ratios
        of_ratios, by_point[..., ratios] = by_point[..., ratios], 0
        slopes = self._tables.pulled_back(by_point, expansion.spline, coefficients)
        rows = np.eye(len(expansion.curved.operations.order), dtype=slopes.dtype)
        each_row = np.broadcast_to(rows, (len(chi2), *rows.shape))
        curved = Linearisation(expansion.curved, self._pdf)
        of_curved = curved.pulled_back(each_row, expansion.spline, coefficients)
        terms = curved.predictions(coefficients)[len(rows) - 2 * len(ratios) :].T
        pdf = local.model.pdf(self.probe.weights).T
        slopes = np.concatenate([slopes, of_curved], axis=1)
        return Site(pdf, chi2, slopes, curvature, prior, self._constrained.T, terms, of_ratios)

    def curvature(self, coordinates: Coordinates, chosen: np.ndarray) -> np.ndarray:
        """Return H for some replicas, as (replica, z, side·z)."""
        exact, (coefficients, response), split = self.exact, self.solution, self.replicas.split
        along, result = self._tables.along(coordinates.directions, coefficients), []
        of_ratios = np.arange(len(exact.chi2.order))[:, None] == coordinates.ratios
        for index in chosen:
            changes = np.hstack([along(index), of_ratios])
            changes[coordinates.ratios, : len(coordinates.of_pdf)] = 0
            changes = exact.in_chi2_units(changes * self._factors[:, [index]])
            of_priors = response.follow(changes, index) if response else 0
            own = Split(split.weights[[index]], tuple(m[index][None] for m in split.inverses))
            training, validation = forms(exact.chi2, changes, own)
            result.append(np.hstack([training + of_priors, validation]))
        return np.array(result)


def forms(chi2: Chi2, changes: np.ndarray, split: Split) -> list[np.ndarray]:
    """Return Jᵀ·C⁻¹·J on each side of one replica's split, for changes J (vector, position)."""
    first, second = (factor[0] for factor in chi2.factors(changes[None], split, np))
    return [(first[:, w > 0] * w[w > 0]) @ second[:, w > 0].T for w in split.weights[0]]
