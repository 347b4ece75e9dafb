"""The covariance in blocks, against nnpdf's whole one."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg
from validphys import covmats

from validphys_simu.data.covariance import t0_covariance
from validphys_simu.data.loader import SimuLoader
from validphys_simu.inference.blocks import as_sparse, independent_parts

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


@pytest.mark.parametrize("change", ["stat", "systematic", "name", "treatment", "t0", "weight"])
def test_the_cached_covariance_follows_each_of_its_inputs(change):
    data = SimuLoader().check_commondata(NAMES[1], variant="legacy").load()
    before = t0_covariance([data], [SimpleNamespace(weight=1)], [data.get_cv()])
    table, types = data.commondata_table.copy(), data.systype_table.copy()
    if change in ("stat", "systematic"):
        table.iloc[:, -1 if change == "systematic" else list(table).index("stat")] *= 2
    types["name"] = "UNCORR" if change == "name" else types["name"]
    if change == "treatment":
        table.columns, types["treatment"] = table.columns.str.replace("MULT", "ADD"), "ADD"
    inputs = [replace(data, commondata_table=table, systype_table=types)]
    entries = [SimpleNamespace(weight=1 + (change == "weight"))]
    t0 = [data.get_cv() * (1 + (change == "t0"))]
    expected = covmats.dataset_inputs_covmat_from_systematics(inputs, entries, True, None, t0)
    assert not np.array_equal(expected, before)
    np.testing.assert_allclose(t0_covariance(inputs, entries, t0), expected)


@given(st.lists(st.integers(1, 150), min_size=1, max_size=6), st.integers(0, 10**6))
def test_no_correlation_joins_two_blocks(sizes, seed):
    matrix = linalg.block_diag(*(np.ones((size, size)) for size in sizes))
    first, second = np.random.default_rng(seed).integers(len(matrix), size=2)
    matrix[first, second] = matrix[second, first] = 1
    np.testing.assert_array_equal(as_sparse(matrix).toarray(), matrix)
    runs = independent_parts(matrix)
    order, blocks = np.concatenate(runs), (matrix[np.ix_(run, run)] for run in runs)
    np.testing.assert_array_equal(np.sort(order), np.arange(len(matrix)))
    np.testing.assert_array_equal(linalg.block_diag(*blocks), matrix[np.ix_(order, order)])
    assert len(independent_parts(np.kron(np.eye(3), np.ones((120, 120))))) == 3
