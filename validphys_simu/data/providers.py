"""Providers that take the place of the host's, under the same names.

Any name imported here becomes a provider too, and would hide a host provider of that name.
"""

import logging

import numpy as np
from validphys.core import PDF, DataSetSpec, TheoryIDSpec
from validphys.loader import EkoNotFound, Loader

from validphys_simu.data.theories import BuiltinTheory
from validphys_simu.predictions import sm_predictions_of

log = logging.getLogger(__name__)


def dataset_t0_predictions(t0dataset: DataSetSpec, t0set: PDF) -> np.ndarray:
    """The SM prediction of the t0 set's central member, after cuts."""
    return sm_predictions_of(t0dataset, t0set, central_only=True)[0]


def evolven3fit_checks_action(theoryid: TheoryIDSpec) -> None:
    """Warn early if the evolution operator is missing. Unlike the host's, downloads nothing."""
    if isinstance(theoryid, BuiltinTheory):
        return
    try:
        Loader().check_eko(theoryid.id)
    except EkoNotFound:
        log.warning(
            f"{theoryid} has no evolution operator here. Evolving the fit will need it: "
            f"`vp-get eko {theoryid.id}`."
        )
