"""The likelihood of the coefficients, with the PDFs integrated out.

The data that depend on c are judged at PDFs fitted to the other data, so none count twice. Over
those PDFs the predictions are taken as Gaussian, which adds their covariance to the data's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from validphys.core import DataSetSpec

from n3fit_simu.measurements import Measurements
from validphys_simu.data.specs import kept_points
from validphys_simu.inference.likelihood import CoefficientLikelihood
from validphys_simu.inference.minimum import minimum
from validphys_simu.inference.priors import Priors
from validphys_simu.polynomial import Polynomial

_MOST_STEPS, _LAST_STEP = 30, 1e-3  # the step as a part of the data's uncertainty


def sensitive_datasets(measurements: Measurements) -> list[DataSetSpec]:
    """Those with a point that depends on the coefficients."""
    places = np.unique(_dataset_of_points(measurements)[measurements.kfactor.sensitive_points])
    return [measurements.datasets[place] for place in places]


def points_of(measurements: Measurements, datasets: Sequence[DataSetSpec]) -> np.ndarray:
    places = [measurements.datasets.index(dataset) for dataset in datasets]
    return np.flatnonzero(np.isin(_dataset_of_points(measurements), places))


def _dataset_of_points(measurements: Measurements) -> np.ndarray:
    sizes = [len(kept_points(dataset)) for dataset in measurements.datasets]
    return np.arange(len(sizes)).repeat(sizes)


@dataclass(frozen=True, eq=False)
class LeftOut:
    """The points that the PDFs have not seen, given all the other points."""

    measurements: Measurements
    points: np.ndarray

    @cached_property
    def _precision_rows(self) -> np.ndarray:
        """These points' rows of the inverse covariance of all points."""
        measured = self.measurements
        vectors = measured.in_chi2_units(self.points[:, None] == np.arange(len(measured.central)))
        rows = np.empty(vectors.shape)
        solved = measured.chi2(vectors[None], measured.whole_split, np)[1][0]
        rows[:, measured.chi2.order] = solved / measured.chi2.unit
        return rows

    @cached_property
    def _covariance(self) -> np.ndarray:
        return _inverse(self._precision_rows[:, self.points])

    def at_members(self, sm: np.ndarray, data: np.ndarray) -> np.ndarray:
        """SM predictions (member, all points) → (member, residual or prediction, point).

        A residual lacks the part that its correlations with the other points' residuals explain.
        """
        residuals = (data - sm) @ self._precision_rows.T @ self._covariance
        return np.stack([residuals, sm[:, self.points]], axis=1)

    def likelihood(
        self, members: np.ndarray, priors: Priors, deviations: np.ndarray | None = None
    ) -> CoefficientLikelihood:
        """`members` come from `at_members`. Other `deviations` may stand in for their own.

        T_SM·K is linearised in the PDFs around the joint best fit, which Gauss-Newton steps find.
        The members' mean would not do, as the data can move T_SM far from it.
        """
        if deviations is None:
            deviations = scaled_deviations([members])
        # The mean of a few members is uncertain too.
        of_residuals, of_sm = np.sqrt(1 + 1 / len(members)) * deviations.swapaxes(0, 1)
        mean_residuals, mean_sm = members.mean(axis=0)
        kfactor = self.measurements.kfactor.at_points(self.points)
        moved, factor = np.zeros((2, len(self.points)))  # T_SM − its mean, and K − 1
        for _ in range(_MOST_STEPS):
            spread = of_residuals - of_sm * factor
            precision = _inverse(self._covariance + spread.T @ spread)
            shift = Polynomial(kfactor.monomials, kfactor.terms * (mean_sm + moved))
            pull = precision @ (mean_residuals + moved * factor)
            found = CoefficientLikelihood(shift, precision, pull)
            best = minimum(found, priors)[None]
            before, moved = moved, (spread @ (precision @ shift(best)[0] - pull)) @ of_sm
            factor = kfactor(best)[0]
            if np.all((moved - before) ** 2 <= _LAST_STEP**2 * np.diag(self._covariance)):
                break
        return found


def scaled_deviations(fits: Sequence[np.ndarray]) -> np.ndarray:
    """Each member less the mean of its fit, so that their products sum to the pooled covariance."""
    deviations = np.concatenate([members - members.mean(axis=0) for members in fits])
    return deviations / np.sqrt(len(deviations) - len(fits))


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """Through the correlations, since a spectrum's bins span many orders of magnitude."""
    units = np.outer(*[np.diag(matrix) ** -0.5] * 2)
    return np.linalg.inv(matrix * units) * units
