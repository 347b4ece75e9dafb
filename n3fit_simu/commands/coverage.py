"""`simufit coverage`: how often the bounds of a closure test hold its truth."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from validphys.core import PDF

from n3fit_simu.commands import sampling
from n3fit_simu.commands.job import Job
from n3fit_simu.commands.options import MAX_COUNT
from n3fit_simu.fitting.closures import ClosureMeasurements, HeldCoefficients
from n3fit_simu.fitting.problem import ProblemBuilder
from n3fit_simu.fitting.studies import Fitted, fit_closures, require_supported
from n3fit_simu.model.centring import Centring
from n3fit_simu.model.marginal import Marginal, scaled_deviations
from validphys_simu.check import require_ready
from validphys_simu.data.loader import DownloadingLoader
from validphys_simu.inference.bounds import LEVELS, replica_bounds
from validphys_simu.inference.calibration import coverage_table
from validphys_simu.inference.credible import posterior_bounds
from validphys_simu.inference.seeds import parameter_generator
from validphys_simu.io import layout
from validphys_simu.io.digests import digest
from validphys_simu.io.errors import InputError, SimuError
from validphys_simu.io.spreadsheet import write_csv
from validphys_simu.lhapdf.sets import FolderPDF
from validphys_simu.results.stored_fit import StoredFit
from validphys_simu.runcard import FitCard

log = logging.getLogger(__name__)


def measure_coverage(
    job: Job,
    n_closures: int,
    n_replicas: int,
    truths: str | None = None,
    reaches: Mapping[str, float] | None = None,
    both: bool = False,
) -> str:
    """Fit what `folder` lacks, write closures.csv and coverage.csv, and return what to show.

    The bounds are those that `simufit run` would quote. `both` adds those of the other method.
    """
    card, folder, reaches = job.card, job.folder, dict(reaches or {})
    _require_closure_test(card, n_closures, n_replicas)
    _require_free(card, reaches)
    require_ready(card)
    true_pdfs = _true_pdfs(truths, n_closures) if truths else None
    of_truths = true_pdfs and digest(true_pdfs.member_path(1))
    study = {"each": n_replicas, "truths": of_truths, "reaches": reaches}
    closures = job.set_up_part("closures", card.translated, study)
    fit, builder = StoredFit(closures.folder), closures.batched.builder
    if unknown := [p.name for p in fit.parameters if np.isnan(fit.truth[p.name])]:
        raise InputError(
            f"{card}: the closure data give no true value for {', '.join(unknown)}. Inject the "
            "fitted combinations of operators, or take 'faketheoryid' from 'theories'."
        )
    coefficients, is_frozen = builder.coefficients, card.fixed_pdf_fit
    coefficients.record_directions(fit.folder)
    obstacle = sampling.obstacle(coefficients, is_frozen)
    with_posterior = both or not fit.card.is_linear
    if obstacle and with_posterior:
        log.warning(f"There is no posterior, so only the replicas are tested. {obstacle}")
        with_posterior = False
    true_values = _true_values(fit, reaches, n_closures)
    level0 = _level0(fit, builder, true_pdfs, true_values.to_numpy())

    def needs_companion(values: np.ndarray) -> bool:
        return with_posterior and sampling.needs_companion(coefficients, is_frozen, values)

    data = _closures(fit, builder, level0, n_replicas)
    level1 = data.level1(range(n_closures))
    values, vetoes = np.zeros((0, len(coefficients))), Counter[str]()
    bounds: list[tuple[int, pd.DataFrame]] = []
    with_replicas = both or not with_posterior
    if with_replicas or not needs_companion(values):
        fitted = fit_closures(closures.batched, data, coefficients, job.workers)
        values = np.concatenate([values, *(own.values for own in fitted.replicas.values())])
        bounds += _replica_bounds(fitted, fit) if with_replicas else []
        vetoes += fitted.vetoes
    if is_blinded := needs_companion(values):
        companion = sampling.companion_card(card, coefficients)
        blind = job.set_up_part(layout.BLIND, companion, study).batched
        data = _closures(fit, blind.builder, level0, n_replicas)
        shared = (blind.builder.coefficients.priors, coefficients.theories, coefficients.t0_set)
        held = HeldCoefficients(data, *shared, coefficients.t0_optima(level1))
        blind = replace(blind, builder=replace(blind.builder, coefficients=held))
        fitted = fit_closures(blind, data, coefficients, job.workers)
        vetoes += fitted.vetoes
    if with_posterior:
        marginal = Marginal(builder.measurements, coefficients.priors, is_blinded)
        bounds += _posterior_bounds(fitted.replicas, marginal, level1, true_values, fit)
    tables = [
        table.assign(closure=closure + 1, truth=true_values.iloc[closure].to_numpy())
        for closure, table in bounds
    ]
    return _summary(tables, vetoes, folder)


def _require_closure_test(card: FitCard, n_closures: int, n_replicas: int) -> None:
    if not (card.simu_parameters and card.fakedata):
        raise InputError(
            f"{card} needs 'simu_parameters', and a 'closuretest' with 'fakedata: true', so that "
            "there is a truth to cover. The bundled closure_w is an example."
        )
    require_supported(card, "a study of coverage", "fakenoise", "genrep")
    if min(n_closures, n_replicas) < 2 or n_closures * n_replicas > MAX_COUNT:
        raise InputError(f"-c and -n must be 2 or more, and their product at most {MAX_COUNT}.")


def _require_free(card: FitCard, reaches: Mapping[str, float]) -> None:
    free = {p.name: p for p in card.parameters if p.fixed is None and not p.theories}
    for name, reach in reaches.items():
        if name not in free:
            raise InputError(
                f"--vary {name}: the free operators' coefficients in {card} are {list(free)}."
            )
        low, high = free[name].range
        if not (low <= -reach and reach <= high):
            raise InputError(f"--vary {name}={reach} reaches beyond its 'range' in {card}.")


def _true_values(fit: StoredFit, reaches: Mapping[str, float], n_closures: int) -> pd.DataFrame:
    """(closure, parameter). A study that is extended keeps those of its first closures."""
    values = pd.DataFrame([fit.truth] * n_closures)
    for name, reach in reaches.items():
        generator = parameter_generator("truth", name, fit.card.filterseed)
        values[name] = generator.uniform(-reach, reach, n_closures)
    return values


def _true_pdfs(name: str, n_closures: int) -> FolderPDF:
    pdf = DownloadingLoader().check_pdf(name)
    count = len(pdf) - 1 if pdf.error_type == "replicas" else 0
    if count < n_closures:
        raise InputError(
            f"--truths {name} has {count} Monte Carlo replicas, and each of the {n_closures} "
            "closures needs its own. Name a larger set, or lower -c."
        )
    return pdf


def _level0(
    fit: StoredFit, builder: ProblemBuilder, true_pdfs: PDF | None, true_values: np.ndarray
) -> np.ndarray:
    """(closure, point): the card's data, with each closure's own truth in place of the card's."""
    measured, in_card = builder.measurements, fit.truth.to_numpy()[None]
    fakepdf = DownloadingLoader().check_pdf(fit.card.fakepdf)
    predictions = builder.coefficients.theories.predictions
    sm = of_card = predictions(measured.datasets, fakepdf, True)(in_card)
    if true_pdfs is not None:
        members = range(1, len(true_values) + 1)
        sm = predictions(measured.datasets, true_pdfs).of_members(members)(in_card)
    change = measured.kfactor(true_values) - measured.kfactor(in_card)
    return measured.central * sm / of_card + sm * change


