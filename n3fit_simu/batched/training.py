"""The compiled training loop."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np

from n3fit_simu.batched import backend
from n3fit_simu.batched.model import Losses, Model, Replicas
from n3fit_simu.batched.optimisers import Optimiser
from n3fit_simu.batched.penalties import PERIOD
from n3fit_simu.batched.stopping import NEVER, Best, Stopping


class State(NamedTuple):
    """Each array starts with the replica axis."""

    weights: Any
    slots: tuple[Any, ...]
    best: Best
    losses: Losses  # of the latest epoch


class Progress(NamedTuple):
    """A batch part of the way through its training: all that is needed to go on."""

    step: int
    state: State
    in_loop: np.ndarray  # the replicas that have not yet left the batch
    history: Losses  # (replica, hundred epochs, ...); NaN where not yet reached
    anchors: np.ndarray  # (replica, weight): at the start of the hundred epochs that hold the best


def select(tree: Any, replicas: np.ndarray | int) -> Any:
    return keras.tree.map_structure(lambda array: np.asarray(array)[replicas], tree)


class Trainer:
    """Trains batches of any size. Several threads may share one."""

    def __init__(self, model: Model, optimiser: Optimiser, stopping: Stopping, dtype: str):
        self._n_slots, self._epochs, self._dtype = optimiser.n_slots, stopping.epochs, dtype
        self._advance = backend.compiled(_advance, (model, optimiser, stopping), dtype)

    def start(self, weights: np.ndarray) -> Progress:
        weights = weights.astype(self._dtype)
        zero = np.zeros(len(weights), self._dtype)
        losses = Losses(zero, zero, np.stack([zero, zero], axis=1), zero)
        slots = (np.zeros_like(weights),) * self._n_slots
        state = State(weights, slots, Best.at_start(weights), losses)
        blank = np.full((len(weights), -(-self._epochs // PERIOD)), np.nan)
        history = Losses(blank, blank.copy(), np.stack([blank, blank], axis=2), blank.copy())
        return Progress(0, state, np.arange(len(weights)), history, weights)

    def train(
        self,
        progress: Progress,
        replicas: Replicas,
        report: Callable[[Progress], None] = lambda progress: None,
        offsets: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
    ) -> Progress:
        """Go on until all replicas have stopped, and report after each hundred epochs.

        `offsets(weights, starts)` is added to the predictions for the next hundred epochs, in the
        order and unit of the data.
        """
        step, state, in_loop, history, anchors = progress
        on_device = None
        while (running := np.flatnonzero(state.best.stop_epoch == NEVER)).size:
            # A new batch size may cost a compilation, so stopped replicas leave in groups.
            if len(running) <= len(in_loop) // 2:
                in_loop, on_device = running, None
            if on_device is None:
                on_device = backend.to_device(select(replicas, in_loop), self._dtype)
            if offsets:
                shift = offsets(state.weights[in_loop], replicas.starts[in_loop])
                data = backend.to_device(replicas.data[in_loop] - shift, self._dtype)
                on_device = on_device._replace(data=data)
            # The step that validates an epoch is the one after it.
            stop = min(max(step, 1) + PERIOD, self._epochs + 1)
            inputs = (np.array(step, np.int32), np.array(stop, np.int32), select(state, in_loop))
            part = self._advance(on_device, *backend.to_device(inputs, self._dtype))
            step, before, state = stop, state, merged(state, part, in_loop)
            changed = np.any(state.best.weights != before.best.weights, axis=1, keepdims=True)
            anchors = np.where(changed, before.weights, anchors)
            for column, latest in zip(history, state.losses, strict=True):
                column[running, (stop - 2) // PERIOD] = latest[running]
            report(Progress(step, state, in_loop, history, anchors))
        return Progress(step, state, in_loop, history, anchors)


def merged(whole: Any, part: Any, replicas: np.ndarray) -> Any:
    def merge(old: np.ndarray, new: Any) -> np.ndarray:
        merged = old.copy()
        merged[replicas] = np.asarray(new)
        return merged

    return keras.tree.map_structure(merge, whole, part)


def _advance(
    shared: tuple[Model, Optimiser, Stopping],
    replicas: Replicas,
    start: Any,
    stop: Any,
    state: State,
) -> State:
    model, optimiser, stopping = shared
    ops = keras.ops

    def one_step(step: Any, state: State) -> State:
        gradient, losses = backend.gradient(
            lambda weights: model.objective(weights, replicas, step, ops), state.weights
        )
        best = stopping(state.best, state.weights, losses, int(model.validated), step - 1, ops)
        updated = optimiser(state.weights, gradient, state.slots, replicas.limits, step, ops)
        return State(*updated, best, losses)

    return backend.loop(start, stop, one_step, state)
