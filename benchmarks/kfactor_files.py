"""Times reading SIMU files: 60 operators with all 1,830 quadratic terms, on 1,200 points."""

import itertools
import os
import tempfile
import time
from pathlib import Path

import numpy as np

from validphys_simu.kfactors import DatasetFactors, formats
from validphys_simu.parameters import Parameter
from validphys_simu.polynomial import Polynomial

OPERATORS = [f"O{n}" for n in range(60)]
N_DATASETS, N_POINTS = 24, 50


def write_files(folder: Path, rng: np.random.Generator) -> None:
    pairs = map("*".join, itertools.combinations_with_replacement(OPERATORS, 2))
    keys = ["SM", *OPERATORS, *pairs]
    for number in range(N_DATASETS):
        rows = "".join(f"  {key}: {rng.normal(size=N_POINTS).tolist()}\n" for key in keys)
        (folder / f"SIMU_SET{number}.yaml").write_text(f"EFT_LO:\n{rows}")


def report(label: str, folder: Path, parameters: list[Parameter]) -> None:
    formats._read_table.cache_clear()
    start = time.process_time()
    datasets = (DatasetFactors(f"SET{n}", folder, N_POINTS) for n in range(N_DATASETS))
    kfactor = Polynomial.concatenate([d.kfactor("EFT_LO", parameters, 2) for d in datasets])
    print(f"{label}: {time.process_time() - start:.2f} CPU s for terms {kfactor.terms.shape}")


def main() -> None:
    rng = np.random.default_rng(1)
    plain = [Parameter(name, {name: 1.0}) for name in OPERATORS]
    mixed = [Parameter(name, {op: rng.normal() for op in OPERATORS}) for name in OPERATORS]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["SIMUFIT_CACHE"] = str(folder / "cache")
        write_files(folder, rng)
        report("cold cache", folder, plain)
        report("warm cache", folder, plain)
        report("warm cache, each parameter a mix of all operators", folder, mixed)


if __name__ == "__main__":
    main()
