"""The hashes of input files, which are not read again while they stay unchanged."""

import functools
import time
from collections.abc import Iterable
from pathlib import Path

from validphys_simu.io.cache import cached_object
from validphys_simu.io.digests import file_digest

# A smaller file is hashed sooner than a cache entry is read.
_LARGE_BYTES = 2**20
# A file system's clock ticks coarsely, so a fresh file could change again within the same tick.
_SETTLED_SECONDS = 5


def file_digests(paths: Iterable[Path]) -> list[str]:
    """Return the SHA-256 of each file."""
    digests = []
    for path in paths:
        status = path.stat()
        digests.append(_digest(path, status.st_ino, status.st_size, status.st_ctime_ns))
    return digests


@functools.cache
def _digest(path: Path, inode: int, size: int, changed_ns: int) -> str:
    """Every write moves a file's time of change, which no program can set back."""
    if size < _LARGE_BYTES or time.time() < changed_ns / 1e9 + _SETTLED_SECONDS:
        return file_digest(path)
    state = (str(path.absolute()), inode, size, changed_ns)
    return cached_object("digest", state, lambda: file_digest(path))
