"""Writes a fit's `filter` folder: the cuts and the data of each dataset, in the host's format."""

import functools
import logging
from pathlib import Path

import numpy as np
from nnpdf_data.coredata import CommonData, generate_path_filtered_data
from validphys.core import DataGroupSpec, DataSetSpec
from validphys.filters import export_mask
from validphys.pseudodata import make_level1_data
from validphys.results import data_index

from validphys_simu.data.specs import kept_points
from validphys_simu.io.cache import cached
from validphys_simu.io.commondata_files import as_yaml, uncertainties_file
from validphys_simu.io.files import written_whole

log = logging.getLogger(__name__)


def filter_measured_data(filter_path: Path, data: DataGroupSpec) -> list[tuple[int, int]]:
    """Write the points that pass the cuts. Returns each dataset's size before and after."""

    def contents(dataset: DataSetSpec) -> list[bytes]:
        used = _with_values(dataset, dataset.commondata.load().get_cv())
        return _contents(used.with_cuts(kept_points(dataset)))

    sizes = []
    for dataset in data.datasets:
        inputs = (dataset.commondata.digest, kept_points(dataset))
        files = cached("filtered", inputs, functools.partial(contents, dataset))
        sizes.append(_write_dataset(filter_path, dataset, files))
    return sizes


def filter_closure_data(
    filter_path: Path,
    data: DataGroupSpec,
    level0_commondata_wc: list,
    fakenoise: bool,
    filterseed: int,
    sep_mult: bool,
) -> list[tuple[int, int]]:
    """Write level-0 or level-1 data, with zero at the points that are cut."""
    fake = level0_commondata_wc
    if fakenoise:
        # One draw for all data. The host draws each experiment from the same seed, which gives
        # all of them the same random numbers and loses the correlations between them.
        fake = make_level1_data(data, fake, filterseed, data_index(data), sep_mult)
    log.info(f"Writing level-{int(fakenoise)} closure data.")
    sizes = []
    for dataset, fake_dataset in zip(data.datasets, fake, strict=True):
        values = np.zeros(dataset.commondata.ndata)
        values[kept_points(dataset)] = fake_dataset.get_cv()
        files = _contents(_with_values(dataset, values))
        sizes.append(_write_dataset(filter_path, dataset, files))
    return sizes


def _with_values(dataset: DataSetSpec, values: np.ndarray) -> CommonData:
    """With the experiment's uncertainties alone: `theory_cov` is added whenever data are read."""
    return dataset.commondata.measured.load().with_central_value(values)


def _write_dataset(filter_path: Path, dataset: DataSetSpec, files: list[bytes]) -> tuple[int, int]:
    points = kept_points(dataset)
    data_path, errors_path = generate_path_filtered_data(filter_path.parent, dataset.name)
    with written_whole(data_path.with_name(f"FKMASK_{dataset.name}.dat")) as draft:
        export_mask(draft, points)
    for path, content in zip((data_path, errors_path), files, strict=True):
        with written_whole(path) as draft:
            draft.write_bytes(content)
    log.info(f"{len(points)}/{dataset.commondata.ndata} points of {dataset} pass the cuts.")
    return dataset.commondata.ndata, len(points)


def _contents(data: CommonData) -> list[bytes]:
    """The file of the central values, and that of the uncertainties."""
    return [as_yaml({"data_central": data.get_cv().tolist()}), as_yaml(_errors(data))]


def _errors(data: CommonData) -> dict:
    """What `CommonData.export_uncertainties` dumps, which takes it seconds for a large dataset."""
    # In the order of `systematic_errors`: additive, then multiplicative.
    types = data.systype_table.sort_values("treatment", kind="stable")
    types = types.loc[types["name"] != "SKIP", ["treatment", "name"]]
    return uncertainties_file(data.stat_errors, data.systematic_errors(), types.itertuples())
