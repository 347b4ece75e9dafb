"""The Bayesian posterior of a finished fit, and the companion fit that it takes its PDFs from."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
from numpy.linalg import matrix_rank

from n3fit_simu import derived
from n3fit_simu.coefficients import Coefficients
from n3fit_simu.marginal import Marginal
from validphys_simu.inference.minimum import is_linear
from validphys_simu.inference.posterior import POSTERIOR_FILE, write_posterior
from validphys_simu.loader import SimuLoader
from validphys_simu.record import update_record

CHAINS_FILE = "posterior_chains.npz"
_NOT_IN_COMPANION = (
    "simu_constraints",
    "analytic_check",
    "analytic_initialisation_pdf",
    "automatic_scale_choice",
    "bsm_initialisation_seed",
    "simu_solver",
    # Loaded weights have seen the data that the companion must not know.
    "load",
    "load_weights_from_fit",
    # Blinding leaves small eigenvalues, whose modes are the very data that the companion needs.
    "threshold",
)


def obstacle(coefficients: Coefficients, is_frozen: bool) -> str | None:
    """Why the fit can have no posterior."""
    if in_tables := [p.name for p in coefficients.priors.parameters if p.theories]:
        return f"{in_tables[0]} acts on every dataset, which leaves none to determine the PDFs."
    measured = coefficients.measurements
    marginal = Marginal(measured, coefficients.priors, not _may_ignore_parameters(coefficients))
    if not len(marginal.points):
        return "No data depend on a free parameter."
    with_pdfs = (marginal.directions / measured.uncertainties)[:, measured.depends_on_pdfs]
    if _pulls_pdfs(coefficients, is_frozen) and matrix_rank(with_pdfs) == with_pdfs.shape[1]:
        return "The parameters can mimic all the data, which leaves none to determine the PDFs."
    return None


def needs_companion(coefficients: Coefficients, is_frozen: bool, values: np.ndarray) -> bool:
    """Whether the data that constrain the parameters have had a say in the fit's own PDFs.

    They have had none if linear parameters were solved for, and no replica's `values` rest on a
    limit. The parameters have then taken up all that the data say along their directions.
    """
    if not _pulls_pdfs(coefficients, is_frozen):
        return False
    return not _may_ignore_parameters(coefficients) or coefficients.is_restrained(values)


def _pulls_pdfs(coefficients: Coefficients, is_frozen: bool) -> bool:
    measured = coefficients.measurements
    points = Marginal(measured, coefficients.priors, by_group=False).points
    return not is_frozen and bool(measured.depends_on_pdfs[points].any())


def _may_ignore_parameters(coefficients: Coefficients) -> bool:
    priors = coefficients.priors
    is_solved_freely = not (coefficients.are_trained or priors.inverse_std.any())
    return is_solved_freely and is_linear(coefficients.central_likelihood, priors)


def companion_card(card: dict[str, Any], coefficients: Coefficients) -> dict[str, Any]:
    """The card of a fit of the PDFs alone, which is blind to the free parameters.

    Blinding hides what K adds to the t0 predictions. With the parameters held at a first estimate,
    little is left of what it adds to the difference between those and the true ones.
    """
    card = copy.deepcopy({k: value for k, value in card.items() if k not in _NOT_IN_COMPANION})
    (estimate,) = coefficients.t0_optima(coefficients.measurements.central[None])
    for entry, free, value in zip(
        card["simu_parameters"], coefficients.priors.free, estimate, strict=True
    ):
        if free:
            for key in ("initialisation", "scale", "range", "prior"):
                entry.pop(key, None)
            # Rounded, so that another machine writes the same card.
            entry |= {"blind": True, "fixed": float(f"{value:.3g}")}
    return card


def save_posterior(
    coefficients: Coefficients, folder: Path, pdf_fit: Path, is_blinded: bool, max_steps: int
) -> list[str]:
    """Write the posterior, given the PDFs of `pdf_fit`. If it fails, return why instead."""
    measurements = coefficients.measurements
    sm = coefficients.theories.predictions(measurements.datasets, SimuLoader().check_pdf(pdf_fit))
    marginal = Marginal(measurements, coefficients.priors, is_blinded)
    members = marginal.members(sm(np.zeros((1, len(coefficients))))[1:], measurements.central)
    posterior = marginal.posterior(members, max_steps=max_steps, checkpoint=folder / CHAINS_FILE)
    if not posterior.problems:
        write_posterior(posterior.samples, folder)
        derived.tie(folder, POSTERIOR_FILE)
        (folder / CHAINS_FILE).unlink(missing_ok=True)
    update_record(folder, posterior_problems=posterior.problems)
    return posterior.problems
