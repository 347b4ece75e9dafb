"""The section `simu_cluster`. Its values go into job scripts, so they are single plain words."""

import re
from typing import Any

from validphys_simu.runcard.rules import Invalid, Place, Rule, expected, mapping, number, one_of

_OWN_KEYS = {
    "slurm": {"walltime", "queue", "account"},
    "pbs": {"walltime", "queue", "account"},
    "htcondor": {"disk"},
}


def _matching(pattern: str, kind: str) -> Rule:
    def clean(value: Any, place: Place) -> str:
        if not re.fullmatch(pattern, word := str(value).strip(), re.ASCII) or value is None:
            raise expected(kind, value)
        return word

    return clean


_size = _matching(r"\d+(\.\d+)? ?[MGT]i?B", "a size such as 4GB")
_word = _matching(r"\w[\w.@-]*", "one word of letters, digits and . @ - _")
_section = mapping(
    {
        "queue_system": one_of(*_OWN_KEYS),
        "jobs": number(1, 10_000, whole=True),
        "cores": number(1, 1024, whole=True),
        "memory": _size,
        "disk": _size,
        "walltime": _matching(r"(\d+-)?\d+:\d\d:\d\d", 'a time such as "02:00:00"'),
        "queue": _word,
        "account": _word,
        "interface": _word,
    },
    required=["queue_system", "jobs"],
)


def cluster_section(value: Any, place: Place) -> dict[str, Any]:
    section = _section(value, place)
    if not (system := section.get("queue_system")):
        raise Invalid
    if foreign := section.keys() & set().union(*_OWN_KEYS.values()) - _OWN_KEYS[system]:
        raise Invalid(f"{system} has no use for {', '.join(sorted(foreign))}. Remove it.")
    return (
        {"cores": 1, "memory": "4GB"} | ({"disk": "1GB"} if system == "htcondor" else {}) | section
    )
