"""The marginal likelihood, and `simufit coverage` on top of it."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from method.studies import card_of, simufit
from scipy import linalg, special

from n3fit_simu import steps
from n3fit_simu.closures import ClosureMeasurements, Layout
from n3fit_simu.marginal import LeftOut, points_of, scaled_deviations, sensitive_datasets

TRUTH = {"W": 5e-3}
BRIEF = {"epochs": 400, "stopping_patience": 1.0, "threshold_chi2": 1e3}
BRIEF |= {"positivity": {"threshold": 1e9}}


@pytest.fixture(scope="module", params=[False, True], ids=["points", "eigenmodes"])
def coefficients(request, tmp_path_factory):
    """Of a level-0 closure test."""
    folder = tmp_path_factory.mktemp("level0")
    level0 = {"truth": TRUTH, "closure": {"fakenoise": False}}
    card = card_of(folder, "a", diagonal_basis=request.param, **level0)
    steps.set_up(card, folder / "a")
    return steps.provide("simu_coefficients", card, folder / "a", [1])


def whole_covariance(measured):
    return linalg.block_diag(*(group.covariance for group in measured.groups))


def test_residuals_are_conditional_on_the_other_points(coefficients):
    measured, covmat = coefficients.measurements, whole_covariance(coefficients.measurements)
    own = np.arange(len(covmat)) % 7 == 0
    sm = measured.central * np.random.default_rng(0).normal(1, 0.05, (3, len(own)))
    found = LeftOut(measured, np.flatnonzero(own)).at_members(sm, measured.central)
    residuals = measured.central - sm
    explained = covmat[own][:, ~own] @ np.linalg.solve(covmat[~own][:, ~own], residuals[:, ~own].T)
    assert abs(explained.T / residuals[:, own]).mean() > 0.1
    np.testing.assert_allclose(found[:, 0], residuals[:, own] - explained.T, rtol=1e-6)


def test_the_posterior_equals_the_integral_over_gaussian_pdfs(coefficients):
    """The members are far from the data, as those of a fit without Drell-Yan data can be."""
    measured, priors = coefficients.measurements, coefficients.priors
    points = points_of(measured, sensitive_datasets(measured))
    ratio, count = measured.kfactor.terms[0, points], 12
    shapes = np.array([np.ones(len(points)), np.sqrt(abs(ratio / abs(ratio).max()))])
    sm = np.tile(measured.t0_predictions, (count, 1))
    sm[:, points] *= 1.3 + np.random.default_rng(1).normal(0, 0.3, (count, 2)) @ shapes
    left_out = LeftOut(measured, points)
    found = left_out.posterior(left_out.at_members(sm, measured.central), priors)

    of_data = whole_covariance(measured)[np.ix_(points, points)]
    mean, of_pdfs = sm[:, points].mean(axis=0), (1 + 1 / count) * np.cov(sm[:, points].T)
    scan, densities = np.linspace(-0.01, 0.02, 600), []
    for factor in 1 + np.outer(scan, ratio):
        root = np.linalg.cholesky(of_data + np.outer(factor, factor) * of_pdfs)
        pulls = np.linalg.solve(root, measured.central[points] - mean * factor)
        densities.append(-pulls @ pulls / 2 - np.log(np.diag(root)).sum())
    weights, levels = special.softmax(densities), [0.025, 0.16, 0.5, 0.84, 0.975]
    expected = np.interp(levels, weights.cumsum() - weights / 2, scan)
    assert not found.problems
    sigma = (expected[3] - expected[1]) / 2
    np.testing.assert_allclose(found.samples["W"].quantile(levels), expected, atol=0.1 * sigma)


def test_pooled_deviations_ignore_the_means_of_their_fits():
    fits = np.random.default_rng(2).normal(size=(5, 4, 3))
    deviations = scaled_deviations(fits + 10 * np.arange(5)[:, None, None])
    np.testing.assert_allclose(deviations.T @ deviations, np.mean([np.cov(f.T) for f in fits], 0))


def closures_of(coefficients, layout):
    measured = coefficients.measurements
    return ClosureMeasurements(measured.groups, measured.rules, measured.eigenmodes, layout, 1)


def test_closures_are_independent_and_their_replicas_share_level_1(coefficients):
    closures = closures_of(coefficients, Layout(30, 0))
    root = np.linalg.cholesky(whole_covariance(closures))
    data = closures.draw(range(1, 601)).data
    pulls = np.linalg.solve(root, (data - closures.central).T).T.reshape(20, 30, -1)
    assert pulls.var(axis=1, ddof=1).mean() == pytest.approx(1, abs=0.02)
    assert pulls.mean(axis=1).var(axis=0, ddof=1).mean() == pytest.approx(1 + 1 / 30, abs=0.05)
    np.testing.assert_allclose(closures.draw([45, 7]).data, data[[44, 6]], rtol=1e-12)


def test_a_companion_is_blind_to_the_data_left_out_and_to_no_others(coefficients):
    closures = closures_of(coefficients, Layout(1, 1))
    draws = closures.draw([1, 2])
    split, left_out = closures.chi2.split(draws.masks), closures.left_out.points
    assert set(closures.kfactor.sensitive_points) <= set(left_out)
    assert draws.masks.sum(axis=(1, 2)).tolist() == [
        len(closures.central),
        len(closures.central) - len(left_out),
    ]
    wrong = draws.data.copy()
    wrong[:, left_out] *= 2
    replica, companion = closures.chi2_per_point(wrong, draws, split)[:, :2]
    assert replica.sum() > 1 and companion.max() < 1e-12


def test_a_study_counts_its_intervals_and_can_be_extended(tmp_path, capfd):
    card, folder = card_of(tmp_path, "a", BRIEF, truth=TRUTH), tmp_path / "study"
    assert simufit("coverage", card, "-c", 3, "-n", 4, "-o", folder) == 0
    shown = capfd.readouterr().out
    closures, table = (pd.read_csv(folder / f"{name}.csv") for name in ("closures", "coverage"))
    assert table[["method", "fits"]].values.tolist() == [["replicas", 3], ["posterior", 3]]
    for row in table.itertuples():
        own = closures[closures["method"] == row.method]
        assert own["mean"].is_unique and abs(own["mean"] - 5e-3).max() < 8e-3
        assert row.bias == pytest.approx(own["mean"].mean() - 5e-3)
        assert row.coverage68 == pytest.approx(((own.low68 < 5e-3) & (own.high68 > 5e-3)).mean())
        assert f"{row.coverage68:.0%} ± 27%" in shown
    second = [folder / f"closures/nnfit/replica_{k}/closures.json" for k in range(7, 11)]
    results = [json.loads(path.read_text()) for path in second]
    values = [result["coefficients"][0] for result in results if not result["veto"]]
    assert closures.loc[1, "mean"] == pytest.approx(np.mean(values))

    written = second[0].stat().st_mtime_ns
    shutil.rmtree(folder / "closures/nnfit/replica_18")
    assert simufit("coverage", card, "-c", 4, "-n", 4, "-o", folder) == 0
    assert pd.read_csv(folder / "coverage.csv")["fits"].tolist() == [4, 4]
    assert second[0].stat().st_mtime_ns == written
    assert simufit("coverage", card, "-n", 5, "-o", folder) == 2
    assert "a study with -n 4" in capfd.readouterr().err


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
        ({}, ["-n", 1], "2 or more"),
        ({}, ["-c", 50_000], "at most 100000"),
    ],
)
def test_a_study_that_could_say_nothing_is_refused(tmp_path, capfd, keys, options, cause):
    card = card_of(tmp_path, "a", **{"truth": TRUTH} | keys)
    assert simufit("coverage", card, "-o", tmp_path / "study", *options) == 2
    assert cause in capfd.readouterr().err
