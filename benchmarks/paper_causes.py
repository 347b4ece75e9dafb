"""Looks for the causes of the differences from arXiv:2201.07240, in the fits that paper.py made.

    python benchmarks/paper_causes.py DATA

It trains nothing. docs/validation.md discusses the tables.
"""

import sys

import numpy as np
import pandas as pd
from paper import DATA_FOLDERS, PUBLISHED, SM_FITS, Fits, from_command_line, print_tables

GLOBAL_PDF, OFFICIAL_TABLES = "lhapdf/nnpdf40-like", "theories/theory_200"
SEAQUEST = {
    "dataset": "DYE906_Z0_120GEV_DW_PDXSECRATIO",
    "variant": "legacy",
    "cfac": ["ACC", "QCD"],
}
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


def seaquest_table(fits: Fits) -> pd.DataFrame:
    """Weights exp(−χ²/2) add its six points to a finished fit. They use NNPDF's own tables."""
    from validphys_simu.api import API
    from validphys_simu.loader import SimuLoader
    from validphys_simu.predictions import sm_predictions_of

    inputs = {"dataset_input": SEAQUEST, "theoryid": 200, "use_cuts": "nocuts"}
    dataset, covariance = API.dataset(**inputs), API.covmat_from_systematics(**inputs)
    pdf = SimuLoader().check_pdf(fits.output / "wy_hllhc")
    measured = dataset.load_commondata().central_values.to_numpy()
    residuals = sm_predictions_of(dataset, pdf)[1:] - measured
    chi2 = (residuals * np.linalg.solve(covariance, residuals.T).T).sum(axis=1)
    replicas, rows = fits.replicas("wy_hllhc") / 1e-5, {}
    for label, weights in {"without": np.ones(len(chi2)), "with": np.exp(-chi2 / 2)}.items():
        rows[label] = {
            f"{name} / 1e-05": f"{np.average(values, weights=weights):.1f} ± "
            f"{np.sqrt(np.cov(values, aweights=weights)):.1f}"
            for name, values in replicas.items()
        } | {
            "its χ²/N": f"{np.average(chi2, weights=weights) / len(measured):.1f}",
            "effective replicas": f"{weights.sum() ** 2 / (weights**2).sum():.0f}",
        }
    return pd.DataFrame(rows).T


TABLES = {
    "Mean ± σ at fixed PDF, by the PDF that each replica of the data is given": fixed_pdf_table,
    "wy_hllhc, reweighted with SeaQuest's measurement of the antiquarks' ratio": seaquest_table,
}

if __name__ == "__main__":
    all_fits = from_command_line(__doc__, (*DATA_FOLDERS, GLOBAL_PDF, OFFICIAL_TABLES))
    if not all((all_fits.output / f"{study}_fixed_pdf/postfit").is_dir() for study in SM_FITS):
        sys.exit(f"{all_fits.output} lacks some fits. Run benchmarks/paper.py first.")
    link = all_fits.output / "share" / OFFICIAL_TABLES
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(all_fits.data / OFFICIAL_TABLES)
    print_tables(all_fits, TABLES)
