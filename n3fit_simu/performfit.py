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
from n3fit_simu.batched.engine import Engine
from n3fit_simu.batched.stopping import NEVER
from n3fit_simu.batched.training import Progress
from n3fit_simu.coefficients import Coefficients
from n3fit_simu.fixed_pdf import FixedPDFFit
from n3fit_simu.measurements import Measurements
from n3fit_simu.problem import ProblemBuilder
from n3fit_simu.remote import RemoteEngine
from n3fit_simu.simultaneous import EngineMaker, SimultaneousFit
from n3fit_simu.writer import Writer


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
    with contextlib.ExitStack() as stack:
        make_engine: EngineMaker = Engine
        if remote := cluster.current.get():
            scratch = tempfile.TemporaryDirectory(prefix=".problem-", dir=folder)
            problem_file = Path(stack.enter_context(scratch), saved.PROBLEM_FILE)
            make_engine = functools.partial(RemoteEngine, remote, problem_file)
            workers, accelerated = remote.threads, False
        else:
            accelerated = backend.has_accelerator()
            workers = 1 if accelerated else batches.usable_cores(maxcores)
        fit: FixedPDFFit | SimultaneousFit
        if fixed_pdf_fit:
            fit = FixedPDFFit(simu_builder, frozen_pdf, simu_writer.theory["Q0"], make_engine)
        else:
            fit = SimultaneousFit(simu_builder, make_engine)
        simu_builder.coefficients.record_directions(folder)
        limit = batches.batch_limit(workers, size, accelerated)
        plan = batches.remaining(folder, batches.divide(list(replicas), workers, limit))
        _fit_batches(fit, simu_writer, plan, workers, simu_builder.stopping.epochs)


def simu_saved_problem(simu_builder: ProblemBuilder, replicas: Sequence) -> Callable[[Path], None]:
    """A function that fills a folder for `python -m n3fit_simu.batched`."""

    def save(folder: Path) -> None:
        draws = simu_builder.measurements.draw(list(replicas))
        split = simu_builder.measurements.split(draws)
        saved.save_replicas(folder, *simu_builder.replicas(draws, split))
        saved.save_problem(folder / saved.PROBLEM_FILE, simu_builder.problem)

    return save


def _fit_batches(
    fit: FixedPDFFit | SimultaneousFit,
    writer: Writer,
    plan: list[list[int]],
    workers: int,
    epochs: int,
) -> None:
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
            # A stopped replica may yet go on with a finer model.
            show(np.where(stopped, 0.98, 0.98 * progress.state.point.step / epochs).sum())

        show(0)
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
