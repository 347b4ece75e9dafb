"""Fits PDFs and coefficients together on the batched engine."""

import functools
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from n3fit_simu.batched.engine import Engine
from n3fit_simu.batched.penalties import PERIOD
from n3fit_simu.batched.progress import Level, Progress
from n3fit_simu.batched.shared import Problem
from n3fit_simu.batched.stopping import NEVER
from n3fit_simu.batched.trees import select
from n3fit_simu.fitting.problem import ProblemBuilder
from n3fit_simu.fitting.remote import RemoteEngine
from n3fit_simu.fitting.writer import DIVERGED, NEVER_ACCEPTED, FittedBatch, FittedReplica
from n3fit_simu.model.coefficients import Outcome
from n3fit_simu.model.weights import HOST_LOCK

EngineMaker = Callable[[Problem], Engine | RemoteEngine]


class SimultaneousFit:
    def __init__(self, builder: ProblemBuilder, make_engine: EngineMaker = Engine):
        self.builder = builder
        self.engine = make_engine(builder.problem)

    def __call__(
        self, numbers: Sequence[int], report: Callable[[Progress], None], checkpoints: Path | None
    ) -> FittedBatch:
        began, measurements = time.monotonic(), self.builder.measurements
        draws = measurements.draw(numbers)
        split = measurements.split(draws, self.engine.problem.dtype)
        with HOST_LOCK:
            weights, inputs = self.builder.replicas(draws, split)
        fitted = self.engine.fit(weights, inputs, report, checkpoints)

        model, coefficients = self.builder.exact_model, self.builder.coefficients
        weights = fitted.state.best.weights.astype(float)
        with np.errstate(all="ignore"):
            pdf = self.builder.normalised(weights)
            rows = model.data(self.builder.on_grid(pdf))

            def sm(at: np.ndarray) -> np.ndarray:
                return rows(at).T

            trained = model.coefficients(weights, inputs.starts)
            step = self.engine.problem.optimiser.learning_rate
            outcomes = coefficients.after_training(trained, sm, draws, split, step)
            chi2 = measurements.chi2_per_point(coefficients.predictions(sm, outcomes), draws, split)
        replicas = [
            self._replica(select(fitted, index), outcome, chi2[index])
            for index, outcome in enumerate(outcomes)
        ]
        values = self.builder.in_fk_basis(pdf)
        return FittedBatch("batched", draws, values, replicas, time.monotonic() - began)

    def _replica(self, fitted: Progress, outcome: Outcome, chi2: np.ndarray) -> FittedReplica:
        architecture, best, veto = self.builder.architecture, fitted.state.best, outcome.veto
        layers, exponents = architecture.network.tensors(best.weights)
        if best.diverged:
            veto = DIVERGED
        elif best.epoch == NEVER:
            veto = NEVER_ACCEPTED
        return FittedReplica(
            outcome.values,
            chi2,
            veto,
            best_epoch=int(best.stop_epoch if best.epoch == NEVER else best.epoch),
            stop_epoch=int(best.stop_epoch) + 1,
            preprocessing=architecture.preprocessing(exponents),
            log=self._log(fitted),
            save_weights=functools.partial(architecture.files.write, weights=(layers, exponents)),
            hyperparameters=architecture.hyperparameters,
            notes={
                **outcome.notes,
                "periods": {level.name.lower(): int(fitted.periods[level]) for level in Level},
            },
        )

    def _log(self, fitted: Progress) -> dict:
        history, side = fitted.history, int(self.builder.measurements.validated)
        return {
            min(int(period + 1) * PERIOD, self.engine.problem.stopping.epochs): {
                "training_loss": history.training[period],
                "validation_loss": [history.watched[period]],
                "training_chi2s": {"total": history.chi2[period, 0]},
                "validation_chi2s": {"total": history.chi2[period, side]},
            }
            for period in np.flatnonzero(np.isfinite(history.training))
        }
