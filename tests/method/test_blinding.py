"""`blind: true` hides from the loss what a parameter can change, and nothing else."""

import numpy as np
import pytest
from cards import job_of
from hypothesis import given, settings
from hypothesis import strategies as st
from method.studies import card_of, fitted, simufit

from n3fit_simu.batched import backend
from validphys_simu.inference.blinding import sensitive_directions
from validphys_simu.parameters import Parameter
from validphys_simu.polynomial import Polynomial

BLIND = [{"name": "W", "blind": True}, {"name": "Y", "blind": True}]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 2**31), st.integers(1, 9), st.sampled_from([0.0, 0.3]))
def test_the_directions_span_what_the_moving_parameters_add(seed, n_sensitive, held):
    random = np.random.default_rng(seed)
    monomials = ((0,), (1,), (0, 0), (0, 1), (1, 1))
    terms = random.normal(size=(5, 12)) * 10.0 ** random.integers(-6, 6, (5, 1))
    kfactor = Polynomial(monomials, terms * (np.arange(12) < n_sensitive))
    sm, sigma = 10 ** random.uniform(-4, 4, 12), 10 ** random.uniform(-2, -1, 12)
    parameters = [Parameter("A"), Parameter("B", fixed=held)]
    found = sensitive_directions(kfactor, parameters, [True, False], sm, sm * sigma) / (sm * sigma)

    assert len(found) == min(n_sensitive, 3 if held else 2) and not found[:, n_sensitive:].any()
    moved = Polynomial(monomials, kfactor.terms * [[1], [0], [1], [1], [0]])
    change = moved(np.array([[random.normal(), held]]))[0] / sigma
    np.testing.assert_allclose(found.T @ (found @ change), change, atol=1e-9 * abs(change).max())


@pytest.mark.parametrize("diagonal", [False, True], ids=["points", "eigenmodes"])
def test_the_loss_ignores_a_signal_and_keeps_the_rest(tmp_path, diagonal):
    def measurements(name, parameters):
        card = card_of(tmp_path, name, simu_parameters=parameters, diagonal_basis=diagonal)
        job_of(card, tmp_path / name).set_up()
        return job_of(card, tmp_path / name).coefficients.measurements

    blind, plain = measurements("a", BLIND), measurements("b", [{"name": "W"}, {"name": "Y"}])
    draws = blind.draw([1, 2, 3])
    np.testing.assert_array_equal(draws.data, plain.draw([1, 2, 3]).data)
    np.testing.assert_array_equal(blind.uncertainties, plain.uncertainties)

    shapes = blind.kfactor.terms * blind.t0_predictions
    noise, signal = draws.data - blind.central, np.array([0.05, -0.02]) @ shapes
    residuals = np.stack([noise, noise + signal], axis=1)
    # In the precision of training.
    inputs = (blind.chi2, blind.in_chi2_units(residuals), blind.chi2.split(draws.masks))
    chi2, *arguments = backend.in_precision(inputs, "float32")
    without, with_signal = chi2(*arguments, np)[0].swapaxes(0, 1)
    np.testing.assert_allclose(with_signal, without, atol=0.05)

    def whole(measured, vectors):
        return measured.chi2(measured.in_chi2_units(vectors)[None], measured.whole_split, np)[0]

    assert whole(plain, signal[None])[0, 0, 0] > 1e3
    root = np.linalg.cholesky(plain.groups[-1].covariance.toarray())
    own = slice(-len(root), None)
    design, target = np.linalg.solve(root, shapes[:, own].T), np.linalg.solve(root, noise[:, own].T)
    absorbed = ((design @ np.linalg.lstsq(design, target)[0]) ** 2).sum(axis=0)
    lost = (whole(plain, noise) - whole(blind, noise))[0, :, 0]
    np.testing.assert_allclose(lost, absorbed, atol=0.01)


@pytest.mark.slow
def test_a_blind_fit_does_not_notice_new_physics(tmp_path):
    untrained = {"epochs": 2, "threshold_chi2": 1e9, "positivity": {"threshold": 1e9}}
    untrained["optimizer"] = {"optimizer_name": "Nadam", "learning_rate": 1e-12}

    def training_chi2(name, w, **keys):
        parameters = [{"name": "W", **keys}]
        level0 = {"closure": {"fakenoise": False}, "genrep": False}
        card = card_of(tmp_path, name, untrained, {"W": w}, simu_parameters=parameters, **level0)
        return fitted(card, 1).replica_summaries[0]["erf_tr"]

    without = training_chi2("a", -1e-9, blind=True)
    assert training_chi2("c", -3.0, blind=True) == pytest.approx(without, rel=1e-3)
    assert training_chi2("b", -3.0, fixed=0) > 2 * without


def test_a_parameter_inside_the_tables_cannot_be_blind(tmp_path, capfd):
    nodes = [{"theoryid": "builtin", "value": 0.118}, {"theoryid": 200, "value": 0.12}]
    card = card_of(tmp_path, "a", simu_parameters=[{"name": "a", "theories": nodes, "blind": True}])
    assert simufit("check", card) == 2
    assert "remove 'blind'" in "".join(capfd.readouterr())
