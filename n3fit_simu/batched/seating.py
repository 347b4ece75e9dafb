"""Keeps a batch full: replicas that have finished leave it, and waiting ones take their seats."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from n3fit_simu.batched.model import Replicas
from n3fit_simu.batched.trees import merged, select


class Queue(NamedTuple):
    """The replicas to train, by their places. Their inputs are made only when they are seated."""

    inputs: Callable[[range], tuple[np.ndarray, Replicas]]  # the first weights, and the constants
    length: int
    n_seats: int
    leaving_together: int  # the fewest, while others still train


class Seating(NamedTuple):
    """Each array starts with the seat axis."""

    places: np.ndarray  # of the latest replica to sit there
    cohorts: np.ndarray  # (seat, 2): the range of places that was seated with it
    is_vacant: np.ndarray

    @classmethod
    def of(cls, cohort: range) -> Seating:
        count = len(cohort)
        limits = np.tile([cohort.start, cohort.stop], (count, 1))
        return cls(np.array(cohort), limits, np.zeros(count, bool))

    def next_cohort(self, queue: Queue) -> range:
        """Return the places that the vacant seats can take, if any are left."""
        first = int(self.cohorts.max())
        return range(first, min(first + self.is_vacant.sum(), queue.length))

    def constants(self, queue: Queue, at_start: Replicas) -> Replicas:
        """Make the inputs of a resumed batch again, cohort by cohort, so that they round alike."""
        replicas = at_start
        for first, end in np.unique(self.cohorts[self.cohorts[:, 0] > 0], axis=0):
            seats, (_, own) = self.cohorts[:, 0] == first, queue.inputs(range(first, end))
            replicas = merged(replicas, select(own, self.places[seats] - first), seats)
        return replicas
