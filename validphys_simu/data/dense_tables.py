"""FK tables as dense arrays, cut and with their C-factors."""

from dataclasses import dataclass, replace
from pathlib import Path
from tarfile import TarError

import numpy as np
import pandas as pd
from pineappl.fk_table import FkTable
from pineappl.grid import Grid
from pineappl.pids import PidBasis
from validphys.convolution import NFK
from validphys.core import DataSetSpec, FKTableSpec
from validphys.fkparser import BadCFactorError, BadFKTableError

from validphys_simu.data.specs import cfactor_files, kept_points, table_files
from validphys_simu.io import internals
from validphys_simu.io.cache import cached, cached_folder
from validphys_simu.io.digests import digest
from validphys_simu.io.errors import InputError
from validphys_simu.io.known_files import file_digests
from validphys_simu.theory.fktable import naming_damage


@dataclass(frozen=True, eq=False)
class DenseTable:
    """T_n = Σ values[n, c, i] · xf_a(x_i), or Σ values[n, c, i, j] · xf_a(x_i) · xf_b(x_j).

    The denominator of a normalised distribution may have a single point, which broadcasts.
    """

    xgrid: np.ndarray
    channels: np.ndarray  # (channel, 1 or 2): a or (a, b), indices in the 14 FK flavours
    values: np.ndarray  # (point, channel, x[, x])
    q0: float
    polarised: bool = False

    @property
    def hadronic(self) -> bool:
        return self.channels.shape[1] == 2


def dataset_tables(dataset: DataSetSpec) -> tuple[DenseTable, ...]:
    """One table per operand of `dataset.op`; none for a dataset with fixed predictions."""
    if not dataset.fkspecs:
        return ()
    points = kept_points(dataset)
    tables = cached(
        "tables",
        tables_digest(dataset),
        lambda: tuple(_dense_table(spec, points, dataset.name) for spec in dataset.fkspecs),
    )
    # Each mapped array holds a file descriptor, so copy the small ones.
    return tuple(replace(t, xgrid=np.array(t.xgrid), channels=np.array(t.channels)) for t in tables)


def tables_digest(dataset: DataSetSpec) -> str:
    """A hash of all that the SM predictions depend on, except the PDF. Parses no table."""
    operands = [
        (spec.metadata, [path.name for path in files], file_digests(files))
        for spec in dataset.fkspecs
        for files in [table_files(spec) + cfactor_files(spec)]
    ]
    fixed = getattr(dataset, "fixed_predictions", None)
    return digest(dataset.op, kept_points(dataset), operands, fixed)


def require_readable(spec: FKTableSpec) -> None:
    """Refuse a damaged PineAPPL table. Each is opened only once for as long as it is unchanged."""
    for path in () if spec.legacy else table_files(spec):
        _open_once(path)


def _open_once(path: Path) -> None:
    def refuse_grid(_: Path) -> None:
        grid = Grid.read(str(path))
        orders = [order.as_tuple() for order in grid.orders()]
        if len(orders) > 1 or np.any(orders) or grid.pid_basis != PidBasis.Evol:
            raise InputError(
                f"{path} is a PineAPPL grid, not an evolved FK table. Move it to a folder of the "
                "nnpdf profile's `data_path`, where it is evolved on first use."
            )
        FkTable.read(path)

    with naming_damage([path]):
        cached_folder("readable", file_digests([path]), refuse_grid)


def _dense_table(spec: FKTableSpec, points: np.ndarray, dataset_name: str) -> DenseTable:
    try:
        with naming_damage(table_files(spec)):
            # Past the host's cache, which would keep every table's DataFrame for the whole process.
            table = internals.read_fktable(spec)
    except (BadFKTableError, BadCFactorError, ValueError, EOFError, TarError) as error:
        files = ", ".join(map(str, table_files(spec) + cfactor_files(spec)))
        raise InputError(f"Cannot read the table of {dataset_name} ({files}): {error}") from error
    if table.protected:
        points = np.zeros(1, dtype=int)
    if (absent := np.setdiff1d(points, table.data_index)).size:
        raise InputError(
            f"{table_files(spec)[0]} has no prediction for points {absent.tolist()} of "
            f"{dataset_name} (counting from 0). Cut them, as `use_cuts: internal` may do."
        )

    columns = table.sigma.columns.to_numpy(dtype=int)
    channels = np.column_stack(np.divmod(columns, NFK)) if table.hadronic else columns[:, None]
    point, *nodes = (table.sigma.index.get_level_values(n) for n in table.sigma.index.names)
    row = pd.Index(points).get_indexer(point)
    kept = row >= 0
    values = np.zeros((len(points), len(channels)) + (len(table.xgrid),) * len(nodes))
    values[row[kept], :, *(node[kept] for node in nodes)] = table.sigma.to_numpy()[kept]
    polarised = "PolPDF" in (table.convolution_types or ())
    return DenseTable(table.xgrid, channels, values, float(table.Q0), polarised)
