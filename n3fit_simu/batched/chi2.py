"""Training and validation χ² of all replicas, block by block of the covariance matrix."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from n3fit_simu.batched.network import Array, pieces
from validphys_simu.inference.blocks import JOINED_SIZE, independent_parts


class Split(NamedTuple):
    """The replicas' division into training and validation, in the order of the χ² object."""

    weights: Array  # (replica, side, point or mode), training first
    inverses: tuple[Array, ...]  # what each block needs for each replica


class DenseBlock(NamedTuple):
    """Each replica inverts its own training and validation parts of the block."""

    correlation: np.ndarray

    @property
    def size(self) -> int:
        return self.correlation.shape[0]

    def inverse(self, sides: np.ndarray) -> np.ndarray:
        # The two parts do not overlap, so one matrix holds both.
        inverse = np.zeros_like(self.correlation)
        for side in sides[sides.any(axis=1)]:
            part = np.ix_(side, side)
            inverse[part] = np.linalg.inv(self.correlation[part])
        return inverse

    def solve(self, residuals: Array, sides: Array, inverse: Array, ops: Any) -> Array:
        return ops.matmul(residuals, inverse)


class LowRankBlock(NamedTuple):
    """The block is 1 + S·Sᵀ, so by Woodbury's identity a replica inverts only 1 + Sᵀ·S."""

    systematics: Array  # (point, source)

    @property
    def size(self) -> int:
        return self.systematics.shape[0]

    def inverse(self, sides: np.ndarray) -> np.ndarray:
        shared, one = np.asarray(self.systematics), np.eye(self.systematics.shape[1])
        return np.stack([_inverse(one + own.T @ own) for own in (shared[side] for side in sides)])

    def solve(self, residuals: Array, sides: Array, inverse: Array, ops: Any) -> Array:
        sides = ops.expand_dims(sides, 2)
        pulls = _times(sides * ops.expand_dims(residuals, 1), self.systematics, ops)
        shifts = _times(ops.matmul(pulls, inverse), ops.transpose(self.systematics), ops)
        return residuals - ops.sum(sides * shifts, axis=1)


class PointChi2(NamedTuple):
    """`diagonal_basis: false`: data points are split, and each side has its own sub-matrix."""

    order: np.ndarray  # the data point at each position; a block's points are neighbours
    unit: Array  # (position,): residuals are measured in this
    blocks: tuple[DenseBlock | LowRankBlock, ...]

    @classmethod
    def of(cls, covariance: sparse.csr_array, uncorrelated: np.ndarray) -> PointChi2:
        """`uncorrelated` is the part of each variance that correlates with no other point."""
        parts = independent_parts(covariance)
        factorised = [_factorise(covariance[p][:, p].toarray(), uncorrelated[p]) for p in parts]
        units, blocks = zip(*factorised, strict=True)
        return cls(np.concatenate(parts), np.concatenate(units), blocks)

    def split(self, masks: np.ndarray, dtype: Any = float) -> Split:
        """`masks` is (replica, side, data point)."""
        masks = masks[..., self.order]
        inverses = [
            np.stack([block.inverse(sides).astype(dtype, copy=False) for sides in part])
            for block, part in zip(self.blocks, pieces(masks, self.sizes, 2, np), strict=True)
        ]
        return Split(masks.astype(dtype), tuple(inverses))

    def __call__(self, residuals: Array, split: Split, ops: Any) -> tuple[Array, Array]:
        """(replica, vector, position) → χ² (replica, vector, side), and ½ ∂χ²_training/∂r."""
        return _training(self, residuals, split, ops)

    def factors(self, residuals: Array, split: Split, ops: Any) -> tuple[Array, Array]:
        """Return the two factors whose product, summed with a side's weights, is its χ²."""
        parts = (pieces(array, self.sizes, 2, ops) for array in (residuals, split.weights))
        inputs = zip(self.blocks, *parts, split.inverses, strict=True)
        solved = [block.solve(*rest, ops) for block, *rest in inputs]
        return residuals, ops.concatenate(solved, axis=2)

    def at_positions(self, weighted: Array, ops: Any) -> Array:
        """Turn the second factor, times a side's weights, into ½ ∂χ²/∂r."""
        return weighted

    def restricted(self, marked: np.ndarray, split: Split) -> tuple[PointChi2, Split]:
        """The χ² and the split of the `touched` blocks alone."""
        blocks, kept = touched(self.sizes, marked)
        part = PointChi2(self.order[kept], self.unit[kept], tuple(self.blocks[b] for b in blocks))
        return part, Split(split.weights[..., kept], tuple(split.inverses[b] for b in blocks))

    @property
    def sizes(self) -> list[int]:
        return [block.size for block in self.blocks]


