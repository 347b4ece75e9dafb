"""The layout of a fit folder."""

from collections.abc import Iterable
from pathlib import Path

from validphys_simu.errors import MissingResource

# The fits that a fit may hold inside its folder.
COMPANIONS = ("blind", "fixed_pdf")


def companion_folder(fit_folder: Path, label: str) -> Path:
    return fit_folder / f"{fit_folder.name}_{label}"


def replica_folder(fit_folder: Path, number: int) -> Path:
    return fit_folder / "nnfit" / f"replica_{number}"


def summary_file(fit_folder: Path, number: int) -> Path:
    return replica_folder(fit_folder, number) / f"{fit_folder.name}.json"


def finished_replicas(fit_folder: Path) -> list[int]:
    summaries = fit_folder.glob(f"nnfit/replica_*/{fit_folder.name}.json")
    return sorted(map(_number, summaries))


def unfinished(fit_folder: Path, numbers: Iterable[int]) -> list[int]:
    return [number for number in numbers if not summary_file(fit_folder, number).exists()]


def weight_files(fit_folder: Path) -> dict[int, Path]:
    """By replica, under whichever name n3fit or SIMUnet saved them."""
    files = sorted(fit_folder.glob("nnfit/replica_*/*.h5"))
    if not files:
        raise MissingResource(
            f"'load_weights_from_fit': {fit_folder} has no saved weights. Fit it with "
            "'save: weights.h5', or freeze its PDF with 'frozen_pdf'."
        )
    return {_number(path): path for path in files}


def _number(file: Path) -> int:
    return int(file.parent.name.removeprefix("replica_"))
