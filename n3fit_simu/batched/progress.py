"""A batch part of the way through its training: all that is needed to go on."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from n3fit_simu.batched.model import Losses
from n3fit_simu.batched.penalties import PERIOD
from n3fit_simu.batched.stopping import NEVER
from n3fit_simu.batched.training import State

LONG_PERIOD = 4 * PERIOD


class Level(IntEnum):
    """The models on which a period can train, the quickest first."""

    LONG = 0  # the local model, up to the next multiple of LONG_PERIOD
    LOCAL = 1
    QUICK = 2
    EXACT = 3


class Progress(NamedTuple):
    """Each array starts with the replica axis."""

    state: State
    before: State  # at the start of the latest period
    is_checked: np.ndarray  # whether the exact model has confirmed that period
    level: np.ndarray  # on which it trained
    curvature: np.ndarray  # of the local model; NaN if it must be computed again
    periods: np.ndarray  # (replica, level): hundreds of epochs, discarded ones included
    history: Losses  # (replica, period, ...); NaN where not reached

    @classmethod
    def at_start(cls, state: State, level: Level, epochs: int, rank: int) -> Progress:
        zero = np.zeros(count := len(state.point.step), int)
        blank = np.full((count, -(-epochs // PERIOD)), np.nan)
        history = Losses(blank, blank.copy(), np.stack([blank, blank], axis=2), blank.copy())
        curvature = np.full((count, rank, 2 * rank), np.nan, state.point.weights.dtype)
        periods = np.zeros((count, len(Level)), int)
        return cls(state, state, zero == 0, zero + level, curvature, periods, history)

    @property
    def is_finished(self) -> np.ndarray:
        return self.is_checked & (self.state.best.stop_epoch != NEVER)
