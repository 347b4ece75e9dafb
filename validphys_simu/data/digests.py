"""Hashes of input files, each read once per process while it stays unchanged."""

import functools
from collections.abc import Iterable
from pathlib import Path

from validphys_simu.cache import file_digest


def file_digests(paths: Iterable[Path]) -> list[str]:
    """The SHA-256 of each file."""
    digests = []
    for path in paths:
        status = path.stat()
        digests.append(_digest(path, status.st_ino, status.st_size, status.st_ctime_ns))
    return digests


@functools.cache
def _digest(path: Path, *state: int) -> str:
    return file_digest(path)
