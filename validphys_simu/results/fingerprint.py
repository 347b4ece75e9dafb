"""Whether a fit's inputs are still those that it was set up with."""

import shutil
from pathlib import Path
from typing import Any

from validphys_simu import theory
from validphys_simu.check.table_sources import by_origin
from validphys_simu.data.loader import SimuLoader
from validphys_simu.data.specs import table_files
from validphys_simu.io.digests import digest
from validphys_simu.io.errors import InputError, SimuError
from validphys_simu.io.files import written_whole
from validphys_simu.kfactors import lookup
from validphys_simu.results.inputs import Input, inputs_of, resources_of
from validphys_simu.results.record import read_record, update_record
from validphys_simu.runcard import FitCard, read_stored_card
from validphys_simu.runcard.card import variant_of

_MOST_NAMED = 8


def take_fingerprint(fit_folder: Path) -> None:
    """Record the inputs of the fit's `filter.yml`, and keep the built-in theory's K-factors."""
    card = read_stored_card(fit_folder)
    inputs = inputs_of(resources := resources_of(card))
    builtin = {
        name: {
            "source": digest(theory.theory_inputs(name)),
            "tables": _tables_digest(resources.loader, card, name),
        }
        for name in filter(theory.is_builtin, card.theories)
    }
    for name in builtin:
        source, kept = theory.theory_folder(name), lookup.kept_folder(fit_folder, name)
        shutil.rmtree(kept, ignore_errors=True)
        for path in {p for found in inputs for p in found.files if p.is_relative_to(source)}:
            with written_whole(kept / path.relative_to(source)) as draft:
                shutil.copyfile(path, draft)
    fingerprint = {found.role: found.digest for found in inputs}
    tables = by_origin(resources.sources.values())
    update_record(fit_folder, fingerprint=fingerprint, builtin_theories=builtin, tables=tables)


def require_same_inputs(fit_folder: Path, remedy: str) -> None:
    """Refuse to go on with a fit whose inputs have changed, and record those that are new."""
    if "fingerprint" not in (record := read_record(fit_folder)):
        # The stock vp-setupfit has prepared the folder.
        return take_fingerprint(fit_folder)
    card = read_stored_card(fit_folder)
    inputs = inputs_of(resources_of(card))
    if changed := _changed(record, card, inputs):
        raise InputError(f"Since {fit_folder} was set up, these have changed: {changed}. {remedy}")
    everything = {found.role: found.digest for found in inputs} | record["fingerprint"]
    if everything != record["fingerprint"]:
        update_record(fit_folder, fingerprint=everything)


def notice_of_changes(fit_folder: Path) -> str:
    """What a reader of the fit must be told, or nothing. Absent inputs count as unchanged."""
    if "fingerprint" not in (record := read_record(fit_folder)):
        return ""
    card = read_stored_card(fit_folder)
    changed = _changed(record, card, inputs_of(resources_of(card), kept_by=fit_folder))
    return changed and (
        f"Since {fit_folder.name} was fitted, these have changed: {changed}. Its PDFs and bounds"
        " are those of the old inputs, while predictions and χ² are computed with today's."
    )


def _changed(record: dict[str, Any], card: FitCard, inputs: list[Input]) -> str:
    before = record["fingerprint"]
    changed = [
        f"{role} ({', '.join(map(str, files[:2]))}{', …' * (len(files) > 2)})"
        for role, now, files in inputs
        if before.get(role, now) != now
    ]
    for name, digests in record.get("builtin_theories", {}).items():
        if _builtin_tables_changed(card, name, digests):
            changed.append(f"the FK tables of the built-in theory '{name}'")
    more = len(changed) - _MOST_NAMED
    return "; ".join(changed[:_MOST_NAMED]) + f"; and {more} more" * (more > 0)


def _builtin_tables_changed(card: FitCard, name: str, digests: dict[str, str]) -> bool:
    """False if this machine cannot tell, for want of the fit's data or of hoppet."""
    try:
        # The same source may round differently on another processor, and that is no change.
        is_same_source = digests["source"] == digest(theory.theory_inputs(name))
        return not is_same_source and digests["tables"] != _tables_digest(SimuLoader(), card, name)
    except SimuError:
        return False


def _tables_digest(loader: SimuLoader, card: FitCard, theoryid: str) -> str:
    spec, files = loader.check_theoryID(theoryid), []
    for entry in card.dataset_inputs:
        if not entry.get("use_fixed_predictions"):
            commondata = loader.check_commondata(entry["dataset"], variant=variant_of(entry))
            tables, _ = loader.tables(spec, commondata, entry.get("cfac"))
            files += [path for table in tables for path in table_files(table)]
    return digest(files)
