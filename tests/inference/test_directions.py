import json
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from inference.models import priors_of, random_model, simple_model

from validphys_simu.inference.directions import Direction, find_directions
from validphys_simu.parameters import Gaussian, TableNode

DEGENERATE = {(0,): [1, 2, 0], (1,): [1, 2, 0], (2,): [0, 1, 1]}


def found(rows, **settings):
    return find_directions(simple_model(rows).likelihood, priors_of(3, **settings))


@pytest.mark.parametrize(
    ("extra", "settings", "expected"),
    [
        ({}, {}, [("flat", "0.71 c0 − 0.71 c1")]),
        ({}, {"c0": {"range": (0, np.inf)}}, [("flat", "0.71 c0 − 0.71 c1")]),
        ({}, {"c0": {"range": (-1, 1)}}, [("range", "0.71 c0 − 0.71 c1")]),
        ({}, {"c0": {"prior": Gaussian(0, 0.3)}}, []),
        ({}, {"c0": {"fixed": 1.0}}, []),
        ({(0, 0): [0, 0, 5]}, {}, []),
        # Only the sum enters, also when squared.
        (
            {(0, 0): [0, 0, 1], (0, 1): [0, 0, 2], (1, 1): [0, 0, 1]},
            {},
            [("flat", "0.71 c0 − 0.71 c1")],
        ),
        ({(1,): [0, 0, 0]}, {}, [("flat", "c1")]),
        ({(1,): [0, 0, 0]}, {"c1": {"theories": (TableNode(1, 1), TableNode(2, 2))}}, []),
    ],
)
def test_what_lifts_a_flat_direction(extra, settings, expected):
    assert [(d.kind, d.name) for d in found(DEGENERATE | extra, **settings)] == expected


@given(st.integers(0, 10**6), st.lists(st.floats(-6, 2), min_size=5, max_size=5))
def test_flat_directions_ignore_units_and_rounding(seed, exponents):
    sizes = 10 ** np.array(exponents)
    model = random_model(seed, sizes)
    model.terms[1] = model.terms[0] * sizes[0] / sizes[1] * 3
    model.terms[4] = model.terms[2] * sizes[2] / sizes[4]
    model.terms = np.vectorize(lambda value: float(f"{value:.6e}"))(model.terms)
    flat = [d for d in find_directions(model.likelihood, priors_of(5)) if d.kind == "flat"]
    first, second = sorted(flat, key=lambda direction: min(direction.components))
    assert (set(first.components), set(second.components)) == ({"c0", "c1"}, {"c2", "c4"})
    ratio = first.components["c0"] / first.components["c1"]
    assert ratio == pytest.approx(-3 * sizes[0] / sizes[1], rel=1e-4)


def test_weak_direction_is_named_with_its_correlation():
    rows = {(0,): [4e4, 3e4, 0], (1,): [1.5e4, 2e4, 0], (2,): [0, 0, 1]}
    (weak,) = found(rows)
    assert weak.correlation == pytest.approx(-24 / 25)
    assert "0.45 c0 − 0.89 c1; c0 and c1 are strongly anticorrelated" in str(weak)
    assert Direction(**json.loads(json.dumps(asdict(weak)))) == weak


def test_one_measurement_of_two_quadratic_parameters_leaves_a_curve():
    rows = {(0,): [1, 0], (1,): [2, 0], (0, 0): [1, 0], (1, 1): [3, 0], (2,): [0, 1]}
    (curve,) = [direction for direction in found(rows) if direction.kind != "weak"]
    assert (curve.kind, set(curve.components)) == ("curved", {"c0", "c1"})
