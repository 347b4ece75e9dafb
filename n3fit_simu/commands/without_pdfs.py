"""`simufit run` for a card in which no dataset depends on the PDFs. Nothing is trained."""

import hashlib
import logging
from dataclasses import asdict
from pathlib import Path

from n3fit_simu.commands import fitted_points
from n3fit_simu.commands.validity import add_validity
from validphys_simu.check import require_data
from validphys_simu.data.stored_data import StoredData
from validphys_simu.inference.posterior import (
    MAX_STEPS,
    gaussian_evidence,
    gaussian_posterior,
    sample_posterior,
)
from validphys_simu.io import layout
from validphys_simu.io.digests import digest
from validphys_simu.io.files import written_whole
from validphys_simu.results import derived, estimates, provenance
from validphys_simu.results.record import read_record, update_record, write_record
from validphys_simu.results.stored_fit import StoredFit
from validphys_simu.runcard import FitCard

log = logging.getLogger(__name__)

_RESULTS = (layout.BOUNDS, layout.INDIVIDUAL, layout.SCANS)


def run(card: FitCard, folder: Path, max_steps: int | None = None) -> None:
    """Fit the card, unless the folder has that fit already. Unfinished chains go on."""
    provenance.require_own_folder(folder)
    data = require_data(card)
    with provenance.lock(folder):
        _set_up(data, folder)
        is_whole = all((folder / name).exists() for name in _RESULTS)
        if is_whole and not StoredFit(folder).posterior_problems:
            log.info(f"{folder} already has this fit.")
            return
        problem = (data.likelihood, data.priors, data.origin)
        estimates.write_individual(folder, *problem)
        if not card.simu_individual:
            _fit_together(data, folder, max_steps or MAX_STEPS)
        if not (fit := StoredFit(folder)).posterior_problems:
            estimates.write_scans(folder, *problem)
        estimates.write_exclusion(folder, data.likelihood, data.priors)
        add_validity(folder, lambda: fitted_points.of_stored(data))
        derived.write(fit.bounds, folder, layout.BOUNDS)
    estimates.require_converged(folder, max_steps or MAX_STEPS)


def _set_up(data: StoredData, folder: Path) -> None:
    """Results are kept for as long as the numbers that they come from stay the same."""
    card = data.card
    # Single precision, as another machine may round derived values differently.
    arrays = (data.central, data.sm, data.covariance, data.shift.terms)
    inputs = digest(*(array.astype("float32") for array in arrays))
    if provenance.holds_work(folder):
        provenance.require_same_card(card, folder)
        if read_record(folder).get("inputs_digest") == inputs:
            return
        log.warning(f"The data or predictions of {folder} have changed, so it is fitted again.")
    derived.discard(folder, layout.CARD_DIGEST, *layout.DERIVED)
    write_record(
        folder,
        inputs_digest=inputs,
        posterior_problems=[derived.UNFINISHED] * (not card.simu_individual),
    )
    for name, content in (
        (layout.CARD, card.stored),
        (layout.CARD_DIGEST, hashlib.md5(card.stored).hexdigest().encode()),
    ):
        with written_whole(folder / name) as draft:
            draft.write_bytes(content)


def _fit_together(data: StoredData, folder: Path, max_steps: int) -> None:
    likelihood, priors = data.likelihood, data.priors
    if gaussian := gaussian_posterior(likelihood, priors):
        best, directions = gaussian.mean, gaussian.directions
        evidence = gaussian_evidence(gaussian, likelihood, priors)
        exact = {"best_fit": best.tolist(), "covariance_root": gaussian.root.tolist()}
        update_record(folder, **exact, evidence=evidence, posterior_problems=[])
    else:
        seed, checkpoint = data.card.setting("mcseed") or 0, folder / layout.CHAINS
        posterior = sample_posterior(likelihood, priors, seed, None, max_steps, checkpoint)
        best, directions = posterior.best, posterior.directions
        estimates.write_posterior(folder, posterior)
    update_record(folder, directions=list(map(asdict, directions)))
    derived.write(data.chi2_by_dataset(best), folder, layout.DATASETS)
