"""Simultaneous fits of each variant."""

import numpy as np
import pytest
from method.studies import ALPHAS, ATLAS_8, TRAINED, card_of, fitted, pseudodata, ratios, vetoes
from scipy import stats

from validphys_simu.data.loader import SimuLoader
from validphys_simu.inference.priors import Priors
from validphys_simu.theory.evolved_sets import read_exportgrid
from validphys_simu.theory.reference_pdf import t0_pdf

pytestmark = pytest.mark.slow
REPLICAS = 10
TRUE_W = 6e-3
GRADIENT = {"simu_solver": "gradient"}


def closure_w(folder, name="w", solver="exact", **parameter):
    keys = {"truth": {"W": TRUE_W}, "simu_parameters": [{"name": "W", **parameter}]}
    keys["simu_solver"] = solver
    return fitted(card_of(folder, name, **keys), REPLICAS)


def passing(fit):
    """The coefficients of the replicas that count, which must be most. Short fits lose a few."""
    kept = fit.replicas[[veto is None for veto in vetoes(fit)]]
    assert len(kept) > len(fit.replicas) / 2, vetoes(fit)
    assert sum(v in ("constraints", "coefficients not converged") for v in vetoes(fit)) <= 1
    return kept


@pytest.fixture(scope="module")
def closure(tmp_path_factory):
    return closure_w(tmp_path_factory.mktemp("closure"))


def test_a_closure_test_recovers_w_and_the_pdf(closure):
    w = passing(closure)["W"]
    assert abs(w.mean() - TRUE_W) < 2 * w.std() < TRUE_W
    assert w.is_unique
    x = np.geomspace(1e-2, 0.5, 12)
    grids = [next(folder.glob("*.exportgrid")) for folder in closure.replica_folders]
    pdfs = np.array([read_exportgrid(grid)(x) for grid in grids])
    pulls = (pdfs.mean(axis=0) - t0_pdf()(x)) / pdfs.std(axis=0, ddof=1)
    assert (abs(pulls) < 2).mean() > 0.9


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return closure_w(tmp_path_factory.mktemp("trained"), solver="gradient")


@pytest.mark.parametrize("factor", [0.01, 100])
def test_a_wrong_scale_changes_no_bound(trained, tmp_path, factor):
    expected = passing(trained)["W"]
    w = passing(closure_w(tmp_path, solver="gradient", scale=factor / TRUE_W))["W"]
    assert abs(w.mean() - TRUE_W) < 2 * w.std() < TRUE_W
    assert abs(w.mean() - expected.mean()) < 2 * np.hypot(w.sem(), expected.sem())
    low, high = stats.f(len(w) - 1, len(expected) - 1).interval(0.95)
    assert low < w.var() / expected.var() < high
    # Replica by replica. Unrelated fits would differ by 0.95σ, and rounding alone moves a few.
    assert abs(w - expected).median() < expected.std() / 2


def test_alphas_between_the_nodes_is_recovered(tmp_path):
    """The data have no noise. Half of any values scattered at random would lie above 0.118."""
    level0 = {"faketheoryid": "builtin-as0.115", "fakenoise": False}
    keys = {"truth": {}, "closure": level0, "genrep": False, "simu_parameters": [ALPHAS]}
    fit = fitted(card_of(tmp_path, "alphas", **keys), 5)
    alphas = passing(fit)["alphas"]
    assert abs(alphas.mean() - 0.115) < 0.002 and alphas.max() < 0.118 and alphas.is_unique
    assert np.median([summary["chi2"] for summary in fit.replica_summaries]) < 0.05


