"""Tables for NNPDF4.0's positivity and integrability sets that have one hadron."""

from dataclasses import replace

import numpy as np

from validphys_simu.theory.dis import Coefficients, Kinematics, f2, proton_table
from validphys_simu.theory.fktable import Table
from validphys_simu.theory.flavours import EVOLUTION_BASIS, EVOLVED_PIDS, INPUT_PIDS
from validphys_simu.theory.grids import X_NODES, q_weights, x_weights
from validphys_simu.theory.responses import Responses


def _longitudinal(points: Kinematics) -> Coefficients:
    return {"EM": (-1.0, 1.0)}


_INTEGRABILITY = {"XT3": 103, "XT8": 108, "XV": 200, "XV3": 203, "XV8": 208}
_PARTONS = {"XGL": 0, "XDQ": 1, "XDB": -1, "XUQ": 2, "XUB": -2, "XSQ": 3, "XSB": -3, "XCQ": 4}
# The structure function, and the quarks to which the photon couples in it. F2C is left out:
# without the charm mass it is negative for sound PDFs.
_STRUCTURE_FUNCTIONS = {
    "F2D": (f2, (1,)),
    "F2U": (f2, (2,)),
    "F2S": (f2, (3,)),
    "FLL": (_longitudinal, (1, 2, 3)),
    "FLL-19PTS": (_longitudinal, (1, 2, 3)),
}
DATASETS = (
    *(f"NNPDF_INTEG_3GEV_{name}" for name in _INTEGRABILITY),
    *(f"NNPDF_POS_2P24GEV_{name}" for name in (*_PARTONS, *_STRUCTURE_FUNCTIONS)),
    *(f"NNPDF_POS_100GEV_{name}" for name in _PARTONS),
)


def pseudo_observable_table(dataset: str, points: Kinematics, responses: Responses) -> Table:
    name = dataset.rpartition("_")[2]
    if name in _INTEGRABILITY:
        # These sit at Q0, below the grid, and need neither evolution nor interpolation.
        weights = EVOLUTION_BASIS[_INTEGRABILITY[name]]
        return Table(points.x, np.eye(len(points.x))[:, None, :] * weights[:, None])
    if name in _PARTONS:
        weights = q_weights(np.sqrt(points.q2))[:, :, None] * x_weights(points.x)[:, None]
        response = responses.pdfs[:, EVOLVED_PIDS.index(_PARTONS[name])]
        return Table(X_NODES, np.tensordot(weights, response, 2))
    observable, quarks = _STRUCTURE_FUNCTIONS[name]
    photon = proton_table(observable, replace(points, target_mass=0.0), responses)
    return Table(X_NODES, _share_of(quarks, photon))


def _share_of(quarks: tuple[int, ...], table: np.ndarray) -> np.ndarray:
    """The part of a four-flavour photon table in which the photon couples to `quarks`.

    Input flavour a enters as e_a²·N + (Σe²)·S_a, with N and S the same for all quarks. The
    difference between u and d therefore isolates N.
    """
    charges = np.array([0 if pid == 0 else 1 / 9 if pid % 2 else 4 / 9 for pid in INPUT_PIDS])
    chosen = charges * np.isin(np.abs(INPUT_PIDS), quarks)
    non_singlet = 3 * (table[:, INPUT_PIDS.index(2)] - table[:, INPUT_PIDS.index(1)])[:, None]
    singlet = (table - charges[:, None] * non_singlet) / charges.sum()
    return chosen[:, None] * non_singlet + chosen.sum() * singlet
