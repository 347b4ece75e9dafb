"""Directions in the space of the coefficients that the data hardly constrain, or not at all."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import linalg

from validphys_simu.inference.likelihood import CoefficientLikelihood
from validphys_simu.inference.metric import FLAT, information, nearby_points, principal_axes
from validphys_simu.inference.minimum import minimum
from validphys_simu.inference.priors import Priors

WEAK = 0.1  # of an eigenvalue; for two parameters, a correlation beyond ±0.9
# The share of a direction, in σ, below which a parameter is not counted as part of it.
FLAT_SHARE, WEAK_SHARE = 1e-4, 0.1
NAMED_TERMS = 6

Kind = Literal["flat", "range", "curved", "weak"]
_NOTABLE_CORRELATION = 0.5


@dataclass(frozen=True)
class Direction:
    """A displacement of the coefficients. `asdict` makes it JSON, and `Direction(**...)` reads it.

    A "flat" one changes no prediction or Gaussian prior. A "range" one is flat too, but ends at
    a parameter's range. A "curved" one is flat, but bends with the quadratic terms, and may close
    or not. A "weak" one is constrained, but much less than each parameter alone.
    """

    kind: Kind
    components: dict[str, float]  # in physical units, with norm 1, the most involved first
    correlation: float | None = None  # of the first two parameters of a weak direction

    @property
    def name(self) -> str:
        """
        >>> Direction("flat", {"W": 0.714, "Y": -0.7}).name
        '0.71 W − 0.70 Y'
        """
        if len(self.components) == 1:
            return next(iter(self.components))
        terms = [
            f"{'−' if value < 0 else '+'} {abs(value):#.2g} {name}"
            for name, value in self.components.items()
        ]
        more = " + …" if len(terms) > NAMED_TERMS else ""
        return " ".join(terms[:NAMED_TERMS]).removeprefix("+ ") + more

    def __str__(self) -> str:
        """
        >>> print(Direction("weak", {"W": 0.8, "Y": 0.6}, correlation=0.07))
        Weak direction: 0.80 W + 0.60 Y.
        """
        if self.kind == "flat":
            return f"Flat direction: {self.name} is not constrained."
        if self.kind == "range":
            return f"Flat direction: {self.name} is limited only by the parameters' ranges."
        if self.kind == "curved":
            return f"Flat direction: {self.name} near the best fit, from where it curves."
        assert self.correlation is not None
        if abs(self.correlation) < _NOTABLE_CORRELATION:  # Many parameters share this direction.
            return f"Weak direction: {self.name}."
        pair = " and ".join(list(self.components)[:2])
        strength = "strongly " if abs(self.correlation) > 1 - WEAK else ""
        sense = "anticorrelated" if self.correlation < 0 else "correlated"
        return (
            f"Weak direction: {self.name}; "
            f"{pair} are {strength}{sense} ({self.correlation:+.3f} at fixed PDF)."
        )


def find_directions(
    likelihood: CoefficientLikelihood, priors: Priors, best: np.ndarray | None = None
) -> list[Direction]:
    """The flat directions, then the weak ones from the weakest, for the central data."""
    best = minimum(likelihood, priors) if best is None else best
    matrix = information(likelihood, priors, best)
    # A parameter in the tables acts even if this likelihood, which is of the K-factors, omits it.
    in_tables = np.array([bool(parameter.theories) for parameter in priors.parameters])
    judged = priors.free & ~(in_tables & (np.diag(matrix) == 0))
    names = np.array(priors.names, dtype=object)[judged]
    units, values, vectors = principal_axes(matrix[np.ix_(judged, judged)])

    straight = vectors[:, values == 0]
    # At a single point, more directions are flat if the data cannot tell a curve's points apart.
    local = likelihood.fisher(nearby_points(likelihood, priors, best)[0])
    local = (local + np.diag(priors.inverse_std**2))[np.ix_(judged, judged)]
    slopes, tangents = np.linalg.eigh(local * np.outer(units, units) + straight @ straight.T)
    curved = tangents[:, slopes < FLAT / 100]

    bounded = np.isfinite(priors.high - priors.low)[judged]
    ending, endless = _split(straight, bounded)
    bases: dict[Kind, np.ndarray] = {"flat": endless, "range": ending, "curved": curved}
    found = [
        Direction(kind, _components(names, units, vector, FLAT_SHARE))
        for kind, basis in bases.items()
        for vector in _sparse(basis)
    ]

    covariance = (vectors / np.where(values > 0, values, np.inf)) @ vectors.T
    for vector in vectors.T[(values > 0) & (values < WEAK)]:
        pair = _involved(vector, 0)[:2]
        (first, both), (_, second) = covariance[np.ix_(pair, pair)]
        components = _components(names, units, vector, WEAK_SHARE)
        found.append(Direction("weak", components, float(both / np.sqrt(first * second))))
    return found


def _split(basis: np.ndarray, bounded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Part a basis (parameter, axis) into the axes that move a bounded parameter, and the rest."""
    _, shares, rotation = np.linalg.svd(basis[bounded])
    rank = (shares > FLAT_SHARE).sum()
    return basis @ rotation[:rank].T, basis @ rotation[rank:].T


def _sparse(basis: np.ndarray) -> np.ndarray:
    """The same space in reduced echelon form, where each axis has few parameters; as rows."""
    if not basis.size:
        return basis.T
    pivots = np.sort(linalg.qr(basis.T, mode="r", pivoting=True)[1][: basis.shape[1]])
    return np.linalg.solve(basis[pivots].T, basis.T)


def _involved(vector: np.ndarray, share: float) -> np.ndarray:
    """Indices by falling size; ties, which two parameters always are, in the runcard's order."""
    sizes = np.abs(vector) / np.abs(vector).max()
    order = np.argsort(-sizes.round(6), kind="stable")
    return order[sizes[order] >= share]


def _components(
    names: np.ndarray, units: np.ndarray, vector: np.ndarray, share: float
) -> dict[str, float]:
    involved = _involved(vector, share)
    physical = (units * vector)[involved]
    physical /= np.linalg.norm(physical) * np.sign(physical[0])
    return dict(zip(names[involved], physical.tolist(), strict=True))
