"""Repeats the studies of arXiv:2201.07240, and prints their results beside the published ones.

    python benchmarks/paper.py DATA

Each study is fitted with the paper's recipe, `simu_solver: gradient`, and with the default.
docs/theory.md describes the folder DATA. Finished fits are kept, so the same command resumes.
"""

import argparse
import json
import multiprocessing
import os
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

# nnpdf reads its profile on import, so the plugin is imported only after `use_offline_profile`.

CARDS = Path(__file__).resolve().parents[1] / "runcards" / "paper"
DATA_FOLDERS = ("commondata/yaml", "commondata/legacy", "theories/theory_200/cfactor")
SERVERS = ("fit", "hyperscan", "theory", "eko", "photon_qed", "lhapdf", "nnpdf_pdfs")


class Published(NamedTuple):
    """A row of the paper's tables. The intervals are at 95%."""

    study: str
    parameter: str
    unit: float
    fixed: tuple[float, float]
    simultaneous: tuple[float, float]
    shift: float
    broadening: float


PUBLISHED = (
    Published("w_lhc", "W", 1e-4, (-14.5, 7.6), (-13.9, 8.9), 1.0, 0.032),
    Published("y_lhc", "Y", 1e-4, (-23.5, 15.5), (-22.2, 18.0), 1.9, 0.031),
    Published("wy_hllhc", "W", 1e-5, (-2.0, 1.4), (-4.3, 3.4), -0.2, 1.26),
    Published("wy_hllhc", "Y", 1e-5, (-3.2, 8.1), (-3.1, 11.7), 1.9, 0.31),
    Published("c33_hllhc", "C33", 1e-3, (-11.9, 13.1), (-15.3, 14.0), -0.9, 0.17),
)
# Study → the SM fit whose PDFs its fixed-PDF fit loads. They have the same data, except that the
# card of C33 has CMS's electrons and muons at 13 TeV apart.
SM_FITS = {"wy_hllhc": "sm_hllhc", "w_lhc": "sm_lhc", "y_lhc": "sm_lhc", "c33_hllhc": "sm_hllhc"}
# Injection → the same fit without it.
INJECTIONS = {"inject_w": "w_lhc", "inject_wy": "wy_hllhc"}
FLAT_DIRECTION = "wy_lhc"
STUDIES = (*SM_FITS, *INJECTIONS, FLAT_DIRECTION)
# Method → the end of its fits' names, and what it adds to their cards.
METHODS = {"recipe": ("_gradient", "simu_solver: gradient\n"), "default": ("", "")}


def use_offline_profile(data: Path, output: Path, folders: Sequence[str] = DATA_FOLDERS) -> None:
    share = output / "share"
    share.mkdir(parents=True, exist_ok=True)
    profile = {"nnpdf_share": str(share), "data_path": [str(data / f) for f in folders]}
    profile |= {f"{kind}_urls": [] for kind in SERVERS}
    (share / "nnprofile.yaml").write_text(json.dumps(profile))
    os.environ["NNPDF_PROFILE_PATH"] = str(share / "nnprofile.yaml")


def _has_replicas(card: Path, folder: Path, n_replicas: int) -> bool:
    from validphys_simu.runcard import read_fit_card, read_stored_card

    enough = len(list(folder.glob("postfit/replica_*/*.exportgrid"))) >= n_replicas
    return enough and read_stored_card(folder).translated == read_fit_card(card).translated


def _deliver(card: Path, folder: Path, n_replicas: int, with_posterior: bool) -> None:
    from n3fit_simu.commands.centring import add_centring
    from n3fit_simu.commands.delivery import deliver
    from n3fit_simu.commands.job import Job
    from n3fit_simu.commands.sampling import add_posterior
    from n3fit_simu.commands.screen import show_log
    from validphys_simu.io.errors import SimuError
    from validphys_simu.runcard import read_fit_card

    show_log()
    job = Job(read_fit_card(card), folder)
    try:
        if not _has_replicas(card, folder, n_replicas):
            (folder / "posterior.csv").unlink(missing_ok=True)
            job.set_up()
            deliver(job, n_replicas)
        add_centring(job)
        if with_posterior and (problems := add_posterior(job, n_replicas)):
            sys.exit(" ".join(problems))
    except SimuError as error:
        sys.exit(str(error))


