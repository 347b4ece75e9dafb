"""A per-user cache whose keys are hashes of contents, safe for jobs that start together."""

import dataclasses
import functools
import hashlib
import os
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import joblib
import numpy as np
from filelock import FileLock

from validphys_simu.files import written_whole

Value = TypeVar("Value")


def cache_root() -> Path:
    """`$SIMUFIT_CACHE`, or `n3fit-simu` in the user's cache folder."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    root = Path(os.environ.get("SIMUFIT_CACHE") or user_cache / "n3fit-simu")
    return root.expanduser().absolute()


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


def cache_entry(kind: str, inputs: object) -> Path:
    """Where `cached_folder` keeps its folder for these inputs, built or not."""
    return cache_root() / kind / digest(inputs, _library_versions())[:32]


def cached_folder(kind: str, inputs: object, build: Callable[[Path], object]) -> Path:
    """The folder that `build` fills for these inputs, built by one job while the others wait.

    `inputs` must hold everything that the contents depend on, the source files that compute
    them included (`Path(__file__)`).
    """
    folder = cache_entry(kind, inputs)
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                with written_whole(folder) as draft:
                    draft.mkdir()
                    build(draft)
    return folder


def cached(kind: str, inputs: object, compute: Callable[[], Value]) -> Value:
    """The result of `compute`, stored under its inputs. Arrays are mapped, not read."""
    folder = cached_folder(kind, inputs, lambda draft: joblib.dump(compute(), draft / "value"))
    value: Value = joblib.load(folder / "value", mmap_mode="c")
    return value


@functools.cache
def _library_versions() -> tuple[str, ...]:
    return tuple(version(name) for name in ("nnpdf", "numpy", "pandas"))
