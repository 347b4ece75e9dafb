"""The neural networks and preprocessing of all replicas, from one matrix of weights."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Array = Any  # A NumPy array or a backend tensor.
Scaler = Callable[[np.ndarray], np.ndarray]

# Stands for ln(0), so that (1 − x)^β at x = 1 is 0, or 1 for β = 0, with a finite gradient.
_LOG_OF_ZERO = -1e30
# At the 2,000 nodes of the sum rules, the layers of these many replicas stay in a core's cache.
_IN_CACHE = 4

# The flavour or unit axis is axis 1.
ACTIVATIONS: dict[str, Callable[[Array, Any], Array]] = {
    "linear": lambda z, ops: z,
    "tanh": lambda z, ops: ops.tanh(z),
    "sigmoid": lambda z, ops: 0.5 + 0.5 * ops.tanh(0.5 * z),
    "relu": lambda z, ops: ops.maximum(z, 0),
    "elu": lambda z, ops: elu(z, 1.0, ops),
    "square": lambda z, ops: z * z,
    "square_singlet": lambda z, ops: ops.concatenate([ops.square(z[:, :2]), z[:, 2:]], axis=1),
    "modified_tanh": lambda z, ops: ops.abs(z) * ops.tanh(z),
}


def elu(z: Array, alpha: float, ops: Any) -> Array:
    return ops.where(z > 0, z, alpha * ops.expm1(ops.minimum(z, 0)))


class Nodes(NamedTuple):
    """Values of x at which the networks are evaluated."""

    features: Array  # (input, node); with feature scaling, x = 1 is one more node
    logs: Array  # (2, node): ln x and ln(1 − x)

    @classmethod
    def at(cls, x: np.ndarray, scaler: Scaler | None = None) -> Nodes:
        """`scaler` maps (node, 1) values of x to rows that start with the scaled input."""
        log_rest = np.log1p(-x, where=x < 1, out=np.full_like(x, _LOG_OF_ZERO))
        logs = np.stack([np.log(x), log_rest])
        if scaler is None:
            return cls(np.stack([x, logs[0]]), logs)
        return cls(scaler(np.append(x, 1.0)[:, None])[:, :1].T, logs)


class Network(NamedTuple):
    """The architecture, and where each tensor lies in a replica's row of weights.

    A row holds each layer's kernel (output, input) and bias, then α and β of each flavour.
    """

    widths: tuple[int, ...]  # inputs first, flavours last
    activations: tuple[str, ...]

    @property
    def n_flavours(self) -> int:
        return self.widths[-1]

    @property
    def layer_sizes(self) -> list[int]:
        layers = zip(self.widths, self.widths[1:], strict=False)
        return [size for n_in, n_out in layers for size in (n_in * n_out, n_out)]

    @property
    def tensor_sizes(self) -> list[int]:
        """Lengths of the pieces that n3fit holds as tensors, and so clips apart."""
        return self.layer_sizes + [1] * (2 * self.n_flavours)

    @property
    def n_weights(self) -> int:
        return sum(self.tensor_sizes)

    def pack(self, layers: list[np.ndarray], exponents: np.ndarray) -> np.ndarray:
        """One replica's row, from Keras's kernels and biases and (flavour, 2) exponents."""
        return np.concatenate([tensor.T.ravel() for tensor in layers] + [exponents.ravel()])

    def tensors(self, row: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """The arguments from which `pack` would make one replica's row."""
        kernels, biases, exponents = self.unpack(row[None])
        pairs = zip(kernels, biases, strict=True)
        return [t for kernel, bias in pairs for t in (kernel[0].T, bias.ravel())], exponents[0]

    def unpack(self, weights: Array, ops: Any = np) -> tuple[list[Array], list[Array], Array]:
        """Kernels (replica, out, in), biases (replica, out, 1), exponents (replica, flavour, 2)."""
        ends = [*np.cumsum(self.layer_sizes).tolist(), self.n_weights]
        *tensors, exponents, _ = ops.split(weights, ends, axis=1)
        shapes = list(zip(self.widths[1:], self.widths, strict=False))
        kernels = [ops.reshape(t, (-1, *s)) for t, s in zip(tensors[::2], shapes, strict=True)]
        biases = [ops.expand_dims(bias, 2) for bias in tensors[1::2]]
        return kernels, biases, ops.reshape(exponents, (-1, self.n_flavours, 2))

    def __call__(self, weights: Array, nodes: Nodes, ops: Any = np) -> Array:
        """x^(1−α) (1−x)^β NN(x): (replica, weight) → (flavour, node, replica)."""
        if ops is np and len(weights) > _IN_CACHE:
            groups = np.split(weights, range(_IN_CACHE, len(weights), _IN_CACHE))
            return np.concatenate([self(group, nodes) for group in groups], axis=2)
        kernels, biases, exponents = self.unpack(weights, ops)
        values = nodes.features
        for kernel, bias, name in zip(kernels, biases, self.activations, strict=True):
            values = ACTIVATIONS[name](_product(kernel, values, ops) + bias, ops)
        if self.widths[0] == 1:
            values = values[:, :, :-1] - values[:, :, -1:]
        powers = ops.stack([1 - exponents[:, :, 0], exponents[:, :, 1]], axis=2)
        return ops.transpose(values * ops.exp(_product(powers, nodes.logs, ops)), (1, 2, 0))


def _product(matrices: Array, columns: Array, ops: Any) -> Array:
    """(replica, out, in) times columns, in one large product where all replicas share them."""
    if len(columns.shape) == 3:
        return ops.matmul(matrices, columns)
    _, n_out, n_in = matrices.shape
    product = ops.matmul(ops.reshape(matrices, (-1, n_in)), columns)
    return ops.reshape(product, (-1, n_out, columns.shape[1]))


def pieces(array: Array, sizes: list[int], axis: int, ops: Any) -> list[Array]:
    """Cut an array along an axis into parts of these sizes."""
    return ops.split(array, np.cumsum(sizes)[:-1].tolist(), axis=axis) if sizes[1:] else [array]


def constant(value: Array, ops: Any) -> Array:
    """Return the value, without a gradient if it is a tensor."""
    return value if ops is np else ops.stop_gradient(value)
