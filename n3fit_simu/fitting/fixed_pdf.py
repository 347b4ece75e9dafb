"""Fits of the coefficients alone, each replica at its own frozen PDF."""

import dataclasses
import functools
import itertools
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from n3fit.stopping import POS_BAD
from validphys.convolution import FK_FLAVOURS
from validphys.pdfbases import evolution

from n3fit_simu.batched.engine import Engine, Report
from n3fit_simu.fitting.problem import ProblemBuilder
from n3fit_simu.fitting.simultaneous import EngineMaker, SimultaneousFit
from n3fit_simu.fitting.writer import FittedBatch, FittedReplica
from n3fit_simu.model.coefficients import Coefficients
from n3fit_simu.model.fitted_pdf import FittedPDF, PDFValues
from validphys_simu.inference.priors import Priors
from validphys_simu.lhapdf.sets import FolderPDF
from validphys_simu.results.stored_fit import read_json

# The fits of several trials may share one frozen set.
_READING = threading.Lock()


class FixedPDFFit:
    """The PDFs come from an LHAPDF set, from saved weights, or from a first fit with c = 0."""

    def __init__(
        self,
        builder: ProblemBuilder,
        frozen_set: FolderPDF | None,
        q0: float,
        make_engine: EngineMaker = Engine,
    ):
        self._builder, self._set, self._q0 = builder, frozen_set, q0
        self._first_stage = None
        if not (frozen_set or builder.architecture.loads_weights):
            self._first_stage = SimultaneousFit(_at_standard_model(builder), make_engine)
        # PDF N may have absorbed the noise of replica N, or of a later one if postfit renumbered
        # it. So its coefficients are fitted to that of replica N − 1.
        unsplit = not builder.coefficients.are_trained
        rules = dataclasses.replace(builder.measurements.rules, unsplit=unsplit, noise_lag=1)
        self._measurements = dataclasses.replace(builder.measurements, rules=rules)

    def __call__(
        self, numbers: Sequence[int], n_seats: int, report: Report, checkpoints: Path | None
    ) -> Iterator[FittedBatch]:
        """Yield the replicas in groups of at most `n_seats`."""
        if self._first_stage:
            for first in self._first_stage(numbers, n_seats, report, checkpoints):
                began = time.monotonic() - first.seconds
                yield self._solved(first.draws.numbers, first.pdf, first.replicas, began)
            return
        for group in map(list, itertools.batched(numbers, n_seats, strict=False)):
            began, frozen = time.monotonic(), self._members if self._set else self._networks
            yield self._solved(group, *frozen(group), began)

    def _solved(
        self, numbers: Sequence[int], pdf: PDFValues, replicas: list[FittedReplica], began: float
    ) -> FittedBatch:
        coefficients, measurements = self._builder.coefficients, self._measurements
        draws = measurements.draw(numbers)
        split = measurements.split(draws)
        sm = coefficients.theories.predictions(measurements.datasets, FittedPDF(pdf, len(numbers)))
        outcomes = coefficients.solved(sm, draws, split)
        chi2 = measurements.chi2_per_point(coefficients.predictions(sm, outcomes), draws, split)
        for replica, outcome, own_chi2 in zip(replicas, outcomes, chi2, strict=True):
            replica.coefficients, replica.chi2 = outcome.values, own_chi2
            replica.veto = replica.veto or outcome.veto
        return FittedBatch("fixed PDF", draws, pdf, replicas, time.monotonic() - began)

    def _members(self, numbers: Sequence[int]) -> tuple[PDFValues, list[FittedReplica]]:
        assert self._set
        pdf = self._set

        def at(x: np.ndarray) -> np.ndarray:
            with _READING:
                return _all_members(pdf, tuple(x), self._q0)[numbers]

        return at, [_frozen(pdf.member_path(number)) for number in numbers]

    def _networks(self, numbers: Sequence[int]) -> tuple[PDFValues, list[FittedReplica]]:
        architecture = self._builder.architecture
        files = architecture.replica_files
        replicas = [_from_fit(files[n].parent) if files else _frozen(None) for n in numbers]
        for replica in replicas:
            replica.hyperparameters = architecture.hyperparameters
        return self._builder.pdf_values(architecture.initial_weights(numbers)), replicas


def _frozen(grid: Path | None, veto: str | None = None) -> FittedReplica:
    return FittedReplica(np.zeros(0), np.zeros(3), veto, evolved_grid=grid)


def _from_fit(folder: Path) -> FittedReplica:
    """The grid and the verdict lie beside the weights, so they are the same replica's."""
    failed = any(read_json(path).get("pos_state") == POS_BAD for path in folder.glob("*.json"))
    return _frozen(next(folder.glob("*.dat"), None), "a veto in the loaded fit" if failed else None)


def _at_standard_model(builder: ProblemBuilder) -> ProblemBuilder:
    """Free parameters are held where they do not act, and those in the tables at `theoryid`."""
    coefficients = builder.coefficients
    held = [
        p
        if p.fixed is not None
        else dataclasses.replace(p, fixed=value if p.theories else p.decoupled)
        for p, value in zip(coefficients.priors.parameters, coefficients.origin, strict=True)
    ]
    inputs = (builder.measurements, Priors(held), coefficients.theories, coefficients.t0_set)
    return dataclasses.replace(builder, coefficients=Coefficients(*inputs))


@functools.lru_cache(maxsize=64)
def _all_members(pdf: FolderPDF, x: tuple[float, ...], q0: float) -> np.ndarray:
    """(member, x, FK flavour). Each batch asks for the same few grids."""
    return evolution.grid_values(pdf, FK_FLAVOURS, x, [q0])[..., 0].swapaxes(1, 2)
