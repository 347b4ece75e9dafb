"""The engine as a whole, on real data."""

import os
import subprocess
import sys

import keras
import numpy as np
import pytest
from cards import edit, job_of, small_card

from n3fit_simu.batched import review, saved
from n3fit_simu.batched.engine import Engine
from n3fit_simu.batched.progress import Level
from n3fit_simu.batched.seating import Queue
from n3fit_simu.batched.stopping import NEVER
from n3fit_simu.batched.survey import Survey
from n3fit_simu.batched.training import Probe
from n3fit_simu.batched.trees import select
from n3fit_simu.fitting import approximations
from validphys_simu.io.files import pickle_whole

REPLICAS = [1, 2, 3]
E866_RATIO = "DYE866_Z0_800GEV_DW_RATIO_PDXSECRATIO"


def with_a_ratio_and_a_prior(card):
    card["dataset_inputs"].append({"dataset": E866_RATIO, "variant": "legacy", "frac": 0.75})
    card["simu_parameters"].append({"name": "Y", "prior": {"mean": 0, "std_dev": 1e-3}})


@pytest.fixture(scope="module")
def builder(tmp_path_factory):
    card = small_card(tmp_path_factory.mktemp("engine"), network={"epochs": 1500})
    (job := job_of(edit(card, with_a_ratio_and_a_prior), card.with_suffix(""))).set_up()
    return job.batched.builder


