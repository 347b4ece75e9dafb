"""What `simufit run` delivers beyond the fit itself."""

import numpy as np
import pandas as pd
import pytest
from cards import edit
from method.studies import ALPHAS, ATLAS_7, ATLAS_8, card_of, pseudodata, simufit

from n3fit_simu import posterior, run, steps
from n3fit_simu.cli import BUNDLED_CARDS
from validphys_simu.check import check_card
from validphys_simu.fits import StoredFit
from validphys_simu.inference.bounds import region


def companion(fit, label):
    return StoredFit(fit.folder / f"{fit.folder.name}_{label}")


def test_the_posterior_leads_a_quadratic_fit_and_holds_the_truth(closure_run):
    fit, shown = closure_run
    (_, row), *_ = pd.read_csv(fit.folder / "bounds.csv", keep_default_na=False).iterrows()
    assert row["method"] == "posterior"
    assert shown.index("Bounds from the posterior") < shown.index("Bounds from the replicas")
    assert any(low < 0.1 < high for low, high in region(row, 95))
    fixed = companion(fit, "fixed_pdf").bounds.iloc[0]
    assert fixed["high95"] < row["high95"] < 2 * abs(fit.replicas["C33"]).max()
    assert abs(abs(fit.replicas["C33"]).mean() - 0.1) < 2 * abs(fit.replicas["C33"]).std()


def test_the_companion_is_blind_and_has_the_same_closure_data(closure_run):
    fit = closure_run[0]
    blind = companion(fit, "blind")
    assert [(p.name, p.blind) for p in blind.parameters] == [("C33", True)]
    assert (blind.replicas["C33"] == 0).all()
    assert [e["dataset"] for e in blind.card["dataset_inputs"] if "frac" not in e] == [ATLAS_8]
    files = list(fit.folder.glob("filter/[A-Z]*/*.yaml"))
    assert len(files) >= 2 * len(fit.card["dataset_inputs"])
    for path in files:
        assert path.read_bytes() == (blind.folder / path.relative_to(fit.folder)).read_bytes()


def test_the_fixed_pdf_fit_has_the_same_data_and_splits(closure_run):
    fit, shown = closure_run
    fixed = companion(fit, "fixed_pdf")
    for number in range(1, 7):
        pd.testing.assert_series_equal(pseudodata(fit, number), pseudodata(fixed, number))
    change = pd.read_csv(fit.folder / "broadening.csv").iloc[0]
    rows = [f.bounds.iloc[0] for f in (fit, fixed)]
    widths = [np.diff(region(row, 95)).sum() for row in rows]
    assert change["shift"] == pytest.approx(rows[0]["mean"] - rows[1]["mean"])
    assert change["broadening95"] == pytest.approx(widths[0] / widths[1] - 1)
    assert f"{change['broadening95']:+.0%}" in shown


def test_without_a_pdf_to_freeze_one_is_fitted_first(closure_run):
    for summary in companion(closure_run[0], "fixed_pdf").replica_summaries:
        assert summary["best_epoch"] > 100 and summary["chi2"] < 3.5


def test_a_posterior_that_failed_its_checks_is_not_written(closure_run, tmp_path, monkeypatch):
    fit = closure_run[0]
    coefficients = steps.provide("simu_coefficients", fit.folder / "filter.yml", fit.folder, [1])
    monkeypatch.setattr("validphys_simu.inference.posterior.MAX_R_HAT", 0.5)
    (problem,) = posterior.save_posterior(coefficients, tmp_path, fit.folder)
    assert "C33 have not converged" in problem
    assert not (tmp_path / "posterior.csv").exists()


def only_one_bin(card):
    card["dataset_inputs"] = [e for e in card["dataset_inputs"] if e["dataset"] == ATLAS_7]
    card["added_filter_rules"] = [{"dataset": ATLAS_7, "rule": "idat == 3"}]


@pytest.mark.parametrize(
    ("parameters", "change", "reason"),
    [
        ([ALPHAS], lambda card: None, "alphas acts on every dataset"),
        ([{"name": "W"}], only_one_bin, "leaves none to determine the PDFs"),
        ([{"name": "W", "fixed": 0}], lambda card: None, "No data depend on a free parameter"),
    ],
)
def test_where_there_can_be_no_posterior_the_reason_is_given(tmp_path, parameters, change, reason):
    steps.set_up(edit(card_of(tmp_path, "a", simu_parameters=parameters), change), tmp_path / "a")
    (problem,) = run._add_posterior(tmp_path / "a", 5, None)
    assert reason in problem


@pytest.mark.parametrize(
    ("switch", "keys", "cause"),
    [
        ("--posterior", {"simu_parameters": None}, "--posterior needs 'simu_parameters'"),
        ("--with-fixed-pdf", {"fixed_pdf_fit": True}, "no 'fixed_pdf_fit'"),
        ("--with-fixed-pdf", {"network": {"dropout": 0.1}}, "'dropout'"),
    ],
)
def test_a_switch_that_cannot_act_is_refused_first(tmp_path, capfd, switch, keys, cause):
    assert simufit("run", card_of(tmp_path, "a", **keys), "-o", tmp_path / "a", switch) == 2
    assert cause in capfd.readouterr().err and not (tmp_path / "a").exists()


@pytest.mark.parametrize("card", sorted(BUNDLED_CARDS.glob("*.yml")), ids=lambda path: path.stem)
def test_every_bundled_card_is_ready(card):
    text, status = check_card(card)
    assert status == 0 and "has no effect" not in text, text


def test_project_writes_the_datasets_that_it_names(tmp_path, capfd):
    assert simufit("project", "projections/fcc", "-o", tmp_path) == 0
    *names, advice = capfd.readouterr().out.splitlines()
    assert names and all((tmp_path / f"simu_factors/SIMU_{n}.yaml").is_file() for n in names)
    assert f"Add {tmp_path} to data_path" in advice
