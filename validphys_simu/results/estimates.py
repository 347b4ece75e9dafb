"""Writes what a likelihood says about the parameters into a fit's folder."""

from pathlib import Path

import numpy as np
import pandas as pd

from validphys_simu.inference.evaluation import TraceableChi2
from validphys_simu.inference.exclusion import exclusion_limits, planes
from validphys_simu.inference.individual import INDIVIDUAL, chi2_scans, individual_bounds
from validphys_simu.inference.likelihood import CoefficientLikelihood
from validphys_simu.inference.minimum import minimum
from validphys_simu.inference.posterior import Posterior
from validphys_simu.inference.priors import Priors
from validphys_simu.io import layout
from validphys_simu.io.errors import SimuError
from validphys_simu.io.files import written_whole
from validphys_simu.io.spreadsheet import as_text
from validphys_simu.results import derived
from validphys_simu.results.record import read_record, update_record
from validphys_simu.results.stored_fit import StoredFit


def write_posterior(folder: Path, posterior: Posterior) -> None:
    """Record how the chains fared, and write the samples if they have converged."""
    if not posterior.problems:
        with written_whole(folder / layout.POSTERIOR) as draft:
            posterior.samples.rename(columns=as_text).to_csv(draft, index=False)
        derived.tie(folder, layout.POSTERIOR)
        (folder / layout.CHAINS).unlink(missing_ok=True)
    update_record(
        folder,
        posterior_problems=posterior.problems,
        convergence=posterior.convergence,
        evidence=posterior.evidence,
        best_fit=posterior.best.tolist(),
    )


def require_converged(folder: Path, max_steps: int) -> None:
    if problems := read_record(folder).get("posterior_problems"):
        raise SimuError(
            f"{folder.name} has no posterior. {' '.join(problems)} The chains are kept, and go"
            f" on if you run the same command with --max-steps {4 * max_steps}."
        )


def write_individual(
    folder: Path,
    likelihood: CoefficientLikelihood,
    priors: Priors,
    origin: np.ndarray,
    exact: TraceableChi2 | None = None,
    note: str = "",
) -> None:
    """Write the bounds on one parameter at a time. Rows without a note of their own get `note`."""
    bounds = individual_bounds(likelihood, priors, origin, exact)
    derived.write(bounds.assign(note=bounds["note"].replace("", note)), folder, layout.INDIVIDUAL)


def write_scans(
    folder: Path, likelihood: CoefficientLikelihood, priors: Priors, origin: np.ndarray
) -> None:
    """Write the scans of χ² across the fit's bounds, which must be there."""
    fit = StoredFit(folder)
    has_profiles = fit.method != INDIVIDUAL and priors.free.sum() > 1
    tables = [fit.individual, fit.bounds if has_profiles else None]
    best = np.array(fit.record.get("best_fit") or minimum(likelihood, priors))
    samples = None if fit.card.is_linear or fit.posterior is None else fit.posterior.to_numpy()
    scans = chi2_scans(likelihood, priors, origin, best, pd.concat(tables), samples)
    derived.write(scans, folder, layout.SCANS)


def write_exclusion(
    folder: Path,
    likelihood: CoefficientLikelihood,
    priors: Priors,
    exact: TraceableChi2 | None = None,
) -> None:
    """Write the limits on couplings against masses, if the model has any."""
    if planes(priors.parameters):
        best = np.array(read_record(folder).get("best_fit") or minimum(likelihood, priors))
        derived.write(exclusion_limits(likelihood, priors, best, exact), folder, layout.EXCLUSION)
