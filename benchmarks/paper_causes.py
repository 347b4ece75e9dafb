"""Looks for the causes of the differences from arXiv:2201.07240, in the fits that paper.py made.

    python benchmarks/paper_causes.py DATA

It makes two more fits, and resumes as paper.py does. docs/validation.md discusses the tables.
"""

import contextlib
import json
import sys

import numpy as np
import pandas as pd
from paper import CARDS, DATA_FOLDERS, PUBLISHED, SM_FITS, Fits, from_command_line, print_tables

GLOBAL_PDF = "lhapdf/nnpdf40-like"
HLLHC, EARLY_EPOCH = "wy_hllhc", "1000"
N_PAIRINGS = 10


def fixed_pdf_optima(fits: Fits, study: str) -> dict[str, pd.DataFrame]:
    """The fixed-PDF fit's own pseudodata and splits, solved again at other PDFs."""
    from n3fit_simu.steps import provide
    from validphys_simu.loader import SimuLoader

    folder = fits.output / f"{study}_fixed_pdf"
    coefficients = provide("simu_coefficients", folder / "filter.yml", folder, [1])
    measurements, names = coefficients.measurements, coefficients.priors.names
    draws = measurements.draw(list(fits.replicas(folder.name).index))
    split, members = measurements.chi2.split(draws.masks), np.arange(1, len(draws.numbers) + 1)
    own, other = (
        coefficients.theories.predictions(measurements.datasets, SimuLoader().check_pdf(pdf))
        for pdf in (folder, fits.data / GLOBAL_PDF)
    )
    choices = {
        "own PDF": [own.of_members(members)],
        "another replica's": [own.of_members(np.roll(members, k + 1)) for k in range(N_PAIRINGS)],
        "mean PDF": [own.of_members(0 * members)],
        "NNPDF4.0-like": [other.of_members(0 * members)],
    }
    return {
        label: pd.DataFrame(
            np.vstack([coefficients.optima(sm, draws, split) for sm in each]), columns=names
        )
        for label, each in choices.items()
    }


def fixed_pdf_table(fits: Fits) -> pd.DataFrame:
    optima = {study: fixed_pdf_optima(fits, study) for study in SM_FITS}
    rows = {}
    for row in PUBLISHED:
        samples = optima[row.study] | {"simultaneous": fits.replicas(row.study)}
        values = {label: frame[row.parameter] / row.unit for label, frame in samples.items()}
        cells = {label: f"{v.mean():.1f} ± {v.std():.2f}" for label, v in values.items()}
        broadening = values["simultaneous"].std() / values["another replica's"].std() - 1
        rows[row.study, f"{row.parameter} / {row.unit:.0e}"] = cells | {
            "broadening from another's": f"{broadening:.0%}",
            "paper, fixed": f"{np.mean(row.fixed):.1f} ± {np.ptp(row.fixed) / 4:.2f}",
        }
    return pd.DataFrame(rows).T


def with_posterior(fits: Fits):
    from n3fit_simu.run import run

    with contextlib.redirect_stdout(sys.stderr):
        run(CARDS / f"{HLLHC}.yml", fits.output / HLLHC, fits.n_replicas, with_posterior=True)
    return fits.stored(HLLHC)


def started_from(fits: Fits, sm_fit: str) -> pd.DataFrame:
    from n3fit_simu.run import deliver_variant

    card = fits.stored(HLLHC).card | {"load_weights_from_fit": str(fits.output / sm_fit)}
    # Fewer, so that the spare replicas have weights too.
    n_replicas = round(0.8 * fits.n_replicas)
    return fits.stored(deliver_variant(card, fits.output / HLLHC, "started", n_replicas)).replicas


def hllhc_table(fits: Fits) -> pd.DataFrame:
    fit = with_posterior(fits)
    replicas = fit.replicas
    logs = [json.loads((folder / "chi2exps.log").read_text()) for folder in fit.replica_folders]
    early = np.array([log[EARLY_EPOCH]["training_chi2s"]["total"] for log in logs])
    is_quick = early < np.median(early)
    samples = {
        "replicas": replicas,
        f"their half with the lower χ² at epoch {EARLY_EPOCH}": replicas[is_quick],
        "their other half": replicas[~is_quick],
        "started from the PDFs of sm_lhc": started_from(fits, "sm_lhc"),
        "posterior": fit.posterior,
    }
    columns = {}
    for row in (row for row in PUBLISHED if row.study == HLLHC):
        values = {label: frame[row.parameter] / row.unit for label, frame in samples.items()}
        cells = {label: f"{v.mean():.1f} ± {v.std():.1f}" for label, v in values.items()}
        paper = f"{np.mean(row.simultaneous):.1f} ± {np.ptp(row.simultaneous) / 4:.1f}"
        columns[f"{row.parameter} / {row.unit:.0e}"] = cells | {"paper": paper}
    return pd.DataFrame(columns)


TABLES = {
    "Mean ± σ at fixed PDF, by the PDF that each replica of the data is given": fixed_pdf_table,
    f"Mean ± σ in {HLLHC}, by how it is fitted": hllhc_table,
}

if __name__ == "__main__":
    all_fits = from_command_line(__doc__, (*DATA_FOLDERS, GLOBAL_PDF))
    if not all((all_fits.output / f"{study}_fixed_pdf/postfit").is_dir() for study in SM_FITS):
        sys.exit(f"{all_fits.output} lacks some fits. Run benchmarks/paper.py first.")
    print_tables(all_fits, TABLES)
