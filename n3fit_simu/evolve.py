"""Evolves a fit's replicas from the fitting scale into LHAPDF grids."""

import contextlib
import re
from pathlib import Path
from typing import Any

from evolven3fit.evolve import ExportGrid, evolve_exportgrids_into_lhapdf
from nnpdf_data.utils import quick_yaml_load
from validphys.loader import FallbackLoader, LoaderError

from n3fit_simu.folders import finished_replicas, summary_file
from validphys_simu import theory
from validphys_simu.errors import InputError, MissingResource
from validphys_simu.files import written_whole
from validphys_simu.loader import DownloadingLoader
from validphys_simu.runcard import read_stored_card, setting


def evolve(folder: Path) -> None:
    """Give a grid to each replica that lacks one. Those of a frozen PDF came with theirs."""
    card = read_stored_card(folder / "filter.yml")
    grids = [summary_file(folder, n).with_suffix(".dat") for n in finished_replicas(folder)]
    if not grids:
        raise InputError(f"{folder} has no fitted replica. Run `simufit fit` first.")
    missing = [grid for grid in grids if not grid.exists()]
    info, theoryid = folder / "nnfit" / f"{folder.name}.info", setting(card, "theoryid")
    if not missing and (frozen := frozen_info(card)):
        text = re.sub(r"(?m)^NumMembers:.*$", "NumMembers: REPLACE_NREP", frozen.read_text())
        with written_whole(info) as draft:
            draft.write_text(text)
    elif theory.is_builtin(theoryid):
        theory.evolve_fit(folder, theoryid)
    elif missing:
        inputs = [
            ExportGrid(**quick_yaml_load(grid.with_suffix(".exportgrid"))) for grid in missing
        ]
        # The host copies each grid into place, and a kill could leave half of one.
        with contextlib.ExitStack() as stack:
            *drafts, info_draft = (stack.enter_context(written_whole(p)) for p in [*missing, info])
            evolve_exportgrids_into_lhapdf(_operator(theoryid), inputs, drafts, info_draft)


def require_evolution(card: dict[str, Any]) -> None:
    """Stop before the fit, and not after it, if it cannot be evolved here."""
    theoryid = setting(card, "theoryid")
    if not (frozen_info(card) or theory.is_builtin(theoryid)):
        _operator(theoryid)


def frozen_info(card: dict[str, Any]) -> Path | None:
    """The LHAPDF info file of the PDFs that the card freezes, if those are already evolved."""
    if name := card.get("frozen_pdf"):
        return DownloadingLoader().check_pdf(name).infopath
    if card.get("fixed_pdf_fit") and (name := setting(card, "load_weights_from_fit")):
        return next(DownloadingLoader().check_fit(name).path.glob("nnfit/*.info"), None)
    return None


def _operator(theoryid: int) -> Path:
    number = DownloadingLoader().check_theoryID(theoryid).id
    try:
        return FallbackLoader().check_eko(number)
    except (LoaderError, OSError) as error:
        raise MissingResource(
            f"Theory {number} has no evolution operator here. Get it with `vp-get eko {number}`. "
            "`simufit setup` and `simufit fit` work without it."
        ) from error
