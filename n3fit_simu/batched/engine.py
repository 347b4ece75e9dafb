"""Fits a batch of replicas, and holds every approximation to the exact model."""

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
            if (failed := np.flatnonzero(fitted.error > 1)).size:
                again = self._fit_on(
                    level, *select((weights, replicas), failed), report, checkpoints
                )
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

        progress = trainer.train(progress, replicas, save_and_report)
        best = progress.state.best
        predictions, error = self._check(self.problem.models[level], best, replicas.starts)
        return Fitted(best, predictions, np.full(len(weights), level), error, progress.history)

    def _check(self, model: Model, best: Best, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The exact predictions, and each replica's largest error as a part of what is allowed."""
        problem, weights = self.problem, best.weights.astype(float)
        exact_model, n_data = problem.models[-1], len(problem.uncertainties)
        exact = exact_model.predictions(weights, starts)
        if model is exact_model:
            return exact[:n_data].T, np.zeros(len(weights))
        deviation = abs(model.predictions(weights, starts) - exact)[:n_data].T
        allowed = np.minimum(
            OF_UNCERTAINTY * problem.uncertainties, OF_VALUE * abs(exact[:n_data].T)
        )
        error = (deviation / np.maximum(allowed, 1e-300)).max(axis=1)
        positivity = exact_model.penalties(exact[n_data:], 0, np)[0].max(axis=0, initial=-np.inf)
        # A replica must not owe its acceptance to the approximation.
        error[(best.epoch != NEVER) & (positivity >= problem.stopping.threshold_positivity)] = (
            np.inf
        )
        return exact[:n_data].T, error
