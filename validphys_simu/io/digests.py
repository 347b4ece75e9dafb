"""Hashes of files and of values."""

import dataclasses
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's bytes."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest(*inputs: object) -> str:
    """A hash of plain values, arrays, containers and dataclasses; a Path stands for its bytes."""
    state = hashlib.sha256()
    _absorb(state, inputs)
    return state.hexdigest()


def _absorb(state: Any, value: object) -> None:
    if isinstance(value, Path):
        state.update(f"file {file_digest(value)};".encode())
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        state.update(f"array {value.dtype} {value.shape};".encode())
        state.update(np.ascontiguousarray(value))
    elif dataclasses.is_dataclass(value):
        _absorb(state, {f.name: getattr(value, f.name) for f in dataclasses.fields(value)})
    elif isinstance(value, Mapping):
        _absorb(state, list(value.items()))
    elif isinstance(value, list | tuple):
        state.update(f"list {len(value)};".encode())
        for item in value:
            _absorb(state, item)
    elif value is None or isinstance(value, str | bytes | int | float | np.generic):
        state.update(f"{value!r};".encode())
    else:
        # A default repr can hide contents, and two different inputs would then share an entry.
        raise TypeError(f"Cannot hash the contents of a {type(value).__name__}")
