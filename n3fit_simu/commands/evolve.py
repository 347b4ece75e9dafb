"""Decides which of a fit's replicas to evolve into LHAPDF grids, and with which theories."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from n3fit_simu.commands import official_evolution, postfit
from n3fit_simu.commands.theory_shares import TheoryID, interpolated_theories, replica_shares
from validphys_simu import theory
from validphys_simu.data.loader import DownloadingLoader, SimuLoader
from validphys_simu.io import layout
from validphys_simu.io.errors import InputError
from validphys_simu.io.layout import finished_replicas, summary_file
from validphys_simu.results import provenance
from validphys_simu.results.fingerprint import notice_of_changes
from validphys_simu.results.renaming import adopt_name
from validphys_simu.results.stored_fit import StoredFit
from validphys_simu.runcard import FitCard, read_stored_card
from validphys_simu.theory import couplings
from validphys_simu.theory.set_files import set_file
from validphys_simu.theory.settings import alphas_of

log = logging.getLogger(__name__)


def evolve_stored(fit: str | Path) -> None:
    """`simufit evolve`, for a fit that may have been renamed, or whose inputs may have changed."""
    folder = SimuLoader().check_fit(fit).path
    if notice := notice_of_changes(folder):
        log.warning(notice)
    with provenance.lock(folder):
        adopt_name(folder)
        evolve(folder)


def evolve(folder: Path) -> None:
    """Give a grid to each replica that lacks one. Those of a frozen PDF came with theirs.

    With a parameter inside the tables, each replica is evolved at its own value of it.
    """
    card = read_stored_card(folder)
    grids = {n: summary_file(folder, n).with_suffix(".dat") for n in finished_replicas(folder)}
    if not grids:
        raise InputError(f"{folder} has no fitted replica. Run `simufit fit` first.")
    info = layout.info_file(folder)
    if in_tables := interpolated_theories(card):
        _evolve_at_own_values(card, list(grids.values()), info)
    else:
        _evolve_alike(card, folder, list(grids.values()), info)
    # A frozen set may have come from a fit of αs.
    if in_tables or couplings.has_own_couplings(info):
        passing = [grids[number] for number in postfit.passing(folder, list(grids))]
        members = passing or list(grids.values())
        which = f"{len(members)} fitted replicas, of which postfit may have kept only some"
        couplings.write_mean_coupling(info, members, which)


def require_evolution(card: FitCard) -> None:
    """Stop before the fit, and not after it, if it cannot be evolved here."""
    theoryid = card.theoryid
    if theories := interpolated_theories(card):
        if not _are_builtin(theories):
            official_evolution.require_operators(theories)
    elif not (frozen_info(card) or theory.is_builtin(theoryid)):
        official_evolution.require_operators([theoryid])


def frozen_info(card: FitCard) -> Path | None:
    """The LHAPDF info file of the PDFs that the card freezes, if those are already evolved."""
    if name := card.frozen_pdf:
        return DownloadingLoader().check_pdf(name).infopath
    if card.fixed_pdf_fit and (name := card.load_weights_from_fit):
        loaded = StoredFit(DownloadingLoader().check_fit(name).path)
        info = layout.info_file(loaded.folder, loaded.name_when_run)
        return info if info.exists() else None
    return None


def _evolve_alike(card: FitCard, folder: Path, grids: Sequence[Path], info: Path) -> None:
    """Evolve all replicas with the card's own theory."""
    missing, theoryid = [grid for grid in grids if not grid.exists()], card.theoryid
    if not missing and (frozen := frozen_info(card)):
        text = re.sub(r"(?m)^NumMembers:.*$", "NumMembers: REPLACE_NREP", frozen.read_text())
        with set_file(info) as draft:
            draft.write_text(text)
    elif theory.is_builtin(theoryid):
        theory.evolve_fit(folder, theoryid)
    elif missing := missing or _for_lost_info(grids, info):
        official_evolution.evolve_in_shares({theoryid: np.ones(len(missing))}, missing, info)


def _evolve_at_own_values(card: FitCard, grids: Sequence[Path], info: Path) -> None:
    """Evolve each replica with the theories in the shares that its tables had."""
    # A grid that states no αs is evolven3fit's, which knows only the card's own theory.
    missing = [grid for grid in grids if not (grid.exists() and couplings.read_coupling(grid))]
    if replaced := sum(grid.exists() for grid in missing):
        log.warning(
            f"{replaced} grids were not evolved at their replicas' own values, and are replaced. "
            "A set that postfit has made from them is stale until postfit runs again."
        )
    if not (missing := missing or _for_lost_info(grids, info)):
        return
    shares = replica_shares(card, missing)
    if _are_builtin(list(shares)):
        alphas = np.array([alphas_of(str(name)) for name in shares]) @ list(shares.values())
        theory.evolve_replicas(dict(zip(missing, alphas.tolist(), strict=True)), info)
    else:
        official_evolution.evolve_in_shares(shares, missing, info)


def _for_lost_info(grids: Sequence[Path], info: Path) -> list[Path]:
    """Return a grid to evolve again if the info file, which comes with the grids, is missing."""
    return [] if info.exists() else [grids[0]]


def _are_builtin(theories: Sequence[TheoryID]) -> bool:
    """Tell whether the theories are built-in or official, and refuse a mixture."""
    kinds = set(map(theory.is_builtin, theories))
    if len(kinds) > 1:
        raise InputError(
            f"The tables are interpolated between built-in and official theories ({theories}), "
            "whose evolutions cannot be combined. List theories of one kind in 'simu_parameters'."
        )
    return kinds.pop()
