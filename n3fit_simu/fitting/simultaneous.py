"""Fits PDFs and coefficients together on the batched engine."""

import functools
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from n3fit_simu.batched.chi2 import Split
from n3fit_simu.batched.engine import Engine, Report
from n3fit_simu.batched.model import Replicas
from n3fit_simu.batched.penalties import PERIOD
from n3fit_simu.batched.progress import Level, Progress
from n3fit_simu.batched.seating import Queue
from n3fit_simu.batched.shared import Problem
from n3fit_simu.batched.stopping import NEVER
from n3fit_simu.batched.trees import select
from n3fit_simu.fitting.problem import ProblemBuilder
from n3fit_simu.fitting.remote import RemoteEngine
from n3fit_simu.fitting.writer import DIVERGED, NEVER_ACCEPTED, FittedBatch, FittedReplica
from n3fit_simu.model.coefficients import Outcome
from n3fit_simu.model.fitted_pdf import PDFValues
from n3fit_simu.model.measurements import Draws
from n3fit_simu.model.weights import HOST_LOCK

EngineMaker = Callable[[Problem], Engine | RemoteEngine]
# The final predictions take a pass through all tables, so finished replicas wait for this many, and
# for this part of the seats.
_LEAVING_TOGETHER, _VACANT_PART = 12, 0.2


class SimultaneousFit:
    def __init__(self, builder: ProblemBuilder, make_engine: EngineMaker = Engine):
        self.builder = builder
        self.engine = make_engine(builder.problem)

    def __call__(
        self, numbers: Sequence[int], n_seats: int, report: Report, checkpoints: Path | None
    ) -> Iterator[FittedBatch]:
        """Train `n_seats` of these replicas at a time, and yield them as they finish."""
        measurements, began = self.builder.measurements, time.monotonic()
        seated: dict[int, tuple[np.ndarray, ...]] = {}

        def inputs(places: range) -> tuple[np.ndarray, Replicas]:
            draws = measurements.draw([numbers[place] for place in places])
            split = measurements.split(draws, self.engine.problem.dtype)
            with HOST_LOCK:
                weights, replicas = self.builder.replicas(draws, split)
            each = zip(draws.data, draws.masks, replicas.starts, strict=True)
            seated.update(zip(places, each, strict=True))
            return weights, replicas

        together = max(_LEAVING_TOGETHER, int(_VACANT_PART * n_seats))
        queue = Queue(inputs, len(numbers), n_seats, together)
        for places, fitted, split in self.engine.stream(queue, report, checkpoints):
            data, masks, starts = map(np.array, zip(*map(seated.pop, places), strict=True))
            draws = Draws([numbers[place] for place in places], data, masks)
            pdf, replicas = self._results(fitted, draws, split, starts)
            del split  # It would stay in memory while the others train.
            yield FittedBatch("batched", draws, pdf, replicas, time.monotonic() - began)
            began = time.monotonic()

    def _results(
        self, fitted: Progress, draws: Draws, split: Split, starts: np.ndarray
    ) -> tuple[PDFValues, list[FittedReplica]]:
        measurements = self.builder.measurements
        model, coefficients = self.builder.exact_model, self.builder.coefficients
        weights = fitted.state.best.weights.astype(float)
        with np.errstate(all="ignore"):
            pdf = self.builder.normalised(weights)
            rows = model.data(self.builder.on_grid(pdf))

            def sm(at: np.ndarray) -> np.ndarray:
                return rows(at).T

            trained = model.coefficients(weights, starts)
            step = self.engine.problem.optimiser.learning_rate
            outcomes = coefficients.after_training(trained, sm, draws, split, step)
            chi2 = measurements.chi2_per_point(coefficients.predictions(sm, outcomes), draws, split)
        replicas = [
            self._replica(select(fitted, index), outcome, chi2[index])
            for index, outcome in enumerate(outcomes)
        ]
        return self.builder.in_fk_basis(pdf), replicas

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
