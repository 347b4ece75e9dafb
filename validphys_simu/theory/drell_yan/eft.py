"""The blocks of a SIMU file: at LO, the SM, each operator's interference, and their products."""

import itertools
from dataclasses import replace

import numpy as np

from validphys_simu.theory.drell_yan import amplitudes
from validphys_simu.theory.drell_yan.acceptance import born_acceptance
from validphys_simu.theory.drell_yan.measurement import LeptonCuts, Measurement
from validphys_simu.theory.drell_yan.phase_space import mass_slices
from validphys_simu.theory.grids import q_weights, x_weights
from validphys_simu.theory.settings import Z_MASS

BLOCKS = ("EFT_LO", "EFT_LO_DYNAMIC")


def eft_blocks(measurement: Measurement, evolved: np.ndarray) -> dict[str, dict[str, np.ndarray]]:
    """The rows of `BLOCKS`, for protons whose x·f is (Q, evolved flavour, x).

    `EFT_LO` has the conventions of the factors published with arXiv:2201.07240: PDFs at one
    electroweak scale, and no lepton cuts. `EFT_LO_DYNAMIC` has the scale and cuts of the tables.
    """
    frozen = np.broadcast_to(np.tensordot(q_weights(Z_MASS), evolved, 1), evolved.shape)
    published = eft_rows(replace(measurement, cuts=LeptonCuts()), frozen)
    return dict(zip(BLOCKS, (published, eft_rows(measurement, evolved)), strict=True))


def row_names(measurement: Measurement) -> dict[str, tuple[str, str]]:
    """Each row that does not vanish → the two amplitudes that it multiplies.

    `OA*OB` is the coefficient of c_A·c_B, with each pair listed once.
    """
    terms = {"SM": np.ones(1)} | amplitudes.CONTACT_TERMS[measurement.current]
    return {
        second if first == "SM" else f"{first}*{second}": (first, second)
        for first, second in itertools.combinations_with_replacement(terms, 2)
        if np.any(terms[first] * terms[second] * _share(measurement, first, second))
    }


def eft_rows(measurement: Measurement, evolved: np.ndarray) -> dict[str, np.ndarray]:
    """Row name → values over bins."""
    masses, luminosities, bins = _luminosities(measurement, evolved)
    sm = amplitudes.sm_amplitude(measurement.current, masses)
    contacts = amplitudes.CONTACT_TERMS[measurement.current]
    terms = {"SM": sm} | {name: np.broadcast_to(c, sm.shape[1:]) for name, c in contacts.items()}
    rows = {}
    for name, (first, second) in row_names(measurement).items():
        partonic = amplitudes.cross_section(masses, terms[first], terms[second])
        factor = (1 if first == second else 2) * _share(measurement, first, second)
        rows[name] = factor * np.bincount(bins, (partonic * luminosities).sum(axis=1))
    return rows


def _share(measurement: Measurement, *operators: str) -> float:
    return measurement.muon_share if amplitudes.MUON_ONLY.intersection(operators) else 1.0


def _luminosities(
    measurement: Measurement, evolved: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Masses, the weights (mass, subprocess) of their partonic cross sections, and their bins."""
    pairs = amplitudes.PARTON_PAIRS[measurement.current]
    weights: dict[tuple[int, bytes], np.ndarray] = {}
    for index, limits in enumerate(measurement.bins):
        for piece in mass_slices(measurement, limits):
            pdfs = np.tensordot(q_weights(piece.mass), evolved, 1)
            first, second = x_weights(piece.fractions(measurement.sqrts)) @ pdfs.T
            acceptance = born_acceptance(measurement, limits, piece.mass, piece.rapidities)
            partons = (acceptance * piece.rapidity_weights)[:, None] * first.T @ second
            # Slices that share their fine masses are summed, so that each is evaluated once.
            key = (index, piece.fine_masses.tobytes())
            term = np.outer(piece.fine_weights, np.tensordot(pairs, partons, 3))
            weights[key] = weights.get(key, 0) + term
    masses = np.concatenate([np.frombuffer(nodes) for _, nodes in weights])
    bins = np.repeat([index for index, _ in weights], [len(w) for w in weights.values()])
    return masses, np.concatenate(list(weights.values())), bins
