"""Scans of χ² in a linear model, against the parabolas of its covariance."""

import numpy as np
import pytest

from validphys_simu.inference.individual import chi2_scans
from validphys_simu.inference.likelihood import CoefficientLikelihood
from validphys_simu.inference.posterior import gaussian_posterior
from validphys_simu.inference.priors import Priors
from validphys_simu.parameters import Gaussian, Parameter
from validphys_simu.polynomial import Polynomial


@pytest.mark.parametrize("keys", [{}, {"fixed": 0.5}, {"prior": Gaussian(1.0, 0.2)}])
@pytest.mark.parametrize("has_flat_direction", [False, True])
def test_a_profile_is_the_parabola_of_the_marginal_width(keys, has_flat_direction):
    generator = np.random.default_rng(0)
    terms = generator.normal(size=(5, 9))
    if has_flat_direction:
        terms[4] = 2 * terms[3]
    shift = Polynomial(tuple((n,) for n in range(5)), terms)
    likelihood = CoefficientLikelihood(shift, np.eye(9), generator.normal(size=9))
    priors = Priors([Parameter("a", **keys), *map(Parameter, "bcde")])
    posterior = gaussian_posterior(likelihood, priors)
    bounds = posterior.bounds()
    scans = chi2_scans(likelihood, priors, np.zeros(5), posterior.mean, bounds)
    rows = scans.merge(bounds, on="parameter")
    assert {"b", "c"} <= set(rows["parameter"])
    pulls = (rows["value"] - rows["mean"]) / rows["std"]
    np.testing.assert_allclose(rows["delta_chi2"], pulls**2, atol=1e-5)
