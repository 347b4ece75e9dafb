"""A theory's evolution from Q0, as a linear map at any x and Q."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import scipy

from validphys_simu.io.cache import cached
from validphys_simu.io.errors import InputError
from validphys_simu.io.known_files import file_digests
from validphys_simu.theory import settings
from validphys_simu.theory.eko_files import unpacking
from validphys_simu.theory.flavours import EVOLVED_PIDS, GLUON, INPUT_PIDS
from validphys_simu.theory.grids import Q_BLOCKS, X_NODES, first_node_for, log_log, x_weights
from validphys_simu.theory.responses import responses_for

_SPLINE_DEGREE = 5


@dataclass(frozen=True)
class Operator:
    """How x·f responds to x·f at `q0`. Both x axes run over `x_nodes`."""

    q0: float
    x_min: float
    q_blocks: Sequence[np.ndarray]  # one for each number of flavours
    alphas: np.ndarray  # (Q,)
    pdfs: np.ndarray  # (Q, evolved flavour, x, input flavour, input x)
    # Through its own interpolation, the operator reads PDFs at x that are smaller by this factor.
    stencil: float = 1.0

    @property
    def x_nodes(self) -> np.ndarray:
        return X_NODES[-self.pdfs.shape[-1] :]

    def above(self, x_min: float) -> Operator:
        """Return the part of a whole operator that x ≥ `x_min` needs."""
        first = first_node_for(x_min / self.stencil)
        return replace(self, pdfs=self.pdfs[:, :, first:] @ x_weights(X_NODES, first))

    def alphas_at(self, q: float) -> float:
        nodes, weights = self._weights(q)
        return float(1 / (weights @ (1 / self.alphas[nodes])))

    def at(self, q: float, x: np.ndarray) -> np.ndarray:
        """Return the map as (evolved flavour, x, input flavour, input x)."""
        nodes, weights = self._weights(q)
        on_nodes = np.tensordot(weights, self.pdfs[nodes], 1)
        in_x = x_weights(x, len(X_NODES) - len(self.x_nodes))
        interpolated = in_x @ on_nodes.reshape(*on_nodes.shape[:2], -1)
        return interpolated.reshape(len(on_nodes), len(x), *on_nodes.shape[2:])

    def _weights(self, q: float) -> tuple[slice, np.ndarray]:
        """Outside its range the evolution is frozen. A fit must cut the points that go there."""
        q = np.clip(q, self.q_blocks[0][0], self.q_blocks[-1][-1])
        index = np.searchsorted([block[0] for block in self.q_blocks], q, "right") - 1
        start = sum(map(len, self.q_blocks[:index]))
        return slice(start, start + len(self.q_blocks[index])), self._splines[index](log_log(q))

    @functools.cached_property
    def _splines(self) -> list:
        return [
            scipy.interpolate.make_interp_spline(
                log_log(q), np.eye(len(q)), min(_SPLINE_DEGREE, len(q) - 1)
            )
            for q in self.q_blocks
        ]


def builtin_operator(alphas: float) -> Operator:
    responses = responses_for(alphas)
    return Operator(settings.Q0, X_NODES[0], Q_BLOCKS, responses.alphas, responses.pdfs)


def official_operator(path: Path) -> Operator:
    """Return the operator that evolven3fit applies, from its file `eko_ID.tar`."""
    return cached("operators", file_digests([path]), functools.partial(_read_operator, path))


def _read_operator(path: Path) -> Operator:
    from eko import EKO, basis_rotation, interpolation
    from ekobox.info_file import build_alphas

    position = {pid: index for index, pid in enumerate(basis_rotation.flavor_basis_pids)}
    evolved, given = ([position[pid or GLUON] for pid in own] for own in (EVOLVED_PIDS, INPUT_PIDS))
    with unpacking(path), EKO.read(path) as eko:
        scales = sorted(eko, key=lambda scale: scale[::-1])
        if scales[-1][1] > max(EVOLVED_PIDS):
            raise InputError(f"{path} evolves six flavours. Grids can be used with at most five.")
        x, card = eko.xgrid.raw, eko.operator_card
        degree = card.configs.interpolation_polynomial_degree
        basis = interpolation.InterpolatorDispatcher(eko.xgrid, degree, mode_N=False)
        # eko's operators act on f, and ours on x·f.
        onto_nodes = X_NODES[:, None] * basis.get_interpolation(X_NODES.clip(x[0]))
        from_nodes = x_weights(x) / x[:, None]
        pdfs = []
        for scale in scales:
            with eko.operator(scale) as stored:
                if stored.operator.shape[-1] != len(x):
                    raise InputError(
                        f"{path} does not record the x nodes of its operators, as some files of "
                        "eko 0.13 do not. Make it again with `evolven3fit produce_eko`."
                    )
                values = stored.operator[evolved][:, :, given] @ from_nodes
            pdfs.append(np.einsum("ij,ajbk->aibk", onto_nodes, values, optimize=True))
        coupling = build_alphas(eko.theory_card, card)
        q0 = card.mu20**0.5
    squares, n_flavours = np.transpose(scales)
    blocks = [np.sqrt(squares[n_flavours == count]) for count in np.unique(n_flavours)]
    alphas = np.array(coupling["AlphaS_Vals"])
    stencil = (x[degree:] / x[:-degree]).max()
    return Operator(q0, max(x[0], X_NODES[0]), blocks, alphas, np.array(pdfs, np.float32), stencil)
