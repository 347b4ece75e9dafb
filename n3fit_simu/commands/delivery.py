"""From a fit that is set up to the LHAPDF set of its accepted replicas."""

import logging
import math
from fractions import Fraction

from n3fit_simu.commands import evolve, postfit
from n3fit_simu.commands.job import Job
from validphys_simu.io import layout
from validphys_simu.io.errors import InputError, SimuError
from validphys_simu.results import provenance

log = logging.getLogger(__name__)

# Spare replicas cost less in the first batch than in a second round. More are vetoed where
# polynomial terms are trained, for ending in a minimum that is not the lowest.
_SPARE, _SPARE_IF_POLYNOMIAL = Fraction(11, 10), Fraction(13, 10)
# With fewer than this part of the replicas passing, those that do are not a fair sample.
_LOWEST_YIELD = 1 / 3


def deliver(job: Job, n_replicas: int) -> None:
    """Fit a job that is set up until enough replicas pass, evolve those, and run postfit."""
    card, folder = job.card, job.folder
    evolve.require_evolution(card)
    available = job.available_replicas
    if n_replicas > available:
        raise InputError(f"{card} freezes or loads only {available} PDFs. Ask for no more with -n.")
    last = 0
    trains_polynomial = card.is_polynomial and card.simu_solver == "gradient"
    wanted = math.ceil(n_replicas * (_SPARE_IF_POLYNOMIAL if trains_polynomial else _SPARE))
    while True:
        first, last = last + 1, min(wanted, available)
        job.fit(range(first, last + 1))
        # Not those of a later round, so that an interrupted run goes the same way again.
        vetoes = postfit.vetoes(folder, range(1, last + 1))
        passing = last - vetoes.total()
        reasons = ", ".join(f"{count} for {reason}" for reason, count in vetoes.most_common())
        verdict = f"{passing} of {last} replicas pass" + f" (vetoed: {reasons})" * bool(vetoes)
        log.info(f"{verdict}.")
        if passing >= n_replicas:
            break
        if last == available or passing + 1 < _LOWEST_YIELD * last:
            advice = f"More 'epochs' or 'stopping_patience' in {card} usually help."
            if last == available:
                advice = f"{card} freezes or loads no more PDFs, so ask for fewer with -n."
            elif vetoes.most_common(1)[0][0] == "constraints":
                advice = f"Raise the 'penalty' of the 'simu_constraints' in {card}."
            raise SimuError(
                f"Only {verdict}, and {n_replicas} were asked for. {advice} "
                f"The replicas are in {folder / layout.FITTED}."
            )
        wanted = last + math.ceil((n_replicas - passing) * _SPARE * last / max(passing, 1))
    log.info("Evolving the replicas.")
    with provenance.lock(folder):
        evolve.evolve(folder)
        postfit.run_postfit(folder, n_replicas)


def deliver_companion(companion: Job, n_replicas: int) -> None:
    log.info(f"Making the companion fit {companion.folder.name}.")
    companion.set_up()
    deliver(companion, n_replicas)
