"""Providers that take the place of vp-setupfit's, under the same names."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from reportengine.table import prepare_path
from validphys.core import DataGroupSpec

from n3fit_simu.fitting import tsv
from n3fit_simu.model.eigenmodes import Eigenmodes
from validphys_simu.data.specs import table_files
from validphys_simu.io import layout
from validphys_simu.io.cache import cached
from validphys_simu.io.known_files import file_digests


def n3fit_checks_action() -> None:
    """n3fit's checks wait for the fit, since importing them would take a fifth of set-up's time."""


def fktable_hasher(data: DataGroupSpec, output_path: Path) -> None:
    """Write n3fit's list of the tables' MD5 sums, which its own provider computes every time."""
    paths = [path for own in data.datasets for spec in own.fkspecs for path in table_files(spec)]
    sums = cached(
        "md5", file_digests(paths), lambda: [hashlib.md5(p.read_bytes()).hexdigest() for p in paths]
    )
    lines = (f"{Path(path.stem).stem} {own}\n" for path, own in zip(paths, sums, strict=True))
    (output_path / layout.TABLE_DIGESTS).write_text("".join(lines))


def fitting_covmat_table(
    dataset_inputs_fitting_covmat: object, data_index: pd.Index, diagonal_basis: bool = True
) -> Eigenmodes | pd.DataFrame:
    """The covariance of the fit, or its eigenmodes, as the host's table."""
    covariance = np.asarray(dataset_inputs_fitting_covmat)
    if diagonal_basis:
        return cached("eigenmodes", covariance, lambda: Eigenmodes.of(covariance))
    return pd.DataFrame(covariance, data_index, data_index, copy=False)


def _save(table: Eigenmodes | pd.DataFrame, path: Path) -> None:
    if isinstance(table, pd.DataFrame):
        labels = ["\t".join(map(str, point)) for point in table.index]
        tsv.write_matrix(path, table.iloc[:0].to_csv(sep="\t"), labels, table.to_numpy())
        return
    table.save(path)
    modes = range(len(table.eigenvalues))
    header = "\t".join(["", "eig_val", *map(str, modes)]) + "\n"
    rows = np.column_stack([table.eigenvalues, table.rotation.toarray()])
    tsv.write_matrix(path, header, (f"eigenmode {mode}" for mode in modes), rows)


# reportengine's protocol for an action whose result is saved.
_action: Any = fitting_covmat_table
_action.prepare, _action.final_action = prepare_path, _save