class ModeChi2(NamedTuple):
    """`diagonal_basis: true`: the eigenmodes of the correlation matrix are split."""

    order: np.ndarray
    unit: Array
    modes: np.ndarray  # the eigenmode at each position
    eigenvalues: np.ndarray
    rotations: tuple[Array, ...]  # (point, mode) for each block

    @classmethod
    def of(cls, rotation: sparse.csr_array, eigenvalues: np.ndarray) -> ModeChi2:
        """`rotation` (mode, point) includes the division by each point's uncertainty."""
        n_points = len(eigenvalues)
        links = sparse.block_array([[None, rotation.T], [rotation, None]], format="csr")
        parts = independent_parts(links, 2 * JOINED_SIZE)
        points = [part[part < n_points] for part in parts]
        modes = [part[part >= n_points] - n_points for part in parts]
        unit = 1 / sparse.linalg.norm(rotation, axis=0)
        blocks = [
            (rotation[m][:, p].toarray() * unit[p]).T.copy()
            for m, p in zip(modes, points, strict=True)
        ]
        order, mode_order = np.concatenate(points), np.concatenate(modes)
        return cls(order, unit[order], mode_order, eigenvalues[mode_order], tuple(blocks))

    def split(self, masks: np.ndarray, dtype: Any = float) -> Split:
        """`masks` is (replica, side, eigenmode)."""
        return Split((masks[..., self.modes] / self.eigenvalues).astype(dtype), ())

    def __call__(self, residuals: Array, split: Split, ops: Any) -> tuple[Array, Array]:
        """As `PointChi2`."""
        return _training(self, residuals, split, ops)

    def factors(self, residuals: Array, split: Split, ops: Any) -> tuple[Array, Array]:
        """As `PointChi2`."""
        modes = _blockwise(residuals, self.rotations, ops)
        return modes, modes

    def at_positions(self, weighted: Array, ops: Any) -> Array:
        """As `PointChi2`."""
        return _blockwise(weighted, tuple(map(ops.transpose, self.rotations)), ops)

    def restricted(self, marked: np.ndarray, split: Split) -> tuple[ModeChi2, Split]:
        """As `PointChi2`. A block has as many modes as points."""
        blocks, kept = touched(self.sizes, marked)
        order, unit, modes, eigenvalues = (array[kept] for array in self[:4])
        part = ModeChi2(order, unit, modes, eigenvalues, tuple(self.rotations[b] for b in blocks))
        return part, Split(split.weights[..., kept], ())

    @property
    def sizes(self) -> list[int]:
        return list(map(len, self.rotations))


Chi2 = PointChi2 | ModeChi2


def _factorise(
    covariance: np.ndarray, uncorrelated: np.ndarray
) -> tuple[np.ndarray, DenseBlock | LowRankBlock]:
    """The unit of the residuals, and whichever exact form of the block is cheaper to apply."""
    size, variance = len(covariance), np.diag(covariance)
    # With less of an uncorrelated part, Woodbury's subtraction loses single precision.
    if size > JOINED_SIZE and np.all(uncorrelated > 1e-4 * variance):
        unit = np.sqrt(uncorrelated)
        values, vectors = linalg.eigh(covariance / np.outer(unit, unit) - np.eye(size))
        kept = values > 1e-9
        rank = max(kept.sum(), 1)
        # A replica's own matrices stream from memory; a shared one costs far less an entry.
        if values[0] > -1e-9 and 2 * rank**2 + size * rank / 2 < size**2:
            return unit, LowRankBlock(vectors[:, -rank:] * np.sqrt(abs(values[-rank:])))
    unit = np.sqrt(variance)
    return unit, DenseBlock(covariance / np.outer(unit, unit))


def _inverse(positive: np.ndarray) -> np.ndarray:
    """Invert by Cholesky's method, which for 1 + Sᵀ·S needs no check of the condition."""
    upper, _ = linalg.lapack.dpotri(linalg.lapack.dpotrf(positive.T)[0], overwrite_c=True)
    # In the order that a worker would load, since products round by the order in memory.
    return np.ascontiguousarray(upper + np.triu(upper, 1).T)


def touched(sizes: list[int], marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The blocks that have a marked position, or else the first, and all their positions."""
    block_of = np.arange(len(sizes)).repeat(sizes)
    blocks = np.unique(block_of[marked]) if marked.any() else block_of[:1]
    return blocks, np.flatnonzero(np.isin(block_of, blocks))


def _times(vectors: Array, matrix: Array, ops: Any) -> Array:
    """All vectors along the last axis times one matrix, as a single product."""
    product = ops.matmul(ops.reshape(vectors, (-1, matrix.shape[0])), matrix)
    return ops.reshape(product, (-1, *vectors.shape[1:-1], matrix.shape[1]))


def _blockwise(vectors: Array, matrices: tuple[Array, ...], ops: Any) -> Array:
    parts = pieces(vectors, [matrix.shape[0] for matrix in matrices], 2, ops)
    return ops.concatenate([_times(*pair, ops) for pair in zip(parts, matrices, strict=True)], 2)


def _training(chi2: Chi2, residuals: Array, split: Split, ops: Any) -> tuple[Array, Array]:
    first, second = chi2.factors(residuals, split, ops)
    sides = ops.matmul(first * second, ops.swapaxes(split.weights, 1, 2))
    return sides, chi2.at_positions(second * split.weights[:, :1], ops)
