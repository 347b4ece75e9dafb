"""The layout of a fit's folder, which is nnpdf's with a few more files."""

from collections.abc import Iterable, Sequence
from pathlib import Path

CARD, CARD_DIGEST, RECORD = "filter.yml", "md5", "simu.json"
TABLE_DIGESTS = "md5fk"
FITTED, ACCEPTED, KFACTORS = "nnfit", "postfit", "kfactors"
BOUNDS, BROADENING, POSTERIOR = "bounds.csv", "broadening.csv", "posterior.csv"
INDIVIDUAL, SCANS, DATASETS = "individual.csv", "chi2_scans.csv", "chi2_datasets.csv"
VALIDITY, EXCLUSION, CENTRING = "validity.csv", "exclusion.csv", "centring.csv"
CHAINS = "posterior_chains.npz"
REPORT = "report"
REPORT_PAGE = f"{REPORT}/index.html"
# In each replica's folder: ours and SIMUnet's file, then that of SIMUnet's earlier release.
COEFFICIENTS = ("bsm_fac.csv", "simuweight.json")
# These follow from the accepted replicas, and must not outlive them.
DERIVED = (
    BOUNDS,
    BROADENING,
    POSTERIOR,
    INDIVIDUAL,
    SCANS,
    DATASETS,
    VALIDITY,
    EXCLUSION,
    CENTRING,
    REPORT_PAGE,
)
# All that the commands write into a fit's folder, or over it.
WRITTEN = (
    *(CARD, CARD_DIGEST, RECORD, FITTED, ACCEPTED, KFACTORS, REPORT, *DERIVED[:-1]),
    *("filter", "input", TABLE_DIGESTS, "tables"),
)
# The fits that a fit may hold inside its folder.
BLIND, FIXED_PDF = COMPANIONS = ("blind", "fixed_pdf")


def companion_folder(fit_folder: Path, label: str) -> Path:
    return fit_folder / f"{fit_folder.name}_{label}"


def replica_folder(fit_folder: Path, number: int, stage: str = FITTED) -> Path:
    return fit_folder / stage / f"replica_{number}"


def replica_folders(fit_folder: Path, stage: str = FITTED) -> dict[int, Path]:
    """Return the folders of the fitted or the accepted replicas, by rising number."""
    found = {p.name.removeprefix("replica_"): p for p in fit_folder.glob(f"{stage}/replica_*")}
    return dict(sorted((int(k), path) for k, path in found.items() if k.isdecimal() and int(k)))


def summary_file(fit_folder: Path, number: int) -> Path:
    return replica_folder(fit_folder, number) / f"{fit_folder.name}.json"


def finished_replicas(fit_folder: Path) -> list[int]:
    return [n for n in replica_folders(fit_folder) if summary_file(fit_folder, n).exists()]


def unfinished(fit_folder: Path, numbers: Iterable[int]) -> list[int]:
    return [number for number in numbers if not summary_file(fit_folder, number).exists()]


def exportgrids(fit_folder: Path, stage: str = FITTED) -> list[Path]:
    """Return the replicas' PDFs at Q0, which keep the name that the fit had when it ran."""
    return sorted(fit_folder.glob(f"{stage}/replica_*/*.exportgrid"))


def weight_files(fit_folder: Path) -> dict[int, Path]:
    """Return each replica's saved weights, under whichever name n3fit or SIMUnet gave them."""
    folders = replica_folders(fit_folder).items()
    return {number: path for number, own in folders for path in sorted(own.glob("*.h5"))}


def info_file(fit_folder: Path, name: str | None = None) -> Path:
    """Return the LHAPDF metadata that evolution writes, and from which postfit makes the set's."""
    return fit_folder / FITTED / f"{name or fit_folder.name}.info"


def postfit_set(fit_folder: Path) -> Path | None:
    """Return the folder of a fit's LHAPDF set, which keeps its name if the fit is renamed."""
    infos = fit_folder.glob(f"{ACCEPTED}/*/*.info")
    own_first = sorted(infos, key=lambda info: info.stem != fit_folder.name)
    return own_first[0].parent if own_first else None


def checkpoint_folder(fit_folder: Path, batch: Sequence[int]) -> Path:
    return fit_folder / FITTED / f"checkpoint_{batch[0]}_{batch[-1]}_{len(batch)}"


def checkpoint_folders(fit_folder: Path) -> list[Path]:
    return sorted(fit_folder.glob(f"{FITTED}/checkpoint_*"))


def has_trained(fit_folder: Path) -> bool:
    """Tell whether the folder holds replicas of any name, or training that can be resumed."""
    results = ("*/replica_*/*.json", "*/replica_*/*.exportgrid", f"{FITTED}/checkpoint_*/model_*")
    return any(any(fit_folder.glob(pattern)) for pattern in results)
