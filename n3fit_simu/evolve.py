"""Evolves a fit's replicas from the fitting scale into LHAPDF grids."""

import contextlib
import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from eko import EKO
from ekobox.genpdf.export import dump_blocks, dump_info
from evolven3fit.evolve import ExportGrid, evolve_exportgrid, evolve_exportgrids_into_lhapdf
from n3fit.stopping import POS_BAD
from nnpdf_data.utils import quick_yaml_load
from validphys.loader import FallbackLoader, LoaderError

from n3fit_simu import postfit
from n3fit_simu.folders import finished_replicas, summary_file
from validphys_simu import theory
from validphys_simu.errors import InputError, MissingResource
from validphys_simu.files import written_whole
from validphys_simu.fits import read_coefficients, read_json
from validphys_simu.inference.interpolation import TableParameter, theory_shares
from validphys_simu.loader import DownloadingLoader
from validphys_simu.parameters import Parameter
from validphys_simu.runcard import parameters_of, read_stored_card, setting
from validphys_simu.theory import couplings
from validphys_simu.theory.settings import alphas_of

TheoryID = int | str


def evolve(folder: Path) -> None:
    """Give a grid to each replica that lacks one. Those of a frozen PDF came with theirs.

    With a parameter inside the tables, each replica is evolved at its own value of it.
    """
    card = read_stored_card(folder / "filter.yml")
    grids = {n: summary_file(folder, n).with_suffix(".dat") for n in finished_replicas(folder)}
    if not grids:
        raise InputError(f"{folder} has no fitted replica. Run `simufit fit` first.")
    info = folder / "nnfit" / f"{folder.name}.info"
    if in_tables := _interpolated_theories(card):
        _evolve_at_own_values(card, list(grids.values()), info)
    else:
        _evolve_alike(card, folder, list(grids.values()), info)
    # A frozen set may have come from a fit of αs.
    if in_tables or couplings.has_own_couplings(info):
        passing = [grids[number] for number in postfit.passing(folder, list(grids))]
        members = passing or list(grids.values())
        which = f"{len(members)} fitted replicas, of which postfit may have kept only some"
        couplings.write_mean_coupling(info, members, which)


def require_evolution(card: dict[str, Any]) -> None:
    """Stop before the fit, and not after it, if it cannot be evolved here."""
    theoryid = setting(card, "theoryid")
    if theories := _interpolated_theories(card):
        if not all(map(theory.is_builtin, theories)):
            _matching_operators(theories)
    elif not (frozen_info(card) or theory.is_builtin(theoryid)):
        _operator(theoryid)


def frozen_info(card: dict[str, Any]) -> Path | None:
    """The LHAPDF info file of the PDFs that the card freezes, if those are already evolved."""
    if name := card.get("frozen_pdf"):
        return DownloadingLoader().check_pdf(name).infopath
    if card.get("fixed_pdf_fit") and (name := setting(card, "load_weights_from_fit")):
        return next(DownloadingLoader().check_fit(name).path.glob("nnfit/*.info"), None)
    return None


def _evolve_alike(card: dict[str, Any], folder: Path, grids: Sequence[Path], info: Path) -> None:
    """Evolve all replicas with the card's own theory."""
    missing, theoryid = [grid for grid in grids if not grid.exists()], setting(card, "theoryid")
    if not missing and (frozen := frozen_info(card)):
        text = re.sub(r"(?m)^NumMembers:.*$", "NumMembers: REPLACE_NREP", frozen.read_text())
        with written_whole(info) as draft:
            draft.write_text(text)
    elif theory.is_builtin(theoryid):
        theory.evolve_fit(folder, theoryid)
    elif missing := missing or _for_lost_info(grids, info):
        inputs = list(map(_exportgrid, missing))
        # The host copies each grid into place, and a kill could leave half of one.
        with contextlib.ExitStack() as stack:
            *drafts, info_draft = (stack.enter_context(written_whole(p)) for p in [*missing, info])
            evolve_exportgrids_into_lhapdf(_operator(theoryid), inputs, drafts, info_draft)


def _evolve_at_own_values(card: dict[str, Any], grids: Sequence[Path], info: Path) -> None:
    """Evolve each replica with the theories in the shares that its tables had."""
    # A grid that states no αs is evolven3fit's, which knows only the card's own theory.
    missing = [grid for grid in grids if not (grid.exists() and couplings.read_coupling(grid))]
    if not (missing := missing or _for_lost_info(grids, info)):
        return
    shares = _shares(card, missing)
    if all(map(theory.is_builtin, shares)):
        alphas = np.array([alphas_of(str(name)) for name in shares]) @ list(shares.values())
        theory.evolve_replicas(dict(zip(missing, alphas.tolist(), strict=True)), info)
    else:
        _combine_evolutions(shares, missing, info)


def _for_lost_info(grids: Sequence[Path], info: Path) -> list[Path]:
    """Return a grid to evolve again if the info file, which comes with the grids, is missing."""
    return [] if info.exists() else [grids[0]]


