"""CPU seconds of the mathematics at a given PDF, on random models. Run with OMP_NUM_THREADS=1."""

import time
from collections.abc import Callable
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from validphys_simu.inference.directions import find_directions
from validphys_simu.inference.likelihood import CoefficientLikelihood
from validphys_simu.inference.minimum import excess, minimum, nearest_minimum
from validphys_simu.inference.objective import Objective
from validphys_simu.inference.posterior import sample_posterior
from validphys_simu.inference.priors import Priors
from validphys_simu.inference.scaling import combination_scaling
from validphys_simu.inference.valley import free_steps
from validphys_simu.parameters import Parameter
from validphys_simu.polynomial import Polynomial

# Parameters, degree, points.
CASES = [(2, 1, 200), (60, 1, 500), (1, 2, 200), (3, 2, 200), (20, 2, 300), (60, 2, 500)]
TASKS = [minimum, combination_scaling, find_directions, sample_posterior]
MOVES = 20


def problem(size: int, degree: int, n_points: int) -> tuple[CoefficientLikelihood, Priors]:
    rng = np.random.default_rng(0)
    sizes = np.geomspace(1e-6, 1e2, size)
    powers = range(1, degree + 1)
    monomials = [m for n in powers for m in combinations_with_replacement(range(size), n)]
    terms = np.array([rng.normal(size=n_points) / sizes[list(m)].prod() for m in monomials])
    shift = Polynomial(tuple(monomials), terms)
    data = shift(sizes[None] * 0.1)[0] + rng.normal(size=n_points)
    priors = Priors([Parameter(f"c{index}") for index in range(size)])
    return CoefficientLikelihood(shift, np.eye(n_points), data), priors


def seconds(task: Callable, *arguments: object) -> float:
    """The mean over as many calls as fill 0.2 s."""
    start, calls = time.process_time(), 0
    while (spent := time.process_time() - start) < 0.2:
        task(*arguments)
        calls += 1
    return spent / calls


def following(likelihood: CoefficientLikelihood, priors: Priors) -> str:
    """Newton's method as the solver uses it, while each point's residual moves by 0.3σ at a time.

    Gives its seconds for one move, and after how many a search finds a χ² that is lower by 0.1.
    """
    rng, best, spent, missed = np.random.default_rng(1), minimum(likelihood, priors), 0.0, 0
    for _ in range(MOVES):
        moved = replace(likelihood, pull=likelihood.pull + rng.normal(0, 0.3, len(likelihood.pull)))
        start = time.process_time()
        best = nearest_minimum(moved, priors, priors.mean, best)
        free_steps(Objective(moved, priors, priors.mean), best)
        spent += time.process_time() - start
        missed += excess(moved, priors, best) > 0.1
    return f"{spent / MOVES:.2g} ({missed} of {MOVES} missed)"


if __name__ == "__main__":
    print("parameters, degree, points:", *[task.__name__ for task in TASKS], "following")
    for case in CASES:
        times = [f"{seconds(task, *problem(*case)):.2g}" for task in TASKS]
        print(case, *times, following(*problem(*case)), flush=True)
