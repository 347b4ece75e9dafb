"""Fits a batch of replicas, period by period, on the quickest model that suits each."""

import functools
import time
from collections.abc import Callable, Iterator
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np

from n3fit_simu.batched import backend
from n3fit_simu.batched.checkpoints import load_checkpoint, save_checkpoint
from n3fit_simu.batched.chi2 import Split
from n3fit_simu.batched.device import Device
from n3fit_simu.batched.local import Site
from n3fit_simu.batched.model import Adjustments, Losses, Replicas
from n3fit_simu.batched.penalties import PERIOD
from n3fit_simu.batched.progress import LONG_PERIOD, Level, Progress
from n3fit_simu.batched.review import reviewed
from n3fit_simu.batched.seating import Queue, Seating
from n3fit_simu.batched.shared import Problem
from n3fit_simu.batched.stopping import NEVER
from n3fit_simu.batched.survey import Survey
from n3fit_simu.batched.tracking import SEARCHES
from n3fit_simu.batched.training import State
from n3fit_simu.batched.trees import merged, select

# A pass through the tables costs almost as much for one replica as for this many, so they wait.
_WORTH_A_PASS = 12
# The most replicas that a core surveys at once, at about 4 MB each in a global fit.
_PART = 32
_CHECKPOINT_SECONDS = 30
_CHECKPOINT_FILE = "model_progress.npz"


Report = Callable[[Progress], None]


class Finished(NamedTuple):
    """Replicas that leave their batch together."""

    places: np.ndarray  # in the queue
    progress: Progress
    split: Split


class _Task(NamedTuple):
    level: Level
    chosen: np.ndarray  # the replicas that train on this model
    given: Adjustments | Site


