"""nnpdf's dataset specifications, with the plugin's keys and stored predictions."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from validphys.core import DataGroupSpec, DataSetInput, DataSetSpec, FKTableSpec

from validphys_simu.kfactors import DatasetFactors
from validphys_simu.parameters import Parameter
from validphys_simu.polynomial import Polynomial
from validphys_simu.runcard.schema import SIMU_DATASET_KEYS


class SimuDataSetInput(DataSetInput):
    """An entry of `dataset_inputs`, with an attribute for each key that nnpdf would drop."""

    def __init__(self, **keys: Any):
        ours = {key: keys.pop(key, None) for key in SIMU_DATASET_KEYS}
        super().__init__(**keys)
        for key, value in ours.items():
            setattr(self, key, tuple(value) if isinstance(value, list) else value)
            self.comp_tuple += (getattr(self, key),)

    @classmethod
    def argnames(cls) -> list[str]:
        return [*DataSetInput.argnames(), *SIMU_DATASET_KEYS]


class SimuDataSet(DataSetSpec):
    """A dataset that has either FK tables, or `sm_fixed`: its SM prediction before cuts."""

    def __init__(self, *, entry: Mapping | None = None, sm_fixed: tuple | None = None, **keys: Any):
        super().__init__(**keys)
        self.entry, self.sm_fixed = entry or {}, sm_fixed
        self.comp_tuple += (sm_fixed,)

    def factors(self, fit_folder: Path | None = None) -> DatasetFactors:
        return DatasetFactors.of(self, fit_folder).following(self.entry)

    def kfactor(
        self, parameters: Sequence[Parameter] | None, order: int, fit_folder: Path | None = None
    ) -> Polynomial:
        """Return K − 1 after cuts."""
        return self.factors(fit_folder).kfactor(self.entry.get("simu_fac"), parameters, order)

    @property
    def fixed_predictions(self) -> np.ndarray | None:
        """The stored SM prediction after cuts, or None for a dataset with tables."""
        return None if self.sm_fixed is None else np.array(self.sm_fixed)[kept_points(self)]

    def to_unweighted(self) -> SimuDataSet:
        unweighted = super().to_unweighted()
        unweighted.entry, unweighted.sm_fixed = self.entry, self.sm_fixed
        unweighted.comp_tuple = (*unweighted.comp_tuple[:-1], self.sm_fixed)
        return unweighted


def kept_points(dataset: DataSetSpec) -> np.ndarray:
    """Indices, from 0, of the points that pass the cuts."""
    if dataset.cuts is None:
        return np.arange(dataset.commondata.ndata)
    return np.asarray(dataset.cuts.load(), dtype=int)


def point_ranges(data: DataGroupSpec) -> dict[str, np.ndarray]:
    """Where each dataset's points lie among those of all the data."""
    sizes = [len(kept_points(dataset)) for dataset in data.datasets]
    parts = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    return {dataset.name: part for dataset, part in zip(data.datasets, parts, strict=True)}


def table_files(spec: FKTableSpec) -> list[Path]:
    return [spec.fkpath] if spec.legacy else list(spec.fkpath)


def cfactor_files(spec: FKTableSpec) -> list[Path]:
    if spec.legacy:
        return list(spec.cfactors)
    return [path for of_one_table in spec.cfactors for path in of_one_table]
