"""Trains from files of arrays, in a process that needs nothing of nnpdf.

The files are pickles, which can hold code: load only your own.
"""

import functools
import threading
from pathlib import Path

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from n3fit_simu.batched import backend
from n3fit_simu.batched.engine import Engine
from n3fit_simu.batched.model import Replicas
from n3fit_simu.batched.progress import Progress
from validphys_simu.io.files import pickle_whole

PROBLEM_FILE, REPLICAS_FILE = "problem", "replicas"
_loading = threading.Lock()


def save_replicas(folder: Path, weights: np.ndarray, replicas: Replicas) -> None:
    pickle_whole(folder / REPLICAS_FILE, (weights, replicas))


def fit_saved(problem_file: Path, folder: Path) -> Progress:
    """Fit the replicas saved in this folder, which also takes their checkpoints."""
    with _loading:
        engine = _engine(problem_file, problem_file.stat().st_mtime_ns)
    weights, replicas = joblib.load(folder / REPLICAS_FILE)
    return engine.fit(weights, replicas, checkpoints=folder)


@functools.lru_cache(maxsize=1)
def _engine(problem_file: Path, modified: int) -> Engine:
    problem = joblib.load(problem_file, mmap_mode="c")
    backend.configure(joblib.cpu_count(), problem.dtype)
    threadpool_limits(1)
    return Engine(problem)
