"""The Bayesian posterior of the coefficients: exp(−(χ² + penalty)/2), inside ranges and vetoes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special
from threadpoolctl import threadpool_limits

from validphys_simu.inference.bounds import LEVELS, bounds_frame
from validphys_simu.inference.density import SAMPLES, Density
from validphys_simu.inference.directions import Direction, find_directions
from validphys_simu.inference.evaluation import BlockedChi2, TraceableChi2
from validphys_simu.inference.evidence import Evidence, log_integral, log_prior_volume
from validphys_simu.inference.likelihood import CoefficientLikelihood
from validphys_simu.inference.metric import axis_widths, information, principal_axes
from validphys_simu.inference.minimum import is_linear, local_minima, minimum
from validphys_simu.inference.mixture import Mixture
from validphys_simu.inference.objective import Objective
from validphys_simu.inference.priors import Priors
from validphys_simu.inference.quadrature import integrate
from validphys_simu.parameters import Gaussian

MAX_STEPS = 20_000
FLAT_WIDTH = 1e4  # in σ: the prior that stands in for no prior along a flat direction
VETO_STRENGTH = 1e15
THOROUGHNESS, MAX_PEAKS = 4, 32
NEGLIGIBLE = 50.0  # χ² above the best peak
# A Gaussian whose χ² is this close, as a standard deviation, has its mean within σ/20.
_AS_GAUSSIAN, _PROBES = 0.1, 256
# In σ. Gaussian PDF errors let the predictions shrink to nothing, where any c would do, and the
# chains would drift off along that tail. So an exact χ² is cut off this far from the best fit.
_FARTHEST = 20
_FEWEST_FOR_CHAINS = 2  # free parameters


@dataclass(frozen=True, eq=False)
class Posterior:
    samples: pd.DataFrame  # (sample, parameter), of equal weight
    best: np.ndarray  # (parameter,)
    directions: Sequence[Direction]
    evidence: Evidence | None = None  # only for priors that are proper, and without constraints
    # Of chains: each free parameter's R̂ and number of effective samples.
    convergence: dict[str, tuple[float, float]] = field(default_factory=dict)
    # Failed convergence checks. The samples are unreliable if there is any.
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class GaussianPosterior:
    """The posterior of a linear model without limits."""

    names: Sequence[str]
    mean: np.ndarray  # (parameter,)
    root: np.ndarray  # (parameter, free parameter), of the covariance
    directions: Sequence[Direction]

    def bounds(self) -> pd.DataFrame:
        columns = {"parameter": self.names, "mean": self.mean}
        columns["std"] = std = np.linalg.norm(self.root, axis=1)
        for level in LEVELS:
            reach = special.ndtri(0.5 + level / 200) * std
            columns |= {f"low{level}": self.mean - reach, f"high{level}": self.mean + reach}
        rows = pd.DataFrame(columns).assign(method="exact", note="", pieces68="", pieces95="")
        fixed = [name for name, width in zip(self.names, std, strict=True) if not width]
        return bounds_frame(rows, [d for d in self.directions if d.kind == "flat"], fixed)

    def samples(self, seed: int = 0) -> pd.DataFrame:
        """Quasi-random ones, whose quantiles carry almost no sampling noise."""
        from scipy.stats import qmc  # This import is slow, and the bounds do not need it.

        normal = np.zeros((SAMPLES, size := self.root.shape[1]))
        if size:
            normal = qmc.MultivariateNormalQMC(np.zeros(size), seed=seed).random(SAMPLES)
        return pd.DataFrame(self.mean + normal @ self.root.T, columns=list(self.names))


def gaussian_posterior(
    likelihood: CoefficientLikelihood, priors: Priors, exact: TraceableChi2 | None = None
) -> GaussianPosterior | None:
    """Return the posterior in closed form, if it is Gaussian."""
    free = priors.free
    if not free.any():
        return GaussianPosterior(priors.names, priors.low, np.zeros((len(free), 0)), [])
    if not is_linear(likelihood, priors) or priors.limited.any() or priors.constraints:
        return None
    best, priors, directions = _proper(likelihood, priors)
    root = np.zeros((len(free), free.sum()))
    root[free] = _covariance_root(information(likelihood, priors, best)[np.ix_(free, free)])
    if exact:
        steps = np.random.default_rng(0).normal(size=(_PROBES, free.sum()))
        if free.sum() == 1:  # On a line, a few points that span it say as much.
            steps = special.ndtri(np.linspace(0.03, 0.97, 5))[:, None]
        probes = best + steps @ root.T
        if not np.std(exact(probes, np) - likelihood(probes)) < _AS_GAUSSIAN:
            return None
    return GaussianPosterior(priors.names, best, root, directions)


# The matrices are small, and threads that wait for each other on a busy machine cost minutes.
@threadpool_limits.wrap(1)
def sample_posterior(
    likelihood: CoefficientLikelihood,
    priors: Priors,
    seed: int = 0,
    exact: TraceableChi2 | None = None,
    max_steps: int = MAX_STEPS,
    checkpoint: Path | None = None,
) -> Posterior:
    """Samples for the likelihood of the central data, whose covariance includes the PDFs'.

    Priors are flat unless the runcard says otherwise. Along a flat direction the samples spread
    over thousands of σ, which stands for no bound. Given `exact`, that χ² is sampled, and
    `likelihood` only guides the chains. These stop at `max_steps`, and are kept in `checkpoint`.
    """
    if gaussian := gaussian_posterior(likelihood, priors, exact):
        evidence = gaussian_evidence(gaussian, likelihood, priors)
        return Posterior(gaussian.samples(seed), gaussian.mean, gaussian.directions, evidence)
    best, proper, directions = _proper(likelihood, priors)
    guide, rough = Objective(likelihood, proper, proper.mean), BlockedChi2(likelihood)
    density = Density(exact or rough, proper, best)
    if exact:
        edge = rough(best[None]) + _FARTHEST**2 + 4 * priors.free.sum()
        density = replace(density, fence=lambda values: np.maximum(rough(values) - edge, 0))

    def frame(points: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(density.coefficients(points), columns=priors.names)

    if priors.free.sum() < _FEWEST_FOR_CHAINS:
        found = integrate(density, guide)
        points = np.random.default_rng(seed).permutation(found.quantiles(SAMPLES))[:, None]
        evidence = _evidence(density.chi2, priors, lambda: (found.log_integral, 0.0))
        return Posterior(frame(points), best, directions, evidence)

    from validphys_simu.inference import chains as sampler  # JAX is slow to import.

    minima = local_minima(guide, best, THOROUGHNESS, rounds=1)
    degree = 2 * max(likelihood.shift.degree, 1)
    peaks = _peaks(guide, minima)
    chains, checks = sampler.run_chains(density, peaks, degree, seed, max_steps, checkpoint)
    names = np.array(priors.names)[priors.free]
    convergence = {str(n): (float(r), float(e)) for n, r, e in zip(names, *checks, strict=True)}
    samples = frame(chains.kept.reshape(-1, len(names)))
    if unsettled := names[checks.unsettled].tolist():
        problem = (
            f"The chains for {', '.join(unsettled)} have not converged in {chains.steps} steps:"
            f" R-hat is up to {checks.r_hat.max():.3f} and must be under {sampler.MAX_R_HAT}, with"
            f" {checks.effective.min():.0f} effective samples of the {sampler.MIN_EFFECTIVE}"
            " needed. Give a range or a prior to any parameter that the data leave unbounded."
        )
        return Posterior(samples, minima[0], directions, None, convergence, [problem])
    evidence = _evidence(density.chi2, priors, lambda: log_integral(density, chains.kept, seed))
    return Posterior(samples, minima[0], directions, evidence, convergence)


def gaussian_evidence(
    gaussian: GaussianPosterior, likelihood: CoefficientLikelihood, priors: Priors
) -> Evidence | None:
    def integral() -> tuple[float, float]:
        lowest = Objective(likelihood, priors, priors.mean)(gaussian.mean[None])[0]
        volume = np.log(np.sqrt(2 * np.pi) * np.diag(gaussian.root[priors.free])).sum()
        return volume - lowest / 2, 0.0

    return _evidence(lambda values, _: likelihood(values), priors, integral)


def _evidence(
    chi2: TraceableChi2, priors: Priors, integral: Callable[[], tuple[float, float]]
) -> Evidence | None:
    if priors.constraints or not np.isfinite(volume := log_prior_volume(priors)):
        return None
    logarithm, error = integral()
    of_sm = chi2(np.array([[parameter.decoupled for parameter in priors.parameters]]), np)[0]
    return Evidence(float(logarithm - volume + of_sm / 2), error)


def _proper(
    likelihood: CoefficientLikelihood, priors: Priors
) -> tuple[np.ndarray, Priors, list[Direction]]:
    """The best fit, priors that are wide along flat directions, and those directions."""
    walls = [replace(c, penalty=VETO_STRENGTH) if c.veto else c for c in priors.constraints]
    best = minimum(likelihood, Priors(priors.parameters, walls))
    directions = find_directions(likelihood, priors, best)
    parameters = list(priors.parameters)
    if names := {name for d in directions if d.kind == "flat" for name in d.components}:
        widths = FLAT_WIDTH * axis_widths(likelihood, priors, best)
        for index in map(priors.names.index, names):
            wide = Gaussian(best[index], widths[index])
            parameters[index] = replace(parameters[index], prior=wide)
    return best, Priors(parameters, walls), directions


def _covariance_root(matrix: np.ndarray) -> np.ndarray:
    """The Cholesky factor of the inverse of an information matrix."""
    units, values, vectors = principal_axes(matrix)
    covariance = (vectors / np.maximum(values, FLAT_WIDTH**-2 * (values == 0))) @ vectors.T
    return units[:, None] * np.linalg.cholesky(covariance)


def _peaks(objective: Objective, minima: np.ndarray) -> Mixture:
    """One distribution at each distinct minimum that matters, as wide as the Fisher matrix says."""
    likelihood, priors, free = objective.likelihood, objective.priors, objective.priors.free
    values = objective(minima)
    minima = minima[values < values[0] + NEGLIGIBLE]
    # The variance of a uniform distribution keeps a peak no wider than the range.
    of_ranges = np.diag(12 / (priors.high - priors.low)[free] ** 2)
    centres: list[np.ndarray] = []
    roots = []
    while len(minima) and len(centres) < MAX_PEAKS:
        matrix = information(likelihood, priors, minima[0])[np.ix_(free, free)] + of_ranges
        centres.append(minima[0, free])
        roots.append(_covariance_root(matrix))
        offsets = minima[:, free] - centres[-1]
        minima = minima[(offsets @ matrix * offsets).sum(axis=1) > 1]
    return Mixture(np.full(len(centres), 1 / len(centres)), np.array(centres), np.array(roots))
