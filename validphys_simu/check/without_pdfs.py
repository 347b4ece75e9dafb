"""Checks a card in which no dataset depends on the PDFs, and gathers its data."""

from collections.abc import Sequence
from dataclasses import replace

from validphys_simu.check import operators
from validphys_simu.check.grouping import aligned
from validphys_simu.data.stored_data import StoredData, StoredSet, stored_set
from validphys_simu.parameters import Parameter
from validphys_simu.runcard import FitCard
from validphys_simu.runcard.rules import Place
from validphys_simu.runcard.schema import BLOCK_KEYS

_USED = (
    *("description", "meta", "dataset_inputs", "use_th_covmat", "mcseed", "closuretest"),
    *("simu_parameters", "simu_order", "simu_constraints", "simu_injection", "simu_individual"),
    *("simu_prescription", "simu_theory_cov", "simu_data_path", "simu_use_t0"),
    *("simu_model", "simu_rge", "simu_max_scale"),
)
# With a theory, nnpdf's cuts apply and its folder is searched for K-factors.
_USED_WITH_THEORY = (
    *("theory", "theoryid", "datacuts", "q2min", "w2min", "maxTau", "use_cuts"),
    *("filter_rules", "added_filter_rules", "drop_internal_rules", "filter_defaults"),
)
_NEED_PDFS = ("theorycovmatconfig", "norm_threshold", "inconsistent_fakedata")


def examine_data(card: FitCard, place: Place, fetch: bool) -> tuple[StoredData, str]:
    """Return the data, which are whole unless `place` has findings, and a table of them."""
    _check_keys(card, place)
    sets = []
    for entry in card.dataset_inputs:
        with place.recording():
            sets.append(stored_set(card, entry))
    if card.theoryid is not None:
        sets = _in_theory(card, sets, place, fetch)
    if card.simu_max_scale and not (place.problems or place.missing):
        sets = _cut_by_scale(sets, card.simu_max_scale, place)
    operators.check_running([*card.parameters, *card.injected], place / "simu_rge")
    data, table = StoredData(card, sets), ""
    for own in sets:
        with place.recording():
            own.factors.sm_fixed()
    if not (place.problems or place.missing):
        table = _check_terms(data, card.parameters, "simu_fac", place / "simu_parameters")
        if card.injected:
            _check_terms(data, card.injected, "contamination", place)
    if not (place.problems or place.missing):
        with place.recording():
            data.require_usable()
    return data, table


def _check_keys(card: FitCard, place: Place) -> None:
    reason = "since no dataset depends on the PDFs"
    if not place.problems and all(p.fixed is not None for p in card.parameters):
        (place / "simu_parameters").problem(f"needs a free one, {reason}.")
    for parameter in (p for p in card.parameters if p.theories or p.blind):
        place.problem(f"Remove 'theories' and 'blind' from {parameter.name}, {reason}.")
    for key in filter(card.setting, _NEED_PDFS):
        (place / key).problem(f"is not supported, {reason}. Remove it.")
    used = (*_USED, *_NEED_PDFS, *(_USED_WITH_THEORY if card.theoryid is not None else ()))
    if idle := [key for key in card.written if key in card.translated and key not in used]:
        place.note(f"{', '.join(map(repr, idle))} can have no effect, {reason}.")


def _in_theory(card: FitCard, sets: list[StoredSet], place: Place, fetch: bool) -> list[StoredSet]:
    from validphys_simu.check.resources import Resources

    resources = Resources(card, fetch, found := Place())
    resources.look_up()
    resources.check_data()
    place.problems.extend(found.problems)
    if card.theoryid not in resources.theories:
        place.missing.extend(found.missing)
        return sets
    folder = resources.theories[card.theoryid].path
    kept = [resources.kept_points.get(own.entry["dataset"], slice(None)) for own in sets]
    return [
        own._replace(factors=replace(own.factors, theory_folder=folder, points=points))
        for own, points in zip(sets, kept, strict=True)
    ]


def _cut_by_scale(sets: list[StoredSet], max_scale: float, place: Place) -> list[StoredSet]:
    """A dataset that loses all its points is left out."""
    kept, n_cut = [], 0
    for own in sets:
        with place.recording():
            if any(map(own.entry.get, BLOCK_KEYS)):
                n_cut += int((own.factors.scales() > max_scale).sum())
                own = own._replace(factors=own.factors.up_to(max_scale))
            kept += [own] * bool(len(own.factors.kept))
    operators.note_cut(n_cut, place)
    if not (kept or place.problems or place.missing):
        (place / "simu_max_scale").problem("leaves no point. Raise it.")
    return kept


def _check_terms(data: StoredData, parameters: Sequence[Parameter], key: str, place: Place) -> str:
    terms, order = {}, data.card.simu_order
    rows = [("Dataset", "Points", key, place.path)]
    sensitive = [own for own in data.sets if own.entry.get(key)]
    for entry, measured, factors in sensitive:
        with place.recording():
            block, name = factors.absolute_block(entry[key], parameters, order), entry["dataset"]
            terms[name] = dict(zip(block.products, block.ratios.any(axis=1).tolist(), strict=True))
            acting = operators.acting_parameters(terms[name], parameters, order)
            points = f"{block.ratios.shape[1]}/{len(measured.central)}"
            rows.append((name, points, entry[key], ", ".join(acting) or "none"))
    if len(terms) == len(sensitive):
        operators.check_coverage(terms, parameters, order, key, place)
    return aligned(rows)
