"""LHAPDF sets read from any folder, by C++ LHAPDF where it is installed and by neopdf elsewhere.

Without C++ LHAPDF the host falls back on pdfflow, which imports TensorFlow and takes a
millisecond a call.
"""

import functools
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from nnpdf_data.utils import quick_yaml_load, yaml_safe
from ruamel.yaml import YAMLError
from validphys.core import PDF, STAT_TYPES, MCStats
from validphys.lhapdf_compatibility import USING_LHAPDF, lhapdf

from validphys_simu.io.cache import cached_folder
from validphys_simu.io.digests import digest
from validphys_simu.io.errors import InputError, log_once
from validphys_simu.io.internals import OpenSet
from validphys_simu.lhapdf import lhagrid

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
# Grids and theory cards round their scales differently.
_SAME_SCALE_WITHIN = 1e-4
# neopdf needs four knots each way, and some grid even to give αs.
_KNOTS = np.array([0.25, 0.5, 0.75, 1.0])
_BLANK_BLOCK = lhagrid.Block(_KNOTS, _KNOTS, [21], np.full((len(_KNOTS), len(_KNOTS)), "0"))


class ReplicaStats(MCStats):
    def errorbar68(self) -> tuple:
        """nnpdf's band. Its way of skipping NaNs takes the points one by one, even without any."""
        if np.isnan(members := self.error_members()).any():
            return super().errorbar68()
        return tuple(np.percentile(members, [15.87, 84.13], axis=0))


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

    @property
    def error_type(self) -> str:
        """The type of the PDF uncertainty alone: `replicas` for `replicas+as`."""
        given = str(self.info.get("ErrorType", "replicas" if len(self) == 1 else ""))
        own, *varied = given.lower().replace(" ", "").split("+")
        if own not in STAT_TYPES or not all(re.fullmatch(r"\w+", name) for name in varied):
            raise InputError(
                f"{self.infopath}: 'ErrorType' is '{given}'. It must be one of "
                f"{', '.join(STAT_TYPES)}, with '+NAME' for each pair of further members."
            )
        return own

    @property
    def stats_class(self) -> Any:
        return ReplicaStats if self.error_type == "replicas" else super().stats_class

    @property
    def error_conf_level(self) -> float | None:
        """Replicas have none. The host would refuse one, which LHAPDF allows."""
        return None if self.error_type == "replicas" else super().error_conf_level

    def __len__(self) -> int:
        """The last members, two for each '+' of `ErrorType`, vary a parameter and are left out."""
        return int(self.info["NumMembers"]) - 2 * str(self.info.get("ErrorType")).count("+")

    def require_scale(self, q0: float) -> None:
        """Refuse a set that would have to be extrapolated down to a theory's Q0."""
        if self._lowest_q > q0 * (1 + _SAME_SCALE_WITHIN):
            raise InputError(
                f"The grid of {self.folder} starts at Q = {self._lowest_q:g} GeV, but the theory "
                f"takes its PDFs at Q0 = {q0:g} GeV. Use a set that reaches down to Q0."
            )

    @functools.cached_property
    def _lowest_q(self) -> float:
        """The first knot of the central grid, which `QMin` may misstate."""
        require_complete(self.member_path(0))
        _, blocks = lhagrid.read_blocks(self.member_path(0))
        return float(blocks[0].q[0])

    def member_path(self, member: int) -> Path:
        return self.folder / f"{self.name}_{member:04d}.dat"

    def register_boundary(self, unpolarized_bc: PDF | None = None) -> None:
        super().register_boundary(unpolarized_bc)
        self.comp_tuple = (*self._identity, self.unpolarized_bc)

    def load(self) -> MemberSet:
        return _member_set(self, self.error_type)

    def load_t0(self) -> MemberSet:
        return _member_set(self, "t0")

    def make_only_cv(self) -> CentralPDF:
        return CentralPDF(self.folder)


class CentralPDF(FolderPDF):
    """Member 0 of a set, as a set of its own."""

    def __init__(self, folder: Path):
        super().__init__(folder)
        self.comp_tuple += ("central",)

    def load(self) -> MemberSet:
        return self.load_t0()

    def __len__(self) -> int:
        return 1


