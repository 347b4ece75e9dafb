"""What identifies the code that is running, for the keys of the cache."""

import functools
import hashlib
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, requires, version
from pathlib import Path


@functools.cache
def source_digest(package: str) -> str:
    """A hash of all the modules of an imported package, so that no list of them can go stale."""
    state = hashlib.sha256()
    for folder in map(Path, getattr(sys.modules.get(package), "__path__", ())):
        for path in sorted(folder.rglob("[!.]*.py")):
            source = path.read_bytes()
            state.update(f"{path.relative_to(folder)} {len(source)};".encode() + source)
    return state.hexdigest()


@functools.cache
def library_versions() -> dict[str, str]:
    """The versions of Python and of each library that the project requires."""
    required = ["nnpdf"]  # A checkout that is not installed has no list.
    with suppress(PackageNotFoundError):
        required += [line for line in requires("n3fit-simu") or () if "extra ==" not in line]
    names = (re.split(r"[^\w.-]", line)[0] for line in required)
    return {"python": sys.implementation.cache_tag} | installed_versions(names)


def installed_versions(names: Iterable[str]) -> dict[str, str]:
    versions = {}
    for name in names:
        # conda has some of them under other names.
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions
