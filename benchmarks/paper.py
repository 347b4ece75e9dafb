"""Repeats the studies of arXiv:2201.07240, and prints their results beside the published ones.

    python benchmarks/paper.py DATA

docs/theory.md describes the folder DATA. Finished fits are kept, so the same command resumes.
"""

import argparse
import json
import multiprocessing
import os
import sys
from collections import Counter
from collections.abc import Callable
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
# Study → the SM fit whose PDFs its fixed-PDF fit loads. Their replicas have the same pseudodata,
# except those of CMS for C33, whose card has the electrons and muons at 13 TeV apart.
SM_FITS = {"wy_hllhc": "sm_hllhc", "w_lhc": "sm_lhc", "y_lhc": "sm_lhc", "c33_hllhc": "sm_hllhc"}
# Injection → the same fit without it.
INJECTIONS = {"inject_w": "w_lhc", "inject_wy": "wy_hllhc"}
FLAT_DIRECTION = "wy_lhc"


def use_offline_profile(data: Path, output: Path) -> None:
    share = output / "share"
    share.mkdir(parents=True, exist_ok=True)
    profile = {"nnpdf_share": str(share), "data_path": [str(data / f) for f in DATA_FOLDERS]}
    profile |= {f"{kind}_urls": [] for kind in SERVERS}
    (share / "nnprofile.yaml").write_text(json.dumps(profile))
    os.environ["NNPDF_PROFILE_PATH"] = str(share / "nnprofile.yaml")


def _deliver(card: Path, folder: Path, n_replicas: int) -> None:
    from n3fit_simu.cli import _configure_logging
    from n3fit_simu.run import deliver
    from validphys_simu.errors import SimuError

    _configure_logging(verbose=False)
    try:
        deliver(card, folder, n_replicas)
    except SimuError as error:
        sys.exit(str(error))


@dataclass(frozen=True)
class Fits:
    data: Path
    output: Path
    n_replicas: int

    def make_all(self) -> None:
        for study, sm_fit in SM_FITS.items():
            self.make(CARDS / f"{study}.yml")
            self.make(CARDS / f"{sm_fit}.yml")
            self.make(self.fixed_pdf_card(study))
        for study in (*INJECTIONS, FLAT_DIRECTION):
            self.make(CARDS / f"{study}.yml")

    def fixed_pdf_card(self, study: str) -> Path:
        text = (CARDS / f"{study}.yml").read_text() + "\nfixed_pdf_fit: true\n"
        text += f"load_weights_from_fit: {json.dumps(str(self.output / SM_FITS[study]))}\n"
        card = self.output / f"{study}_fixed_pdf.yml"
        card.write_text(text)
        return card

    def make(self, card: Path) -> None:
        """In a process of its own, which frees its memory and can be timed."""
        folder = self.output / card.stem
        members = list(folder.glob("postfit/replica_*/*.exportgrid"))
        if len(members) >= self.n_replicas and (folder / "filter.yml").read_text().startswith(
            card.read_text()
        ):
            return
        print(f"Fitting {card.stem}.", file=sys.stderr)
        before = os.times()
        process = multiprocessing.get_context("spawn").Process(
            target=_deliver, args=(card, folder, self.n_replicas)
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
        from validphys_simu.fits import StoredFit

        return StoredFit(self.output / name)

    def replicas(self, name: str) -> pd.DataFrame:
        """By their numbers before postfit, which mean the same noise and split in related fits."""
        fit = self.stored(name)
        numbers = [int(f.resolve().name.removeprefix("replica_")) for f in fit.replica_folders]
        return fit.replicas.set_axis(numbers)


def interval(ends: tuple[float, float]) -> str:
    return "[{:.1f}, {:.1f}]".format(*ends)


def broadening_error(simultaneous: pd.Series, fixed: pd.Series) -> float:
    """From a bootstrap that keeps the two fits of each replica together."""
    pairs = pd.concat([simultaneous, fixed], axis=1).to_numpy()
    resampled = np.random.default_rng(0).choice(pairs, (2000, len(pairs)))
    widths = np.nanstd(resampled, axis=1)
    return (widths[:, 0] / widths[:, 1]).std()


def bounds_table(fits: Fits) -> pd.DataFrame:
    """Replica intervals throughout, as in the paper."""
    from validphys_simu.inference.bounds import shift_and_broadening

    rows = {}
    for row in PUBLISHED:
        names = (row.study, f"{row.study}_fixed_pdf")
        bounds = [fits.stored(name).replica_bounds for name in names]
        change = shift_and_broadening(*bounds).set_index("parameter").loc[row.parameter]
        simultaneous, fixed = (
            b.set_index("parameter").loc[row.parameter, ["low95", "high95"]].to_numpy() / row.unit
            for b in bounds
        )
        error = broadening_error(*(fits.replicas(name)[row.parameter] for name in names))
        label = (row.study, f"{row.parameter} / {row.unit:.0e}")
        rows[*label, "here"] = (
            interval(fixed),
            interval(simultaneous),
            f"{change['shift'] / row.unit:+.1f}",
            f"{change['broadening95']:.0%} ± {error:.0%}",
            f"{np.ptp(fixed) / np.ptp(row.fixed):.2f}",
            f"{np.ptp(simultaneous) / np.ptp(row.simultaneous):.2f}",
        )
        rows[*label, "paper"] = (
            interval(row.fixed),
            interval(row.simultaneous),
            f"{row.shift:+.1f}",
            f"{row.broadening:.0%}",
            "",
            "",
        )
    columns = ["fixed PDF", "simultaneous", "shift", "broadening"]
    columns += ["fixed width / paper's", "simult. width / paper's"]
    return pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows), columns)


def flat_direction_table(fits: Fits) -> pd.DataFrame:
    rows = {}
    for study in (FLAT_DIRECTION, "wy_hllhc"):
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


def injection_table(fits: Fits) -> pd.DataFrame:
    """The data's own pull adds to an injection, so the change of each replica is the finer test."""
    rows = {}
    for study, plain in INJECTIONS.items():
        replicas = fits.replicas(study)
        changes = (replicas - fits.replicas(plain)).dropna()
        for name, injected in fits.stored(study).truth.items():
            mean, std, unit = replicas[name].mean(), replicas[name].std(), 1e-4
            rows[study, f"{name} / {unit:.0e}"] = {
                "injected": f"{injected / unit:.2f}",
                "fitted": f"{mean / unit:.2f} ± {std / unit:.2f}",
                "pull": f"{(mean - injected) / std:+.1f}",
                "change": f"{changes[name].mean() / unit:.2f} ± {changes[name].sem() / unit:.2f}",
            }
    return pd.DataFrame(rows).T


def luminosity_table(fits: Fits) -> pd.DataFrame:
    from validphys_simu.actions.luminosity import lumigrid1d
    from validphys_simu.loader import SimuLoader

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
        table.loc[
            name, ["replicas' χ²/N", "kept", "fitted", "retrained", "vetoed before postfit"]
        ] = (
            f"{chi2:.3f}",
            str(len(fits.stored(name).replica_folders)),
            str(len(notes)),
            str(sum(note.get("model", 0) > 0 for note in notes)),
            ", ".join(f"{count} {reason}" for reason, count in vetoes.most_common()),
        )
    table.loc["total"] = table[["wall min", "CPU min"]].sum()
    return table.round(1).fillna("")


TABLES = {
    "95% intervals, as the mean ± 2σ of the replicas": bounds_table,
    "W and Y. Paper: neutral currents leave a flat, anticorrelated direction, "
    "and charged currents lift it": flat_direction_table,
    "Injections. Paper: both are recovered": injection_table,
    "Uncertainty of the qq̄ luminosity at 14 TeV. Paper: about 70% growth at high mass": (
        luminosity_table
    ),
    "Cost. Paper: 3 CPU hours for each replica": cost_table,
}


def from_command_line(description: str, folders: tuple[str, ...] = DATA_FOLDERS) -> Fits:
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("data", metavar="DATA", type=Path, help=f"holds {', '.join(folders)}")
    parser.add_argument("-o", "--output", type=Path, default="paper_fits", help="for the fits")
    parser.add_argument("-n", "--replicas", type=int, default=100, help="of each fit")
    arguments = parser.parse_args()
    if missing := [folder for folder in folders if not (arguments.data / folder).is_dir()]:
        parser.error(f"{arguments.data} lacks {', '.join(missing)}. See docs/theory.md.")
    if arguments.replicas < 3:
        parser.error("The spreads need 3 replicas or more.")
    fits = Fits(arguments.data.resolve(), arguments.output.resolve(), arguments.replicas)
    use_offline_profile(fits.data, fits.output)
    return fits


def print_tables(fits: Fits, tables: dict[str, Callable[[Fits], pd.DataFrame]]) -> None:
    for title, table in tables.items():
        print(f"\n{title}.\n\n{table(fits).to_string()}")


if __name__ == "__main__":
    all_fits = from_command_line(__doc__)
    all_fits.make_all()
    print_tables(all_fits, TABLES)
