"""Markov chains from emcee, run until they agree with each other."""

from collections.abc import Callable

import emcee
import numpy as np
from scipy import stats

from validphys_simu.errors import InputError
from validphys_simu.inference.mixture import Mixture

WALKERS = 512
KEPT = 32  # states of each walker
# Steps between the kept states. Each round is the burn-in of the next.
STRIDES = (1, 4, 8, 16, 32, 64, 128)
# Each half of a walker's chain then holds about 10 independent states.
MAX_R_HAT = 1.02


def run_chains(
    log_density: Callable[[np.ndarray], np.ndarray],
    mixture: Mixture,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Samples (sample, parameter), and R̂ (parameter,) of the chains that they come from.

    The ensemble moves follow curved valleys but rarely cross between peaks, so half of the
    proposals come from `mixture`. It affects the speed, not the distribution.
    """
    generator = np.random.RandomState(seed)
    points = _first_points(log_density, mixture, generator)
    state = emcee.State(points, random_state=generator.get_state())
    for stride in STRIDES:
        moves = [
            (emcee.moves.MHMove(mixture.propose), 0.5),
            (emcee.moves.DEMove(), 0.3),
            (emcee.moves.StretchMove(), 0.2),
        ]
        sampler = emcee.EnsembleSampler(*points.shape, log_density, moves=moves, vectorize=True)
        state = sampler.run_mcmc(state, KEPT, thin_by=stride, skip_initial_state_check=True)
        chains = sampler.get_chain()
        samples, disagreement = chains.reshape(-1, points.shape[1]), r_hat(chains)
        if stride > STRIDES[0] and disagreement.max() < MAX_R_HAT:
            break
        mixture = mixture.refitted(samples)
    return samples, disagreement


def r_hat(chains: np.ndarray) -> np.ndarray:
    """Split R̂ of the ranks, the worse of location and spread: (step, walker, parameter) in.

    It is 1 if all halves of the chains sample one distribution (arXiv:1903.08008).
    """
    halves = np.concatenate(np.split(chains, 2), axis=1)
    ratios = []
    for values in (halves, np.abs(halves - np.median(halves, axis=(0, 1)))):
        ranks = stats.rankdata(values.reshape(-1, values.shape[2]), axis=0).reshape(values.shape)
        within = ranks.var(axis=0, ddof=1).mean(axis=0)
        with np.errstate(divide="ignore"):
            ratios.append(ranks.var(axis=(0, 1), ddof=1) / within)
    return np.sqrt(np.maximum(*ratios))


def _first_points(
    log_density: Callable[[np.ndarray], np.ndarray],
    mixture: Mixture,
    generator: np.random.RandomState,
) -> np.ndarray:
    """Draws of the mixture, chosen by their importance so that burn-in is short."""
    points = mixture.draw(20 * WALKERS, generator)
    importance = log_density(points) - mixture.log_density(points)
    order = np.argsort(-importance - generator.gumbel(size=len(points)))[:WALKERS]
    if not np.isfinite(importance[order]).all():
        raise InputError(
            "The ranges and vetoes of simu_parameters and simu_constraints leave next to no room "
            "for a posterior. Check that they do not contradict each other."
        )
    return points[order]
