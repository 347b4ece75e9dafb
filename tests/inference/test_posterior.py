import numpy as np
import pandas as pd
import pytest
from inference.models import constraint, priors_of, random_model, simple_model
from numpy.testing import assert_allclose
from scipy import stats

from validphys_simu.inference import chains
from validphys_simu.inference.credible import posterior_bounds
from validphys_simu.inference.directions import find_directions
from validphys_simu.inference.posterior import sample_posterior
from validphys_simu.io.errors import InputError
from validphys_simu.parameters import Gaussian

# Of cumulative distributions: exceeded once in 1,000 times by 10,000 independent samples.
MAX_DISTANCE = 0.02


def converged_samples(model, priors):
    posterior = sample_posterior(model.likelihood, priors)
    assert not posterior.problems
    return posterior.samples.to_numpy()


def assert_marginals(samples, axes, density):
    """Hold the samples to a density on a grid."""
    for index, axis in enumerate(axes):
        marginal = np.moveaxis(density, index, 0).reshape(len(axis), -1).sum(axis=1)
        expected = (np.cumsum(marginal) - marginal / 2) / marginal.sum()
        observed = np.searchsorted(np.sort(samples[:, index]), axis) / len(samples)
        assert np.abs(observed - expected).max() < MAX_DISTANCE


def test_linear_posterior_is_the_gaussian_of_least_squares():
    model = random_model(3, [1e-6, 1, 1e2])
    priors = priors_of(3, c1={"prior": Gaussian(1, 0.2)}, c2={"fixed": 50.0})
    design = np.vstack([model.whiten(model.terms[:2]).T, [0, 5]])
    target = np.append(model.whiten(model.residuals - 50 * model.terms[2]), 5)
    mean, covariance = np.linalg.lstsq(design, target)[0], np.linalg.inv(design.T @ design)
    samples = sample_posterior(model.likelihood, priors).samples
    assert_allclose(samples.cov().iloc[:2, :2], covariance, rtol=5e-3)
    bounds = posterior_bounds(samples, fixed=["c2"])
    pulls = (bounds[["low95", "low68", "mean", "high68", "high95"]][:2].T - mean) / np.sqrt(
        np.diag(covariance)
    )
    assert_allclose(pulls.T, [stats.norm.ppf([0.025, 0.16, 0.5, 0.84, 0.975])] * 2, atol=0.01)
    assert bounds["note"].tolist() == ["", "", "fixed"]


def test_distant_peaks_of_unequal_width_get_their_weights():
    # The first point vanishes at 0 and, twice, near 100, with slopes that differ tenfold.
    rows = {(0,): [9e3, 0.02], (0, 0): [-190, 0], (0, 0, 0): [1, 0]}
    model = simple_model({m: [row[0] / 100, row[1]] for m, row in rows.items()}, [0, 0])
    axis = np.linspace(-1, 102, 200_001)
    density = np.exp(-model.chi2(axis[:, None]) / 2)
    assert 0.1 < density[axis < 50].sum() / density.sum() < 0.9
    assert_marginals(converged_samples(model, priors_of(1)), [axis], density)


@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.slow), 4])
def test_quadratic_posterior_with_every_kind_of_prior(seed):
    model = random_model(seed, [1e-5, 10], degree=2, n_points=3)
    constraints = [constraint({(): 2, (0, 1): 1e4}, 0), constraint({(1,): 0.1}, 2, veto=False)]
    priors = priors_of(2, constraints, c0={"range": (-1e-5, np.inf)}, c1={"prior": Gaussian(5, 15)})
    axes = [np.linspace(-1e-5, 7e-5, 1600), np.linspace(-70, 70, 700)]
    first, second = np.meshgrid(*axes, indexing="ij")
    total = model.chi2(np.stack([first, second], axis=-1))
    total += ((second - 5) / 15) ** 2 + 2 * np.maximum(0, -0.1 * second)
    density = np.exp(-total / 2) * (2 + 1e4 * first * second >= 0)
    assert_marginals(converged_samples(model, priors), axes, density)


@pytest.mark.slow
def test_all_sixteen_peaks_of_four_squares_are_equal():
    model = simple_model({(i, i): np.eye(4)[i] for i in range(4)}, [30] * 4)
    signs = (converged_samples(model, priors_of(4)) > 0) @ [1, 2, 4, 8]
    assert_allclose(np.bincount(signs) / len(signs), np.full(16, 1 / 16), atol=0.01)