def test_priors_hold_in_training_and_starve_no_fit(tmp_path):
    """The data want W = 6e-3, beyond the range, and then a Y beyond the constraint."""
    parameters = [
        {"name": "W", "range": [-1e-3, 1e-3]},
        {"name": "Y"},
        {"name": "C33", "prior": {"mean": 0.02, "std_dev": 1e-3}},
    ]
    card = card_of(
        tmp_path,
        "priors",
        truth={"W": TRUE_W},
        simu_parameters=parameters,
        simu_constraints=[{"terms": {"1": 2e-3, "Y": -1}}],
        network=TRAINED | {"threshold_chi2": 20},
    )
    fit = fitted(card, REPLICAS)
    values = passing(fit)
    assert values["W"].max() <= 1e-3 and values["W"].median() == pytest.approx(1e-3)
    # A replica whose PDFs take up the whole signal leaves both limits, as W's median allows.
    held = values["Y"][np.isclose(values["W"], 1e-3)]
    assert held.tolist() == pytest.approx([2e-3] * len(held), rel=1e-3)
    assert values["Y"].max() <= 2e-3 * (1 + 1e-3)
    # The data say next to nothing about so small a C33, so it follows each replica's own centre.
    centres = Priors(fit.parameters).centres(values.index, fit.card.setting("mcseed"))[:, 2]
    assert abs(values["C33"] - centres).median() < 0.2e-3 < centres.std()


def test_coefficients_that_had_no_time_to_arrive_are_vetoed(tmp_path, source):
    far = {"name": "W", "initialisation": {"type": "constant", "value": -0.05}}
    network = {"epochs": 5, "threshold_chi2": 1e6, "positivity": {"threshold": 1e9}}
    keys = GRADIENT | {"simu_parameters": [far], "load_weights_from_fit": str(source)}
    card = card_of(tmp_path, "far", network, **keys)
    fit = fitted(card, 2)
    assert vetoes(fit) == ["coefficients not converged"] * 2
    assert {summary["pos_state"] for summary in fit.replica_summaries} == {"POS_VETO"}


def test_loaded_pdfs_wait_for_the_coefficients(tmp_path, source):
    """Without patience, a replica stops at the first setback that the rule lets it see."""
    network = TRAINED | {"epochs": 400, "stopping_patience": 0.0025, "threshold_chi2": 1e6}
    keys = GRADIENT | {"truth": {"W": TRUE_W}, "load_weights_from_fit": str(source)}
    fit = fitted(card_of(tmp_path, "loaded", network, **keys), 2)
    assert 200 <= min(summary["best_epoch"] for summary in fit.replica_summaries) < 250
    assert vetoes(fit) == [None, None]


def test_loaded_pdfs_without_coefficients_stop_as_in_n3fit(tmp_path, source):
    network = TRAINED | {"epochs": 200, "stopping_patience": 0.005, "threshold_chi2": 1e6}
    keys = {"simu_parameters": None, "load_weights_from_fit": str(source)}
    fit = fitted(card_of(tmp_path, "loaded", network, **keys), 2)
    assert all(summary["best_epoch"] < 100 for summary in fit.replica_summaries)


def test_coefficients_are_those_of_the_best_epoch(tmp_path, source):
    keys = GRADIENT | {"load_weights_from_fit": str(source)}
    loose = {"stopping_patience": 1.0, "positivity": {"threshold": 1e9}}
    network = loose | {"epochs": 99, "threshold_chi2": 1e6}
    fit = fitted(card_of(tmp_path, "best", network, **keys), 4)
    best, replica = min((s["best_epoch"], n) for n, s in enumerate(fit.replica_summaries, 1))
    assert best < 95
    # Where no epoch is accepted, the last one is written.
    network = loose | {"epochs": best + 1, "threshold_chi2": 1e-9}
    cut_short = fitted(card_of(tmp_path, "short", network, **keys), 4)
    assert fit.replicas.loc[replica, "W"] == pytest.approx(
        cut_short.replicas.loc[replica, "W"], rel=1e-4
    )
    assert fit.replicas.loc[replica, "W"] != 0


def test_an_sm_fit_of_injected_data_sees_the_signal_and_has_no_bounds(tmp_path):
    keys = {"network": {"epochs": 2}, "genrep": False, "simu_parameters": None}
    fit = fitted(card_of(tmp_path, "a", simu_injection=[{"name": "W", "value": 1e-3}], **keys), 1)
    data = pseudodata(fit, 1, "pseudodata_table").loc[[ATLAS_8]]
    measured = SimuLoader().check_commondata(ATLAS_8, variant="legacy").load().get_cv()
    np.testing.assert_allclose(data, measured * (1 + 1e-3 * ratios(data.index, "W")), rtol=1e-9)
    assert fit.bounds.empty
