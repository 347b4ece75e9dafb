"""The fitted coefficients apart from their training: starts, scales, and whether they arrived."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from validphys.core import PDF

from n3fit_simu.batched.chi2 import Split
from n3fit_simu.convergence import allowed_shortfall, shortfall
from n3fit_simu.marginal import Marginal
from n3fit_simu.measurements import Draws, Measurements
from n3fit_simu.theories import FrozenPredictions, Theories
from validphys_simu.inference.directions import find_directions
from validphys_simu.inference.likelihood import CoefficientLikelihood
from validphys_simu.inference.minimum import minimum
from validphys_simu.inference.priors import Priors
from validphys_simu.inference.scaling import combination_scaling
from validphys_simu.inference.starts import starting_values, typical_start
from validphys_simu.parameters import Analytic
from validphys_simu.polynomial import Polynomial
from validphys_simu.record import update_record

log = logging.getLogger(__name__)

_MOST_STEPS, _LAST_STEP = 20, 1e-7  # the step as a part of the range of the tables

# Coefficients (replica, parameter) → SM predictions (replica, point), at each replica's PDF.
# They vary only with the parameters inside the tables.
SMPredictions = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Coefficients:
    measurements: Measurements
    priors: Priors
    theories: Theories
    t0_set: PDF
    analytic_pdf: PDF | None
    logs_analytic: bool
    automatic_scales: bool
    seed: int

    def __len__(self) -> int:
        return len(self.priors.names)

    @cached_property
    def _typical(self) -> np.ndarray:
        return np.array([[typical_start(parameter)[0] for parameter in self.priors.parameters]])

    @cached_property
    def central_likelihood(self) -> CoefficientLikelihood:
        """Of all the central data, at the t0 PDF."""
        data = self.measurements
        sm: SMPredictions = lambda _: data.t0_predictions[None]  # noqa: E731
        if self.theories.table_parameters:
            sm = self.theories.predictions(data.datasets, self.t0_set, central_only=True)
        return next(self.likelihoods(sm, self._typical, data.central[None], data.whole_split))

    @cached_property
    def marginal(self) -> Marginal:
        return Marginal(self.measurements, self.priors)

    @cached_property
    def matrix(self) -> np.ndarray:
        """(parameter, weight), of the combination layer."""
        if not self.priors.free.any():
            return np.zeros((len(self), len(self)))
        scaling = combination_scaling(self.central_likelihood, self.priors, self.automatic_scales)
        if scaling.overruled:
            log.warning(
                "With the scales asked for, some combination of the parameters would train too "
                "slowly or too coarsely, so they are adjusted by the Fisher information."
            )
        return scaling.matrix

    def record_directions(self, fit_folder: Path) -> None:
        """Store the flat and weak directions, which decide what the bounds may claim."""
        if self.priors.free.any():
            directions = find_directions(self.central_likelihood, self.priors)
            update_record(fit_folder, directions=list(map(asdict, directions)))

    def prior_centres(self, draws: Draws) -> np.ndarray:
        seed = self.measurements.rules.mcseed
        if seed is None:
            return np.tile(self.priors.mean, (len(draws.numbers), 1))
        return self.priors.centres(draws.numbers, seed)

    def starts(self, draws: Draws, split: Split) -> np.ndarray:
        """(replica, parameter)."""
        analytic = None
        is_analytic = [isinstance(p.initialisation, Analytic) for p in self.priors.parameters]
        if self and (self.logs_analytic or any(is_analytic)):
            sm = self._analytic_predictions(draws)
            analytic = self.optima(sm, draws, split)
            if self.logs_analytic:
                self._log_solutions(analytic, sm, draws, split)
        return starting_values(self.priors, draws.numbers, self.seed, analytic)

    def optima(self, sm: SMPredictions, draws: Draws, split: Split) -> np.ndarray:
        """The coefficients that fit each replica's training data best, (replica, parameter)."""
        values, centres = (
            self._typical.repeat(len(draws.numbers), axis=0),
            self.prior_centres(draws),
        )
        in_tables = self.theories.table_parameters
        # Gauss-Newton steps, as the likelihood is linearised in the parameters inside the tables.
        for _ in range(_MOST_STEPS):
            near = values
            each = zip(self.likelihoods(sm, near, draws.data, split), centres, near, strict=True)
            values = np.array([minimum(found, self.priors, *rest) for found, *rest in each])
            moved = abs(values - near).max(axis=0)
            if all(moved[index] <= _LAST_STEP * np.ptp(nodes) for index, nodes, _ in in_tables):
                break
        return values

    def excesses(
        self, values: np.ndarray, sm: SMPredictions, draws: Draws, split: Split
    ) -> np.ndarray:
        """How far each replica is from the best that its PDF allows, in its training χ²."""
        if not self.priors.free.any():
            return np.zeros(len(values))
        likelihoods = self.likelihoods(sm, values, draws.data, split)
        each = zip(likelihoods, values, self.prior_centres(draws), strict=True)
        return np.array([shortfall(found, self.priors, *rest) for found, *rest in each])

    def vetoes(self, values: np.ndarray, excesses: np.ndarray, step: float) -> list[str | None]:
        """Why a replica must not count. `step` is about how far a weight moves in an epoch."""
        if not self:
            return [None] * len(values)
        broken = self.priors.vetoed(values, resolution=3 * step * abs(self.matrix).sum(axis=1))
        allowed = allowed_shortfall(self.priors.free.sum())
        return [
            "constraints" if breaks else None if above <= allowed else "coefficients not converged"
            for breaks, above in zip(broken, excesses, strict=True)
        ]

    def predictions(self, sm: SMPredictions, values: np.ndarray) -> np.ndarray:
        return sm(values) * (1 + self.measurements.kfactor(values))

    def likelihoods(
        self, sm: SMPredictions, near: np.ndarray, data: np.ndarray, split: Split
    ) -> Iterator[CoefficientLikelihood]:
        """Each replica's training χ² in c. It is exact in K, and linear in the parameters inside
        the tables around `near`."""
        measured, kfactor = self.measurements, self.measurements.kfactor
        base, slopes = sm(near), self._table_slopes(sm, near)
        in_tables = [parameter.parameter for parameter in self.theories.table_parameters]
        monomials = (*kfactor.monomials, *((index,) for index in in_tables))
        for replica, own_data in enumerate(data):
            terms = np.vstack([kfactor.terms * base[replica], slopes[replica]])
            residual = own_data - base[replica] + near[replica, in_tables] @ slopes[replica]
            # The χ² is needed along each monomial or along each point, whichever are fewer.
            points = np.flatnonzero(terms.any(axis=0))
            if len(points) < len(monomials):
                vectors, terms = (
                    1.0 * (points[:, None] == np.arange(len(residual))),
                    terms[:, points],
                )
            else:
                vectors, terms = terms, np.eye(len(monomials))
            own = Split(split.weights[[replica]], tuple(m[[replica]] for m in split.inverses))
            vectors = measured.in_chi2_units(vectors)
            weighted = measured.chi2(vectors[None], own, np)[1][0]
            pull = weighted @ measured.in_chi2_units(residual)
            yield CoefficientLikelihood(Polynomial(monomials, terms), weighted @ vectors.T, pull)

    def _table_slopes(self, sm: SMPredictions, near: np.ndarray) -> np.ndarray:
        """∂T/∂c for the parameters inside the tables, (replica, parameter, point)."""
        slopes = np.zeros(
            (len(near), len(self.theories.table_parameters), len(self.measurements.central))
        )
        for row, (index, values, _) in enumerate(self.theories.table_parameters):
            step = 1e-3 * np.ptp(values) * np.eye(len(self))[index]
            change = self.predictions(sm, near + step) - self.predictions(sm, near - step)
            slopes[:, row] = change / (2 * step[index])
        return slopes

    @cached_property
    def _analytic_members(self) -> FrozenPredictions:
        return self.theories.predictions(
            self.measurements.datasets,
            self.analytic_pdf or self.t0_set,
            central_only=not self.analytic_pdf,
        )

    def _analytic_predictions(self, draws: Draws) -> SMPredictions:
        """Replica N takes member N of a Monte Carlo set. Other sets, or none, have no replicas."""
        members, pdf = self._analytic_members, self.analytic_pdf
        if pdf is None or len(pdf) == 1 or pdf.error_type != "replicas":
            return members.of_members([0] * len(draws.numbers))
        # A start need not be unique, so spare replicas go round the set again.
        return members.of_members([(number - 1) % (len(pdf) - 1) + 1 for number in draws.numbers])

    def _log_solutions(
        self, values: np.ndarray, sm: SMPredictions, draws: Draws, split: Split
    ) -> None:
        chi2 = self.measurements.chi2_per_point(self.predictions(sm, values), draws, split)[:, 0]
        for number, row, per_point in zip(draws.numbers, values, chi2, strict=True):
            solution = ", ".join(
                f"{n} = {v:.4g}" for n, v in zip(self.priors.names, row, strict=True)
            )
            log.info(f"Replica {number}, analytic solution: {solution}; χ²/N = {per_point:.3f}")