@dataclass(frozen=True)
class Fits:
    data: Path
    output: Path
    n_replicas: int
    studies: list[str]

    def make_all(self) -> None:
        for study in filter(SM_FITS.__contains__, self.studies):
            self.make(CARDS / f"{SM_FITS[study]}.yml")
            source = json.dumps(str(self.output / SM_FITS[study]))
            frozen = f"fixed_pdf_fit: true\nload_weights_from_fit: {source}\n"
            for suffix, keys in METHODS.values():
                self.make(self.card(study, suffix, keys), with_posterior=not suffix)
                # Only the posterior gives bounds beyond linear order.
                is_needed = not suffix and not self.stored(study).card.is_linear
                self.make(self.card(study, f"{suffix}_fixed_pdf", keys + frozen), is_needed)
        for study in self.studies:
            for name in filter(None, (study, INJECTIONS.get(study))):
                self.make(CARDS / f"{name}.yml")

    def card(self, study: str, suffix: str, keys: str) -> Path:
        if not keys:
            return CARDS / f"{study}.yml"
        card = self.output / f"{study}{suffix}.yml"
        card.write_text(f"base: paper/{study}\n{keys}")
        return card

    def make(self, card: Path, with_posterior: bool = False) -> None:
        """In a process of its own, which frees its memory and can be timed."""
        folder = self.output / card.stem
        lacks_posterior = with_posterior and not (folder / "posterior.csv").exists()
        is_fitted = _has_replicas(card, folder, self.n_replicas)
        if is_fitted and not (lacks_posterior or self.stored(card.stem).lacks_centring):
            return
        print(f"Fitting {card.stem}.", file=sys.stderr)
        before = os.times()
        process = multiprocessing.get_context("spawn").Process(
            target=_deliver, args=(card, folder, self.n_replicas, with_posterior)
        )
        process.start()
        try:
            process.join()
        finally:
            # After an interruption too, as the next run builds on this work.
            process.join()
            after = os.times()
            cpu = after.children_user + after.children_system
            cpu -= before.children_user + before.children_system
            with (self.output / "times.csv").open("a") as times:
                times.write(f"{card.stem},{after.elapsed - before.elapsed:.1f},{cpu:.1f}\n")
        if process.exitcode:
            sys.exit(f"{card.stem} failed. The other finished fits are kept in {self.output}.")

    def stored(self, name: str):
        from validphys_simu.results.stored_fit import StoredFit

        return StoredFit(self.output / name)

    def replicas(self, name: str) -> pd.DataFrame:
        """By their numbers before postfit, which mean the same noise and split in related fits."""
        fit = self.stored(name)
        return fit.centred_replicas.set_axis(fit.replica_numbers)


def interval(ends: tuple[float, float]) -> str:
    return "[{:.1f}, {:.1f}]".format(*ends)


def broadening_error(simultaneous: pd.Series, fixed: pd.Series) -> float:
    """From a bootstrap that keeps together the two fits with the same noise."""
    pairs = pd.concat([simultaneous, fixed.set_axis(fixed.index - 1)], axis=1).to_numpy()
    resampled = np.random.default_rng(0).choice(pairs, (2000, len(pairs)))
    widths = np.nanstd(resampled, axis=1)
    return (widths[:, 0] / widths[:, 1]).std()


