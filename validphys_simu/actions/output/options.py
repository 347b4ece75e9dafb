"""Checks of the mappings and lists that report cards give to actions."""

import functools
from typing import Annotated, Any, NamedTuple

from validphys_simu.runcard import rules

checked = functools.partial(rules.checked, source="report card")


def _limits(value: Any, place: rules.Place) -> tuple[float, ...]:
    ends = tuple(rules.whole_or_nothing(rules.list_of(rules.real))(value, place))
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise rules.expected("[low, high]", value)
    return ends


def _lines(value: Any, place: rules.Place) -> tuple[str, ...]:
    names = [value] if isinstance(value, str) else value
    return tuple(rules.list_of(rules.one_of("SM", "CONT"))(names, place))


class HistogramSettings(NamedTuple):
    """`posterior_plots_settings`. `rangex` is in the physical units of the coefficients."""

    n_bins: Annotated[int, rules.number(1, 10_000, whole=True)] = 10
    same_bins: Annotated[bool, rules.boolean] = False
    rangex: Annotated[tuple[float, float] | None, rules.optional(_limits)] = None
    rangey: Annotated[tuple[float, float] | None, rules.optional(_limits)] = None
    add_bounds: Annotated[bool, rules.boolean] = False
    exp_val_lines: Annotated[tuple[str, ...] | None, rules.optional(_lines)] = None


def histogram_settings(given: Any) -> HistogramSettings:
    section = rules.mapping(rules.declared_rules(HistogramSettings))
    return HistogramSettings(**checked(section, given or {}, "posterior_plots_settings"))


_LOOK = {"latex": rules.text, "plot_scale": rules.positive}


def plot_settings(given: Any) -> dict[str, dict[str, Any]]:
    """Return `bsm_plot_settings`: the `latex` and `plot_scale` of each parameter, by name."""
    by_name = rules.mapping({}, others=rules.mapping(_LOOK))
    return checked(by_name, {} if given is None else given, "bsm_plot_settings")


def _listed_entry(value: Any, place: rules.Place) -> dict[str, Any]:
    # The keys with which these entries once steered a fit mean nothing to a report.
    unused = dict.fromkeys(("scale", "initialisation", "linear_combination"), rules.anything)
    entry = rules.mapping({"name": rules.text, **_LOOK, **unused}, ["name"])
    return entry({"name": value} if isinstance(value, str) else value, place)


def listed_parameters(given: Any) -> dict[str, dict[str, Any]]:
    """Return `bsm_fac_data`, a list of names or of mappings, in the form of `plot_settings`."""
    entries = checked(rules.list_of(_listed_entry), [] if given is None else given, "bsm_fac_data")
    return {e["name"]: {key: e[key] for key in _LOOK if key in e} for e in entries}


def _reference_entry(value: Any, place: rules.Place) -> dict[str, Any]:
    fields = {"name": rules.text} | dict.fromkeys(
        ("best", "lower_bound", "upper_bound"), rules.real
    )
    entry = rules.mapping(fields, fields)(value, place)
    if entry["lower_bound"] > entry["upper_bound"]:
        raise rules.Invalid("lower_bound is above upper_bound.")
    return entry


def reference_bounds(given: Any, key: str) -> dict[str, dict[str, Any]]:
    """Name → entry, from a list of `{name, best, lower_bound, upper_bound}`."""

    def distinct(value: Any, place: rules.Place) -> dict[str, dict[str, Any]]:
        entries = rules.list_of(_reference_entry)(value, place)
        by_name = {entry["name"]: entry for entry in entries}
        if len(by_name) < len(entries):
            raise rules.Invalid("has a duplicate name.")
        return by_name

    return checked(distinct, given, key)
