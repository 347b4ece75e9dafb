"""Divides a job's replicas into batches, and runs those side by side."""

import json
import math
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import joblib
from distributed.system import MEMORY_LIMIT

from validphys_simu.io.files import written_whole
from validphys_simu.io.layout import checkpoint_folder, unfinished

# Beyond this, a larger batch no longer fits a core's cache, and is no quicker.
_LARGEST_ON_A_CORE = 64
_LARGEST_ON_A_DEVICE = 1024
_NUMBERS_FILE = "replicas.json"


def usable_cores(maxcores: int | None) -> int:
    """Within the runcard's `maxcores`, and the job's affinity and control group."""
    return min(joblib.cpu_count(), maxcores or joblib.cpu_count())


def batch_limit(workers: int, bytes_per_replica: int, accelerated: bool) -> int:
    """Return how many replicas a worker may seat at once, with room for copies on the device."""
    # The job's allowance, and not what is free, so that a resumed fit has the same batches.
    affordable = MEMORY_LIMIT // (8 * workers * bytes_per_replica)
    return max(min(affordable, _LARGEST_ON_A_DEVICE if accelerated else _LARGEST_ON_A_CORE), 1)


def divide(replicas: Sequence[int], workers: int, limit: int) -> list[list[int]]:
    """Batches of even size, as many for each worker."""
    count = min(workers * math.ceil(len(replicas) / (workers * limit)), len(replicas))
    ends = [len(replicas) * batch // count for batch in range(count + 1)]
    return [list(replicas[start:end]) for start, end in zip(ends, ends[1:], strict=False)]


class Batch(NamedTuple):
    numbers: list[int]
    checkpoints: Path

    def begin(self) -> None:
        with written_whole(self.checkpoints / _NUMBERS_FILE) as draft:
            draft.write_text(json.dumps(self.numbers))


def remaining(fit_folder: Path, batches: list[list[int]]) -> list[Batch]:
    """Return what is left to fit. An interrupted batch keeps its replicas, to go on as before."""
    left = []
    for batch in batches:
        checkpoints = checkpoint_folder(fit_folder, batch)
        missing, begun = unfinished(fit_folder, batch), _begun(checkpoints, batch)
        # Without its list, a checkpoint could be taken for that of other replicas.
        if not (missing and begun):
            shutil.rmtree(checkpoints, ignore_errors=True)
        if missing:
            left.append(Batch(begun or missing, checkpoints))
    return left


def _begun(checkpoints: Path, batch: list[int]) -> list[int]:
    try:
        listed = set(json.loads((checkpoints / _NUMBERS_FILE).read_bytes()))
    except FileNotFoundError, ValueError, TypeError:
        return []
    return [number for number in batch if number in listed]


def run_all(
    fit_batch: Callable[[Batch], None],
    batches: list[Batch],
    workers: int,
    abort: Callable[[], None],
) -> None:
    """Threads suffice, as the compiled loop and NumPy release the interpreter."""
    with ThreadPoolExecutor(workers) as pool:
        try:
            list(pool.map(fit_batch, batches))
        except BaseException:
            abort()
            raise
