"""The host's postfit, and how many replicas it would accept."""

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


def vetoes(folder: Path, replicas: Sequence[int]) -> Counter[str]:
    """How many of these replicas postfit would reject, by the first reason for each."""
    summaries = [json.loads(summary_file(folder, number).read_text()) for number in replicas]
    infos = [load_fitinfo(replica_folder(folder, number), folder.name) for number in replicas]
    thresholds = (
        fitveto.NSIGMA_DISCARD_CHI2,
        fitveto.NSIGMA_DISCARD_ARCLENGTH,
        fitveto.INTEG_THRESHOLD,
    )
    passes = fitveto.determine_vetoes(infos, *thresholds)
    return Counter(
        summary.get("simu", {}).get("veto") or next(t for t, ok in passes.items() if not ok[index])
        for index, summary in enumerate(summaries)
        if not passes["Total"][index]
    )


def run_postfit(folder: Path, n_replicas: int) -> None:
    """In a process of its own, as it takes over the root logger and LHAPDF's search path."""
    for interrupted in folder.glob("postfit_work_deleteme_*"):
        shutil.rmtree(interrupted)
    script = "from validphys.scripts.postfit import main; main()"
    command = [sys.executable, "-P", "-c", script, str(n_replicas), str(folder)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SimuError(f"postfit failed on {folder}:\n{done.stderr}")
