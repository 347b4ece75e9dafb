"""The directions in which a minimum can move when the data or the PDFs change a little."""

import numpy as np
from scipy import linalg

from validphys_simu.inference.metric import axis_widths, sigma_steps
from validphys_simu.inference.objective import Objective

# In σ: a minimum this close to a limit, or to the boundary of a constraint, rests on it.
_TOUCHING = 1e-6


def free_steps(objective: Objective, best: np.ndarray) -> np.ndarray:
    """Independent steps (direction, parameter) from a minimum, each of which raises it by 1.

    They keep to the limits and boundaries that it rests on, and leave out flat directions.
    """
    likelihood, priors = objective.likelihood, objective.priors
    curvature = likelihood.fisher(best)
    widths = axis_widths(likelihood, priors, best)
    moving = priors.free & (np.minimum(best - priors.low, priors.high - best) > _TOUCHING * widths)
    axes = np.diag(widths)[moving]
    if not likelihood.shift.is_linear:
        # Only the stiffening by higher terms counts, so that a step can never overshoot.
        extra = likelihood.derivatives(best[None])[1][0] - curvature
        values, vectors = np.linalg.eigh(axes @ extra @ axes.T)
        roots = (vectors * np.sqrt(np.maximum(values, 0))).T / widths[moving]
        curvature[np.ix_(moving, moving)] += roots.T @ roots
    if priors.constraints and moving.any():
        margins = priors.margin_calculus
        slopes = (axes @ margins.jacobian(best[None])[0]).T
        reach = np.linalg.norm(slopes, axis=1)
        resting = abs(margins.values(best[None])[0]) < _TOUCHING * reach
        if resting.any():
            axes = linalg.null_space(slopes[resting] / reach[resting, None]).T @ axes
    return sigma_steps(axes @ (curvature + np.diag(priors.inverse_std**2)) @ axes.T).T @ axes
