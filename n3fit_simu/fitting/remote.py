"""The batched engine's interface, with the training done by a cluster's workers."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from n3fit_simu.batched import saved
from n3fit_simu.batched.model import Replicas
from n3fit_simu.batched.progress import Progress
from n3fit_simu.batched.shared import Problem
from n3fit_simu.fitting.cluster import Workers
from validphys_simu.io.files import pickle_whole


class RemoteEngine:
    def __init__(self, workers: Workers, problem_file: Path, problem: Problem):
        self.problem, self._workers, self._file = problem, workers, problem_file
        pickle_whole(problem_file, problem)

    def fit(
        self,
        weights: np.ndarray,
        replicas: Replicas,
        report: Callable[[Progress], None],
        checkpoints: Path | None,
    ) -> Progress:
        assert checkpoints, "Workers read their inputs there."
        saved.save_replicas(checkpoints, weights, replicas)
        fitted: Progress = self._workers.run(saved.fit_saved, self._file, checkpoints)
        report(fitted)
        return fitted
