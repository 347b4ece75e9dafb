"""The Bayesian evidence for the parameters against the Standard Model."""

from typing import NamedTuple

import numpy as np
import scipy
from scipy import special

from validphys_simu.inference.density import Density
from validphys_simu.inference.priors import Priors

_BINS = 64  # of equal probability, for each parameter


class Evidence(NamedTuple):
    """ln B, where B = ∫ L(c) prior(c) dc / L(SM). It is negative if the data favour the SM."""

    log_ratio: float
    error: float

    def __str__(self) -> str:
        favoured = "the parameters" if self.log_ratio > 0 else "the Standard Model"
        return (
            f"Evidence against the Standard Model: ln B = {self.log_ratio:.2f} ± {self.error:.2f},"
            f" which favours {favoured}. It depends on the ranges and priors."
        )


def log_prior_volume(priors: Priors) -> float:
    """The logarithm of the integral of the priors as `Density` has them; infinite if improper."""
    total = 0.0
    for index in np.flatnonzero(priors.free):
        ends, rate = np.array([priors.low[index], priors.high[index]]), priors.inverse_std[index]
        if rate:
            ends = special.ndtr((ends - priors.mean[index]) * rate) * np.sqrt(2 * np.pi) / rate
        total += np.log(ends[1] - ends[0])
    return float(total)


def log_integral(density: Density, states: np.ndarray, seed: int) -> tuple[float, float]:
    """Integrate a density by bridge sampling from its (state, chain, parameter), with the error.

    Half of the chains shape the reference: a Gaussian copula with their own marginals, so that
    it has their peaks and limits. The other half test it.
    """
    n_states, _, size = states.shape
    shaping, testing = (half.reshape(-1, size) for half in np.split(states, 2, axis=1))
    levels = np.linspace(0, 1, _BINS + 1)
    edges = [np.quantile(np.unique(values), levels) for values in shaping.T]

    def scores(points: np.ndarray) -> np.ndarray:
        parts = [
            np.interp(values, own, levels) for values, own in zip(points.T, edges, strict=True)
        ]
        return special.ndtri(np.clip(parts, 1e-9, 1 - 1e-9)).T

    root = np.linalg.cholesky(np.atleast_2d(np.corrcoef(scores(shaping).T)))

    def log_ratios(points: np.ndarray) -> np.ndarray:
        normal = scores(points)
        squares = (normal**2).sum(axis=1) - (np.linalg.solve(root, normal.T) ** 2).sum(axis=0)
        reference = squares / 2 - np.log(np.diag(root)).sum()
        for values, own in zip(points.T, edges, strict=True):
            widths = np.diff(own, prepend=-np.inf, append=np.inf)
            reference -= np.log(_BINS * widths[np.searchsorted(own, values)])
        return density(points) - reference

    parts = special.ndtr(np.random.default_rng(seed).normal(size=testing.shape) @ root.T)
    draws = np.transpose(
        [np.interp(part, levels, own) for part, own in zip(parts.T, edges, strict=True)]
    )
    of_chains, of_draws = log_ratios(testing), log_ratios(draws)

    def overlaps(guess: float) -> np.ndarray:
        return special.expit([guess - of_chains, of_draws - guess])

    finite = np.concatenate([of_chains, of_draws])
    finite = finite[np.isfinite(finite)]
    found = scipy.optimize.brentq(
        lambda guess: np.subtract(*overlaps(guess).mean(axis=1)),
        finite.min() - 50,
        finite.max() + 50,
    )
    # The chains are independent of each other, although their states are not.
    by_chain = overlaps(found).reshape(2, n_states, -1).mean(axis=1)
    variances = by_chain.var(axis=1, ddof=1) / by_chain.shape[1] / by_chain.mean(axis=1) ** 2
    return found, float(np.sqrt(variances.sum()))
