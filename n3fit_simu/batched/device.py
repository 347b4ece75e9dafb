"""The compiled functions of a problem, and the groups of replicas in which they are called."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from n3fit_simu.batched import backend, training
from n3fit_simu.batched.chi2 import Split
from n3fit_simu.batched.local import Site
from n3fit_simu.batched.model import Adjustments, Model, Replicas
from n3fit_simu.batched.penalties import PERIOD
from n3fit_simu.batched.progress import Level
from n3fit_simu.batched.shared import Problem
from n3fit_simu.batched.training import State
from n3fit_simu.batched.trees import merged, select

# Compiling with XLA pays from this many replica-steps. A step's fixed cost is that of ten replicas.
_WORTH_FUSING, _FIXED_COST = 50_000, 10


class Device:
    """Several threads may share one."""

    def __init__(self, problem: Problem):
        self._problem = problem
        self._loops: dict[tuple[Level, bool], Callable] = {}
        self._lock = threading.Lock()

    def advanced(
        self,
        replicas: Replicas,
        largest: int,
        level: Level,
        state: State,
        first_step: np.ndarray,
        given: Adjustments | Site,
        chosen: np.ndarray,
    ) -> State:
        """Train the `chosen` replicas for a hundred steps, in a batch that began with `largest`."""
        # The step that validates an epoch is the one after it.
        count = np.int32(min(PERIOD, self._problem.stopping.epochs + 1 - state.point.step.min()))
        is_light = self._is_light(level, largest)
        size = backend.batch_size(len(chosen), largest, is_light)
        loop = self._loop(level, is_light)
        if level == Level.LOCAL:
            # The data are in the site, and the split is most of a replica's memory.
            replicas = replicas._replace(split=Split(replicas.split.weights, ()))
        for group in np.split(np.arange(len(chosen)), range(size, len(chosen), size)):
            filled = np.resize(group, size)
            is_everyone = np.array_equal(chosen[filled], np.arange(len(replicas.data)))
            constants = replicas if is_everyone else select(replicas, chosen[filled])
            own = (constants, *select((given, state, first_step), filled))
            own = backend.to_device((*own, count), self._problem.dtype)
            after = loop(*own)
            state = merged(state, select(after, group - group[0]), group)
        return state

    def terms(self, largest: int, weights: np.ndarray) -> list:
        """Return the terms of each theory's exact tables, for part of a batch of `largest`."""
        count = len(weights)
        filled = np.resize(np.arange(count), backend.batch_size(count, largest, False))
        terms = self._terms(backend.to_device(weights[filled], self._problem.dtype))
        return keras.tree.map_structure(lambda term: np.asarray(term)[:, :count], terms)

    @functools.cached_property
    def _terms(self) -> Callable:
        def terms(model: Model, weights: Any) -> list:
            pdf = model.pdf(weights, keras.ops)
            return [tables(pdf, keras.ops) for tables in model.data.theories]

        return backend.compiled(terms, self._problem.exact, self._problem.dtype)

    def _is_light(self, level: Level, n_replicas: int) -> bool:
        """Tell whether a level's steps are so small, and so many, that XLA should fuse them."""
        steps = self._problem.stopping.epochs * (n_replicas + _FIXED_COST)
        return level == Level.LOCAL and steps >= _WORTH_FUSING

    def _loop(self, level: Level, is_light: bool) -> Callable:
        # Most fits never train on the exact model, whose tables then stay off the device.
        with self._lock:
            if (key := (level, is_light)) not in self._loops:
                exact, quick, expansion, optimiser, stopping, dtype, _ = self._problem
                model = (expansion and expansion.local, quick, exact)[level - Level.LOCAL]
                shared = (model, optimiser, stopping, int(exact.validated))
                self._loops[key] = backend.compiled(training.advance, shared, dtype, is_light)
            return self._loops[key]
