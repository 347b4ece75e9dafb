"""The Bayesian posterior of a finished fit, and the companion fit that it takes its PDFs from."""

import copy
import itertools
from pathlib import Path
from typing import Any

import numpy as np

from n3fit_simu.coefficients import Coefficients
from n3fit_simu.marginal import LeftOut, points_of, sensitive_datasets
from n3fit_simu.measurements import Measurements
from validphys_simu.inference.posterior import POSTERIOR_FILE, write_posterior
from validphys_simu.kfactors import DatasetFactors, operators_of
from validphys_simu.loader import SimuLoader
from validphys_simu.record import update_record
from validphys_simu.runcard import injected_by, setting

_NOT_IN_COMPANION = (
    "simu_parameters",
    "simu_constraints",
    "analytic_check",
    "analytic_initialisation_pdf",
    "automatic_scale_choice",
    # Loaded weights have seen the data that the companion must not know.
    "load",
    "load_weights_from_fit",
)


def obstacle(coefficients: Coefficients, is_frozen: bool) -> str | None:
    """Why the fit can have no posterior."""
    if in_tables := [p.name for p in coefficients.priors.parameters if p.theories]:
        return f"{in_tables[0]} acts on every dataset, which leaves none to determine the PDFs."
    left_out = [d.name for d in sensitive_datasets(coefficients.measurements)]
    if not left_out or not coefficients.priors.free.any():
        return "No data depend on a free parameter."
    others = (d for d in coefficients.measurements.datasets if d.name not in left_out)
    if needs_companion(coefficients, is_frozen) and not any(d.fkspecs for d in others):
        return "The parameters act on every dataset, which leaves none to determine the PDFs."
    return None


def needs_companion(coefficients: Coefficients, is_frozen: bool) -> bool:
    """Not if the PDFs are given, or if the sensitive data have no say in them."""
    return not is_frozen and any(d.fkspecs for d in sensitive_datasets(coefficients.measurements))


def companion_card(card: dict[str, Any], measurements: Measurements) -> dict[str, Any]:
    """The card of an SM fit to the datasets that do not depend on the coefficients."""
    left_out = sensitive_datasets(measurements)
    kept = {d.name: d for d in measurements.datasets if d not in left_out}
    card = copy.deepcopy({k: value for k, value in card.items() if k not in _NOT_IN_COMPANION})
    card["dataset_inputs"] = [entry for entry in card["dataset_inputs"] if entry["dataset"] in kept]
    injected, operators = injected_by(card), set()
    for entry in card["dataset_inputs"]:
        entry.pop("simu_fac", None)
        block = entry.pop("contamination", None)
        if block and injected:
            products = DatasetFactors.of(kept[entry["dataset"]]).block(block, injected).products
            if acting := set(operators_of(injected)).intersection(itertools.chain(*products)):
                entry["contamination"] = block
                operators |= acting
    # An injected operator that no remaining dataset has would be refused.
    section, key = card, "simu_injection"
    if setting(card, "fakedata"):
        section, key = card["closuretest"], "contamination_parameters"
    section.pop(key, None)
    for source in injected:
        if own := {name: v for name, v in source.linear_combination.items() if name in operators}:
            entry = {"name": source.name, "value": source.fixed, "linear_combination": own}
            section.setdefault(key, []).append(entry)
    return card


def save_posterior(coefficients: Coefficients, folder: Path, pdf_fit: Path) -> list[str]:
    """Write the posterior, given the PDFs of `pdf_fit`. If it fails, return why instead."""
    measurements, priors = coefficients.measurements, coefficients.priors
    pdf = SimuLoader().check_pdf(pdf_fit)
    if len(pdf) < 3:
        return ["The uncertainty of the PDFs needs two replicas or more."]
    sm = coefficients.theories.predictions(measurements.datasets, pdf)
    left_out = LeftOut(measurements, points_of(measurements, sensitive_datasets(measurements)))
    members = left_out.at_members(sm(np.zeros((1, len(coefficients))))[1:], measurements.central)
    posterior = left_out.posterior(members, priors)
    if not posterior.problems:
        write_posterior(posterior.samples, folder)
    update_record(folder, posterior_problems=posterior.problems)
    return posterior.problems


def discard_posterior(folder: Path) -> None:
    (folder / POSTERIOR_FILE).unlink(missing_ok=True)
