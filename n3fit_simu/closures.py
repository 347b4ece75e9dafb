"""Many closure tests as the replicas of one fit, so that they share its batches.

Each closure has its own level-1 data. Its last few replicas are those of its companion fit: they
neither train nor validate on the data that depend on the coefficients.
"""

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from validphys.covmats import dataset_inputs_covmat_from_systematics

from n3fit_simu.fitted_pdf import FittedPDF
from n3fit_simu.folders import summary_file
from n3fit_simu.marginal import LeftOut, points_of, sensitive_datasets
from n3fit_simu.measurements import Draws, Group, Measurements
from n3fit_simu.theories import Theories
from n3fit_simu.writer import FittedBatch, Writer
from validphys_simu.files import written_whole


@dataclass(frozen=True)
class Layout:
    """Closures count from 0, and replicas from 1 through all of them."""

    replicas: int
    companions: int

    def numbers(self, closure: int) -> range:
        size = self.replicas + self.companions
        return range(closure * size + 1, (closure + 1) * size + 1)

    def closure_of(self, number: int) -> int:
        return (number - 1) // (self.replicas + self.companions)

    def is_companion(self, number: int) -> bool:
        return (number - 1) % (self.replicas + self.companions) >= self.replicas


@dataclass(frozen=True, eq=False)
class ClosureMeasurements(Measurements):
    """The central values are level-0 data."""

    layout: Layout
    filterseed: int

    def level1(self, closures: Sequence[int]) -> np.ndarray:
        """(closure, point)."""
        seeds = [self.filterseed + closure for closure in closures]
        rules = dataclasses.replace(self.rules, resample_negative=False)
        return np.hstack([group.draw(seeds, rules) for group in self._level0_groups])

    def draw(self, numbers: Sequence[int]) -> Draws:
        draws = super().draw(numbers)
        noise = self.level1(list(map(self.layout.closure_of, numbers))) - self.central
        companions = np.array(list(map(self.layout.is_companion, numbers)))
        hidden = np.isin(np.arange(len(self.central)), self.left_out.points)
        if self.eigenmodes:
            hidden = abs(self.eigenmodes.rotation) @ hidden > 0
        draws.masks[companions] &= ~hidden
        return draws._replace(data=draws.data + noise)

    @cached_property
    def left_out(self) -> LeftOut:
        points = points_of(self, sensitive_datasets(self))
        if self.eigenmodes and self.layout.companions:
            # Eigenmodes mix points, so a companion can leave out only whole blocks of them.
            mixing = abs(self.eigenmodes.rotation)
            blocks = sparse.csgraph.connected_components(mixing.T @ mixing, directed=False)[1]
            points = np.flatnonzero(np.isin(blocks, blocks[points]))
        return LeftOut(self, points)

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
class ClosureWriter(Writer):
    """Keeps of each replica only what its closure's bounds need."""

    measurements: ClosureMeasurements
    theories: Theories
    with_posterior: bool

    def write(self, batch: FittedBatch) -> None:
        measured, numbers = self.measurements, batch.draws.numbers
        results = [
            {"coefficients": replica.coefficients.tolist(), "veto": replica.veto}
            | {"chi2": replica.chi2[:2].tolist(), **(replica.notes or {})}
            for replica in batch.replicas
        ]
        if self.with_posterior:
            sm = self.theories.predictions(measured.datasets, FittedPDF(batch.pdf, len(numbers)))
            values = np.array([replica.coefficients for replica in batch.replicas])
            data = measured.level1(list(map(measured.layout.closure_of, numbers)))
            members = measured.left_out.at_members(sm(values), data)
            for result, member in zip(results, members, strict=True):
                result["left_out"] = member.tolist()
        for number, result in zip(numbers, results, strict=True):
            with written_whole(summary_file(self.fit_folder, number)) as draft:
                draft.write_text(json.dumps(result))
