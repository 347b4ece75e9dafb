"""Fits a batch of replicas, and holds every approximation to the exact model.

Every hundred epochs, each replica's approximate predictions are shifted onto its exact ones. What
is left is only the change of the error since then, tens of times less than the error itself.
"""

import functools
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np

from n3fit_simu.batched.model import Losses, Model, Replicas
from n3fit_simu.batched.optimisers import Optimiser
from n3fit_simu.batched.stopping import NEVER, Best, Stopping
from n3fit_simu.batched.training import Progress, Trainer, merged, select
from validphys_simu.files import written_whole

# An approximate prediction may be off by this part of the data's uncertainty, and of its value.
OF_UNCERTAINTY, OF_VALUE = 1e-3, 1e-4
_CHECKPOINT_SECONDS = 30


def allowed_errors(predictions: np.ndarray, uncertainties: np.ndarray) -> np.ndarray:
    return np.minimum(OF_UNCERTAINTY * uncertainties, OF_VALUE * abs(predictions) + 1e-30)


class Problem(NamedTuple):
    """All that the replicas of a fit share."""

    models: tuple[Model, ...]  # the quickest first, the exact one last
    optimiser: Optimiser
    stopping: Stopping
    uncertainties: np.ndarray  # (data point,)
    dtype: str


class Fitted(NamedTuple):
    """Each array starts with the replica axis."""

    best: Best
    predictions: np.ndarray  # (replica, data point), from the exact model in double precision
    model: np.ndarray  # the place in `Problem.models` of the one that trained the replica
    error: np.ndarray  # of that model, as a part of what is allowed
    history: Losses  # (replica, hundred epochs, ...), NaN once a replica has stopped


class Engine:
    """Several threads may share one."""

    def __init__(self, problem: Problem):
        self.problem = problem
        shared = (problem.optimiser, problem.stopping, problem.dtype)
        # Most fits never train on the exact model, whose tables then stay off the device.
        self._trainer = functools.cache(lambda level: Trainer(problem.models[level], *shared))
        self._lock = threading.Lock()

    def fit(
        self,
        weights: np.ndarray,
        replicas: Replicas,
        report: Callable[[Progress], None] = lambda progress: None,
        checkpoints: Path | None = None,
    ) -> Fitted:
        """A replica whose model proves too coarse for it is trained again on the next one.

        Training goes on from the files in the folder `checkpoints`, and updates them.
        """
        fitted = self._fit_on(0, weights, replicas, report, checkpoints)
        for level in range(1, len(self.problem.models)):
            # One that was never accepted is vetoed, however it was trained.
            matters = (fitted.best.epoch != NEVER) | fitted.best.diverged
            if (failed := np.flatnonzero(matters & (fitted.error > 1))).size:
                own = select(replicas, failed)
                again = self._fit_on(level, weights[failed], own, report, checkpoints)
                fitted = merged(fitted, again, failed)
        return fitted

    def _fit_on(
        self,
        level: int,
        weights: np.ndarray,
        replicas: Replicas,
        report: Callable[[Progress], None],
        checkpoints: Path | None,
    ) -> Fitted:
        with self._lock:
            trainer = self._trainer(level)
        path = checkpoints and checkpoints / f"model_{level}"
        progress = joblib.load(path) if path and path.exists() else trainer.start(weights)
        saved_at = time.monotonic()

        def save_and_report(progress: Progress) -> None:
            nonlocal saved_at
            is_last = np.all(progress.state.best.stop_epoch != NEVER)
            if path and (is_last or time.monotonic() > saved_at + _CHECKPOINT_SECONDS):
                with written_whole(path) as draft:
                    joblib.dump(progress, draft)
                saved_at = time.monotonic()
            report(progress)

        model, exact_model = self.problem.models[level], self.problem.models[-1]

        def offsets(weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
            errors = self._errors(model, weights, starts, self.problem.dtype)[1]
            return self._offsets(errors)[:, model.chi2.order] / model.chi2.unit

        corrected = None if model is exact_model else offsets
        progress = trainer.train(progress, replicas, save_and_report, corrected)
        predictions, error = self._check(model, progress, replicas.starts)
        levels = np.full(len(weights), level)
        return Fitted(progress.state.best, predictions, levels, error, progress.history)

    def _errors(
        self, model: Model, weights: np.ndarray, starts: np.ndarray, dtype: str
    ) -> tuple[np.ndarray, np.ndarray]:
        """The exact predictions (row, replica), and what the model lacks (replica, data point)."""
        exact_model, n_data = self.problem.models[-1], len(self.problem.uncertainties)
        with np.errstate(all="ignore"):
            exact = exact_model.predictions(weights.astype(dtype), starts, dtype=dtype)
            rough = exact
            if model is not exact_model:
                rough = model.predictions(weights.astype(dtype), starts, dtype=dtype)
            return exact, (exact - rough)[:n_data].T

    def _offsets(self, errors: np.ndarray) -> np.ndarray:
        """A PDF that is far from the data moves quickly, and a large offset is soon wrong."""
        return np.clip(
            np.nan_to_num(errors), -self.problem.uncertainties, self.problem.uncertainties
        )

    def _check(
        self, model: Model, progress: Progress, starts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The exact predictions, and each replica's largest error as a part of what is allowed."""
        problem, best = self.problem, progress.state.best
        exact_model, n_data = problem.models[-1], len(problem.uncertainties)
        exact, errors = self._errors(model, best.weights, starts, "float64")
        predictions = exact[:n_data].T
        if model is exact_model:
            return predictions, np.zeros(len(starts))
        errors -= self._offsets(self._errors(model, progress.anchors, starts, "float64")[1])
        error = (abs(errors) / allowed_errors(predictions, problem.uncertainties)).max(axis=1)
        # A replica must owe neither its acceptance nor its divergence to the approximation.
        positivity = exact_model.penalties(exact[n_data:], 0, np)[0].max(axis=0, initial=-np.inf)
        negative = (best.epoch != NEVER) & (positivity >= problem.stopping.threshold_positivity)
        error[negative | best.diverged] = np.inf
        return predictions, error
