"""Finds a dataset's grids, in plain folders or in a clone of NNPDF/theories."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nnpdf_data.commondataparser import TheoryMeta
from validobj import ValidationError, parse_input
from validphys.core import CommonDataSpec

from validphys_simu.io.errors import InputError, MissingResource
from validphys_simu.io.text import read_text, yaml_values
from validphys_simu.kfactors.names import dataset_names
from validphys_simu.theory.supplied.agreement import DIS_KEYS, EVOLUTION_KEYS, differences

SUFFIX = ".pineappl.lz4"
_MAX_MEGABYTES = 1


@dataclass(frozen=True)
class GridFolder:
    """A folder of grids. In a clone, it comes with its dataset maps and its theory card."""

    path: Path
    maps: Path
    card: Mapping[str, Any]


@dataclass(frozen=True)
class FoundGrids:
    """The grids of each operand, as `described` names them."""

    folder: GridFolder
    described: TheoryMeta

    @property
    def operands(self) -> list[list[Path]]:
        return self.described.fktables_to_paths(self.folder.path)

    @property
    def files(self) -> list[Path]:
        return [path for operand in self.operands for path in operand]


def find_grids(
    data_path: Sequence[Path], theory: Mapping[str, Any], commondata: CommonDataSpec
) -> FoundGrids | None:
    """Return the grids from the first folder that has them all, or None if none has any."""
    candidates = []
    for folder in _grid_folders(data_path, theory):
        for described in _descriptions(folder, commondata):
            candidates.append(found := FoundGrids(folder, described))
            if all(map(Path.is_file, found.files)):
                return found
    for found in candidates:
        # A denominator may be there for another dataset's sake, so only the first operand counts.
        if any(map(Path.is_file, found.operands[0])):
            absent = ", ".join(path.name for path in found.files if not path.is_file())
            raise MissingResource(
                f"{found.folder.path} has some grids of {commondata.name}, but lacks {absent}. "
                "Add what is missing, or remove the others."
            )
    return None


def _grid_folders(data_path: Sequence[Path], theory: Mapping[str, Any]) -> Iterator[GridFolder]:
    def distance(folder: GridFolder) -> tuple[bool, int]:
        keys = (*DIS_KEYS, *EVOLUTION_KEYS)
        differing = sum(bool(differences(folder.card, theory, [key])) for key in keys)
        return folder.path.name != str(theory["ID"]), differing

    for top in data_path:
        for path in (top, top / "grids"):
            if next(path.glob(f"*{SUFFIX}"), None):
                yield GridFolder(path, top / "yamldb", {})
        for data in (top, top / "data"):
            numbered = [path for path in data.glob("grids/*/") if path.name.isdecimal()]
            folders = [_in_clone(data, number) for number in sorted(int(p.name) for p in numbered)]
            yield from sorted(folders, key=distance)


def _in_clone(data: Path, number: int) -> GridFolder:
    card = data / "theory_cards" / f"{number}.yaml"
    settings = _mapping(card, card.stat().st_mtime_ns) if card.is_file() else {}
    return GridFolder(data / "grids" / str(number), data / "yamldb" / str(number), settings)


def _descriptions(folder: GridFolder, commondata: CommonDataSpec) -> Iterator[TheoryMeta]:
    """nnpdf's own names come first. Some of the clone's maps have mistakes that nnpdf mended."""
    own = commondata.metadata.theory
    if own is not None:
        yield own
    for name in dataset_names(commondata.name, commondata.metadata.applied_variant):
        if (path := folder.maps / f"{name}.yaml").is_file():
            yield _read_map(path)
    if own is None or len(own.FK_tables) == 1:
        yield replace(own or TheoryMeta([]), FK_tables=[(commondata.name,)])


def _read_map(path: Path) -> TheoryMeta:
    """Read a file of `yamldb`, whose layout nnpdf's own parser no longer accepts."""
    keys = _mapping(path, path.stat().st_mtime_ns)
    try:
        fixes = keys.get("apfelcomb") or {}
        described = {
            "FK_tables": keys["operands"],
            "operation": keys.get("operation") or "NULL",
            "conversion_factor": float(keys.get("conversion_factor", 1)),
        } | {key: fixes.get(key) for key in ("shifts", "normalization")}
        return parse_input(described, TheoryMeta)
    except (AttributeError, KeyError, TypeError, ValueError, ValidationError) as error:
        raise InputError(
            f"{path} must list grids under `operands`, with an optional `operation` and "
            f"`conversion_factor`: {error!r}"
        ) from error


@functools.cache
def _mapping(path: Path, modified: int) -> Mapping[str, Any]:
    if not isinstance(keys := yaml_values(read_text(path, _MAX_MEGABYTES), path), Mapping):
        raise InputError(f"{path} must be a YAML mapping.")
    return keys
