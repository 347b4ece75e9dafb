"""`simufit run`: from a runcard to bounds and a report."""

import logging
import math
from fractions import Fraction
from pathlib import Path
from typing import Any

from validphys.utils import yaml_safe

from n3fit_simu import evolve, posterior, postfit, provenance, steps
from n3fit_simu.engines import choose_engine
from validphys_simu.compare import write_fit_report
from validphys_simu.errors import InputError, SimuError
from validphys_simu.files import written_whole
from validphys_simu.fits import StoredFit
from validphys_simu.inference.bounds import shift_and_broadening
from validphys_simu.inference.spreadsheet import write_csv
from validphys_simu.inference.summary import bounds_text
from validphys_simu.runcard import read_fit_card

log = logging.getLogger(__name__)

# Spare replicas cost less in the first batch than in a second round. Beyond linear order, more are
# vetoed, for ending in a minimum that is not the lowest.
_SPARE, _SPARE_IF_POLYNOMIAL = Fraction(11, 10), Fraction(13, 10)
# With fewer than this part of the replicas passing, those that do are not a fair sample.
_LOWEST_YIELD = 1 / 3


def run(
    card: Path,
    folder: Path,
    n_replicas: int,
    engine: str | None = None,
    with_fixed_pdf: bool = False,
    with_posterior: bool | None = None,
) -> None:
    """By default there is a posterior if the card keeps terms beyond linear order."""
    given = read_fit_card(card)
    choose_engine(given, engine)
    frozen = given | {"fixed_pdf_fit": True}
    if with_fixed_pdf:
        if given.get("fixed_pdf_fit") or "simu_parameters" not in given:
            raise InputError(
                f"--with-fixed-pdf needs 'simu_parameters' in {card}, and no 'fixed_pdf_fit'."
            )
        choose_engine(frozen, None)
    if with_posterior is None:
        with_posterior = _is_polynomial(given)
    elif with_posterior and "simu_parameters" not in given:
        raise InputError(f"--posterior needs 'simu_parameters' in {card}.")

    deliver(card, folder, n_replicas, engine)
    reference = deliver_variant(frozen, folder, "fixed_pdf", n_replicas) if with_fixed_pdf else None
    for fit in filter(None, (folder, reference)):
        # One from an earlier run may rest on other replicas.
        posterior.discard_posterior(fit)
        if with_posterior and (problems := _add_posterior(fit, n_replicas, engine)):
            log.warning(f"{fit.name} has no posterior. {' '.join(problems)}")
    text = _save_bounds(folder, reference)
    log.info("Writing the report.")
    write_fit_report(folder, folder / "report", reference)
    print(f"\n{text}\n\nReport: {folder / 'report' / 'index.html'}")


def _is_polynomial(card: dict[str, Any]) -> bool:
    return "simu_parameters" in card and card.get("simu_order", 1) > 1


def deliver(card: Path, folder: Path, n_replicas: int, engine: str | None = None) -> None:
    """Set up, fit until enough replicas pass postfit's vetoes, evolve them, and run postfit."""
    given = read_fit_card(card)
    steps.set_up(card, folder)
    evolve.require_evolution(given)
    available = steps.available_replicas(given)
    if n_replicas > available:
        raise InputError(f"{card} freezes or loads only {available} PDFs. Ask for no more with -n.")
    last = 0
    wanted = math.ceil(n_replicas * (_SPARE_IF_POLYNOMIAL if _is_polynomial(given) else _SPARE))
    while True:
        first, last = last + 1, min(wanted, available)
        steps.fit(card, folder, range(first, last + 1), engine)
        # Not those of a later round, so that an interrupted run goes the same way again.
        fitted = range(1, last + 1)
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
            advice = f"More 'epochs' or 'stopping_patience' in {card} usually help."
            if last == available:
                advice = f"{card} freezes or loads no more PDFs, so ask for fewer with -n."
            elif vetoes.most_common(1)[0][0] == "constraints":
                advice = f"Raise the 'penalty' of the 'simu_constraints' in {card}."
            raise SimuError(
                f"Only {verdict}, and {n_replicas} were asked for. {advice} "
                f"The replicas are in {folder}/nnfit."
            )
        wanted = last + math.ceil((n_replicas - passing) * _SPARE * len(fitted) / max(passing, 1))
    log.info("Evolving the replicas.")
    with provenance.lock(folder):
        evolve.evolve(folder)
        postfit.run_postfit(folder, n_replicas)


def deliver_variant(
    card: dict[str, Any], folder: Path, label: str, n_replicas: int, engine: str | None = None
) -> Path:
    """A fit of an edited card, inside the folder of the fit that needs it."""
    variant = folder / f"{folder.name}_{label}"
    with written_whole(variant.with_suffix(".yml")) as draft:
        yaml_safe.dump(card, draft)
    log.info(f"Making the companion fit {variant.name}.")
    deliver(variant.with_suffix(".yml"), variant, n_replicas, engine)
    return variant


def _add_posterior(folder: Path, n_replicas: int, engine: str | None) -> list[str]:
    """Returns what prevented it."""
    card = folder / "filter.yml"
    given = read_fit_card(card)
    is_frozen = bool(given.get("fixed_pdf_fit"))
    coefficients = steps.provide("simu_coefficients", card, folder, [1])
    if reason := posterior.obstacle(coefficients.marginal, is_frozen):
        return [reason]
    source = folder
    if posterior.needs_companion(coefficients.marginal, is_frozen):
        companion = posterior.companion_card(given, coefficients.marginal)
        source = deliver_variant(companion, folder, "blind", n_replicas, engine)
    return posterior.save_posterior(coefficients, folder, source)


def _save_bounds(folder: Path, reference: Path | None) -> str:
    """Write bounds.csv, and return what to show."""
    fit = StoredFit(folder)
    write_csv(fit.bounds, folder / "bounds.csv")
    if fit.bounds.empty:
        return "The runcard has no parameters, so there are no bounds."
    parts = [bounds_text(fit.bounds, fit.directions)]
    if fit.posterior_bounds is not None:
        parts.append(bounds_text(fit.posterior_bounds if fit.is_linear else fit.replica_bounds))
    if fit.warnings:
        parts.append("\n".join(fit.warnings))
    if reference is not None:
        other = StoredFit(reference)
        # A posterior's width is not comparable with a spread of replicas.
        pair = [f.bounds if fit.method == other.method else f.replica_bounds for f in (fit, other)]
        change = shift_and_broadening(*pair)
        write_csv(change, folder / "broadening.csv")
        formats = {"shift": "{:+.2g}".format} | dict.fromkeys(change.columns[2:], "{:+.0%}".format)
        parts.append(f"With the PDF fixed:\n{_save_bounds(reference, None)}")
        parts.append(change.to_string(index=False, formatters=formats, na_rep=""))
    return "\n\n".join(parts)
