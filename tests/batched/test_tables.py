import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from validphys.convolution import OP

from n3fit_simu.batched import backend, expansion
from n3fit_simu.batched.folding import fold
from n3fit_simu.batched.operations import (
    DENOMINATOR,
    NUMERATOR,
    OPERATIONS,
    Observable,
    operations_of,
    row_tolerances,
)
from n3fit_simu.batched.predictor import Linearisation, Predictor
from n3fit_simu.batched.stacking import common_grid, stack_tables
from validphys_simu.inference.interpolation import TableParameter

X = np.geomspace(1e-3, 0.9, 12)
TO_FK = np.array([[1.0, 0], [0, 1], [1, 1]])


def pdf_at(x):
    """(flavour, x, replica)."""
    powers = np.array([[[3.0, 3.3]], [[5.0, 4.5]]])
    return x[:, None] ** -0.1 * (1 - x[:, None]) ** powers


def random_table(random, n_points, n_hadrons):
    """A folded table on part of the grid, and its predictions by the definition."""
    x = np.sort(random.choice(X, random.integers(4, len(X)), replace=False))
    channels = random.integers(3, size=(4, n_hadrons))
    values = random.random((n_points, 4, *[len(x)] * n_hadrons))
    fk = np.einsum("af,fxr->axr", TO_FK, pdf_at(x))
    formula = "pcx,cxr->pr" if n_hadrons == 1 else "pcxy,cxr,cyr->pr"
    return fold(x, channels, values, TO_FK, float), np.einsum(formula, values, *fk[channels.T])


def predict(observables, pads=False):
    x = common_grid(observables)
    terms = stack_tables(observables, x, pads)(pdf_at(x).reshape(-1, 2), np)
    return operations_of(observables)(*terms, np)


def n_operands(operation):
    return max(map(len, OPERATIONS[operation]))


def test_each_operation_of_the_host_is_known():
    assert set(OP) == set(OPERATIONS)


