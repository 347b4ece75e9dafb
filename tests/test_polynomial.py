import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from validphys_simu.polynomial import Polynomial

monomial_lists = st.lists(
    st.lists(st.integers(0, 3), max_size=4).map(lambda m: tuple(sorted(m))), unique=True, max_size=8
)


def random_polynomial(monomials, n_points, seed):
    terms = np.random.default_rng(seed).normal(size=(len(monomials), n_points))
    return Polynomial(tuple(monomials), terms)


@given(monomial_lists, st.integers(0, 999))
def test_value_is_the_sum_over_monomials(monomials, seed):
    polynomial = random_polynomial(monomials, 3, seed)
    c = np.random.default_rng(seed + 1).normal(size=4)
    expected = np.zeros(3)
    for monomial, row in zip(monomials, polynomial.terms, strict=True):
        expected += math.prod(c[i] for i in monomial) * row
    np.testing.assert_allclose(polynomial(c[None])[0], expected, atol=1e-12)


@given(monomial_lists, monomial_lists)
def test_concatenation_keeps_each_part(first, second):
    parts = [random_polynomial(first, 2, 0), Polynomial.zero(1), random_polynomial(second, 3, 1)]
    c = np.random.default_rng(2).normal(size=(5, 4))
    expected = np.hstack([part(c) for part in parts])
    np.testing.assert_allclose(Polynomial.concatenate(parts)(c), expected, atol=1e-12)
