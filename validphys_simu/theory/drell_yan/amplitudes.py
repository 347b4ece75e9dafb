"""Born cross sections for quark + antiquark → leptons, in the SM and with contact operators."""

import itertools
import math

import numpy as np

from validphys_simu.theory import settings
from validphys_simu.theory.drell_yan.measurement import Current
from validphys_simu.theory.flavours import EVOLVED_PIDS

_E2 = 4 * math.pi * settings.ALPHA_G_MU
_SIN2 = settings.SIN2_ON_SHELL
_G2, _G_PRIME2 = _E2 / _SIN2, _E2 / (1 - _SIN2)
_VEV2 = 1 / (math.sqrt(2) * settings.FERMI_CONSTANT)
_PER_TEV2 = 1e-6

# Neutral-current amplitudes have axes (quark d u s c b, quark chirality, lepton chirality).
_UP = np.array([0, 1, 0, 1, 0])[:, None, None]
_QUARK_LEFT, _LEPTON_LEFT = np.array([[1], [0]]), np.array([1, 0])
_QUARK_CHARGE, _LEPTON_CHARGE = _UP - 1 / 3, -1
_QUARK_ISOSPIN, _LEPTON_ISOSPIN = (_UP - 0.5) * _QUARK_LEFT, -0.5 * _LEPTON_LEFT
_HYPERCHARGES = (_QUARK_CHARGE - _QUARK_ISOSPIN) * (_LEPTON_CHARGE - _LEPTON_ISOSPIN)
_Z_COUPLINGS = (_QUARK_ISOSPIN - _SIN2 * _QUARK_CHARGE) * (_LEPTON_ISOSPIN - _SIN2 * _LEPTON_CHARGE)
_BOTTOM = np.array([0, 0, 0, 0, 1])[:, None, None]

# Operator → its addition to the amplitude, in GeV⁻² per unit coefficient. The Warsaw-basis
# operators are the same for all generations.
CONTACT_TERMS: dict[Current, dict[str, np.ndarray]] = {
    "neutral": {
        "W": -_G2 / settings.W_MASS**2 * _QUARK_ISOSPIN * _LEPTON_ISOSPIN,
        "Y": -_G_PRIME2 / settings.W_MASS**2 * _HYPERCHARGES,
        "C33": _BOTTOM * _QUARK_LEFT * _LEPTON_LEFT / _VEV2,
        "Olq1": _PER_TEV2 * _QUARK_LEFT * _LEPTON_LEFT,
        "Olq3": _PER_TEV2 * 4 * _QUARK_ISOSPIN * _LEPTON_ISOSPIN,
        "Olu": _PER_TEV2 * _UP * (1 - _QUARK_LEFT) * _LEPTON_LEFT,
        "Old": _PER_TEV2 * (1 - _UP) * (1 - _QUARK_LEFT) * _LEPTON_LEFT,
        "Oqe": _PER_TEV2 * _QUARK_LEFT * (1 - _LEPTON_LEFT),
        "Oeu": _PER_TEV2 * _UP * (1 - _QUARK_LEFT) * (1 - _LEPTON_LEFT),
        "Oed": _PER_TEV2 * (1 - _UP) * (1 - _QUARK_LEFT) * (1 - _LEPTON_LEFT),
    },
    "charged": {
        "W": np.array(-_G2 / (2 * settings.W_MASS**2)),
        "Olq3": np.array(2 * _PER_TEV2),
    },
}
MUON_ONLY = {"C33"}


def _pairs(weights: dict[tuple[int, int], float]) -> np.ndarray:
    matrix = np.zeros((len(EVOLVED_PIDS), len(EVOLVED_PIDS)))
    for (quark, antiquark), weight in weights.items():
        for sign in (1, -1):
            first, second = EVOLVED_PIDS.index(sign * quark), EVOLVED_PIDS.index(-sign * antiquark)
            matrix[first, second] = matrix[second, first] = weight
    return matrix


def _parton_pairs() -> dict[Current, np.ndarray]:
    neutral = np.array([_pairs({(quark, quark): 1.0}) for quark in range(1, 6)])
    generations = itertools.product(range(2), range(3))
    charged = _pairs({(2 * i + 2, 2 * j + 1): settings.CKM[i][j] ** 2 for i, j in generations})
    # The charged lepton follows the down-type parton. Neutral-current cuts treat both leptons
    # alike, so nothing odd in the lepton's direction survives them.
    follows_first = np.where(np.array(EVOLVED_PIDS) % 2, 1, -1)[:, None]
    return {"neutral": neutral[:, None], "charged": np.array([[charged, follows_first * charged]])}


# (subprocess, parity, flavour 1, flavour 2): the partons that start each subprocess. Parity
# separates the parts of the cross section that are even and odd in the lepton's direction.
PARTON_PAIRS = _parton_pairs()


def sm_amplitude(current: Current, mass: np.ndarray) -> np.ndarray:
    """(mass, subprocess, quark chirality, lepton chirality), in GeV⁻²."""
    s = mass[:, None, None, None] ** 2
    if current == "charged":
        return _G2 / 2 / (s - settings.W_MASS * (settings.W_MASS - 1j * settings.W_WIDTH))
    z_propagator = 1 / (s - settings.Z_MASS * (settings.Z_MASS - 1j * settings.Z_WIDTH))
    photon = _E2 * _QUARK_CHARGE * _LEPTON_CHARGE / s
    return photon + _G2 / (1 - _SIN2) * _Z_COUPLINGS * z_propagator


def cross_section(mass: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(mass, subprocess): the term Re(first · second*) of the partonic cross section, in pb."""
    product = mass[:, None, None, None] ** 2 * (first * second.conj()).real
    return settings.PICOBARN_GEV2 / (144 * math.pi) * product.sum(axis=(2, 3))
