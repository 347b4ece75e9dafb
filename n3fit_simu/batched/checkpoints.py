"""The progress of a batch, stored as plain arrays so that resuming it can run nobody's code."""

import logging
from pathlib import Path
from zipfile import BadZipFile

import keras
import numpy as np

from validphys_simu.io.files import written_whole

log = logging.getLogger(__name__)


def save_checkpoint(path: Path, progress: tuple) -> None:
    with written_whole(path) as draft:
        np.savez(draft, *keras.tree.flatten(progress))


def load_checkpoint[Tree: tuple](path: Path, start: Tree) -> Tree:
    """The stored progress, or `start` if there is none that fits it."""
    try:
        with np.load(path) as stored:
            arrays = list(stored.values())
    except FileNotFoundError:
        return start
    except BadZipFile, EOFError, ValueError:
        arrays = []
    if [array.shape for array in arrays] != [array.shape for array in keras.tree.flatten(start)]:
        log.warning(f"The checkpoint {path} is damaged, so its replicas train from the start.")
        return start
    return keras.tree.pack_sequence_as(start, arrays)
