"""Measurements in nnpdf's YAML format, parsed once and cached under the contents of their files."""

import dataclasses
import functools
from pathlib import Path

import numpy as np
import pandas as pd
from nnpdf_data.commondataparser import (
    ObservableMetaData,
    SetMetaData,
    load_commondata,
)
from nnpdf_data.coredata import CommonData
from ruamel.yaml import YAMLError
from validobj import ValidationError
from validphys.core import CommonDataSpec

from validphys_simu.data.sources import source_type
from validphys_simu.io import internals
from validphys_simu.io.cache import cached_object
from validphys_simu.io.digests import digest
from validphys_simu.io.errors import InputError, MissingResource
from validphys_simu.io.known_files import file_digests
from validphys_simu.io.text import NULLS, read_text, row_of_numbers, yaml_strings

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
    def like(cls, observable: ObservableMetaData) -> FastObservable:
        return cls(**{f.name: getattr(observable, f.name) for f in dataclasses.fields(observable)})

    @property
    def files(self) -> list[Path]:
        """Every file that the loaded data depend on."""
        files = [internals.metadata_file(self), self.path_kinematics]
        if not self.is_nnpdf_special:
            self.check()
            files += [self.path_data_central, *self.paths_uncertainties]
        return files

    def load_data_central(self) -> pd.DataFrame:
        if self.is_nnpdf_special:
            return super().load_data_central()
        path = self.path_data_central
        texts = np.array(self._read_bins(path, "data_central")["data_central"], dtype=object)
        return pd.DataFrame(_numbers(texts[:, None], path), index=self._entries, columns=["data"])

    def load_uncertainties(self) -> pd.DataFrame:
        if self.is_nnpdf_special:
            return super().load_uncertainties()
        frames = []
        for path in self.paths_uncertainties:
            content = self._read_bins(path)
            sources = [
                (name, *source_type(given["treatment"], given["type"], f"{path}, '{name}'"))
                for name, given in content["definitions"].items()
            ]
            if any(name.lower() == "stat" and rest != ["ADD", "UNCORR"] for name, *rest in sources):
                raise InputError(f"{path}: 'stat' must be ADD and UNCORR. Otherwise, rename it.")
            columns = pd.MultiIndex.from_tuples(sources, names=["name", "treatment", "type"])
            # Like the host, match columns to definitions by position: some files rename them.
            values = _numbers(pd.DataFrame(content["bins"], dtype=object).to_numpy(), path)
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

    def _read_bins(self, path: Path, key: str = "bins") -> dict:
        content: dict = yaml_strings(read_text(path, MAX_MEGABYTES), path)
        if len(content[key]) != self.ndata:
            raise ValueError(f"{path} has {len(content[key])} bins, but ndata is {self.ndata}")
        return content


def _centre(edges: dict) -> float:
    if edges["mid"] in NULLS:
        return (float(edges["min"]) + float(edges["max"])) / 2
    return float(edges["mid"])


def _numbers(texts: np.ndarray, path: Path) -> np.ndarray:
    """(point, column). As in the host, a null is NaN."""
    empty = pd.DataFrame(texts, dtype=object).isin([*NULLS, ".nan", ".NaN", ".NAN"])
    texts = np.where(empty, np.nan, texts)
    try:
        return texts.astype(float)
    except ValueError:
        for point, row in enumerate(texts, 1):
            row_of_numbers(row, f"{path}, point {point}")
        raise


class CachedCommonData(CommonDataSpec):
    """A measurement that is equal to another, and shares its cache entry, if their contents are."""

    metadata: FastObservable

    def __init__(self, name: str, metadata: FastObservable):
        self._name = name
        super().__init__(name, metadata)
        # The data as published, of which closure data and injections are modified copies.
        self.measured = self

    @property
    def name(self) -> str:
        """The name in the card. The files may have that of the other SIMUnet release."""
        return self._name

    @functools.cached_property
    def digest(self) -> str:
        try:
            files = file_digests(self.metadata.files)
        except FileNotFoundError as error:
            raise MissingResource(f"Dataset {self.name} lacks {error.filename}.") from error
        except ValidationError as error:
            raise InputError(f"Dataset {self.name}: {' '.join(str(error).split())}") from error
        return digest(self.name, self.metadata.name, self.metadata.applied_variant, files)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CachedCommonData) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    @property
    def source(self) -> Path:
        """Where the user finds the numbers."""
        return Path(self.metadata.path_kinematics.parent)

    def load(self) -> CommonData:
        return self._loaded

    @functools.cached_property
    def _loaded(self) -> CommonData:
        return _shared_by_loaders(self)

    def _parse(self) -> CommonData:
        try:
            data = load_commondata(self.metadata)
        except _MALFORMED as error:
            raise InputError(f"Cannot read {self.name} in {self.source}: {error!r}") from error
        # The host leaves one block of memory per column. A copy joins them, for all later work.
        table = data.commondata_table.copy()
        return dataclasses.replace(data, setname=self.name, commondata_table=table)

    def with_modified_data(
        self, central_data_file: Path, uncertainties_file: Path | None = None
    ) -> CachedCommonData:
        modified = super().with_modified_data(central_data_file, uncertainties_file)
        modified.measured = self.measured
        return modified


@functools.lru_cache(maxsize=256)
def _shared_by_loaders(spec: CachedCommonData) -> CommonData:
    return cached_object("commondata", spec.digest, spec._parse)


def read_set_metadata(path: Path) -> SetMetaData:
    """A set's `metadata.yaml`. The default cuts alone name about fifty sets."""
    return _set_metadata(path, *file_digests([path]))


@functools.cache
def _set_metadata(path: Path, content_digest: str) -> SetMetaData:
    try:
        inputs = (str(path), content_digest)
        return cached_object("metadata", inputs, lambda: internals.read_metadata(path))
    except _MALFORMED as error:
        raise InputError(f"Cannot read {path}: {error}") from error
