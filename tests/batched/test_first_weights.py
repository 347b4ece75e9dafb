"""The exponents that all replicas draw at once are those of the host's layer."""

import numpy as np
import pytest
from n3fit.layers import Preprocessing

from n3fit_simu.model.architecture import Architecture
from n3fit_simu.model.measurements import replica_seeds
from validphys_simu.runcard import read_fit_card


@pytest.mark.parametrize("scaling_points", [None, 5])
def test_exponents_are_the_hosts(scaling_points):
    card, replicas = read_fit_card("quickstart"), [0, 1, 2, 77]
    parameters = card.network | {"feature_scaling_points": scaling_points}
    # Replica 0 takes the seed itself, whose successors pass the limit of 32 signed bits.
    architecture = Architecture(parameters, card.basis, "EVOL", True, 2**31 - 5, None, None)
    layer = Preprocessing(replica_seeds(2**31 - 5, replicas), card.basis, not scaling_points)
    layer.build(None)
    expected = [np.hstack([w.numpy() for w in kind]) for kind in (layer.alphas, layer.betas)]
    *_, exponents = architecture.network.unpack(architecture.initial_weights(replicas))
    np.testing.assert_array_equal(exponents, np.stack(expected, axis=2))
