"""A toy theory for real datasets, and a card that is ready to fit on it."""

import copy
import os
import shutil
from pathlib import Path

import pytest
import yaml

# Stands under the id of an official theory with fitted charm, which no other test installs.
THEORY = 40_008_000
TOP = "ATLAS_TTBAR_13TEV_TOT_X-SEC"  # one point
DRELL_YAN = "ATLAS_Z0_7TEV_49FB_HIMASS"  # thirteen points
FLAVOURS = ("sng", "g", "v", "v3", "v8", "t3", "t8", "t15")

_CARD = {
    "dataset_inputs": [
        {"dataset": TOP, "variant": "legacy", "simu_fac": "EFT_LO"},
        {"dataset": DRELL_YAN, "simu_fac": "EFT_LO"},
    ],
    "simu_parameters": [{"name": "OtG"}, {"name": "W", "linear_combination": {"Olq3": -2.0}}],
    "datacuts": {"t0pdfset": "simu-t0"},
    "theory": {"theoryid": THEORY},
    "trvlseed": 1,
    "nnseed": 2,
    "mcseed": 3,
    "genrep": True,
    "parameters": {
        "nodes_per_layer": [5, 8],
        "activation_per_layer": ["tanh", "linear"],
        "layer_type": "dense",
        "initializer": "glorot_normal",
        "dropout": 0.0,
        "optimizer": {"optimizer_name": "Nadam", "learning_rate": 0.001},
        "epochs": 100,
        "stopping_patience": 1.0,
    },
    "fitting": {
        "fitbasis": "EVOL",
        "basis": [{"fl": fl, "smallx": [0.5, 1.0], "largex": [1.5, 3.0]} for fl in FLAVOURS],
    },
}


@pytest.fixture
def card():
    return copy.deepcopy(_CARD)


@pytest.fixture
def write(tmp_path):
    """Saves data as YAML, or text as it is, and gives the path."""

    def save(content, name="card.yml"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False)
        path.write_bytes(text.encode())
        return path

    return save


@pytest.fixture
def toy_theory():
    """The folder of a theory with K-factors, whose FK tables open but do not fit the data."""
    from data.toys import write_pineappl_table
    from nnpdf_data import load_dataset_metadata

    folder = Path(os.environ["NNPDF_PROFILE_PATH"]).parent / "theories" / f"theory_{THEORY}"
    (folder / "fastkernel").mkdir(parents=True)
    (folder / "simu_factors").mkdir()
    for name, variant in ((TOP, "legacy"), (DRELL_YAN, None)):
        for operand in load_dataset_metadata(name, variant).theory.FK_tables:
            for table in operand:
                write_pineappl_table(folder / "fastkernel" / f"{table}.pineappl.lz4", 1, 1)
    top = {"SM_fixed": [800.0], "EFT_LO": {"SM": [400.0], "OtG": [100.0], "OtG*OtG": [40.0]}}
    drell_yan = {"EFT_LO": {"SM": [2.0] * 13, "Olq3": [float(n) for n in range(13)]}}
    (folder / "simu_factors" / f"SIMU_{TOP}.yaml").write_text(yaml.safe_dump(top))
    (folder / "simu_factors/SIMU_ATLASZHIGHMASS49FB.yaml").write_text(yaml.safe_dump(drell_yan))
    yield folder
    shutil.rmtree(folder)
