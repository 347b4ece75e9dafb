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

import numpy as np

from n3fit_simu.batched.backend import in_precision
from n3fit_simu.batched.checkpoints import load_checkpoint, save_checkpoint
from n3fit_simu.batched.model import Model, Replicas
from n3fit_simu.batched.optimisers import Optimiser
from n3fit_simu.batched.stopping import NEVER, Best, Stopping
from n3fit_simu.batched.tracking import Tracker
from n3fit_simu.batched.training import Progress, Trainer, merged, select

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
    tracker: Tracker | None  # None if the coefficients are trained, or none is free


class Fitted(NamedTuple):
    """Each array starts with the replica axis."""

    progress: Progress
    predictions: np.ndarray  # (replica, data point), from the exact model in double precision
    model: np.ndarray  # the place in `Problem.models` of the one that trained the replica
    error: np.ndarray  # of that model, as a part of what is allowed

    @property
    def best(self) -> Best:
        return self.progress.state.best


class Engine:
    """Several threads may share one."""

    def __init__(self, problem: Problem):
        self.problem = problem
        self._trainers: dict[int, Trainer] = {}
        self._lock = threading.Lock()

    def fit(
        self,
        weights: np.ndarray,
        replicas: Replicas,
        report: Callable[[Progress], None] = lambda progress: None,
        checkpoints: Path | None = None,
    ) -> Fitted:
        """A replica whose model proves too coarse for it goes back to before its best epoch, and
        trains on from there with the next model.

        Training goes on from the files in the folder `checkpoints`, and updates them.
        """
        start = self._trainer(0).start(weights)
        fitted = self._fit_on(0, start, replicas, report, checkpoints)
        for level in range(1, len(self.problem.models)):
            # One that was never accepted is vetoed, however it was trained.
            matters = (fitted.best.epoch != NEVER) | fitted.best.diverged
            if (failed := matters & (fitted.error > 1)).any():
                start, own = select((fitted.progress, replicas), failed)
                again = self._fit_on(level, start.rewound(), own, report, checkpoints)
                fitted = merged(fitted, again, failed)
        return fitted

    def _trainer(self, level: int) -> Trainer:
        # Most fits never train on the exact model, whose tables then stay off the device.
        with self._lock:
            if level not in self._trainers:
                models, optimiser, stopping, _, dtype, _ = self.problem
                self._trainers[level] = Trainer(models[level], optimiser, stopping, dtype)
            return self._trainers[level]

    def _fit_on(
        self,
        level: int,
        start: Progress,
        replicas: Replicas,
        report: Callable[[Progress], None],
        checkpoints: Path | None,
    ) -> Fitted:
        path = checkpoints and checkpoints / f"model_{level}.npz"
        progress = load_checkpoint(path, start) if path else start
        saved_at = time.monotonic()

        def save_and_report(progress: Progress) -> None:
            nonlocal saved_at
            is_last = np.all(progress.state.best.stop_epoch != NEVER)
            if path and (is_last or time.monotonic() > saved_at + _CHECKPOINT_SECONDS):
                save_checkpoint(path, progress)
                saved_at = time.monotonic()
            report(progress)

        model, exact_model = self.problem.models[level], self.problem.models[-1]

        in_training = in_precision((exact_model, model), self.problem.dtype)

        def offsets(weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
            shifts = self._offsets(*in_training, weights, starts.astype(weights.dtype))
            return shifts[:, model.chi2.order] / model.chi2.unit

        corrected = None if model is exact_model else offsets
        tracker = self.problem.tracker
        solve = functools.partial(tracker, in_training[1]) if tracker else None
        progress = self._trainer(level).train(progress, replicas, save_and_report, corrected, solve)
        with np.errstate(all="ignore"):
            predictions, error = self._check(model, progress, replicas.starts)
        return Fitted(progress, predictions, np.full(len(error), level), error)

    def _offsets(self, exact: Model, model: Model, *inputs: np.ndarray) -> np.ndarray:
        """What the model's predictions lack, (replica, data point)."""
        limit = self.problem.uncertainties
        with np.errstate(all="ignore"):
            errors = (exact.predictions(*inputs) - model.predictions(*inputs))[: len(limit)].T
        # A PDF that is far from the data moves quickly, so a large offset would soon be wrong.
        return np.clip(np.nan_to_num(errors), -limit, limit)

    def _check(
        self, model: Model, progress: Progress, starts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The exact predictions, and each replica's largest error as a part of what is allowed."""
        problem, best = self.problem, progress.state.best
        exact_model, n_data = problem.models[-1], len(problem.uncertainties)
        weights = best.weights.astype(float)
        exact = exact_model.predictions(weights, starts)
        predictions = exact[:n_data].T
        if model is exact_model:
            return predictions, np.zeros(len(starts))
        offsets = self._offsets(exact_model, model, progress.anchor.weights.astype(float), starts)
        errors = model.predictions(weights, starts)[:n_data].T + offsets - predictions
        error = (abs(errors) / allowed_errors(predictions, problem.uncertainties)).max(axis=1)
        # A replica must owe neither its acceptance nor its divergence to the approximation.
        positivity = exact_model.penalties(exact[n_data:], 0 * best.epoch, np)[0].max(
            axis=0, initial=-np.inf
        )
        negative = (best.epoch != NEVER) & (positivity >= problem.stopping.threshold_positivity)
        error[negative | best.diverged] = np.inf
        return predictions, error
