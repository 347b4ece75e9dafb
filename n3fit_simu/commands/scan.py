"""`simufit scan`: how large a signal the PDFs of a Standard Model fit can hide."""

import copy
import dataclasses
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from validphys.calcutils import calc_chi2
from validphys.gridvalues import central_grid_values

from n3fit_simu.commands.job import Job
from n3fit_simu.commands.options import MAX_COUNT
from n3fit_simu.fitting.closures import ScanMeasurements
from n3fit_simu.fitting.studies import Fitted, fit_closures, require_supported
from validphys_simu.check import require_ready
from validphys_simu.data.loader import DownloadingLoader
from validphys_simu.io import layout
from validphys_simu.io.errors import InputError, SimuError
from validphys_simu.io.spreadsheet import write_csv
from validphys_simu.reports.compare import write_scan_report
from validphys_simu.results import scan
from validphys_simu.results.stored_fit import StoredFit
from validphys_simu.runcard import FitCard, read_fit_card
from validphys_simu.runcard.rules import suggestion
from validphys_simu.theory.flavours import INPUT_PIDS
from validphys_simu.theory.grids import X_NODES
from validphys_simu.theory.luminosities import luminosities
from validphys_simu.theory.settings import Q0

log = logging.getLogger(__name__)

SIMULTANEOUS = "simultaneous"
_SQRTS, _MASSES = 14_000, np.geomspace(100, 5000, 25)  # in GeV
_GLUON = 21


def run_scan(
    job: Job, name: str, values: Sequence[float], n_replicas: int, with_report: bool = True
) -> None:
    """Fit what the folder lacks, and write its tables.

    Each signal gets a fit of the PDFs alone, a fit of the parameters at those PDFs, and a
    simultaneous fit.
    """
    keys = _study_keys(job.card, name, values, n_replicas)
    study = {"parameter": name, "signals": list(values)}
    kinds = {layout.FIXED_PDF: True, SIMULTANEOUS: False}
    parts = [job.set_up_part(k, keys | {"fixed_pdf_fit": own}, study) for k, own in kinds.items()]
    data = _measurements(parts[0], name, values, n_replicas, bool(job.card.setting("fakenoise")))
    # The PDFs of the first part are those of a card without parameters, with its splits.
    of_sm = dataclasses.replace(data.rules, unsplit_parameters=frozenset())
    frozen = _fit(parts[0], dataclasses.replace(data, rules=of_sm), values)
    free = _fit(parts[1], data, values)

    datasets = _dataset_table(data, frozen, name, values)
    place = [parameter.name for parameter in parts[0].card.parameters].index(name)
    summary = _summary(data, datasets, values, frozen, free, place)
    write_csv(datasets, job.folder / scan.DATASETS)
    write_csv(_luminosity_table(parts[0], frozen, name, values), job.folder / scan.LUMINOSITIES)
    write_csv(summary, job.folder / scan.SUMMARY)
    if with_report:
        write_scan_report(job.folder)


def _study_keys(
    card: FitCard, name: str, values: Sequence[float], n_replicas: int
) -> dict[str, Any]:
    """Return the card with the injected parameters free if it has none."""
    injected = [entry["name"] for entry in card.contamination_parameters if card.fakedata]
    if name not in injected:
        hint = suggestion(name, injected) or " The bundled card absorption is an example."
        raise InputError(
            f"{card} needs a 'closuretest' with 'fakedata: true', and {name} among its"
            f" 'contamination_parameters'.{hint}"
        )
    if n_replicas < 2 or n_replicas * len(values) > MAX_COUNT or len(set(values)) < len(values):
        raise InputError(
            f"A scan needs distinct values, -n 2 or more, and {MAX_COUNT} fits at most."
        )
    require_supported(card, "a scan", "genrep")
    keys = copy.deepcopy(card.translated)
    if not card.simu_parameters:
        keys["simu_parameters"] = [
            {key: value for key, value in entry.items() if key != "value"}
            for entry in card.contamination_parameters
        ]
    for entry in keys["dataset_inputs"]:
        if not card.simu_parameters:
            entry["simu_fac"] = entry.get("contamination")
        elif entry.get("simu_fac") != entry.get("contamination"):
            raise InputError(
                f"{card}: a scan needs the same 'simu_fac' and 'contamination' for"
                f" {entry['dataset']}."
            )
    with_parameters = read_fit_card(keys, str(card))
    if name not in [p.name for p in with_parameters.parameters if p.fixed is None]:
        raise InputError(f"{card}: {name} must be free in 'simu_parameters', or that key absent.")
    require_ready(with_parameters)
    return keys


