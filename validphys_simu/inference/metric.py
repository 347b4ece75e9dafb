"""How far the coefficients can move before χ² notices, whatever their units."""

import numpy as np

from validphys_simu.inference.likelihood import CoefficientLikelihood
from validphys_simu.inference.priors import Priors

# An eigenvalue of an information matrix with unit diagonal counts as zero below this. Factors
# that are proportional, but printed with six digits, leave about 1e-12.
FLAT = 1e-10


def axis_widths(likelihood: CoefficientLikelihood, priors: Priors, point: np.ndarray) -> np.ndarray:
    """How far each parameter alone moves from `point` to shift the predictions by about 1σ.

    The power of the parameter that gets there first decides, or its prior or range if narrower.
    Zero for a fixed parameter, and 1 for one that does nothing there.
    """
    shifts = likelihood.calculus.along(point, np.eye(len(point)))[:, 1:]
    squares = np.abs((likelihood.weighted(shifts) * shifts).sum(axis=2))
    rates = (squares ** (0.5 / np.arange(1, squares.shape[1] + 1))).max(axis=1)
    spans = np.where(priors.free, priors.high - priors.low, np.inf)
    rates = np.maximum.reduce([rates, priors.inverse_std, 1 / spans])
    return priors.free / np.where(rates > 0, rates, 1.0)


def nearby_points(
    likelihood: CoefficientLikelihood, priors: Priors, point: np.ndarray
) -> np.ndarray:
    """Seeded points about 1σ around `point`, enough to probe every direction."""
    size = len(point)
    steps = np.random.default_rng(0).normal(size=(size + 8, size))
    # The steps of all parameters add up in the cross terms, so each is shortened.
    steps *= axis_widths(likelihood, priors, point) / (2 * size**0.25)
    return point + np.concatenate([steps, -steps])


def information(likelihood: CoefficientLikelihood, priors: Priors, point: np.ndarray) -> np.ndarray:
    """The Fisher matrix around `point`, plus the Gaussian priors: (parameter, parameter).

    Averaging over the neighbourhood lets quadratic terms count where the slope vanishes.
    """
    linear = likelihood.shift.is_linear
    points = point[None] if linear else nearby_points(likelihood, priors, point)
    return likelihood.fisher(points).mean(axis=0) + np.diag(priors.inverse_std**2)


def principal_axes(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Diagonalise an information matrix, in the units that make its diagonal 1.

    Gives the units (parameter,), the rising eigenvalues (axis,), which are exactly zero where
    flat, and the eigenvectors (parameter, axis).
    """
    diagonal = np.diag(matrix)
    units = np.where(diagonal > 0, diagonal, 1.0) ** -0.5
    values, vectors = np.linalg.eigh(matrix * np.outer(units, units))
    return units, np.where(values > FLAT, values, 0.0), vectors


def sigma_steps(matrix: np.ndarray) -> np.ndarray:
    """Return R (parameter, axis) with R·Rᵀ = matrix⁻¹, leaving out the flat axes."""
    units, values, vectors = principal_axes(matrix)
    return units[:, None] * vectors[:, values > 0] / np.sqrt(values[values > 0])
