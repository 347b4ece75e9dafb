"""Keeps one fit folder to one runcard and one set of inputs, however many jobs write to it."""

import contextlib
import hashlib
import uuid
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from n3fit_simu.renaming import adopt_name
from validphys_simu.errors import InputError
from validphys_simu.fingerprint import require_same_inputs
from validphys_simu.record import RECORD_NAME, read_record, update_record

# What the commands write into a fit's folder, or over it.
_WRITTEN = (
    "bounds.csv broadening.csv filter filter.yml input kfactors md5 md5fk nnfit posterior.csv"
    " postfit report tables"
)


def lock(folder: Path) -> FileLock:
    """Held while a folder is set up, claimed or finished."""
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / ".lock")


def require_own_folder(folder: Path) -> None:
    """Refuse a folder that is no fit, and has files of the names that a fit would write."""
    has = {name for name in (*_WRITTEN.split(), RECORD_NAME) if (folder / name).exists()}
    if has and RECORD_NAME not in has and not ("filter.yml" in has and has & {"md5", "nnfit"}):
        raise InputError(
            f"{folder} is not a fit, and a fit would overwrite its {', '.join(sorted(has))}. "
            "Choose another folder with -o."
        )


def holds_work(folder: Path) -> bool:
    """Whether a new set-up would mix with replicas of any name, or disturb a running job."""
    return _has_trained(folder) or any(map(_is_held, folder.glob(".job-*")))


def _has_trained(folder: Path) -> bool:
    results = ("*/replica_*/*.json", "*/replica_*/*.exportgrid", "nnfit/checkpoint_*/model_*")
    return any(any(folder.glob(pattern)) for pattern in results)


@contextlib.contextmanager
def claimed(card: Path, folder: Path) -> Iterator[None]:
    """Keeps the folder from being set up again while this job works in it."""
    if not folder.exists():
        require_same_card(card, folder)
    claim = folder / f".job-{uuid.uuid4().hex}"
    with contextlib.ExitStack() as stack:
        with lock(folder):
            resume(card, folder)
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


def resume(card: Path, folder: Path) -> None:
    """Go on with a fit only if it has this card and these inputs. The caller holds the lock."""
    require_same_card(card, folder)
    has_trained = _has_trained(folder)
    if "migrated_from" in read_record(folder):
        then = "Reports still open it. Fit in a new folder" if has_trained else "Set it up again"
        raise InputError(f"{folder} was begun by an earlier release, whose bounds differ. {then}.")
    again = "fit in a new folder" if has_trained else "run `simufit setup` again"
    require_same_inputs(folder, f"Restore them, or {again}.")
    adopt_name(folder)


def record_engine(folder: Path, engine: str) -> None:
    with lock(folder):
        update_record(folder, engines=sorted({engine, *read_record(folder).get("engines", ())}))
