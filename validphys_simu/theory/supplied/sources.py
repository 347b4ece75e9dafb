"""The tables of a dataset that come from the user's files: grids, or an evolved legacy table."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tarfile import TarError
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
from validphys.core import CommonDataSpec, FKTableSpec, TheoryIDSpec
from validphys.fkparser import BadFKTableError, open_fkpath, parse_fktable

from validphys_simu.io.cache import cache_entry, cached, cached_folder
from validphys_simu.io.errors import InputError
from validphys_simu.io.known_files import file_digests
from validphys_simu.kfactors import lookup
from validphys_simu.kfactors.names import dataset_names
from validphys_simu.theory import settings
from validphys_simu.theory.cfactors import operand_cfactors
from validphys_simu.theory.dglap import hoppet_version
from validphys_simu.theory.fktable import write_fktable
from validphys_simu.theory.grids import Q_MAX, X_NODES
from validphys_simu.theory.supplied.agreement import DIS_KEYS, EVOLUTION_KEYS, differences
from validphys_simu.theory.supplied.evolution import evolve_grid, proton_fraction
from validphys_simu.theory.supplied.operators import Operator, builtin_operator, official_operator
from validphys_simu.theory.supplied.search import FoundGrids, find_grids
from validphys_simu.theory.supplied.survey import ORDER_NAMES, Survey, survey

log = logging.getLogger(__name__)

_QCD_FACTOR = "QCD"
# What the operator of `simufit evolve` must have, to serve as that of an FK table too.
_PLAIN_EVOLUTION = {"QED": 0, "XIR": 1.0, "XIF": 1.0}
_ROUNDING = 1e-6


@dataclass(frozen=True)
class TheoryEvolution:
    """The evolution that `simufit evolve` uses for a theory."""

    theory: TheoryIDSpec
    eko_file: Path | None  # None for the built-in theory

    def operator(self) -> Operator:
        if self.eko_file:
            return official_operator(self.eko_file)
        return builtin_operator(settings.alphas_of(self.theory.id))

    def identity(self) -> object:
        if self.eko_file:
            return file_digests([self.eko_file])
        return settings.alphas_of(self.theory.id), hoppet_version()

    def reach(self) -> tuple[float, float, float]:
        """Return the lowest Q, the highest Q and the lowest x."""
        if not self.eko_file:
            return settings.Q0, Q_MAX, X_NODES[0]
        operator = self.operator()
        return operator.q_blocks[0][0], operator.q_blocks[-1][-1], operator.x_min


class GridTables:
    """The FK tables of a dataset's grids. Nothing is evolved until `specs` is asked to."""

    def __init__(self, found: FoundGrids, evolution: TheoryEvolution, commondata: CommonDataSpec):
        self._found, self._evolution, self._commondata = found, evolution, commondata
        self._card = evolution.theory.get_description()
        self.files, self.operation = found.files, found.described.operation
        self._surveys = {path: survey(path, self._card["PTO"]) for path in self.files}
        for path, surveyed in self._surveys.items():
            if reason := self._obstacle(surveyed):
                raise InputError(
                    f"The grid {path} of {commondata.name} cannot be used in {evolution.theory}: "
                    f"{reason}. Take it out of `data_path`, or use another theory."
                )
        self._points = list(map(self._points_of, found.operands))

    @property
    def origin(self) -> str:
        return f"{ORDER_NAMES[self._order]} grids in {self._found.folder.path}"

    @property
    def has_heavy_quark_masses(self) -> bool:
        return any(str(s.settings.get("FNS")).startswith("FONLL") for s in self._surveys.values())

    def lacks_orders(self, cfac: Sequence[str]) -> bool:
        """Tell whether neither the grids nor `cfac` reach the theory's order in QCD."""
        return self._order < self._card["PTO"] and not any(_QCD_FACTOR in name for name in cfac)

    def unreachable_points(self) -> np.ndarray:
        """Return the points, from 0, that have no bin or need x or Q outside the evolution."""
        q_min, q_max, x_min = self._evolution.reach()

        def is_outside(low: float, high: float, x: float) -> bool:
            is_at_q0 = np.allclose([low, high], self._card["Q0"])
            return not is_at_q0 and max(q_min / low, high / q_max, x_min / x) > 1 + _ROUNDING

        outside: set[int] = set()
        every_point = range(self._commondata.ndata)
        for paths, points in zip(self._found.operands, self._points, strict=True):
            bins = [reach for path in paths for reach in self._surveys[path].reach]
            for point, reach in zip(np.concatenate(points), bins, strict=True):
                if reach and is_outside(*reach):
                    outside.update(every_point if len(bins) == 1 else [point])
        return np.array(sorted(outside), int)

    def specs(self, cfac: Sequence[str], compute: bool = True) -> tuple[FKTableSpec, ...]:
        """Return the operands. Without `compute`, their tables may not exist yet."""
        if _QCD_FACTOR in cfac and self._order >= max(self._card["PTO"], ORDER_NAMES.index("NNLO")):
            raise InputError(
                f"{self._commondata.name} has {self.origin}, so `cfac: QCD` would count the same "
                "corrections twice. Remove it."
            )
        described, folder = self._found.described, self._evolution.theory.path
        return tuple(
            FKTableSpec(
                [self._table(path, compute) for path in paths],
                operand_cfactors(cfac, self._commondata, described, index, points, folder),
                described,
            )
            for index, (paths, points) in enumerate(
                zip(self._found.operands, self._points, strict=True)
            )
        )

    @property
    def _order(self) -> int:
        return min(surveyed.order for surveyed in self._surveys.values())

    def _obstacle(self, surveyed: Survey) -> str:
        if surveyed.is_evolved:
            return "it is an FK table, which another theory has already evolved"
        if not surveyed.is_unpolarised_pdf or len(surveyed.hadrons) not in (1, 2):
            return "it needs polarised PDFs or fragmentation functions"
        if None in map(proton_fraction, surveyed.hadrons):
            return f"its hadrons {surveyed.hadrons} are not all nucleons or nuclei"
        if not any(surveyed.reach):
            return f"it has no QCD terms up to {ORDER_NAMES[self._card['PTO']]}"
        if differing := differences(self._card, self._card | _PLAIN_EVOLUTION, [*_PLAIN_EVOLUTION]):
            return f"the theory has {differing}"
        stated = surveyed.settings or self._found.folder.card
        if len(surveyed.hadrons) == 1 and (differing := differences(stated, self._card, DIS_KEYS)):
            return f"it was computed with {differing}"
        return ""

    def _points_of(self, paths: Sequence[Path]) -> list[np.ndarray]:
        """The data point of each bin of each grid in an operand, as nnpdf assigns them."""
        described, n_points = self._found.described, self._commondata.ndata
        points, start = [], 0
        names = described.FK_tables[self._found.operands.index(list(paths))]
        for name, path in zip(names, paths, strict=True):
            start += (described.shifts or {}).get(name, 0)
            points.append(start + np.arange(len(self._surveys[path].reach)))
            start += len(points[-1])
        reach = [bin_reach for path in paths for bin_reach in self._surveys[path].reach]
        is_divisor = described.operation == "RATIO" and paths == self._found.operands[-1]
        # Some of NNPDF's total cross sections are padded with empty bins.
        is_total = not any(reach[1:]) and (is_divisor or n_points == 1)
        if start != n_points and not is_total:
            raise InputError(
                f"{', '.join(map(str, paths))}: {start} bins, but {self._commondata.name} has "
                f"{n_points} points before cuts. Supply a bin for each point, in the same order."
            )
        return points

    def _table(self, path: Path, compute: bool) -> Path:
        order = self._card["PTO"]
        inputs = (path.name, file_digests([path]), order, self._evolution.identity())

        # The products are small. On a busy machine, BLAS threads make them far slower.
        @threadpool_limits.wrap(1)
        def build(folder: Path) -> None:
            log.info("Evolving %s in %s.", path.name, self._evolution.theory)
            x_min = min(reach[-1] for reach in self._surveys[path].reach if reach)
            operator = self._evolution.operator().above(x_min)
            write_fktable(folder / path.name, evolve_grid(path, order, operator), operator.q0)

        if compute:
            return cached_folder("evolved-grids", inputs, build) / path.name
        return cache_entry("evolved-grids", inputs) / path.name


