"""Where the cache is. Its entries include pickles, so nobody else may be able to write there."""

import grp
import os
import pwd
import stat
from pathlib import Path

from validphys_simu.io.errors import InputError

_OWNER_ONLY = 0o700
_FIX = "Set SIMUFIT_CACHE to a folder of your own"


def cache_root() -> Path:
    """`$SIMUFIT_CACHE`, or `n3fit-simu` in the user's cache folder."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    root = Path(os.environ.get("SIMUFIT_CACHE") or user_cache / "n3fit-simu")
    return root.expanduser().absolute()


def private_folder() -> Path:
    """The folder of the entries. Only its owner can enter it, whatever the umask."""
    root, user = cache_root(), os.geteuid()
    folder = root / f"user-{user}"
    try:
        if not (exists := os.path.lexists(folder)):
            root.mkdir(_OWNER_ONLY, parents=True, exist_ok=True)
        if _is_writable_by_others(root.stat()):
            raise InputError(
                f"Other users can write in the cache {root}, and so could make you run their "
                f"code. {_FIX}, or, if this one is yours, run `chmod go-w {root}`."
            )
        if not exists:
            folder.mkdir(_OWNER_ONLY, exist_ok=True)
        status = folder.lstat()
    except OSError as error:
        raise InputError(f"Cannot use {root} as the cache: {error.strerror}. {_FIX}.") from None
    if status.st_uid != user or status.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise InputError(
            f"{folder} is open to other users, so the cache in it cannot be trusted. "
            f"{_FIX}, or delete this one."
        )
    return folder


def _is_writable_by_others(status: os.stat_result) -> bool:
    by_group = status.st_mode & stat.S_IWGRP and not _is_personal_group(status.st_gid)
    return bool(status.st_uid not in (0, os.geteuid()) or status.st_mode & stat.S_IWOTH or by_group)


def _is_personal_group(number: int) -> bool:
    """Many systems give each user a group of the same name, and a umask that lets it write."""
    try:
        group, name = grp.getgrgid(number), pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return False
    return {group.gr_name, *group.gr_mem} == {name}
