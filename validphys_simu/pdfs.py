"""LHAPDF sets read from any folder, by C++ LHAPDF where it is installed and by neopdf elsewhere.

Without C++ LHAPDF the host falls back on pdfflow, which imports TensorFlow and takes a
millisecond a call.
"""

import functools
import os
from pathlib import Path
from typing import Any

import numpy as np
from nnpdf_data.utils import quick_yaml_load, yaml_safe
from ruamel.yaml import YAMLError
from validphys.core import PDF
from validphys.lhapdf_compatibility import USING_LHAPDF, lhapdf
from validphys.lhapdfset import LHAPDFSet

from validphys_simu import lhagrid
from validphys_simu.cache import cached_folder, digest
from validphys_simu.errors import InputError

# neopdf ends the process if one of these is missing, although no value depends on them.
_INFO_DEFAULTS = {
    "Format": "lhagrid1",
    "XMin": 0.0,
    "XMax": 1.0,
    "QMin": 0.0,
    "QMax": 1e10,
}
# It does so too if these are of an unexpected type.
_INFO_LABELS = {"SetDesc": "", "SetIndex": 0}
# LHAPDF's `ForcePositive` → the lowest value that a member returns.
_FLOORS = {0: -np.inf, 1: 0.0, 2: 1e-10}


class FolderPDF(PDF):
    """The LHAPDF set in `folder`, whether or not that is on the search path."""

    def __init__(self, folder: Path):
        super().__init__(folder.name)
        self.folder = folder.absolute()
        # Two fits may share a name, and a fit may be made again under the same path.
        self._identity = (self.folder, self.infopath.stat().st_mtime_ns)
        self.comp_tuple: tuple = (*self._identity, None)

    @property
    def infopath(self) -> Path:
        return self.folder / f"{self.name}.info"

    @functools.cached_property
    def info(self) -> dict:
        try:
            info = quick_yaml_load(self.infopath)
        except (YAMLError, UnicodeDecodeError) as error:
            raise InputError(f"{self.infopath} is not valid YAML: {error}") from error
        for key in ("NumMembers", "Flavors"):
            if not isinstance(info, dict) or key not in info:
                raise InputError(f"{self.infopath} lacks the key '{key}', which LHAPDF sets need.")
        return info

    def member_path(self, member: int) -> Path:
        return self.folder / f"{self.name}_{member:04d}.dat"

    def register_boundary(self, unpolarized_bc: PDF | None = None) -> None:
        super().register_boundary(unpolarized_bc)
        self.comp_tuple = (*self._identity, self.unpolarized_bc)

    def load(self) -> "MemberSet":
        return _member_set(self, self.error_type)

    def load_t0(self) -> "MemberSet":
        return _member_set(self, "t0")

    def make_only_cv(self) -> "CentralPDF":
        return CentralPDF(self.folder)


class CentralPDF(FolderPDF):
    """Member 0 of a set, as a set of its own."""

    def __init__(self, folder: Path):
        super().__init__(folder)
        self.comp_tuple += ("central",)

    def load(self) -> "MemberSet":
        return self.load_t0()

    def __len__(self) -> int:
        return 1


class MemberSet(LHAPDFSet):
    """The host's view of a set. Members are read when they are first used."""

    def __init__(self, pdf: FolderPDF, error_type: str):
        # The host's constructor would look the name up on the search path.
        self._pdf = pdf
        self._name = pdf.name
        self._error_type = error_type
        self._flavors = None
        for member in range(self.n_members):
            _check_complete(pdf.member_path(member))

    @property
    def n_members(self) -> int:
        return 1 if self.is_t0 else len(self._pdf)

    @functools.cached_property
    def _lhapdf_set(self) -> list:
        alias = _alias(self._pdf)
        if USING_LHAPDF:
            lhapdf.pathsPrepend(str(alias.parent))
            return [lhapdf.mkPDF(alias.name, member) for member in range(self.n_members)]
        floor = _FLOORS[self._pdf.info.get("ForcePositive") or 0]
        paths = (alias / f"{alias.name}_{member:04d}.dat" for member in range(self.n_members))
        return [NeoMember(path, floor) for path in paths]

    def xfxQ(self, x: float, Q: float, n: int, fl: int) -> float:
        return self._lhapdf_set[n].xfxQ(int(fl), x, Q)

    def grid_values(self, flavors: np.ndarray, xgrid: np.ndarray, qgrid: np.ndarray) -> np.ndarray:
        """x·f as (member, flavour, x, Q)."""
        pids = [int(flavour) for flavour in flavors]
        xgrid, qgrid = np.asarray(xgrid, dtype=float), np.asarray(qgrid, dtype=float)
        if USING_LHAPDF:
            x, q = (axis.ravel() for axis in np.meshgrid(xgrid, qgrid, indexing="ij"))
            values = [np.transpose(member.xfxQ(pids, x, q)) for member in self.members]
        else:
            values = [member.grid(pids, xgrid, qgrid) for member in self.members]
        return np.reshape(values, (self.n_members, len(pids), len(xgrid), len(qgrid)))