def _measurements(
    job: Job, name: str, values: Sequence[float], each: int, has_noise: bool
) -> ScanMeasurements:
    """The card's level-0 data, with each signal in place of the card's."""
    own, in_card = job.batched.builder.measurements, StoredFit(job.folder).truth
    if in_card.isna().any():
        raise InputError(f"{job.card}: a scan must inject the same combinations as it fits.")
    truths = pd.DataFrame([in_card] * len(values)).assign(**{name: values}).to_numpy()
    with np.errstate(all="ignore"):
        change = (1 + own.kfactor(truths)) / (1 + own.kfactor(in_card.to_numpy()[None]))
    if not np.isfinite(change).all():
        raise InputError(f"{job.card}: the predictions are not finite for all values of {name}.")
    for value, count in zip(values, (change < 0).sum(axis=1), strict=True):
        if count:
            log.warning(
                f"At {name} = {value:g}, K changes the sign of {count} points, which no PDF can"
                " mimic. A higher 'simu_order' may avoid that."
            )
    seed, level0 = job.card.filterseed, own.central * change
    return ScanMeasurements(own.groups, own.rules, own.eigenmodes, each, seed, level0, has_noise)


def _fit(job: Job, data: ScanMeasurements, values: Sequence[float]) -> Fitted:
    log.info(f"The {job.folder.name.replace('_pdf', '-PDF')} fits of the scan.")
    fitted = fit_closures(job.batched, data, job.coefficients, job.workers)
    if lacking := [value for place, value in enumerate(values) if place not in fitted.samples]:
        raise SimuError(
            f"{job.folder}: fewer than two replicas pass for the value {lacking[0]:g}; the rest are"
            f" vetoed for {fitted.vetoes.most_common(1)[0][0]}. Raise -n, or scan smaller values."
        )
    return fitted


def _dataset_table(
    data: ScanMeasurements, frozen: Fitted, name: str, values: Sequence[float]
) -> pd.DataFrame:
    """Return how well the SM fits describe each dataset that has a signal.

    Over repeated experiments, χ² exceeds N on average by the χ² between the fit and the truth.
    `n_sigma` is that excess over √(2N), so that the verdict does not hang on one draw of noise.
    """
    predictions = np.array([own.sm.mean(axis=0) for own in frozen.replicas.values()])
    references = (data.level1(range(len(values))), data.level0)
    tables, covariance = [], data.covariance
    for place in np.unique(data.dataset_places[data.kfactor.sensitive_points]):
        points = data.dataset_places == place
        root = np.linalg.cholesky(covariance[points][:, points].toarray())
        seen, excess = (calc_chi2(root, (predictions - r)[:, points].T) for r in references)
        size = len(root)
        columns = {"points": size, "chi2": seen / size, "n_sigma": excess / np.sqrt(2 * size)}
        tables.append(pd.DataFrame({name: values, "dataset": data.datasets[place].name, **columns}))
    return pd.concat(tables).rename_axis("signal").sort_index(kind="stable")


def _summary(
    data: ScanMeasurements,
    datasets: pd.DataFrame,
    values: Sequence[float],
    frozen: Fitted,
    free: Fitted,
    place: int,
) -> pd.DataFrame:
    rows = []
    for signal, value in enumerate(values):
        worst = datasets.loc[[signal]].sort_values("n_sigma").iloc[-1]
        residuals = data.in_chi2_units(
            frozen.replicas[signal].sm.mean(axis=0) - data.level1([signal])
        )
        later, recovered = frozen.samples[signal][:, place], free.samples[signal][:, place]
        row = {
            "chi2": data.chi2(residuals[None], data.whole_split, np)[0][0, 0, 0] / residuals.size,
            "n_sigma": worst["n_sigma"],
            "absorbed": worst["n_sigma"] < scan.NOTICED,
            "worst_dataset": worst["dataset"],
            "fixed_pdf": later.mean(),
            "fixed_pdf_std": later.std(ddof=1),
            "fixed_pdf_bias": (later.mean() - value) / later.std(ddof=1),
            "simultaneous": recovered.mean(),
            "simultaneous_std": recovered.std(ddof=1),
            "replicas": min(len(later), len(recovered)),
        }
        rows.append({datasets.columns[0]: value} | row)
    return pd.DataFrame(rows)


def _luminosity_table(job: Job, frozen: Fitted, name: str, values: Sequence[float]) -> pd.DataFrame:
    """Return the luminosities of the SM fits over the true ones, if the fits start at our Q0."""
    tables = [pd.DataFrame(columns=[name, "channel", "mass", "ratio", "std"])]
    if job.coefficients.theories.specs[0].get_description()["Q0"] != Q0:
        log.warning(f"The scan shows luminosities only for theories that start at {Q0} GeV.")
        return tables[0]
    partons = [pid or _GLUON for pid in INPUT_PIDS]
    true_pdf = DownloadingLoader().check_pdf(job.card.fakepdf)
    at_q0 = central_grid_values(true_pdf, partons, X_NODES, [Q0])[..., 0]
    truth = luminosities(at_q0, _MASSES, _SQRTS)
    for value, own in zip(values, frozen.pdfs.values(), strict=True):
        for channel, members in luminosities(own, _MASSES, _SQRTS).items():
            ratios = members / truth[channel]
            moments = {"ratio": ratios.mean(axis=0), "std": ratios.std(axis=0, ddof=1)}
            tables.append(
                pd.DataFrame({name: value, "channel": channel, "mass": _MASSES, **moments})
            )
    return pd.concat(tables[1:])
