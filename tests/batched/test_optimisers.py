import keras
import numpy as np
import pytest
from n3fit.backends import MetaModel

from n3fit_simu.batched.optimisers import RULES, Optimiser, step_constants

SIZES = [5, 3]
FREE = (-np.inf, np.inf)


def ours(name, clipnorm):
    return Optimiser(name, 3e-3, clipnorm, step_constants(30), np.eye(2).repeat(SIZES, 0), None)


def test_each_optimiser_of_n3fit_has_a_rule():
    assert set(RULES) == set(MetaModel.accepted_optimizers)


@pytest.mark.parametrize("clipnorm", [6e-6, 2.0])
@pytest.mark.parametrize("name", RULES)
def test_each_replica_moves_as_under_its_own_keras_optimiser(name, clipnorm):
    gradients = np.random.default_rng(1).normal(size=(12, 2, 8)).astype("float32")
    gradients[:, 1] *= 0.01
    optimiser, weights = ours(name, clipnorm), np.zeros((2, 8))
    slots = (weights,) * optimiser.n_slots
    for step, gradient in enumerate(gradients):
        weights, slots = optimiser(weights, gradient, slots, FREE, np.full(2, step), np)

    kind, defaults = MetaModel.accepted_optimizers[name]
    for replica in range(2):
        original = kind(**defaults | {"learning_rate": 3e-3, "clipnorm": clipnorm})
        variables = [keras.Variable(np.zeros(size, "float32")) for size in SIZES]
        for gradient in gradients[:, replica]:
            parts = map(keras.ops.convert_to_tensor, np.split(gradient, SIZES[:1]))
            original.apply(list(parts), variables)
        expected = np.concatenate([variable.numpy() for variable in variables])
        # Keras's side is in single precision, where 1 − 0.999 has four good digits.
        np.testing.assert_allclose(weights[replica], expected, atol=1e-4 * abs(expected).max())


def test_a_gradient_whose_square_overflows_still_gives_a_step():
    optimiser = ours("SGD", 1.0)
    optimiser = optimiser._replace(tensors=optimiser.tensors.astype("float32"))
    gradient = np.float32([[1e25, 0, 0, 0, 0, 0.5, 0, 0]])
    weights, _ = optimiser(0 * gradient, gradient, (), FREE, np.zeros(1, int), np)
    np.testing.assert_allclose(weights[0, [0, 5]], [-3e-3, -1.5e-3], rtol=1e-6)
