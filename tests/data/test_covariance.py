"""The covariance in blocks, against nnpdf's whole one."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg
from validphys import covmats

from validphys_simu.data.covariance import t0_covariance
from validphys_simu.data.loader import SimuLoader
from validphys_simu.inference.blocks import independent_parts

# The first and the third share systematics.
NAMES = ["HERA_CC_318GEV_EM-SIGMARED", "ATLAS_Z0_7TEV_49FB_HIMASS", "HERA_CC_318GEV_EP-SIGMARED"]


@pytest.mark.parametrize("options", [{}, {"use_weights_in_covmat": False, "norm_threshold": 3}])
def test_the_t0_covariance_is_nnpdfs(options):
    data = [SimuLoader().check_commondata(name, variant="legacy").load() for name in NAMES]
    keys = options | {"data_input": [SimpleNamespace(weight=weight) for weight in (1, 2, 3)]}
    keys["dataset_inputs_t0_predictions"] = [1.1 * own.get_cv() for own in data]
    expected = covmats.dataset_inputs_t0_exp_covmat(data, **keys)
    assert expected[0, -1] != 0
    units = np.outer(*[np.sqrt(np.diag(expected))] * 2)
    np.testing.assert_allclose(t0_covariance(data, **keys) / units, expected / units, atol=1e-10)


@given(st.lists(st.integers(1, 150), min_size=1, max_size=6), st.integers(0, 10**6))
def test_no_correlation_joins_two_blocks(sizes, seed):
    matrix = linalg.block_diag(*(np.ones((size, size)) for size in sizes))
    first, second = np.random.default_rng(seed).integers(len(matrix), size=2)
    matrix[first, second] = matrix[second, first] = 1
    runs = independent_parts(matrix)
    order, blocks = np.concatenate(runs), (matrix[np.ix_(run, run)] for run in runs)
    np.testing.assert_array_equal(np.sort(order), np.arange(len(matrix)))
    np.testing.assert_array_equal(linalg.block_diag(*blocks), matrix[np.ix_(order, order)])
    assert len(independent_parts(np.kron(np.eye(3), np.ones((120, 120))))) == 3
