"""A per-user cache whose keys are hashes of contents, safe for jobs that start together."""

import functools
import json
import logging
import pickle
import shutil
from collections.abc import Callable
from pathlib import Path

import joblib
from filelock import FileLock

from validphys_simu.io.cache_location import private_folder
from validphys_simu.io.code_identity import library_versions, source_digest
from validphys_simu.io.digests import digest
from validphys_simu.io.files import written_whole

log = logging.getLogger(__name__)


# In each entry, the size of each of its files. A full disk or a broken copy cuts files short.
_SIZES = ".sizes.json"


def cache_entry(kind: str, inputs: object) -> Path:
    """Where `cached_folder` keeps its folder for these inputs, built or not."""
    return private_folder() / kind / digest(inputs, _code_digest())[:32]


@functools.cache
def _code_digest() -> str:
    return digest(source_digest("validphys_simu"), library_versions())


def cached_folder(kind: str, inputs: object, build: Callable[[Path], object]) -> Path:
    """The folder that `build` fills for these inputs, built by one job while the others wait.

    `inputs` must hold all the data that the contents depend on. The key also covers every module
    of this package. A folder with a missing or truncated file is built again.
    """
    folder = cache_entry(kind, inputs)
    if not _is_whole(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not _is_whole(folder):
                if folder.exists():
                    log.warning(f"The cache entry {folder} is damaged. Building it again.")
                    shutil.rmtree(folder)
                with written_whole(folder) as draft:
                    draft.mkdir()
                    build(draft)
                    (draft / _SIZES).write_text(json.dumps(_sizes(draft)))
    return folder


def record_additions(folder: Path) -> None:
    """Guard the files that were added to a folder of `cached_folder` as its first ones are."""
    if _sizes(folder).keys() - _recorded_sizes(folder).keys():
        with FileLock(folder.with_suffix(".lock")), written_whole(folder / _SIZES) as draft:
            draft.write_text(json.dumps(_sizes(folder) | _recorded_sizes(folder)))


def _sizes(folder: Path) -> dict[str, int]:
    """Hidden files, which include the drafts of other jobs, are left out."""
    files = (path for path in folder.rglob("[!.]*") if not path.is_dir())
    return {str(path.relative_to(folder)): path.lstat().st_size for path in files}


def _recorded_sizes(folder: Path) -> dict[str, int]:
    return dict(json.loads((folder / _SIZES).read_bytes()))


def _is_whole(folder: Path) -> bool:
    try:
        sizes = _recorded_sizes(folder)
        return all((folder / name).lstat().st_size == size for name, size in sizes.items())
    except FileNotFoundError, NotADirectoryError, ValueError, TypeError:
        return False


def cached[Value](kind: str, inputs: object, compute: Callable[[], Value]) -> Value:
    """The result of `compute`, stored under its inputs. Arrays are mapped, not read.

    The key also covers every module of the package that defines `compute`.
    """
    value: Value = joblib.load(_stored(kind, inputs, compute, joblib.dump), mmap_mode="c")
    return value


def cached_object[Value](kind: str, inputs: object, compute: Callable[[], Value]) -> Value:
    """Like `cached`, but read whole, since each array that is mapped holds a file descriptor."""
    with _stored(kind, inputs, compute, pickle.dump).open("rb") as stream:
        value: Value = pickle.load(stream)
    return value


def _stored(kind: str, inputs: object, compute: Callable[[], object], dump: Callable) -> Path:
    def build(draft: Path) -> None:
        with (draft / "value").open("wb") as stream:
            dump(compute(), stream)

    module = getattr(compute, "func", compute).__module__
    return cached_folder(kind, (inputs, source_digest(module.partition(".")[0])), build) / "value"
