"""What `simufit run` delivers beyond the fit itself."""

import shutil

import numpy as np
import pandas as pd
import pytest
from cards import edit
from method.studies import ALPHAS, ATLAS_7, ATLAS_8, card_of, pseudodata, simufit

from n3fit_simu import load_fit
from n3fit_simu.commands import sampling
from n3fit_simu.commands.job import of_fit
from validphys_simu.check import check_card
from validphys_simu.inference.bounds import region
from validphys_simu.results.stored_fit import StoredFit
from validphys_simu.runcard.inheritance import BUNDLED_CARDS


def companion(fit, label):
    return StoredFit(fit.folder / f"{fit.folder.name}_{label}")


def test_the_posterior_leads_a_quadratic_fit_and_holds_the_truth(closure_run):
    fit, shown = closure_run
    (_, row), *_ = pd.read_csv(fit.folder / "bounds.csv", keep_default_na=False).iterrows()
    assert row["method"] == "posterior"
    assert "Bounds from the posterior" in shown and "Bounds from the replicas" not in shown
    assert any(low < 0.1 < high for low, high in region(row, 95))
    fixed = companion(fit, "fixed_pdf").bounds.iloc[0]
    assert fixed["high95"] < row["high95"] < 2 * abs(fit.replicas["C33"]).max()
    assert abs(abs(fit.replicas["C33"]).mean() - 0.1) < 2 * abs(fit.replicas["C33"]).std()


def test_the_companion_is_blind_and_has_the_same_closure_data(closure_run):
    fit = closure_run[0]
    blind = companion(fit, "blind")
    assert [(p.name, p.blind) for p in blind.parameters] == [("C33", True)]
    (held,) = blind.replicas["C33"].unique()
    assert any(low < held < high for low, high in region(fit.bounds.iloc[0], 95))
    validation = pseudodata(blind, 1, "validation_pseudodata").index.unique(0)
    assert ATLAS_7 in validation and ATLAS_8 not in validation
    files = list(fit.folder.glob("filter/[A-Z]*/*.yaml"))
    assert len(files) >= 2 * len(fit.card.dataset_inputs)
    for path in files:
        assert path.read_bytes() == (blind.folder / path.relative_to(fit.folder)).read_bytes()


def test_the_fixed_pdf_fit_has_the_same_data_with_another_replicas_noise(closure_run):
    fit, shown = closure_run
    fixed = companion(fit, "fixed_pdf")
    for number in range(1, 6):
        whole = pseudodata(fit, number, "pseudodata_table")
        pd.testing.assert_series_equal(whole, pseudodata(fixed, number + 1), check_names=False)
    change = pd.read_csv(fit.folder / "broadening.csv").iloc[0]
    rows = [f.bounds.iloc[0] for f in (fit, fixed)]
    widths = [np.diff(region(row, 95)).sum() for row in rows]
    assert change["shift"] == pytest.approx(rows[0]["mean"] - rows[1]["mean"])
    assert change["broadening95"] == pytest.approx(widths[0] / widths[1] - 1)
    assert f"{change['broadening95']:+.0%}" in shown


def test_a_fit_whose_fixed_pdf_fit_was_deleted_stands_alone(closure_run, tmp_path):
    source, left_out = closure_run[0].folder, shutil.ignore_patterns("*_fixed_pdf", "report")
    assert load_fit(source).fixed_pdf
    alone = load_fit(shutil.copytree(source, tmp_path / source.name, True, left_out))
    assert alone.fixed_pdf is None and alone.broadening is None
    assert "C33" in str(alone)


def test_without_a_pdf_to_freeze_one_is_fitted_first(closure_run):
    for summary in companion(closure_run[0], "fixed_pdf").replica_summaries:
        assert summary["best_epoch"] > 100 and summary["chi2"] < 3.5


