"""Providers that take the place of the host's, under the same names.

Any name imported here becomes a provider too, and would hide a host provider of that name.
"""

import functools
import logging

import numpy as np
from nnpdf_data.coredata import CommonData
from validphys import n3fit_data
from validphys.core import PDF, CommonDataSpec, DataGroupSpec, DataSetSpec, TheoryIDSpec
from validphys.loader import EkoNotFound, Loader

from validphys_simu.data.predictions import central_predictions
from validphys_simu.data.theory_specs import BuiltinTheory
from validphys_simu.kfactors import operators_of

log = logging.getLogger(__name__)


@functools.cache
def loaded_commondata_with_cuts(commondata: CommonDataSpec, cuts: object) -> CommonData:
    """The measurement after cuts. The host's provider would parse its files again."""
    data = commondata.load().with_cuts(cuts)
    has_gaps = np.isnan(data.systematics_table.to_numpy(float)).any()  # the quicker test
    if has_gaps and data.multiplicative_errors.isna().any(axis=None):
        log.warning(
            f"The covariance of {commondata.name} is not finite: a point that these cuts keep has "
            "a multiplicative uncertainty that is empty, or on a value of 0."
        )
    return data


def dataset_t0_predictions(t0dataset: DataSetSpec, t0set: PDF) -> np.ndarray:
    """The SM prediction of the t0 set's central member, after cuts."""
    return central_predictions(t0dataset, t0set)


def level0_commondata_wc(
    data: DataGroupSpec,
    fakepdf: PDF,
    contamination_parameters: tuple | None = None,
    simu_order: int = 1,
) -> list:
    """Each dataset after cuts, with the predictions of `fakepdf` times the injected K."""
    level0, injected = [], contamination_parameters or ()
    idle = set(operators_of(injected))
    for dataset in data.datasets:
        truth = central_predictions(dataset, fakepdf)
        if injected and (block := dataset.entry["contamination"]):
            truth = truth * dataset.factors().injection(block, injected, simu_order)
            idle.difference_update(*dataset.factors().block(block, injected).products)
        level0.append(dataset.load_commondata().with_central_value(truth))
    if idle:
        log.warning(
            f"contamination_parameters: {', '.join(sorted(idle))} act on no dataset. "
            "A dataset needs `contamination: BLOCK`, and that block the operator."
        )
    return level0


def replica_mask(
    exps_masks: list,
    replica: int,
    experiments_index: object,
    diagonal_basis: bool = True,
    unused_eigenmodes: tuple = (),
) -> tuple:
    """The training and validation masks, without the eigenmodes below a fit's `threshold`."""
    masks = n3fit_data.replica_mask(exps_masks, replica, experiments_index, diagonal_basis)
    for mask in masks:
        mask.iloc[list(unused_eigenmodes)] = False
    return masks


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
