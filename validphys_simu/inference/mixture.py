"""A rough copy of a posterior, from which a sampler draws jumps between its peaks."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

FREEDOM = 8  # of Student's t, whose tails are heavier than the posterior's


@dataclass(frozen=True, eq=False)
class Mixture:
    """Student's t distributions, one for each peak."""

    weights: np.ndarray  # (peak,)
    centres: np.ndarray  # (peak, parameter)
    roots: np.ndarray  # (peak, parameter, parameter): Cholesky factors of the covariances

    def draw(self, size: int, generator: np.random.RandomState) -> np.ndarray:
        """(size, parameter)."""
        peaks = generator.choice(len(self.weights), size, p=self.weights)
        points = generator.normal(size=(size, self.centres.shape[1]))
        points /= np.sqrt(generator.chisquare(FREEDOM, (size, 1)) / FREEDOM)
        for peak, (centre, root) in enumerate(zip(self.centres, self.roots, strict=True)):
            points[peaks == peak] = centre + points[peaks == peak] @ root.T
        return points

    def _log_parts(self, points: np.ndarray) -> np.ndarray:
        parts = []
        for weight, centre, root in zip(self.weights, self.centres, self.roots, strict=True):
            squares = (linalg.solve_triangular(root, (points - centre).T, lower=True) ** 2).sum(0)
            shape = -(FREEDOM + len(centre)) / 2 * np.log1p(squares / FREEDOM)
            parts.append(np.log(weight) - np.log(np.diag(root)).sum() + shape)
        return np.array(parts)

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """Up to a constant: (point, parameter) → (point,)."""
        return np.logaddexp.reduce(self._log_parts(points))

    def propose(
        self, points: np.ndarray, generator: np.random.RandomState
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fresh points and the logarithms of their Hastings factors."""
        fresh = self.draw(len(points), generator)
        before, after = self.log_density(np.vstack([points, fresh])).reshape(2, -1)
        return fresh, before - after

    def refitted(self, samples: np.ndarray) -> Mixture:
        """Each peak moved to the samples that it explains; one with few samples hardly changes."""
        shares = special.softmax(self._log_parts(samples), axis=0)
        memory = 10 * samples.shape[1]  # the old shape counts as this many samples
        centres, roots = [], []
        for share, centre, root in zip(shares, self.centres, self.roots, strict=True):
            total = share.sum() + memory
            centres.append((share @ samples + memory * centre) / total)
            offsets = (samples - centres[-1]) * np.sqrt(share)[:, None]
            # The triangle of a QR decomposition, as the covariance itself may be ill-conditioned.
            upper = np.linalg.qr(np.vstack([offsets, memory**0.5 * root.T])).R
            roots.append(upper.T * np.sign(np.diag(upper)) / total**0.5)
        weights = 0.8 * shares.mean(axis=1) + 0.2 / len(shares)
        return Mixture(weights, np.array(centres), np.array(roots))