def _closures(
    fit: StoredFit, builder: ProblemBuilder, level0: np.ndarray, each: int
) -> ClosureMeasurements:
    own, seed = builder.measurements, fit.card.filterseed
    return ClosureMeasurements(own.groups, own.rules, own.eigenmodes, each, seed, level0)


def _replica_bounds(fitted: Fitted, fit: StoredFit) -> Iterator[tuple[int, pd.DataFrame]]:
    for closure, values in fitted.samples.items():
        replicas = pd.DataFrame(values, columns=[parameter.name for parameter in fit.parameters])
        bounds = replica_bounds(replicas, fit.directions, fit.fixed_names)
        yield closure, bounds.assign(replicas=len(values))


def _posterior_bounds(
    passing: dict[int, Centring],
    marginal: Marginal,
    level1: np.ndarray,
    truths: pd.DataFrame,
    fit: StoredFit,
) -> Iterator[tuple[int, pd.DataFrame]]:
    if not passing:
        return
    how = (marginal.directions, fit.card.fixed_pdf_fit)
    members = {k: marginal.members(own.predictions(*how), level1[k]) for k, own in passing.items()}
    deviations = scaled_deviations(list(members.values()))
    for closure, own in members.items():
        found = marginal.posterior(own, deviations)
        if found.problems:
            log.warning(f"Closure {closure + 1} has no posterior. {' '.join(found.problems)}")
        else:
            bounds = posterior_bounds(found.samples, fit.directions, fit.fixed_names)
            above = ((found.samples > truths.iloc[closure]).sum() + 0.5) / (len(found.samples) + 1)
            yield closure, bounds.assign(replicas=len(own), above=above.to_numpy())


def _summary(tables: list[pd.DataFrame], vetoes: Counter, folder: Path) -> str:
    reasons = ", ".join(f"{count} for {reason}" for reason, count in vetoes.most_common())
    verdict = f"Vetoed replicas: {reasons or 'none'}."
    if not tables or (table := coverage_table(closures := pd.concat(tables))).empty:
        raise SimuError(f"No closure gives a bound on any parameter. {verdict}")
    write_csv(closures, folder / "closures.csv")
    write_csv(table, folder / "coverage.csv")
    shown = table[["parameter", "method", "fits"]].copy()
    formats = {"bias": ".2g", "z_mean": ".2f", "z_std": ".2f"}
    for column, form in (formats | {f"coverage{level}": ".0%" for level in LEVELS}).items():
        pairs = table[[column, f"{column}_error"]].to_numpy()
        shown[column] = [f"{value:{form}} ± {error:{form}}" for value, error in pairs]
    expected = table[[f"expected{level}" for level in LEVELS]].to_numpy()
    shown["expected"] = ["{:.0%}, {:.0%}".format(*pair) for pair in expected]
    return f"{shown.to_string(index=False)}\n{verdict}\nTables: {folder}"
