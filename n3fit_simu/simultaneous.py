"""Fits PDFs and coefficients together on the batched engine."""

import functools
import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from n3fit_simu.batched.chi2 import Split
from n3fit_simu.batched.engine import Engine, Fitted, Problem
from n3fit_simu.batched.penalties import PERIOD
from n3fit_simu.batched.stopping import NEVER
from n3fit_simu.batched.training import Progress, select
from n3fit_simu.measurements import Draws
from n3fit_simu.problem import ProblemBuilder
from n3fit_simu.remote import RemoteEngine
from n3fit_simu.writer import FittedBatch, FittedReplica

log = logging.getLogger(__name__)

EngineMaker = Callable[[Problem], Engine | RemoteEngine]


class SimultaneousFit:
    def __init__(self, builder: ProblemBuilder, make_engine: EngineMaker = Engine):
        self.builder = builder
        self.engine = make_engine(builder.problem)
        # The host's initialisers and models keep global state.
        self._host_lock = threading.Lock()

    def __call__(
        self,
        draws: Draws,
        split: Split,
        report: Callable[[Progress], None],
        checkpoints: Path | None,
    ) -> FittedBatch:
        began = time.monotonic()
        with self._host_lock:
            weights, inputs = self.builder.replicas(draws, split)
        fitted = self.engine.fit(weights, inputs, report, checkpoints)
        if retrained := np.count_nonzero(fitted.model):
            log.info(f"{retrained} replicas finished their training on a more exact model.")

        model, coefficients = self.builder.exact_model, self.builder.coefficients
        weights = fitted.best.weights.astype(float)
        values = coefficients.priors.clip(model.coefficients(weights, inputs.starts))
        n_points = fitted.predictions.shape[1]

        def sm(at: np.ndarray) -> np.ndarray:
            if model.table_parameters:
                return model.sm_predictions(model.pdf(weights), at)[:n_points].T
            return fitted.predictions / (1 + self.builder.measurements.kfactor(values))

        excesses = coefficients.excesses(values, sm, draws, split)
        vetoes = coefficients.vetoes(values, excesses, self.engine.problem.optimiser.learning_rate)
        chi2 = self.builder.measurements.chi2_per_point(fitted.predictions, draws, split)
        replicas = [
            self._replica(
                select(fitted, index), values[index], chi2[index], vetoes[index], excesses[index]
            )
            for index in range(len(weights))
        ]
        pdf = self.builder.pdf_values(weights)
        return FittedBatch("batched", draws, pdf, replicas, time.monotonic() - began)

    def _replica(
        self, fitted: Fitted, values: np.ndarray, chi2: np.ndarray, veto: str | None, excess: float
    ) -> FittedReplica:
        architecture, best = self.builder.architecture, fitted.best
        layers, exponents = architecture.network.tensors(best.weights)
        if best.diverged:
            veto = "diverged"
        elif best.epoch == NEVER:
            veto = "positivity or threshold_chi2 never met"
        return FittedReplica(
            values,
            chi2,
            veto,
            best_epoch=int(best.stop_epoch if best.epoch == NEVER else best.epoch),
            stop_epoch=int(best.stop_epoch) + 1,
            preprocessing=architecture.preprocessing(exponents),
            log=self._log(fitted),
            save_weights=functools.partial(self._save, (layers, exponents)),
            notes={
                "excess_chi2": float(excess),
                "model": int(fitted.model),
                "approximation_error": float(fitted.error),
            },
        )

    def _log(self, fitted: Fitted) -> dict:
        history, side = fitted.progress.history, int(self.builder.measurements.validated)
        return {
            min(int(period + 1) * PERIOD, self.engine.problem.stopping.epochs): {
                "training_loss": history.training[period],
                "validation_loss": [history.watched[period]],
                "training_chi2s": {"total": history.chi2[period, 0]},
                "validation_chi2s": {"total": history.chi2[period, side]},
            }
            for period in np.flatnonzero(np.isfinite(history.training))
        }

    def _save(self, weights: tuple, path: Path) -> None:
        with self._host_lock:
            self.builder.architecture.files.write(path, weights)
