"""Quadrature over the mass and rapidity of the lepton pair within one bin."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander

from validphys_simu.theory.drell_yan.measurement import Bin, Measurement
from validphys_simu.theory.grids import gauss

_MASS_NODES, _FINE_MASS_NODES = 5, 128


@dataclass(frozen=True)
class MassSlice:
    """The part of a bin around one mass, at which PDFs and acceptances are evaluated.

    Those vary slowly, but the Born cross section has resonances. It is therefore integrated on
    finer nodes, against the Lagrange polynomial of this mass.
    """

    mass: float
    fine_masses: np.ndarray
    fine_weights: np.ndarray  # d ln M², times the bin's factor
    rapidities: np.ndarray
    rapidity_weights: np.ndarray

    def fractions(self, sqrts: float) -> np.ndarray:
        """(hadron, rapidity): the momentum fractions without emission."""
        return self.mass / sqrts * np.exp([self.rapidities, -self.rapidities])


def mass_slices(measurement: Measurement, limits: Bin) -> Iterator[MassSlice]:
    for mass, fine_masses, fine_weights in _masses(measurement, limits):
        rapidities, weights = _rapidities(measurement, limits, mass)
        if len(rapidities):
            yield MassSlice(mass, fine_masses, limits.factor * fine_weights, rapidities, weights)


def _masses(
    measurement: Measurement, limits: Bin
) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
    low, high = limits.mass
    if low == high:
        yield low, np.array([low]), np.array([2 / low])
        return
    # The acceptance starts like a square root at each threshold.
    thresholds = {2 * max(measurement.cuts.pt, measurement.cuts.second_pt)}
    if measurement.current == "charged":
        thresholds |= {low, high}
        high = measurement.sqrts
    high = min(high, measurement.sqrts)
    edges = sorted({low, high} | {edge for edge in thresholds if low < edge < high})
    nodes, fine_nodes, fine_weights = gauss(_MASS_NODES)[0], *gauss(_FINE_MASS_NODES)
    lagrange = np.linalg.solve(
        legvander(2 * nodes - 1, _MASS_NODES - 1).T,
        legvander(2 * fine_nodes - 1, _MASS_NODES - 1).T,
    )
    for first, last in itertools.pairwise(edges):
        pieces = np.geomspace(first, last, math.ceil(math.log2(last / first)) + 1)
        for start, end in itertools.pairwise(pieces):
            power = 2 if start in thresholds else 1
            jacobian = 2 * math.log(end / start) * power * fine_nodes ** (power - 1)
            fine_masses = start * (end / start) ** (fine_nodes**power)
            for node, polynomial in zip(nodes, lagrange, strict=True):
                mass = float(start * (end / start) ** (node**power))
                yield mass, fine_masses, polynomial * jacobian * fine_weights


def _rapidities(
    measurement: Measurement, limits: Bin, mass: float
) -> tuple[np.ndarray, np.ndarray]:
    low, high = limits.rapidity
    if low == high:
        return np.array([low]), np.ones(1)
    high = min(high, math.log(measurement.sqrts / mass))
    if measurement.current == "neutral":
        high = min(high, measurement.cuts.eta)
    if high <= low:
        return np.empty(0), np.empty(0)
    nodes, weights = gauss(2 + math.ceil(4 * (high - low)), low, high)
    # Ranges occur only in proton-proton collisions, where negative rapidities give the same.
    return nodes, 2 * weights
