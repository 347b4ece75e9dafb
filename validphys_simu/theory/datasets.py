"""Which datasets the built-in theory knows, and the files that it writes for each."""

from pathlib import Path
from typing import Any

import numpy as np
import yaml

from validphys_simu.files import written_whole
from validphys_simu.theory import dis, pseudo_observables
from validphys_simu.theory.drell_yan import catalogue, eft
from validphys_simu.theory.drell_yan.measurement import Measurement
from validphys_simu.theory.drell_yan.tables import drell_yan_tables
from validphys_simu.theory.fktable import Table, write_fktable
from validphys_simu.theory.grids import X_NODES
from validphys_simu.theory.reference_pdf import T0_SET, t0_pdf
from validphys_simu.theory.responses import Responses

EFT_BLOCK = "EFT_LO"
# Built with the theory. The others wait until a runcard names them.
CORE_DATASETS = (*dis.DATASETS, *pseudo_observables.DATASETS, *catalogue.COLLIDER)
_MEASUREMENTS = catalogue.COLLIDER | catalogue.USER_SUPPLIED


def contents() -> dict[str, dict[str, tuple[str, ...]]]:
    """Dataset → the blocks of its SIMU file → their operator rows. Nothing is computed."""
    return {name: {} for name in (*CORE_DATASETS, *catalogue.FIXED_TARGET)} | {
        name: {EFT_BLOCK: tuple(eft.row_names(measurement))[1:]}
        for name, measurement in _MEASUREMENTS.items()
    }


def write_dataset(folder: Path, metadata: Any, responses: Responses) -> None:
    """Write the files of a dataset, given nnpdf's `ObservableMetaData` for it."""
    name = metadata.name
    if name in _MEASUREMENTS:
        tables = drell_yan_tables(_MEASUREMENTS[name], responses)
        path = folder / "simu_factors" / f"SIMU_{name}.yaml"
        _write_simu_file(path, _MEASUREMENTS[name], tables[0], responses)
    elif name in catalogue.FIXED_TARGET:
        tables = drell_yan_tables(catalogue.fixed_target(name, _kinematics(metadata)), responses)
    else:
        columns = _kinematics(metadata)
        points = dis.Kinematics(columns["x"], columns["Q2"], columns.get("y", 0 * columns["x"]))
        if name in dis.DATASETS:
            tables = dis.dis_tables(name, points, responses)
        else:
            tables = [pseudo_observables.pseudo_observable_table(name, points, responses)]
    theory = metadata.theory
    for table, paths in zip(tables, theory.fktables_to_paths(folder / "fastkernel"), strict=True):
        # The host multiplies by the factor, and joins an operand's files whatever their lengths.
        parts = np.array_split(table.values / theory.conversion_factor, len(paths))
        for path, values in zip(paths, parts, strict=True):
            write_fktable(path, Table(table.x_nodes, values))


def _kinematics(metadata: Any) -> dict[str, np.ndarray]:
    """Variable → its central values. The host's own reader makes a DataFrame for every point."""
    from nnpdf_data.utils import quick_yaml_load

    bins = quick_yaml_load(metadata.path_kinematics)["bins"]
    return {name: np.array([point[name]["mid"] for point in bins], float) for name in bins[0]}


def _write_simu_file(
    path: Path, measurement: Measurement, table: Table, responses: Responses
) -> None:
    pdf = t0_pdf()
    rows = eft.eft_rows(measurement, np.tensordot(responses.pdfs, pdf(X_NODES).T, 2))
    content = {
        "metadata": {"ref": "n3fit-simu built-in theory", "pdf": T0_SET},
        "SM_fixed": table.predict(pdf(table.x_nodes).T).tolist(),
        EFT_BLOCK: {name: values.tolist() for name, values in rows.items()},
    }
    with written_whole(path) as draft:
        draft.write_text(yaml.safe_dump(content, default_flow_style=None, sort_keys=False))
