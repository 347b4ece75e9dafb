"""Finds a dataset by name in the folders of the nnpdf profile's `data_path`."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nnpdf_data.validphys_compatibility import legacy_to_new_mapping

from validphys_simu.data.commondata import CachedCommonData, FastObservable, read_set_metadata
from validphys_simu.data.legacy import legacy_commondata
from validphys_simu.errors import InputError
from validphys_simu.runcard.rules import suggestion


def find_commondata(folders: Sequence[Path], name: str, variant: Any = None) -> CachedCommonData:
    """The dataset from the first folder that has it, as a YAML set or as legacy files."""
    setname, _, observable_name = name.rpartition("_")
    for folder in folders:
        if setname and (path := folder / setname / "metadata.yaml").is_file():
            metadata = read_set_metadata(path)
            if observable_name.upper() in metadata.allowed_observables:
                observable = FastObservable.like(metadata.select_observable(observable_name))
                return CachedCommonData(name, _with_variant(observable, variant))
        if (path := folder / f"DATA_{name}.dat").is_file():
            return legacy_commondata(path, variant)
    if name in legacy_to_new_mapping:
        raise InputError(f"{name} is a legacy name. Write {dict(legacy_to_new_mapping[name])}.")
    # The host drops a folder that does not exist from `data_path`, so say what is left.
    raise InputError(
        f"There is no dataset {name}.{suggestion(name, _names_like(folders, setname or name))} "
        "For data that nnpdf lacks, add their folder to `data_path` in the nnpdf profile. "
        f"The folders searched were {', '.join(map(str, folders))}."
    )


def _with_variant(observable: FastObservable, variant: Any) -> FastObservable:
    try:
        return observable if variant is None else observable.apply_variant(variant)
    except ValueError as error:
        raise InputError(
            f"{observable.name} has no `variant` {variant}. It has: {list(observable.variants)}."
        ) from error


def _names_like(folders: Sequence[Path], setname: str) -> list[str]:
    """Legacy names, and the datasets of the few sets closest to `setname`; parsing all is slow."""
    sets = {path.parent.name: path for f in folders for path in f.glob("*/metadata.yaml")}
    names = [path.stem.removeprefix("DATA_") for f in folders for path in f.glob("DATA_*.dat")]
    for close in difflib.get_close_matches(setname, sets, n=5):
        names += read_set_metadata(sets[close]).allowed_datasets
    return [*names, *legacy_to_new_mapping]
