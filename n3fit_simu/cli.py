"""The `simufit` command. Each subcommand imports what it needs, so that --help is instant."""

import argparse
import atexit
import contextlib
import gc
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from n3fit_simu.commands.options import DEFAULT_REPLICAS, ENGINES, MAX_COUNT, SCAN_REPLICAS
from n3fit_simu.commands.screen import show_log
from validphys_simu.io import layout
from validphys_simu.io.errors import InputError, SimuError

_CARD, _FIT = "a runcard's path, or a bundled one's name", "a fit's folder or name"
# With Python's 2,000, the collector takes a tenth of the time of imports and of drawing.
_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000
_NAME = "the runcard's name"
_COMPARISON_SWITCHES = {
    "bsmonly": "only the sections on the parameters",
    "bsmonly_2d": "those, and the scatter plots of pairs",
    "reduced": "those on the parameters, the PDFs and the χ²",
    "use_fitcommondata": "use the data stored in the fits",
}


def _run(report: bool, **options: Any) -> None:
    from n3fit_simu.api import run

    fit = run(**options, report=False)
    print(f"\n{fit}", flush=True)
    if report:
        print(f"\nReport: {fit.write_report()}")


def _coverage(card: str, output: Path | None, scheduler: str | None, **study: Any) -> None:
    from n3fit_simu.commands.job import opened
    from n3fit_simu.plugin.start_up import start_backend

    with opened(card, output or f"{Path(card).stem}_coverage", scheduler=scheduler) as job:
        start_backend(job.card)
        from n3fit_simu.commands.coverage import measure_coverage

        print(measure_coverage(job, **study))


def _scan(card: str, output: Path | None, **options: Any) -> None:
    from n3fit_simu.api.scanning import default_folder, scan
    from validphys_simu.results.scan import StoredScan

    output = (output or default_folder(card)).expanduser()
    scan(card, output=output, **options)
    print(f"\n{StoredScan(output)}")
    if options["report"]:
        print(f"\nReport: {output / layout.REPORT_PAGE}")


def _export(fit: str, output: Path | None) -> None:
    from n3fit_simu.api import export

    print(*export(fit, output), sep="\n")


def _project(card: str, output: Path | None) -> None:
    from validphys_simu.runcard.inheritance import find_card
    from validphys_simu.theory import project

    print(*project(find_card(card), output := output or Path("projections")), sep="\n")
    print(f"Add {output.resolve()} to data_path in your nnpdf profile to use them.")


def _check(card: str) -> int:
    from validphys_simu.check import check_card
    from validphys_simu.runcard.inheritance import find_card

    text, status = check_card(find_card(card))
    print(text)
    return status


def _evolve(fit: str) -> None:
    from n3fit_simu.commands.evolve import evolve_stored

    evolve_stored(fit)


def _report(card: str, output: Path | None) -> None:
    from validphys_simu.reports.program import run_report
    from validphys_simu.runcard.inheritance import find_card

    run_report(find_card(card), output or "output")


def _compare(output: Path | None, **options: Any) -> None:
    from validphys_simu.reports.compare import compare_fits

    print(f"Report: {compare_fits(output=output or 'output', **options)}")


def _theory(theoryid: str) -> None:
    from validphys_simu.theory import theory_folder

    print(theory_folder(theoryid))


def _setup(card: str, output: Path | None) -> None:
    from n3fit_simu.commands.job import opened

    with opened(card, output, trains=False) as job:
        job.set_up()


def _fit(
    card: str, first: int, last: int | None, hyperopt: int | None, save_problem: Path, **how: Any
) -> None:
    if not (replicas := range(first, (last or first) + 1)):
        raise InputError(f"-r {last} is the last replica, and cannot come before {first}.")
    from n3fit_simu.commands.job import opened

    with opened(card, trains=not save_problem, **how) as job:
        if save_problem:
            job.save_problem(replicas, save_problem)
        else:
            job.fit(replicas, hyperopt)


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MAX_COUNT:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to {MAX_COUNT}")
    return int(text)


def _reach(text: str) -> tuple[str, float]:
    name, _, reach = text.rpartition("=")
    with contextlib.suppress(ValueError):
        if name.strip() and 0 < float(reach) < math.inf:
            return name.strip(), float(reach)
    raise argparse.ArgumentTypeError(f"{text!r} is not a name and a positive number, like W=2e-4")


def _signals(text: str) -> dict[str, list[float]]:
    name, _, listed = text.rpartition("=")
    with contextlib.suppress(ValueError):
        values = [float(value) for value in listed.split(",")]
        if name.strip() and all(map(math.isfinite, values)):
            return {name.strip(): values}
    raise argparse.ArgumentTypeError(f"{text!r} is not a name and numbers, like W=0,8e-5,3e-4")


