"""Summarises finished fits of the cards `global` and `top`, for docs/grids.md and docs/top.md.

python benchmarks/global_fits.py pdfs GLOBAL_FIT REFERENCE_SET
python benchmarks/global_fits.py top TOP_FIT [GLOBAL_FIT]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from validphys.core import PDF

import n3fit_simu
from validphys_simu.actions.luminosity import lumigrid1d
from validphys_simu.data.loader import SimuLoader
from validphys_simu.results.stored_fit import StoredFit
from validphys_simu.theory.flavours import GLUON
from validphys_simu.theory.settings import Q0, TOP_MASS

PARTONS = {"g": GLUON, "u": 2, "d": 1, "s": 3, "c": 4, "ubar": -2, "dbar": -1, "sbar": -3}
X = np.geomspace(1e-3, 0.5, 40)
LARGE_X = np.linspace(0.05, 0.5, 10)


def members(pdf: PDF, pids: list[int], x: np.ndarray, q: float) -> np.ndarray:
    """Return x·f as (member, parton, x)."""
    return pdf.load().grid_values(np.array(pids), x, np.array([q]))[..., 0]


def print_chi2(fit: str) -> None:
    values = [summary["chi2"] for summary in StoredFit(Path(fit)).replica_summaries]
    print(f"{len(values)} replicas have a mean χ²/N of {np.mean(values):.3f}.")


def print_pulls(fit: str, reference: str) -> None:
    """Print the distance of the fit's mean from the reference, in the fit's own σ."""
    print_chi2(fit)
    ours, theirs = map(SimuLoader().check_pdf, (fit, reference))
    for q in (Q0, 100.0):
        values, central = (members(pdf, [*PARTONS.values()], X, q) for pdf in (ours, theirs))
        pulls = (values[1:].mean(axis=0) - central[0]) / values[1:].std(axis=0, ddof=1)
        table = {"largest pull": abs(pulls).max(axis=1), "at x": X[abs(pulls).argmax(axis=1)]}
        table["share within 2σ"] = (abs(pulls) < 2).mean(axis=1)
        print(f"Q = {q:g} GeV\n{pd.DataFrame(table, list(PARTONS)).round(3)}")


def print_top(fit: str, *others: str) -> None:
    """Print bounds, the largest ρ(c, g) at the top mass, and the gg luminosity at 13 TeV."""
    print_chi2(fit)
    loaded, loader = n3fit_simu.load_fit(fit), SimuLoader()
    fixed, interval = loaded.fixed_pdf, ["low95", "high95"]
    table = loaded.bounds[interval].join(fixed.bounds[interval], suffixes=("", " fixed"))
    gluon = members(loader.check_pdf(fit), [GLUON], LARGE_X, TOP_MASS)[1:, 0]
    rho = np.corrcoef(loaded.replicas[table.index].T, gluon.T)[: len(table), len(table) :]
    largest = abs(rho).argmax(axis=1)
    table = table.assign(rho=rho[range(len(rho)), largest], at_x=LARGE_X[largest])
    print(table.join(loaded.broadening).to_string(float_format="{:.3g}".format))

    rows, norm = {}, None
    for name in (str(fixed.folder), fit, *others):
        pdf = loader.check_pdf(name)
        grid = lumigrid1d(pdf, "gg", 13e3, nbins_m=6, mxmin=500, mxmax=3e3, scale="linear")
        central, error = grid.grid_values.central_value(), grid.grid_values.std_error()
        norm = central if norm is None else norm
        rows[pdf.name] = [
            f"{c:.3f} ± {e:.3f}" for c, e in zip(central / norm, error / norm, strict=True)
        ]
    print(pd.DataFrame(rows, [f"{mass:.0f} GeV" for mass in grid.m]).T.to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for word, command, count in (("pdfs", print_pulls, 2), ("top", print_top, "+")):
        subparser = commands.add_parser(word)
        subparser.add_argument("names", nargs=count)
        subparser.set_defaults(command=command)
    arguments = parser.parse_args()
    arguments.command(*arguments.names)
