"""`simufit setup` and `simufit fit`."""

import itertools
import logging
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from n3fit_simu import cluster, derived, postfit, provenance
from n3fit_simu.app import FitApp, SetupApp
from n3fit_simu.batches import usable_cores
from n3fit_simu.engines import choose_engine
from n3fit_simu.folders import unfinished, weight_files
from validphys_simu.check import require_ready
from validphys_simu.check.host_sections import require_hyperopt
from validphys_simu.errors import InputError
from validphys_simu.files import written_whole
from validphys_simu.fingerprint import take_fingerprint
from validphys_simu.loader import DownloadingLoader
from validphys_simu.record import write_record
from validphys_simu.runcard import read_fit_card, setting

log = logging.getLogger(__name__)


def set_up(card: Path, folder: Path) -> None:
    """What vp-setupfit does, but never over the replicas of another runcard."""
    if not re.fullmatch(r"[\w-]+", folder.name):
        raise InputError(
            f"'{folder.name}' cannot name a fit and its PDF set. "
            "Choose a folder with -o whose name has only letters, digits, _ and -."
        )
    provenance.require_own_folder(folder)
    # A bad runcard must leave no folder behind.
    summary = "" if (folder / "md5").exists() else require_ready(card)
    with provenance.lock(folder):
        if provenance.holds_work(folder):
            provenance.resume(card, folder)
            log.info(f"{folder} is already set up for this runcard.")
            return
        log.info(f"Setting up {folder}.\n{summary or require_ready(card)}")
        # The record is the first file written, and marks the folder as a fit. The digest is the
        # last, and marks a complete set-up.
        write_record(folder, derived={})
        derived.discard(folder, "md5", *derived.FILES)
        postfit.withdraw(folder)
        for begun in folder.glob("nnfit/checkpoint_*"):
            shutil.rmtree(begun)
        app = SetupApp()
        app.execute(card, folder)
        take_fingerprint(folder)
        app.environment.save_md5()


def fit(
    card: Path,
    folder: Path,
    replicas: Sequence[int],
    engine: str | None = None,
    hyperopt: int | None = None,
) -> None:
    """What n3fit does. Replicas that the folder already has are left as they are."""
    given = read_fit_card(card)
    engine, reasons = choose_engine(given, engine, bool(hyperopt))
    if hyperopt:
        require_hyperopt()
    if given.get("frozen_pdf") and max(replicas) > (members := available_replicas(given)):
        raise InputError(
            f"'frozen_pdf' in {card} has {members} replicas, so none for {max(replicas)}."
        )
    if reasons:
        log.warning(
            f"Using the host engine, which is much slower, because of {', '.join(reasons)}."
        )
    if engine == "host" and cluster.current.get():
        raise InputError(
            "The host engine cannot train on Dask workers. Remove --scheduler or 'simu_cluster', "
            "and submit a job array of `simufit fit`."
        )
    with provenance.claimed(card, folder):
        if hyperopt:
            FitApp().provide("performfit", card, folder, replicas, hyperopt)
        elif missing := unfinished(folder, replicas):
            if len(missing) < len(replicas):
                log.info(f"{len(replicas) - len(missing)} of these replicas are already fitted.")
            provide("performfit", card, folder, replicas, engine)
        else:
            log.info("These replicas are already fitted.")


def save_problem(card: Path, folder: Path, replicas: Sequence[int], target: Path) -> None:
    """The arrays that the batched engine would train on, for a machine without nnpdf."""
    given = read_fit_card(card)
    choose_engine(given, "batched")
    if given.get("fixed_pdf_fit") or target.exists():
        raise InputError(f"--save-problem needs a new folder, and no 'fixed_pdf_fit' in {card}.")
    with provenance.claimed(card, folder), written_whole(target) as draft:
        provide("simu_saved_problem", card, folder, replicas)(draft)


def provide(
    action: str, card: Path, folder: Path, replicas: Sequence[int], engine: str = "batched"
) -> Any:
    """The result of one of an engine's providers, for a fit that is set up."""
    from n3fit.backends import set_initial_state

    from n3fit_simu.batched import backend

    given = read_fit_card(card)
    cores, double = (
        usable_cores(setting(given, "maxcores")),
        bool(setting(given, "double_precision")),
    )
    dtype = "float64" if double else "float32"
    if engine == "host":
        backend.set_precision(dtype)
        set_initial_state(bool(setting(given, "debug")), None, cores, double)
    else:
        backend.configure(cores, dtype)
    module = "n3fit_simu.host_engine" if engine == "host" else "n3fit_simu.performfit"
    return FitApp("n3fit_simu.fit_providers", module).provide(action, card, folder, replicas)


def available_replicas(card: dict[str, Any]) -> int:
    """The highest replica that has a PDF to freeze or load."""
    if name := card.get("frozen_pdf"):
        pdf = DownloadingLoader().check_pdf(name)
        if pdf.error_type != "replicas" or len(pdf) < 2:
            raise InputError(
                f"'frozen_pdf': {name} has no Monte Carlo replicas. Name a set that has."
            )
        return len(pdf) - 1
    if name := setting(card, "load_weights_from_fit"):
        files = weight_files(DownloadingLoader().check_fit(name).path)
        return next(number for number in itertools.count() if number + 1 not in files)
    return sys.maxsize
