"""Solves for the coefficients at given PDFs, in place of training them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from n3fit_simu.batched.chi2 import Chi2, Split, touched
from n3fit_simu.batched.response import Response
from validphys_simu.inference.interpolation import TableParameter, table_slope
from validphys_simu.inference.likelihood import CoefficientLikelihood
from validphys_simu.inference.minimum import minimum, nearest_minimum
from validphys_simu.inference.objective import Objective
from validphys_simu.inference.priors import Priors
from validphys_simu.inference.valley import free_steps
from validphys_simu.polynomial import Polynomial

_MOST_STEPS, _LAST_STEP = 20, 1e-7  # the step as a part of the range of the tables

# Coefficients (replica, parameter) → SM predictions (replica, point), at each replica's PDF.
# They vary only with the parameters inside the tables.
SMPredictions = Callable[[np.ndarray], np.ndarray]


class Linearised(NamedTuple):
    """Predictions that are exact in K, and linear in the parameters inside the tables.

    Each array starts with the replica axis, and ends with the positions of `Solver.positions`.
    """

    sm: np.ndarray
    slopes: np.ndarray  # ∂T/∂c, (replica, parameter inside the tables, position)
    offset: np.ndarray  # what the linear terms would add at the point of the expansion


class _Projected(NamedTuple):
    """One replica's likelihood, with the vectors of the data that stand for its points."""

    likelihood: CoefficientLikelihood
    vectors: np.ndarray  # (vector, position)
    weighted: np.ndarray  # the same, times the inverse covariance


@dataclass(frozen=True, eq=False)
class Solver:
    """Data are in the order and unit of `chi2`. A split of one replica serves for all."""

    chi2: Chi2
    kfactor: Polynomial  # K − 1, on all data points
    priors: Priors
    table_parameters: tuple[TableParameter, ...]

    @cached_property
    def _sensitive(self) -> np.ndarray:
        """(position,)."""
        return np.isin(self.chi2.order, self.kfactor.sensitive_points) | bool(self.table_parameters)

    @cached_property
    def positions(self) -> np.ndarray:
        """Those that depend on the coefficients, or correlate with one that does."""
        return touched(self.chi2.sizes, self._sensitive)[1]

    @cached_property
    def _kfactor(self) -> Polynomial:
        return self.kfactor.at_points(self.chi2.order[self.positions])

    def linearised(self, sm: SMPredictions, near: np.ndarray) -> Linearised:
        points, unit = self.chi2.order[self.positions], self.chi2.unit[self.positions]

        def at(values: np.ndarray) -> np.ndarray:
            return sm(values)[:, points] / unit

        slopes, offset = np.zeros((len(near), len(self.table_parameters), len(points))), 0.0
        for row, parameter in enumerate(self.table_parameters):
            slopes[:, row] = table_slope(at, parameter, near) * (1 + self._kfactor(near))
            offset = offset + near[:, [parameter.parameter]] * slopes[:, row]
        base = at(near)
        return Linearised(base, slopes, np.zeros_like(base) + offset)

    def likelihoods(
        self, predictions: Linearised, data: np.ndarray, split: Split
    ) -> Iterator[CoefficientLikelihood]:
        """Each replica's training χ², as a function of its coefficients."""
        return (own.likelihood for own in self._projected(predictions, data, split))

    def optima(
        self,
        sm: SMPredictions,
        starts: np.ndarray,
        data: np.ndarray,
        split: Split,
        centres: np.ndarray,
    ) -> np.ndarray:
        """The coefficients that fit each replica's training data best, (replica, parameter)."""
        values = starts
        # Gauss-Newton steps, as the likelihood is linearised in the parameters inside the tables.
        for _ in range(_MOST_STEPS):
            near = values
            likelihoods = self.likelihoods(self.linearised(sm, near), data, split)
            each = zip(likelihoods, centres, near, strict=True)
            values = np.array([minimum(found, self.priors, *rest) for found, *rest in each])
            moved = abs(values - near).max(axis=0)
            if all(moved[i] <= _LAST_STEP * np.ptp(nodes) for i, nodes, _ in self.table_parameters):
                break
        return values

    def follow(
        self,
        predictions: Linearised,
        starts: np.ndarray,
        data: np.ndarray,
        split: Split,
        centres: np.ndarray,
        searches: np.ndarray,
    ) -> tuple[np.ndarray, Response]:
        """Each replica's optimum, and how that moves with the predictions.

        It is the global one where `searches` is true, and otherwise the one below the start.
        """
        values = starts.copy()
        response = Response.zero(len(starts), self.priors.free.sum(), self.positions, data.shape[1])
        for replica, own in enumerate(self._projected(predictions, data, split)):
            likelihood = own.likelihood
            if not likelihood.is_finite:
                continue
            find = minimum if searches[replica] else nearest_minimum
            best = values[replica] = find(
                likelihood, self.priors, centres[replica], starts[replica]
            )
            steps = free_steps(Objective(likelihood, self.priors, centres[replica]), best)
            moves = steps @ likelihood.calculus.jacobian(best[None])[0]
            pull = (
                likelihood.calculus.values(best[None])[0] @ likelihood.precision - likelihood.pull
            )
            rows = slice(len(steps))
            response.shifts[replica, rows] = moves @ own.vectors
            response.weights[replica, rows] = moves @ own.weighted
            # At an optimum, the priors pull as hard as the data.
            response.prior_slopes[replica, rows] = -moves @ pull
            stiffness = np.eye(len(steps)) - moves @ likelihood.precision @ moves.T
            response.stiffness[replica, rows, rows] = stiffness
        return values, response

    def _projected(
        self, predictions: Linearised, data: np.ndarray, split: Split
    ) -> Iterator[_Projected]:
        chi2, split = self.chi2.restricted(self._sensitive, split)
        in_tables = ((parameter.parameter,) for parameter in self.table_parameters)
        monomials = (*self._kfactor.monomials, *in_tables)
        sensitive = np.flatnonzero(self._sensitive[self.positions])
        # The χ² is needed along each monomial or along each point, whichever are fewer.
        by_point = len(sensitive) < len(monomials)
        if by_point:
            vectors = 1.0 * (sensitive[:, None] == np.arange(len(self.positions)))
        residuals = data[:, self.positions] - predictions.sm + predictions.offset
        for replica, residual in enumerate(residuals):
            terms = self._kfactor.terms * predictions.sm[replica]
            terms = np.vstack([terms, predictions.slopes[replica]])
            if by_point:
                terms = terms[:, sensitive]
            else:
                vectors, terms = terms, np.eye(len(monomials))
            own = slice(replica, replica + 1) if len(split.weights) > 1 else slice(None)
            own_split = Split(split.weights[own], tuple(m[own] for m in split.inverses))
            weighted = chi2(vectors[None], own_split, np)[1][0]
            precision = weighted[:, sensitive] if by_point else weighted @ vectors.T
            shift = Polynomial(monomials, terms)
            yield _Projected(
                CoefficientLikelihood(shift, precision, weighted @ residual), vectors, weighted
            )
