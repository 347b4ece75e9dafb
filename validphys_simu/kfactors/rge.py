"""The one-loop running of Warsaw coefficients, with the equations of the package `wilson`."""

import functools
import importlib.metadata
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from validphys_simu.io.cache import cached
from validphys_simu.io.errors import InputError, MissingResource
from validphys_simu.kfactors.warsaw import Z_MASS, Coefficients
from validphys_simu.parameters import SCALE_LIMITS, Running

# The solution is smooth in ln μ, so this many Chebyshev nodes give it within about 1e-5.
_NODES = 8
# In GeV⁻²: so small a coefficient does not act back on the running of the Standard Model.
_PROBE = 1e-14
_TOLERANCE = 1e-4

_Direction = tuple[tuple[str, float], ...]


def wilson_version() -> str:
    try:
        return importlib.metadata.version("wilson")
    except importlib.metadata.PackageNotFoundError:
        raise MissingResource(
            "'simu_rge' needs the package wilson: pip install 'n3fit-simu[rge]'."
        ) from None


def evolved(
    directions: Sequence[Coefficients], running: Running, scales: np.ndarray, names: Sequence[str]
) -> np.ndarray:
    """Return the coefficients `names` as (scale, name, direction at `running.scale`)."""
    values = np.empty((len(scales), len(names), len(directions)))
    values[:] = np.transpose([[own.get(name, 0.0) for name in names] for own in directions])
    settings = replace(running, observable_scale=None)
    for end, side in zip(SCALE_LIMITS, (np.less, np.greater), strict=True):
        if (chosen := side(scales, running.scale)).any():
            at_nodes = np.empty((_NODES, *values.shape[1:]))
            for place, direction in enumerate(directions):
                column, solution = _solution(tuple(sorted(direction.items())), settings, end)
                at_nodes[..., place] = solution[:, [column.get(name, -1) for name in names]]
            curve = scipy.interpolate.BarycentricInterpolator(
                _log_nodes(running.scale, end), np.eye(_NODES)
            )
            values[chosen] = np.tensordot(curve(np.log(scales[chosen])), at_nodes, 1)
    return values


def _log_nodes(start: float, end: float) -> np.ndarray:
    share = (1 + np.polynomial.chebyshev.chebpts2(_NODES)) / 2
    return math.log(start) + share * math.log(end / start)


@functools.lru_cache(maxsize=512)
def _solution(start: _Direction, running: Running, end: float) -> tuple[dict[str, int], np.ndarray]:
    """Return the columns by name, and the real parts as (node, column). The last column is 0."""
    key = (start, repr(running), end, wilson_version())
    column, values = cached("running", key, lambda: _solve(dict(start), running, end))
    return column, np.array(values)


def _solve(start: Coefficients, running: Running, end: float) -> tuple[dict[str, int], np.ndarray]:
    from wilson.run.smeft import rge
    from wilson.util import smeftutil

    if unknown := sorted(start.keys() - set(smeftutil.all_wcs)):
        raise InputError(f"WCxf's Warsaw basis lists {unknown[0]} under other indices. Use those.")
    probe = {name: _PROBE * value for name, value in start.items()}
    initial = smeftutil.wcxf2arrays_symmetrized(probe) | _standard_model(running)
    initial = smeftutil.C_array2dict(smeftutil.C_dict2array(initial).astype(complex))
    at: Callable[[float], dict[str, complex]]
    if running.leading_log:

        def at(scale: float) -> dict[str, complex]:
            return smeftutil.arrays2wcxf_nonred(
                rge.smeft_evolve_leadinglog(initial, running.scale, scale)
            )
    else:
        # The solver's own first step is far shorter than need be, and each step is dear.
        steps = {"first_step": min(abs(math.log(end / running.scale)), 2), "rtol": _TOLERANCE}
        at = rge.smeft_evolve_continuous(initial, running.scale, end, **steps)
    at_nodes = [at(scale) for scale in np.exp(_log_nodes(running.scale, end))]
    names = sorted(set().union(*at_nodes))
    values = np.array([[node.get(name, 0) for name in names] + [0] for node in at_nodes])
    return {name: column for column, name in enumerate(names)}, values.real / _PROBE


@functools.lru_cache(maxsize=8)
def _standard_model(running: Running) -> dict[str, Any]:
    """Return the couplings at `running.scale`, without quark mixing."""
    from wilson.run.smeft import rge, smpar
    from wilson.util import smeftutil

    without_operators = smeftutil.wcxf2arrays_symmetrized({})
    couplings = smpar.smeftpar(Z_MASS, without_operators, "Warsaw")
    for name in ("Gu", "Gd", "Ge"):
        kept = [running.yukawas == "all"] * 3
        kept[2] |= running.yukawas == "top" and name == "Gu"
        couplings[name] = np.diag(np.linalg.norm(couplings[name], axis=0) * kept).astype(complex)
    if not running.electroweak:
        couplings |= {"g": 0.0, "gp": 0.0, "Lambda": 0.0}
    at_scale = rge.smeft_evolve(
        without_operators | couplings, Z_MASS, running.scale, newphys=False, rtol=_TOLERANCE
    )
    return {name: at_scale[name] for name in couplings}
