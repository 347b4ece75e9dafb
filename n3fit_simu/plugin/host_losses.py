"""The host's training and validation χ², with the free parameters solved for.

n3fit's trainer cannot solve at each step. Hiding what the parameters can add to the data leaves
the same loss, apart from letting them differ between groups of datasets.
"""

from collections.abc import Sequence

import numpy as np

from n3fit_simu.model.coefficients import Coefficients
from n3fit_simu.model.measurements import Draws
from validphys_simu.inference.blinding import HIDDEN_WIDTH, sensitive_directions

# The host's keys for the mask, data, inverse covariance and number of points on each side.
_SIDES = (
    ("trmask", "expdata", "invcovmat", "ndata"),
    ("vlmask", "expdata_vl", "invcovmat_vl", "ndata_vl"),
)


def blinded_dictionaries(
    dictionaries: Sequence[Sequence[dict]], coefficients: Coefficients, draws: Draws
) -> list[list[dict]]:
    """The host's `fitting_data_dict` of each replica and group, for our split and blinding."""
    measured, priors = coefficients.measurements, coefficients.priors
    free = priors.free.tolist()
    blinded = [[dict(group) for group in replica] for replica in dictionaries]
    groups, first = {str(group.data): group for group in measured.groups}, 0
    for of_group in zip(*blinded, strict=True):
        if (group := groups.get(of_group[0]["name"])) is None:
            continue
        points = slice(first, first := first + len(group.central))
        data, covariance = draws.data[:, points], group.covariance.toarray()
        vectors = HIDDEN_WIDTH * sensitive_directions(
            group.kfactor, priors.parameters, free, group.t0_predictions, group.uncertainties
        )
        if modes := measured.eigenmodes:
            data, vectors = data @ modes.rotation.T, vectors @ modes.rotation.T
            covariance = np.diag(modes.eigenvalues)
        covariance = covariance + vectors.T @ vectors
        for keys, masks in zip(_SIDES, draws.masks[:, :, points].swapaxes(0, 1), strict=True):
            # The host stacks the replicas, which needs as many points in each.
            is_even = np.ptp(masks.sum(axis=1)) == 0
            for own, values, mask in zip(of_group, data, masks, strict=True):
                shown = mask if is_even else masks.any(axis=0)
                inverse = np.zeros((shown.sum(), shown.sum()))
                inverse[np.ix_(mask[shown], mask[shown])] = _inverse(covariance[np.ix_(mask, mask)])
                own |= zip(keys, (shown, values[None, shown], inverse, mask.sum()), strict=True)
    return blinded


def _inverse(covariance: np.ndarray) -> np.ndarray:
    units = np.outer(*[np.diag(covariance) ** -0.5] * 2)
    return np.linalg.inv(covariance * units) * units
