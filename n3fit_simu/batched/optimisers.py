"""Keras's update rules, as pure functions of one (replica, weight) matrix.

Keras's own objects hold variables of a fixed shape, and under TensorFlow they have no stateless
form, so stopped replicas could not leave the batch. Tests hold each rule to its Keras original.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from n3fit_simu.batched.network import Array

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-7
# Where Keras casts a constant, TensorFlow rounds it to single precision even in a double fit.
_CAST_1, _CAST_2, _DECAY = (float(np.float32(x)) for x in (_BETA_1, _BETA_2, 0.96))

# (gradient, slots, the columns of `step_constants`, ops) → (move per unit of learning rate, slots)
Rule = Callable[[Array, tuple[Array, ...], Array, Any], tuple[Array, tuple[Array, ...]]]


def step_constants(n_steps: int) -> np.ndarray:
    """(step, 4): the bias corrections of Adam's two moments, and Nadam's weights of m and g."""
    t = np.arange(1, n_steps + 1)
    momentum, following = (_CAST_1 * (1 - 0.5 * _DECAY**step) for step in (t, t + 1))
    product = np.cumprod(_BETA_1 * (1 - 0.5 * 0.96**t))
    of_mean, of_gradient = following / (1 - product * following), (1 - momentum) / (1 - product)
    return np.stack([1 - _CAST_1**t, 1 - _CAST_2**t, of_mean, of_gradient], axis=1)


def _average(old: Array, new: Array, memory: float) -> Array:
    return old + (new - old) * (1 - memory)


def _nadam(g: Array, slots: tuple[Array, ...], step: Array, ops: Any) -> tuple[Array, tuple]:
    m, v = _average(slots[0], g, _CAST_1), _average(slots[1], g * g, _CAST_2)
    return (step[2] * m + step[3] * g) / (ops.sqrt(v / step[1]) + _EPSILON), (m, v)


def _adam(g: Array, slots: tuple[Array, ...], step: Array, ops: Any) -> tuple[Array, tuple]:
    m, v = _average(slots[0], g, _BETA_1), _average(slots[1], g * g, _BETA_2)
    # A third slot, the largest v so far, makes it AMSGrad.
    slots = (m, v, *(ops.maximum(largest, v) for largest in slots[2:]))
    return m * (ops.sqrt(step[1]) / step[0]) / (ops.sqrt(slots[-1]) + _EPSILON), slots


def _adamax(g: Array, slots: tuple[Array, ...], step: Array, ops: Any) -> tuple[Array, tuple]:
    m, norm = _average(slots[0], g, _BETA_1), ops.maximum(_BETA_2 * slots[1], ops.abs(g))
    return m / (step[0] * (norm + _EPSILON)), (m, norm)


def _rmsprop(g: Array, slots: tuple[Array, ...], step: Array, ops: Any) -> tuple[Array, tuple]:
    v = _average(slots[0], g * g, 0.9)
    return g / ops.sqrt(v + _EPSILON), (v,)


def _adagrad(g: Array, slots: tuple[Array, ...], step: Array, ops: Any) -> tuple[Array, tuple]:
    total = slots[0] + g * g
    return g / ops.sqrt(0.1 + total + _EPSILON), (total,)


def _adadelta(g: Array, slots: tuple[Array, ...], step: Array, ops: Any) -> tuple[Array, tuple]:
    v = _average(slots[0], g * g, 0.95)
    move = g * ops.sqrt((slots[1] + _EPSILON) / (v + _EPSILON))
    return move, (v, _average(slots[1], move * move, 0.95))


def _sgd(g: Array, slots: tuple[Array, ...], step: Array, ops: Any) -> tuple[Array, tuple]:
    return g, slots


# By n3fit's name: the rule, and its number of slots, which start at zero.
RULES: dict[str, tuple[Rule, int]] = {
    "Nadam": (_nadam, 2),
    "Adam": (_adam, 2),
    "Amsgrad": (_adam, 3),
    "Adamax": (_adamax, 2),
    "RMSprop": (_rmsprop, 1),
    "Adagrad": (_adagrad, 1),
    "Adadelta": (_adadelta, 2),
    "SGD": (_sgd, 0),
}


class Optimiser(NamedTuple):
    name: str
    learning_rate: float
    clipnorm: float
    constants: Array  # (step, 4), from `step_constants`
    tensors: Array  # (weight, tensor): 1 where a trained weight belongs to a tensor
    exponents: np.ndarray | None  # (weight,): true for the trained exponents, if there are any

    @property
    def n_slots(self) -> int:
        return RULES[self.name][1]

    def __call__(
        self,
        weights: Array,
        gradient: Array,
        slots: tuple[Array, ...],
        limits: tuple[Array, Array],
        step: Array,
        ops: Any,
    ) -> tuple[Array, tuple[Array, ...]]:
        """One update. Each tensor of each replica is clipped alone; frozen weights stay."""
        # A first gradient can be so large that its square overflows, and ∞·0 would be NaN.
        gradient = ops.clip(gradient, -1e17, 1e17)
        norms = ops.sqrt(ops.matmul(gradient * gradient, self.tensors))
        shrink = self.clipnorm / ops.maximum(norms, self.clipnorm)
        clipped = gradient * ops.matmul(shrink, ops.transpose(self.tensors))
        constants = ops.split(ops.take(self.constants, step, axis=0), 4, axis=1)
        move, slots = RULES[self.name][0](clipped, slots, constants, ops)
        moved = weights - self.learning_rate * move
        inside = ops.minimum(ops.maximum(moved, limits[0]), limits[1])
        if self.exponents is not None:
            # n3fit constrains an exponent by rescaling it, which also shifts it by about ε.
            inside = ops.where(self.exponents, inside * moved / (moved + _EPSILON), inside)
        return inside, slots
