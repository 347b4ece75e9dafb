"""`run`, `load_fit` and `likelihood`, against least squares on nnpdf's own predictions."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import yaml
from cards import copies_of_member
from method.studies import (
    ATLAS_7,
    ATLAS_8,
    card_of,
    covariance,
    pseudodata,
    stock_predictions,
    whitened,
)
from scipy import special

import n3fit_simu
from n3fit_simu import InputError, MissingResource
from validphys_simu.data.loader import SimuLoader
from validphys_simu.results.stored_fit import StoredFit
from validphys_simu.runcard import read_fit_card

DRELL_YAN_ONLY = {
    "base": "quickstart",
    "dataset_inputs": [
        {"dataset": name, "variant": "legacy", "simu_fac": "EFT_LO"} for name in (ATLAS_7, ATLAS_8)
    ],
    "simu_parameters+": [{"name": "Y"}],
    "positivity": None,
    "integrability": None,
    "maxcores": 1,
}


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    """A card whose PDFs are frozen at copies of the t0 set, so that nothing trains."""
    t0 = SimuLoader().check_pdf("simu-t0").folder
    copies = copies_of_member(t0, 0, tmp_path_factory.mktemp("api") / "t0", 6)
    return DRELL_YAN_ONLY | {"frozen_pdf": copies}


@pytest.fixture(scope="module")
def fit(frozen):
    return n3fit_simu.run(frozen, np.int64(4), frozen["frozen_pdf"].with_name("fit"), report=False)


@pytest.fixture(scope="module")
def least_squares(fit):
    """Data → (design, target) for W and Y. The default is the measured data."""
    stored, loader = StoredFit(fit.folder), SimuLoader()
    sm, covmat = stock_predictions(stored, "simu-t0")[0], covariance(stored)
    files = {name: loader.check_commondata(name, variant="legacy") for name in (ATLAS_7, ATLAS_8)}
    measured = pd.concat({name: pd.Series(file.load().get_cv()) for name, file in files.items()})
    return lambda data=measured: whitened(data.loc[covmat.index], sm, covmat, "WY")


def test_run_gives_the_least_squares_estimates_as_numbers(fit, least_squares):
    data = (pseudodata(StoredFit(fit.folder), number) for number in range(1, 5))
    expected = np.array([np.linalg.lstsq(*least_squares(own))[0] for own in data])
    assert fit.replicas.columns.tolist() == fit.bounds.index.tolist() == ["W", "Y"]
    np.testing.assert_allclose(fit.replicas, expected, rtol=1e-5)
    np.testing.assert_allclose(fit.bounds["std"], expected.std(axis=0, ddof=1), rtol=1e-5)
    np.testing.assert_allclose(fit.correlations, np.corrcoef(expected.T), rtol=1e-5)
    assert fit.fixed_pdf is None and not (fit.folder / "report").exists()


def test_load_fit_gives_the_numbers_of_bounds_csv(fit, monkeypatch):
    monkeypatch.chdir(fit.folder.parent)
    stored = pd.read_csv("fit/bounds.csv", index_col="parameter").loc[:, "mean":"high95"]
    for name in ("fit", fit.folder):
        pd.testing.assert_frame_equal(n3fit_simu.load_fit(name).bounds[stored.columns], stored)


def test_the_stored_card_is_resolved_and_resumes_the_fit(fit, frozen):
    stored = yaml.safe_load((fit.folder / "filter.yml").read_text())
    assert not {"base", "simu_parameters+", "positivity"} & stored.keys()
    assert stored["fitting"] == read_fit_card("dis").written["fitting"]
    again = n3fit_simu.run(fit.folder / "filter.yml", 4, fit.folder, report=False)
    pd.testing.assert_frame_equal(again.replicas, fit.replicas)
    with pytest.raises(InputError, match="another runcard"):
        n3fit_simu.run(frozen | {"mcseed": 9}, 4, fit.folder)


def test_the_likelihood_of_a_card_is_the_closed_form(least_squares):
    chi2, (design, target) = n3fit_simu.likelihood(DRELL_YAN_ONLY), least_squares()
    points = np.random.default_rng(0).normal(0, 5e-3, (1500, 2))
    expected = ((points @ design.T - target) ** 2).sum(axis=1)
    for values in (points, pd.DataFrame(points, columns=["W", "Y"])[["Y", "W"]]):
        np.testing.assert_allclose(chi2(values), expected, rtol=1e-5)
    at_zero = chi2({"W": 0})
    assert type(at_zero) is float and at_zero == pytest.approx(target @ target, rel=1e-5)
    assert chi2({"W": points[:3, :1], "Y": points[:4, 1]}).shape == (3, 4)
    for values, cause in [({"w": 0}, "Did you mean 'W'"), ({"W": "a"}, "numbers"), ([0], "axis")]:
        with pytest.raises(InputError, match=cause):
            chi2(values)


def test_without_pdf_errors_a_fit_has_the_likelihood_and_posterior_of_its_data(fit, least_squares):
    design, target = least_squares()
    best, spread = np.linalg.lstsq(design, target)[0], np.linalg.inv(design.T @ design)
    steps = np.linalg.cholesky(spread).T * [[1], [2]]
    for chi2 in (n3fit_simu.likelihood(fit), n3fit_simu.likelihood(fit.folder, pdf="simu-t0")):
        np.testing.assert_allclose(chi2(best + steps) - chi2(best), [1, 4], atol=1e-3)
    assert (abs(fit.posterior.mean() - best) < 0.05 * np.sqrt(spread.diagonal())).all()
    np.testing.assert_allclose(fit.posterior.cov(), spread, rtol=0.05)


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ((DRELL_YAN_ONLY,), InputError, "Give a folder as `output`"),
        (("quickstart", 2.5), InputError, "replicas must be a whole number"),
        (("quikstart",), InputError, "neither a file nor a bundled runcard"),
        ((DRELL_YAN_ONLY | {"simu_ordr": 2}, 2, "a"), InputError, "Did you mean 'simu_order'"),
        ((DRELL_YAN_ONLY | {"frozen_pdf": "absent"}, 2, "a"), MissingResource, "absent"),
    ],
)
def test_bad_input_is_named_and_leaves_no_folder(tmp_path, monkeypatch, arguments, error, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error, match=cause):
        n3fit_simu.run(*arguments)
    assert not list(tmp_path.iterdir())


def test_a_quadratic_fits_likelihood_is_what_its_posterior_samples(closure_run):
    fit = n3fit_simu.load_fit(closure_run[0].folder)
    samples, scan = fit.posterior["C33"], np.linspace(-5, 5, 20_001)
    shares = special.softmax(-n3fit_simu.likelihood(fit)({"C33": scan}) / 2).cumsum()
    levels = [0.025, 0.16, 0.5, 0.84, 0.975]
    np.testing.assert_allclose(np.interp(samples.quantile(levels), scan, shares), levels, atol=0.03)
    stored = pd.read_csv(fit.folder / "broadening.csv", index_col="parameter")
    pd.testing.assert_frame_equal(fit.broadening, stored)


def test_run_leaves_figures_and_tables_for_a_paper_and_no_stray_cards(closure_run):
    folder = closure_run[0].folder
    drawn = {path.stem for path in folder.glob("report/figures/*.png")}
    assert drawn and drawn == {path.stem for path in folder.glob("report/figures/*.pdf")}
    tables = [path.read_text() for path in folder.glob("report/tables/*.tex")]
    assert tables and all(r"\begin{tabular}" in table and "C33" in table for table in tables)
    assert [path.name for path in folder.glob("*.yml")] == ["filter.yml"]


SESSION = """
import sys
from n3fit_simu import likelihood, load_fit, run
from n3fit_simu.cli import main
load_fit(sys.argv[1]).bounds
assert not {"tensorflow", "keras", "jax"} & set(sys.modules)
assert main(["setup", "a.yml"]) == main(["fit", "a.yml", "1"]) == 0
assert "jax" not in sys.modules
import jax
assert jax.grad(abs)(-2.0) == -1
"""


@pytest.mark.slow
def test_tensorflow_loads_late_and_leaves_a_log_free_of_banners_and_bars(fit, tmp_path):
    card_of(tmp_path, "a", {"epochs": 300})
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    done = subprocess.run(
        [sys.executable, "-c", SESSION, fit.folder],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
    )
    log = (done.stdout + done.stderr).decode().replace(str(tmp_path), "")
    assert done.returncode == 0, log
    assert [word for word in ("onednn", "cuda", "tensorflow", "absl") if word in log.lower()] == []
    assert "\r" not in log and "%|" not in log and 0 < log.count("[INFO]") < 10
