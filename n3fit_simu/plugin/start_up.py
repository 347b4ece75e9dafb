"""Loads Keras and its backend, with the threads and the precision that a card asks for."""

import contextlib
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from n3fit_simu.fitting.batches import usable_cores
from validphys_simu.runcard import FitCard


def start_backend(card: FitCard, engine: str = "batched") -> None:
    cores, dtype = usable_cores(card.maxcores), "float64" if card.double_precision else "float32"
    with _without_banners():
        _import_tensorflow_alone()
        from n3fit.backends import set_initial_state

        from n3fit_simu.batched import backend

        if engine == "host":
            backend.set_precision(dtype)
            set_initial_state(bool(card.setting("debug")), None, cores, card.double_precision)
        else:
            backend.configure(cores, dtype)
        backend.has_accelerator()


def _import_tensorflow_alone() -> None:
    """Keep TensorFlow from importing JAX, which takes 0.1 GB and serves only its Lite converter."""
    if "jax" in sys.modules or _chosen_backend() != "tensorflow":
        return
    sys.modules["jax"] = None  # type: ignore[assignment]
    try:
        import tensorflow  # noqa: F401
    finally:
        del sys.modules["jax"]


def _chosen_backend() -> str:
    """Read Keras's setting, which it reveals only by loading that backend."""
    home = Path("~").expanduser()
    default = (home if os.access(home, os.W_OK) else Path("/tmp")) / ".keras"
    file = Path(os.environ.get("KERAS_HOME", default), "keras.json").expanduser()
    stored = "tensorflow"
    with contextlib.suppress(OSError, ValueError):
        stored = json.loads(file.read_bytes()).get("backend", stored)
    return os.environ.get("KERAS_BACKEND") or stored


@contextlib.contextmanager
def _without_banners() -> Iterator[None]:
    """Hide what TensorFlow's C++ code prints about oneDNN and CUDA before it reads any setting."""
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "3":
        yield
        return
    sys.stderr.flush()
    screen = os.dup(2)
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(screen, 2)
        os.close(screen)
