"""Whether training on the approximate models gives the distributions that the exact one does.

    simufit fit CARD 1 -r 200 --save-problem DIR
    python benchmarks/approximation.py DIR

The results go to DIR/exact and DIR/default, and the same command resumes. An accelerator always
trains on the exact model, so `--only exact` there saves most of the time. Both start from the same
replicas, but training is chaotic, so only their distributions can agree.
"""

import argparse
import shutil
import time
from pathlib import Path

import joblib
import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

from n3fit_simu.batched import backend, saved
from n3fit_simu.batched.engine import Engine
from n3fit_simu.batched.stopping import NEVER
from n3fit_simu.batched.survey import Survey
from n3fit_simu.batched.trees import select

BATCH_ON_A_CORE = 50


def train(problem, weights, replicas, folder: Path) -> None:
    """Save each batch under the number of its first replica. An interrupted one goes on."""
    engine = Engine(problem)
    size = len(weights) if backend.has_accelerator() else BATCH_ON_A_CORE
    for first in range(0, len(weights), size):
        if (target := folder / f"{first + 1}.npz").exists():
            continue
        (checkpoints := target.with_suffix("")).mkdir(parents=True, exist_ok=True)
        batch, began = np.arange(len(weights))[first : first + size], time.process_time()
        own = select(replicas, batch)
        state = engine.fit(weights[batch], own, checkpoints=checkpoints).state
        best = state.best
        probe = state.probe._replace(weights=best.weights.astype(float))
        survey = Survey(problem.exact, problem.tracker, probe, own)
        np.savez(
            target,
            epoch=best.epoch,
            chi2=survey.losses.chi2,
            error=best.loss - survey.losses.watched,
            coefficients=survey.solution[0],
            pdf=problem.exact.pdf(probe.weights).T,
        )
        shutil.rmtree(checkpoints)
        seconds = time.process_time() - began
        print(f"{target}: {(best.stop_epoch + 1).sum()} steps in {seconds:.0f} CPU s", flush=True)


def compare(folder: Path, x: np.ndarray) -> None:
    sides = []
    for name in ("exact", "default"):
        batches = [np.load(path) for path in (folder / name).glob("*.npz")]
        own = {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}
        sides.append({key: values[own["epoch"] != NEVER] for key, values in own.items()})
        print(f"{name}: {len(sides[-1]['epoch'])} of {len(own['epoch'])} replicas accepted")
    print(f"Largest error of a best epoch's loss: {abs(sides[1]['error']).max():.3f}")
    for key in ("chi2", "epoch", "coefficients"):
        columns = (side[key].reshape(len(side[key]), -1).T for side in sides)
        for index, pair in enumerate(zip(*columns, strict=True)):
            shown = " and ".join(f"{own.mean():.4g} ± {own.std():.3g}" for own in pair)
            print(
                f"{key} {index}: {shown}; Kolmogorov-Smirnov p = {stats.ks_2samp(*pair).pvalue:.2f}"
            )
    inside = (x > 1e-4) & (x < 0.7)
    pdfs = [side["pdf"].reshape(len(side["pdf"]), -1, len(x))[..., inside] for side in sides]
    pulls = abs(stats.ttest_ind(*pdfs, equal_var=False).statistic)
    ratio = np.median(pdfs[1].std(axis=0) / pdfs[0].std(axis=0))
    print(
        f"PDFs: means differ by {pulls.mean():.1f} errors on average and {pulls.max():.1f} at most."
    )
    print(f"The median ratio of their spreads is {ratio:.2f}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=["exact", "default"])
    arguments = parser.parse_args()
    problem = joblib.load(arguments.folder / saved.PROBLEM_FILE, mmap_mode="c")
    inputs = joblib.load(arguments.folder / saved.REPLICAS_FILE, mmap_mode="c")
    backend.configure(1, problem.dtype)
    threadpool_limits(1)
    for name, own in {"exact": problem.on_exact_model(), "default": problem}.items():
        if arguments.only in (None, name):
            train(own, *inputs, arguments.folder / name)
    if not arguments.only:
        sampling = problem.exact.sampling
        compare(arguments.folder, np.exp(sampling.nodes.logs[0, : sampling.n_x]))


if __name__ == "__main__":
    main()
