"""The map from trained weights to coefficients, c = start + M·w.

An Adam-like optimiser moves each weight by about the learning rate a step, whatever the
gradient. So M decides how many σ a step is: too few and c never arrives, too many and it jitters.
"""

from dataclasses import dataclass

import numpy as np

from validphys_simu.inference.likelihood import CoefficientLikelihood
from validphys_simu.inference.metric import information, principal_axes
from validphys_simu.inference.minimum import minimum
from validphys_simu.inference.priors import Priors
from validphys_simu.inference.starts import typical_start
from validphys_simu.parameters import Analytic

SIGMAS_PER_UNIT = 20.0  # a step of 2.6e-3 is then σ/20
UNITS_OF_TRAVEL = 2.0  # a distant optimum is at most 1,500 such steps away, at the slowest rate
SLOWEST, FASTEST = 0.5, 1.5  # the accepted rates, relative to the one aimed at


@dataclass(frozen=True, eq=False)
class Scaling:
    matrix: np.ndarray  # (parameter, weight); square
    # Whether the scales that were asked for would have moved some direction too slowly or too fast.
    overruled: bool


def combination_scaling(
    likelihood: CoefficientLikelihood, priors: Priors, automatic: bool = False
) -> Scaling:
    """M for the likelihood of the central data, from each `scale` where that is sensible.

    The distance to travel runs from the parameters' initialisations to the optimum. With
    `automatic`, the scales are 1/|optimum|. The row of a fixed parameter is zero, and that of a
    parameter with a range holds its own weight only; see `weight_limits`.
    """
    free = priors.free
    start, reach = np.reshape([typical_start(p) for p in priors.parameters], (-1, 2)).T
    best = minimum(likelihood, priors, start=start)
    analytic = [isinstance(parameter.initialisation, Analytic) for parameter in priors.parameters]
    # (parameter, journey): to the optimum, and across each parameter's random starts.
    journeys = np.column_stack([np.where(analytic, 0, best - start), np.diag(reach)])[free]
    scales = np.array([parameter.scale or np.inf for parameter in priors.parameters])
    asked = np.abs(best if automatic else 1 / scales)[free]

    metric = information(likelihood, priors, best)[np.ix_(free, free)]
    # A unit of weight need never be longer than the range.
    metric += np.diag((SIGMAS_PER_UNIT / (priors.high - priors.low)[free]) ** 2)
    # Flat directions get an ordinary width, or their rate would be raised without limit.
    units, values, vectors = principal_axes(metric)
    metric = (vectors * np.where(values > 0, values, 1.0)) @ vectors.T
    wanted = np.where(asked > 0, asked / units, SIGMAS_PER_UNIT)
    journeys = journeys / units[:, None]

    block = _clipped(metric, wanted, journeys)
    kept = np.array_equal(block, np.diag(wanted))
    if not kept and priors.limited.any():
        block = _clipped_with_ranges(metric, wanted, journeys, priors.limited[free])
    matrix = np.zeros((len(free), len(free)))
    matrix[np.ix_(free, free)] = units[:, None] * block
    return Scaling(matrix, overruled=not kept and bool(asked.any()))


def weight_limits(
    matrix: np.ndarray, priors: Priors, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest weights (replica, weight) that keep the coefficients in range."""
    rates = np.where(priors.limited, np.diag(matrix), 1.0)
    low = np.where(priors.limited, (priors.low - starts) / rates, -np.inf)
    high = np.where(priors.limited, (priors.high - starts) / rates, np.inf)
    return low, high


def _clipped(metric: np.ndarray, wanted: np.ndarray, journeys: np.ndarray) -> np.ndarray:
    """diag(wanted) if its singular values in the metric are accepted, else with them clipped."""
    root = np.linalg.cholesky(metric).T
    left, rates, _ = np.linalg.svd(root * wanted)
    distances = np.linalg.norm(left.T @ root @ journeys, axis=1)
    aim = np.maximum(SIGMAS_PER_UNIT, distances / UNITS_OF_TRAVEL)
    accepted = np.clip(rates, SLOWEST * aim, FASTEST * aim)
    if np.array_equal(accepted, rates):
        return np.diag(wanted)
    # Each weight gets one singular direction, since Adam adapts its steps weight by weight.
    return np.linalg.solve(root, left * accepted)


def _clipped_with_ranges(
    metric: np.ndarray, wanted: np.ndarray, journeys: np.ndarray, limited: np.ndarray
) -> np.ndarray:
    """Limited parameters keep their own axes, and the others follow them along the valley."""
    others, across = np.ix_(~limited, ~limited), np.ix_(~limited, limited)
    following = -np.linalg.solve(metric[others], metric[across])
    profiled = np.diag(metric[np.ix_(limited, limited)] + metric[across].T @ following)
    block = np.zeros_like(metric)
    for index, curvature in zip(np.flatnonzero(limited), profiled, strict=True):
        alone = _clipped(np.array([[curvature]]), wanted[[index]], journeys[[index]])
        block[index, index] = abs(alone.item())
    block[across] = following * np.diag(block)[limited]
    remaining = journeys[~limited] - following @ journeys[limited]
    block[others] = _clipped(metric[others], wanted[~limited], remaining)
    return block
