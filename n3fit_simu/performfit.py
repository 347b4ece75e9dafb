"""The hook: a provider that takes the place of the host's `performfit`, on the batched engine."""

import contextlib
import functools
import shutil
import tempfile
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import keras
import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm
from validphys.core import PDF

from n3fit_simu import batches, cluster, provenance
from n3fit_simu.architecture import Architecture
from n3fit_simu.batched import backend, saved
from n3fit_simu.batched.engine import Engine, Problem
from n3fit_simu.batched.stopping import NEVER
from n3fit_simu.batched.training import Progress
from n3fit_simu.coefficients import Coefficients
from n3fit_simu.fixed_pdf import FixedPDFFit
from n3fit_simu.measurements import Measurements
from n3fit_simu.problem import ProblemBuilder
from n3fit_simu.remote import RemoteEngine
from n3fit_simu.simultaneous import EngineMaker, SimultaneousFit
from n3fit_simu.weights import HOST_LOCK
from n3fit_simu.writer import Writer
from validphys_simu.errors import InputError

Fit = FixedPDFFit | SimultaneousFit


def simu_builder(
    n3fit_checks_action: None,
    simu_measurements: Measurements,
    simu_coefficients: Coefficients,
    simu_architecture: Architecture,
    posdatasets: Sequence | None = None,
    integdatasets: Sequence | None = None,
) -> ProblemBuilder:
    penalty_sets = (posdatasets or [], integdatasets or [])
    return ProblemBuilder(simu_measurements, simu_coefficients, simu_architecture, *penalty_sets)


def performfit(
    simu_builder: ProblemBuilder,
    simu_writer: Writer,
    replicas: Sequence,
    fixed_pdf_fit: bool = False,
    frozen_pdf: PDF | None = None,
    maxcores: int | None = None,
) -> None:
    """Fit and write the replicas that the folder does not yet have."""
    folder, measurements = simu_writer.fit_folder, simu_builder.measurements
    provenance.record_engine(folder, "batched")
    size = sum(array.nbytes for array in keras.tree.flatten(measurements.whole_split))
    architecture = simu_builder.architecture
    architecture.require_weights(replicas)
    with contextlib.ExitStack() as stack:
        make_engine: EngineMaker = Engine
        if remote := cluster.current.get():
            scratch = tempfile.TemporaryDirectory(prefix=".problem-", dir=folder)
            make_engine = functools.partial(_remote_engine, remote, stack.enter_context(scratch))
            workers, accelerated = remote.threads, False
        else:
            accelerated = backend.has_accelerator()
            workers = 1 if accelerated else batches.usable_cores(maxcores)

        def make_fit(builder: ProblemBuilder) -> Fit:
            if fixed_pdf_fit:
                return FixedPDFFit(builder, frozen_pdf, simu_writer.theory["Q0"], make_engine)
            return SimultaneousFit(builder, make_engine)

        simu_builder.coefficients.record_directions(folder)
        limit = batches.batch_limit(workers, size, accelerated)
        groups = architecture.groups(replicas)
        share = max(workers // len(groups), 1)
        divided = [batch for group in groups for batch in batches.divide(group, share, limit)]
        if plan := batches.remaining(folder, divided):
            fits = _FitsByTrial(simu_builder, make_fit)
            # Building the tables is slow, and can be interrupted only in this thread.
            fits.of_replica(plan[0][0])
            _fit_batches(fits, simu_writer, plan, workers)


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


def simu_saved_problem(simu_builder: ProblemBuilder, replicas: Sequence) -> Callable[[Path], None]:
    """A function that fills a folder for `python -m n3fit_simu.batched`."""
    if len(simu_builder.architecture.groups(replicas)) > 1:
        raise InputError(
            "--save-problem holds one network, and 'trial_specs' gives these replicas several. "
            "Leave out -r."
        )
    builder = simu_builder.of_replica(replicas[0])

    def save(folder: Path) -> None:
        draws = builder.measurements.draw(list(replicas))
        split = builder.measurements.split(draws)
        saved.save_replicas(folder, *builder.replicas(draws, split))
        saved.save_problem(folder / saved.PROBLEM_FILE, builder.problem)

    return save


def _fit_batches(fits: _FitsByTrial, writer: Writer, plan: list[list[int]], workers: int) -> None:
    folder = writer.fit_folder
    aborted, shown = threading.Event(), {numbers[0]: 0.0 for numbers in plan}

    def fit_batch(numbers: list[int]) -> None:
        def show(done: float) -> None:
            if aborted.is_set():
                raise InterruptedError
            shown[numbers[0]] = max(done, shown[numbers[0]])
            bar.n = sum(shown.values())
            bar.update(0)

        def report(progress: Progress) -> None:
            stopped = progress.state.best.stop_epoch != NEVER
            done = progress.state.point.step / builder.stopping.epochs
            # A stopped replica may yet go on with a finer model.
            show(np.where(stopped, 0.98, 0.98 * done).sum())

        show(0)
        fit, builder = fits.of_replica(numbers[0])
        checkpoints = batches.checkpoint_folder(folder, numbers)
        checkpoints.mkdir(exist_ok=True)
        writer.write(fit(numbers, report, checkpoints))
        shutil.rmtree(checkpoints, ignore_errors=True)
        show(len(numbers))

    def abort() -> None:
        aborted.set()
        if remote := cluster.current.get():
            remote.client.close()

    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    total = sum(map(len, plan))
    with (
        tqdm(
            total=total,
            desc=f"Fitting {total} replicas",
            bar_format=layout,
            mininterval=1,
            miniters=0,
            smoothing=0,
        ) as bar,
        threadpool_limits(1),
    ):
        batches.run_all(fit_batch, plan, workers, abort)
