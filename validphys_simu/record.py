"""A fit's `simu.json`: what made the fit, and what was found about it."""

import json
import shutil
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from filelock import FileLock

from validphys_simu import theory
from validphys_simu.cache import digest, file_digest
from validphys_simu.data.specs import table_files
from validphys_simu.data.table_files import find_tables
from validphys_simu.errors import InputError, MissingResource, SimuError
from validphys_simu.files import written_whole
from validphys_simu.kfactors import DatasetFactors, lookup, operators_of
from validphys_simu.loader import SimuLoader
from validphys_simu.runcard import (
    injected_by,
    log_once,
    parameters_of,
    read_stored_card,
    setting,
    theories_of,
    variant_of,
)
from validphys_simu.textfiles import read_text

RECORD_NAME = "simu.json"
FORMAT_VERSION = 1
TABLES_CHANGED = (
    "The FK tables of the built-in theory have changed since this fit was made. Its PDFs, bounds"
    " and K-factors are as fitted, but predictions and χ² are computed with today's tables."
)
_MAX_MEGABYTES = 100
_PACKAGES = (
    "n3fit-simu",
    "nnpdf",
    "reportengine",
    "numpy",
    "scipy",
    "keras",
    "tensorflow",
    "jax",
    "hoppet",
)


def write_record(fit_folder: Path, **fields: Any) -> None:
    """Start the record of a fit that has its `filter.yml`, in place of any earlier one."""
    card = _card(fit_folder)
    files = _kfactor_files(card)
    record = {
        "format_version": FORMAT_VERSION,
        "versions": _versions(),
        "kfactors": {
            dataset: {str(path): file_digest(path) for path in paths}
            for dataset, paths in files.items()
            if paths
        },
        "builtin_theories": {
            name: {"source": _source_digest(name), "tables": _tables_digest(card, name)}
            for name in theories_of(card)
            if theory.is_builtin(name)
        },
    }
    with _lock(fit_folder):
        _keep_builtin_files(fit_folder, card, [path for paths in files.values() for path in paths])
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


def recorded_solver(fit_folder: Path) -> str | None:
    """How the fit found its coefficients. Records that do not say come from before the choice."""
    record = read_record(fit_folder)
    return record.get("solver", "gradient" if "inputs" in record else None)


def verify_kfactors(fit_folder: Path) -> None:
    """Refuse to go on fitting if the theory's files differ from those of the set-up."""
    if builtin_tables_changed(fit_folder):
        raise InputError(
            f"The built-in theory has changed since {fit_folder} was set up, so new replicas would"
            " not match the old. Make a new fit in another folder, or install the versions that"
            f" {fit_folder / RECORD_NAME} lists."
        )
    _require_same_files(fit_folder, use_kept=False)


def verify_for_report(fit_folder: Path) -> None:
    """Refuse changed files too, but let the fit's own copies stand for the built-in theory's."""
    if builtin_tables_changed(fit_folder):
        log_once(f"{fit_folder}: {TABLES_CHANGED}")
    _require_same_files(fit_folder, use_kept=True)


def builtin_tables_changed(fit_folder: Path) -> bool:
    """False if this machine cannot tell, for want of the fit's data or of hoppet."""
    recorded = read_record(fit_folder).get("builtin_theories", {})
    try:
        # The same source may round differently on another processor, and that is no change.
        return any(
            digests["source"] != _source_digest(name)
            and digests["tables"] != _tables_digest(_card(fit_folder), name)
            for name, digests in recorded.items()
        )
    except SimuError:
        return False


def _source_digest(theoryid: str) -> str:
    return digest(theory.theory_inputs(theoryid))


def _tables_digest(card: dict[str, Any], theoryid: str) -> str:
    loader, files = SimuLoader(), []
    for entry in card["dataset_inputs"]:
        if not entry.get("use_fixed_predictions"):
            commondata = loader.check_commondata(entry["dataset"], variant=variant_of(entry))
            specs, _ = find_tables(loader, loader.check_theoryID(theoryid), commondata, ())
            files += [path for spec in specs for path in table_files(spec)]
    return digest(files)


def _keep_builtin_files(fit_folder: Path, card: dict[str, Any], files: list[Path]) -> None:
    for name in filter(theory.is_builtin, theories_of(card)):
        source, kept = theory.theory_folder(name), lookup.kept_folder(fit_folder, name)
        shutil.rmtree(kept, ignore_errors=True)
        for path in (path for path in files if path.is_relative_to(source)):
            with written_whole(kept / path.relative_to(source)) as draft:
                shutil.copyfile(path, draft)


def _require_same_files(fit_folder: Path, use_kept: bool) -> None:
    """Only contents count, so files may move. Those that are not on this machine are left to
    whatever needs them, so that a copied fit still gives its bounds."""
    recorded = read_record(fit_folder).get("kfactors")
    if not recorded:
        return
    changed = []
    found = _kfactor_files(_card(fit_folder), fit_folder if use_kept else None)
    for dataset, files in found.items():
        if files and sorted(map(file_digest, files)) != sorted(recorded.get(dataset, {}).values()):
            changed.append(f"{dataset} ({', '.join(map(str, files))})")
    if changed:
        raise InputError(
            f"K-factor files have changed since {fit_folder} was set up: {'; '.join(changed)}."
            " Restore them, or make a new fit in another folder."
            f" Their SHA-256 sums were those in {fit_folder / RECORD_NAME}."
        )


def _card(fit_folder: Path) -> dict[str, Any]:
    return read_stored_card(fit_folder / "filter.yml")


def _kfactor_files(card: dict[str, Any], kept_by: Path | None = None) -> dict[str, list[Path]]:
    """For each dataset, the files on this machine that the card reads."""
    parameters, injected = parameters_of(card), injected_by(card)
    theoryid, loader = setting(card, "theoryid"), SimuLoader()

    def factors(entry: dict[str, Any], name: int | str) -> DatasetFactors:
        current = DatasetFactors.named(entry, loader.check_theoryID(name).path)
        return current.as_fitted(kept_by, name)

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
