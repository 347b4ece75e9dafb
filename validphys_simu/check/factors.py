"""Reads the K-factor files of a card, and tabulates which parameter acts on which dataset."""

from collections.abc import Sequence
from typing import Any

from validphys_simu import theory as builtin
from validphys_simu.check import operators
from validphys_simu.check.grouping import aligned
from validphys_simu.check.resources import Resources
from validphys_simu.io.errors import InputError
from validphys_simu.kfactors import CFACTOR_BLOCK, operators_of, running_of
from validphys_simu.parameters import Parameter
from validphys_simu.runcard import FitCard
from validphys_simu.runcard.parameter_keys import factors_of
from validphys_simu.runcard.rules import Place, suggestion
from validphys_simu.runcard.schema import BLOCK_KEYS


def check_factors(card: FitCard, resources: Resources, place: Place) -> list[str]:
    """Returns paragraphs of text: a table for the fitted parameters, and one for injected ones."""
    if resources.theoryid in resources.theories:
        _check_stored_predictions(card, resources, place)
        _cut_by_scale(card, resources, place)
    fitted, injected = card.parameters, card.injected
    truth = card.faketheoryid or resources.theoryid
    injection = "contamination_parameters" if card.fakedata else "simu_injection"
    paragraphs = [
        _check_blocks(resources, resources.theoryid, fitted, "simu_fac", place / "simu_parameters"),
        _check_blocks(resources, truth, injected, "contamination", place / injection),
        *(f"{p.name} acts through the FK tables of every dataset." for p in fitted if p.theories),
    ]
    return [paragraph for paragraph in paragraphs if paragraph]


def _check_stored_predictions(card: FitCard, resources: Resources, place: Place) -> None:
    has_theory_cov = False
    for entry in (e for e in card.dataset_inputs if e["dataset"] in resources.commondata):
        factors = resources.factors(entry["dataset"], resources.theoryid)
        planned = resources.is_deferred(resources.theoryid) and builtin.contents().get(factors.name)
        with place.recording():
            if entry.get("use_fixed_predictions") and (factors.find_table() or not planned):
                factors.sm_fixed()
            if card.use_th_covmat:
                has_theory_cov |= bool(factors.theory_cov().any())
    if card.use_th_covmat and not has_theory_cov and not place.problems:
        place.note("'use_th_covmat' has no effect: no dataset's file has a 'theory_cov'.")


def _cut_by_scale(card: FitCard, resources: Resources, place: Place) -> None:
    """Apply `simu_max_scale` to the points that pass the other cuts."""
    if not card.simu_max_scale:
        return
    n_cut = 0
    for entry in (e for e in card.dataset_inputs if any(map(e.get, BLOCK_KEYS))):
        if (name := entry["dataset"]) in resources.kept_points:
            with place.recording():
                factors = resources.factors(name, resources.theoryid)
                kept = factors.up_to(card.simu_max_scale).kept
                n_cut += len(resources.kept_points[name]) - len(kept)
                resources.kept_points[name] = kept
                if not len(kept):
                    (place / "simu_max_scale").problem(
                        f"leaves no point of {name}. Remove that dataset, or raise the scale."
                    )
    operators.note_cut(n_cut, place)


def _check_blocks(
    resources: Resources, theoryid: Any, parameters: Sequence[Parameter], key: str, place: Place
) -> str:
    if not operators_of(parameters):
        return ""
    card, order = resources.card, resources.card.simu_order
    if not operators.check_running(parameters, place):
        return ""
    blocks = {e["dataset"]: e[key] for e in card.dataset_inputs if e.get(key)}
    terms = {}
    for name, block in blocks.items():
        if name in resources.commondata and theoryid in resources.theories:
            with resources.place.recording():
                terms[name] = _terms(resources, theoryid, name, block, parameters)
    # A dataset that could not be read may be the one that has an operator.
    has_bad_entry = any(problem.startswith("dataset_inputs") for problem in place.problems)
    if len(terms) == len(blocks) and not has_bad_entry:
        operators.check_coverage(terms, parameters, order, key, place)

    rows = [("Dataset", "Points", key, "Order", place.path)]
    truncated, cut = [], []
    for name, known in terms.items():
        degree = max(map(len, operators.acting_terms(known, parameters, order)), default=0)
        acting = ", ".join(operators.acting_parameters(known, parameters, order)) or "none"
        if not degree:
            source = resources.factors(name, theoryid).find_table()
            where = f" Its file is {source}." if source and blocks[name] != CFACTOR_BLOCK else ""
            place.note(f"none acts on {name}, although it has '{key}'.{where}")
        n_points = resources.commondata[name].ndata
        n_kept = len(resources.kept_points.get(name, range(n_points)))
        rows.append((name, f"{n_kept}/{n_points}", blocks[name], str(degree or "-"), acting))
        if 0 < degree < order:
            truncated.append(name)
        if n_kept < n_points and name not in (card.setting("drop_internal_rules") or ()):
            cut.append(name)
    if truncated:
        place.note(f"'simu_order' is {order}, but the terms end sooner in {', '.join(truncated)}.")
    if cut:
        place.note(
            f"cuts remove points of {', '.join(cut)}. nnpdf's own rules may cut the bins that"
            " are most sensitive; 'drop_internal_rules' lifts them."
        )
    return aligned(rows) if terms else ""


def _terms(
    resources: Resources, theoryid: Any, name: str, block: str, parameters: Sequence[Parameter]
) -> operators.Terms:
    factors = resources.factors(name, theoryid)
    planned = resources.is_deferred(theoryid) and builtin.contents().get(name)
    if planned and block != CFACTOR_BLOCK and not (factors.simu_table or factors.find_table()):
        resources.place.deferred.append(name)
        if block not in planned:
            raise InputError(
                f"{name} has no block '{block}' in the built-in theory. Its blocks are:"
                f" {', '.join(planned)}.{suggestion(block, planned)}"
            )
        if running_of(parameters):
            # Mixing may give any operator a term, which only the built theory can tell.
            return {(operator,): True for operator in operators_of(parameters)}
        return {factors_of(term): True for term in planned[block]}
    found = factors.block(block, parameters, resources.card.simu_order)
    rows = zip(found.products, found.ratios[:, factors.points], strict=True)
    return {product: bool(row.any()) for product, row in rows}
