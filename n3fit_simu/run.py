"""`simufit run`: from a runcard to bounds and a report."""

import logging
import math
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

from validphys.utils import yaml_safe

from n3fit_simu import derived, evolve, posterior, postfit, provenance, steps
from n3fit_simu.engines import choose_engine
from n3fit_simu.folders import companion_folder
from validphys_simu.compare import write_fit_report
from validphys_simu.errors import InputError, SimuError
from validphys_simu.files import written_whole
from validphys_simu.fits import StoredFit
from validphys_simu.inference.bounds import shift_and_broadening
from validphys_simu.inference.chains import MAX_STEPS
from validphys_simu.inference.spreadsheet import write_csv
from validphys_simu.inference.summary import bounds_text
from validphys_simu.record import read_record, update_record
from validphys_simu.runcard import parameters_of, read_fit_card, solver_of

if TYPE_CHECKING:
    from n3fit_simu.coefficients import Coefficients

log = logging.getLogger(__name__)

# Spare replicas cost less in the first batch than in a second round. More are vetoed where
# polynomial terms are trained, for ending in a minimum that is not the lowest.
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
    max_steps: int | None = None,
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

    if with_posterior:
        _require_posterior(card, folder, n_replicas)
    elif max_steps:
        raise InputError("--max-steps has no effect without a posterior. Add --posterior.")
    max_steps = max_steps or MAX_STEPS

    deliver(card, folder, n_replicas, engine)
    reference = deliver_variant(frozen, folder, "fixed_pdf", n_replicas) if with_fixed_pdf else None
    fits = list(filter(None, (folder, reference)))
    lacking = []
    for fit in fits:
        derived.discard_stale(fit)
        is_lacking = with_posterior and StoredFit(fit).posterior is None
        # Until the posterior is there, this keeps the replicas from standing in for it.
        update_record(fit, posterior_problems=["The posterior is not finished."] * is_lacking)
        _write_bounds(fit)
        lacking += [fit] * is_lacking
    for fit in lacking:
        derived.discard(folder, derived.BROADENING_FILE, derived.REPORT_PAGE)
        problems = add_posterior(fit, n_replicas, engine, max_steps)
        _write_bounds(fit)
        if problems:
            raise SimuError(
                f"{fit.name} has no posterior. {' '.join(problems)} The chains are kept, and go on"
                f" if you run the same command with --max-steps {4 * max_steps}."
            )
    text = _summary(folder, reference)
    log.info("Writing the report.")
    write_fit_report(folder, folder / "report", reference)
    derived.tie(folder, derived.REPORT_PAGE)
    print(f"\n{text}\n\nReport: {folder / derived.REPORT_PAGE}")


def _write_bounds(folder: Path) -> None:
    write_csv(StoredFit(folder).bounds, folder / derived.BOUNDS_FILE)
    derived.tie(folder, derived.BOUNDS_FILE)


def _is_polynomial(card: dict[str, Any]) -> bool:
    return card.get("simu_order", 1) > 1 and any(p.fixed is None for p in parameters_of(card))


def _coefficients(folder: Path) -> "Coefficients":
    return steps.provide("simu_coefficients", folder / "filter.yml", folder, [1])


def _require_posterior(card: Path, folder: Path, n_replicas: int) -> None:
    """Refuse before any replica is fitted."""
    reason: str | None = "The uncertainty of the PDFs needs -n 2 or more."
    if n_replicas > 1:
        steps.set_up(card, folder)
        is_frozen = bool(read_fit_card(card).get("fixed_pdf_fit"))
        reason = posterior.obstacle(_coefficients(folder), is_frozen)
    if reason:
        raise InputError(
            f"{card} can have no posterior. {reason} With --no-posterior, the bounds are the spread"
            " of the replicas, which is a credible interval only at linear order."
        )


def deliver(card: Path, folder: Path, n_replicas: int, engine: str | None = None) -> None:
    """Set up, fit until enough replicas pass postfit's vetoes, evolve them, and run postfit."""
    given = read_fit_card(card)
    steps.set_up(card, folder)
    evolve.require_evolution(given)
    available = steps.available_replicas(given)
    if n_replicas > available:
        raise InputError(f"{card} freezes or loads only {available} PDFs. Ask for no more with -n.")
    last = 0
    trains_polynomial = _is_polynomial(given) and solver_of(given) == "gradient"
    wanted = math.ceil(n_replicas * (_SPARE_IF_POLYNOMIAL if trains_polynomial else _SPARE))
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
    variant = companion_folder(folder, label)
    with written_whole(variant.with_suffix(".yml")) as draft:
        yaml_safe.dump(card, draft)
    log.info(f"Making the companion fit {variant.name}.")
    deliver(variant.with_suffix(".yml"), variant, n_replicas, engine)
    return variant


def add_posterior(
    folder: Path, n_replicas: int, engine: str | None = None, max_steps: int = MAX_STEPS
) -> list[str]:
    """Sample the posterior of a delivered fit, and return the checks that its chains failed."""
    given, coefficients = read_fit_card(folder / "filter.yml"), _coefficients(folder)
    is_frozen, values = bool(given.get("fixed_pdf_fit")), StoredFit(folder).replicas.to_numpy()
    source = folder
    if posterior.needs_companion(coefficients, is_frozen, values):
        companion = posterior.companion_card(given, coefficients)
        source = deliver_variant(companion, folder, "blind", n_replicas, engine)
    is_blinded = source != folder or "host" in read_record(folder).get("engines", ())
    return posterior.save_posterior(coefficients, folder, source, is_blinded, max_steps)


def _summary(folder: Path, reference: Path | None) -> str:
    """What to show. With a reference, this also writes broadening.csv."""
    fit = StoredFit(folder)
    if fit.bounds.empty:
        return "The runcard has no parameters, so there are no bounds."
    parts = [bounds_text(fit.bounds, fit.directions)]
    if fit.is_linear and fit.posterior_bounds is not None:
        parts.append(bounds_text(fit.posterior_bounds))
    if fit.warnings:
        parts.append("\n".join(fit.warnings))
    if reference is not None:
        change = shift_and_broadening(fit.bounds, StoredFit(reference).bounds)
        write_csv(change, folder / derived.BROADENING_FILE)
        derived.tie(folder, derived.BROADENING_FILE)
        formats = {"shift": "{:+.2g}".format} | dict.fromkeys(change.columns[2:], "{:+.0%}".format)
        parts.append(f"With the PDF fixed:\n{_summary(reference, None)}")
        parts.append(change.to_string(index=False, formatters=formats, na_rep=""))
    return "\n\n".join(parts)
