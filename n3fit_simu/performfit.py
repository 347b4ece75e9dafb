"""The hook: a provider that takes the place of the host's `performfit`, on the batched engine."""

import logging
import shutil
import threading
from collections.abc import Sequence

import keras
import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm
from validphys.core import PDF

from n3fit_simu import batches
from n3fit_simu.architecture import Architecture
from n3fit_simu.batched import backend
from n3fit_simu.batched.stopping import NEVER
from n3fit_simu.batched.training import Progress
from n3fit_simu.coefficients import Coefficients
from n3fit_simu.fixed_pdf import FixedPDFFit
from n3fit_simu.measurements import Measurements
from n3fit_simu.problem import ProblemBuilder
from n3fit_simu.simultaneous import SimultaneousFit
from n3fit_simu.writer import Writer

log = logging.getLogger(__name__)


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
    fit: FixedPDFFit | SimultaneousFit
    if fixed_pdf_fit:
        fit = FixedPDFFit(simu_builder, frozen_pdf, simu_writer.theory["Q0"])
    else:
        fit = SimultaneousFit(simu_builder)
    simu_builder.coefficients.record_directions(folder)

    accelerated = backend.has_accelerator()
    workers = 1 if accelerated else batches.usable_cores(maxcores)
    size = sum(array.nbytes for array in keras.tree.flatten(measurements.whole_split))
    limit = batches.batch_limit(workers, size, accelerated)
    plan = batches.remaining(folder, batches.divide(list(replicas), workers, limit))
    epochs = simu_builder.stopping.epochs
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
            show(np.where(stopped, 1, progress.state.point.step / (epochs + 1)).sum())

        show(0)
        draws, checkpoints = measurements.draw(numbers), batches.checkpoint_folder(folder, numbers)
        simu_writer.write(fit(draws, measurements.chi2.split(draws.masks), report, checkpoints))
        shutil.rmtree(checkpoints, ignore_errors=True)
        show(len(numbers))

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
        batches.run_all(fit_batch, plan, workers, aborted.set)
