import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from inference.models import constraint, priors_of, simple_model
from numpy.testing import assert_allclose, assert_array_equal
from scipy import interpolate, stats

from validphys_simu.inference.interpolation import lagrange_weights
from validphys_simu.inference.likelihood import CoefficientLikelihood
from validphys_simu.inference.minimum import minimum
from validphys_simu.inference.priors import Priors
from validphys_simu.inference.starts import starting_values
from validphys_simu.parameters import Analytic, Constant, Gaussian, Parameter, TableNode, Uniform

NODES = [0.116, 0.118, 0.121]


@pytest.fixture(params=["numpy", "keras"])
def ops(request):
    return np if request.param == "numpy" else pytest.importorskip("keras").ops


def test_penalty(ops):
    hinge = constraint({(): 1, (0, 1): -2}, penalty=10)
    priors = priors_of(2, [hinge], c1={"prior": Gaussian(0, 0.5)})
    coefficients = ops.array([[1.0, 2.0], [-1.0, 2.0]], "float32")
    penalty = priors.penalty(coefficients, ops.array([[9, 1], [9, 2]], "float32"), ops)
    assert_allclose(penalty, [4 + 30, 0])


def test_lagrange_weights_match_scipy(ops):
    values = [0.116, 0.1172, 0.1205]
    expected = interpolate.BarycentricInterpolator(NODES, np.eye(3))(values)
    assert_allclose(lagrange_weights(NODES, ops.array(values, "float64"), ops), expected, atol=1e-5)


def test_veto_forgives_only_the_resolution():
    priors = priors_of(2, [constraint({(0,): 100}, 1), constraint({(1,): 1}, 1, veto=False)])
    points = np.array([[0, -5], [-0.01, 1], [-0.1, 1]])
    assert priors.vetoed(points).tolist() == [False, True, True]
    assert priors.vetoed(points, np.array([0.02, 9])).tolist() == [False, False, True]
    assert not priors_of(2).vetoed(points).any()


def test_replicas_spread_like_the_posterior_under_a_gaussian_prior():
    shift, priors = (
        simple_model({(0,): [1]}).likelihood.shift,
        priors_of(1, c0={"prior": Gaussian(2, 0.5)}),
    )
    data = np.random.default_rng(0).normal(size=(1000, 1))
    fitted = [
        minimum(CoefficientLikelihood(shift, np.eye(1), pull), priors, centres)[0]
        for pull, centres in zip(data, priors.centres(range(1000), seed=1), strict=True)
    ]
    assert stats.kstest(fitted, stats.norm(1.6, 5**-0.5).cdf).pvalue > 0.01


RANDOM = [
    Parameter("W", initialisation=Uniform(-1, 3), prior=Gaussian(0, 1)),
    Parameter("Y", initialisation=Gaussian(5, 0.1), prior=Gaussian(0, 1)),
]


@given(st.integers(-5, 2**40), st.integers(1, 1000))
def test_draws_ignore_list_order_and_batch(seed, replica):
    forwards, backwards, batch = Priors(RANDOM), Priors(RANDOM[::-1]), [replica + 1, replica]
    for draw in (starting_values, Priors.centres):
        together = draw(forwards, batch, seed)
        assert_array_equal(together[1], draw(backwards, [replica], seed)[0, ::-1])
        assert len(np.unique(together)) == 4
        assert (together != draw(forwards, batch, seed + 7)).all()


def test_random_starts_follow_their_distributions():
    uniform, gaussian = starting_values(Priors(RANDOM), range(500)).T
    assert stats.kstest(uniform, stats.uniform(-1, 4).cdf).pvalue > 0.01
    assert stats.kstest(gaussian, stats.norm(5, 0.1).cdf).pvalue > 0.01


def test_other_starts():
    priors = priors_of(
        5,
        c0={"initialisation": Constant(2.0)},
        c1={"initialisation": Uniform(0, 1), "fixed": 7.0},
        c2={"range": (1, 2)},
        c3={"theories": tuple(TableNode(index, node) for index, node in enumerate(NODES))},
        c4={"initialisation": Analytic()},
    )
    starts = starting_values(priors, [1], analytic=np.full((1, 5), -4.0))
    assert_allclose(starts, [[2, 7, 1, 0.116, -4]])
