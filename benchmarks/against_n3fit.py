"""Stock n3fit and simufit side by side, on the same card, tables and cores.

    python benchmarks/against_n3fit.py global --replicas 64 1
    python benchmarks/against_n3fit.py DATA CARD --replicas 8 --diagonal off on

The folder DATA of docs/grids.md, or else your nnpdf profile, holds what the card needs. For a
bundled card, stock n3fit gets a copy of our tables. A card given by its path must be one that it
runs as it is. Needs Linux. Stock n3fit takes over 10 GB for 64 replicas, and with `diagonal_basis`
over 20 GB for 24.

Both run on the same cores, and all times are CPU times. Stock's step is the time between its log
lines for epochs 100 and 200. Ours is the average over a whole fit, with its early epochs,
compilation and all corrections: what that fit takes beyond one of a single epoch. "Outside
training" is set-up plus fit, less the steps, with our cache filled; ours is the median of three.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil
from paper import use_offline_profile

# nnpdf reads its profile on import, so the plugin is imported only after `use_offline_profile`.

SHORT = 200
DATA_FOLDERS = ("nnpdf_theories", "theories/theory_200/fastkernel", "commondata/yaml")


class Run(NamedTuple):
    seconds: float
    gigabytes: float
    epochs_at: list[float]


class Result(NamedTuple):
    step: float  # seconds for one replica
    outside: float
    gigabytes: float


def timed(*command: object) -> Run:
    epochs_at, log = [], []
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    program = Path(sys.executable).with_name(str(command[0]))
    process = subprocess.Popen([program, *map(str, command[1:])], **pipes)
    for line in process.stdout:
        log.append(line)
        if "Epoch " in line:
            epochs_at.append(sum(psutil.Process(process.pid).cpu_times()[:2]))
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{''.join(log[-30:])}")
    return Run(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6, epochs_at)


def write_card(card: dict, name: str, **network: object) -> Path:
    from validphys_simu.runcard import as_yaml_text

    # To save pseudodata, stock n3fit keeps the whole covariance several times for each replica.
    changes = {"fitting": card["fitting"] | {"savepseudodata": False}}
    changes["parameters"] = card["parameters"] | network
    (path := Path(f"{name}.yml")).write_text(as_yaml_text(card | changes))
    shutil.rmtree(name, ignore_errors=True)
    return path


def stock(card: dict, each_size: list[int]) -> Iterator[Result]:
    path = write_card(card, "stock", epochs=SHORT, stopping_patience=1.0)
    setup = timed("vp-setupfit", path)
    for size in each_size:
        fit = timed("n3fit", path, 1, "-r", size)
        step = (fit.epochs_at[-1] - fit.epochs_at[0]) / (SHORT - 100)
        yield Result(step / size, setup.seconds + fit.seconds - SHORT * step, fit.gigabytes)


def ours(card: dict, size: int) -> Result:
    def run(**network: object) -> tuple[float, Run]:
        path = write_card(card, "ours", **network)
        return timed("simufit", "setup", path).seconds, timed("simufit", "fit", path, 1, "-r", size)

    # One run of a few seconds varies by a fifth on a busy machine.
    runs = [run(epochs=1) for _ in range(3)]
    _, (setup, short), _ = sorted(runs, key=lambda own: own[0] + own[1].seconds)
    _, whole = run()
    summaries = Path("ours").glob("nnfit/replica_*/ours.json")
    steps = sum(json.loads(path.read_text())["stop_epoch"] for path in summaries)
    return Result((whole.seconds - short.seconds) / steps, setup + short.seconds, whole.gigabytes)


def show(label: str, name: str, step: float, outside: float, gigabytes: float) -> None:
    print(f"{label:14}{name:10}{step:12.3f}{outside:12.1f}{gigabytes:10.2f}", flush=True)


def compare(card: dict, sizes: list[int], with_stock: bool) -> None:
    filling = write_card(card, "ours", epochs=1)
    timed("simufit", "setup", filling), timed("simufit", "fit", filling, 1)
    print(f"{'':24}{'step, ms':>12}{'outside, s':>12}{'peak, GB':>10}")
    others = stock(card, sizes) if with_stock else [None] * len(sizes)
    for size, other in zip(sizes, others, strict=True):
        label = f"{size} replicas"
        if other:
            show(label, "n3fit", 1e3 * other.step, *other[1:])
        mine = ours(card, size)
        show(label, "simufit", 1e3 * mine.step, *mine[1:])
        if other:
            show(label, "ratio", *(a / b for a, b in zip(other, mine, strict=True)))


def card_for_both(name: str, scratch: Path) -> dict:
    from global_tables import write_stock_profile

    from validphys_simu.runcard import read_fit_card

    if Path(name).is_file():
        return read_fit_card(name).written
    environment, card = write_stock_profile(scratch, name)
    os.environ.update(environment)
    return card


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", metavar="DATA", type=Path, nargs="?")
    parser.add_argument("card", help="a bundled card of a Standard Model fit, or a path")
    parser.add_argument("--replicas", type=int, nargs="+", default=[64, 1])
    parser.add_argument("--diagonal", nargs="+", choices=["off", "on"], help="default: the card's")
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--no-stock", action="store_true", help="time simufit alone")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-arguments.cores :])
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.data:
            use_offline_profile(arguments.data.resolve(), Path(scratch), DATA_FOLDERS)
        card = card_for_both(arguments.card, Path(scratch)) | {"maxcores": arguments.cores}
        os.chdir(scratch)
        for diagonal in arguments.diagonal or [None]:
            if diagonal:
                card["diagonal_basis"] = diagonal == "on"
                print(f"diagonal_basis {diagonal}")
            compare(card, arguments.replicas, not arguments.no_stock)


if __name__ == "__main__":
    main()
