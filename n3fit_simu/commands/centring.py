"""Centres the bounds of a finished fit on all its data."""

from pathlib import Path

import pandas as pd

from n3fit_simu.commands.job import Job
from n3fit_simu.model.centring import Centring
from n3fit_simu.model.marginal import scaled_deviations
from validphys_simu.data.loader import SimuLoader
from validphys_simu.io import layout
from validphys_simu.results import derived
from validphys_simu.results.stored_fit import StoredFit


def centring_of(job: Job, source: Path) -> Centring:
    """Return the replicas in `source`, which is the job's own folder or its companion's."""
    coefficients, measured = job.coefficients, job.coefficients.measurements
    predict = coefficients.theories.predictions(measured.datasets, SimuLoader().check_pdf(source))
    fit, sm = StoredFit(source), predict(coefficients.origin[None])[1:]
    data = measured.draw(fit.replica_numbers).data.mean(axis=0)
    return Centring(coefficients, sm, fit.replicas.to_numpy(), data, scaled_deviations([sm]))


def add_centring(job: Job) -> None:
    """Write the shift of a delivered job's bounds, if it needs one and has none yet."""
    folder, fit = job.folder, StoredFit(job.folder)
    if fit.lacks_centring:
        derived.discard(folder, *layout.DERIVED)
        shifts = {"parameter": fit.replicas.columns, "shift": centring_of(job, folder).shift()}
        derived.write(pd.DataFrame(shifts), folder, layout.CENTRING)
