"""The Bayesian posterior of a finished fit, and the companion fit that it takes its PDFs from."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
from numpy.linalg import matrix_rank

from n3fit_simu.coefficients import Coefficients
from n3fit_simu.marginal import Marginal
from validphys_simu.inference.posterior import POSTERIOR_FILE, write_posterior
from validphys_simu.loader import SimuLoader
from validphys_simu.record import update_record

_NOT_IN_COMPANION = (
    "simu_constraints",
    "analytic_check",
    "analytic_initialisation_pdf",
    "automatic_scale_choice",
    # Loaded weights have seen the data that the companion must not know.
    "load",
    "load_weights_from_fit",
    # Blinding leaves small eigenvalues, whose modes are the very data that the companion needs.
    "threshold",
)


def obstacle(marginal: Marginal, is_frozen: bool) -> str | None:
    """Why the fit can have no posterior."""
    if in_tables := [p.name for p in marginal.priors.parameters if p.theories]:
        return f"{in_tables[0]} acts on every dataset, which leaves none to determine the PDFs."
    if not len(marginal.points):
        return "No data depend on a free parameter."
    measured = marginal.measurements
    with_pdfs = (marginal.directions / measured.uncertainties)[:, measured.depends_on_pdfs]
    if needs_companion(marginal, is_frozen) and matrix_rank(with_pdfs) == with_pdfs.shape[1]:
        return "The parameters can mimic all the data, which leaves none to determine the PDFs."
    return None


def needs_companion(marginal: Marginal, is_frozen: bool) -> bool:
    """Not if the PDFs are given, or if the sensitive data have no say in them."""
    return not is_frozen and bool(marginal.measurements.depends_on_pdfs[marginal.points].any())


def companion_card(card: dict[str, Any], marginal: Marginal) -> dict[str, Any]:
    """The card of a fit of the PDFs alone, which is blind to the free parameters."""
    card = copy.deepcopy({k: value for k, value in card.items() if k not in _NOT_IN_COMPANION})
    for entry, free in zip(card["simu_parameters"], marginal.priors.free, strict=True):
        if free:
            for key in ("initialisation", "range", "prior"):
                entry.pop(key, None)
            entry["blind"] = True
    # A split of the few bins that matter would widen the PDFs' spread beyond their uncertainty.
    measured = marginal.measurements
    sensitive = {
        measured.datasets[place].name for place in measured.dataset_places[marginal.points]
    }
    if any(d.frac < 1 and d.fkspecs and d.name not in sensitive for d in measured.datasets):
        for entry in card["dataset_inputs"]:
            if entry["dataset"] in sensitive:
                entry.pop("frac", None)
    return card


def save_posterior(coefficients: Coefficients, folder: Path, pdf_fit: Path) -> list[str]:
    """Write the posterior, given the PDFs of `pdf_fit`. If it fails, return why instead."""
    measurements = coefficients.measurements
    pdf = SimuLoader().check_pdf(pdf_fit)
    if len(pdf) < 3:
        return ["The uncertainty of the PDFs needs two replicas or more."]
    sm = coefficients.theories.predictions(measurements.datasets, pdf)
    marginal = coefficients.marginal
    members = marginal.members(sm(np.zeros((1, len(coefficients))))[1:], measurements.central)
    posterior = marginal.posterior(members)
    if not posterior.problems:
        write_posterior(posterior.samples, folder)
    update_record(folder, posterior_problems=posterior.problems)
    return posterior.problems


def discard_posterior(folder: Path) -> None:
    (folder / POSTERIOR_FILE).unlink(missing_ok=True)
