"""Finds the FK tables of a dataset: in a theory's folder, or from the user's grids."""

import functools
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nnpdf_data.commondataparser import TheoryMeta
from nnpdf_data.utils import quick_yaml_load
from ruamel.yaml import YAMLError
from validobj import ValidationError, parse_input
from validphys.core import CommonDataSpec, FKTableSpec, TheoryIDSpec
from validphys.loader import CfactorNotFound, FKTableNotFound, LoadFailedError

from validphys_simu.data.specs import cfactor_files, table_files
from validphys_simu.data.theory_specs import BuiltinTheory
from validphys_simu.io.errors import InputError, MissingResource
from validphys_simu.io.internals import OpenLoader
from validphys_simu.theory.datasets import contents
from validphys_simu.theory.supplied.sources import SuppliedTables, supplied_tables
from validphys_simu.theory.table_specs import builtin_tables
from validphys_simu.theory.top import published as top
from validphys_simu.theory.top.rescaled import RescaledTopTables

if TYPE_CHECKING:
    from validphys_simu.data.loader import SimuLoader

# The operands, and the name of the operation that combines them (None: the dataset's own).
Tables = tuple[tuple[FKTableSpec, ...], str | None]
_DESCRIPTION = "fastkernel/{}_metadata.yaml"


@dataclass(frozen=True)
class TableSource:
    """Where a dataset's tables come from, and what they will be. Finding that computes nothing."""

    theory: TheoryIDSpec
    commondata: CommonDataSpec
    cfac: tuple[str, ...]
    planned: Tables
    supplied: SuppliedTables | RescaledTopTables | None = None

    @property
    def is_builtin(self) -> bool:
        return isinstance(self.theory, BuiltinTheory) and not self.supplied

    @property
    def origin(self) -> str:
        if self.supplied:
            return self.supplied.origin
        return "the built-in theory" if self.is_builtin else f"theory {self.theory.id}"

    @property
    def input_files(self) -> list[Path]:
        """The tables that the plugin computes are left out: each processor rounds them its way."""
        specs = self.planned[0]
        tables = [] if self.is_builtin else [path for spec in specs for path in table_files(spec)]
        factors = [path for spec in specs for path in cfactor_files(spec)]
        return (self.supplied.files if self.supplied else tables) + factors

    @property
    def is_computed(self) -> bool:
        return all(path.exists() for spec in self.planned[0] for path in table_files(spec))

    def tables(self) -> Tables:
        """Compute the files that do not exist yet."""
        return self._tables

    @functools.cached_property
    def _tables(self) -> Tables:
        # A dataset with grids still takes its EFT factors from the built-in theory.
        has_factors = isinstance(self.theory, BuiltinTheory) and contents().get(
            self.commondata.name
        )
        if self.is_builtin or has_factors:
            self.theory.provide(self.commondata)
        return (self.supplied.specs(self.cfac), self.planned[1]) if self.supplied else self.planned


def table_source(
    loader: SimuLoader,
    theory: TheoryIDSpec,
    commondata: CommonDataSpec,
    cfac: Any,
    new_commondata: bool = False,
) -> TableSource:
    """The user's grids outrank a built-in table, but not one that an official theory has.

    `new_commondata` is SIMUnet's switch for PineAPPL tables that the theory itself describes.
    """
    cfac = tuple(cfac or ())
    source = functools.partial(TableSource, theory, commondata, cfac)

    def planned(found: SuppliedTables | RescaledTopTables) -> TableSource:
        return source((found.specs(cfac, compute=False), found.operation), found)

    def from_data_path() -> TableSource | None:
        remark = f"The grids of {commondata.name} need it."
        found = supplied_tables(theory, commondata, lambda: loader.operator_file(theory, remark))
        return planned(found) if found else None

    if isinstance(theory, BuiltinTheory):
        if supplied := from_data_path():
            return supplied
        if commondata.name in top.dataset_names():
            return planned(RescaledTopTables(theory, commondata, cfac))
        return source(builtin_tables(theory, commondata, cfac))
    official = functools.partial(_official_tables, loader, theory, commondata, new_commondata)
    try:
        return source(official(cfac))
    except LoadFailedError as error:
        lacks_cfactor, has_tables = isinstance(error, CfactorNotFound), False
        # nnpdf looks for the C-factors first, which says nothing about the tables.
        with suppress(LoadFailedError):
            has_tables = lacks_cfactor and bool(official(()))
        if not has_tables and (supplied := from_data_path()):
            return supplied
        if lacks_cfactor:
            raise MissingResource(f"`cfac` of {commondata.name}: {error}") from error
        raise MissingResource(
            f"{theory} has no FK table for {commondata.name} ({error}). Use a theory that has one, "
            "add its PineAPPL grids to `data_path`, or set `use_fixed_predictions: true` if the "
            "dataset has a SIMU file."
        ) from error


