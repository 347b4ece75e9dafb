"""What a step costs on each model of the batched engine, with its checks and without compilation.

    simufit fit CARD 1 -r 64 --save-problem DIR
    python benchmarks/step_cost.py DIR

Times are wall times, so that an accelerator can be timed too. It has only the exact model.
"""

import argparse
import contextlib
import time
from pathlib import Path

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from n3fit_simu.batched import backend, saved
from n3fit_simu.batched.engine import Engine
from n3fit_simu.batched.penalties import PERIOD
from n3fit_simu.batched.trees import select


def step_seconds(problem, weights, replicas, periods: int) -> float:
    """Return the cost of one replica's step in the quickest of the first periods."""
    marks = []

    def report(progress) -> None:
        marks.append((time.perf_counter(), PERIOD * progress.periods.sum()))
        if len(marks) == periods:
            raise InterruptedError

    with contextlib.suppress(InterruptedError):
        Engine(problem).fit(weights, replicas, report)
    seconds, steps = np.diff(marks, axis=0).T
    return np.min(seconds[steps > 0] / steps[steps > 0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--replicas", type=int, help="repeat the saved ones up to this many")
    arguments = parser.parse_args()
    problem = joblib.load(arguments.folder / saved.PROBLEM_FILE, mmap_mode="c")
    inputs = joblib.load(arguments.folder / saved.REPLICAS_FILE, mmap_mode="c")
    saved_ones = np.arange(len(inputs[0]))
    inputs = select(inputs, np.resize(saved_ones, arguments.replicas or len(saved_ones)))
    backend.configure(1, problem.dtype)
    threadpool_limits(1)
    models = {"exact": (problem.on_exact_model(), 2)}
    if not backend.has_accelerator():
        models |= {"quick": (problem._replace(expansion=None), 2), "default": (problem, 12)}
    for name, (own, periods) in models.items():
        print(f"{name:10}{1e3 * step_seconds(own, *inputs, periods):8.3f} ms", flush=True)


if __name__ == "__main__":
    main()
