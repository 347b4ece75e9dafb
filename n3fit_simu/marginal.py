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
        """`members` come from `at_members`. Other `deviations` may stand in for their own."""
        if deviations is None:
            deviations = scaled_deviations([members])
        residuals, sm = members.mean(axis=0)
        kfactor = self.measurements.kfactor.at_points(self.points)
        shift = Polynomial(kfactor.monomials, kfactor.terms * sm)

        def with_factor(at: np.ndarray) -> CoefficientLikelihood:
            spread = deviations[:, 0] - deviations[:, 1] * kfactor(at[None])
            # The mean of a few members is uncertain too.
            precision = _inverse(self._covariance + (1 + 1 / len(members)) * spread.T @ spread)
            return CoefficientLikelihood(shift, precision, precision @ residuals)

        # K multiplies the PDFs' errors. Wherever the data are fitted well it is about the same.
        return with_factor(minimum(with_factor(np.zeros(len(priors.names))), priors))


def scaled_deviations(fits: Sequence[np.ndarray]) -> np.ndarray:
    """Each member less the mean of its fit, so that their products sum to the pooled covariance."""
    deviations = np.concatenate([members - members.mean(axis=0) for members in fits])
    return deviations / np.sqrt(len(deviations) - len(fits))


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """Through the correlations, since a spectrum's bins span many orders of magnitude."""
    units = np.outer(*[np.diag(matrix) ** -0.5] * 2)
    return np.linalg.inv(matrix * units) * units
