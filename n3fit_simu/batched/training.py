"""The compiled training loop."""

from typing import Any, NamedTuple

import keras
import numpy as np

from n3fit_simu.batched import backend
from n3fit_simu.batched.local import LocalModel, Site
from n3fit_simu.batched.model import Adjustments, Losses, Model, Replicas
from n3fit_simu.batched.optimisers import Optimiser
from n3fit_simu.batched.penalties import PERIOD
from n3fit_simu.batched.stopping import NEVER, Best, Stopping

# Above this training χ² per point, a PDF is far from the data and moves quickly.
SETTLED_CHI2 = 5.0


class Point(NamedTuple):
    """Where the optimiser stands. Here and below, each array starts with the replica axis."""

    step: Any  # the updates made so far
    weights: Any
    slots: tuple[Any, ...]


class Probe(NamedTuple):
    """The step to check after a period: its best if the stopping rule took one, else its last."""

    step: Any
    weights: Any
    chi2: Any  # (replica, side), per point, as training saw it

    @property
    def is_settled(self) -> np.ndarray:
        return self.chi2[:, 0] < SETTLED_CHI2


class State(NamedTuple):
    point: Point
    best: Best
    probe: Probe
    losses: Losses  # of the latest epoch that is a multiple of a hundred, or the last

    @classmethod
    def at_start(cls, weights: np.ndarray, n_slots: int) -> State:
        step, far = np.zeros(len(weights), np.int32), np.full(len(weights), np.inf, weights.dtype)
        point, sides = Point(step, weights, (np.zeros_like(weights),) * n_slots), np.c_[far, far]
        probe, losses = Probe(step, weights, sides), Losses(far, far, sides, far)
        return cls(point, Best.at_start(weights), probe, losses)


def advance(
    shared: tuple[Model | LocalModel, Optimiser, Stopping, int],
    replicas: Replicas,
    given: Adjustments | Site,
    state: State,
    first_step: Any,
    count: Any,
) -> State:
    """Take `count` steps, in a period that began at `first_step`.

    The shared number is the watched side.
    """
    model: Any
    model, optimiser, stopping, side = shared
    ops = keras.ops

    def one_step(state: State) -> State:
        step, weights, slots = state.point
        gradient, losses = backend.gradient(
            lambda weights: model.objective(weights, replicas, given, step, ops), weights
        )
        best = stopping(state.best, weights, losses, side, step - 1, ops)
        updated = optimiser(weights, gradient, slots, replicas.limits, step, ops)
        has_improved = (best.epoch > NEVER) & (best.epoch >= first_step - 1)
        is_probed = ops.equal(best.epoch, step - 1) | ~has_improved
        is_probed &= ops.equal(state.best.stop_epoch, NEVER)
        is_logged = ops.equal(step % PERIOD, 0) | ops.equal(step, stopping.epochs)
        return State(
            Point(ops.minimum(step + 1, stopping.epochs), *updated),
            best,
            _where(is_probed, Probe(step, weights, losses.chi2), state.probe),
            _where(is_logged, losses, state.losses),
        )

    return backend.loop(count, one_step, state)


def _where(condition: Any, new: Any, old: Any) -> Any:
    def pick(new: Any, old: Any) -> Any:
        return keras.ops.where(keras.ops.reshape(condition, (-1, 1)[: len(new.shape)]), new, old)

    return keras.tree.map_structure(pick, new, old)