@given(st.lists(st.sampled_from([*OPERATIONS, "fixed"]), max_size=4), st.integers(0, 999))
def test_any_mixture_of_datasets_gives_the_hosts_predictions(operations, seed):
    random, observables, expected = np.random.default_rng(seed), [], []
    for operation in [*operations, "NULL"]:
        n_points, n_hadrons = random.integers(1, 5), random.integers(1, 3)
        if operation == "fixed":
            observables.append(Observable((), fixed=random.random(n_points)))
            expected.append(observables[-1].fixed[:, None].repeat(2, axis=1))
            continue
        sizes = [n_points] * n_operands(operation)
        if operation == "RATIO" and seed % 2:
            sizes[1] = 1
        tables, rows = zip(*(random_table(random, n, n_hadrons) for n in sizes), strict=True)
        observables.append(Observable(tables, operation))
        expected.append(OP[operation](*rows))
    for pads in (False, True):
        found = predict(observables, pads)
        np.testing.assert_allclose(found, np.vstack(expected), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_rows_within_their_tolerances_keep_the_points_within_theirs(operation):
    random, count = np.random.default_rng(2), n_operands(operation)
    rows, allowed = list(1 + random.random((count, 3))), np.full(3, 1e-6)
    tolerances = row_tolerances(Observable((), operation), rows, allowed)
    changes = [
        OP[operation](*(row + (index == moved) * step for index, row in enumerate(rows)))
        - OP[operation](*rows)
        for moved, step in enumerate(tolerances)
    ]
    np.testing.assert_allclose(np.linalg.norm(changes, axis=0), allowed, rtol=1e-2)


def test_an_expansion_converges_to_the_table_as_its_tolerance_shrinks():
    random = np.random.default_rng(3)
    tables, exact = zip(*(random_table(random, n, 2) for n in (40, 3, 17)), strict=True)
    levels = [
        [expansion.expand(t, pdf_at(t.xgrid)[..., 0], part * rows[:, 0]) for part in (1e5, 1e-12)]
        for t, rows in zip(tables, exact, strict=True)
    ]
    errors = []
    for level in zip(*levels, strict=True):
        pairs = zip(tables, level, strict=True)
        found = predict([Observable((table._replace(expanded=own),)) for table, own in pairs])
        errors.append(abs(found / np.vstack(exact) - 1).max(axis=0))
    # The first replica is the centre of the expansion, where any rank is exact.
    assert errors[0][0] < 1e-12
    assert errors[1][1] < 1e-9 < errors[0][1] < 1e-3


@given(st.lists(st.sampled_from(list(OPERATIONS)), min_size=1, max_size=3), st.integers(0, 999))
def test_the_slopes_are_those_of_the_predictions(operations, seed):
    random, by_theory = np.random.default_rng(seed), []
    shapes = [(name, random.integers(1, 4), random.integers(1, 3)) for name in operations]
    for _ in range(1 + seed % 2):
        tables = [
            [random_table(random, n, h)[0] for _ in range(n_operands(o))] for o, n, h in shapes
        ]
        by_theory.append(list(map(Observable, map(tuple, tables), operations, strict=True)))
    parameters = (TableParameter(0, (0.0, 1.0), (0, 1)),) * (seed % 2)
    theories = tuple(stack_tables(own, X) for own in by_theory)
    predictor = Predictor(theories, parameters, operations_of(by_theory[0]))
    pdf, at = pdf_at(X).reshape(-1, 2), np.array([[0.3], [0.6]])
    direction = pdf[:, :1] * random.normal(size=(len(pdf), 1))
    above, below = (predictor(pdf + step * direction)(at) for step in (1e-6, -1e-6))
    expected, found = (above - below) / 2e-6, Linearisation(predictor, pdf)

    np.testing.assert_allclose(found.predictions(at), predictor(pdf)(at))
    close = {"rtol": 1e-5, "atol": 1e-7 * abs(above).max()}
    np.testing.assert_allclose(found.along(direction, at)(1)[:, 0], expected[:, 1], **close)
    each_point = np.tile(np.eye(len(expected)), (2, 1, 1))
    np.testing.assert_allclose(
        found.pulled_back(each_point, direction, at)[..., 0], expected.T, **close
    )


@pytest.mark.parametrize("is_expanded", [False, True])
@pytest.mark.parametrize("shapes", [[(20, 2), (3, 2), (4, 1), (3, 2)], [(20, 2)]])
def test_the_written_gradient_is_that_of_the_rows(is_expanded, shapes):
    random = np.random.default_rng(5)
    tables = [random_table(random, n, hadrons)[0] for n, hadrons in shapes]
    if is_expanded:
        expanded = expansion.expand(tables[0], pdf_at(tables[0].xgrid)[..., 0], np.full(20, 1e-3))
        tables[0] = tables[0]._replace(expanded=expanded)
    stacked = stack_tables([Observable((t,)) for t in tables], X, pads=is_expanded)
    pdf = pdf_at(X).reshape(-1, 2)
    weights = random.normal(size=(sum(n for n, _ in shapes), 2))
    direction = random.normal(size=pdf.shape)
    on_device = backend.in_precision((stacked, weights), "float32")

    def total(pdf, ops, stacked=stacked, weights=weights):
        return ops.sum(stacked(pdf, ops)[0] * weights), ()

    found, _ = backend.gradient(
        lambda pdf: total(pdf, keras.ops, *on_device), backend.to_device(pdf, "float32")
    )
    expected = (total(pdf + direction, np)[0] - total(pdf - direction, np)[0]) / 2
    found = keras.ops.convert_to_numpy(found)
    np.testing.assert_allclose(np.sum(found * direction), expected, rtol=1e-4)


@pytest.mark.parametrize("operation", ["RATIO", "ASY", "SMN", "COM"])
def test_the_terms_of_a_ratio_divide_to_it(operation):
    random, points = np.random.default_rng(4), np.array([0, 2])
    tables = tuple(random_table(random, 3, 2)[0] for _ in range(n_operands(operation)))
    whole = Observable(tables, operation)
    terms = [whole.term_at(term, points) for term in (NUMERATOR, DENOMINATOR)]
    numerators, denominators = np.split(predict(terms), 2)
    np.testing.assert_allclose(numerators / denominators, predict([whole])[points])
