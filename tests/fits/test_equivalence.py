"""The batched engine against n3fit's own trainer, from equal weights in double precision."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from cards import edit, host_fit, job_of, small_card

from n3fit_simu.batched import backend
from n3fit_simu.batched.engine import Engine
from n3fit_simu.batched.model import Adjustments

REPLICAS = [2, 5]
W_AND_Y = [
    {"name": "W", "initialisation": {"type": "uniform", "minval": -1e-3, "maxval": 1e-3}},
    {"name": "Y"},
]
# Nothing is accepted, so that both engines end with the weights of the last step.
LAST_STEP = {"epochs": 20, "threshold_chi2": 1e-9}
# At the usual rate training is chaotic: twenty steps can magnify rounding ten million times.
SMALL_STEPS = {"optimizer": {"optimizer_name": "Nadam", "learning_rate": 1e-5, "clipnorm": 6e-6}}


def flavour_basis(card):
    names = ["u", "ubar", "d", "dbar", "s", "sbar", "c", "g"]
    basis = [{"fl": name, "smallx": [0.3, 0.9], "largex": [2.0, 4.0]} for name in names]
    card["fitting"] = {"fitbasis": "FLAVOUR", "basis": basis, "sum_rules": "ALLBUTCSR"}


def feature_scaling(card):
    card["parameters"]["feature_scaling_points"] = 15
    card["diagonal_frac"] = 1
    for flavour in card["fitting"]["basis"]:
        flavour["largex"] = [0.0, 0.0]


CASES = {
    "quadratic": ({"simu_parameters": W_AND_Y, "simu_order": 2}, REPLICAS, None),
    # One replica, as n3fit couples parallel replicas through trained exponents.
    "trained exponents, eigenmodes": ({"diagonal_basis": True}, [3], flavour_basis),
    "standard model, feature scaling, no validation": (
        {"simu_parameters": None, "diagonal_basis": True},
        REPLICAS,
        feature_scaling,
    ),
}


@pytest.fixture(autouse=True)
def single_precision_afterwards():
    yield
    backend.set_precision("float32")


def both_engines(card, replicas):
    folder = card.with_suffix("")
    job_of(card, folder).set_up()
    builder = job_of(card, folder).batched.builder
    return builder, host_fit(card, folder, replicas)


def host_rows(builder, trainer, pdf_model):
    """The host's weights in the batched engine's layout."""
    architecture, rows = builder.architecture, []
    for slot in range(len(trainer.replicas)):
        own = trainer.layer.replica_weights[slot].numpy() if trainer.layer else []
        rows.append([*architecture.network.pack(*architecture.files.of(pdf_model, slot)), *own])
    return np.array(rows)


def assert_close(actual, expected):
    """To 1e-6 of the largest entry."""
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6 * np.abs(expected).max())


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_loss_gradient_and_twenty_steps_agree(tmp_path, case):
    keys, replicas, change = CASES[case]
    keys = keys | {"double_precision": True, "simu_solver": "gradient"}
    card = small_card(tmp_path, network=LAST_STEP | SMALL_STEPS, **keys)
    builder, host = both_engines(edit(card, change) if change else card, replicas)
    draws = builder.measurements.draw(replicas)
    drawn, inputs = builder.replicas(draws, builder.measurements.chi2.split(draws.masks))
    problem, model = builder.problem, builder.exact_model
    ours, quick = (
        Engine(problem.on_exact_model()._replace(optimiser=optimiser))
        for optimiser in (problem.optimiser, problem.optimiser._replace(learning_rate=2.6e-3))
    )
    # A random network can be near a pole of the sum rules, where all is ill-conditioned.
    weights = drawn
    for _ in range(8):
        weights = quick.fit(weights, inputs).state.best.weights
    trainer, seen = host.trainer(draws), {}
    train = trainer._train_and_fit

    def observe_then_train(model, stopping, epochs):
        seen["start"] = host_rows(builder, trainer, stopping._pdf_model)
        network = builder.architecture.network
        for slot, row in enumerate(weights):
            builder.architecture.files.assign(stopping._pdf_model, network.tensors(row), slot)
            if trainer.layer:
                trainer.layer.replica_weights[slot].assign(row[network.n_weights :])
        seen["loss"] = model.compute_losses()["loss"]
        seen["watched"] = stopping._validation.compute_losses()["loss"]
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model(model.x_in))
        gradients = tape.gradient(loss, model.trainable_weights)
        # Reading the gradients in the weights' place gives them the same layout.
        saved = [variable.numpy() for variable in model.weights]
        for variable in stopping._pdf_model.non_trainable_weights:
            variable.assign(0 * variable)
        for variable, gradient in zip(model.trainable_weights, gradients, strict=True):
            variable.assign(gradient)
        seen["gradient"] = host_rows(builder, trainer, stopping._pdf_model)
        model.set_weights(saved)
        train(model, stopping, epochs)
        seen["end"] = host_rows(builder, trainer, stopping._pdf_model)

    trainer._train_and_fit = observe_then_train
    expected = host.results(trainer, draws)

    np.testing.assert_array_equal(drawn, seen["start"])
    differentiate = backend.compiled(
        lambda model, w, inputs: backend.gradient(
            lambda w: model.objective(
                w, inputs, Adjustments(0, ()), np.zeros(len(weights), int), keras.ops
            ),
            w,
        ),
        model,
        "float64",
    )
    gradient, losses = differentiate(*backend.to_device((weights, inputs), "float64"))
    np.testing.assert_allclose(losses.training, seen["loss"], rtol=1e-6)
    np.testing.assert_allclose(losses.watched, seen["watched"], rtol=1e-6)
    # With feature scaling the last bias cancels, and the host's gradient for it is rounding error.
    matters = np.ones(weights.shape[1], bool)
    if builder.architecture.scales_features:
        matters[slice(*np.cumsum(model.network.layer_sizes)[-2:])] = False
    for tensor in problem.optimiser.tensors.T.astype(bool) & matters:
        if tensor.any():
            assert_close(np.asarray(gradient)[:, tensor], seen["gradient"][:, tensor])

    final = ours.fit(weights, inputs).state.best.weights
    assert np.abs(final - weights).max() > 5e-5
    assert_close((final - weights)[:, matters], (seen["end"] - weights)[:, matters])
    predictions = model.predictions(final, inputs.starts).T
    chi2 = builder.measurements.chi2_per_point(predictions, draws, inputs.split)
    np.testing.assert_allclose(chi2, [replica.chi2 for replica in expected.replicas], rtol=1e-6)
    x = np.geomspace(1e-6, 1, 30)
    assert_close(builder.pdf_values(final)(x), expected.pdf(x))
