"""Markov chains that follow gradients and jump between peaks, run until they agree."""

from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from scipy import special, stats

from validphys_simu.inference.density import SAMPLES, Density
from validphys_simu.inference.hamiltonian import Hamiltonian, effective_sizes
from validphys_simu.inference.jumps import Lines
from validphys_simu.inference.mixture import Mixture
from validphys_simu.inference.quadrature import no_room
from validphys_simu.io.files import written_whole
from validphys_simu.io.progress import progress

# With few parameters a step costs the same for any number of chains, which forget their start soon.
_FEW_PARAMETERS, _MANY_CHAINS, _FEW_CHAINS = 6, 64, 16
MAX_R_HAT, MIN_EFFECTIVE = 1.01, 400
# These count the steps of all chains together.
_TUNING = (320, 480, 800, 1920, 960)  # after each, the proposals are adapted
_ROUND = 4096  # between checks
_FEWEST_TUNING_STEPS = 12
_ACCEPTANCE = 0.75
_TRAJECTORY, _MOST_LEAPS = 2.0, 48  # the first in σ
_FAR = 6.0  # in σ along its line: a jump that gradients would hardly have made
_MOST_JUMPS = 2  # in each step
_CANDIDATES = 4096  # for the first points
_TAIL = 0.05


class Diagnostics(NamedTuple):
    r_hat: np.ndarray  # (parameter,)
    effective: np.ndarray  # (parameter,): the fewer of the bulk's and the tails' samples

    @property
    def unsettled(self) -> np.ndarray:
        return ~((self.r_hat < MAX_R_HAT) & (self.effective >= MIN_EFFECTIVE))


@dataclass
class Chains:
    """All that the sampler needs to go on."""

    points: np.ndarray  # (chain, parameter)
    log_densities: np.ndarray  # (chain,)
    covariance: np.ndarray  # within a peak
    centre: np.ndarray
    widths: np.ndarray
    step_size: float
    directions: np.ndarray  # (line, parameter), for jumps
    line_weights: np.ndarray  # (line,): how often a step tries each
    mixture: Mixture
    states: np.ndarray  # (state, chain, parameter), since the tuning
    stride: int = 1  # steps between the states
    steps: int = 0  # since the tuning

    def __len__(self) -> int:
        return len(self.points)

    @property
    def n_kept(self) -> int:
        """The states of each chain that make `SAMPLES`."""
        return SAMPLES // len(self)

    @property
    def kept(self) -> np.ndarray:
        """At most `n_kept` evenly spaced states."""
        count = len(self.states)
        return self.states[np.linspace(0, count - 1, min(count, self.n_kept)).round().astype(int)]


def run_chains(
    density: Density,
    peaks: Mixture,
    degree: int,
    seed: int,
    max_steps: int,
    checkpoint: Path | None = None,
) -> tuple[Chains, Diagnostics]:
    """Return chains that have converged or made `max_steps`. `degree` is that of χ².

    They go on from those in the file `checkpoint`, and update it. `peaks` affects the speed, and
    not the distribution.
    """
    sampler = _Sampler(density, Hamiltonian(density), degree)
    with progress("Sampling the posterior") as show:
        chains = (checkpoint and _resumed(checkpoint, density)) or sampler.tuned(peaks, seed)
        while True:
            needed = float(chains.n_kept)
            if chains.steps >= min(chains.n_kept, max_steps):
                found = diagnose(chains.kept)
                if chains.steps >= max_steps or not found.unsettled.any():
                    return chains, found
                # R̂ − 1 falls in proportion to the length of the chains.
                needed = chains.steps * max(1.1, (found.r_hat.max() - 1) / (MAX_R_HAT - 1))
            show(chains.steps / min(needed, max_steps))
            generator = np.random.RandomState([seed, 1, chains.steps])
            n_steps = _ROUND // len(chains) * chains.stride
            sampler.extend(chains, min(n_steps, max_steps - chains.steps), generator)
            if checkpoint:
                _save(chains, checkpoint)