def _official_tables(
    loader: OpenLoader, theory: TheoryIDSpec, commondata: CommonDataSpec, pineappl: bool, cfac: Any
) -> Tables:
    if not theory.is_pineappl() and (pineappl or _pineappl_only(theory, commondata)):
        described = _described_by_theory(theory, commondata)
        specs, operation = loader.check_fk_from_theory_metadata(described, theory.id, cfac)
    elif not theory.is_pineappl() and commondata.legacy_names is None:
        specs, operation = _legacy_tables_of_new_dataset(loader, theory, commondata, cfac)
    else:
        specs, operation = loader.official_tables(theory, commondata, cfac)
    specs = (specs,) if isinstance(specs, FKTableSpec) else tuple(specs)
    for path in (path for spec in specs for path in table_files(spec)):
        if not path.exists():
            raise FKTableNotFound(f"{path} is missing")
    return specs, operation


def _under_each_name(theory: TheoryIDSpec, commondata: CommonDataSpec, pattern: str) -> list[Path]:
    names = [*(commondata.legacy_names or ()), commondata.name]
    return [theory.path / pattern.format(name) for name in names]


def _pineappl_only(theory: TheoryIDSpec, commondata: CommonDataSpec) -> bool:
    def has(pattern: str) -> bool:
        return any(path.is_file() for path in _under_each_name(theory, commondata, pattern))

    return has(_DESCRIPTION) and not has("fastkernel/FK_{}.dat")


def _described_by_theory(theory: TheoryIDSpec, commondata: CommonDataSpec) -> TheoryMeta:
    paths = _under_each_name(theory, commondata, _DESCRIPTION)
    for path in paths:
        if path.is_file():
            try:
                block = quick_yaml_load(path)["implemented_observables"][0]["theory"]
                return parse_input(block, TheoryMeta)
            except (LookupError, TypeError, ValidationError, YAMLError) as error:
                raise InputError(
                    f"{path} must give `FK_tables` and `operation` under the `theory` of its "
                    f"first `implemented_observables` entry: {error!r}"
                ) from error
    raise FKTableNotFound(f"`new_commondata` needs {paths[0]}")


def _legacy_tables_of_new_dataset(
    loader: OpenLoader, theory: TheoryIDSpec, commondata: CommonDataSpec, cfac: Any
) -> Tables:
    """SIMUnet's ported sets have no legacy name, but their metadata name the table `FK_<name>`."""
    described = commondata.theory_metadata
    plain = described and described == TheoryMeta(
        [tuple(operand[:1]) for operand in described.FK_tables],
        described.operation,
        comment=described.comment,
    )
    if not plain or not all(name.startswith("FK_") for (name,) in described.FK_tables):
        raise FKTableNotFound("the theory is in the legacy format, and the dataset is newer")
    names = [name.removeprefix("FK_") for (name,) in described.FK_tables]
    return tuple(loader.check_fktable(theory.id, name, cfac) for name in names), described.operation
