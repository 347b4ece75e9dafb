"""Rules that clean the values of a runcard, and collect all that is wrong with them."""

import difflib
import math
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, get_type_hints

from validphys_simu.io.errors import InputError, MissingResource, log_once
from validphys_simu.io.text import comma_advice


@dataclass(frozen=True)
class Place:
    """A position in a runcard. All places of one card share its lists of findings."""

    path: str = ""
    problems: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    deferred: list[object] = field(default_factory=list)  # what only a fit has computed

    def __truediv__(self, key: object) -> Place:
        return replace(self, path=f"{self.path}.{key}" if self.path else str(key))

    def __getitem__(self, label: object) -> Place:
        return replace(self, path=f"{self.path}[{label}]")

    def problem(self, message: str) -> None:
        self.problems.append(self._located(message))

    def lacks(self, message: str) -> None:
        self.missing.append(self._located(message))

    def note(self, message: str) -> None:
        self.notes.append(self._located(message))

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Record the failure of a block, and go on after it."""
        try:
            yield
        except InputError as error:
            self.problem(str(error))
        except MissingResource as error:
            self.lacks(str(error))

    def _located(self, message: str) -> str:
        return f"{self.path}: {message}" if self.path else message

    def raise_problems(self, source: object) -> None:
        if self.problems:
            raise InputError("\n".join(f"{source}: {problem}" for problem in self.problems))


class Invalid(Exception):
    """A value that cannot be used. It has no message if the cause is already recorded."""


Rule = Callable[[Any, Place], Any]
DROPPED = object()
# The keys that name an entry of a list.
LABEL_KEYS = ("dataset", "name", "fl")


def apply(rule: Rule, value: Any, place: Place) -> Any:
    """The clean value, or DROPPED, so that later checks see only what is valid."""
    try:
        return rule(value, place)
    except Invalid as error:
        if error.args:
            place.problem(str(error))
        return DROPPED


def checked(rule: Rule, value: Any, key: str, source: str = "runcard") -> Any:
    """The clean value of one key. Its problems are raised, and its notes logged."""
    clean = apply(rule, value, place := Place(key))
    place.raise_problems(source)
    for note in place.notes:
        log_once(note)
    return clean


def declared_rules(fields: type) -> dict[str, Rule]:
    """The rules with which a class annotates its fields."""
    hints = get_type_hints(fields, include_extras=True).items()
    return {name: hint.__metadata__[0] for name, hint in hints if hasattr(hint, "__metadata__")}


def suggestion(word: object, known: Iterable[str], cutoff: float = 0.7) -> str:
    """A sentence that offers the nearest known word, or nothing."""
    spelling = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(str(word).lower(), spelling, n=1, cutoff=cutoff)
    return f" Did you mean '{spelling[nearest[0]]}'?" if nearest else ""


def expected(kind: str, value: Any) -> Invalid:
    shown = "empty" if value is None else reprlib.repr(value)
    return Invalid(f"must be {kind}, not {shown}.{comma_advice(value)}")


def anything(value: Any, place: Place) -> Any:
    return value


def text(value: Any, place: Place) -> str:
    if not isinstance(value, str) or not value.strip():
        raise expected("a name", value)
    return value.strip()


def boolean(value: Any, place: Place) -> bool:
    # YAML 1.1, which old cards were written for, also has yes, no, on and off.
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise expected("true or false", value)
    return word in ("true", "yes", "on", "1")


def text_or_off(value: Any, place: Place) -> str | None:
    """A name, for which nnpdf's cards write `false` to mean that there is none."""
    return None if str(value).lower() in ("none", "false", "no", "off") else text(value, place)


def number(low: float = -math.inf, high: float = math.inf, *, whole: bool = False) -> Rule:
    """A finite number from `low` to `high`, quoted or not."""
    kind = "a whole number" if whole else "a finite number"
    if math.isfinite(low):
        kind += f" from {low} to {high}" if math.isfinite(high) else f" of at least {low}"

    def rule(value: Any, place: Place) -> float:
        try:
            result = float(str(value))
        except ValueError:
            raise expected(kind, value) from None
        if not (math.isfinite(result) and low <= result <= high) or (whole and result % 1):
            raise expected(kind, value)
        if isinstance(value, int):
            return int(value)
        return int(result) if whole else result

    return rule


real = number()


def positive(value: Any, place: Place) -> float:
    if (result := real(value, place)) <= 0:
        raise expected("a number above 0", value)
    return result


def one_of(*choices: str) -> Rule:
    def rule(value: Any, place: Place) -> str:
        if (name := text(value, place)) not in choices:
            hint = suggestion(name, choices) or f" Use one of: {', '.join(choices)}."
            raise Invalid(f"'{name}' is not known.{hint}")
        return name

    return rule


def optional(rule: Rule) -> Rule:
    return lambda value, place: None if value is None else rule(value, place)


def list_of(rule: Rule) -> Rule:
    def clean(value: Any, place: Place) -> list[Any]:
        if not isinstance(value, list | tuple):
            raise expected("a list", value)
        items = [apply(rule, item, place[_label(item, n)]) for n, item in enumerate(value, 1)]
        return [item for item in items if item is not DROPPED]

    return clean


def _label(item: Any, position: int) -> object:
    names = [item.get(key) for key in LABEL_KEYS] if isinstance(item, dict) else []
    return next((name for name in names if isinstance(name, str)), position)


def whole_or_nothing(rule: Rule) -> Rule:
    """For values that would mean something else without their invalid parts."""

    def clean(value: Any, place: Place) -> Any:
        known_problems = len(place.problems)
        result = rule(value, place)
        if len(place.problems) > known_problems:
            raise Invalid
        return result

    return clean


def refused(reason: str) -> Rule:
    def rule(value: Any, place: Place) -> None:
        raise Invalid(reason)

    return rule


def obsolete(value: Any, place: Place) -> Any:
    """A key that no longer has any effect. One note serves all the entries of a list."""
    place.notes.append(f"'{place.path.rpartition('.')[2]}' is obsolete and has no effect.")
    return DROPPED


def mapping(
    rules: Mapping[str, Rule], required: Iterable[str] = (), others: Rule | None = None
) -> Rule:
    """A mapping with known keys. A key that is not close to a known one goes to `others`."""

    def clean(value: Any, place: Place) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            raise expected("a mapping of keys to values", value)
        result = {}
        for raw_key, item in value.items():
            key = str(raw_key).strip()
            rule = rules.get(key)
            if rule is None:
                hint = suggestion(key, rules)
                if ":" in key:
                    hint = " Put a space after the colon."
                tolerated = others is anything or (others and not hint)
                rule = others if others and tolerated else refused(f"unknown key.{hint}")
            if (item := apply(rule, item, place / key)) is not DROPPED:
                result[key] = item
        for key in required:
            if key not in result and key not in value:
                place.problem(f"the key '{key}' is missing.")
        if any(key not in result for key in required):
            raise Invalid
        return result

    return clean


def numbers_by_name(value: Any, place: Place) -> dict[str, float]:
    if not isinstance(value, Mapping) or not value:
        raise expected("a mapping of names to numbers", value)
    if len({str(key).strip() for key in value}) < len(value):
        raise Invalid("has a duplicate key.")
    return whole_or_nothing(mapping({}, others=real))(value, place)
