"""The coefficients that fit best, at a given PDF."""

from dataclasses import replace

import numpy as np
import scipy

from validphys_simu.inference.descent import CREEP, descend, descend_with_hinges
from validphys_simu.inference.likelihood import CoefficientLikelihood
from validphys_simu.inference.metric import FLAT, axis_widths, principal_axes
from validphys_simu.inference.objective import Objective
from validphys_simu.inference.priors import Priors
from validphys_simu.polynomial import parameters_in

# Random lines in each round, and as many scattered starts: fewer where each descent is dear.
MOST_LINES, FEWEST_LINES, TERMS_PER_ROUND = 32, 2, 2_000_000
ROUNDS = 5  # at most; the search ends with the first round that finds nothing better
HINGE_STARTS = 6
SAME = 1e-7  # minima whose χ² differ by less are equally good
_FOLLOWING = 3e-3  # of χ². Training solves again soon, and the final solution is a full one.


def minimum(
    likelihood: CoefficientLikelihood,
    priors: Priors,
    centres: np.ndarray | None = None,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """The global minimum of Δχ² plus the priors' penalty, inside the ranges: (parameter,).

    `centres` are this replica's centres of the Gaussian priors; by default their means.
    Flat directions stay at `start`; by default zero. The result is exact for a linear model
    without constraints and for one free parameter, and otherwise comes from a seeded search.

    >>> from validphys_simu.parameters import Parameter
    >>> from validphys_simu.polynomial import Polynomial
    >>> shift = Polynomial(((0,),), np.array([[2.0]]))
    >>> minimum(CoefficientLikelihood(shift, np.eye(1), np.array([3.0])), Priors([Parameter("W")]))
    array([1.5])
    """
    objective = Objective(likelihood, priors, priors.mean if centres is None else centres)
    origin = priors.clip(np.zeros(len(priors.names)) if start is None else start)
    if not (priors.free.any() and likelihood.is_finite):
        return origin
    if is_linear(likelihood, priors):
        origin = _least_squares(objective, origin)
        if not _breaks_constraints(priors, origin):
            return origin
    return local_minima(objective, origin)[0]


def nearest_minimum(
    likelihood: CoefficientLikelihood, priors: Priors, centres: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """The minimum below `start`, by Newton's method; the global one where that needs no search."""
    start = priors.clip(start)
    if priors.free.sum() == 1 or (is_linear(likelihood, priors) and not priors.constraints):
        return minimum(likelihood, priors, centres, start)
    objective, widths = (
        Objective(likelihood, priors, centres),
        axis_widths(likelihood, priors, start),
    )
    # A coupling that enters squared has no slope at zero, whether or not that is a minimum.
    is_idle = priors.free & ~likelihood.calculus.jacobian(start[None])[0].any(axis=1)
    nudged = priors.clip(start + np.outer([1, -1] if is_idle.any() else [], is_idle * widths))
    minima = descend(objective, np.vstack([start, nudged]), widths, _FOLLOWING)
    found = _ranked(objective, minima, start, widths)[0]
    if _breaks_constraints(priors, found):
        return descend_with_hinges(objective, start, widths)
    return found


def excess(
    likelihood: CoefficientLikelihood,
    priors: Priors,
    coefficients: np.ndarray,
    centres: np.ndarray | None = None,
) -> float:
    """By how much χ² plus the penalty at `coefficients` lies above its global minimum.

    For a linear model this is the squared distance in σ. It is infinite for a failed replica.
    """
    coefficients = np.asarray(coefficients, dtype=float)
    if not (np.isfinite(coefficients).all() and likelihood.is_finite):
        return np.inf
    objective = Objective(likelihood, priors, priors.mean if centres is None else centres)
    best = minimum(likelihood, priors, centres, start=coefficients)
    here, lowest = objective(np.stack([coefficients, best]))
    return max(float(here - lowest), 0.0)


def is_linear(likelihood: CoefficientLikelihood, priors: Priors) -> bool:
    """Whether the predictions are linear in the parameters that are not fixed."""
    free = priors.free.tolist()
    shift = likelihood.shift
    if any(free[index] for index in shift.divisors):
        return False
    return all(sum(free[index] for index in parameters_in(m)) <= 1 for m in shift.monomials)


def _breaks_constraints(priors: Priors, point: np.ndarray) -> bool:
    return bool((priors.margin_calculus.values(point[None]) * priors.strengths < 0).any())


def _least_squares(objective: Objective, origin: np.ndarray) -> np.ndarray:
    priors, free = objective.priors, objective.priors.free
    gradient, hessian = objective.derivatives(origin[None])
    units, values, vectors = principal_axes(hessian[0][np.ix_(free, free)])
    roots = np.sqrt(np.where(values > 0, values, FLAT))
    # In the scaled step x the objective is |design·x − target|², whose flat rows ask for no step.
    design = (vectors * roots).T
    target = -(values > 0).astype(float) * ((gradient[0, free] * units) @ vectors) / roots
    step = vectors @ (target / roots)
    low, high = (priors.low - origin)[free] / units, (priors.high - origin)[free] / units
    if (step < low).any() or (step > high).any():
        step = scipy.optimize.lsq_linear(design, target, (low, high), method="bvls", tol=1e-14).x
    point = origin.copy()
    point[free] += units * step
    return priors.clip(point)


def local_minima(
    objective: Objective, origin: np.ndarray, thoroughness: int = 1, rounds: int = ROUNDS
) -> np.ndarray:
    """The minima that a seeded search finds, lowest first, with repeats: (minimum, parameter).

    It finds the minima on random lines through the best point so far, which is exact at any
    distance, and descends from these and from points scattered as widely. Of equally low minima,
    the nearest to `origin` comes first.
    """
    priors = objective.priors
    widths = axis_widths(objective.likelihood, priors, origin)
    if priors.free.sum() == 1:
        ends = np.array([origin, priors.low, priors.high])
        ends = ends[np.isfinite(ends).all(axis=1)]
        if priors.free[objective.likelihood.shift.divisors].any():
            # With a negative power, χ² is no polynomial, whose minima would be roots.
            inside = descend(objective, np.linspace(priors.low, priors.high, MOST_LINES), widths)
        else:
            inside = objective.line_minima(origin, widths[None])
        found = np.concatenate([ends, inside])
        return _ranked(objective, found, origin, widths)
    quick = replace(objective, likelihood=objective.likelihood.compressed())
    affordable = TERMS_PER_ROUND // max(quick.likelihood.shift.terms.size, 1)
    lines = thoroughness * min(max(affordable, FEWEST_LINES), MOST_LINES)
    generator = np.random.default_rng(0)
    found, lowest = origin[None], np.inf
    for _ in range(rounds):
        directions, scatter = generator.normal(size=(2, lines, len(origin))) * widths
        on_lines = quick.line_minima(found[0], directions)
        reach = np.sqrt(np.mean(_in_widths(np.vstack([found[0], on_lines]) - origin, widths) ** 2))
        scatter *= np.geomspace(1, 5, lines)[:, None] * max(reach, 1)
        # Every line through a minimum finds that minimum again.
        fresh = np.abs(_in_widths(on_lines - found[0], widths)).max(axis=1) > 1e-3
        starts = np.concatenate([found[:1], on_lines[fresh], priors.clip(origin + scatter)])
        minima = _ranked(objective, descend(quick, starts, widths), origin, widths)
        if _breaks_constraints(priors, minima[objective.smooth(minima).argmin()]):
            minima = np.concatenate([minima, _constrained(objective, starts, minima, widths)])
        found = _ranked(objective, np.concatenate([found, minima]), origin, widths)
        previous, lowest = lowest, objective(found[:1])[0]
        if lowest > previous - CREEP:
            break
    return found


def _constrained(
    objective: Objective, starts: np.ndarray, minima: np.ndarray, widths: np.ndarray
) -> np.ndarray:
    """Descend with the hinges from the best points on the lines, and the distinct smooth minima."""
    distinct = np.unique(objective.smooth(minima).round(4), return_index=True)[1]
    lowest = np.argsort(objective(starts))
    chosen = np.concatenate([starts[lowest[:HINGE_STARTS]], minima[distinct[:HINGE_STARTS]]])
    return np.array([descend_with_hinges(objective, start, widths) for start in chosen])


def _in_widths(offsets: np.ndarray, widths: np.ndarray) -> np.ndarray:
    return offsets[:, widths > 0] / widths[widths > 0]


def _ranked(
    objective: Objective, points: np.ndarray, origin: np.ndarray, widths: np.ndarray
) -> np.ndarray:
    values = objective(points)
    distances = np.linalg.norm(_in_widths(points - origin, widths), axis=1)
    return points[np.lexsort([distances, np.maximum(values - np.nanmin(values), SAME)])]
