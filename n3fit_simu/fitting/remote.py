"""The batched engine's interface, with the training done by a cluster's workers."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from n3fit_simu.batched import saved
from n3fit_simu.batched.engine import Finished, Report
from n3fit_simu.batched.progress import Progress
from n3fit_simu.batched.seating import Queue
from n3fit_simu.batched.shared import Problem
from n3fit_simu.fitting.cluster import Workers
from validphys_simu.io.files import pickle_whole


class RemoteEngine:
    def __init__(self, workers: Workers, problem_file: Path, problem: Problem):
        self.problem, self._workers, self._file = problem, workers, problem_file
        pickle_whole(problem_file, problem)

    def stream(self, queue: Queue, report: Report, checkpoints: Path | None) -> Iterator[Finished]:
        """A worker cannot make inputs, so it seats the whole queue at once."""
        assert checkpoints, "Workers read their inputs there."
        weights, replicas = queue.inputs(range(queue.length))
        saved.save_replicas(checkpoints, weights, replicas)
        fitted: Progress = self._workers.run(saved.fit_saved, self._file, checkpoints)
        report(fitted)
        yield Finished(np.arange(queue.length), fitted, replicas.split)