def _interpolated_theories(card: dict[str, Any]) -> list[TheoryID]:
    """Return the theories between which the tables are interpolated, the card's own first."""
    in_tables = [parameter for parameter in parameters_of(card) if parameter.theories]
    nodes = [node.theoryid for parameter in in_tables for node in parameter.theories]
    own = setting(card, "theoryid")
    # Several parameters add their departures from the card's own theory.
    return list(dict.fromkeys([own, *nodes] if own in nodes or len(in_tables) > 1 else nodes))


def _shares(card: dict[str, Any], grids: Sequence[Path]) -> dict[TheoryID, np.ndarray]:
    """Return each theory's weight in the replicas of these grids, as (replica,)."""
    parameters = parameters_of(card)
    theories = [setting(card, "theoryid"), *_interpolated_theories(card)]
    in_tables = [
        TableParameter(
            index,
            tuple(node.value for node in parameter.theories),
            tuple(theories.index(node.theoryid) for node in parameter.theories),
        )
        for index, parameter in enumerate(parameters)
        if parameter.theories
    ]
    values = np.array([_coefficients(grid, parameters) for grid in grids])
    shares = theory_shares(in_tables, values)
    return {theories[place]: np.broadcast_to(shares[place], len(grids)) for place in sorted(shares)}


def _coefficients(grid: Path, parameters: Sequence[Parameter]) -> list[float]:
    try:
        return read_coefficients(grid.parent, [parameter.name for parameter in parameters])
    except InputError:
        if read_json(grid.with_suffix(".json")).get("pos_state") != POS_BAD:
            raise
        # A replica that diverged must not hold up the rest. No set will have it, so any value does.
        return [
            parameter.theories[0].value if parameter.theories else 0 for parameter in parameters
        ]


def _combine_evolutions(
    shares: dict[TheoryID, np.ndarray], grids: Sequence[Path], info: Path
) -> None:
    """Evolve with each theory's operator, and write the weighted sums of the PDFs and of αs."""
    inputs, infos = list(map(_exportgrid, grids)), []
    total: Any = 0  # f as (scale, replica, flavour, x)
    for operator, share in zip(_matching_operators(shares), shares.values(), strict=True):
        keys, evolved = evolve_exportgrid(operator, inputs)
        total += np.array(list(evolved.values())) * share[:, None, None]
        infos.append(keys)
    x, (q2, n_flavours) = inputs[0].xgrid, np.transpose(list(evolved))
    pids = infos[0]["Flavors"]
    for index, (grid, replica) in enumerate(zip(grids, inputs, strict=True)):
        weights = np.array([share[index] for share in shares.values()])
        coupling = {"AlphaS_Qs": infos[0]["AlphaS_Qs"]} | {
            key: (weights @ [keys[key] for keys in infos]).tolist()
            for key in ("AlphaS_MZ", "AlphaS_Vals")
        }
        xf = (total[:, index] * x).transpose(2, 0, 1)
        blocks = [
            {"xgrid": x, "mu2grid": q2[own], "pids": pids, "data": np.vstack(xf[:, own])}
            for own in (n_flavours == count for count in np.unique(n_flavours))
        ]
        header = f"PdfType: replica\nFromMCReplica: {replica.replica}\n"
        with written_whole(grid) as draft:
            dump_blocks(draft, replica.replica, blocks, header + couplings.metadata_text(coupling))
    with written_whole(info) as draft:
        dump_info(draft, infos[0])


def _exportgrid(grid: Path) -> ExportGrid:
    return ExportGrid(**quick_yaml_load(grid.with_suffix(".exportgrid")))


def _matching_operators(theories: Iterable[TheoryID]) -> list[Path]:
    """Return the theories' operators, which must all evolve to the same scales."""
    names = list(theories)
    if any(map(theory.is_builtin, names)):
        raise InputError(
            f"The tables are interpolated between built-in and official theories ({names}), whose "
            "evolutions cannot be combined. List theories of one kind in 'simu_parameters'."
        )
    operators = list(map(_operator, names))
    scales = dict(zip(names, map(_scales, operators), strict=True))
    for (name, own), (other_name, other) in itertools.pairwise(scales.items()):
        if own.shape != other.shape or not np.allclose(own, other, rtol=1e-6):
            raise InputError(
                f"The operators of theories {name} and {other_name} evolve to different scales, "
                "as those of different quark masses do, so they cannot be combined. Use "
                "`simufit fit`, and then `evolven3fit` to evolve with the card's own theory."
            )
    return operators


def _scales(operator: Path) -> np.ndarray:
    """Return the number of flavours and Q² of each point that an operator evolves to."""
    with EKO.read(operator) as opened:
        return np.array(sorted((n_flavours, q2) for q2, n_flavours in opened))


def _operator(theoryid: TheoryID) -> Path:
    number = DownloadingLoader().check_theoryID(theoryid).id
    try:
        return FallbackLoader().check_eko(number)
    except (LoaderError, OSError) as error:
        raise MissingResource(
            f"Theory {number} has no evolution operator here. Get it with `vp-get eko {number}`. "
            "`simufit setup` and `simufit fit` work without it."
        ) from error
