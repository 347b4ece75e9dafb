"""How far a training step is from the speed at which one core multiplies large matrices.

simufit fit CARD 1 -r 64 --save-problem arrays
python benchmarks/step_cost.py arrays
"""

import sys
import time
import timeit
from pathlib import Path

import joblib
import keras
import numpy as np
import tensorflow as tf
from threadpoolctl import threadpool_limits

from n3fit_simu.batched import backend, saved
from n3fit_simu.batched.training import Trainer


def product_flops(model, weights, replicas) -> int:
    """Of all matrix products in the loss and its gradient."""
    weights, replicas = backend.to_device((weights, replicas), "float32")
    tensors = keras.tree.map_structure(
        lambda leaf: leaf.astype("float32") if getattr(leaf, "dtype", None) == "float64" else leaf,
        model,
    )
    step = tf.zeros(len(weights), tf.int32)

    def gradient():
        return backend.gradient(lambda w: tensors.objective(w, replicas, step, keras.ops), weights)

    flops = 0
    for op in tf.function(gradient, autograph=False).get_concrete_function().graph.get_operations():
        if "MatMul" in op.type:
            transposed = op.get_attr("transpose_a" if op.type == "MatMul" else "adj_x")
            flops += 2 * op.outputs[0].shape.num_elements() * op.inputs[0].shape[-1 - transposed]
    return flops


def main(folder: Path) -> None:
    backend.configure(1, "float32")
    threadpool_limits(1)
    problem = joblib.load(folder / saved.PROBLEM_FILE, mmap_mode="c")
    weights, replicas = joblib.load(folder / saved.REPLICAS_FILE)
    square = np.ones((2000, 2000), "float32")
    seconds = timeit.repeat(lambda: square @ square, timer=time.process_time, number=1, repeat=10)
    limit = 2 * 2000**3 / min(seconds)
    print(f"One core multiplies large matrices at {limit / 1e9:.0f} GFLOP/s.")
    model, times = problem.models[0], []
    trainer = Trainer(model, problem.optimiser, problem.stopping._replace(epochs=500), "float32")
    trainer.train(trainer.start(weights), replicas, lambda _: times.append(time.process_time()))
    step = np.diff(times[:5]).min() / 100 / len(weights)
    flops = product_flops(model, weights, replicas) / len(weights)
    print(
        f"The compiled step: {flops / 1e6:.1f} MFLOP in {step * 1e3:.3f} ms a replica, "
        f"{flops / step / limit:.0%} of that speed."
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
