"""Keeps each replica's coefficients at their optimum while its network trains."""

from dataclasses import dataclass

import numpy as np

from n3fit_simu.batched import backend
from n3fit_simu.batched.model import Replicas
from n3fit_simu.batched.predictor import AtCoefficients
from n3fit_simu.batched.response import Response
from n3fit_simu.batched.solver import Linearised, Solver
from n3fit_simu.batched.training import Probe

# The epochs that start with a search for the global minimum. Newton's method follows it between.
SEARCHES = (0, 1600, 6400, 25600)


@dataclass(frozen=True, eq=False)
class Tracker:
    solver: Solver
    # Stands in for the predictions of a replica that has not settled. The coefficients would make
    # up for its errors, and the PDF would then adapt to them.
    at_t0: Linearised

    def __call__(
        self,
        sm: AtCoefficients,
        near: np.ndarray,
        probe: Probe,
        replicas: Replicas,
        searches: np.ndarray,
    ) -> tuple[np.ndarray, Response]:
        """Return the best coefficients for the PDFs of `probe`, and how they follow the PDFs."""
        near, settled = near.astype(float), probe.is_settled
        own = self.solver.linearised(lambda values: sm(values).T, near)
        predictions = Linearised(
            *(
                np.where(settled.reshape(-1, *[1] * (mine.ndim - 1)), mine, of_t0)
                for mine, of_t0 in zip(own, self.at_t0, strict=True)
            )
        )
        inputs = (replicas.data, replicas.split, replicas.prior_centres)
        found = self.solver.follow(predictions, near, *inputs, searches)
        return backend.in_precision(found, probe.weights.dtype)
