"""`simufit run`: from a runcard to bounds and a report."""

import logging
import math
from pathlib import Path
from typing import Any

from validphys.utils import yaml_safe

from n3fit_simu import evolve, postfit, steps
from n3fit_simu.engines import choose_engine
from n3fit_simu.folders import finished_replicas
from validphys_simu.compare import write_fit_report
from validphys_simu.errors import InputError, SimuError
from validphys_simu.files import written_whole
from validphys_simu.fits import fit_bounds
from validphys_simu.inference.bounds import shift_and_broadening
from validphys_simu.inference.directions import Direction
from validphys_simu.inference.spreadsheet import write_csv
from validphys_simu.inference.summary import bounds_text
from validphys_simu.record import read_record
from validphys_simu.runcard import read_fit_card

log = logging.getLogger(__name__)

# Spare replicas cost less in the first batch than in a second round.
_SPARE = 1.1
# With fewer than this part of the replicas passing, those that do are not a fair sample.
_LOWEST_YIELD = 1 / 3


def run(
    card: Path,
    folder: Path,
    n_replicas: int,
    engine: str | None = None,
    with_fixed_pdf: bool = False,
) -> None:
    given = read_fit_card(card)
    choose_engine(given, engine)
    if with_fixed_pdf and (given.get("fixed_pdf_fit") or "simu_parameters" not in given):
        raise InputError(
            f"--with-fixed-pdf needs 'simu_parameters' in {card}, and no 'fixed_pdf_fit'."
        )
    deliver(card, folder, n_replicas, engine)
    reference = None
    if with_fixed_pdf:
        reference = deliver_variant(
            given | {"fixed_pdf_fit": True}, folder, "fixed_pdf", n_replicas
        )
    text = _save_bounds(folder, reference)
    log.info("Writing the report.")
    write_fit_report(folder, folder / "report", reference)
    print(f"\n{text}\n\nReport: {folder / 'report' / 'index.html'}")


def deliver(card: Path, folder: Path, n_replicas: int, engine: str | None = None) -> None:
    """Set up, fit until enough replicas pass postfit's vetoes, evolve them, and run postfit."""
    given = read_fit_card(card)
    steps.set_up(card, folder)
    evolve.require_evolution(given)
    available = steps.available_replicas(given)
    if n_replicas > available:
        raise InputError(f"{card} freezes or loads only {available} PDFs. Ask for no more with -n.")
    last = 0
    wanted = math.ceil(n_replicas * _SPARE)
    while True:
        first, last = last + 1, min(wanted, available)
        steps.fit(card, folder, range(first, last + 1), engine)
        fitted = finished_replicas(folder)
        vetoes = postfit.vetoes(folder, fitted)
        passing = len(fitted) - vetoes.total()
        reasons = ", ".join(f"{count} for {reason}" for reason, count in vetoes.most_common())
        verdict = f"{passing} of {len(fitted)} replicas pass" + f" (vetoed: {reasons})" * bool(
            vetoes
        )
        log.info(f"{verdict}.")
        if passing >= n_replicas:
            break
        if last == available or passing + 1 < _LOWEST_YIELD * len(fitted):
            raise SimuError(
                f"Only {verdict}, and {n_replicas} were asked for. More 'epochs' or "
                f"'stopping_patience' in {card} usually help. The replicas are in {folder}/nnfit."
            )
        wanted = last + math.ceil((n_replicas - passing) * _SPARE * len(fitted) / max(passing, 1))
    log.info("Evolving the replicas.")
    evolve.evolve(folder)
    postfit.run_postfit(folder, n_replicas)


def deliver_variant(card: dict[str, Any], folder: Path, label: str, n_replicas: int) -> Path:
    """A fit of an edited card, inside the folder of the fit that needs it."""
    variant = folder / f"{folder.name}_{label}"
    with written_whole(variant.with_suffix(".yml")) as draft:
        yaml_safe.dump(card, draft)
    log.info(f"Making the companion fit {variant.name}.")
    deliver(variant.with_suffix(".yml"), variant, n_replicas)
    return variant


def _save_bounds(folder: Path, reference: Path | None) -> str:
    """Write bounds.csv, and return what to show."""
    bounds = fit_bounds(folder)
    write_csv(bounds, folder / "bounds.csv")
    if bounds.empty:
        return "The runcard has no parameters, so there are no bounds."
    text = bounds_text(bounds, [Direction(**d) for d in read_record(folder).get("directions", ())])
    if reference is None:
        return text
    change = shift_and_broadening(bounds, fit_bounds(reference))
    write_csv(change, folder / "broadening.csv")
    formats = {"shift": "{:+.2g}".format} | dict.fromkeys(change.columns[2:], "{:+.0%}".format)
    table = change.to_string(index=False, formatters=formats, na_rep="")
    return f"{text}\n\nWith the PDF fixed:\n{_save_bounds(reference, None)}\n\n{table}"
