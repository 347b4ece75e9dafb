"""Keeps one fit folder to one runcard and one set of inputs, however many jobs write to it."""

import contextlib
import hashlib
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout
from validphys.core import DataSetSpec

from n3fit_simu.folders import finished_replicas
from validphys_simu.cache import digest
from validphys_simu.data.digests import file_digests
from validphys_simu.data.specs import kept_points
from validphys_simu.data.tables import input_files
from validphys_simu.errors import InputError
from validphys_simu.record import read_record, recorded_solver, update_record
from validphys_simu.runcard import read_fit_card, solver_of

if TYPE_CHECKING:
    # Set-up needs no Keras, which the engine imports.
    from n3fit_simu.measurements import Measurements


def lock(folder: Path) -> FileLock:
    """Held while a folder is set up, claimed or finished."""
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / ".lock")


def holds_work(folder: Path) -> bool:
    """Whether a new set-up would mix with replicas, or disturb a running job."""
    trained = finished_replicas(folder) or any(folder.glob("nnfit/checkpoint_*/model_*"))
    return bool(trained) or any(map(_is_held, folder.glob(".job-*")))


@contextlib.contextmanager
def claimed(card: Path, folder: Path) -> Iterator[None]:
    """Keeps the folder from being set up again while this job works in it."""
    if not folder.exists():
        require_same_card(card, folder)
    claim = folder / f".job-{uuid.uuid4().hex}"
    with contextlib.ExitStack() as stack:
        with lock(folder):
            require_same_card(card, folder)
            stack.callback(claim.unlink, missing_ok=True)
            stack.enter_context(FileLock(claim))
        yield


def _is_held(claim: Path) -> bool:
    """The system frees the lock of a job that was killed."""
    try:
        with FileLock(claim, timeout=0):
            claim.unlink(missing_ok=True)
    except Timeout:
        return True
    return False


def require_same_card(card: Path, folder: Path) -> None:
    if not (folder / "md5").exists():
        raise InputError(f"{folder} is not set up. Run `simufit setup {card} -o {folder}` first.")
    if (folder / "md5").read_text().strip() != hashlib.md5(card.read_bytes()).hexdigest():
        raise InputError(
            f"{folder} holds the fit of another runcard than {card}; its own is filter.yml. "
            "Choose another folder with -o, or remove this one."
        )
    given, made_by = read_fit_card(card), recorded_solver(folder)
    if "simu_parameters" in given and made_by not in (None, solver_of(given)):
        raise InputError(
            f"{folder} was fitted with 'simu_solver: {made_by}', which is no longer the default. "
            "Reports still open it. For today's bounds, choose another folder with -o."
        )


def record_inputs(
    folder: Path, engine: str, measurements: "Measurements", penalty_sets: Sequence[DataSetSpec]
) -> None:
    """Store the hashes of the tables and data, or refuse if earlier replicas had others."""
    inputs = {
        f"tables of {dataset.name}": digest(
            kept_points(dataset), file_digests(input_files(dataset))
        )
        for dataset in [*measurements.datasets, *penalty_sets]
    }
    for group in measurements.groups:
        for dataset, data in zip(group.data.datasets, group.commondata, strict=True):
            # Single precision, as another machine may round derived values differently.
            values = data.commondata_table.select_dtypes("number").to_numpy("float32")
            inputs[f"data of {dataset.name}"] = digest(values)
    with lock(folder):
        record = read_record(folder)
        before = record.get("inputs", inputs)
        if changed := [name for name in inputs if inputs[name] != before.get(name)]:
            raise InputError(
                f"Since {folder} was begun, these have changed: {', '.join(changed)}. Restore "
                "them, or make a new fit in another folder."
            )
        engines = sorted({engine, *record.get("engines", ())})
        solver = solver_of(read_fit_card(folder / "filter.yml"))
        update_record(folder, inputs=inputs, engines=engines, solver=solver)
