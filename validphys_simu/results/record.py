"""A fit's `simu.json`: what made the fit, and what was found about it."""

import json
from pathlib import Path
from typing import Any

from filelock import FileLock

from validphys_simu.io import layout
from validphys_simu.io.code_identity import installed_versions, library_versions
from validphys_simu.io.digests import digest
from validphys_simu.io.errors import InputError
from validphys_simu.io.files import written_whole
from validphys_simu.io.text import read_text

FORMAT_VERSION = 2
KFACTOR_ROLE = "the K-factors of {}"
_MAX_MEGABYTES = 100


def write_record(fit_folder: Path, **fields: Any) -> None:
    """Start the record of a fit, in place of any earlier one."""
    with _lock(fit_folder):
        _save(fit_folder, _new_record() | fields)


def read_record(fit_folder: Path) -> dict[str, Any]:
    """The record in today's format. It is empty for a fit that n3fit or SIMUnet made."""
    path = fit_folder / layout.RECORD
    if not path.exists():
        return {}
    try:
        record: dict[str, Any] = json.loads(read_text(path, _MAX_MEGABYTES))
        is_newer = record["format_version"] > FORMAT_VERSION
        record = _from_format_1(record) if record["format_version"] == 1 else record
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        raise InputError(f"{path}: damaged. Restore it, or fit again in a new folder.") from None
    if is_newer:
        raise InputError(
            f"{path}: has format version {record['format_version']}, and this release reads up to"
            f" {FORMAT_VERSION}. Upgrade n3fit-simu."
        )
    return record


def update_record(fit_folder: Path, **fields: Any) -> None:
    """Add or replace fields. Jobs that do so together keep each other's fields."""
    with _lock(fit_folder):
        _save(fit_folder, (read_record(fit_folder) or _new_record()) | fields)


def _from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """Its fingerprint has only the K-factors, and it ties no derived file to the replicas."""
    kept = {key: value for key, value in record.items() if key not in ("kfactors", "inputs")}
    fingerprint = {
        KFACTOR_ROLE.format(dataset): digest(list(files.values()))
        for dataset, files in record.get("kfactors", {}).items()
    }
    return kept | {"format_version": 2, "migrated_from": 1, "fingerprint": fingerprint}


def _new_record() -> dict[str, Any]:
    versions = installed_versions(["n3fit-simu"]) | library_versions()
    return {"format_version": FORMAT_VERSION, "versions": versions}


def _lock(fit_folder: Path) -> FileLock:
    return FileLock(fit_folder / f".{layout.RECORD}.lock")


def _save(fit_folder: Path, record: dict[str, Any]) -> None:
    with written_whole(fit_folder / layout.RECORD) as draft:
        draft.write_text(json.dumps(record, indent=2) + "\n")
