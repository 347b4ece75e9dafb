"""The χ² with the PDFs integrated out, and its gradient, against the plain formula."""

import jax
import numpy as np
from inference.models import random_model
from numpy.testing import assert_allclose
from scipy import optimize

from n3fit_simu.model.marginal import MarginalChi2
from validphys_simu.polynomial import Polynomial


def test_value_and_gradient_are_those_of_the_widened_covariance():
    model, rng = random_model(0, [1, 1, 1], degree=2, n_points=8), np.random.default_rng(1)
    weights, residuals, sm = rng.normal(size=(8, 5)), rng.normal(size=5), 1 + rng.random(8)
    of_residuals, of_sm = rng.normal(size=(3, 5)), rng.normal(size=(3, 8)) * (np.arange(8) > 2)
    chi2 = MarginalChi2(model.likelihood.shift, weights, residuals, sm, of_residuals, of_sm)

    def plain(values):
        factors = model.shift(values)
        left, spread = residuals - sm * factors @ weights, of_residuals - of_sm * factors @ weights
        covariance = np.eye(5) + spread.T @ spread
        return left @ np.linalg.solve(covariance, left) + np.linalg.slogdet(covariance)[1]

    point = rng.normal(size=3)
    assert_allclose(chi2(point[None]), plain(point))
    with jax.enable_x64(True):
        gradient = jax.jit(jax.grad(lambda values: chi2(values[None], jax.numpy)[0]))(point)
    assert_allclose(gradient, optimize.approx_fprime(point, plain), rtol=1e-4)


def test_shifts_too_large_for_the_arithmetic_are_excluded_and_spoil_no_other_sample():
    kfactor, spread = Polynomial(((0,),), np.ones((1, 1))), np.ones((2, 1))
    chi2 = MarginalChi2(kfactor, np.eye(1), np.zeros(1), np.ones(1), 0 * spread, spread)
    assert chi2(np.array([[0.0], [2.0**40]])).tolist() == [0, np.inf]
