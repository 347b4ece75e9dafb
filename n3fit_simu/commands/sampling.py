"""The Bayesian posterior of a finished fit, and the companion fit that it takes its PDFs from."""

import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.linalg import matrix_rank

from n3fit_simu.commands.centring import centring_of
from n3fit_simu.commands.delivery import deliver_companion
from n3fit_simu.commands.job import Job
from n3fit_simu.model.marginal import Marginal
from validphys_simu.inference.minimum import is_linear
from validphys_simu.inference.posterior import MAX_STEPS
from validphys_simu.io import layout
from validphys_simu.io.errors import InputError
from validphys_simu.results import derived, estimates
from validphys_simu.results.record import read_record
from validphys_simu.results.stored_fit import StoredFit
from validphys_simu.runcard import FitCard

if TYPE_CHECKING:
    from n3fit_simu.model.coefficients import Coefficients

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


def companion_card(card: FitCard, coefficients: Coefficients) -> dict[str, Any]:
    """The card of a fit of the PDFs alone, which is blind to the free parameters.

    Blinding hides what K adds to the t0 predictions. With the parameters held at a first estimate,
    little is left of what it adds to the difference between those and the true ones.
    """
    keys = copy.deepcopy({k: v for k, v in card.translated.items() if k not in _NOT_IN_COMPANION})
    (estimate,) = coefficients.t0_optima(coefficients.measurements.central[None])
    for entry, free, value in zip(
        keys["simu_parameters"], coefficients.priors.free, estimate, strict=True
    ):
        if free:
            for key in ("initialisation", "scale", "range", "prior"):
                entry.pop(key, None)
            # Rounded, so that another machine writes the same card.
            entry |= {"blind": True, "fixed": float(f"{value:.3g}")}
    return keys


def require_posterior(job: Job, n_replicas: int) -> None:
    """Refuse a job that can have no posterior, before any replica is fitted."""
    reason: str | None = "The uncertainty of the PDFs needs -n 2 or more."
    if n_replicas > 1:
        reason = obstacle(job.coefficients, job.card.fixed_pdf_fit)
    if reason:
        raise InputError(
            f"{job.card} can have no posterior. {reason} With --no-posterior, the bounds are the"
            " spread of the replicas, which is a credible interval only at linear order."
        )


def source_of_pdfs(job: Job) -> Path:
    """Return the fit whose PDFs have not seen what the data say about the parameters."""
    values = StoredFit(job.folder).replicas.to_numpy()
    if needs_companion(job.coefficients, job.card.fixed_pdf_fit, values):
        return layout.companion_folder(job.folder, layout.BLIND)
    return job.folder


def require_source(job: Job) -> Path:
    """Return `source_of_pdfs`, or refuse a finished fit whose PDFs cannot be integrated out."""
    reason = obstacle(job.coefficients, job.card.fixed_pdf_fit)
    source = job.folder if reason else source_of_pdfs(job)
    if not reason and not layout.postfit_set(source):
        reason = "That needs the PDFs that `run` delivers with `posterior=True` or --posterior."
    elif not reason and len(StoredFit(source).replicas) < 2:
        reason = "That needs two replicas or more."
    if reason:
        raise InputError(
            f"The PDFs of {job.folder} cannot be integrated out. {reason} For the χ² at its central"
            f" PDF, call `likelihood` with pdf={str(job.folder)!r}."
        )
    return source


def predictions_of(job: Job, source: Path) -> tuple[Marginal, np.ndarray]:
    """Return the likelihood of a delivered job, and the SM predictions of the PDFs in `source`."""
    is_blinded = source != job.folder or "host" in read_record(source).get("engines", ())
    marginal = Marginal(job.coefficients.measurements, job.coefficients.priors, is_blinded)
    replicas = centring_of(job, source)
    return marginal, replicas.predictions(marginal.directions, job.card.fixed_pdf_fit)


def marginal_of(job: Job, source: Path) -> tuple[Marginal, np.ndarray]:
    """Return the same likelihood with its members."""
    marginal, sm = predictions_of(job, source)
    return marginal, marginal.members(sm, marginal.measurements.central)


def add_posterior(job: Job, n_replicas: int, max_steps: int = MAX_STEPS) -> list[str]:
    """Write the posterior of a delivered job. If its chains fail a check, return why instead."""
    folder = job.folder
    if (source := source_of_pdfs(job)) != folder:
        blind = job.companion(layout.BLIND, companion_card(job.card, job.coefficients))
        deliver_companion(blind, n_replicas)
    marginal, members = marginal_of(job, source)
    posterior = marginal.posterior(members, max_steps=max_steps, checkpoint=folder / layout.CHAINS)
    estimates.write_posterior(folder, posterior)
    return posterior.problems


def add_individual(job: Job) -> None:
    """Write the bounds on one parameter at a time, the scans of χ² and any exclusion limits.

    Those that are there are kept. The PDFs are integrated out wherever that needs no further fit.
    """
    folder, fit = job.folder, StoredFit(job.folder)
    n_free = sum(parameter.fixed is None for parameter in fit.parameters)
    if not n_free or fit.individual is not None:
        return
    if n_free == 1 and fit.method == "replicas":
        # These are the fit's own bounds, and its inputs need not be read again.
        derived.write(fit.bounds, folder, layout.INDIVIDUAL)
        return
    coefficients = job.coefficients
    likelihood, exact, note = coefficients.central_likelihood, None, "at the t0 PDF"
    has_spread = len(fit.replicas) > 1 and not obstacle(coefficients, job.card.fixed_pdf_fit)
    if has_spread and ((source := source_of_pdfs(job)) == folder or fit.posterior is not None):
        marginal, members = marginal_of(job, source)
        (likelihood, exact), note = marginal.likelihoods(members), ""
    problem = (likelihood, coefficients.priors, coefficients.origin)
    estimates.write_individual(folder, *problem, exact, note)
    estimates.write_scans(folder, *problem)
    if not note:
        estimates.write_exclusion(folder, likelihood, coefficients.priors, exact)


def own_posterior(job: Job) -> pd.DataFrame | None:
    """Return samples of the posterior, if the fit's own PDFs can serve. Nothing is stored."""
    has_spread = len(StoredFit(job.folder).replicas) > 1 and layout.postfit_set(job.folder)
    if not has_spread or obstacle(job.coefficients, job.card.fixed_pdf_fit):
        return None
    if source_of_pdfs(job) != job.folder:
        return None
    marginal, members = marginal_of(job, job.folder)
    posterior = marginal.posterior(members)
    return None if posterior.problems else posterior.samples
