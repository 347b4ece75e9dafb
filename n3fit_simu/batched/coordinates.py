"""The few combinations of the PDF vector that the data can see."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from n3fit_simu.batched.chi2 import Split
from n3fit_simu.batched.expansion import departures
from n3fit_simu.batched.local import Bending
from n3fit_simu.batched.model import Model
from n3fit_simu.batched.predictor import Linearisation, Predictor

# Hadronic data see other combinations at each PDF, so those of several plausible ones are pooled.
_PLAUSIBLE_PDFS = 4
_SHAPES_PER_FLAVOUR = 40
# The χ² of a plausible change along the weakest combination that is kept, and their most.
_WEAKEST, _MOST = 0.01, 192
# The part by which a plausible change must move a denominator for it to count, and their most.
_NEAR_POLE, _MOST_RATIOS = 0.15, 40
# These many combinations leave about 2% of the error that linear terms would have.
_BENDING_RANK = 48


class Coordinates(NamedTuple):
    """A unit of each z changes the χ² of all the data by about 1."""

    of_pdf: np.ndarray  # (z, flavour·x)
    directions: np.ndarray  # (flavour·x, z): the change of the PDF for a unit of each
    sizes: np.ndarray  # (z,), of a plausible change
    ratios: np.ndarray  # the data points whose denominators can come near zero


def visible_coordinates(
    model: Model, x: np.ndarray, reference: np.ndarray, whole: Split, coefficients: np.ndarray
) -> Coordinates:
    """Diagonalise the Fisher matrix of all the data around the PDF `reference` (flavour, x)."""
    roots = []
    for covariance in departures(x, reference):
        sizes = np.sqrt(np.diag(covariance))
        values, vectors = np.linalg.eigh(covariance / np.outer(sizes, sizes))
        roots.append((sizes[:, None] * vectors * np.sqrt(values))[:, -_SHAPES_PER_FLAVOUR:])
    shapes = linalg.block_diag(*roots)
    draws = np.random.default_rng(0).normal(size=(shapes.shape[1], _PLAUSIBLE_PDFS))
    moves = Linearisation(model.data, reference.reshape(-1, 1)).relative_denominators(shapes)
    ratios = np.argsort(-moves)[:_MOST_RATIOS]
    tables = Linearisation(model.data, reference.reshape(-1, 1) + shapes @ draws)
    coefficients = np.tile(coefficients, (_PLAUSIBLE_PDFS, 1))
    along, chi2 = tables.along(shapes, coefficients), model.chi2
    changes = (model.in_chi2_units(along(index))[None] for index in range(_PLAUSIBLE_PDFS))
    weighted = np.concatenate([chi2(own, whole, np)[1] / chi2.unit for own in changes])
    by_point = np.take(weighted, np.argsort(chi2.order), axis=2)
    each_entry = sparse.eye_array(len(shapes), format="csr")
    pulls = np.nan_to_num(tables.pulled_back(by_point, each_entry, coefficients)).mean(axis=0)
    values, vectors = np.linalg.eigh(pulls @ shapes)
    kept = slice(-np.clip(np.count_nonzero(values > _WEAKEST), 1, _MOST), None)
    values, vectors = np.maximum(values[kept], _WEAKEST), vectors[:, kept]
    units = vectors / np.sqrt(values)
    near_poles = np.sort(ratios[moves[ratios] > _NEAR_POLE])
    return Coordinates(units.T @ pulls, shapes @ units, np.sqrt(values), near_poles)


def second_order(terms: Predictor, coordinates: Coordinates, coefficients: np.ndarray) -> Bending:
    """Return the quadratic part of `terms`, the numerators and denominators of the ratios."""
    steps = coordinates.directions * coordinates.sizes
    count = steps.shape[1]
    # The slopes at each step, less those at zero, are twice the forms.
    tables = Linearisation(terms, np.pad(steps, [(0, 0), (0, 1)]))
    along = tables.along(steps, np.tile(coefficients, (count + 1, 1)))
    forms = (np.stack([along(step) for step in range(count)], axis=1) - along(count)[:, None]) / 2
    norms = np.linalg.norm(forms, axis=(1, 2), keepdims=True)
    alike = (forms / np.where(norms > 0, norms, 1)).reshape(-1, count)
    basis = np.linalg.eigh(alike.T @ alike)[1][:, -_BENDING_RANK:]
    return Bending(basis / coordinates.sizes[:, None], np.hstack(basis.T @ forms @ basis))
