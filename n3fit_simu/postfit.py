"""The host's postfit, and how many replicas it would accept."""

import itertools
import json
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from validphys import fitveto
from validphys.fitdata import load_fitinfo

from n3fit_simu.folders import replica_folder, summary_file
from validphys_simu.errors import SimuError
from validphys_simu.theory import couplings


def vetoes(folder: Path, replicas: Sequence[int]) -> Counter[str]:
    """How many of these replicas postfit would reject, by the first reason for each."""
    summaries = [json.loads(summary_file(folder, number).read_text()) for number in replicas]
    passes = _verdicts(folder, replicas)
    return Counter(
        summary.get("simu", {}).get("veto") or next(t for t, ok in passes.items() if not ok[index])
        for index, summary in enumerate(summaries)
        if not passes["Total"][index]
    )


def passing(folder: Path, replicas: Sequence[int]) -> list[int]:
    """Return those of these replicas that postfit would not reject."""
    return list(itertools.compress(replicas, _verdicts(folder, replicas)["Total"]))


def _verdicts(folder: Path, replicas: Sequence[int]) -> dict[str, Sequence[bool]]:
    infos = [load_fitinfo(replica_folder(folder, number), folder.name) for number in replicas]
    thresholds = (
        fitveto.NSIGMA_DISCARD_CHI2,
        fitveto.NSIGMA_DISCARD_ARCLENGTH,
        fitveto.INTEG_THRESHOLD,
    )
    return fitveto.determine_vetoes(infos, *thresholds)


def run_postfit(folder: Path, n_replicas: int) -> None:
    """In a process of its own, as it takes over the root logger and LHAPDF's search path."""
    for interrupted in folder.glob("postfit_work_deleteme_*"):
        shutil.rmtree(interrupted)
    script = "from validphys.scripts.postfit import main; main()"
    command = [sys.executable, "-P", "-c", script, str(n_replicas), str(folder)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SimuError(f"postfit failed on {folder}:\n{done.stderr}")
    info = folder / "postfit" / folder.name / f"{folder.name}.info"
    if couplings.has_own_couplings(info):
        members = [info.with_name(f"{folder.name}_{n:04d}.dat") for n in range(1, n_replicas + 1)]
        couplings.write_mean_coupling(info, members, f"the set's {n_replicas} replicas")
