"""Calls a function in a process of its own, since hoppet has global state and exits on errors."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from validphys_simu.errors import SimuError

Result = TypeVar("Result")

_CHILD = """
import pathlib, pickle, sys
function, arguments = pickle.load(sys.stdin.buffer)
pathlib.Path(sys.argv[1]).write_bytes(pickle.dumps(function(*arguments)))
"""


def isolated(function: Callable[..., Result], *arguments: Any) -> Result:
    """`function(*arguments)`. What it prints is shown only if it fails."""
    # Not multiprocessing, which runs the user's script again and is barred in Dask's workers.
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch) / "result"
        child = subprocess.run(
            [sys.executable, "-P", "-c", _CHILD, result],
            input=pickle.dumps((function, arguments)),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
        )
        # Fortran's STOP exits with status 0, but leaves no result.
        if child.returncode or not result.exists():
            last_lines = "\n".join(child.stdout.decode(errors="replace").splitlines()[-10:])
            raise SimuError(f"The built-in theory failed in {function.__name__}:\n{last_lines}")
        value: Result = pickle.loads(result.read_bytes())
        return value
