"""Every use that this package makes of the private parts of validphys and reportengine.

tests/inputs/test_host_contract.py pins what each of them assumes.
"""

import functools
from pathlib import Path
from typing import Any

from nnpdf_data.commondataparser import parse_set_metadata
from validphys.fkparser import load_fktable
from validphys.lhapdfset import LHAPDFSet
from validphys.loader import Loader


def read_fktable(spec: Any) -> Any:
    """Parse an FK table, without the cache that would keep its frame in memory."""
    return load_fktable.__wrapped__(spec)


def read_metadata(path: Path) -> Any:
    """Parse a set's metadata, without the cache that would miss an edit of the file."""
    return parse_set_metadata.__wrapped__(path)


def metadata_file(observable: Any) -> Path:
    return observable._parent.metadata_file


def pdf_of(result: Any) -> Any:
    """Return the PDF set behind a theory prediction."""
    return result._pdf


def current_namespace(config: Any) -> Any:
    return config._curr_ns


def is_at_top_level(config: Any) -> bool:
    """Tell whether the key that is being resolved stands at the top level of the card."""
    return config._curr_input is config.input_params


class OpenLoader(Loader):
    """validphys's loader, with public names for the steps that ours replaces or reuses."""

    @property
    def theories_folder(self) -> Path:
        return self._theories_path

    def official_tables(self, theory: Any, commondata: Any, cfac: Any) -> tuple:
        """Return the specifications of a dataset's FK tables, and their operation."""
        return Loader._check_theory_old_or_new(self, theory, commondata, cfac)

    def tables(self, theory: Any, commondata: Any, cfac: Any) -> tuple:
        """validphys calls this for the tables of every dataset."""
        return self.official_tables(theory, commondata, cfac)

    def _check_theory_old_or_new(self, theoryid: Any, commondata: Any, cfac: Any) -> tuple:
        return self.tables(theoryid, commondata, cfac)


class OpenSet(LHAPDFSet):
    """validphys's view of a PDF set, whose members a subclass loads in its own way."""

    @functools.cached_property
    def loaded_members(self) -> list:
        raise NotImplementedError

    def __init__(self, name: str, error_type: str):
        # validphys's constructor would look the name up on the search path.
        self._name, self._error_type, self._flavors = name, error_type, None

    @property
    def _lhapdf_set(self) -> list:
        return self.loaded_members
