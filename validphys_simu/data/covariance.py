"""The covariance of all data, handled in the blocks that share no systematics."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
from nnpdf_data.coredata import CommonData
from reportengine.configparser import ExplicitNode
from scipy.sparse.csgraph import connected_components
from validphys import covmats
from validphys.calcutils import regularize_covmat

from validphys_simu.data.sources import SPECIAL_TYPES
from validphys_simu.io.cache import cached_object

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
    t0 = dataset_inputs_t0_predictions
    weights = [entry.weight for entry in data_input] if use_weights_in_covmat else None
    blocks = cached_object(
        "covariance",
        (list(map(_contents, loaded)), weights, t0),
        lambda: list(_blocks(loaded, data_input, t0, use_weights_in_covmat)),
    )
    total = np.zeros([sum(own.ndata for own in loaded)] * 2)
    for points, block in blocks:
        total[np.ix_(points, points)] = block
    return total if norm_threshold is None else regularize_covmat(total, norm_threshold)


def _contents(data: CommonData) -> tuple:
    """All that nnpdf's covariance takes from a measurement, besides the t0 predictions."""
    errors, sources = data.systematics_table, data.systype_table.reset_index().to_numpy(str)
    values = [own.to_numpy(float) for own in (data.stat_errors, errors)]
    return values, list(errors), sources, data.legacy


def _blocks(
    loaded: list, entries: Sequence, t0: list, is_weighted: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    shared = [set(own.systype_table["name"]).difference(SPECIAL_TYPES) for own in loaded]
    links = np.array([[bool(one & other) for other in shared] for one in shared])
    count, labels = connected_components(links)
    of_points = labels.repeat([own.ndata for own in loaded])
    for label in range(count):
        *data, values = (list(compress(own, labels == label)) for own in (loaded, entries, t0))
        block = covmats.dataset_inputs_covmat_from_systematics(
            *data, is_weighted, _list_of_central_values=values
        )
        yield np.flatnonzero(of_points == label), block