class MemberSet(OpenSet):
    """The host's view of a set. Members are read when they are first used."""

    def __init__(self, pdf: FolderPDF, error_type: str):
        super().__init__(pdf.name, error_type)
        self._pdf = pdf
        for member in range(self.n_members):
            require_complete(pdf.member_path(member))

    @property
    def n_members(self) -> int:
        return 1 if self.is_t0 else len(self._pdf)

    @functools.cached_property
    def loaded_members(self) -> list:
        if USING_LHAPDF:
            alias = _alias(self._pdf)
            lhapdf.pathsPrepend(str(alias.parent))
            try:
                return [lhapdf.mkPDF(alias.name, member) for member in range(self.n_members)]
            except RuntimeError as error:
                raise InputError(f"LHAPDF cannot read {self._pdf.folder}: {error}") from None
        return [NeoMember(self._pdf.member_path(n), self._pdf.info) for n in range(self.n_members)]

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

    def __init__(self, path: Path, set_info: dict):
        self._path, self._set_info = path, set_info

    @functools.cached_property
    def _stored(self) -> tuple[dict, list[lhagrid.Block]]:
        """The metadata, in which the member's header outranks the set's, and the values."""
        header, blocks = lhagrid.read_blocks(self._path)
        info = _completed(self._set_info | header)
        if (asked := str(info.get("Interpolator", "logcubic")).lower()) != "logcubic":
            log_once(
                f"{self._path.parent} is interpolated as 'logcubic'. Its 'Interpolator: {asked}' "
                "needs C++ LHAPDF."
            )
        return info, blocks

    @functools.cached_property
    def _floor(self) -> float:
        return _FLOORS[self._stored[0].get("ForcePositive", 0)]

    @functools.cached_property
    def _grid(self) -> Any:
        from neopdf.pdf import PDF as NeoPDF

        # neopdf misreads or dies on files that LHAPDF takes, so it gets a plain copy.
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / "set"
            folder.mkdir()
            (folder / "set.info").write_bytes(orjson.dumps(self._stored[0]))
            blocks = list(filter(_suits_neopdf, lhagrid.read_lines(self._path)[1]))
            text = lhagrid.plain_text({"Format": "lhagrid1"}, blocks or [_BLANK_BLOCK])
            (folder / "set_0000.dat").write_text(text)
            # Loading by name would try to download a missing set.
            return NeoPDF.mkPDF_lhapdf_file(str(folder / "set_0000.dat"))

    @functools.cached_property
    def _interior(self) -> tuple[float, list[list[float]]]:
        """The lowest x, and the open ranges of Q², in which neopdf gives LHAPDF's values."""
        blocks = self._stored[1]
        ranges = np.square([block.q[[0, -1]] for block in blocks])
        # The first knot is no threshold, and sum rules call it many times.
        ranges[0, 0] = np.nextafter(ranges[0, 0], 0)
        return float(blocks[0].x[0]), ranges[list(map(_suits_neopdf, blocks))].tolist()

    def flavors(self) -> list[int]:
        return sorted(self._stored[1][0].pids)

    def alphasQ(self, q: float) -> float:
        return self._grid.alphasQ(q)

    def alphasQ2(self, q2: float) -> float:
        return self._grid.alphasQ2(q2)

    def grid(self, pids: list[int], xgrid: np.ndarray, qgrid: np.ndarray) -> np.ndarray:
        """x·f as (flavour, x, Q)."""
        info, blocks = self._stored
        is_held = str(info.get("Extrapolator")).lower() == "nearest"
        evaluate = lhagrid.interpolate if is_held else lhagrid.extrapolate
        return np.maximum(evaluate(blocks, pids, xgrid, qgrid), self._floor)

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
            return self._point([int(pids)], x, q2)[0]
        return np.array(self._point(pids, x, q2))

    def _point(self, pids: list[int], x: float, q2: float) -> list[float]:
        lowest_x, ranges = self._interior
        if x >= lowest_x and any(low < q2 < high for low, high in ranges):
            return [max(self._grid.xfxQ2(pid, x, q2), self._floor) for pid in pids]
        return self.grid(pids, np.array([x], float), np.sqrt([q2])).ravel().tolist()


def _suits_neopdf(block: lhagrid.Block) -> bool:
    return min(len(block.x), len(block.q)) >= len(_KNOTS)


@functools.lru_cache(maxsize=16)
def _member_set(pdf: FolderPDF, error_type: str) -> MemberSet:
    return MemberSet(pdf, error_type)


def require_complete(member_path: Path) -> None:
    """Refuse a missing or truncated grid. The usual ending spares reading the whole file."""
    if not member_path.is_file():
        raise InputError(f"{member_path} is missing, although NumMembers counts it.")
    with member_path.open("rb") as stream:
        stream.seek(max(stream.seek(0, os.SEEK_END) - 256, 0))
        if not stream.read().rstrip().endswith(b"---"):
            lhagrid.read_lines(member_path)


def _completed(info: dict) -> dict:
    given = {key: value for key, value in info.items() if value is not None}
    return _INFO_DEFAULTS | given | _INFO_LABELS


def _alias(pdf: FolderPDF) -> Path:
    """Links to the members under a name that no other set has, beside a completed `.info`.

    LHAPDF remembers a set's metadata by its name.
    """

    name = "set" + digest(str(pdf.folder), pdf.infopath)[:24]

    def fill(draft: Path) -> None:
        (draft / name).mkdir()
        yaml_safe.dump(_completed(pdf.info), draft / name / f"{name}.info")
        for member in range(pdf.info["NumMembers"]):
            (draft / name / f"{name}_{member:04d}.dat").symlink_to(pdf.member_path(member))

    return cached_folder("pdf-links", name, fill) / name
