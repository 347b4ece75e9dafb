"""Removes the offset that all the replicas of a fit share.

Early stopping and positivity leave the networks too large wherever few data constrain them, and
the coefficients make up for it. The other data see part of that excess, and the replicas show how
that part goes with the rest. So their mean is fitted once more to all the data, by least squares
along the directions in which they differ.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from n3fit_simu.model.coefficients import Coefficients
from validphys_simu.inference.calculus import Calculus
from validphys_simu.inference.metric import sigma_steps

# The prior on the offset, in units of the replicas' spread. A wider one removes little more bias,
# and adds noise that the spread does not show.
_PRIOR_WIDTH = 2.0
_MOST_DEVIATIONS = 1000


class _Step(NamedTuple):
    held: np.ndarray  # (direction,): the least-squares amplitudes if the PDFs stay
    freed: np.ndarray  # the same if they move
    offset: np.ndarray  # (point,): how the SM predictions then move


@dataclass(frozen=True, eq=False)
class Centring:
    """The replicas of one fit."""

    coefficients: Coefficients
    sm: np.ndarray  # (replica, point)
    values: np.ndarray  # (replica, parameter)
    data: np.ndarray  # (point,): the mean of their pseudodata
    deviations: np.ndarray  # (any, point), whose products sum to the covariance of `sm`

    def predictions(self, hidden: np.ndarray, is_frozen: bool) -> np.ndarray:
        """Return `sm` for a posterior. Changes along `hidden` (direction, point) have no say."""
        flat = np.zeros(len(hidden))
        return self.sm if is_frozen else self.sm + self._step(hidden, flat, flat).offset

    def shift(self) -> np.ndarray:
        """Return what the offset adds to linear coefficients, as (parameter,)."""
        coefficients, mean = self.coefficients, self.values.mean(axis=0)
        priors, kfactor = coefficients.priors, coefficients.measurements.kfactor
        slopes = Calculus(kfactor).jacobian(mean[None])[0] * self.sm.mean(axis=0)
        step = self._step(slopes * priors.free[:, None], priors.inverse_std**2, priors.mean - mean)
        shift = step.freed - step.held
        # Replicas that a limit holds back are not Gaussian, and must not be moved across it.
        if coefficients.is_restrained(np.vstack([self.values, self.values + shift])):
            shift[priors.limited | priors.margin_calculus.jacobian(self.values).any((0, 2))] = 0
        return shift * priors.free

    def _step(self, directions: np.ndarray, stiffness: np.ndarray, centres: np.ndarray) -> _Step:
        """Fit amplitudes of the `directions`, whose priors add stiffness·(amplitude − centre)²."""
        measured, count = self.coefficients.measurements, len(directions)
        some = self.deviations[:_MOST_DEVIATIONS]
        moves = some * _PRIOR_WIDTH * np.sqrt(len(self.deviations) / len(some))
        factor = 1 + measured.kfactor(self.values.mean(axis=0)[None])
        residual = self.data - self.sm.mean(axis=0) * factor
        vectors = measured.in_chi2_units(np.vstack([directions, moves * factor, residual]))
        products = measured.chi2(vectors[None], measured.fitted_split, np)[1][0] @ vectors.T
        matrix = products[:-1, :-1] + np.diag(np.append(stiffness, np.ones(len(moves))))
        pulls = products[:-1, -1] + np.pad(stiffness * centres, (0, len(moves)))
        own, joint = sigma_steps(matrix[:count, :count]), sigma_steps(matrix)
        freed, along = np.split(joint @ (pulls @ joint), [count])
        return _Step(own @ (pulls[:count] @ own), freed, along @ moves)
