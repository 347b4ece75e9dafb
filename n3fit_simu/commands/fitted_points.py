"""The points of a finished fit, with or without PDFs, for the steps that follow it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from validphys_simu.data.stored_data import StoredData
from validphys_simu.inference.point_data import PointData, point_names
from validphys_simu.kfactors import DatasetFactors
from validphys_simu.parameters import Parameter
from validphys_simu.polynomial import Polynomial

if TYPE_CHECKING:
    from n3fit_simu.commands.job import Job

# A dataset's files with its cuts, and its `simu_fac`.
Source = tuple[DatasetFactors, str | None]


class FittedPoints(NamedTuple):
    data: PointData
    sources: Sequence[Source]
    # What other parameters would add to the SM predictions.
    shift_of: Callable[[Sequence[Parameter]], Polynomial]

    def scales(self) -> np.ndarray:
        """In GeV, and NaN for a point without K-factors."""
        return np.concatenate(
            [
                factors.scales() if block else np.full(len(factors.kept), np.nan)
                for factors, block in self.sources
            ]
        )


def of_stored(stored: StoredData) -> FittedPoints:
    sources = [(own.factors, own.entry.get("simu_fac")) for own in stored.sets]
    arrays = (stored.central, stored.covariance, stored.sm, stored.shift, stored.priors)
    data = PointData(_names(sources), *arrays, np.zeros((0, len(stored.sm))))
    return FittedPoints(data, sources, lambda parameters: stored.shift_of("simu_fac", parameters))


def of_job(job: Job) -> FittedPoints:
    """The PDFs are those that the posterior takes, or the InputError says why there are none."""
    # A fit without PDFs does without these slow imports.
    from n3fit_simu.commands.sampling import predictions_of, require_source
    from n3fit_simu.model.marginal import moments

    coefficients, measured = job.coefficients, job.coefficients.measurements
    sm, deviations = moments(predictions_of(job, require_source(job))[1])
    sources = [(own.factors(job.folder), own.entry["simu_fac"]) for own in measured.datasets]

    def shift_of(parameters: Sequence[Parameter]) -> Polynomial:
        order = job.card.simu_order
        factor = Polynomial.concatenate([f.kfactor(b, parameters, order) for f, b in sources])
        return replace(factor, terms=factor.terms * sm)

    priors = coefficients.priors
    covariance = measured.covariance.toarray()
    arrays = (measured.central, covariance, sm, shift_of(priors.parameters), priors, deviations)
    return FittedPoints(PointData(_names(sources), *arrays), sources, shift_of)


def _names(sources: Sequence[Source]) -> list[str]:
    return [name for factors, _ in sources for name in point_names(factors.name, factors.kept)]
