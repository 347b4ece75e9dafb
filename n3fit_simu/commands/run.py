"""`simufit run`: from a runcard to bounds."""

import logging
from dataclasses import replace
from functools import partial
from itertools import filterfalse
from pathlib import Path

from n3fit_simu.commands import fitted_points, sampling
from n3fit_simu.commands.centring import add_centring
from n3fit_simu.commands.delivery import deliver, deliver_companion
from n3fit_simu.commands.job import Job
from n3fit_simu.commands.validity import add_validity
from n3fit_simu.fitting.engines import choose_engine
from validphys_simu.inference.bounds import shift_and_broadening
from validphys_simu.inference.posterior import MAX_STEPS
from validphys_simu.io import layout
from validphys_simu.io.errors import InputError
from validphys_simu.results import derived, estimates
from validphys_simu.results.record import update_record
from validphys_simu.results.stored_fit import StoredFit

log = logging.getLogger(__name__)


def run(
    job: Job,
    n_replicas: int,
    with_fixed_pdf: bool = False,
    with_posterior: bool | None = None,
    max_steps: int | None = None,
) -> None:
    """By default there is a posterior if the card keeps terms beyond linear order."""
    card, folder = job.card, job.folder
    choose_engine(card, job.engine)
    reference = _at_fixed_pdf(job) if with_fixed_pdf else None
    if with_posterior is None:
        with_posterior = card.is_polynomial
    elif with_posterior and not card.simu_parameters:
        raise InputError(f"--posterior needs 'simu_parameters' in {card}.")
    if max_steps and not with_posterior:
        raise InputError("--max-steps has no effect without a posterior. Add --posterior.")

    job.set_up()
    if with_posterior:
        sampling.require_posterior(job, n_replicas)
    deliver(job, n_replicas)
    add_centring(job)
    if reference:
        deliver_companion(reference, n_replicas)
    lacking = [own for own in filter(None, (job, reference)) if _renew(own.folder, with_posterior)]
    for own in lacking:
        derived.discard(folder, layout.BROADENING, layout.REPORT_PAGE)
        derived.discard(own.folder, layout.INDIVIDUAL, layout.SCANS)
        sampling.add_posterior(own, n_replicas, max_steps or MAX_STEPS)
        derived.write(StoredFit(own.folder).bounds, own.folder, layout.BOUNDS)
        estimates.require_converged(own.folder, max_steps or MAX_STEPS)
    for own in filter(None, (job, reference)):
        sampling.add_individual(own)
        add_validity(own.folder, partial(fitted_points.of_job, own))
    if reference:
        bounds = (StoredFit(own.folder).bounds for own in (job, reference))
        derived.write(shift_and_broadening(*bounds), folder, layout.BROADENING)


def _at_fixed_pdf(job: Job) -> Job:
    if job.card.fixed_pdf_fit or not job.card.simu_parameters:
        raise InputError(
            f"--with-fixed-pdf needs 'simu_parameters' in {job.card}, and no 'fixed_pdf_fit'."
        )
    reference = job.companion(layout.FIXED_PDF, job.card.translated | {"fixed_pdf_fit": True})
    choose_engine(reference.card, None)
    return replace(reference, engine=None)


def _renew(folder: Path, with_posterior: bool) -> bool:
    """Bring the bounds up to date with the replicas, and tell whether a posterior is lacking."""
    derived.discard(folder, *filterfalse(StoredFit(folder).is_source_of, layout.DERIVED))
    is_lacking = with_posterior and StoredFit(folder).posterior is None
    update_record(folder, posterior_problems=[derived.UNFINISHED] * is_lacking)
    derived.write(StoredFit(folder).bounds, folder, layout.BOUNDS)
    return is_lacking
