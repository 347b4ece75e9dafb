"""The covariance of all data, handled in the blocks that share no systematics."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from reportengine.configparser import ExplicitNode
from scipy.sparse.csgraph import connected_components
from validphys import covmats
from validphys.calcutils import regularize_covmat

from validphys_simu.data.sources import SPECIAL_TYPES

_OF_T0 = (covmats.dataset_inputs_t0_exp_covmat, covmats.dataset_inputs_t0_covmat_from_systematics)


def in_blocks(chosen: ExplicitNode) -> ExplicitNode:
    """Return the covariance that one of nnpdf's rules has chosen, or its quicker equal."""
    return ExplicitNode(_shared) if chosen.value in _OF_T0 else chosen


def _shared(t0_covariance: object) -> object:
    """A provider that lets the fit and the sampling take one matrix."""
    return t0_covariance


def t0_covariance(
    dataset_inputs_loaded_cd_with_cuts: list,
    data_input: Sequence,
    dataset_inputs_t0_predictions: list,
    use_weights_in_covmat: bool = True,
    norm_threshold: object = None,
) -> np.ndarray:
    """A provider. nnpdf's multiplies the systematics of all data at once, and most are zero."""
    loaded = dataset_inputs_loaded_cd_with_cuts
    shared = [set(own.systype_table["name"]).difference(SPECIAL_TYPES) for own in loaded]
    links = np.array([[bool(one & other) for other in shared] for one in shared])
    count, labels = connected_components(links)
    of_points = labels.repeat([own.ndata for own in loaded])
    total = np.zeros((len(of_points), len(of_points)))
    for label in range(count):
        data, entries, t0 = (
            list(compress(own, labels == label))
            for own in (loaded, data_input, dataset_inputs_t0_predictions)
        )
        total[np.ix_(of_points == label, of_points == label)] = (
            covmats.dataset_inputs_covmat_from_systematics(
                data, entries, use_weights_in_covmat, _list_of_central_values=t0
            )
        )
    return total if norm_threshold is None else regularize_covmat(total, norm_threshold)
