"""A fit's `simu.json`: what made the fit, and what was found about it."""

import json
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from filelock import FileLock

from validphys_simu.cache import file_digest
from validphys_simu.errors import InputError, MissingResource
from validphys_simu.files import written_whole
from validphys_simu.kfactors import DatasetFactors, operators_of
from validphys_simu.loader import SimuLoader
from validphys_simu.runcard import injected_by, parameters_of, read_stored_card, setting
from validphys_simu.textfiles import read_text

RECORD_NAME = "simu.json"
FORMAT_VERSION = 1
_MAX_MEGABYTES = 100
_PACKAGES = ("n3fit-simu", "nnpdf", "reportengine", "numpy", "scipy", "keras", "tensorflow", "jax")


def write_record(fit_folder: Path, **fields: Any) -> None:
    """Start the record of a fit that has its `filter.yml`, in place of any earlier one."""
    record = {
        "format_version": FORMAT_VERSION,
        "versions": _versions(),
        "kfactors": _kfactor_digests(fit_folder),
    }
    with _lock(fit_folder):
        _save(fit_folder, record | fields)


def read_record(fit_folder: Path) -> dict[str, Any]:
    """Empty for a fit that n3fit or SIMUnet made."""
    path = fit_folder / RECORD_NAME
    if not path.exists():
        return {}
    try:
        record: dict[str, Any] = json.loads(read_text(path, _MAX_MEGABYTES))
        is_newer = record["format_version"] > FORMAT_VERSION
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError(f"{path}: damaged. Restore it, or run `simufit setup` again.") from None
    if is_newer:
        raise InputError(
            f"{path}: has format version {record['format_version']}, and this release reads up to"
            f" {FORMAT_VERSION}. Upgrade n3fit-simu."
        )
    return record


def update_record(fit_folder: Path, **fields: Any) -> None:
    """Add or replace fields. Jobs that do so together keep each other's fields."""
    with _lock(fit_folder):
        _save(fit_folder, {"format_version": FORMAT_VERSION} | read_record(fit_folder) | fields)


def verify_kfactors(fit_folder: Path) -> None:
    """Refuse if the files that the fit's card finds now differ from those it was set up with.

    Only contents count, so files may move. Those that are not on this machine are left to
    whatever needs them, so that a copied fit still gives its bounds.
    """
    recorded = read_record(fit_folder).get("kfactors")
    if not recorded:
        return
    changed = []
    for dataset, files in _kfactor_files(fit_folder).items():
        if files and sorted(map(file_digest, files)) != sorted(recorded.get(dataset, {}).values()):
            changed.append(f"{dataset} ({', '.join(map(str, files))})")
    if changed:
        raise InputError(
            f"K-factor files have changed since {fit_folder} was set up: {'; '.join(changed)}."
            " Restore them, or make a new fit in another folder."
            f" Their SHA-256 sums were those in {fit_folder / RECORD_NAME}."
        )


def _kfactor_digests(fit_folder: Path) -> dict[str, dict[str, str]]:
    return {
        dataset: {str(path): file_digest(path) for path in files}
        for dataset, files in _kfactor_files(fit_folder).items()
        if files
    }


def _kfactor_files(fit_folder: Path) -> dict[str, list[Path]]:
    """For each dataset, the files on this machine that the fit reads."""
    card = read_stored_card(fit_folder / "filter.yml")
    parameters, injected = parameters_of(card), injected_by(card)
    theoryid, loader = setting(card, "theoryid"), SimuLoader()

    def factors(entry: dict[str, Any], theory: int | str) -> DatasetFactors:
        return DatasetFactors.named(entry, loader.check_theoryID(theory).path)

    files: dict[str, list[Path]] = {}
    for entry in card["dataset_inputs"]:
        found = []
        try:
            if entry.get("simu_fac") and operators_of(parameters):
                found += factors(entry, theoryid).block_files(entry["simu_fac"], parameters)
            if entry.get("contamination") and injected:
                truth = factors(entry, setting(card, "faketheoryid") or theoryid)
                found += truth.block_files(entry["contamination"], injected)
            if entry.get("use_fixed_predictions") or card.get("use_th_covmat"):
                found += filter(None, [factors(entry, theoryid).find_table()])
        except MissingResource:
            continue
        files[entry["dataset"]] = list(dict.fromkeys(found))
    return files


def _versions() -> dict[str, str]:
    versions = {}
    for package in _PACKAGES:
        try:
            versions[package] = version(package)
        except PackageNotFoundError:
            continue
    return versions


def _lock(fit_folder: Path) -> FileLock:
    return FileLock(fit_folder / f".{RECORD_NAME}.lock")


def _save(fit_folder: Path, record: dict[str, Any]) -> None:
    with written_whole(fit_folder / RECORD_NAME) as draft:
        draft.write_text(json.dumps(record, indent=2) + "\n")