@pytest.mark.parametrize(
    "limit", [(-np.inf, np.inf), pytest.param((0, np.inf), marks=pytest.mark.slow)]
)
def test_a_flat_direction_leaves_the_other_parameters_their_bounds(limit):
    model = simple_model({(0,): [1e4, 0], (1,): [1, 0], (2,): [1, 1]}, [0, 3])
    priors = priors_of(3, c0={"range": limit})
    samples = pd.DataFrame(converged_samples(model, priors), columns=priors.names)
    bounds = posterior_bounds(samples, find_directions(model.likelihood, priors))
    assert bounds["mean"].isna().tolist() == [True, True, False]
    assert stats.kstest(samples["c2"], stats.norm(3, 1).cdf).statistic < MAX_DISTANCE


@pytest.mark.slow
def test_many_narrow_ranges():
    model = simple_model({(i,): np.eye(12)[i] for i in range(12)}, [-1] * 12)
    priors = priors_of(12, **{f"c{i}": {"range": (0, 3)} for i in range(12)})
    samples = converged_samples(model, priors)
    assert stats.kstest(samples.ravel(), stats.truncnorm(1, 4, -1).cdf).statistic < MAX_DISTANCE


@pytest.mark.slow
def test_an_endless_curved_valley_is_reported():
    model = simple_model({(0,): [1], (1, 1): [1]}, [1])
    (problem,) = sample_posterior(model.likelihood, priors_of(2), max_steps=160).problems
    assert "have not converged in 160 steps" in problem


@pytest.mark.slow
def test_kept_chains_go_on_unless_they_are_damaged_or_of_another_posterior(tmp_path, monkeypatch):
    monkeypatch.setattr(chains, "MAX_R_HAT", 0.5)
    monkeypatch.setattr(chains, "_TUNING", (20, 20))
    path, priors = tmp_path / "chains.npz", priors_of(2)

    def sample(max_steps, checkpoint=path, seed=0, residual=2):
        model = simple_model({(0, 0): [1, 0], (1,): [0, 1]}, [residual, 0])
        return sample_posterior(model.likelihood, priors, seed, None, max_steps, checkpoint).samples

    whole, first = sample(100, None), sample(64)
    assert len(first) < len(whole) and sample(100).equals(whole)
    assert len(sample(64, residual=3)) == len(first)
    path.write_bytes(path.read_bytes()[:999])
    assert sample(64).equals(first)


@pytest.mark.parametrize("size", [1, pytest.param(3, marks=pytest.mark.slow)])
def test_the_evidence_is_the_mean_likelihood_over_the_prior(size):
    model = simple_model({(i, i): np.eye(size)[i] for i in range(size)}, [4] * size)
    settings = {"range": (-3, 5), "prior": Gaussian(1, 2)}
    found = sample_posterior(
        model.likelihood, priors_of(size, **{f"c{i}": settings for i in range(size)})
    )
    axis = np.linspace(-3, 5, 10_001)
    mean = np.average(np.exp(8 - (axis**2 - 4) ** 2 / 2), weights=stats.norm(1, 2).pdf(axis))
    assert found.evidence.error < 0.02
    assert found.evidence.log_ratio == pytest.approx(
        size * np.log(mean), abs=3 * found.evidence.error + 1e-3
    )


def test_a_linear_model_is_sampled_from_its_exact_chi2_if_that_differs():
    likelihood = simple_model({(0,): [1]}, [0]).likelihood
    found = sample_posterior(likelihood, priors_of(1), exact=lambda c, ops: 2 * abs(c[:, 0] - 1))
    assert stats.kstest(found.samples["c0"], stats.laplace(1).cdf).statistic < MAX_DISTANCE


def test_r_hat_sees_stuck_walkers_and_drift():
    draws = np.random.default_rng(0).normal(size=(512, 16, 4))
    draws[:, ::4, 1] += 3
    draws[256:, :, 2] += 1
    draws[:, ::2, 3] *= 3
    assert chains.diagnose(draws).unsettled.tolist() == [False, True, True, True]


def test_contradictory_vetoes_are_refused():
    priors = priors_of(1, [constraint({(0,): 1, (): -1}, 1), constraint({(0,): -1}, 1)])
    with pytest.raises(InputError, match="simu_constraints"):
        sample_posterior(simple_model({(0,): [1]}).likelihood, priors)


def test_the_seed_alone_decides():
    likelihood, priors = simple_model({(0, 0): [1]}, [2]).likelihood, priors_of(1)
    first, again, other = (sample_posterior(likelihood, priors, s).samples for s in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
