"""All that differs between TensorFlow and JAX: gradients, compilation and the loop."""

import contextlib
import math
import threading
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

USES_JAX = keras.backend.backend() == "jax"
if USES_JAX:
    import jax
else:
    import tensorflow as tf

_FEWER, _LIGHT_GROUP = 4, 10
# These passes over the traced graph delay the first step, and make no later one quicker.
_IDLE_PASSES = ("constant_folding", "dependency_optimization", "loop_optimization", "remapping")


def set_precision(dtype: str) -> None:
    keras.config.set_floatx(dtype)
    # Layers follow the policy, which would keep the precision of the process's first fit.
    keras.config.set_dtype_policy(dtype)


def configure(cores: int, dtype: str) -> None:
    """Call before any tensor exists. A batch is quickest on one core, beside the other batches."""
    set_precision(dtype)
    if not USES_JAX:
        tf.config.optimizer.set_experimental_options(dict.fromkeys(_IDLE_PASSES, False))
        # A process that has already used TensorFlow keeps the threads that it has.
        with contextlib.suppress(RuntimeError):
            tf.config.threading.set_intra_op_parallelism_threads(1)
            tf.config.threading.set_inter_op_parallelism_threads(cores)


def has_accelerator() -> bool:
    if USES_JAX:
        return jax.default_backend() != "cpu"
    return bool(tf.config.list_logical_devices("GPU"))


def light_group(largest: int) -> int:
    """A light step runs quickest in small groups, which stay in cache."""
    return math.ceil(largest / math.ceil(largest / _LIGHT_GROUP))


def batch_size(needed: int, largest: int, is_light: bool) -> int:
    """Return how many replicas to train in one call, of `needed` in a batch of `largest`.

    XLA compiles each size anew.
    """
    if is_light:
        return light_group(largest)
    if not (USES_JAX or has_accelerator()):
        return needed
    while largest >= _FEWER * needed:
        largest = math.ceil(largest / _FEWER)
    return largest


def _is_real(leaf: Any) -> bool:
    return isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f"


def in_precision(tree: Any, dtype: str) -> Any:
    """With its real arrays in this precision."""
    return keras.tree.map_structure(
        lambda leaf: leaf.astype(dtype, copy=False) if _is_real(leaf) else leaf, tree
    )


def to_device(tree: Any, dtype: str) -> Any:
    """Arrays become tensors, real ones of this precision."""

    def convert(array: np.ndarray) -> Any:
        array = np.asarray(array, dtype if array.dtype.kind == "f" else None)
        return jax.numpy.asarray(array) if USES_JAX else tf.convert_to_tensor(array)

    # On JAX, Keras rounds results to single precision unless it is told otherwise.
    if dtype == "float64" and keras.config.x64_mode() == "off":
        keras.config.set_x64_mode("explicit_x64")
        jax.config.update("jax_enable_x64", True)
    return keras.tree.map_structure(convert, tree)


def gradient(function: Callable, argument: Any) -> tuple[Any, Any]:
    """For a function that returns (number, more): the gradient of the number, and the rest."""
    if USES_JAX:
        return jax.grad(function, has_aux=True)(argument)
    with tf.GradientTape() as tape:
        tape.watch(argument)
        value, more = function(argument)
    return tape.gradient(value, argument), more


def loop(count: Any, body: Callable, state: Any) -> Any:
    """state = body(state), `count` times, on the device."""
    if USES_JAX:
        return jax.lax.fori_loop(0, count, lambda _, old: body(old), state)

    def advance(step: Any, old: Any) -> tuple:
        new = tf.nest.map_structure(lambda n, o: tf.ensure_shape(n, o.shape), body(old), old)
        return step + 1, new

    return tf.while_loop(lambda step, _: step < count, advance, (0, state), parallel_iterations=1)[
        1
    ]


class _Seed(keras.random.SeedGenerator):
    """Stands for a whole number that is known only when a traced function runs."""

    def __init__(self, number: Any):
        self._number = number

    def next(self, ordered: bool = True) -> Any:
        return keras.ops.stack([self._number, 0 * self._number])


def uniform_draws(seeds: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the first number that Keras draws from each seed, without a call for each."""

    def draw(own: tuple) -> Any:
        return keras.random.uniform((), *own[1:], seed=_Seed(own[0]))

    dtype = keras.config.floatx()
    if USES_JAX:
        inputs = to_device((seeds.astype(np.uint32), low, high), dtype)
        return np.asarray(jax.vmap(draw)(inputs))
    # TensorFlow reads a bound that is a Python number in single precision.
    inputs = to_device((seeds.astype(np.int64), np.float32(low), np.float32(high)), dtype)
    each = tf.function(lambda: tf.map_fn(draw, inputs, fn_output_signature=dtype), autograph=False)
    return each().numpy()


def compiled(function: Callable, shared: Any, dtype: str, is_light: bool = False) -> Callable:
    """Compile function(shared, *arguments), and return it as a function of the arguments.

    The real arrays in `shared` go to the device once; the rest of it is fixed at compile time.
    """
    leaves = keras.tree.flatten(shared)
    real = [index for index, leaf in enumerate(leaves) if _is_real(leaf)]
    tensors = to_device({index: leaves[index] for index in real}, dtype)

    def with_tensors(tensors: dict, *arguments: Any) -> Any:
        filled = [tensors.get(index, leaf) for index, leaf in enumerate(leaves)]
        return function(keras.tree.pack_sequence_as(shared, filled), *arguments)

    # TF32 has ten bits of mantissa, too few for a χ².
    if USES_JAX:
        jax.config.update("jax_default_matmul_precision", "highest")
        fast = jax.jit(with_tensors)
    else:
        tf.config.experimental.enable_tensor_float_32_execution(False)
        # On a CPU, XLA fuses small operations well, and multiplies large tables badly.
        uses_xla = is_light or has_accelerator()
        fast = tf.function(with_tensors, autograph=False, jit_compile=uses_xla)
        if not uses_xla:
            return _for_any_batch(fast, tensors)
    return lambda *arguments: fast(tensors, *arguments)


def _for_any_batch(function: Any, tensors: dict) -> Callable:
    """Trace a TensorFlow function once, with the first axis of its arguments left open."""
    traced: list[Callable] = []
    lock = threading.Lock()

    def spec(tensor: Any) -> Any:
        return tf.TensorSpec([None, *tensor.shape[1:]][: len(tensor.shape)], tensor.dtype)

    def call(*arguments: Any) -> Any:
        with lock:
            if not traced:
                specs = keras.tree.map_structure(spec, arguments)
                traced.append(function.get_concrete_function(tensors, *specs))
        return traced[0](tensors, *arguments)

    return call
