"""Keeps each replica's coefficients at their optimum while its network trains."""

from dataclasses import dataclass

import numpy as np

from n3fit_simu.batched.model import Model, Replicas
from n3fit_simu.batched.penalties import PERIOD
from n3fit_simu.batched.response import Response
from n3fit_simu.batched.solver import Linearised, Solver
from n3fit_simu.batched.stopping import NEVER
from n3fit_simu.batched.training import State

# Above this χ² per point, a PDF says nothing of the coefficients. They would make up for its
# errors, and the PDF would then adapt to them.
_SETTLED_CHI2 = 5.0
# The periods that start with a search for the global minimum. Newton's method follows it between.
_SEARCHES = (0, 16, 64, 256)


@dataclass(frozen=True, eq=False)
class Tracker:
    solver: Solver
    at_t0: Linearised  # stands in for the predictions of a replica that has not settled

    def __call__(
        self, model: Model, state: State, replicas: Replicas
    ) -> tuple[np.ndarray, Response]:
        """The weights with their best coefficients, and how those follow the PDFs.

        The last weights of a replica are the changes of its coefficients since the start.
        """
        step, weights, _ = state.point
        near = model.coefficients(weights.astype(float), replicas.starts)
        settled = (step > 0) & (state.losses.chi2[:, 0] < _SETTLED_CHI2)
        with np.errstate(all="ignore"):
            sm = model.sm_predictions(model.pdf(weights))
            own = self.solver.linearised(lambda values: sm(values).T, near)
        predictions = Linearised(
            *(
                np.where(settled.reshape(-1, *[1] * (mine.ndim - 1)), mine, of_t0)
                for mine, of_t0 in zip(own, self.at_t0, strict=True)
            )
        )
        # The solver passes over what is not finite, and a stopped replica needs no solution.
        predictions.sm[state.best.stop_epoch != NEVER] = np.nan
        inputs = (replicas.data, replicas.split, replicas.prior_centres)
        searches = np.isin(step // PERIOD, _SEARCHES)
        values, response = self.solver.follow(predictions, near, *inputs, searches)
        return np.hstack(
            [weights[:, : model.network.n_weights], values - replicas.starts]
        ), response