@dataclass(frozen=True)
class _Sampler:
    density: Density
    hamiltonian: Hamiltonian
    degree: int

    def tuned(self, peaks: Mixture, seed: int) -> Chains:
        generator = np.random.RandomState([seed, 0])
        points = _first_points(self.density, peaks, generator)
        covariance, size = peaks.roots[0] @ peaks.roots[0].T, points.shape[1]
        directions = np.vstack([np.eye(size), peaks.centres[1:] - peaks.centres[0]])
        chains = Chains(
            *(points, self.density(points), covariance, peaks.centres[0]),
            *(np.sqrt(np.diag(covariance)), 0.1, directions),
            *(np.full(len(directions), _MOST_JUMPS / len(directions)), peaks),
            states=np.zeros((0, *points.shape)),
        )
        far, tried = np.zeros((2, len(directions)))
        for turn, work in enumerate(_TUNING, 1):
            n_steps = max(work // len(chains), _FEWEST_TUNING_STEPS)
            visited, gradients = [], []
            for step in range(n_steps):
                slopes, acceptance = self._follow_gradients(chains, generator)
                chains.step_size *= np.exp((acceptance - _ACCEPTANCE) * 2 / np.sqrt(step + 2))
                chains.step_size = min(chains.step_size, _TRAJECTORY / 2)
                for _ in range(_MOST_JUMPS):
                    lines = generator.randint(len(directions), size=len(chains))
                    np.add.at(far, lines, self._jump(chains, lines, generator))
                    np.add.at(tried, lines, 1)
                self._redraw(chains, generator)
                visited.append(chains.points.copy())
                gradients.append(slopes)
            samples, slopes = (
                np.concatenate(part[n_steps // 4 :]) for part in (visited, gradients)
            )
            chains.mixture = chains.mixture.refitted(samples)
            chains.centre = samples.mean(axis=0)
            chains.widths = np.maximum(samples.std(axis=0), 1e-3 * chains.widths)
            if turn < len(_TUNING):  # The last turn suits the step size to the covariance.
                chains.covariance = _within_a_peak(samples, slopes, chains.covariance)
        # Every line keeps a share, since its second peak may be rare.
        weights = np.sqrt(far / np.maximum(tried, 1)) + 1 / len(directions)
        chains.line_weights = weights * min(1, _MOST_JUMPS / weights.sum())
        return chains

    def extend(self, chains: Chains, n_steps: int, generator: np.random.RandomState) -> None:
        states, total = [], chains.line_weights.sum()
        for _ in range(n_steps):
            self._follow_gradients(chains, generator)
            for _ in range(round(total)):
                lines = generator.choice(
                    len(chains.directions), len(chains), p=chains.line_weights / total
                )
                self._jump(chains, lines, generator)
            self._redraw(chains, generator)
            chains.steps += 1
            if chains.steps % chains.stride == 0:
                states.append(chains.points.copy())
        chains.states = np.concatenate(
            [chains.states, np.reshape(states, (-1, *chains.points.shape))]
        )
        if len(chains.states) >= 2 * chains.n_kept:
            chains.states, chains.stride = chains.states[1::2], 2 * chains.stride

    def _follow_gradients(
        self, chains: Chains, generator: np.random.RandomState
    ) -> tuple[np.ndarray, float]:
        """Return the gradients and the mean chance of acceptance."""
        # Varied steps reach into narrow corners, and varied lengths avoid closed orbits.
        sizes = chains.step_size * generator.uniform(0.4, 1.4, len(chains))
        length = min(_TRAJECTORY / chains.step_size, _MOST_LEAPS) * generator.uniform(0.5, 1.5)
        moved = self.hamiltonian(
            chains.points, sizes, chains.covariance, int(np.ceil(length)), generator
        )
        # The smooth part has had its test, and the walls now get theirs.
        before, after = self.density.walls(chains.points), self.density.walls(moved.points)
        _accept(chains, moved.points, moved.log_densities + after, after - before, generator)
        return moved.gradients, np.mean(moved.acceptances * np.exp(np.minimum(after - before, 0)))

    def _jump(
        self, chains: Chains, lines: np.ndarray, generator: np.random.RandomState
    ) -> np.ndarray:
        """Return which chains have gone far."""
        start, proposer = chains.points, Lines(chains.centre, chains.widths, self.degree)
        fresh, hastings = proposer.propose(self.density, start, chains.directions[lines], generator)
        self._test(chains, fresh, hastings, generator)
        steps = chains.points - start
        return (steps * np.linalg.solve(chains.covariance, steps.T).T).sum(axis=1) > _FAR**2

    def _redraw(self, chains: Chains, generator: np.random.RandomState) -> None:
        """In few dimensions, this also joins peaks that no line does."""
        self._test(chains, *chains.mixture.propose(chains.points, generator), generator)

    def _test(
        self,
        chains: Chains,
        fresh: np.ndarray,
        hastings: np.ndarray,
        generator: np.random.RandomState,
    ) -> None:
        densities = self.density(fresh)
        with np.errstate(invalid="ignore"):
            _accept(
                chains, fresh, densities, densities - chains.log_densities + hastings, generator
            )


def _accept(
    chains: Chains,
    fresh: np.ndarray,
    densities: np.ndarray,
    log_ratios: np.ndarray,
    generator: np.random.RandomState,
) -> None:
    taken = log_ratios > -generator.exponential(size=len(fresh))
    chains.points = np.where(taken[:, None], fresh, chains.points)
    chains.log_densities = np.where(taken, densities, chains.log_densities)


def _within_a_peak(samples: np.ndarray, gradients: np.ndarray, before: np.ndarray) -> np.ndarray:
    """The covariance that the gradients imply, unless the samples' own is narrower.

    That of the samples spans all peaks, and that of the gradients knows nothing of the limits.
    """
    root = np.linalg.cholesky(before)
    memory = np.eye(len(root)) * len(root) / len(samples)
    of_samples = np.cov(np.linalg.solve(root, samples.T)) + memory
    precision = np.cov((gradients @ root).T) + memory + np.linalg.inv(of_samples)
    covariance = 2 * root @ np.linalg.inv(precision) @ root.T
    return (covariance + covariance.T) / 2


def _first_points(density: Density, peaks: Mixture, generator: np.random.RandomState) -> np.ndarray:
    """Draws around the peaks, or nearer to them where the ranges leave little room."""
    count = _MANY_CHAINS if peaks.centres.shape[1] <= _FEW_PARAMETERS else _FEW_CHAINS
    candidates = peaks.draw(_CANDIDATES, generator)
    centres = peaks.centres[generator.randint(len(peaks.centres), size=len(candidates))]
    inside = np.clip(
        centres + np.geomspace(1e-3, 1, len(centres))[:, None] * (candidates - centres),
        *density.limits,
    )
    for points in (candidates, inside):
        importance = density(points) - peaks.log_density(points)
        order = np.argsort(-importance - generator.gumbel(size=len(points)))[:count]
        if np.isfinite(importance[order]).all():
            return points[order]
    raise no_room()


def _save(chains: Chains, checkpoint: Path) -> None:
    arrays = {name: value for name, value in vars(chains).items() if name != "mixture"}
    with written_whole(checkpoint) as draft:
        np.savez(draft, **arrays, **vars(chains.mixture))


def _resumed(checkpoint: Path, density: Density) -> Chains | None:
    """The stored chains, unless they are damaged or sample another density."""
    with suppress(
        FileNotFoundError, BadZipFile, EOFError, ValueError, KeyError, TypeError, IndexError
    ):
        with np.load(checkpoint) as stored:
            arrays = {name: array if array.ndim else array.item() for name, array in stored.items()}
        mixture = Mixture(*(arrays.pop(field.name) for field in fields(Mixture)))
        chains = Chains(mixture=mixture, **arrays)
        if np.allclose(density(chains.points), chains.log_densities, 0, 1e-4):
            return chains
    return None


def diagnose(states: np.ndarray) -> Diagnostics:
    """Split R̂ and effective sizes of ranks (arXiv:1903.08008), from (step, chain, parameter)."""
    halves = np.concatenate(np.split(states[len(states) % 2 :], 2), axis=1)
    bulk, spread = map(_normal_scores, (halves, abs(halves - np.median(halves, axis=(0, 1)))))
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = [
            v.var(axis=(0, 1), ddof=1) / v.var(axis=0, ddof=1).mean(axis=0) for v in (bulk, spread)
        ]
    tails = [1.0 * (bulk < special.ndtri(part)) for part in (_TAIL, 1 - _TAIL)]
    return Diagnostics(
        np.sqrt(np.maximum(*ratios)), np.min([effective_sizes(v) for v in (bulk, *tails)], axis=0)
    )


def _normal_scores(values: np.ndarray) -> np.ndarray:
    ranks = stats.rankdata(values.reshape(-1, values.shape[2]), axis=0)
    return special.ndtri((ranks - 0.5) / len(ranks)).reshape(values.shape)
