"""Evolves replicas with the operators of official theories, alone or in a weighted sum."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from eko import EKO
from ekobox.genpdf.export import dump_blocks, dump_info
from evolven3fit.evolve import ExportGrid, evolve_exportgrid
from nnpdf_data.utils import quick_yaml_load

from n3fit_simu.commands.theory_shares import TheoryID
from validphys_simu.data.loader import DownloadingLoader
from validphys_simu.io.errors import InputError
from validphys_simu.theory.couplings import metadata_text
from validphys_simu.theory.eko_files import unpacking
from validphys_simu.theory.set_files import set_file

# Q² and the number of flavours.
Scale = tuple[float, int]


def require_operators(theories: Sequence[TheoryID]) -> None:
    """Stop unless each theory has an operator here, and all evolve to the same scales."""
    operators = {name: _operator(name) for name in theories}
    if len(operators) > 1:
        _require_same_scales({name: _scales(path) for name, path in operators.items()})


def evolve_in_shares(
    shares: Mapping[TheoryID, np.ndarray], grids: Sequence[Path], info: Path
) -> None:
    """Evolve with each theory's operator, and write the weighted sums of the PDFs and of αs.

    A theory's share is its weight in each of the grids. With a single theory, this writes what
    evolven3fit does.
    """
    operators = {name: _operator(name) for name in shares}
    inputs, infos, scales = list(map(_exportgrid, grids)), [], {}
    total: Any = 0  # f as (scale, replica, flavour, x)
    for name, share in shares.items():
        with unpacking(operators[name]):
            keys, evolved = evolve_exportgrid(operators[name], inputs)
        scales[name] = list(evolved)
        _require_same_scales(scales)
        total += np.array(list(evolved.values())) * share[:, None, None]
        infos.append(keys)
    for index, (grid, replica) in enumerate(zip(grids, inputs, strict=True)):
        weights = np.array([share[index] for share in shares.values()])
        coupling = {"AlphaS_Qs": infos[0]["AlphaS_Qs"]} | {
            key: (weights @ [keys[key] for keys in infos]).tolist()
            for key in ("AlphaS_MZ", "AlphaS_Vals")
        }
        pdf = dict(zip(evolved, total[:, index], strict=True))
        header = metadata_text(coupling) if len(shares) > 1 else ""
        _write_grid(grid, replica, infos[0]["Flavors"], pdf, header)
    with set_file(info) as draft:
        dump_info(draft, infos[0])


def _exportgrid(grid: Path) -> ExportGrid:
    keys = quick_yaml_load(grid.with_suffix(".exportgrid"))
    # Release 0.1.0 wrote null for the NaNs of a replica that diverged.
    return ExportGrid(**keys | {"pdfgrid": np.array(keys["pdfgrid"], float)})


def _write_grid(
    path: Path, replica: ExportGrid, pids: list[int], pdf: dict[Scale, np.ndarray], header: str
) -> None:
    """Write f, which is (flavour, x) at each scale, in a block for each number of flavours."""
    x, (q2, n_flavours) = replica.xgrid, np.transpose(list(pdf))
    xf = (np.array(list(pdf.values())) * x).transpose(2, 0, 1)
    blocks = [
        {"xgrid": x, "mu2grid": q2[own], "pids": pids, "data": np.vstack(xf[:, own])}
        for own in (n_flavours == count for count in np.unique(n_flavours))
    ]
    header = f"PdfType: replica\nFromMCReplica: {replica.replica}\n{header}"
    with set_file(path) as draft:
        dump_blocks(draft, replica.replica, blocks, header)


def _scales(operator: Path) -> list[Scale]:
    with unpacking(operator):
        return list(EKO.read(operator))


def _require_same_scales(scales: Mapping[TheoryID, Iterable[Scale]]) -> None:
    ordered = {name: np.array(sorted((n, q2) for q2, n in own)) for name, own in scales.items()}
    for (name, own), (other_name, other) in itertools.pairwise(ordered.items()):
        if own.shape != other.shape or not np.allclose(own, other, rtol=1e-6):
            raise InputError(
                f"The operators of theories {name} and {other_name} evolve to different scales, "
                "as those of different quark masses do, so they cannot be combined. Use "
                "`simufit fit`, and then `evolven3fit` to evolve with the card's own theory."
            )


def _operator(theoryid: TheoryID) -> Path:
    loader = DownloadingLoader()
    remark = "`simufit setup` and `simufit fit` work without it."
    return loader.operator_file(loader.check_theoryID(theoryid), remark)