def _parser() -> argparse.ArgumentParser:
    """Each option has the name of the argument that takes it."""
    parser = argparse.ArgumentParser(
        prog="simufit",
        description="Fit parton distributions together with new-physics parameters.",
        epilog="Exit status: 0 done, 1 the work failed, 2 wrong input, 3 a resource is missing.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(action: Any, text: str, *inputs: str, output: str = "") -> argparse.ArgumentParser:
        sub = commands.add_parser(action.__name__.removeprefix("_"), help=text, description=text)
        sub.set_defaults(action=action)
        sub.add_argument("-v", "--verbose", action="store_true", help="show nnpdf's own log too")
        for name in inputs:
            sub.add_argument(name, metavar=name.upper(), help=_CARD if name == "card" else _FIT)
        if output:
            where = f"the folder to write to (default: {output})"
            sub.add_argument("-o", "--output", metavar="DIR", type=Path, help=where)
        return sub

    def count(sub: argparse.ArgumentParser, flags: str, name: str, default: int, text: str) -> None:
        text += f" (default: {default})"
        sub.add_argument(
            *flags.split(), dest=name, metavar="N", type=_count, default=default, help=text
        )

    run = command(_run, "from a runcard to bounds and a report", "card", output=_NAME)
    count(run, "-n --replicas", "replicas", DEFAULT_REPLICAS, "replicas to deliver")
    run.add_argument(
        "--with-fixed-pdf", action="store_true", help="also fit at fixed PDF, and compare"
    )
    run.add_argument(
        "--posterior",
        action=argparse.BooleanOptionalAction,
        help="also give the Bayesian posterior (default: if the fit is not linear)",
    )
    run.add_argument(
        "--max-steps", metavar="N", type=int, help="give up on the posterior after so many steps"
    )
    coverage = command(
        _coverage, "count how often a closure test's bounds hold", "card", output="CARD_coverage"
    )
    count(coverage, "-c --closures", "n_closures", 50, "independent closure fits")
    count(coverage, "-n --replicas", "n_replicas", 20, "replicas of each")
    coverage.add_argument(
        "--truths", metavar="PDF", help="a set or fit whose replicas are the closures' true PDFs"
    )
    coverage.add_argument(
        "--vary",
        dest="reaches",
        metavar="NAME=REACH",
        type=_reach,
        action="append",
        help="draw this parameter's true value anew for each closure, between -REACH and REACH",
    )
    coverage.add_argument(
        "--both", action="store_true", help="test the replicas and the posterior, whichever leads"
    )
    scan = command(_scan, "find how large a signal the PDFs can hide", "card", output="CARD_scan")
    scan.add_argument(
        "signals", metavar="NAME=VALUES", type=_signals, help="the injected values, like W=0,8e-5"
    )
    count(scan, "-n --replicas", "replicas", SCAN_REPLICAS, "replicas for each value")
    command(_export, "write a fit's likelihood for other programs", "fit", output="FIT_export")
    command(_check, "validate a runcard, without fitting or downloading", "card")
    command(_setup, "prepare a fit's folder, as vp-setupfit does", "card", output=_NAME)
    fit = command(_fit, "fit replicas, as n3fit does", "card", output=_NAME)
    fit.add_argument("first", metavar="FIRST", type=_count, help="the first replica")
    fit.add_argument("-r", "--replica_range", dest="last", type=_count, help="the last replica")
    fit.add_argument("--hyperopt", metavar="N", type=_count, help="scan N sets of hyperparameters")
    fit.add_argument(
        "--save-problem", metavar="DIR", type=Path, help="write the engine's arrays, and do not fit"
    )
    command(_evolve, "evolve a fit's replicas into LHAPDF grids", "fit")
    command(_report, "run a validphys runcard, with our actions", "card", output="output")
    compare = command(_compare, "compare two fits", "fit", "reference", output="output")
    for name, text in _COMPARISON_SWITCHES.items():
        compare.add_argument(f"--{name}", action="store_true", help=text)
    compare.add_argument(
        "--norm_threshold", metavar="X", type=float, help="regularise the covariance matrices"
    )
    command(_theory, "build the built-in theory if needed, and print its folder").add_argument(
        "theoryid", nargs="?", default="builtin", help="builtin, or for example builtin-as0.116"
    )
    command(_project, "write the files of a future measurement", "card", output="projections")
    for sub in (run, fit):
        sub.add_argument("--engine", choices=ENGINES, help="default: batched, if the card allows")
    for sub in (run, scan):
        sub.add_argument("--no-report", dest="report", action="store_false", help="write no report")
    for sub in (run, fit, coverage, scan):
        sub.add_argument("--scheduler", metavar="ADDRESS", help="train on this Dask cluster")
    return parser


def _remedy(error: OSError) -> str:
    # By default nnpdf creates its folders inside the installation, as soon as it is imported.
    if str(Path(sys.prefix, "share", "NNPDF")) in str(error):
        return (
            "If this installation is read-only, add the line `nnpdf_share: ~/.local/share/NNPDF`"
            " to ~/.config/NNPDF/nnprofile.yaml."
        )
    return "Once that is mended, run the same command again."


def main(argv: Sequence[str] | None = None) -> int:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # The last collection would free nothing that exit does not.
    options = vars(_parser().parse_args(argv))
    show_log(options.pop("verbose"))
    try:
        return options.pop("action")(**options) or 0
    except SimuError as error:
        print(f"simufit: {error}", file=sys.stderr)
        return error.exit_status
    except OSError as error:
        print(f"simufit: {str(error).rstrip('!')}. {_remedy(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("simufit: interrupted. The same command goes on from here.", file=sys.stderr)
        return 130
