"""The likelihood of the coefficients, with the PDFs integrated out.

The data separate into the few combinations that the coefficients can change, and the rest, whose
noise is independent. PDFs fitted to the rest are the prior for those few, so nothing counts twice.
Over those PDFs the predictions are taken as Gaussian, which adds their covariance to the data's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from n3fit_simu.model.measurements import Measurements
from validphys_simu.inference.blinding import sensitive_directions
from validphys_simu.inference.evaluation import BlockedChi2, held
from validphys_simu.inference.likelihood import CoefficientLikelihood
from validphys_simu.inference.minimum import minimum, nearest_minimum
from validphys_simu.inference.posterior import Posterior, sample_posterior
from validphys_simu.inference.priors import Priors
from validphys_simu.polynomial import Polynomial

_MOST_STEPS, _LAST_STEP = 30, 1e-3  # the step as a part of the data's uncertainty
_ROUNDING = 1e-12  # of a stored prediction, when averaged over the members
_UNSEEN = 0.03  # a direction of the PDFs that moves the combinations by fewer σ


@dataclass(frozen=True, eq=False)
class Marginal:
    """A member is one PDF's residuals in the combinations, then its T_SM at `points`."""

    measurements: Measurements
    priors: Priors
    by_group: bool  # whether the PDFs were blinded, which hides each group's directions apart

    @cached_property
    def directions(self) -> np.ndarray:
        """(direction, point): the changes of the data that have no say in the PDFs."""
        parameters, free = self.priors.parameters, self.priors.free.tolist()
        parts = self.measurements.groups if self.by_group else [self.measurements]
        return linalg.block_diag(
            *(
                sensitive_directions(p.kfactor, parameters, free, p.t0_predictions, p.uncertainties)
                for p in parts
            )
        )

    @cached_property
    def points(self) -> np.ndarray:
        return np.flatnonzero(self.directions.any(axis=0))

    @cached_property
    def combinations(self) -> np.ndarray:
        """(point, combination): least-squares amplitudes of the directions, of unit covariance."""
        measured, vectors = self.measurements, self.measurements.in_chi2_units(self.directions)
        weights = np.empty(vectors.shape)
        solved = measured.chi2(vectors[None], measured.whole_split, np)[1][0]
        weights[:, measured.chi2.order] = solved / measured.chi2.unit
        root = np.linalg.cholesky(weights @ self.directions.T)
        return linalg.solve_triangular(root, weights, lower=True).T

    def members(self, sm: np.ndarray, data: np.ndarray) -> np.ndarray:
        """From SM predictions (member, point)."""
        return np.hstack([(data - sm) @ self.combinations, sm[:, self.points]])

    def posterior(
        self, members: np.ndarray, deviations: np.ndarray | None = None, **chains: Any
    ) -> Posterior:
        """Other `deviations` may stand in for the members' own. `chains` go to the sampler.

        K multiplies the PDFs' errors, so the covariance depends on c and χ² is no polynomial.
        """
        rough, exact = self.likelihoods(members, deviations)
        return sample_posterior(rough, self.priors, exact=exact, **chains)

    def likelihoods(
        self, members: np.ndarray, deviations: np.ndarray | None = None
    ) -> tuple[CoefficientLikelihood, MarginalChi2 | None]:
        """Return a polynomial χ² near the best fit, and the exact one if that differs."""
        mean, deviations = moments(members, deviations)
        principal = self._principal(deviations)
        exact = self._chi2(mean, principal) if len(principal) else None
        return self._linearised(mean, deviations), exact

    def chi2(self, members: np.ndarray) -> MarginalChi2:
        """Return −2 ln likelihood up to a constant, as (sample, parameter) → (sample,)."""
        mean, deviations = moments(members)
        return self._chi2(mean, self._principal(deviations))

    @cached_property
    def _kfactor(self) -> Polynomial:
        return self.measurements.kfactor.at_points(self.points)

    @cached_property
    def _weights(self) -> np.ndarray:
        return self.combinations[self.points]

    def _parts(self, members: np.ndarray) -> list[np.ndarray]:
        return np.split(members, [len(self.directions)], axis=-1)

    def _residuals(self, members: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """In the combinations, for K − 1 = `factors`."""
        residuals, sm = self._parts(members)
        return residuals - (sm * factors) @ self._weights

    def _principal(self, deviations: np.ndarray) -> np.ndarray:
        """The same covariance from the few directions that the data can see."""
        residuals, sm = self._parts(deviations)
        in_sigmas = np.hstack([residuals, sm * np.linalg.norm(self._weights, axis=1)])
        axes, sizes, _ = np.linalg.svd(in_sigmas, full_matrices=False)
        return axes[:, sizes > _UNSEEN].T @ deviations

    def _chi2(self, mean: np.ndarray, deviations: np.ndarray) -> MarginalChi2:
        return MarginalChi2(
            self._kfactor, self._weights, *self._parts(mean), *self._parts(deviations)
        )

    def _linearised(self, mean: np.ndarray, deviations: np.ndarray) -> CoefficientLikelihood:
        """With T_SM·K linear in the PDFs around the joint best fit, found by Gauss-Newton steps."""
        (mean_residuals, mean_sm), of_sm = self._parts(mean), self._parts(deviations)[1]
        kfactor, weights = self._kfactor, self._weights
        moved, factor = np.zeros((2, len(self.points)))  # T_SM − its mean, and K − 1
        best, last_step = None, _LAST_STEP * self.measurements.uncertainties[self.points]
        for _ in range(_MOST_STEPS):
            spread = self._residuals(deviations, factor)
            precision = np.linalg.inv(np.eye(weights.shape[1]) + spread.T @ spread)
            shift = Polynomial(kfactor.monomials, kfactor.terms * (mean_sm + moved) @ weights)
            pull = precision @ (mean_residuals + moved * factor @ weights)
            found = CoefficientLikelihood(shift, precision, pull)
            if best is None:
                best = minimum(found, self.priors)
            else:
                best = nearest_minimum(found, self.priors, self.priors.mean, best)
            before, moved = moved, (spread @ (precision @ shift(best[None])[0] - pull)) @ of_sm
            factor = kfactor(best[None])[0]
            if np.all(abs(moved - before) <= last_step):
                break
        return found


class MarginalChi2:
    """−2 ln likelihood up to a constant, for NumPy or JAX: (sample, parameter) → (sample,).

    The residuals are r = r₀ − (T·f)·W for f = K − 1, and each direction k of the PDFs adds
    sₖ = aₖ − (tₖ·f)·W to them. Woodbury's identity works in the space of those directions, and
    all products with W are taken beforehand. Only the points that depend on the PDFs have a t.
    """

    def __init__(
        self,
        kfactor: Polynomial,
        weights: np.ndarray,
        residuals: np.ndarray,
        sm: np.ndarray,
        of_residuals: np.ndarray,
        of_sm: np.ndarray,
    ):
        shift = replace(kfactor, terms=kfactor.terms * sm)
        self._held_pdf = BlockedChi2(
            CoefficientLikelihood(shift, weights @ weights.T, weights @ residuals)
        )
        self._constant = residuals @ residuals
        order = self._held_pdf.shift.order
        relative = (of_sm / np.where(sm == 0, 1, sm))[:, order]
        moving = np.flatnonzero((abs(relative) > _ROUNDING).any(axis=0))
        # The moving points may be far fewer than the combinations, or far more.
        seen = np.linalg.qr(weights[order][moving].T).Q
        self._relative, self._weights = relative[:, moving], weights[order] @ seen
        self._moving, self._pull = moving, self._held_pdf.pull[moving]
        self._overlaps = weights[order] @ of_residuals.T  # (point, direction)
        self._pulls = of_residuals @ residuals
        self._inner = np.eye(len(of_sm)) + of_residuals @ of_residuals.T

    def __call__(self, values: Any, ops: Any = np) -> Any:
        shifts = self._held_pdf.shift(values, ops)
        own, weights = shifts[:, self._moving], self._weights[self._moving]
        pulls = self._pulls - shifts @ self._overlaps
        pulls -= (own * (self._pull - shifts @ self._weights @ weights.T)) @ self._relative.T
        spread = own[:, None] * self._relative
        combined = spread @ weights
        halves = combined @ combined.swapaxes(1, 2) / 2
        halves -= spread @ self._overlaps[self._moving]
        inner = self._inner + halves + halves.swapaxes(1, 2)
        # The value and the gradient of pᵀ·inner⁻¹·p and ln det inner, from a single inversion.
        constant = held(inner, ops)
        # Near a pole of the model, as at zero mass, the shifts are so large that 1 is lost.
        sign, logarithm = ops.linalg.slogdet(constant)
        usable = ops.where(sign[:, None, None] > 0, constant, np.eye(len(self._inner)))
        inverse, change = ops.linalg.inv(usable), inner - constant
        solved = (inverse @ held(pulls, ops)[..., None])[..., 0]
        absorbed = (solved * (2 * pulls - (inner @ solved[..., None])[..., 0])).sum(axis=1)
        volume = ops.where(sign > 0, logarithm, np.inf) + (inverse * change).sum(axis=(1, 2))
        return self._constant + self._held_pdf.of_shifts(shifts, ops) - absorbed + volume


def moments(members: np.ndarray, deviations: np.ndarray | None = None) -> list[np.ndarray]:
    if deviations is None:
        deviations = scaled_deviations([members])
    # The mean of a few members is uncertain too.
    return [members.mean(axis=0), np.sqrt(1 + 1 / len(members)) * deviations]


def scaled_deviations(fits: Sequence[np.ndarray]) -> np.ndarray:
    """Each member less the mean of its fit, so that their products sum to the pooled covariance."""
    deviations = np.concatenate([members - members.mean(axis=0) for members in fits])
    return deviations / np.sqrt(len(deviations) - len(fits))
