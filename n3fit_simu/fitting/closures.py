"""The data of many closure tests as the replicas of one fit, so that they share its batches."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from validphys.covmats import dataset_inputs_covmat_from_systematics

from n3fit_simu.batched.chi2 import Split
from n3fit_simu.model.coefficients import Coefficients
from n3fit_simu.model.measurements import Draws, Group, Measurements
from validphys_simu.inference.blocks import as_sparse


@dataclass(frozen=True, eq=False)
class ClosureMeasurements(Measurements):
    """The central values are level-0 data. Closures count from 0, and replicas from 1."""

    replicas_each: int
    filterseed: int
    level0: np.ndarray  # (closure, point)

    @property
    def numbers(self) -> range:
        return range(1, self.replicas_each * len(self.level0) + 1)

    def closures_of(self, numbers: Sequence[int]) -> list[int]:
        return [(number - 1) // self.replicas_each for number in numbers]

    def level1(self, closures: Sequence[int]) -> np.ndarray:
        """The data of these closures, (closure, point)."""
        seeds = [self.filterseed + closure for closure in closures]
        rules = dataclasses.replace(self.rules, resample_negative=False)
        noisy = np.hstack([group.draw(seeds, rules) for group in self._level0_groups])
        return noisy - self.central + self.level0[list(closures)]

    def draw(self, numbers: Sequence[int]) -> Draws:
        draws = super().draw(numbers)
        level1 = self.level1(self.closures_of(numbers))
        return draws._replace(data=draws.data - self.central + level1)

    @cached_property
    def _level0_groups(self) -> list[Group]:
        """As in a single closure test, level-1 noise knows nothing of t0 or of weights."""
        return [
            dataclasses.replace(
                group,
                sampling_covariance=as_sparse(
                    dataset_inputs_covmat_from_systematics(
                        group.commondata,
                        group.data.dsinputs,
                        use_weights_in_covmat=False,
                        _only_additive=self.rules.separate_multiplicative,
                    )
                ),
            )
            for group in self.groups
        ]


@dataclass(frozen=True, eq=False)
class ScanMeasurements(ClosureMeasurements):
    """The signals take turns among the replicas, so that a scan can be extended.

    All share their level-1 noise, and the k-th replica of each shares its own noise and split.
    """

    has_noise: bool

    def closures_of(self, numbers: Sequence[int]) -> list[int]:
        return [(number - 1) % len(self.level0) for number in numbers]

    def level1(self, closures: Sequence[int]) -> np.ndarray:
        noise = super().level1([0]) - self.level0[0] if self.has_noise else 0
        return self.level0[list(closures)] + noise

    def draw(self, numbers: Sequence[int]) -> Draws:
        turns = [(number - 1) // len(self.level0) + 1 for number in numbers]
        _, data, masks = Measurements.draw(self, turns)
        return Draws(numbers, data - self.central + self.level1(self.closures_of(numbers)), masks)


@dataclass(frozen=True, eq=False)
class HeldCoefficients(Coefficients):
    """Those of the companion fits, which each closure holds at its own first estimate."""

    measurements: ClosureMeasurements
    estimates: np.ndarray  # (closure, parameter)

    def starts(self, draws: Draws, split: Split) -> np.ndarray:
        return self.estimates[self.measurements.closures_of(draws.numbers)]
