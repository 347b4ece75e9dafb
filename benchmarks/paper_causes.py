"""Looks for the causes of the differences from arXiv:2201.07240, in the fits that paper.py made.

    python benchmarks/paper_causes.py DATA

It takes the options of paper.py, trains nothing, and also needs DATA/lhapdf/nnpdf40-like.
"""

import json
import sys

import numpy as np
import pandas as pd
from paper import PUBLISHED, SM_FITS, Fits, from_command_line, print_tables

GLOBAL_PDF = "lhapdf/nnpdf40-like"
HLLHC, EARLY_EPOCH = "wy_hllhc", "1000"


def summarised(samples: dict[str, pd.DataFrame], study: str, published: str) -> dict[tuple, dict]:
    """Return a row of mean ± σ for each parameter, ending with the paper's."""
    rows = {}
    for row in (row for row in PUBLISHED if row.study == study):
        values = {label: frame[row.parameter] / row.unit for label, frame in samples.items()}
        cells = {label: f"{own.mean():.1f} ± {own.std():.1f}" for label, own in values.items()}
        ends = getattr(row, published)
        cells["paper"] = f"{np.mean(ends):.1f} ± {np.ptp(ends) / 4:.1f}"
        rows[study, f"{row.parameter} / {row.unit:.0e}"] = cells
    return rows


def fixed_pdf_optima(fits: Fits, study: str) -> dict[str, pd.DataFrame]:
    """Solve for the same pseudodata, all of it, at several PDFs."""
    from n3fit_simu.commands.job import of_fit
    from validphys_simu.data.loader import SimuLoader

    folder = fits.output / f"{study}_fixed_pdf"
    coefficients = of_fit(folder).coefficients
    measured = coefficients.measurements
    draws = measured.draw(fits.stored(folder.name).replica_numbers)
    own, other = (
        coefficients.theories.predictions(measured.datasets, SimuLoader().check_pdf(pdf))
        for pdf in (folder, fits.data / GLOBAL_PDF)
    )
    members = np.arange(1, len(draws.numbers) + 1)
    choices = {
        "PDF that saw the noise": own.of_members(members),
        "another replica's": own.of_members(np.roll(members, 1)),
        "mean PDF": own.of_members(0 * members),
        "NNPDF4.0-like": other.of_members(0 * members),
    }
    rest = (draws.data, measured.fitted_split, coefficients.prior_centres(draws))
    return {
        label: pd.DataFrame(coefficients.optima(sm, *rest), columns=coefficients.priors.names)
        for label, sm in choices.items()
    }


def fixed_pdf_table(fits: Fits) -> pd.DataFrame:
    rows = {}
    for study in filter(SM_FITS.__contains__, fits.studies):
        rows |= summarised(fixed_pdf_optima(fits, study), study, "fixed")
    return pd.DataFrame(rows).T


def hllhc_table(fits: Fits) -> pd.DataFrame:
    if HLLHC not in fits.studies:
        return pd.DataFrame()
    recipe, default = fits.stored(f"{HLLHC}_gradient"), fits.stored(HLLHC)
    logs = [json.loads((folder / "chi2exps.log").read_text()) for folder in recipe.replica_folders]
    early = np.array([log[EARLY_EPOCH]["training_chi2s"]["total"] for log in logs])
    is_quick = early < np.median(early)
    samples = {
        "recipe": recipe.replicas,
        f"its half with the lower χ² at epoch {EARLY_EPOCH}": recipe.replicas[is_quick],
        "its other half": recipe.replicas[~is_quick],
        "default": default.centred_replicas,
        "posterior": default.posterior,
    }
    return pd.DataFrame(summarised(samples, HLLHC, "simultaneous"))


TABLES = {
    "Mean ± σ at fixed PDF, by the PDF that each replica of the data is given": fixed_pdf_table,
    f"Mean ± σ in {HLLHC}, by how it is fitted": hllhc_table,
}

if __name__ == "__main__":
    all_fits = from_command_line(__doc__)
    needed = [f"{study}_fixed_pdf" for study in SM_FITS if study in all_fits.studies]
    if lacking := [name for name in needed if not (all_fits.output / name / "postfit").is_dir()]:
        sys.exit(f"{all_fits.output} lacks {', '.join(lacking)}. Run benchmarks/paper.py first.")
    print_tables(all_fits, TABLES)
