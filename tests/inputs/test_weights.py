"""Weight files of SIMUnet (Keras 2) and of n3fit (Keras 3), read into the batched network."""

import json
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
import yaml
from n3fit.io.writer import evln2lha

from n3fit_simu.batched.pdf import Sampling
from n3fit_simu.model.architecture import Architecture
from validphys_simu.io.errors import InputError
from validphys_simu.runcard import read_stored_card


def architecture_of(card, path):
    fitting = card["fitting"]
    return Architecture(
        card["parameters"], fitting["basis"], fitting["fitbasis"], True, 0, str(path), None
    )


@pytest.fixture
def weights():
    """For the network of `card`: the layers, and the exponents as (flavour, α or β)."""
    rng = np.random.default_rng(1)
    layers = [rng.normal(size=s).astype("f4") for s in [(2, 5), (5,), (5, 8), (8,)]]
    return layers, rng.uniform([0.5, 1.5], [1, 3], size=(8, 2)).astype("f4")


@pytest.fixture
def keras2_file(card, weights, tmp_path):
    """Named so that the alphabetical order of the groups is not the order of the layers."""
    layers, exponents = weights
    groups = {
        "input_1": {},
        "dense_9": {"kernel:0": layers[0], "bias:0": layers[1]},
        "pdf_prepro": {
            f"{kind}_{flavour['fl']}:0": [value]
            for flavour, pair in reversed(
                list(zip(card["fitting"]["basis"], exponents, strict=True))
            )
            for kind, value in zip(("alpha", "beta"), pair, strict=True)
        },
        "dense_10": {"kernel:0": layers[2], "bias:0": layers[3]},
    }
    with h5py.File(tmp_path / "weights.h5", "w") as file:
        file.attrs["layer_names"] = np.array(list(groups), dtype="S")
        for layer, tensors in groups.items():
            group = file.create_group(layer)
            group.attrs["weight_names"] = np.array([f"{layer}/{n}" for n in tensors], dtype="S")
            for name, value in tensors.items():
                group[f"{layer}/{name}"] = value
    return tmp_path / "weights.h5"


def test_both_formats_give_the_weights_that_were_saved(card, weights, keras2_file, tmp_path):
    old, new = (architecture_of(card, p) for p in (keras2_file, tmp_path / "new.weights.h5"))
    old.files.write(tmp_path / "new.weights.h5", weights)
    for architecture in (old, new):
        (row,) = architecture.initial_weights([1])
        np.testing.assert_array_equal(row, architecture.network.pack(*weights))


def test_threads_each_get_the_weights_of_their_own_file(card, weights, tmp_path):
    architecture, (layers, exponents) = architecture_of(card, None), weights
    files, pack = architecture.files, architecture.network.pack
    saved = {tmp_path / f"{n}.weights.h5": ([n * t for t in layers], exponents) for n in range(16)}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(files.write, saved, saved.values()))
        for found, expected in zip(pool.map(files.read, saved), saved.values(), strict=True):
            np.testing.assert_array_equal(pack(*found), pack(*expected))


def test_the_weights_of_another_network_are_refused(card, weights, keras2_file, tmp_path):
    keras3_file = tmp_path / "new.weights.h5"
    architecture_of(card, keras2_file).files.write(keras3_file, weights)
    for nodes in ([6, 8], [5, 8, 8], [8]):
        card["parameters"] |= {
            "nodes_per_layer": nodes,
            "activation_per_layer": ["tanh"] * len(nodes),
        }
        files = architecture_of(card, None).files
        for path in (keras2_file, keras3_file):
            with pytest.raises(InputError, match=f"{path.name} does not hold.*nodes_per_layer"):
                files.read(path)


def test_a_truncated_file_is_refused(card, keras2_file):
    keras2_file.write_bytes(keras2_file.read_bytes()[:2000])
    with pytest.raises(InputError, match="weights.h5 does not hold"):
        architecture_of(card, keras2_file).initial_weights([1])


def test_published_weights_reproduce_their_exportgrid(shared_data):
    fit = shared_data / "fits/quick"
    replica = fit / "nnfit/replica_1000"
    architecture = architecture_of(read_stored_card(fit).translated, replica / "weights.h5")
    row = architecture.initial_weights([1000])
    summary = json.loads((replica / "quick.json").read_text())
    exponents = architecture.network.unpack(row)[2][0]
    assert architecture.preprocessing(exponents) == summary["preprocessing"]

    grid = yaml.load((replica / "quick.exportgrid").read_text(), yaml.CBaseLoader)
    sampling = Sampling.exact(np.array(grid["xgrid"], float), architecture.quadrature, None)
    at_nodes = architecture.network(row, sampling.nodes)
    (ours,) = architecture.basis(*sampling(at_nodes, np), np).T @ architecture.to_fk.T
    ours = evln2lha(ours.T, nf=4).T
    published = np.array(grid["pdfgrid"], float)
    np.testing.assert_allclose(ours, published, rtol=0, atol=1e-4)
    # At large x all values are far below that, so compare with the largest flavour too.
    assert (abs(ours - published).max(axis=1) <= 1e-4 * abs(published).max(axis=1)).all()
