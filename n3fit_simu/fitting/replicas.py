"""Fits a job's replicas on the batched engine, batch by batch, and writes them."""

import contextlib
import functools
import shutil
import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
from threadpoolctl import threadpool_limits

from n3fit_simu.batched import backend, saved
from n3fit_simu.batched.engine import Engine
from n3fit_simu.batched.progress import Progress
from n3fit_simu.batched.shared import Problem
from n3fit_simu.batched.stopping import NEVER
from n3fit_simu.fitting import batches, cluster
from n3fit_simu.fitting.fixed_pdf import FixedPDFFit
from n3fit_simu.fitting.problem import ProblemBuilder
from n3fit_simu.fitting.remote import RemoteEngine
from n3fit_simu.fitting.simultaneous import EngineMaker, SimultaneousFit
from n3fit_simu.fitting.writer import Writer
from n3fit_simu.model.weights import HOST_LOCK
from validphys_simu.io import layout
from validphys_simu.io.errors import InputError
from validphys_simu.io.files import pickle_whole
from validphys_simu.io.progress import progress
from validphys_simu.lhapdf.sets import FolderPDF
from validphys_simu.results import provenance
from validphys_simu.runcard import FitCard

Fit = FixedPDFFit | SimultaneousFit


@dataclass(frozen=True, eq=False)
class BatchedFit:
    card: FitCard
    builder: ProblemBuilder
    writer: Writer
    frozen_pdf: FolderPDF | None

    def perform(self, replicas: Sequence[int], remote: cluster.Workers | None = None) -> None:
        """Fit and write those of the replicas that the folder does not yet have."""
        folder, architecture = self.writer.fit_folder, self.builder.architecture
        provenance.record_engine(folder, "batched")
        split = self.builder.measurements.whole_split
        size = sum(array.nbytes for array in keras.tree.flatten(split))
        architecture.require_weights(replicas)
        with contextlib.ExitStack() as stack:
            make_engine: EngineMaker = Engine
            if remote:
                scratch = tempfile.TemporaryDirectory(prefix=".problem-", dir=folder)
                make_engine = functools.partial(
                    _remote_engine, remote, stack.enter_context(scratch)
                )
                workers, accelerated = remote.threads, False
            else:
                accelerated = backend.has_accelerator()
                workers = 1 if accelerated else batches.usable_cores(self.card.maxcores)

            def make_fit(builder: ProblemBuilder) -> Fit:
                if self.card.fixed_pdf_fit:
                    q0 = self.writer.theory["Q0"]
                    return FixedPDFFit(builder, self.frozen_pdf, q0, make_engine)
                return SimultaneousFit(builder, make_engine)

            self.builder.coefficients.record_directions(folder)
            n_seats = batches.batch_limit(workers, size, accelerated)
            groups = architecture.groups(replicas)
            # A remote worker cannot refill its batch, and small ones share out the trials evenly.
            limit = n_seats if remote or groups[1:] else len(replicas)
            share = max(workers // len(groups), 1)
            divided = [batch for group in groups for batch in batches.divide(group, share, limit)]
            fits = _FitsByTrial(self.builder, make_fit)
            # A resumed batch passes over any replica that it had written, and that is now gone.
            while plan := batches.remaining(folder, divided):
                # Building the tables is slow, and can be interrupted only in this thread.
                fits.of_replica(plan[0].numbers[0])
                _fit_batches(fits, self.writer, plan, n_seats, workers, remote)

    def save_problem(self, replicas: Sequence[int], folder: Path) -> None:
        """Fill a folder for `python -m n3fit_simu.batched`."""
        if len(self.builder.architecture.groups(replicas)) > 1:
            raise InputError(
                "--save-problem holds one network, and 'trial_specs' gives these replicas several. "
                "Leave out -r."
            )
        builder = self.builder.of_replica(replicas[0])
        draws = builder.measurements.draw(list(replicas))
        saved.save_replicas(folder, *builder.replicas(draws, builder.measurements.split(draws)))
        pickle_whole(folder / saved.PROBLEM_FILE, builder.problem)


def _remote_engine(workers: cluster.Workers, scratch: str, problem: Problem) -> RemoteEngine:
    """Return an engine with a file of its own, as workers may still read another trial's."""
    return RemoteEngine(workers, Path(tempfile.mkdtemp(dir=scratch), saved.PROBLEM_FILE), problem)


class _FitsByTrial:
    """Makes each trial's fit when its first batch begins.

    Batches come trial by trial, and each engine copies the tables, so only the latest is kept.
    """

    def __init__(self, builder: ProblemBuilder, make_fit: Callable[[ProblemBuilder], Fit]):
        self._builder, self._make_fit = builder, make_fit
        self._latest: tuple[Fit, ProblemBuilder] | None = None

    def of_replica(self, number: int) -> tuple[Fit, ProblemBuilder]:
        with HOST_LOCK:
            own = self._builder.of_replica(number)
            if not self._latest or self._latest[1].architecture is not own.architecture:
                self._latest = self._make_fit(own), own
            return self._latest


def _fit_batches(
    fits: _FitsByTrial,
    writer: Writer,
    plan: list[batches.Batch],
    n_seats: int,
    workers: int,
    remote: cluster.Workers | None,
) -> None:
    aborted, shown = threading.Event(), {numbers[0]: 0.0 for numbers, _ in plan}

    def fit_batch(batch: batches.Batch) -> None:
        numbers, checkpoints = batch
        n_written = len(numbers) - len(layout.unfinished(writer.fit_folder, numbers))

        def show(done: float) -> None:
            if aborted.is_set():
                raise InterruptedError
            shown[numbers[0]] = np.clip(n_written + done, shown[numbers[0]], len(numbers))
            advance(sum(shown.values()) / total)

        def report(latest: Progress) -> None:
            stopped = latest.state.best.stop_epoch != NEVER
            done = latest.state.point.step / builder.stopping.epochs
            # A stopped replica may yet go on with a finer model.
            show(np.where(stopped, 0.98, 0.98 * done).sum())

        show(0)
        fit, builder = fits.of_replica(numbers[0])
        batch.begin()
        for finished in fit(numbers, n_seats, report, checkpoints):
            writer.write(finished)
            n_written += len(finished.replicas)
            show(0)
        shutil.rmtree(checkpoints, ignore_errors=True)

    def abort() -> None:
        aborted.set()
        if remote:
            remote.client.close()

    total = sum(len(batch.numbers) for batch in plan)
    with progress(f"Fitting {total} replicas") as advance, threadpool_limits(1):
        batches.run_all(fit_batch, plan, workers, abort)
