"""Measurements in nnpdf's YAML format, parsed once and cached under the contents of their files."""

import dataclasses
import functools
import pickle
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import orjson
import pandas as pd
from nnpdf_data.commondataparser import (
    ObservableMetaData,
    SetMetaData,
    load_commondata,
    parse_set_metadata,
)
from nnpdf_data.coredata import CommonData
from ruamel.yaml import YAMLError
from validobj import ValidationError
from validphys.core import CommonDataSpec

from validphys_simu.cache import cached, digest
from validphys_simu.data.digests import file_digests
from validphys_simu.errors import InputError, MissingResource
from validphys_simu.textfiles import NULLS, read_text, yaml_strings

Value = TypeVar("Value")

MAX_MEGABYTES = 200
# What the host's readers raise on a malformed file.
_MALFORMED = (
    ValidationError,
    YAMLError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    AssertionError,
)


class FastObservable(ObservableMetaData):
    """Reads the two large kinds of file without the host's YAML parser and per-bin DataFrames."""

    @classmethod
    def like(cls, observable: ObservableMetaData) -> "FastObservable":
        return cls(**{f.name: getattr(observable, f.name) for f in dataclasses.fields(observable)})

    @property
    def files(self) -> list[Path]:
        """Every file that the loaded data depend on."""
        files = [self._parent.metadata_file, self.path_kinematics]
        if not self.is_nnpdf_special:
            self.check()
            files += [self.path_data_central, *self.paths_uncertainties]
        return files

    def load_uncertainties(self) -> pd.DataFrame:
        if self.is_nnpdf_special:
            return super().load_uncertainties()
        frames = []
        for path in self.paths_uncertainties:
            content = self._read_bins(path)
            sources = [(k, v["treatment"], v["type"]) for k, v in content["definitions"].items()]
            if unknown := {treatment for _, treatment, _ in sources} - {"ADD", "MULT"}:
                raise InputError(f"{path}: a treatment must be ADD or MULT, not {min(unknown)!r}.")
            columns = pd.MultiIndex.from_tuples(sources, names=["name", "treatment", "type"])
            # Like the host, match columns to definitions by position: some files rename them.
            values = _numbers(pd.DataFrame(content["bins"], dtype=object).to_numpy())
            frames.append(pd.DataFrame(values, index=self._entries, columns=columns))
        return pd.concat(frames, axis=1)

    def load_kinematics(self, fill_to_three: bool = True, drop_minmax: bool = True) -> pd.DataFrame:
        if not (fill_to_three and drop_minmax):
            return super().load_kinematics(fill_to_three, drop_minmax)
        centres = pd.DataFrame(
            [
                {name: _centre(edges) for name, edges in point.items()}
                for point in self._read_bins(self.path_kinematics)["bins"]
            ],
            index=self._entries,
            dtype=float,
        )
        for extra in range(3 - centres.shape[1]):
            centres[f"extra_{extra}"] = centres.iloc[:, -1]
        centres.columns = pd.MultiIndex.from_product([centres.columns, ["mid"]])
        return centres

    @property
    def _entries(self) -> pd.Index:
        return pd.RangeIndex(1, self.ndata + 1, name="entry")

    def _read_bins(self, path: Path) -> dict:
        content: dict = yaml_strings(read_text(path, MAX_MEGABYTES), path)
        if len(content["bins"]) != self.ndata:
            raise ValueError(f"{path} has {len(content['bins'])} bins, but ndata is {self.ndata}")
        return content


def _centre(edges: dict) -> float:
    if edges["mid"] in NULLS:
        return (float(edges["min"]) + float(edges["max"])) / 2
    return float(edges["mid"])


def _numbers(texts: np.ndarray) -> np.ndarray:
    """As in the host, a null is NaN."""
    return np.where(pd.DataFrame(texts, dtype=object).isin(NULLS), np.nan, texts).astype(float)


class CachedCommonData(CommonDataSpec):
    """A measurement that is equal to another, and shares its cache entry, if their contents are."""

    metadata: FastObservable

    def __init__(self, name: str, metadata: FastObservable):
        super().__init__(name, metadata)
        # The data as published, of which closure data and injections are modified copies.
        self.measured = self

    @functools.cached_property
    def digest(self) -> str:
        try:
            files = file_digests([Path(__file__), *self.metadata.files])
        except FileNotFoundError as error:
            raise MissingResource(f"Dataset {self.name} lacks {error.filename}.") from error
        except ValidationError as error:
            raise InputError(f"Dataset {self.name}: {' '.join(str(error).split())}") from error
        return digest(self.name, self.metadata.applied_variant, files)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CachedCommonData) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def load(self) -> CommonData:
        return self._loaded

    @functools.cached_property
    def _loaded(self) -> CommonData:
        return _cached_object("commondata", self.digest, self._parse)

    def _parse(self) -> CommonData:
        try:
            data = load_commondata(self.metadata)
        except _MALFORMED as error:
            folder = self.metadata.path_kinematics.parent
            raise InputError(f"Cannot read {self.name} in {folder}: {error!r}") from error
        # The host leaves one block of memory per column. A copy joins them, for all later work.
        return dataclasses.replace(data, commondata_table=data.commondata_table.copy())

    def with_modified_data(
        self, central_data_file: Path, uncertainties_file: Path | None = None
    ) -> "CachedCommonData":
        modified = super().with_modified_data(central_data_file, uncertainties_file)
        modified.measured = self.measured
        return modified


def uncertainties_file(stat: Any, systematics: Any, types: Iterable[tuple[int, str, str]]) -> dict:
    """The content of a YAML file of uncertainties.

    `systematics` is (point, source), in absolute terms. `types` gives each source its number,
    its treatment and the name by which it correlates.
    """
    definitions = {"stat": {"treatment": "ADD", "type": "UNCORR"}} | {
        f"sys_{number}": {"treatment": treatment, "type": name} for number, treatment, name in types
    }
    rows = np.column_stack([stat, systematics]).tolist()
    bins = [dict(zip(definitions, row, strict=True)) for row in rows]
    return {"definitions": definitions, "bins": bins}


def as_yaml(content: dict) -> bytes:
    """In the JSON subset of YAML, which is far quicker to write."""
    return orjson.dumps(content, option=orjson.OPT_INDENT_2 | orjson.OPT_NON_STR_KEYS)


def read_set_metadata(path: Path) -> SetMetaData:
    """A set's `metadata.yaml`. The default cuts alone name about fifty sets."""
    return _set_metadata(path, *file_digests([path]))


@functools.cache
def _set_metadata(path: Path, content_digest: str) -> SetMetaData:
    try:
        inputs = (str(path), content_digest)
        return _cached_object("metadata", inputs, lambda: parse_set_metadata.__wrapped__(path))
    except _MALFORMED as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def _cached_object(kind: str, inputs: object, compute: Callable[[], Value]) -> Value:
    # As one string of bytes, since each array that the cache maps holds a file descriptor.
    return pickle.loads(cached(kind, inputs, lambda: pickle.dumps(compute())))
