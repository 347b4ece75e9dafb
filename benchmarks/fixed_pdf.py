"""Times a linear fixed-PDF fit of the quickstart's 3,000 points: benchmarks/fixed_pdf.py [N]

The frozen set is N copies of simu-t0, since the time does not depend on the PDFs' values.
"""

import sys
import tempfile
import time
from pathlib import Path

from threadpoolctl import threadpool_limits
from validphys.utils import yaml_safe

from n3fit_simu.commands.job import Job
from n3fit_simu.fitting.fixed_pdf import FixedPDFFit
from validphys_simu.data.loader import SimuLoader
from validphys_simu.runcard import read_fit_card

BATCH = 64


def copies_of_t0(folder: Path, count: int) -> Path:
    t0 = SimuLoader().check_pdf("simu-t0")
    folder.mkdir()
    info = t0.info | {"NumMembers": count + 1, "ErrorType": "replicas"}
    yaml_safe.dump(info, folder / f"{folder.name}.info")
    for member in range(count + 1):
        (folder / f"{folder.name}_{member:04d}.dat").symlink_to(t0.member_path(0))
    return folder


def timed(label: str, work):
    began = time.process_time()
    result = work()
    print(f"{label}: {time.process_time() - began:.1f} CPU s", flush=True)
    return result


def main(scratch: Path, count: int) -> None:
    frozen, card, folder = copies_of_t0(scratch / "set", count), scratch / "a.yml", scratch / "a"
    yaml_safe.dump(read_fit_card("quickstart").written | {"frozen_pdf": str(frozen)}, card)
    (job := Job(read_fit_card(card), folder)).set_up()
    builder, writer = job.batched.builder, job.batched.writer
    fit = FixedPDFFit(builder, SimuLoader().check_pdf(frozen), writer.theory["Q0"])

    def solve(numbers):
        return list(fit(numbers, BATCH, print, None))

    numbers = list(range(1, count + 1))
    with threadpool_limits(1):
        timed("Reading the set and the tables", lambda: solve([1]))
        results = timed(f"Fitting {count} replicas", lambda: solve(numbers))
        timed("Writing them", lambda: list(map(writer.write, results)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1000)
