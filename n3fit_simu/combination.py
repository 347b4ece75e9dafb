"""The combination layer, which multiplies SM predictions by K(c). Both engines use it."""

from typing import Any, NamedTuple

import keras
import numpy as np

from validphys_simu.polynomial import Polynomial


class Combination(NamedTuple):
    """T = T_SM · K(c), where each replica has its own c = start + matrix · weights."""

    matrix: Any  # (parameter, weight)
    shift: Polynomial  # K − 1, on the points where it is not zero
    rows: np.ndarray  # each point's place in `shift`, or one past its end

    @classmethod
    def of(cls, matrix: np.ndarray, kfactor: Polynomial) -> "Combination":
        """`kfactor` is K − 1 on all points."""
        sensitive = kfactor.sensitive_points
        rows = np.full(kfactor.n_points, len(sensitive))
        rows[sensitive] = np.arange(len(sensitive))
        return cls(matrix, kfactor.at_points(sensitive), rows)

    @property
    def n_weights(self) -> int:
        return self.matrix.shape[1]

    def coefficients(self, weights: Any, starts: Any, ops: Any = np) -> Any:
        """(replica, weight) → (replica, parameter), in physical units."""
        return starts + ops.matmul(weights, ops.transpose(self.matrix))

    def __call__(self, predictions: Any, coefficients: Any, ops: Any = np) -> Any:
        """`predictions` are (point, replica), and so is the result."""
        if not self.shift.n_points:
            return predictions
        shifts = ops.pad(ops.transpose(self.shift(coefficients, ops)), [(0, 1), (0, 0)])
        return predictions * (1 + ops.take(shifts, self.rows, axis=0))


class CombinationLayer(keras.layers.Layer):
    """The combination as a Keras layer on predictions of shape (1, replica, point).

    Each replica has a variable of its own: Keras clips gradients by variable, so a shared one
    would make a replica's steps depend on the others'.
    """

    def __init__(self, combination: Combination, starts: np.ndarray, **kwargs: Any):
        super().__init__(**kwargs)
        matrix = combination.matrix.astype(self.dtype)
        # Keras would search a named tuple for state, and rebuild it as a plain list.
        self._combination = lambda: combination._replace(matrix=matrix)
        self._starts = starts.astype(self.dtype)
        self.replica_weights = [
            self.add_weight(shape=(combination.n_weights,), initializer="zeros") for _ in starts
        ]

    def call(self, predictions: Any, first_point: int = 0) -> Any:
        """The predictions are those of the points from `first_point` on."""
        ops, whole = keras.ops, self._combination()
        part = whole._replace(rows=whole.rows[first_point : first_point + predictions.shape[-1]])
        weights = ops.stack([own.value for own in self.replica_weights])
        coefficients = part.coefficients(weights, self._starts, ops)
        return ops.transpose(part(ops.transpose(predictions[0]), coefficients, ops))[None]

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape
