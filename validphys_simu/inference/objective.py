"""The function that a replica's coefficients minimise."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyval

from validphys_simu.inference.likelihood import CoefficientLikelihood
from validphys_simu.inference.priors import Priors

# In σ: how far inside a constraint's boundary an optimum is put, so that rounding cannot veto it.
INSIDE = 1e-9


@dataclass(frozen=True, eq=False)
class Objective:
    """Δχ² plus the priors' penalty."""

    likelihood: CoefficientLikelihood
    priors: Priors
    centres: np.ndarray  # (parameter,), of the Gaussian priors

    def __call__(self, coefficients: np.ndarray) -> np.ndarray:
        """(batch, parameter) → (batch,)."""
        return self.likelihood(coefficients) + self.priors.penalty(coefficients, self.centres)

    def smooth(self, coefficients: np.ndarray) -> np.ndarray:
        """The same without the constraints."""
        pulls = (coefficients - self.centres) * self.priors.inverse_std
        return self.likelihood(coefficients) + (pulls**2).sum(axis=1)

    def derivatives(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradients and Hessians of half of `smooth`."""
        gradient, hessian = self.likelihood.derivatives(coefficients)
        weights = self.priors.inverse_std**2
        return gradient + (coefficients - self.centres) * weights, hessian + np.diag(weights)

    def line_minima(self, origin: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Points (candidate, parameter) that include every local minimum on the given lines.

        On a line the objective is a polynomial between the constraints' boundaries, so its
        minima are roots. Directions should be about 1σ long.
        """
        priors = self.priors
        smooth = self.likelihood.along(origin, directions)
        slopes = directions * priors.inverse_std
        smooth[:, 1] += 2 * slopes @ ((origin - self.centres) * priors.inverse_std)
        smooth[:, 2] += (slopes**2).sum(axis=1)
        hinges = priors.margin_calculus.along(origin, directions) * priors.strengths
        points = [
            origin + np.outer(_piecewise_minima(*line), direction)
            for direction, *line in zip(directions, smooth, hinges, strict=True)
        ]
        return priors.clip(np.concatenate(points))


def _piecewise_minima(smooth: np.ndarray, hinges: np.ndarray) -> np.ndarray:
    """Candidates for the minima of smooth(t) + Σ max(0, −hinge(t)); hinges are (power, hinge)."""
    if not hinges.size:
        return _minima(smooth)
    kinks = np.sort(np.concatenate([np.roots(hinge[::-1]).real for hinge in hinges.T]))
    edges = np.concatenate([[kinks.min(initial=0) - 1], kinks, [kinks.max(initial=0) + 1]])
    broken = np.unique(polyval((edges[1:] + edges[:-1]) / 2, hinges).T < 0, axis=0)
    pieces = [np.polynomial.polynomial.polysub(smooth, hinges @ active) for active in broken]
    nudge = INSIDE * (1 + np.abs(kinks))
    return np.concatenate([kinks - nudge, kinks + nudge, *map(_minima, pieces)])


def _minima(powers: np.ndarray) -> np.ndarray:
    slope = (powers * np.arange(len(powers)))[:0:-1]
    roots = np.roots(slope)
    # Complex roots stay: they mark a shoulder, which may be a minimum just off the line.
    return roots.real[(roots.imag > 0) | (np.polyval(np.polyder(slope), roots.real) >= 0)]
