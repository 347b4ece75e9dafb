"""Many closure tests as the replicas of one fit, so that they share its batches."""

import dataclasses
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from validphys.covmats import dataset_inputs_covmat_from_systematics

from n3fit_simu.batched.chi2 import Split
from n3fit_simu.fitting.writer import FittedBatch, Writer
from n3fit_simu.model.centring import Centring
from n3fit_simu.model.coefficients import Coefficients
from n3fit_simu.model.fitted_pdf import FittedPDF
from n3fit_simu.model.marginal import scaled_deviations
from n3fit_simu.model.measurements import Draws, Group, Measurements
from validphys_simu.data.fit_theories import Theories
from validphys_simu.io.files import written_whole
from validphys_simu.io.layout import replica_folder, summary_file
from validphys_simu.results.stored_fit import read_json

_PREDICTIONS = "predictions.npy"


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
                sampling_covariance=dataset_inputs_covmat_from_systematics(
                    group.commondata,
                    group.data.dsinputs,
                    use_weights_in_covmat=False,
                    _only_additive=self.rules.separate_multiplicative,
                ),
            )
            for group in self.groups
        ]


@dataclass(frozen=True, eq=False)
class HeldCoefficients(Coefficients):
    """Those of the companion fits, which each closure holds at its own first estimate."""

    measurements: ClosureMeasurements
    estimates: np.ndarray  # (closure, parameter)

    def starts(self, draws: Draws, split: Split) -> np.ndarray:
        return self.estimates[self.measurements.closures_of(draws.numbers)]


@dataclass(frozen=True, eq=False)
class ClosureWriter(Writer):
    """Keeps of each replica only what its closure's bounds need."""

    theories: Theories

    def write(self, batch: FittedBatch) -> None:
        values = np.array([replica.coefficients for replica in batch.replicas])
        fitted = FittedPDF(batch.pdf, len(values))
        sm = self.theories.predictions(self.measurements.datasets, fitted)(values)
        for number, replica, own in zip(batch.draws.numbers, batch.replicas, sm, strict=True):
            result = {"coefficients": replica.coefficients.tolist(), "veto": replica.veto}
            result |= {"chi2": replica.chi2[:2].tolist(), **(replica.notes or {})}
            with written_whole(replica_folder(self.fit_folder, number) / _PREDICTIONS) as draft:
                np.save(draft, own)
            with written_whole(summary_file(self.fit_folder, number)) as draft:
                draft.write_text(json.dumps(result))


class Fitted(NamedTuple):
    """The replicas of all the closures."""

    passing: dict[int, Centring]  # of each closure in which enough pass to give a spread
    vetoes: Counter[str]

    @classmethod
    def read(cls, folder: Path, coefficients: Coefficients, data: ClosureMeasurements) -> Fitted:
        """Each closure has few replicas, so their deviations from its mean are pooled."""
        results = {number: read_json(summary_file(folder, number)) for number in data.numbers}
        kept = defaultdict[int, list[int]](list)
        for number, closure in zip(results, data.closures_of(data.numbers), strict=True):
            kept[closure] += [number] * (not results[number]["veto"])
        sm = {
            closure: np.array([np.load(replica_folder(folder, n) / _PREDICTIONS) for n in numbers])
            for closure, numbers in kept.items()
            if len(numbers) > 1
        }
        pooled = scaled_deviations(list(sm.values())) if sm else np.zeros(0)

        def centring(closure: int) -> Centring:
            values = np.array([results[number]["coefficients"] for number in kept[closure]])
            fitted = data.draw(kept[closure]).data.mean(axis=0)
            return Centring(coefficients, sm[closure], values, fitted, pooled)

        vetoes = Counter(result["veto"] for result in results.values() if result["veto"])
        return cls({closure: centring(closure) for closure in sm}, vetoes)