def bounds_table(fits: Fits) -> pd.DataFrame:
    from validphys_simu.inference.bounds import shift_and_broadening

    rows = {}
    for row in (row for row in PUBLISHED if row.study in fits.studies):
        label = (row.study, f"{row.parameter} / {row.unit:.0e}")
        published = (interval(row.fixed), interval(row.simultaneous), f"{row.shift:+.1f}")
        rows[*label, "paper"] = (*published, f"{row.broadening:.0%}", "", "", "")
        for method, (suffix, _) in METHODS.items():
            names = (f"{row.study}{suffix}", f"{row.study}{suffix}_fixed_pdf")
            stored = list(map(fits.stored, names))
            bounds = [fit.bounds for fit in stored]
            change = shift_and_broadening(*bounds).set_index("parameter").loc[row.parameter]
            simultaneous, fixed = (
                b.set_index("parameter").loc[row.parameter, ["low95", "high95"]].to_numpy()
                / row.unit
                for b in bounds
            )
            error = broadening_error(*(fits.replicas(name)[row.parameter] for name in names))
            rows[*label, method] = (
                interval(fixed),
                interval(simultaneous),
                f"{change['shift'] / row.unit:+.1f}",
                f"{change['broadening95']:.0%}"
                + f" ± {error:.0%}" * (stored[0].method == "replicas"),
                f"{np.ptp(fixed) / np.ptp(row.fixed):.2f}",
                f"{np.ptp(simultaneous) / np.ptp(row.simultaneous):.2f}",
                str(len(stored[0].replicas)),
            )
    columns = ["fixed PDF", "simultaneous", "shift", "broadening"]
    columns += ["fixed width / paper's", "simult. width / paper's", "replicas"]
    return pd.DataFrame(rows, columns).T


def posterior_table(fits: Fits) -> pd.DataFrame:
    rows = {}
    for row in (row for row in PUBLISHED if row.study in fits.studies):
        fit = fits.stored(row.study)
        rows[row.study, f"{row.parameter} / {row.unit:.0e}"] = {
            method: "{:.2f} ± {:.2f}".format(
                *samples[row.parameter].agg(["mean", "std"]) / row.unit
            )
            for method, samples in (
                ("replicas", fit.centred_replicas),
                ("posterior", fit.posterior),
            )
        }
    return pd.DataFrame(rows).T


def flat_direction_table(fits: Fits) -> pd.DataFrame:
    rows = {}
    for study in filter(fits.studies.__contains__, (FLAT_DIRECTION, "wy_hllhc")):
        replicas = fits.replicas(study)
        variances, axes = np.linalg.eigh(replicas.cov())
        along_w, along_y = axes[:, 1] * np.sign(axes[0, 1])
        rows[study] = {
            "σ(W)": f"{replicas['W'].std():.1e}",
            "σ(Y)": f"{replicas['Y'].std():.1e}",
            "correlation": f"{replicas['W'].corr(replicas['Y']):+.3f}",
            "long axis": f"{along_w:.2f} W {along_y:+.2f} Y",
            "long / short": f"{np.sqrt(variances[1] / variances[0]):.1f}",
        }
    return pd.DataFrame(rows).T


def expected_change(fits: Fits, study: str) -> pd.Series:
    """By least squares, with the PDFs integrated out.

    K multiplies data that may already prefer some new physics, which adds a cross term.
    """
    from n3fit_simu.commands import fitted_points
    from n3fit_simu.commands.job import of_fit

    data = fitted_points.of_job(of_fit(fits.output / INJECTIONS[study])).data
    data, truth = data.at_points(data.relevant_points), fits.stored(study).truth
    injected = data.central * data.shift(truth.to_numpy()[None])[0] / data.sm
    weights = np.linalg.solve(data.covariance + data.pdf_covariance, data.shift.terms.T).T
    return pd.Series(np.linalg.solve(weights @ data.shift.terms.T, weights @ injected), truth.index)


def injection_table(fits: Fits) -> pd.DataFrame:
    """The data's own pull adds to an injection, so the change of each replica is the finer test."""
    rows = {}
    for study in filter(INJECTIONS.__contains__, fits.studies):
        replicas, expected = fits.replicas(study), expected_change(fits, study)
        # Without the centring, whose own noise the pairs do not share.
        after, before = (
            fits.replicas(n) - fits.stored(n).shift for n in (study, INJECTIONS[study])
        )
        changes = (after - before).dropna()
        for name, injected in fits.stored(study).truth.items():
            mean, std, unit = replicas[name].mean(), replicas[name].std(), 1e-4
            rows[study, f"{name} / {unit:.0e}"] = {
                "injected": f"{injected / unit:.2f}",
                "fitted": f"{mean / unit:.2f} ± {std / unit:.2f}",
                "pull": f"{(mean - injected) / std:+.1f}",
                "change": f"{changes[name].mean() / unit:.3f} ± {changes[name].sem() / unit:.3f}",
                "expected": f"{expected[name] / unit:.3f}",
                "pairs": len(changes),
            }
    return pd.DataFrame(rows).T