class LegacyTable:
    """An evolved table in NNPDF's legacy format, whose header shows the theory's own settings."""

    operation = "NULL"

    def __init__(self, path: Path, theory: TheoryIDSpec, commondata: CommonDataSpec):
        self.files, self._theory, self._commondata = [path], theory, commondata
        stated = cached("table-settings", file_digests([path]), lambda: _legacy_settings(path))
        if differing := differences(stated, theory.get_description(), DIS_KEYS + EVOLUTION_KEYS):
            raise InputError(
                f"The FK table {path} of {commondata.name} cannot be used in {theory}: it was "
                f"computed with {differing}. Supply its grid, or take it out of `data_path`."
            )
        self.origin = f"FK tables of theory {stated.get('ID')} in {path.parent}"
        self.has_heavy_quark_masses = str(stated.get("FNS")).startswith("FONLL")

    def lacks_orders(self, cfac: Sequence[str]) -> bool:
        return False

    def unreachable_points(self) -> np.ndarray:
        return np.zeros(0, int)

    def specs(self, cfac: Sequence[str], compute: bool = True) -> tuple[FKTableSpec, ...]:
        data, points = self._commondata, [np.arange(self._commondata.ndata)]
        factors = operand_cfactors(cfac, data, data.metadata.theory, 0, points, self._theory.path)
        return (FKTableSpec(self.files[0], factors[0] if factors else ()),)


SuppliedTables = GridTables | LegacyTable


def supplied_tables(
    theory: TheoryIDSpec, commondata: CommonDataSpec, find_eko: Callable[[], Path]
) -> SuppliedTables | None:
    """Return what `data_path` holds for a dataset. Grids outrank an evolved table."""
    data_path, is_builtin = lookup.search_folders(), settings.is_builtin(theory.id)
    if found := find_grids(data_path, theory.get_description(), commondata):
        evolution = TheoryEvolution(theory, None if is_builtin else find_eko())
        return GridTables(found, evolution, commondata)
    described = commondata.metadata.theory
    if not is_builtin or described is None or len(described.FK_tables) > 1:
        return None
    names = dataset_names(commondata.name, commondata.metadata.applied_variant)
    path = lookup.first_file(folder / f"FK_{name}.dat" for folder in data_path for name in names)
    return LegacyTable(path, theory, commondata) if path else None


def _legacy_settings(path: Path) -> Mapping[str, Any]:
    try:
        with open_fkpath(path) as stream:
            return parse_fktable(stream).metadata["TheoryInfo"]
    except (BadFKTableError, KeyError, ValueError, EOFError, TarError) as error:
        raise InputError(f"{path} is not an FK table with a TheoryInfo block: {error}") from error
