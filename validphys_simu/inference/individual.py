"""Bounds on one parameter at a time, and scans of χ² along each."""

from dataclasses import replace

import numpy as np
import pandas as pd

from validphys_simu.inference.bounds import COLUMNS, INDIVIDUAL, NUMBERS
from validphys_simu.inference.credible import posterior_bounds
from validphys_simu.inference.descent import descend
from validphys_simu.inference.evaluation import BlockedChi2, TraceableChi2
from validphys_simu.inference.likelihood import CoefficientLikelihood
from validphys_simu.inference.metric import axis_widths, sigma_steps
from validphys_simu.inference.minimum import is_linear
from validphys_simu.inference.objective import Objective
from validphys_simu.inference.posterior import gaussian_posterior, sample_posterior
from validphys_simu.inference.priors import Priors
from validphys_simu.io.errors import InputError

PROFILE = "profile"
_SCANNED = {INDIVIDUAL: 41, PROFILE: 9}
_MARGIN = 0.25  # of the 95% region's span, on either side
_PROFILE_TOLERANCE = 0.01  # of χ²


def individual_bounds(
    likelihood: CoefficientLikelihood,
    priors: Priors,
    origin: np.ndarray,
    exact: TraceableChi2 | None = None,
) -> pd.DataFrame:
    """The table of bounds for each parameter alone, with the others at `origin`."""
    rows = []
    for index, name in enumerate(priors.names):
        own, alone = _alone(likelihood, priors, origin, index)
        if gaussian := gaussian_posterior(own, alone, exact):
            rows.append(gaussian.bounds().iloc[index])
            continue
        try:
            found = sample_posterior(own, alone, exact=exact)
            rows.append(posterior_bounds(found.samples[[name]], found.directions).iloc[0])
        except InputError:
            vetoed = {"parameter": name, "note": "vetoed with the others in the SM"}
            rows.append(
                pd.Series(dict.fromkeys(COLUMNS, "") | dict.fromkeys(NUMBERS, np.nan) | vetoed)
            )
    return pd.DataFrame(rows).reset_index(drop=True).assign(method=INDIVIDUAL)


def _alone(
    likelihood: CoefficientLikelihood, priors: Priors, origin: np.ndarray, index: int
) -> tuple[CoefficientLikelihood, Priors]:
    """The same problem with one parameter free, and without the terms that then vanish."""
    parameters = [
        p if n == index else replace(p, fixed=origin[n]) for n, p in enumerate(priors.parameters)
    ]
    zeros = set(np.flatnonzero(origin == 0).tolist()) - {index}
    shift = likelihood.shift
    rows = [row for row, monomial in enumerate(shift.monomials) if zeros.isdisjoint(monomial)]
    shift = replace(
        shift, monomials=tuple(shift.monomials[row] for row in rows), terms=shift.terms[rows]
    )
    return replace(likelihood, shift=shift).compressed(), Priors(parameters, priors.constraints)


def _covariance(objective: Objective, best: np.ndarray) -> np.ndarray | None:
    """Of a linear model without limits, whose profiles run along its rows. Flat axes stay put."""
    priors, free = objective.priors, objective.priors.free
    if not is_linear(objective.likelihood, priors) or priors.limited.any() or priors.constraints:
        return None
    root = sigma_steps(objective.derivatives(best[None])[1][0] * np.outer(free, free))
    return root @ root.T


def chi2_scans(
    likelihood: CoefficientLikelihood,
    priors: Priors,
    origin: np.ndarray,
    best: np.ndarray,
    bounds: pd.DataFrame,
    samples: np.ndarray | None = None,
) -> pd.DataFrame:
    """χ² plus the Gaussian priors, above its lowest, across each row of bounds that has numbers.

    In the row of an individual bound the other parameters stay at `origin`. In any other they
    are fitted again, from `best` and from the nearest of the posterior's `samples`.
    """
    objective, chi2 = Objective(likelihood, priors, priors.mean), BlockedChi2(likelihood)
    widths, scans = axis_widths(likelihood, priors, best), []
    covariance = _covariance(objective, best)
    for _, row in bounds[bounds["std"] > 0].iterrows():
        index, kind = (
            priors.names.index(row["parameter"]),
            INDIVIDUAL if row["method"] == INDIVIDUAL else PROFILE,
        )
        margin = _MARGIN * (row["high95"] - row["low95"])
        ends = np.clip(
            [row["low95"] - margin, row["high95"] + margin], priors.low[index], priors.high[index]
        )
        values = np.linspace(ends[0], ends[1], _SCANNED[kind])
        starts = np.tile(origin if kind == INDIVIDUAL else best, (1, len(values), 1))
        if kind == PROFILE and samples is not None and not is_linear(likelihood, priors):
            starts = np.vstack(
                [starts, [samples[abs(samples[:, index, None] - values).argmin(axis=0)]]]
            )
        starts[:, :, index] = values
        points = starts.reshape(-1, len(best))
        if kind == PROFILE and covariance is not None:
            slopes = covariance[index] / covariance[index, index]
            points = best + np.outer(values - best[index], slopes)
        elif kind == PROFILE:
            points = descend(
                objective, points, widths * (np.arange(len(best)) != index), _PROFILE_TOLERANCE
            )
        totals = chi2(points) + (((points - priors.mean) * priors.inverse_std) ** 2).sum(axis=1)
        totals = totals.reshape(starts.shape[:2]).min(axis=0)
        lowest = (
            min(totals.min(), objective.smooth(best[None])[0]) if kind == PROFILE else totals.min()
        )
        scans += [
            (row["parameter"], kind, *pair) for pair in zip(values, totals - lowest, strict=True)
        ]
    return pd.DataFrame(scans, columns=["parameter", "scan", "value", "delta_chi2"])