def test_replicas_never_stand_in_for_a_posterior_that_failed(closure_run, tmp_path, capfd):
    fit = closure_run[0]
    folder = shutil.copytree(fit.folder, tmp_path / fit.folder.name, symlinks=True)
    (folder / "posterior.csv").unlink()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("validphys_simu.inference.chains.MAX_R_HAT", 0.5)
        patch.setattr("validphys_simu.inference.posterior._FEWEST_FOR_CHAINS", 1)
        arguments = ("run", fit.folder.with_suffix(".yml"), "-n", 6, "-o", folder)
        assert simufit(*arguments, "--max-steps", 160) == 1
    error = capfd.readouterr().err
    assert "C33 have not converged in 160 steps" in error and "--max-steps 640" in error
    assert pd.read_csv(folder / "bounds.csv").select_dtypes("number").isna().all(axis=None)
    assert StoredFit(folder).bounds["mean"].isna().all()
    left = {path.name for path in (*folder.iterdir(), *(folder / "report").iterdir())}
    assert "posterior_chains.npz" in left
    assert not left & {"posterior.csv", "broadening.csv", "index.html"}

    assert sampling.add_posterior(of_fit(folder), 6) == []
    pd.testing.assert_frame_equal(StoredFit(folder).bounds, fit.bounds)


def only_one_bin(card):
    card["dataset_inputs"] = [e for e in card["dataset_inputs"] if e["dataset"] == ATLAS_7]
    card["added_filter_rules"] = [{"dataset": ATLAS_7, "rule": "idat == 3"}]


@pytest.mark.parametrize(
    ("parameters", "change", "reason"),
    [
        pytest.param(
            [ALPHAS], lambda card: None, "alphas acts on every dataset", marks=pytest.mark.slow
        ),
        ([{"name": "W"}], only_one_bin, "leaves none to determine the PDFs"),
        ([{"name": "W", "fixed": 0}], lambda card: None, "No data depend on a free parameter"),
    ],
)
def test_a_posterior_that_cannot_be_is_refused_before_any_fit(
    tmp_path, capfd, parameters, change, reason
):
    card = edit(card_of(tmp_path, "a", simu_parameters=parameters), change)
    assert simufit("run", card, "-o", tmp_path / "a", "--posterior") == 2
    assert reason in capfd.readouterr().err and not list(tmp_path.glob("a/nnfit/replica_*/*"))


@pytest.mark.parametrize(
    ("switch", "keys", "cause"),
    [
        ("--posterior", {"simu_parameters": None}, "--posterior needs 'simu_parameters'"),
        ("--max-steps=200", {}, "no effect without a posterior"),
        ("--with-fixed-pdf", {"fixed_pdf_fit": True}, "no 'fixed_pdf_fit'"),
        ("--with-fixed-pdf", {"network": {"dropout": 0.1}}, "'dropout'"),
    ],
)
def test_a_switch_that_cannot_act_is_refused_first(tmp_path, capfd, switch, keys, cause):
    assert simufit("run", card_of(tmp_path, "a", **keys), "-o", tmp_path / "a", switch) == 2
    assert cause in capfd.readouterr().err and not (tmp_path / "a").exists()


# The other two need files that the project does not ship, and tests/theory checks them.
SELF_CONTAINED = [p for p in sorted(BUNDLED_CARDS.glob("*.yml")) if p.stem not in ("global", "top")]


@pytest.mark.parametrize("card", SELF_CONTAINED, ids=lambda path: path.stem)
def test_every_bundled_card_is_ready(card):
    text, status = check_card(card)
    assert status == 0 and "has no effect" not in text, text


def test_project_writes_the_datasets_that_it_names(tmp_path, capfd):
    assert simufit("project", "projections/fcc", "-o", tmp_path) == 0
    *names, advice = capfd.readouterr().out.splitlines()
    assert names and all((tmp_path / f"simu_factors/SIMU_{n}.yaml").is_file() for n in names)
    assert f"Add {tmp_path} to data_path" in advice
