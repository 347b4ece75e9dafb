"""One card in one folder: `simufit setup`, `simufit fit`, and the inputs that later steps reuse."""

import itertools
import logging
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from n3fit_simu.commands import postfit
from n3fit_simu.fitting.cluster import Workers, connected
from n3fit_simu.fitting.engines import choose_engine
from n3fit_simu.plugin.setup_program import SetupApp
from n3fit_simu.plugin.start_up import start_backend
from validphys_simu.check import require_ready
from validphys_simu.check.host_sections import require_hyperopt
from validphys_simu.data.loader import DownloadingLoader
from validphys_simu.io import layout
from validphys_simu.io.errors import InputError
from validphys_simu.io.files import written_whole
from validphys_simu.results import derived, provenance
from validphys_simu.results.fingerprint import notice_of_changes, take_fingerprint
from validphys_simu.results.record import read_record, update_record, write_record
from validphys_simu.runcard import CardLike, FitCard, fit_folder, read_fit_card, read_stored_card

if TYPE_CHECKING:
    from n3fit_simu.fitting.replicas import BatchedFit
    from n3fit_simu.model.coefficients import Coefficients

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Job:
    card: FitCard
    folder: Path
    engine: str | None = None  # by default the batched one, if it supports the card
    workers: Workers | None = None

    def companion(self, label: str, keys: dict[str, Any]) -> Job:
        """Return the job of an edited card, whose folder lies inside this one's."""
        card = read_fit_card(keys, f"{self.card} ({label.replace('_', ' ')})")
        return replace(self, card=card, folder=layout.companion_folder(self.folder, label))

    def set_up(self) -> None:
        """Do what vp-setupfit does, but never over the replicas of another runcard."""
        card, folder = self.card, self.folder
        if not re.fullmatch(r"[\w-]+", folder.name):
            raise InputError(
                f"'{folder.name}' cannot name a fit and its PDF set. "
                "Choose a folder with -o whose name has only letters, digits, _ and -."
            )
        provenance.require_own_folder(folder)
        # A bad runcard must leave no folder behind.
        summary = "" if (folder / layout.CARD_DIGEST).exists() else require_ready(card)
        with provenance.lock(folder):
            if provenance.holds_work(folder):
                provenance.resume(card, folder)
                log.info(f"{folder} is already set up for this runcard.")
                return
            log.info(f"Setting up {folder}.\n{summary or require_ready(card)}")
            # The record is the first file written, and marks the folder as a fit. The digest is
            # the last, and marks a complete set-up.
            write_record(folder, derived={})
            derived.discard(folder, layout.CARD_DIGEST, *layout.DERIVED)
            postfit.withdraw(folder)
            for begun in layout.checkpoint_folders(folder):
                shutil.rmtree(begun)
            with written_whole(folder / layout.CARD) as draft:
                draft.write_bytes(card.stored)
            app = SetupApp(has_photon="fiatlux" in card.translated)
            app.execute(card, folder)
            take_fingerprint(folder)
            app.environment.save_md5()

    def set_up_part(self, name: str, keys: dict[str, Any], study: dict[str, Any]) -> Job:
        """Return a level-0 fit in a study's folder, to which each closure adds its own noise."""
        keys = keys | {"closuretest": keys["closuretest"] | {"fakenoise": False}}
        folder = self.folder / name
        if provenance.holds_work(folder) and read_record(folder).get("study") != study:
            raise InputError(
                f"{self.folder} holds a study with another -n, --truths or --vary, a scan of other "
                "values, or either of an earlier release. Choose another folder with -o."
            )
        part = replace(self, card=read_fit_card(keys, str(self.card)), folder=folder)
        part.set_up()
        update_record(folder, study=study)
        return part

    def fit(self, replicas: Sequence[int], hyperopt: int | None = None) -> None:
        """Do what n3fit does. Replicas that the folder already has are left as they are."""
        # Set-up does without this slow import.
        from n3fit_simu.plugin.programs import FitApp, provided

        card, folder = self.card, self.folder
        engine, reasons = choose_engine(card, self.engine, bool(hyperopt))
        if hyperopt:
            require_hyperopt()
        if card.frozen_pdf and max(replicas) > (members := self.available_replicas):
            raise InputError(
                f"'frozen_pdf' in {card} has {members} replicas, so none for {max(replicas)}."
            )
        if self._loaded_replicas and (lacking := set(replicas) - self._loaded_replicas):
            raise InputError(
                f"'load_weights_from_fit' in {card} has no weights for replica {min(lacking)}. "
                "Fit only the replicas that have some."
            )
        if reasons:
            log.warning(
                f"Using the host engine, which is much slower, because of {', '.join(reasons)}."
            )
        if engine == "host" and self.workers:
            raise InputError(
                "The host engine cannot train on Dask workers. Remove --scheduler or "
                "'simu_cluster', and submit a job array of `simufit fit`."
            )
        with provenance.claimed(card, folder):
            missing = layout.unfinished(folder, replicas)
            if hyperopt:
                FitApp().perform("performfit", card, folder, replicas, hyperopt=hyperopt)
                return
            if n_fitted := len(replicas) - len(missing):
                log.info(f"{n_fitted if missing else 'All'} of these replicas are already fitted.")
            if missing and engine == "host":
                start_backend(card, engine)
                from n3fit_simu.plugin.host_engine import performfit

                provided(performfit, card, folder, replicas)
            elif missing:
                self.batched.perform(replicas, self.workers)

    def save_problem(self, replicas: Sequence[int], target: Path) -> None:
        """Write the arrays that the batched engine would train on, for a machine without nnpdf."""
        choose_engine(self.card, "batched")
        if self.card.fixed_pdf_fit or target.exists():
            raise InputError(
                f"--save-problem needs a new folder, and no 'fixed_pdf_fit' in {self.card}."
            )
        with provenance.claimed(self.card, self.folder), written_whole(target) as draft:
            self.batched.save_problem(replicas, draft)

    @cached_property
    def batched(self) -> BatchedFit:
        """The inputs of the batched engine, which are resolved once the fit is set up."""
        start_backend(self.card)
        from n3fit_simu.plugin.fit_providers import simu_batched_fit
        from n3fit_simu.plugin.programs import provided

        # n3fit checks that the replica which it is given has weights to load.
        first = min(self._loaded_replicas, default=1)
        return provided(simu_batched_fit, self.card, self.folder, [first])

    @property
    def coefficients(self) -> Coefficients:
        return self.batched.builder.coefficients

    @property
    def available_replicas(self) -> int:
        """The highest replica that has a PDF to freeze or load."""
        if name := self.card.frozen_pdf:
            pdf = DownloadingLoader().check_pdf(name)
            if pdf.error_type != "replicas" or len(pdf) < 2:
                raise InputError(
                    f"'frozen_pdf': {name} has no Monte Carlo replicas. Name a set that has."
                )
            return len(pdf) - 1
        if loaded := self._loaded_replicas:
            return next(number for number in itertools.count() if number + 1 not in loaded)
        return sys.maxsize

    @cached_property
    def _loaded_replicas(self) -> set[int]:
        name = self.card.load_weights_from_fit
        return set(layout.weight_files(DownloadingLoader().check_fit(name).path) if name else ())


@contextmanager
def opened(
    given: CardLike,
    output: str | Path | None,
    engine: str | None = None,
    scheduler: str | None = None,
    trains: bool = True,
) -> Iterator[Job]:
    """Yield the job of a card. If it trains, it has the workers that the card or the user names."""
    card = read_fit_card(given)
    if not card.depends_on_pdfs:
        raise InputError(
            f"No dataset of {card} depends on the PDFs, so it has no replicas. Use `simufit run`."
        )
    folder = fit_folder(given, card, output)
    with connected(scheduler, card.simu_cluster if trains else None, folder) as workers:
        yield Job(card, folder, engine, workers)


def of_fit(folder: Path) -> Job:
    """Return the job of a finished fit, to read its inputs again."""
    if notice := notice_of_changes(folder):
        log.warning(notice)
    return Job(read_stored_card(folder), folder)
