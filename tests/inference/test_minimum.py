import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from inference.models import constraint, priors_of, random_model, simple_model
from numpy.testing import assert_allclose
from scipy import optimize

from validphys_simu.inference.likelihood import CoefficientLikelihood
from validphys_simu.inference.minimum import excess, minimum
from validphys_simu.parameters import Gaussian, TableNode
from validphys_simu.polynomial import Polynomial

seeds = st.integers(0, 10**6)


def least_squares(model, sizes, points=slice(None)):
    root = np.linalg.cholesky(model.covariance[points][:, points])
    design = np.linalg.solve(root, model.terms.T[points] * sizes)
    return sizes * np.linalg.lstsq(design, np.linalg.solve(root, model.residuals[points]))[0]


def grid(sizes, reach, steps):
    axes = np.meshgrid(*[np.linspace(-reach, reach, steps) * size for size in sizes])
    return np.stack(axes, axis=-1).reshape(-1, len(sizes))


@given(seeds, st.sampled_from([1, 3, 60]))
def test_linear_model_equals_least_squares(seed, size):
    sizes = np.geomspace(1e-6, 1e2, size)
    model = random_model(seed, sizes, n_points=80)
    assert_allclose(minimum(model.likelihood, priors_of(size)), least_squares(model, sizes), 1e-7)


def test_points_outside_the_training_set_do_not_count():
    sizes, training = np.array([1e-5, 3.0]), np.arange(0, 12, 2)
    model, precision = random_model(1, sizes), np.zeros((12, 12))
    block = np.ix_(training, training)
    precision[block] = np.linalg.inv(model.covariance[block])
    masked = CoefficientLikelihood(model.likelihood.shift, precision, precision @ model.residuals)
    assert_allclose(minimum(masked, priors_of(2)), least_squares(model, sizes, training))


@pytest.mark.parametrize("quadratic", [{}, {(3, 3): [0, 1, 1]}])
def test_flat_directions_stay_at_the_start(quadratic):
    rows = {(0,): [1e6, 0, 0], (1,): [1, 0, 0], (2,): [0, 0, 0], (3,): [0, 1, 0]}
    model = simple_model(rows | quadratic, [4, 0, 0])
    found = minimum(model.likelihood, priors_of(4), start=np.array([1e-6, -1, 7, 0]))
    assert_allclose(found, [3e-6, 1, 7, 0], rtol=1e-5, atol=1e-6)


def test_no_sensitive_points():
    nothing = CoefficientLikelihood(Polynomial.zero(0), np.zeros((0, 0)), np.zeros(0))
    assert_allclose(minimum(nothing, priors_of(2, c1={"prior": Gaussian(3, 1)})), [0, 3])


def test_gaussian_prior_is_one_more_measurement():
    likelihood = simple_model({(0,): [1e3]}, [2]).likelihood
    priors = priors_of(1, c0={"prior": Gaussian(7e-3, 2e-3)})
    assert_allclose(minimum(likelihood, priors), [3e-3])
    assert_allclose(minimum(likelihood, priors, centres=np.array([-3e-3])), [1e-3])


def test_fixed_parameter_enters_the_cross_term():
    model = simple_model({(0,): [1], (1,): [1], (0, 1): [2], (1, 1): [1]}, [40])
    assert_allclose(minimum(model.likelihood, priors_of(2, c1={"fixed": 3.0})), [4, 3])


def test_parameter_in_the_tables_stays_between_its_nodes():
    nodes = (TableNode(1, 0.116), TableNode(2, 0.120))
    likelihood = simple_model({(): [-118], (0,): [1e3]}, [5]).likelihood
    assert minimum(likelihood, priors_of(1, c0={"theories": nodes})) == [0.120]


@given(seeds, st.integers(1, 3), st.integers(1, 2))
def test_no_grid_point_in_the_ranges_is_lower(seed, degree, size):
    sizes = np.array([1e-5, 10])[:size]
    model = random_model(seed, sizes, degree, n_points=4, truth=2)
    priors = priors_of(size, c0={"range": (-2e-5, 0.5e-5)}, c1={"range": (-5, np.inf)})
    found = minimum(model.likelihood, priors)
    assert (found == priors.clip(found)).all()
    assert model.chi2(found) <= model.chi2(priors.clip(grid(sizes, 8, 201))).min() + 1e-7


@settings(max_examples=10)
@given(seeds, st.integers(2, 5))
def test_no_independent_descent_ends_lower(seed, size):
    sizes = np.geomspace(1e-6, 1e2, size)
    model = random_model(seed, sizes, 2, n_points=size + 2, truth=3)

    def residuals(scaled):
        return model.whiten(model.shift(scaled * sizes) - model.residuals)

    starts = 5 * np.random.default_rng(seed).normal(size=(20, size))
    lowest = min(2 * optimize.least_squares(residuals, x, method="lm").cost for x in starts)
    assert model.chi2(minimum(model.likelihood, priors_of(size))) <= lowest + 1e-6


def test_a_far_and_narrow_minimum_is_found():
    model = simple_model({(0,): [1e3, 0.01], (0, 0): [-1, 0]}, [0, 10])
    assert_allclose(minimum(model.likelihood, priors_of(1)), [1e3])


@given(seeds, st.integers(1, 2), st.integers(1, 2), st.sampled_from([0.5, 10, 1e7]))
def test_no_grid_point_is_lower_with_constraints(seed, degree, size, strength):
    sizes = np.array([1e-5, 10])[:size]
    model, last = random_model(seed, sizes, degree, n_points=4, truth=2), size - 1
    constraints = [
        constraint({(): 1, (0, last): -1 / sizes[0] / sizes[last]}, strength),
        constraint({(): 0.3, (0,): 1e5}, strength),
    ]

    def total(points):
        first, second = (points / sizes).T[[0, last]]
        broken = np.maximum(0, first * second - 1) + np.maximum(0, -0.3 - first)
        return model.chi2(points) + strength * broken

    found = minimum(model.likelihood, priors_of(size, constraints))
    assert total(found) <= total(grid(sizes, 8, 201)).min() + 1e-5


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize(("strength", "expected", "vetoed"), [(1, -2.5, True), (1e6, 0, False)])
def test_only_a_weak_hinge_is_crossed(size, strength, expected, vetoed):
    model = simple_model({(0,): [1, 0], (size - 1,) * 2: [0, size - 1]}, [-3, 1])
    priors = priors_of(size, [constraint({(0,): 1}, strength)])
    found = minimum(model.likelihood, priors)
    assert found[0] == pytest.approx(expected, abs=1e-5)
    assert priors.vetoed(found[None]) == [vetoed]


def test_excess_is_the_squared_distance_in_sigma():
    likelihood = simple_model({(0,): [1e4]}, [2]).likelihood
    assert excess(likelihood, priors_of(1), np.array([5e-4])) == pytest.approx(9)
    assert excess(likelihood, priors_of(1), np.array([np.nan])) == np.inf


def test_excess_sees_the_deeper_minimum():
    model = simple_model({(0, 0): [1, 0], (0,): [0, 0.01]}, [1e4, 1])
    assert excess(model.likelihood, priors_of(1), np.array([-100.0])) == pytest.approx(4, abs=1e-4)
