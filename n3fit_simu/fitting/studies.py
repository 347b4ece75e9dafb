"""Fits the closure tests of a coverage study or a scan, and keeps what their tables need."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from n3fit.io.writer import evln2lha

from n3fit_simu.fitting.closures import ClosureMeasurements
from n3fit_simu.fitting.cluster import Workers
from n3fit_simu.fitting.engines import choose_engine
from n3fit_simu.fitting.replicas import BatchedFit
from n3fit_simu.fitting.writer import FittedBatch, Writer
from n3fit_simu.model.centring import Centring
from n3fit_simu.model.coefficients import Coefficients
from n3fit_simu.model.fitted_pdf import FittedPDF
from n3fit_simu.model.marginal import scaled_deviations
from validphys_simu.data.fit_theories import Theories
from validphys_simu.io.errors import InputError
from validphys_simu.io.files import written_whole
from validphys_simu.io.layout import replica_folder, summary_file, unfinished
from validphys_simu.results.stored_fit import read_json
from validphys_simu.runcard import FitCard
from validphys_simu.theory.flavours import INPUT_PIDS
from validphys_simu.theory.grids import X_NODES

_ARRAYS = "arrays.npz"
# The place of the gluon among n3fit's flavours, which run in the order of their PDG codes.
_GLUON = 6


def require_supported(card: FitCard, study: str, *needed: str) -> None:
    for key in needed:
        if not card.setting(key):
            raise InputError(f"{card}: {study} needs '{key}: true'.")
    keys = ("frozen_pdf", "load_weights_from_fit", "load", "inconsistent_fakedata")
    if refused := [*map(repr, filter(card.setting, keys)), *choose_engine(card, None)[1]]:
        raise InputError(f"{card}: {study} does not support {', '.join(refused)}. Remove it.")


@dataclass(frozen=True, eq=False)
class _Writer(Writer):
    """Keeps of each replica its coefficients, its SM predictions and its PDFs at Q0."""

    theories: Theories

    def write(self, batch: FittedBatch) -> None:
        values = np.array([replica.coefficients for replica in batch.replicas])
        fitted = FittedPDF(batch.pdf, len(values))
        sm = self.theories.predictions(self.measurements.datasets, fitted)(values)
        pdfs = evln2lha(batch.pdf(X_NODES).T, nf=self._active_flavours)[np.add(INPUT_PIDS, _GLUON)]
        for index, number in enumerate(batch.draws.numbers):
            with written_whole(replica_folder(self.fit_folder, number) / _ARRAYS) as draft:
                np.savez(draft, sm=sm[index], pdf=pdfs[..., index])
            result = {"coefficients": values[index].tolist(), "veto": batch.replicas[index].veto}
            with written_whole(summary_file(self.fit_folder, number)) as draft:
                draft.write_text(json.dumps(result))


class Fitted(NamedTuple):
    """The mappings hold each closure in which enough replicas pass to give a spread."""

    replicas: dict[int, Centring]
    samples: dict[int, np.ndarray]  # (replica, parameter): what the replicas' bounds come from
    pdfs: dict[int, np.ndarray]  # (replica, flavour, x)
    vetoes: Counter[str]


def fit_closures(
    fit: BatchedFit, data: ClosureMeasurements, bounded: Coefficients, workers: Workers | None
) -> Fitted:
    """Fit what the folder lacks. The `bounded` coefficients are those of the study's own card."""
    folder, theory = fit.writer.fit_folder, fit.writer.theory
    if unfinished(folder, data.numbers):
        writer = _Writer(folder, theory, [], None, None, data, bounded.theories)
        builder = replace(fit.builder, measurements=data)
        replace(fit, builder=builder, writer=writer).perform(data.numbers, workers)
    results = {number: read_json(summary_file(folder, number)) for number in data.numbers}
    passing = defaultdict[int, list[int]](list)
    for number, closure in zip(results, data.closures_of(data.numbers), strict=True):
        passing[closure] += [number] * (not results[number]["veto"])
    kept = {closure: numbers for closure, numbers in passing.items() if len(numbers) > 1}
    sm, pdfs = {}, {}
    for k, numbers in kept.items():
        arrays = [dict(np.load(replica_folder(folder, n) / _ARRAYS)) for n in numbers]
        sm[k], pdfs[k] = (np.array([own[key] for own in arrays]) for key in ("sm", "pdf"))
    # Each closure has few replicas, so their deviations from its mean are pooled.
    pooled = scaled_deviations(list(sm.values())) if kept else np.zeros(0)
    fitted = Fitted({}, {}, pdfs, Counter(filter(None, (r["veto"] for r in results.values()))))
    for k, numbers in kept.items():
        values = np.array([results[number]["coefficients"] for number in numbers])
        own = Centring(bounded, sm[k], values, data.draw(numbers).data.mean(axis=0), pooled)
        fitted.replicas[k] = own
        fitted.samples[k] = values + own.shift() if fit.card.centres_replicas else values
    return fitted
