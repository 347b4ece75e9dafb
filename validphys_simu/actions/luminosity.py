"""Parton luminosities for all members at once."""

import functools
from dataclasses import dataclass

import numpy as np
from validphys import pdfgrids
from validphys.core import PDF
from validphys.gridvalues import QUARK_FLAVOURS, evaluate_luminosity, grid_values

from validphys_simu.actions.annotations import Number, checked_like

PARTONS = (*QUARK_FLAVOURS, 21, 22)
RAPIDITY_NODES = 64


@dataclass(frozen=True)
class _TabulatedPartons:
    """Stands in for a PDF in the host's channel formulas, answering with whole arrays."""

    x1: np.ndarray  # (mass, node)
    weights: np.ndarray  # (mass, node)
    values: np.ndarray  # x·f at x1: (parton, member, mass, node)

    def xfxQ(self, x: np.ndarray, mass: object, member: object, parton: int) -> np.ndarray:
        at_x1 = self.values[PARTONS.index(parton)]
        # The nodes are symmetric in rapidity, so x2 is x1 backwards.
        return at_x1 if x is self.x1 else at_x1[..., ::-1]


@functools.lru_cache(maxsize=4)
def _tabulate(
    pdf: PDF, sqrts: float, masses: tuple[float, ...], y_cut: float | None
) -> _TabulatedPartons:
    """The PDF on Gauss-Legendre nodes in rapidity, kept because all channels share it."""
    nodes, weights = np.polynomial.legendre.leggauss(RAPIDITY_NODES)
    root_tau = np.array(masses)[:, np.newaxis] / sqrts
    y_max = np.minimum(-np.log(root_tau), np.inf if y_cut is None else y_cut)
    x1 = np.minimum(root_tau * np.exp(y_max * nodes), 1)
    values = [grid_values(pdf, PARTONS, x, q)[..., 0] for x, q in zip(x1, masses, strict=True)]
    return _TabulatedPartons(x1, y_max * weights, np.transpose(values, (2, 1, 0, 3)))


@checked_like(pdfgrids.lumigrid1d)
def lumigrid1d(
    pdf: PDF,
    lumi_channel: str,
    sqrts: Number,
    y_cut: Number | None = None,
    nbins_m: int = 50,
    mxmin: Number = 10,
    mxmax: Number | None = None,
    scale: str = "log",
) -> pdfgrids.Lumi1dGrid:
    """The host's action of this name, on fixed nodes instead of one adaptive integral a member.

    L(m) = 1/s ∫ dy f_i(x1, m) f_j(x2, m), with x1, x2 = m/√s · exp(±y), as (member, mass).
    """
    spacing = np.geomspace if scale == "log" else np.linspace
    masses = spacing(mxmin, mxmax or sqrts / 3, nbins_m)
    partons = _tabulate(pdf, sqrts, tuple(masses), y_cut)
    integrand = evaluate_luminosity(
        partons, None, sqrts**2, None, partons.x1, partons.x1[:, ::-1], lumi_channel
    )
    return pdfgrids.Lumi1dGrid(masses, pdf.stats_class((integrand * partons.weights).sum(axis=-1)))
