import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from inference.models import priors_of, random_model, simple_model
from numpy.testing import assert_allclose

from validphys_simu.inference.minimum import excess
from validphys_simu.inference.scaling import combination_scaling, weight_limits
from validphys_simu.inference.starts import starting_values
from validphys_simu.parameters import Uniform

CORRELATED = {(0,): [1e4, 2e4, 3e4], (1,): [1.01, 2, 2.98]}
MOSTLY_QUADRATIC = {(0,): [0.1, 0.2], (0, 0): [1e4, 3e4]}


def train(likelihood, priors, clipnorms=(6e-6, 1e12), steps=5000, rate=2.6e-3):
    """Adam on the weights, as the engines run it, with a row for each `clipnorm`."""
    matrix = combination_scaling(likelihood, priors).matrix
    start = starting_values(priors, [1] * len(clipnorms))
    low, high = weight_limits(matrix, priors, start)
    weights, first, second = np.zeros((3, *start.shape))
    for step in range(1, steps + 1):
        gradient = likelihood.derivatives(start + weights @ matrix.T)[0] @ matrix
        gradient *= np.minimum(1, clipnorms / (np.linalg.norm(gradient, axis=1) + 1e-280))[:, None]
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        move = first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-7)
        weights = np.clip(weights - rate * move, low, high)
    return start + weights @ matrix.T


@pytest.mark.parametrize(
    ("rows", "residuals", "settings"),
    [
        (CORRELATED, [1, -2, 3], {}),
        (CORRELATED, [300, 600, 900], {}),
        (CORRELATED, [1, -2, 3], {"c0": {"scale": 1e7}, "c1": {"scale": 1e-4}}),
        (CORRELATED, [1, -2, 3], {"c0": {"initialisation": Uniform(-0.02, 0.02)}}),
        (CORRELATED, [1, -2, 3], {"c1": {"range": (-20, 5)}}),
        (CORRELATED, [1, -2, 3], {"c0": {"fixed": 1e-3}}),
        (MOSTLY_QUADRATIC, [1, 2], {}),
        (MOSTLY_QUADRATIC, [100, 301], {}),
    ],
)
def test_adam_reaches_the_optimum(rows, residuals, settings):
    likelihood = simple_model(rows, residuals).likelihood
    priors = priors_of(max(max(rows)) + 1, **settings)
    for trained in train(likelihood, priors):
        assert_allclose(trained, priors.clip(trained))
        assert excess(likelihood, priors, trained) < 0.05


@given(st.integers(0, 10**6), st.lists(st.floats(-8, 8), min_size=3, max_size=3), st.booleans())
def test_any_scales_give_sensible_rates(seed, exponents, automatic):
    model = random_model(seed, [1e-6, 1, 1e2])
    priors = priors_of(3, **{f"c{i}": {"scale": 10**power} for i, power in enumerate(exponents)})
    matrix = combination_scaling(model.likelihood, priors, automatic).matrix
    sigmas_per_unit = np.linalg.svd(matrix.T @ model.whiten(model.terms), compute_uv=False)
    assert_allclose(sigmas_per_unit, 20, atol=10.001)


@pytest.mark.parametrize(("factor", "overruled"), [(1, False), (100, True), (0.01, True)])
def test_a_sensible_scale_is_kept(factor, overruled):
    likelihood = simple_model({(0,): [1e4, 0], (1,): [0.2, 1]}).likelihood
    scales = np.array([500 * factor, 0.06])
    priors = priors_of(2, c0={"scale": scales[0]}, c1={"scale": scales[1]})
    scaling = combination_scaling(likelihood, priors)
    assert scaling.overruled == overruled
    assert np.allclose(scaling.matrix * scales, np.eye(2)) != overruled


def test_automatic_scale_is_the_size_of_the_optimum():
    likelihood = simple_model({(0,): [1e4]}, [-15]).likelihood
    assert_allclose(combination_scaling(likelihood, priors_of(1), True).matrix, [[15e-4]])


def test_flat_directions_get_ordinary_rates():
    likelihood = simple_model({(0,): [1], (1,): [1], (2,): [0]}).likelihood
    matrix = combination_scaling(likelihood, priors_of(3)).matrix
    assert_allclose(np.linalg.svd(matrix, compute_uv=False), 20, atol=10)


def test_fixed_and_limited_rows():
    priors = priors_of(4, c0={"fixed": 1.0}, c1={"range": (0, np.inf)}, c2={"range": (-9, 9)})
    likelihood = random_model(0, np.ones(4), n_points=4).likelihood
    matrix = combination_scaling(likelihood, priors).matrix
    assert (matrix[:3] != 0).tolist() == [[0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]]
    assert not combination_scaling(
        simple_model({(0,): [1]}).likelihood, priors_of(1, c0={"fixed": 1.0})
    ).matrix.any()
