"""Toy fits of real measurements, made once for all the tests of reports."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from nnpdf_data.utils import get_nnpdf_profile
from reports import toy_theory
from reports.toy_fits import write_fit, write_set


@dataclass(frozen=True)
class ToyFit:
    folder: Path
    coefficients: pd.DataFrame  # (replica, parameter)
    shapes: np.ndarray  # (replica, 2)

    @property
    def keys(self):
        """What a card needs to predict the fit's data with its PDF."""
        own = {"from_": "fit"}
        return {
            "fit": str(self.folder),
            "pdf": own,
            "dataset_inputs": own,
            "theoryid": toy_theory.THEORY,
            "use_cuts": "fromfit",
        }


@pytest.fixture(scope="session")
def make_fit(tmp_path_factory):
    """Makes a fit of the toy theory, whose W follows the gluon and whose Y the antiquarks."""
    toy_theory.write_theories(Path(get_nnpdf_profile()["theories_path"]))
    root = tmp_path_factory.mktemp("fits")
    t0 = write_set(root / "toy_t0", [toy_theory.CENTRAL_SHAPE])

    def make(name, parameters=("W", "Y"), n_replicas=8, seed=0, width=1.0, **card):
        rng = np.random.default_rng(seed)
        shapes, noise = rng.normal(size=(2, n_replicas, 2))
        w, y = (width * (shapes * [0.8, -0.6] + 0.5 * noise) * [3e-4, 8e-4] + [2e-4, -3e-4]).T
        drawn = {"W": w, "Y": y, "alphas": 0.118 + 5e-4 * noise[:, 0]}
        coefficients = pd.DataFrame({key: drawn[key] for key in parameters})
        card = {
            "description": f"A toy fit of {n_replicas} replicas",
            "dataset_inputs": toy_theory.DATASET_INPUTS,
            "theory": {"theoryid": toy_theory.THEORY},
            "datacuts": {"t0pdfset": str(t0), "q2min": 3.49, "w2min": 12.5},
        } | card
        folder = write_fit(root / name, coefficients, card, shapes, toy_theory.CUTS)
        return ToyFit(folder, coefficients, shapes)

    return make


@pytest.fixture(scope="session")
def joint(make_fit):
    return make_fit("joint", n_replicas=12)


@pytest.fixture(scope="session")
def narrow(make_fit):
    """Of W alone."""
    return make_fit("narrow", ["W"], seed=1, width=0.5)


@pytest.fixture(scope="session")
def plain(make_fit):
    """As stock n3fit leaves it."""
    return make_fit("plain", [], seed=2)


@pytest.fixture(scope="session")
def api():
    from validphys_simu.api import API

    return API
