"""Files with one replica's network: n3fit's own, and the Keras 2 files of SIMUnet."""

import threading
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from n3fit.backends import NN_LAYER_ALL_REPLICAS, PREPROCESSING_LAYER_ALL_REPLICAS

from validphys_simu.io.errors import InputError

# Keras's kernel and bias of each layer, and the exponents (flavour, α or β).
Weights = tuple[list[np.ndarray], np.ndarray]
# The host's initialisers and models keep global state, so threads take turns with all of them.
HOST_LOCK = threading.RLock()


class WeightFiles:
    """Reads and writes through one host model of a single replica."""

    def __init__(self, parameters: dict, flavours: list[dict], fitbasis: str, sum_rules: Any):
        self._parameters, self._flavours = parameters, flavours
        self._options = {"flav_info": flavours, "fitbasis": fitbasis, "impose_sumrule": sum_rules}

    @cached_property
    def _model(self) -> Any:
        # It imports eko and numba, which a fit that neither loads nor saves weights does without.
        from n3fit.model_gen import ReplicaSettings, generate_pdf_model

        given = self._parameters
        settings = ReplicaSettings(
            0, given["nodes_per_layer"], given["activation_per_layer"], given["layer_type"]
        )
        # Only the shapes matter, so any function of the right shape stands in for the scaler.
        scaler = (
            (lambda x: np.concatenate([x, x], axis=-1))
            if given.get("feature_scaling_points")
            else None
        )
        return generate_pdf_model(
            [settings], scaler=scaler, **self._options
        ).single_replica_generator()

    def read(self, path: Path) -> Weights:
        try:
            with HOST_LOCK, h5py.File(path) as file:
                if "layer_names" in file.attrs:
                    self.assign(self._model, self._read_keras2(file))
                else:
                    self._model.load_weights(path)
                return self.of(self._model)
        except (OSError, ValueError, KeyError) as error:
            raise InputError(
                f"{path} does not hold weights for this runcard's network. 'nodes_per_layer', "
                f"'trial_specs', 'feature_scaling_points' and 'basis' must be those of its fit. "
                f"({error})"
            ) from error

    def write(self, path: Path, weights: Weights) -> None:
        with HOST_LOCK:
            self.assign(self._model, weights)
            self._model.save_weights(path)

    def of(self, model: Any, replica: int = 0) -> Weights:
        """The weights of one replica of a host model."""
        layer = model.get_layer(PREPROCESSING_LAYER_ALL_REPLICAS)
        pairs = zip(layer.alphas, layer.betas, strict=True)
        exponents = np.array([[weight.numpy()[replica, 0] for weight in pair] for pair in pairs])
        return model.get_replica_weights(replica)[NN_LAYER_ALL_REPLICAS], exponents

    def assign(self, model: Any, weights: Weights, replica: int = 0) -> None:
        layers, exponents = weights
        by_name = {
            f"{kind}_{flavour['fl']}": value
            for flavour, pair in zip(self._flavours, exponents, strict=True)
            for kind, value in zip(("alpha", "beta"), pair, strict=True)
        }
        variables = model.get_layer(PREPROCESSING_LAYER_ALL_REPLICAS).weights
        ordered = [by_name[variable.name] for variable in variables]
        model.set_replica_weights(
            {NN_LAYER_ALL_REPLICAS: layers, PREPROCESSING_LAYER_ALL_REPLICAS: ordered}, replica
        )

    def _read_keras2(self, file: h5py.File) -> Weights:
        layers, exponents = [], {}
        for layer in file.attrs["layer_names"].astype(str):
            for name in file[layer].attrs["weight_names"].astype(str):
                value, short_name = file[layer][name][()], name.split("/")[-1].removesuffix(":0")
                if short_name in ("kernel", "bias"):
                    layers.append(value)
                else:
                    exponents[short_name] = value.ravel()[0]
        names = [flavour["fl"] for flavour in self._flavours]
        return layers, np.array([[exponents[f"alpha_{n}"], exponents[f"beta_{n}"]] for n in names])
