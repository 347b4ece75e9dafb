"""The table of how a fit's bounds depend on its cut on the scale."""

import logging
from collections.abc import Callable
from pathlib import Path

from n3fit_simu.commands.fitted_points import FittedPoints
from validphys_simu.inference.validity import bounds_by_max_scale
from validphys_simu.io import layout
from validphys_simu.io.errors import InputError
from validphys_simu.results import derived
from validphys_simu.results.stored_fit import StoredFit

log = logging.getLogger(__name__)


def add_validity(folder: Path, read_points: Callable[[], FittedPoints]) -> None:
    """Write it if the card has that cut and the folder lacks it."""
    fit = StoredFit(folder)
    has_free = any(parameter.fixed is None for parameter in fit.parameters)
    if not (has_free and fit.card.simu_max_scale) or fit.validity is not None:
        return
    try:
        points = read_points()
    except InputError as error:
        log.warning(f"There is no {layout.VALIDITY}. {error}")
        return
    if len(points.data.relevant_points):
        derived.write(bounds_by_max_scale(points.data, points.scales()), folder, layout.VALIDITY)