class Engine:
    """Several threads may share one."""

    def __init__(self, problem: Problem):
        # An accelerator multiplies the exact tables sooner than the CPU could check others.
        self._is_accelerated = backend.has_accelerator()
        problem = problem.on_exact_model() if self._is_accelerated else problem
        self.problem = Problem._make(
            (*backend.in_precision(problem[:3], problem.dtype), *problem[3:])
        )
        self._device = Device(self.problem)

    def fit(
        self,
        weights: np.ndarray,
        replicas: Replicas,
        report: Report = lambda progress: None,
        checkpoints: Path | None = None,
    ) -> Progress:
        """Train these replicas together, until all have stopped."""
        count = len(weights)
        queue = Queue(lambda _: (weights, replicas), count, n_seats=count, leaving_together=count)
        (everyone,) = self.stream(queue, report, checkpoints)
        return everyone.progress

    def stream(self, queue: Queue, report: Report, checkpoints: Path | None) -> Iterator[Finished]:
        """Yield replicas as they stop, going on from the folder `checkpoints` and updating it.

        Those that had left since the last checkpoint are yielded again.
        """
        cohort = range(min(queue.length, queue.n_seats))
        seating, (progress, replicas) = Seating.of(cohort), self._admitted(queue, cohort)
        if path := checkpoints and checkpoints / _CHECKPOINT_FILE:
            seating, progress = load_checkpoint(path, (seating, progress))
            replicas = seating.constants(queue, replicas)
        saved_at = time.monotonic()
        while True:
            leaves = progress.is_finished & ~seating.is_vacant
            if leaves.sum() >= queue.leaving_together or progress.is_finished.all():
                yield Finished(*select((seating.places, progress, replicas.split), leaves))
                seating = seating._replace(is_vacant=progress.is_finished)
                if cohort := seating.next_cohort(queue):
                    seats = np.flatnonzero(seating.is_vacant)[: len(cohort)]
                    new = (Seating.of(cohort), *self._admitted(queue, cohort))
                    seating, progress, replicas = merged((seating, progress, replicas), new, seats)
                elif seating.is_vacant.all():
                    return
            progress = self._round(progress, replicas)
            is_due = progress.is_finished.all() or time.monotonic() > saved_at + _CHECKPOINT_SECONDS
            if path and is_due:
                save_checkpoint(path, (seating, progress))
                saved_at = time.monotonic()
            report(select(progress, ~seating.is_vacant))

    def _admitted(self, queue: Queue, cohort: range) -> tuple[Progress, Replicas]:
        problem, (weights, replicas) = self.problem, queue.inputs(cohort)
        state = State.at_start(weights.astype(problem.dtype), problem.optimiser.n_slots)
        rank = problem.expansion.rank if problem.expansion else 0
        first = Level.QUICK if problem.quick else Level.EXACT
        progress = Progress.at_start(state, first, problem.stopping.epochs, rank)
        return progress, backend.in_precision(replicas, problem.dtype)

    def _round(self, progress: Progress, replicas: Replicas) -> Progress:
        size = len(progress.level)
        for part in self._parts(progress):
            with np.errstate(all="ignore"):
                after = self._period(select(progress, part), select(replicas, part), size)
            progress = merged(progress, after, part)
        return progress

    def _parts(self, progress: Progress) -> list[np.ndarray]:
        """Divide the replicas that train next, which bounds the memory and keeps like together."""
        if self._is_accelerated:
            return [np.flatnonzero(~progress.is_finished)]
        is_slow = progress.is_checked & (progress.level > Level.LOCAL) & ~progress.is_finished
        slow, others = map(np.flatnonzero, (is_slow, ~is_slow & ~progress.is_finished))
        others = others[np.argsort(progress.level[others], kind="stable")]
        group = backend.light_group(len(progress.level))
        parts = list(batched(others, _PART // group * group, strict=False))
        if len(slow) >= min(_WORTH_A_PASS, len(others)):
            parts += batched(slow, _PART, strict=False)
        return list(map(np.array, parts))

    def _period(self, progress: Progress, replicas: Replicas, largest: int) -> Progress:
        """Review the latest period of part of a batch of `largest`, and train on."""
        progress, tasks = self._prepared(progress, replicas, largest)
        state = progress.state
        for level, chosen, given in tasks:
            while len(chosen):
                own, first_step = select((state, progress.before.point.step), chosen)
                after = self._device.advanced(
                    replicas, largest, level, own, first_step, given, chosen
                )
                state = merged(state, after, chosen)
                self._log(progress, chosen, own.point.step, after.losses)
                goes_on = (progress.level[chosen] == Level.LONG) & (after.best.stop_epoch == NEVER)
                chosen, given = select(
                    (chosen, given), goes_on & (after.point.step % LONG_PERIOD > 0)
                )
        return progress._replace(state=state)

    def _prepared(
        self, progress: Progress, replicas: Replicas, largest: int
    ) -> tuple[Progress, list[_Task]]:
        """Return the start of the next period, and who trains on what. The survey ends here."""
        problem, repeats = self.problem, np.zeros(len(replicas.data), bool)
        terms = functools.partial(self._device.terms, largest)
        searches = np.isin(progress.state.point.step, SEARCHES)
        inputs = (progress.state.probe, replicas, searches, terms if self._is_accelerated else None)
        survey = Survey(problem.exact, problem.tracker, *inputs)
        if not progress.is_checked.all():
            progress, repeats = reviewed(problem, progress, survey.losses, replicas.n_points)
        before = progress.state
        start = before.point.weights.copy()
        if problem.tracker:
            # The last weights of a replica are the changes of its coefficients since the start.
            start[:, problem.exact.network.n_weights :] = survey.solution[0] - replicas.starts
        # The survey is not of the point to which a repeating replica went back, so that one waits.
        trains = ~repeats & (before.best.stop_epoch == NEVER)
        start = np.where(trains[:, None], start, before.point.weights)
        state = before._replace(point=before.point._replace(weights=start))
        models, tasks = np.maximum(progress.level, Level.LOCAL), []
        for level in map(Level, np.unique(models[trains])):
            chosen = np.flatnonzero(trains & (models == level))
            tasks.append(_Task(level, chosen, self._inputs(level, progress, survey, chosen)))
        is_checked = ~trains | (not problem.quick)
        return progress._replace(state=state, before=before, is_checked=is_checked), tasks

    def _inputs(
        self, level: Level, progress: Progress, survey: Survey, chosen: np.ndarray
    ) -> Adjustments | Site:
        quick, expansion = self.problem.quick, self.problem.expansion
        if expansion and level == Level.LOCAL:
            if len(stale := chosen[np.isnan(progress.curvature[chosen, 0, 0])]):
                progress.curvature[stale] = survey.curvature(expansion.coordinates, stale)
            return select(survey.site(expansion, progress.curvature), chosen)
        offsets = np.zeros((len(chosen), survey.replicas.data.shape[1]))
        # The first period takes the PDFs too far for their offsets to hold.
        if quick and level == Level.QUICK and progress.state.point.step[chosen].any():
            # A PDF that is far from the data moves quickly, so a large offset would soon be wrong.
            offsets = np.clip(np.nan_to_num(survey.offsets(quick, chosen)), -1, 1)
        return Adjustments(offsets, select(survey.solution[1], chosen))

    def _log(
        self, progress: Progress, chosen: np.ndarray, steps: np.ndarray, losses: Losses
    ) -> None:
        """Record the hundred epochs that some replicas have trained from these steps."""
        progress.periods[chosen, progress.level[chosen]] += 1
        logged = (steps > 0) | (self.problem.stopping.epochs < PERIOD)
        periods = np.maximum(steps[logged] // PERIOD - 1, 0)
        for column, latest in zip(progress.history, losses, strict=True):
            column[chosen[logged], periods] = latest[logged]