@pytest.fixture(scope="module")
def problem(builder):
    """With the hadronic tables expanded, though they are small."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(approximations, "worth_expanding", lambda observables: True)
        return builder.problem


@pytest.fixture(scope="module")
def inputs(builder):
    draws = builder.measurements.draw(REPLICAS)
    return builder.replicas(draws, builder.measurements.chi2.split(draws.masks))


@pytest.fixture(scope="module")
def fitted(problem, inputs):
    return Engine(problem).fit(*inputs)


def briefly(problem, epochs=20):
    """In double precision, on the quickest model, and ending with the last weights."""
    stopping = problem.stopping._replace(epochs=epochs, threshold_chi2=0.0)
    return problem._replace(stopping=stopping, dtype="float64")


def surveyed(problem, inputs, weights):
    step = np.full(len(weights), 1000)
    probe = Probe(step, weights.astype(float), np.ones((len(weights), 2)))
    return Survey(problem.exact, problem.tracker, probe, inputs[1])


def test_the_stopping_rule_sees_the_exact_loss_of_the_best_epoch(problem, inputs, fitted):
    best = fitted.state.best
    assert np.all(best.epoch != NEVER)
    assert np.any(fitted.periods[:, : Level.QUICK].sum(axis=1) > 2 * fitted.periods[:, Level.QUICK])
    assert fitted.periods[:, Level.LONG].any()
    exact = surveyed(problem, inputs, best.weights).losses
    np.testing.assert_allclose(best.loss, exact.watched, rtol=0, atol=0.1)


def test_the_local_model_is_the_expansion_of_the_exact_one(problem, inputs, fitted):
    weights, expansion = fitted.state.best.weights.astype(float), problem.expansion
    assert len(expansion.coordinates.ratios)
    survey = surveyed(problem, inputs, weights)
    site = survey.site(expansion, survey.curvature(expansion.coordinates, np.arange(3)))
    moved = weights + 1e-3 * np.random.default_rng(0).normal(size=weights.shape)
    moved[:, -2:] = weights[:, -2:]
    found = expansion.local.objective(moved, inputs[1], site, survey.probe.step)[1]
    expected = surveyed(problem, inputs, moved).losses
    is_close = survey.losses.chi2[:, 0] < 2.5
    for name in ("training", "watched"):
        losses = (survey.losses, found, expected)
        before, ours, exact = (getattr(own, name)[is_close] for own in losses)
        assert np.linalg.norm(exact - before) > 0.2
        assert np.linalg.norm(ours - exact) < 0.02 * np.linalg.norm(exact - before)


def test_the_terms_of_ratios_are_right_to_second_order(problem, fitted):
    expansion, weights = problem.expansion, fitted.state.best.weights.astype(float)
    moved = weights + 1e-2 * np.random.default_rng(0).normal(size=weights.shape)
    local, n_terms = expansion.local, 2 * len(expansion.coordinates.ratios)
    change, pdf = local.model.pdf(moved) - local.model.pdf(weights), problem.exact.pdf(weights)
    below, centre, above = (
        expansion.curved(pdf + sign * expansion.spline @ change)(None)[-n_terms:]
        for sign in (-1, 0, 1)
    )
    # Near a pole one replica's term is almost zero, so it cannot be the unit.
    unit = abs(centre).mean(axis=1, keepdims=True)
    expected = ((below + above) / 2 - centre) / unit
    found = local.bending(change.T @ local.coordinates, np).T / unit
    assert np.linalg.norm(found - expected) < 0.05 * np.linalg.norm(expected)


def test_the_splined_sum_rules_match_n3fits_quadrature(builder, problem, inputs, fitted):
    exact, weights = problem.exact, fitted.state.best.weights.astype(float)
    splined = exact._replace(sampling=problem.quick.sampling)
    assert splined.sampling.nodes.logs.size < exact.sampling.nodes.logs.size / 10
    found, expected = (model.predictions(weights, inputs[1].starts).T for model in (splined, exact))
    allowed = approximations.allowed_errors(expected, builder.measurements.uncertainties)
    assert np.all(abs(found - expected) < allowed)


def test_periods_on_a_wrong_model_are_repeated_on_a_better_one(
    problem, inputs, fitted, monkeypatch
):
    monkeypatch.setattr(review, "_SETTLING_EPOCHS", 0)
    local = problem.expansion.local
    flat = problem.expansion._replace(local=local._replace(coordinates=0 * local.coordinates))
    short = problem._replace(stopping=problem.stopping._replace(epochs=300))
    start = (fitted.state.best.weights, inputs[1])
    handed = Engine(short._replace(expansion=flat)).fit(*start)
    assert np.all(handed.periods[:, Level.QUICK] > 1)
    plain = Engine(short._replace(expansion=None)).fit(*start)
    np.testing.assert_array_equal(handed.state.best.epoch, plain.state.best.epoch)
    np.testing.assert_allclose(handed.state.point.weights, plain.state.point.weights, atol=1e-6)


def test_a_replica_does_not_feel_its_batch_even_if_a_neighbour_is_nan(problem, inputs, fitted):
    brief, weights = Engine(briefly(problem)), fitted.state.best.weights.copy()
    alone = brief.fit(*select((weights, inputs[1]), np.array([2])))
    weights[0, 0] = np.nan
    together = brief.fit(weights, inputs[1])
    assert together.state.best.diverged.tolist() == [True, False, False]
    assert abs(alone.state.best.weights[0] - weights[2]).max() > 1e-3
    np.testing.assert_allclose(
        together.state.best.weights[2], alone.state.best.weights[0], rtol=0, atol=1e-8
    )


def test_a_replicas_inputs_do_not_depend_on_its_batch(builder, inputs):
    draws = builder.measurements.draw([3])
    alone = builder.replicas(draws, builder.measurements.chi2.split(draws.masks))
    for own, shared in zip(*map(keras.tree.flatten, (alone, inputs)), strict=True):
        np.testing.assert_allclose(own[0], shared[2], rtol=1e-12)


@pytest.mark.slow
def test_jax_trains_a_saved_problem_alike_without_the_host(problem, inputs, fitted, tmp_path):
    short = briefly(problem)
    pickle_whole(tmp_path / saved.PROBLEM_FILE, short)
    saved.save_replicas(tmp_path, fitted.state.best.weights, inputs[1])
    # None in sys.modules makes an import fail.
    absent = ["n3fit", "validphys", "reportengine", "nnpdf_data", "tensorflow"]
    script = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({absent}));"
        "runpy.run_module('n3fit_simu.batched', run_name='__main__')"
    )
    environment = os.environ | {"KERAS_BACKEND": "jax", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script, tmp_path], env=environment, check=True)
    expected = Engine(short).fit(fitted.state.best.weights, inputs[1]).state.best.weights
    with np.load(tmp_path / "result.npz") as result:
        np.testing.assert_allclose(result["weights"], expected, rtol=0, atol=1e-6)


def test_a_replica_trains_alike_in_a_seat_that_another_has_left(problem, inputs, tmp_path):
    """Replica 1 starts as NaN, so it leaves early, and replica 3 trains beside replica 2."""
    engine, (weights, replicas) = Engine(briefly(problem, 200).on_exact_model()), inputs
    weights = np.where([[True], [False], [False]], np.nan, weights)
    asked, seated = [], []

    def inputs_of(places):
        asked.append(places)
        return select((weights, replicas), np.array(places))

    def stream():
        return engine.stream(Queue(inputs_of, 3, 2, 1), seated.append, tmp_path)

    first, second, third = stream()
    assert asked == [range(2), range(2, 3)]
    assert [own.places.tolist() for own in (first, second, third)] == [[0], [1], [2]]
    assert seated[1].state.point.step.tolist() == [100, 200]
    alone = engine.fit(*inputs_of(range(2, 3)))
    beside, apart = (own.history.chi2[:, 0] for own in (third.progress, alone))
    np.testing.assert_allclose(beside, apart, rtol=1e-6)
    (again,) = stream()
    np.testing.assert_equal(keras.tree.flatten(again), keras.tree.flatten(third))
