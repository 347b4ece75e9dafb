"""Small models whose χ² the tests can compute without the code under test."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from validphys_simu.inference.likelihood import CoefficientLikelihood
from validphys_simu.inference.priors import Priors
from validphys_simu.parameters import Constraint, Parameter
from validphys_simu.polynomial import Polynomial


@dataclass
class Model:
    monomials: tuple
    terms: np.ndarray  # (monomial, point)
    covariance: np.ndarray
    residuals: np.ndarray  # data − SM

    @property
    def likelihood(self):
        precision = np.linalg.inv(self.covariance)
        shift = Polynomial(self.monomials, self.terms)
        return CoefficientLikelihood(shift, precision, precision @ self.residuals)

    def shift(self, coefficients):
        return sum(
            np.prod(coefficients[..., list(monomial)], axis=-1)[..., None] * row
            for monomial, row in zip(self.monomials, self.terms, strict=True)
        )

    def whiten(self, vectors):
        return vectors @ np.linalg.inv(np.linalg.cholesky(self.covariance)).T

    def chi2(self, coefficients):
        return (self.whiten(self.shift(coefficients) - self.residuals) ** 2).sum(axis=-1)


def random_model(seed, sizes, degree=1, n_points=12, truth=1.0):
    """Parameters of the given typical sizes, with data generated `truth` sizes away from zero."""
    rng = np.random.default_rng(seed)
    sizes = np.asarray(sizes, float)
    monomials = tuple(
        monomial
        for power in range(1, degree + 1)
        for monomial in combinations_with_replacement(range(len(sizes)), power)
    )
    terms = np.array([rng.normal(size=n_points) / sizes[list(m)].prod() for m in monomials])
    systematics = rng.normal(size=(n_points, 2))
    model = Model(monomials, terms, np.eye(n_points) + systematics @ systematics.T, None)
    noise = np.linalg.cholesky(model.covariance) @ rng.normal(size=n_points)
    model.residuals = model.shift(truth * sizes * rng.normal(size=len(sizes))) + noise
    return model


def simple_model(rows, residuals=None):
    """From {monomial: row}, with unit errors."""
    terms = np.array(list(rows.values()), float)
    residuals = np.zeros(terms.shape[1]) if residuals is None else np.array(residuals, float)
    return Model(tuple(rows), terms, np.eye(terms.shape[1]), residuals)


def priors_of(size, constraints=(), **settings):
    """Parameters c0, c1, ...; `c1={"fixed": 2}` gives one its settings."""
    names = [f"c{index}" for index in range(size)]
    return Priors([Parameter(name, **settings.get(name, {})) for name in names], constraints)


def constraint(terms, penalty, veto=True):
    polynomial = Polynomial(tuple(terms), np.array(list(terms.values()), float)[:, None])
    return Constraint(polynomial, penalty, veto)
