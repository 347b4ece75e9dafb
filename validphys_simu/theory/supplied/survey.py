"""What a PineAPPL grid holds, read once and kept, so that a check need not open it again."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from pineappl.boc import Order
from pineappl.grid import Grid
from pineappl.pids import PidBasis

from validphys_simu.io.cache import cached
from validphys_simu.io.known_files import file_digests
from validphys_simu.theory.fktable import naming_damage

ORDER_NAMES = ("LO", "NLO", "NNLO", "N3LO")


@dataclass(frozen=True)
class Survey:
    """A grid with only its QCD orders up to those of a theory."""

    hadrons: tuple[int, ...]  # PDG codes
    is_unpolarised_pdf: bool
    is_evolved: bool
    settings: dict[str, Any]  # the theory card that DIS grids carry
    order: int  # the highest that is kept; 0 for LO
    # The lowest Q, highest Q and lowest x of each bin. An empty bin has none.
    reach: tuple[tuple[float, float, float] | None, ...]


def survey(path: Path, order: int) -> Survey:
    """Describe a grid for a theory of this perturbative order."""
    return cached("grid-surveys", (file_digests([path]), order), lambda: _survey(path, order))


def read_grid(path: Path) -> Grid:
    with naming_damage([path], "grid"):
        return Grid.read(str(path))


def order_mask(grid: Grid, order: int) -> np.ndarray:
    """Keep the QCD corrections up to this order, without electroweak terms or scale logarithms."""
    mask = np.array(Order.create_mask(grid.orders(), order + 1, 0, False))
    return mask & (_corrections(grid, mask) <= order)


def _corrections(grid: Grid, mask: np.ndarray) -> np.ndarray:
    """The powers of αs beyond LO. In DIS they count from αs⁰, even for F_L, which starts later."""
    powers = np.array([order.as_tuple()[0] for order in grid.orders()], int)
    return powers - (powers[mask].min() if mask.any() and len(grid.convolutions) > 1 else 0)


def _survey(path: Path, order: int) -> Survey:
    grid = read_grid(path)
    mask = order_mask(grid, order)
    kinds = [convolution.convolution_types for convolution in grid.convolutions]
    has_one_order = [term.as_tuple()[:2] for term in grid.orders()] == [(0, 0)]
    return Survey(
        hadrons=tuple(convolution.pid for convolution in grid.convolutions),
        is_unpolarised_pdf=not any(kind.polarized or kind.time_like for kind in kinds),
        is_evolved="eko_version" in grid.metadata
        or (has_one_order and grid.pid_basis == PidBasis.Evol),
        settings=_settings(grid),
        order=int(_corrections(grid, mask)[mask].max(initial=0)),
        reach=tuple(_reach(grid, mask, point) for point in range(grid.bins())),
    )


def _settings(grid: Grid) -> dict[str, Any]:
    try:
        card = yaml.load(grid.metadata.get("theory", "{}"), yaml.CSafeLoader)
    except yaml.YAMLError:
        return {}
    return card if isinstance(card, dict) else {}


def _reach(grid: Grid, mask: np.ndarray, point: int) -> tuple[float, float, float] | None:
    n_hadrons, scales, fractions = len(grid.convolutions), [], []
    for order in np.flatnonzero(mask):
        for channel in range(len(grid.channels())):
            subgrid = grid.subgrid(order, point, channel)
            if subgrid.is_empty():
                continue
            filled = np.nonzero(subgrid.to_array(subgrid.shape))
            nodes = [np.take(*axis) for axis in zip(subgrid.node_values, filled, strict=True)]
            if filled[0].size:
                squares = np.concatenate(nodes[:-n_hadrons])
                scales += [squares.min() ** 0.5, squares.max() ** 0.5]
                fractions.append(np.concatenate(nodes[-n_hadrons:]).min())
    return (float(min(scales)), float(max(scales)), float(min(fractions))) if scales else None
