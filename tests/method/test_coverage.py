"""The marginal likelihood, and `simufit coverage` on top of it."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cards import job_of
from method.studies import card_of, covariance, ratios, simufit, stock_predictions
from scipy import linalg, special

from n3fit_simu.commands import coverage
from n3fit_simu.fitting.closures import ClosureMeasurements
from n3fit_simu.model.centring import Centring
from n3fit_simu.model.marginal import Marginal, scaled_deviations
from validphys_simu.inference.priors import Priors
from validphys_simu.parameters import Gaussian
from validphys_simu.results.stored_fit import StoredFit

TRUTH = {"W": 5e-3}
BRIEF = {"epochs": 800, "stopping_patience": 1.0, "threshold_chi2": 10}
BRIEF |= {"positivity": {"threshold": 1e9}}


@pytest.fixture(scope="module", params=[False, True], ids=["points", "eigenmodes"])
def coefficients(request, tmp_path_factory):
    """Of a level-0 closure test."""
    folder = tmp_path_factory.mktemp("level0")
    level0 = {"truth": TRUTH, "closure": {"fakenoise": False}}
    card = card_of(folder, "a", diagonal_basis=request.param, **level0)
    job_of(card, folder / "a").set_up()
    return job_of(card, folder / "a").coefficients


def whole_covariance(measured):
    return linalg.block_diag(*(group.covariance.toarray() for group in measured.groups))


def test_the_combination_is_the_least_squares_estimate(coefficients):
    measured = coefficients.measurements
    marginal = Marginal(measured, coefficients.priors, by_group=False)
    root = np.linalg.cholesky(whole_covariance(measured))
    shape = np.linalg.solve(root, measured.kfactor.terms[0] * measured.t0_predictions)
    sm = measured.central * np.random.default_rng(0).normal(1, 0.05, (3, len(shape)))
    expected = shape @ np.linalg.solve(root, (measured.central - sm).T) / np.linalg.norm(shape)
    (found,) = marginal.members(sm, measured.central)[:, : len(marginal.directions)].T
    np.testing.assert_allclose(found * np.sign(found[0] * expected[0]), expected, rtol=1e-6)


def offset_replicas(coefficients, seed):
    """Replicas that share an offset along a shape which the parameter mimics only in part."""
    measured, random = coefficients.measurements, np.random.default_rng(seed)
    t0, ratio = measured.t0_predictions, measured.kfactor.terms[0]
    shapes = random.normal(size=(5, len(t0))) * measured.uncertainties * 3 / np.sqrt(len(t0))
    shapes += random.normal(size=(5, 1)) * 1e-3 * ratio * t0
    sm = t0 + random.normal(1, 1, (12, 5)) @ shapes
    values = random.normal(0, 1e-3, (12, 1))
    return Centring(coefficients, sm, values, t0, scaled_deviations([sm]))


@pytest.mark.parametrize(("seed", "prior"), [(0, None), (1, None), (2, Gaussian(1e-3, 2e-3))])
def test_centring_is_least_squares_with_twice_the_spread_of_the_pdfs(coefficients, seed, prior):
    (parameter,), measured = coefficients.priors.parameters, coefficients.measurements
    priors = Priors([replace(parameter, prior=prior)])
    own = offset_replicas(replace(coefficients, priors=priors), seed)
    sm, ratio = own.sm.mean(axis=0), measured.kfactor.terms[0]
    of_pdfs = np.cov((own.sm * (1 + own.values.mean() * ratio)).T)

    def estimate(covmat):
        weights, stiffness = np.linalg.solve(covmat, ratio * sm), priors.inverse_std[0] ** 2
        pull = weights @ (own.data - sm) + stiffness * priors.mean[0]
        return pull / (weights @ (ratio * sm) + stiffness)

    of_data = whole_covariance(measured)
    expected = estimate(of_data + 4 * of_pdfs) - estimate(of_data)
    assert own.shift()[0] == pytest.approx(expected, rel=1e-6)


def test_centring_removes_most_of_an_offset_from_the_posterior_too(coefficients):
    own = offset_replicas(coefficients, 3)
    marginal = Marginal(coefficients.measurements, coefficients.priors, by_group=False)
    each = (own.predictions(marginal.directions, is_frozen) for is_frozen in (True, False))
    before, after = (marginal.members(sm, own.data)[:, 0] for sm in each)
    assert abs(after.mean()) < 0.3 * abs(before.mean())
    assert after.std() == pytest.approx(before.std())


def test_centring_moves_no_replica_across_a_limit(coefficients):
    own, (parameter,) = offset_replicas(coefficients, 0), coefficients.priors.parameters

    def shift_within(margin):
        limits = (own.values.min() - margin, own.values.max() + margin)
        limited = replace(coefficients, priors=Priors([replace(parameter, range=limits)]))
        return replace(own, coefficients=limited).shift()[0]

    (free,) = own.shift()
    assert shift_within(2 * abs(free)) == free != 0 == shift_within(abs(free) / 2)


def test_blind_pdfs_give_the_posterior_of_all_the_data(coefficients):
    """In a linear model of the PDFs, both the blind fit and the whole integral are closed forms.

    They agree to first order in K − 1 and in the PDFs' errors, so the data are made precise.
    """
    groups = [replace(g, covariance=g.covariance / 1e4) for g in coefficients.measurements.groups]
    measured = replace(coefficients.measurements, groups=groups, eigenmodes=None)
    marginal = Marginal(measured, coefficients.priors, by_group=True)
    random, t0, ratio = np.random.default_rng(1), measured.t0_predictions, measured.kfactor.terms[0]
    # The first mode nearly mimics W, and only the shape of the spectrum tells them apart.
    modes = (
        t0 * np.array([0.3 * abs(ratio / abs(ratio).max()) ** 0.7, np.full(len(t0), 0.05)]) / 100
    )
    of_data = whole_covariance(measured)
    data = t0 + np.array([0.7, -0.5]) @ modes

    hidden = 1e4 * marginal.directions
    weighted = np.linalg.solve(of_data + hidden.T @ hidden, modes.T).T
    spread = np.linalg.inv(np.eye(2) + weighted @ modes.T)
    noise = random.normal(size=(400, 2))
    noise = (noise - noise.mean(axis=0)) @ np.linalg.inv(np.linalg.cholesky(np.cov(noise.T))).T
    amplitudes = spread @ weighted @ (data - t0) + noise @ np.linalg.cholesky(spread).T
    found = marginal.posterior(marginal.members(t0 + amplitudes @ modes, data))

    scan, densities = np.linspace(-3e-4, 3e-4, 1500), []
    whitening = np.linalg.inv(np.linalg.cholesky(of_data))
    for factor in 1 + np.outer(scan, ratio):
        shapes, pulls = whitening @ (modes * factor).T, whitening @ (data - t0 * factor)
        inner, along = np.eye(2) + shapes.T @ shapes, pulls @ shapes
        chi2 = pulls @ pulls - along @ np.linalg.solve(inner, along)
        densities.append(-(chi2 + np.linalg.slogdet(inner)[1]) / 2)
    weights, levels = special.softmax(densities), [0.16, 0.5, 0.84]
    expected = np.interp(levels, weights.cumsum() - weights / 2, scan)
    sigma = (expected[2] - expected[0]) / 2
    assert not found.problems and sigma > 1.3 / np.linalg.norm(whitening @ (ratio * t0))
    np.testing.assert_allclose(found.samples["W"].quantile(levels), expected, atol=0.03 * sigma)


def test_the_posterior_equals_the_integral_over_gaussian_pdfs(coefficients):
    """The members are far from the data, so that K changes their covariance."""
    measured = coefficients.measurements
    marginal = Marginal(measured, coefficients.priors, by_group=False)
    ratio, count = measured.kfactor.terms[0], 12
    shapes = np.array([ratio != 0, np.sqrt(abs(ratio / abs(ratio).max()))])
    sm = measured.t0_predictions * (
        1 + 0.3 * (ratio != 0) + np.random.default_rng(1).normal(0, 0.3, (count, 2)) @ shapes
    )
    found = marginal.posterior(marginal.members(sm, measured.central))

    scan = np.linspace(-0.05, 0.1, 3000)
    weights = marginal.combinations[:, 0]
    residuals = weights @ measured.central - (1 + np.outer(scan, ratio)) @ (sm * weights).T
    variances = 1 + (1 + 1 / count) * residuals.var(axis=1, ddof=1)
    densities = -(residuals.mean(axis=1) ** 2 / variances + np.log(variances)) / 2
    shares, levels = special.softmax(densities), [0.025, 0.16, 0.5, 0.84, 0.975]
    expected = np.interp(levels, shares.cumsum() - shares / 2, scan)
    assert not found.problems
    sigma = (expected[3] - expected[1]) / 2
    np.testing.assert_allclose(found.samples["W"].quantile(levels), expected, atol=0.1 * sigma)


def test_pdfs_that_could_vanish_still_give_a_proper_posterior(coefficients):
    measured = coefficients.measurements
    marginal = Marginal(measured, coefficients.priors, by_group=False)
    sm = np.outer([0.5, 1.5], measured.t0_predictions)
    found = marginal.posterior(marginal.members(sm, measured.central), max_steps=5000)
    assert not found.problems and abs(found.samples["W"]).max() < 10


def test_pooled_deviations_ignore_the_means_of_their_fits():
    fits = np.random.default_rng(2).normal(size=(5, 4, 3))
    deviations = scaled_deviations(fits + 10 * np.arange(5)[:, None, None])
    np.testing.assert_allclose(deviations.T @ deviations, np.mean([np.cov(f.T) for f in fits], 0))


def test_closures_are_independent_and_their_replicas_share_level_1(coefficients):
    measured = coefficients.measurements
    level0 = measured.central * np.linspace(1, 2, 20)[:, None]
    closures = ClosureMeasurements(
        measured.groups, measured.rules, measured.eigenmodes, 30, 1, level0
    )
    root = np.linalg.cholesky(whole_covariance(closures))
    data = closures.draw(range(1, 601)).data
    pulls = np.linalg.solve(root, (data - level0.repeat(30, axis=0)).T).T.reshape(20, 30, -1)
    assert pulls.var(axis=1, ddof=1).mean() == pytest.approx(1, abs=0.02)
    assert pulls.mean(axis=1).var(axis=0, ddof=1).mean() == pytest.approx(1 + 1 / 30, abs=0.05)
    np.testing.assert_allclose(closures.draw([45, 7]).data, data[[44, 6]], rtol=1e-12)


def test_each_closure_takes_its_own_true_pdf_and_coefficient(source, tmp_path):
    card = card_of(tmp_path, "a", truth=TRUTH)
    job = job_of(card, tmp_path)
    job = job.set_up_part("a", job.card.translated, {})
    fit, builder = StoredFit(job.folder), job.batched.builder
    values = coverage._true_values(fit, {"W": 0.01}, 3).to_numpy()
    assert len(np.unique(values)) == 3 and abs(values).max() < 0.01
    np.testing.assert_array_equal(coverage._true_values(fit, {"W": 0.01}, 9)[:3], values)
    level0 = coverage._level0(fit, builder, coverage._true_pdfs(str(source), 3), values)
    index = covariance(fit).index
    sm = stock_predictions(fit, source).loc[index].to_numpy().T
    np.testing.assert_allclose(level0, sm[1:4] * (1 + values * ratios(index, "W")), rtol=1e-5)


@pytest.mark.slow
def test_a_study_counts_its_intervals_and_can_be_extended(tmp_path, capfd):
    truth = -0.01  # so that a fit which finds no signal fails
    # With fewer epochs, a closure keeps only two replicas, and its mean is too noisy.
    card = card_of(tmp_path, "a", BRIEF | {"epochs": 1600}, truth={"W": truth})
    folder = tmp_path / "study"
    assert simufit("coverage", card, "-c", 3, "-n", 4, "-o", folder, "--both") == 0
    shown = capfd.readouterr().out
    closures, table = (pd.read_csv(folder / f"{name}.csv") for name in ("closures", "coverage"))
    assert table[["method", "fits"]].values.tolist() == [["replicas", 3], ["posterior", 3]]
    for row in table.itertuples():
        own = closures[closures["method"] == row.method]
        assert own["mean"].is_unique and abs(own["mean"] - truth).max() < 8e-3
        assert row.bias == pytest.approx(own["mean"].mean() - truth)
        assert row.coverage68 == pytest.approx(((own.low68 < truth) & (own.high68 > truth)).mean())
        assert f"{row.coverage68:.0%} ± {row.coverage68_error:.0%}" in shown
    assert not (folder / "blind").exists()
    second = [folder / f"closures/nnfit/replica_{k}/closures.json" for k in range(5, 9)]
    results = [json.loads(path.read_text()) for path in second]
    values = [result["coefficients"][0] for result in results if not result["veto"]]
    assert closures.loc[1, "std"] == pytest.approx(np.std(values, ddof=1))

    written = second[0].stat().st_mtime_ns
    shutil.rmtree(folder / "closures/nnfit/replica_12")
    assert simufit("coverage", card, "-c", 4, "-n", 4, "-o", folder, "--both") == 0
    assert pd.read_csv(folder / "coverage.csv")["fits"].tolist() == [4, 4]
    assert second[0].stat().st_mtime_ns == written
    assert simufit("coverage", card, "-n", 5, "-o", folder) == 2
    assert "a study with another -n" in capfd.readouterr().err


MIXED = {"name": "A", "linear_combination": {"W": 1, "Y": 1}}


@pytest.mark.parametrize(
    ("keys", "options", "cause"),
    [
        ({"truth": None}, [], "'fakedata: true'"),
        ({"closure": {"fakenoise": False}}, [], "'fakenoise: true'"),
        ({"genrep": False}, [], "'genrep: true'"),
        ({"frozen_pdf": "simu-t0"}, [], "'frozen_pdf'"),
        ({"network": {"dropout": 0.1}}, [], "'dropout'"),
        ({"simu_parameters": [MIXED]}, [], "no true value for A"),
        ({}, ["--truths", "simu-t0"], "has 0 Monte Carlo replicas"),
        ({}, ["--vary", "Y=1e-3"], "coefficients in"),
        ({"simu_parameters": [{"name": "W", "range": [0, 1]}]}, ["--vary", "W=1"], "its 'range'"),
        ({}, ["-n", 1], "2 or more"),
        ({}, ["-c", 50_000], "at most 100000"),
    ],
)
def test_a_study_that_could_say_nothing_is_refused(tmp_path, capfd, keys, options, cause):
    card = card_of(tmp_path, "a", **{"truth": TRUTH} | keys)
    assert simufit("coverage", card, "-o", tmp_path / "study", *options) == 2
    assert cause in capfd.readouterr().err