def luminosity_table(fits: Fits) -> pd.DataFrame:
    from validphys_simu.actions.luminosity import lumigrid1d
    from validphys_simu.data.loader import SimuLoader

    if "wy_hllhc" not in fits.studies:
        return pd.DataFrame()
    spreads = {}
    for study in ("sm_hllhc", "wy_hllhc"):
        pdf = SimuLoader().check_pdf(fits.output / study)
        grid = lumigrid1d(pdf, "qqbar", 14e3, nbins_m=6, mxmin=500, mxmax=3e3, scale="linear")
        spreads[study] = grid.grid_values.std_error() / grid.grid_values.central_value()
    spreads["growth"] = spreads["wy_hllhc"] / spreads["sm_hllhc"] - 1
    return pd.DataFrame(spreads, [f"{mass:.0f} GeV" for mass in grid.m]).T.map("{:.1%}".format)


def cost_table(fits: Fits) -> pd.DataFrame:
    """Of all the runs that went into these fits."""
    times = pd.read_csv(fits.output / "times.csv", names=["fit", "wall min", "CPU min"])
    table = times.groupby("fit", sort=False).sum() / 60
    for name in table.index:
        files = (fits.output / name).glob(f"nnfit/replica_*/{name}.json")
        notes = [json.loads(file.read_text())["simu"] for file in files]
        vetoes = Counter(note["veto"] for note in notes if note["veto"])
        chi2 = np.mean([summary["chi2"] for summary in fits.stored(name).replica_summaries])
        table.loc[name, ["replicas' χ²/N", "kept", "fitted", "vetoed before postfit"]] = (
            f"{chi2:.3f}",
            str(len(fits.stored(name).replica_folders)),
            str(len(notes)),
            ", ".join(f"{count} {reason}" for reason, count in vetoes.most_common()),
        )
    table.loc["total"] = table[["wall min", "CPU min"]].sum()
    return table.round(1).fillna("")


TABLES = {
    "95% intervals": bounds_table,
    "The default's replicas and posterior, as mean ± σ": posterior_table,
    "W and Y. Paper: neutral currents leave a flat, anticorrelated direction, "
    "and charged currents lift it": flat_direction_table,
    "Injections. Paper: both are recovered": injection_table,
    "Uncertainty of the qq̄ luminosity at 14 TeV. Paper: about 70% growth at high mass": (
        luminosity_table
    ),
    "Cost. Paper: 3 CPU hours for each replica": cost_table,
}


def from_command_line(purpose: str) -> Fits:
    parser = argparse.ArgumentParser(description=purpose.splitlines()[0])
    parser.add_argument("data", metavar="DATA", type=Path, help=f"holds {', '.join(DATA_FOLDERS)}")
    parser.add_argument("-o", "--output", type=Path, default="paper_fits", help="for the fits")
    parser.add_argument("-n", "--replicas", type=int, default=100, help="of each fit, at least")
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=STUDIES, help="these studies")
    arguments = parser.parse_args()
    if missing := [folder for folder in DATA_FOLDERS if not (arguments.data / folder).is_dir()]:
        parser.error(f"{arguments.data} lacks {', '.join(missing)}. See docs/theory.md.")
    if arguments.replicas < 3:
        parser.error("The spreads need 3 replicas or more.")
    folders = arguments.data.resolve(), arguments.output.resolve()
    use_offline_profile(*folders)
    return Fits(*folders, arguments.replicas, list(arguments.only))


def print_tables(fits: Fits, tables: dict) -> None:
    for title, table in tables.items():
        if not (rows := table(fits)).empty:
            print(f"\n{title}.\n\n{rows.to_string()}")


if __name__ == "__main__":
    all_fits = from_command_line(__doc__)
    all_fits.make_all()
    print_tables(all_fits, TABLES)