class NeoMember:
    """One member, with the methods of an LHAPDF member that the host calls.

    Grids of values are the usual call, and need no neopdf.
    """

    def __init__(self, path: Path, floor: float):
        self._path, self._floor = path, floor

    @functools.cached_property
    def _blocks(self) -> list[lhagrid.Block]:
        return lhagrid.read_blocks(self._path)

    @functools.cached_property
    def _grid(self) -> Any:
        from neopdf.pdf import PDF as NeoPDF

        # Loading by name would try to download a missing set.
        return NeoPDF.mkPDF_lhapdf_file(str(self._path))

    def flavors(self) -> list[int]:
        return self._grid.pids()

    def alphasQ(self, q: float) -> float:
        return self._grid.alphasQ(q)

    def alphasQ2(self, q2: float) -> float:
        return self._grid.alphasQ2(q2)

    def grid(self, pids: list[int], xgrid: np.ndarray, qgrid: np.ndarray) -> np.ndarray:
        """x·f as (flavour, x, Q)."""
        return np.maximum(lhagrid.interpolate(self._blocks, pids, xgrid, qgrid), self._floor)

    def xfxQ(self, *arguments: Any) -> Any:
        """Like `xfxQ2`, with Q as the last argument."""
        *rest, q = arguments
        return self.xfxQ2(*rest, np.square(q))

    def xfxQ2(self, *arguments: Any) -> Any:
        """`(x, Q²)` gives flavour → x·f, and `(flavours, x, Q²)` gives x·f as ([point], [flavour]).

        As in LHAPDF, arrays of x and Q² are paired point by point.
        """
        if len(arguments) == 2:
            pids = self.flavors()
            return dict(zip(pids, self.xfxQ2(pids, *arguments).tolist(), strict=True))
        pids, x, q2 = arguments
        if np.ndim(x):
            return np.array([self.xfxQ2(pids, *point) for point in zip(x, q2, strict=True)])
        if isinstance(pids, int | np.integer):
            return max(self._grid.xfxQ2(pids, x, q2), self._floor)
        return np.maximum([self._grid.xfxQ2(pid, x, q2) for pid in pids], self._floor)


@functools.lru_cache(maxsize=16)
def _member_set(pdf: FolderPDF, error_type: str) -> MemberSet:
    return MemberSet(pdf, error_type)


def _check_complete(member_path: Path) -> None:
    """Refuse a missing or truncated grid, on which neopdf would end the process."""
    if not member_path.is_file():
        raise InputError(f"{member_path} is missing, although NumMembers counts it.")
    with member_path.open("rb") as stream:
        stream.seek(max(stream.seek(0, os.SEEK_END) - 256, 0))
        if not stream.read().rstrip().endswith(b"---"):
            raise InputError(f"{member_path} does not end with '---'. Copy or evolve it again.")


def _alias(pdf: FolderPDF) -> Path:
    """Links to the members under a name that no other set has, beside a completed `.info`.

    LHAPDF remembers a set's metadata by its name.
    """

    name = "set" + digest(str(pdf.folder), pdf.infopath)[:24]

    def fill(draft: Path) -> None:
        (draft / name).mkdir()
        given = {key: value for key, value in pdf.info.items() if value is not None}
        yaml_safe.dump(_INFO_DEFAULTS | given | _INFO_LABELS, draft / name / f"{name}.info")
        for member in range(pdf.info["NumMembers"]):
            (draft / name / f"{name}_{member:04d}.dat").symlink_to(pdf.member_path(member))

    return cached_folder("pdf-links", (name, Path(__file__)), fill) / name
