import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from inference.models import random_model
from numpy.testing import assert_allclose

SIZES = np.array([1e-6, 1.0, 1e2])
seeds, degrees = st.integers(0, 10**6), st.integers(1, 3)


def slopes(function, point):
    steps = np.diag(SIZES) * 1e-5
    return np.array([function(point + step) - function(point - step) for step in steps]) / 2e-5


@given(seeds, degrees)
def test_value_is_the_change_of_chi2(seed, degree):
    model = random_model(seed, SIZES, degree)
    points = np.random.default_rng(seed).normal(size=(4, 3)) * SIZES
    assert_allclose(model.likelihood(points), model.chi2(points) - model.chi2(np.zeros(3)))
    assert_allclose(model.likelihood.compressed()(points), model.likelihood(points))


@given(seeds, degrees)
def test_derivatives_match_finite_differences(seed, degree):
    model = random_model(seed, SIZES, degree)
    likelihood, units = model.likelihood, np.outer(SIZES, SIZES)
    points = np.random.default_rng(seed).normal(size=(2, 3)) * SIZES
    for point, gradient, hessian in zip(points, *likelihood.derivatives(points), strict=True):
        assert_allclose(2 * gradient * SIZES, slopes(model.chi2, point), rtol=1e-6, atol=1e-5)
        expected = slopes(lambda c: likelihood.derivatives(c[None])[0][0] * SIZES, point)
        assert_allclose(hessian * units, expected, rtol=1e-6, atol=1e-5)
        jacobian = model.whiten(slopes(model.shift, point))
        assert_allclose(likelihood.fisher(point) * units, jacobian @ jacobian.T, atol=1e-5)


@given(seeds, degrees)
def test_restriction_to_a_line(seed, degree):
    likelihood = random_model(seed, SIZES, degree).likelihood
    origin, direction = np.random.default_rng(seed).normal(size=(2, 3)) * SIZES
    steps = np.linspace(-2, 2, 9)
    on_line = np.polyval(likelihood.along(origin, direction[None])[0, ::-1], steps)
    assert_allclose(on_line, likelihood(origin + np.outer(steps, direction)), atol=1e-7)
