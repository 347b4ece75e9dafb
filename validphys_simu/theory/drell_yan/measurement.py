"""What a Drell-Yan measurement consists of."""

import math
from dataclasses import dataclass
from typing import Literal

Current = Literal["neutral", "charged"]


@dataclass(frozen=True)
class LeptonCuts:
    """Cuts in GeV. For the charged current, `pt` and `eta` apply to the charged lepton."""

    pt: float = 0.0  # the harder lepton
    second_pt: float = 0.0  # the softer lepton, or the neutrino
    eta: float = math.inf


@dataclass(frozen=True)
class Bin:
    """The cross section in pb within these limits, times `factor`.

    `mass` is the transverse mass for the charged current. A rapidity range applies to |y| of the
    pair. Equal limits mean the derivative at that point, where rapidity keeps its sign.
    """

    mass: tuple[float, float]
    rapidity: tuple[float, float] = (0.0, math.inf)
    factor: float = 1.0


@dataclass(frozen=True)
class Measurement:
    """Protons on a target, summed over the lepton's charge, for one lepton flavour."""

    sqrts: float
    bins: tuple[Bin, ...]
    cuts: LeptonCuts = LeptonCuts()
    current: Current = "neutral"
    # The weight of the muon channel in the published values.
    muon_share: float = 1.0
    # The proton fraction of the target, for each operand of the observable.
    targets: tuple[float, ...] = (1.0,)


def mass_bins(edges: tuple[float, ...], unit: float = 1.0) -> tuple[Bin, ...]:
    """dσ/dm, in pb/GeV times `unit`."""
    pairs = zip(edges, edges[1:], strict=False)
    return tuple(Bin((low, high), factor=unit / (high - low)) for low, high in pairs)
