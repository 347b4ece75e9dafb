"""`simufit coverage`: how often the bounds of a closure test hold its truth."""

import dataclasses
import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from validphys.utils import yaml_safe

from n3fit_simu import posterior, provenance, steps
from n3fit_simu.closures import ClosureMeasurements, ClosureWriter, Layout
from n3fit_simu.engines import choose_engine
from n3fit_simu.folders import summary_file, unfinished
from n3fit_simu.marginal import scaled_deviations
from n3fit_simu.performfit import performfit
from n3fit_simu.problem import ProblemBuilder
from validphys_simu.check import require_ready
from validphys_simu.errors import InputError, SimuError
from validphys_simu.files import written_whole
from validphys_simu.fits import StoredFit, read_json
from validphys_simu.inference.bounds import LEVELS, replica_bounds
from validphys_simu.inference.coverage import coverage_table
from validphys_simu.inference.credible import posterior_bounds
from validphys_simu.inference.priors import Priors
from validphys_simu.inference.spreadsheet import write_csv
from validphys_simu.record import read_record, update_record
from validphys_simu.runcard import read_fit_card, setting

log = logging.getLogger(__name__)

MAX_REPLICAS = 100_000


def measure_coverage(card: Path, folder: Path, n_closures: int, n_replicas: int) -> str:
    """Fit what `folder` lacks, write closures.csv and coverage.csv, and return what to show."""
    given = read_fit_card(card)
    _require_closure_test(given, card, n_closures, n_replicas)
    fit = _set_up(given, card, folder, n_replicas)
    builder = steps.provide("simu_builder", fit.folder / "filter.yml", fit.folder, [1])
    coefficients, is_frozen = builder.coefficients, bool(given.get("fixed_pdf_fit"))

    if obstacle := posterior.obstacle(coefficients, is_frozen):
        log.warning(f"There is no posterior. {obstacle}")
    has_companions = not obstacle and posterior.needs_companion(coefficients, is_frozen)
    # The closures pool their PDF covariance, so a companion need give only its mean.
    layout = Layout(n_replicas, max(n_replicas // 2, 2) * has_companions)
    measured = builder.measurements
    closures = ClosureMeasurements(
        measured.groups, measured.rules, measured.eigenmodes, layout, setting(given, "filterseed")
    )
    numbers = range(1, layout.numbers(n_closures).start)
    if unfinished(fit.folder, numbers):
        _fit(builder, closures, fit, numbers, with_posterior=not obstacle)

    results = [
        [read_json(summary_file(fit.folder, number)) for number in layout.numbers(closure)]
        for closure in range(n_closures)
    ]
    bounds = dict(_replica_bounds(results, layout, fit))
    tables = [table.assign(closure=closure + 1) for closure, table in bounds.items()]
    if not obstacle:
        bounds = dict(_posterior_bounds(results, closures, coefficients.priors, fit))
        tables += [table.assign(closure=closure + 1) for closure, table in bounds.items()]
    vetoes = Counter(r["veto"] for own in results for r in own[:n_replicas] if r["veto"])
    return _summary(tables, fit.truth, vetoes, folder)


def _require_closure_test(
    given: dict[str, Any], card: Path, n_closures: int, n_replicas: int
) -> None:
    if not ("simu_parameters" in given and setting(given, "fakedata")):
        raise InputError(
            f"{card} needs 'simu_parameters', and a 'closuretest' with 'fakedata: true', so that "
            "there is a truth to cover. The bundled closure_w is an example."
        )
    for key in ("fakenoise", "genrep"):
        if not setting(given, key):
            raise InputError(f"{card}: a study of coverage needs '{key}: true'.")
    for key in ("frozen_pdf", "load_weights_from_fit", "load", "inconsistent_fakedata"):
        if setting(given, key):
            raise InputError(f"{card}: a study of coverage does not support '{key}'. Remove it.")
    if host_only := choose_engine(given, None)[1]:
        raise InputError(
            f"{card}: a study of coverage runs on the batched engine, which does not support "
            f"{', '.join(host_only)}."
        )
    if min(n_closures, n_replicas) < 2 or n_closures * n_replicas > MAX_REPLICAS:
        raise InputError(f"-c and -n must be 2 or more, and their product at most {MAX_REPLICAS}.")


def _set_up(given: dict[str, Any], card: Path, folder: Path, n_replicas: int) -> StoredFit:
    """The folder of a level-0 fit, to which each closure adds its own noise."""
    require_ready(card)
    fit, level0 = StoredFit(folder / "closures"), folder / "level0.yml"
    before = read_record(fit.folder).get("closure_replicas", n_replicas)
    if provenance.holds_work(fit.folder) and before != n_replicas:
        raise InputError(f"{folder} holds a study with -n {before}. Choose another with -o.")
    with written_whole(level0) as draft:
        yaml_safe.dump(given | {"closuretest": given["closuretest"] | {"fakenoise": False}}, draft)
    steps.set_up(level0, fit.folder)
    update_record(fit.folder, closure_replicas=n_replicas)
    if unknown := [p.name for p in fit.parameters if np.isnan(fit.truth[p.name])]:
        raise InputError(
            f"{card}: the closure data give no true value for {', '.join(unknown)}. Inject the "
            "fitted combinations of operators, or take 'faketheoryid' from 'theories'."
        )
    return fit


def _fit(
    builder: ProblemBuilder,
    closures: ClosureMeasurements,
    fit: StoredFit,
    numbers: range,
    with_posterior: bool,
) -> None:
    theories = builder.coefficients.theories
    writer = ClosureWriter(
        fit_folder=fit.folder,
        theory=theories.specs[0].get_description(),
        measurements=closures,
        parameter_names=builder.coefficients.priors.names,
        pseudodata_prefix=None,
        weights_name=None,
        theories=theories,
        with_posterior=with_posterior,
    )
    performfit(
        dataclasses.replace(builder, measurements=closures),
        writer,
        numbers,
        fixed_pdf_fit=bool(fit.card.get("fixed_pdf_fit")),
        maxcores=setting(fit.card, "maxcores"),
    )


def _replica_bounds(
    results: list[list[dict]], layout: Layout, fit: StoredFit
) -> Iterator[tuple[int, pd.DataFrame]]:
    names = [parameter.name for parameter in fit.parameters]
    fixed = [parameter.name for parameter in fit.parameters if parameter.fixed is not None]
    for closure, own in enumerate(results):
        passing = [r["coefficients"] for r in own[: layout.replicas] if not r["veto"]]
        if len(passing) > 1:
            replicas = pd.DataFrame(passing, columns=names)
            yield closure, replica_bounds(replicas, fit.directions, fixed)


def _posterior_bounds(
    results: list[list[dict]], closures: ClosureMeasurements, priors: Priors, fit: StoredFit
) -> Iterator[tuple[int, pd.DataFrame]]:
    first = closures.layout.replicas if closures.layout.companions else 0
    members = {
        closure: np.array(passing)
        for closure, own in enumerate(results)
        if len(passing := [r["left_out"] for r in own[first:] if not r["veto"]]) > 1
    }
    if not members:
        return
    deviations = scaled_deviations(list(members.values()))
    fixed = [name for name, free in zip(priors.names, priors.free, strict=True) if not free]
    for closure, own in members.items():
        found = closures.left_out.posterior(own, priors, deviations)
        if found.problems:
            log.warning(f"Closure {closure + 1} has no posterior. {' '.join(found.problems)}")
        else:
            yield closure, posterior_bounds(found.samples, fit.directions, fixed)


def _summary(tables: list[pd.DataFrame], truth: pd.Series, vetoes: Counter, folder: Path) -> str:
    reasons = ", ".join(f"{count} for {reason}" for reason, count in vetoes.most_common())
    verdict = f"Vetoed replicas: {reasons or 'none'}."
    if not tables or (table := coverage_table(tables, truth.to_dict())).empty:
        raise SimuError(f"No closure gives a bound on any parameter. {verdict}")
    write_csv(pd.concat(tables, ignore_index=True), folder / "closures.csv")
    write_csv(table, folder / "coverage.csv")
    shown = table[["parameter", "method", "fits"]].copy()
    formats = {"bias": ".2g", "pull_mean": ".2f", "pull_std": ".2f"}
    for column, form in (formats | {f"coverage{level}": ".0%" for level in LEVELS}).items():
        pairs = table[[column, f"{column}_error"]].to_numpy()
        shown[column] = [f"{value:{form}} ± {error:{form}}" for value, error in pairs]
    return f"{shown.to_string(index=False)}\n{verdict}\nTables: {folder}"
