"""Local minimisation, in variables scaled by the parameters' widths."""

import numpy as np
import scipy

from validphys_simu.inference.metric import FLAT
from validphys_simu.inference.objective import INSIDE, Objective

MAX_STEPS = 300
TOLERANCE = 1e-10  # of χ²
# Near a minimum, Newton's method goes from this gain in χ² to none within a few steps. Along the
# floor of a curved valley it would take hundreds, for a gain that nobody could see.
CREEP, _CREEPING_STEPS = 1e-3, 10


def descend(
    objective: Objective, starts: np.ndarray, widths: np.ndarray, tolerance: float = TOLERANCE
) -> np.ndarray:
    """The minimum of the smooth part below each start, inside the ranges: (start, parameter).

    A damped Newton method that takes all starts at once, since SciPy's cost per call would
    dominate with thousands of replicas of dozens of starts each.
    """
    priors = objective.priors
    points = starts.copy()
    values = objective.smooth(points)
    # Each step tries several dampings at once, as fractions of the largest curvature.
    dampings = np.array([1e-14, 1e-10, 1e-8, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1, 30, 1e4])
    moving = np.arange(len(points))
    crept, last_gains = np.zeros((2, len(points)))
    for _ in range(MAX_STEPS):
        here = points[moving]
        gradient, hessian = objective.derivatives(here)
        held = np.where(gradient > 0, here <= priors.low, here >= priors.high)
        units = widths * ~held
        curvatures, axes = np.linalg.eigh(hessian * units[:, :, None] * units[:, None, :])
        # Absolute values make saddles repel.
        curvatures = np.abs(curvatures)[:, None, :]
        largest = np.maximum(curvatures.max(axis=2, keepdims=True), FLAT)
        slopes = (gradient * units)[:, None, :] @ axes
        # Along a flat axis the slope is rounding noise, which must not be followed.
        slopes *= np.abs(slopes) > 1e-11 * largest**0.5
        steps = -(slopes / (curvatures + dampings[:, None] * largest)) @ axes.transpose(0, 2, 1)
        trials = priors.clip(here[:, None, :] + steps * units[:, None, :])
        outcomes = objective.smooth(trials.reshape(-1, len(widths))).reshape(len(here), -1)
        best = np.arange(len(here)), outcomes.argmin(axis=1)
        gains = values[moving] - outcomes[best]
        better = gains > 0
        points[moving[better]] = trials[best][better]
        values[moving[better]] = outcomes[best][better]
        # Gains that grow fast are those of leaving a saddle.
        crept[moving] += gains < np.minimum(CREEP, 2 * last_gains[moving])
        last_gains[moving] = gains
        is_gaining = gains > tolerance + 1e-14 * np.abs(values[moving])
        moving = moving[is_gaining & (crept[moving] < _CREEPING_STEPS)]
        if not len(moving):
            break
    return points


def descend_with_hinges(objective: Objective, start: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """The minimum of the whole objective below one start: (parameter,).

    A hinge λ·max(0, −f) has a kink, so it becomes a variable s ≥ 0 that costs λ·s, with f + s ≥ 0.
    """
    priors, margins, size = objective.priors, objective.priors.margin_calculus, len(start)
    # The change of each f over 1σ, so that the solver sees numbers near 1 whatever λ is.
    reach = np.abs(margins.along(start, np.diag(widths))[:, 1:]).sum(axis=(0, 1))
    reach = np.where(reach > 0, reach, 1.0)
    costs = np.minimum(priors.strengths * reach, 1)
    slack_units = 1 / np.maximum(priors.strengths * reach, 1)

    def point(x: np.ndarray) -> np.ndarray:
        return (start + widths * x[:size])[None]

    def value(x: np.ndarray) -> float:
        return objective.smooth(point(x))[0] + costs @ x[size:]

    def gradient(x: np.ndarray) -> np.ndarray:
        return np.concatenate([2 * objective.derivatives(point(x))[0][0] * widths, costs])

    def margin(x: np.ndarray) -> np.ndarray:
        return margins.values(point(x))[0] / reach + slack_units * x[size:] - INSIDE

    def margin_slopes(x: np.ndarray) -> np.ndarray:
        slopes = margins.jacobian(point(x))[0].T * widths / reach[:, None]
        return np.hstack([slopes, np.diag(slack_units)])

    units = np.where(priors.free, widths, 1.0)
    ranges = zip((priors.low - start) / units, (priors.high - start) / units, strict=True)
    solution = scipy.optimize.minimize(
        value,
        np.zeros(size + len(costs)),
        jac=gradient,
        method="SLSQP",
        bounds=[*ranges, *[(0, np.inf)] * len(costs)],
        constraints={"type": "ineq", "fun": margin, "jac": margin_slopes},
        options={"ftol": TOLERANCE, "maxiter": MAX_STEPS},
    )
    return priors.clip(point(solution.x)[0])
