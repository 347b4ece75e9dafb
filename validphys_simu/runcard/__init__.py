"""Fit runcards as plain, validated data in one spelling. docs/runcard.md lists the keys."""

import functools
import logging
from pathlib import Path
from typing import Any

from validphys_simu.errors import InputError
from validphys_simu.parameters import Constraint, Parameter
from validphys_simu.runcard import parameter_keys, rules, schema
from validphys_simu.runcard.formulas import require_arithmetic
from validphys_simu.runcard.translation import setting, translate
from validphys_simu.textfiles import read_text, yaml_values

__all__ = [
    "DEFAULT_SOLVER",
    "constraints_of",
    "injected_by",
    "parameters_of",
    "read_fit_card",
    "read_stored_card",
    "setting",
    "solver_of",
    "theories_of",
    "variant_of",
]

log = logging.getLogger(__name__)

MAX_CARD_MEGABYTES = 2
DEFAULT_SOLVER = "exact"


def read_fit_card(path: Path | str) -> dict[str, Any]:
    """The card to fit. Raises InputError with every problem, and logs what it translated."""
    place = rules.Place()
    card = examine_card(Path(path), place)
    place.raise_problems(path)
    for note in place.notes:
        log_once(note)
    return card


def read_stored_card(path: Path | str) -> dict[str, Any]:
    """The `filter.yml` of a finished fit, translated like `read_fit_card`.

    Any version of n3fit or SIMUnet may have run it, so only faults in its parameters are errors.
    """
    place = rules.Place()
    card = examine_card(Path(path), place)
    rules.Place(problems=[p for p in place.problems if p.startswith("simu_")]).raise_problems(path)
    for problem in (problem for problem in place.problems if "SIMUnet retired" in problem):
        log_once(f"{path}: predictions for this fit leave out {problem}")
    return _load(Path(path)) | card


def examine_card(path: Path, place: rules.Place) -> dict[str, Any]:
    """The valid part of a card. What is wrong with the rest is recorded in `place`."""
    card: dict[str, Any] = rules.mapping(schema.FIT_KEYS)(_load(path), place)
    if not place.problems:
        names = [entry["name"] for entry in card.get("simu_parameters", ())]
        constraints = card.get("simu_constraints", ())
        parameter_keys.check_constraints(constraints, names, place / "simu_constraints")
    translate(card, place)
    return card


def parameters_of(card: dict[str, Any]) -> tuple[Parameter, ...]:
    return parameter_keys.build_parameters(card.get("simu_parameters"))


def solver_of(card: dict[str, Any]) -> str:
    return str(card.get("simu_solver", DEFAULT_SOLVER))


def injected_by(card: dict[str, Any]) -> tuple[Parameter, ...]:
    """The parameters whose effect is put into the data, each `fixed` at its value."""
    key = "contamination_parameters" if setting(card, "fakedata") else "simu_injection"
    return parameter_keys.build_parameters(setting(card, key))


def theories_of(card: dict[str, Any]) -> list[Any]:
    """The id of each theory that the card names, once."""
    named = [setting(card, key) for key in ("theoryid", "faketheoryid", "t0theoryid")]
    named += [node.theoryid for parameter in parameters_of(card) for node in parameter.theories]
    return list(dict.fromkeys(filter(None, named)))


def variant_of(entry: dict[str, Any]) -> tuple[str, ...] | None:
    """The `variant` of an entry of `dataset_inputs`, as the host's loader takes it."""
    variant = entry.get("variant")
    return (variant,) if isinstance(variant, str) else tuple(variant) if variant else None


def constraints_of(card: dict[str, Any]) -> tuple[Constraint, ...]:
    names = [parameter.name for parameter in parameters_of(card)]
    return parameter_keys.build_constraints(card.get("simu_constraints"), names)


@functools.cache
def log_once(note: str) -> None:
    log.warning(note)


def _load(path: Path) -> dict[str, Any]:
    card = yaml_values(read_text(path, MAX_CARD_MEGABYTES), path)
    if not isinstance(card, dict):
        raise InputError(f"{path}: a runcard must be a mapping of keys to values.")
    require_arithmetic(card, path)
    return card
