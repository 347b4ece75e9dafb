"""The runcard's network, basis and sum rules as arrays, and each replica's first weights."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import numpy as np
from n3fit.backends import MetaLayer, MetaModel
from n3fit.layers import FkRotation
from n3fit.msr import gen_integration_input
from validphys.pdfbases import fitbasis_to_NN31IC

from n3fit_simu.batched import backend
from n3fit_simu.batched.network import Network
from n3fit_simu.batched.pdf import Basis
from n3fit_simu.batched.spline import Quadrature
from n3fit_simu.model.measurements import replica_seeds
from n3fit_simu.model.weights import WeightFiles
from validphys_simu.io.errors import InputError
from validphys_simu.results.stored_fit import read_json
from validphys_simu.runcard.trials import Trial

# Places in the host's intermediate basis (Σ, g, V, V3, V8, T3, T8, c⁺, V15).
_SINGLET, _GLUON, _V, _V3, _V8, _V15 = 0, 1, 2, 3, 4, 8
_VALENCE_NUMBERS = {_V: 3.0, _V3: 1.0, _V8: 3.0, _V15: 3.0}
_QUADRATURE_NODES = 2000
# Training overwrites the host's tables of defaults, and one trial must not inherit from another.
_OPTIMISER_DEFAULTS = {
    name: copy.copy(options) for name, (_, options) in MetaModel.accepted_optimizers.items()
}
UNIFORM_BOUNDS = {"minval": -0.5, "maxval": 0.5}


@dataclass(frozen=True, eq=False)
class Architecture:
    """With `trials`, only what `of_replica` returns has a network and an optimiser."""

    parameters: dict[str, Any]
    flavours: list[dict[str, Any]]
    fitbasis: str
    sum_rules: Any
    nnseed: int
    shared_file: str | None  # `load`
    replica_files: dict[int, Path] | None  # `load_weights_from_fit`
    trials: tuple[Trial, ...] = ()
    hyperparameters: Any = "from runcard"  # for each replica's JSON file

    def of_replica(self, number: int) -> Architecture:
        """Return the architecture of the replica's trial, or this one if there are no trials."""
        return self._of_trials[number % len(self.trials)] if self.trials else self

    def groups(self, numbers: Iterable[int]) -> list[list[int]]:
        """Return the replicas in groups that share an architecture, and so can train together."""
        groups: dict[Architecture, list[int]] = {}
        for number in numbers:
            groups.setdefault(self.of_replica(number), []).append(number)
        return list(groups.values())

    @cached_property
    def _of_trials(self) -> list[Architecture]:
        each = []
        for parameters, summary in self.trials:
            given = parameters["optimizer"]
            complete = parameters | {
                "optimizer": _OPTIMISER_DEFAULTS[given["optimizer_name"]] | given
            }
            each.append(replace(self, parameters=complete, trials=(), hyperparameters=summary))
        return each

    @property
    def scales_features(self) -> bool:
        return bool(self.parameters.get("feature_scaling_points"))

    @cached_property
    def network(self) -> Network:
        widths = (1 if self.scales_features else 2, *self.parameters["nodes_per_layer"])
        return Network(widths, tuple(self.parameters["activation_per_layer"]))

    @cached_property
    def exponent_ranges(self) -> np.ndarray:
        """(flavour, α or β, low or high)."""
        return np.array(
            [[f["smallx"], [0, 0] if self.scales_features else f["largex"]] for f in self.flavours],
            dtype=float,
        )

    @property
    def typical_exponents(self) -> np.ndarray:
        """(fitted flavour, α or β)."""
        return self.exponent_ranges.mean(axis=2)

    @property
    def leading_exponents(self) -> np.ndarray:
        """(flavour of `basis`, α or β): those of its parts that are the largest at each end."""
        parts = [self.typical_exponents[row != 0] for row in self.basis.rotation]
        return np.array([[own[:, 0].max(), own[:, 1].min()] for own in parts])

    @cached_property
    def trained_exponents(self) -> np.ndarray:
        """(flavour, α or β)."""
        trainable = [flavour.get("trainable", True) for flavour in self.flavours]
        return np.outer(trainable, [True, not self.scales_features])

    @cached_property
    def quadrature(self) -> Quadrature:
        x, weights = gen_integration_input(_QUADRATURE_NODES)
        return Quadrature(x.ravel(), weights.astype(float).ravel())

    @cached_property
    def _flavour_maps(self) -> tuple[Basis, np.ndarray]:
        rotation = fitbasis_to_NN31IC(self.flavours, self.fitbasis).T.astype(float)
        numerators, denominators = _normalisations(rotation, self.sum_rules)
        # Flavours that are always zero, or always equal, as V15 and V usually are, need no column.
        definitions = np.hstack([rotation, numerators, denominators])
        kept = [
            row
            for row in range(len(rotation))
            if rotation[row].any() and not (definitions[:row] == definitions[row]).all(axis=1).any()
        ]
        copies = (definitions[:, None] == definitions[kept]).all(axis=2)
        to_fk = keras.ops.convert_to_numpy(FkRotation().rotation_matrix).T.astype(float) @ copies
        return Basis(rotation[kept], numerators[kept], denominators[kept]), to_fk

    @property
    def basis(self) -> Basis:
        return self._flavour_maps[0]

    @property
    def to_fk(self) -> np.ndarray:
        """(FK flavour, flavour of `basis`)."""
        return self._flavour_maps[1]

    @cached_property
    def files(self) -> WeightFiles:
        return WeightFiles(self.parameters, self.flavours, self.fitbasis, self.sum_rules)

    @property
    def loads_weights(self) -> bool:
        return bool(self.replica_files or self.shared_file)

    def weight_file(self, replica: int) -> Path | None:
        if self.replica_files:
            return self.replica_files[replica]
        return Path(self.shared_file) if self.shared_file else None

    def require_weights(self, numbers: Iterable[int]) -> None:
        """Stop before any trial trains if the weights to load are those of other trials."""
        if not self.trials:
            return
        for first, *_ in self.groups(numbers):
            own = self.of_replica(first)
            if path := own.weight_file(first):
                own.files.read(path)
                own._require_same_activation(path)

    def _require_same_activation(self, weights: Path) -> None:
        """Compare with the JSON file beside the weights, which hold nothing but shapes."""
        ours = self.hyperparameters["activation"]
        for path in weights.parent.glob("*.json") if self.replica_files else ():
            theirs = read_json(path).get("hyperparameters")
            if isinstance(theirs, dict) and theirs.get("activation", ours) != ours:
                raise InputError(
                    f"'load_weights_from_fit': {weights} was trained with {theirs['activation']}, "
                    f"but this replica's trial has {ours}. Use the 'trial_specs' of that fit."
                )

    def initial_weights(self, replicas: Sequence[int]) -> np.ndarray:
        """(replica, weight), from the host's own initialisers or from the runcard's files."""
        if paths := [path for path in map(self.weight_file, replicas) if path]:
            return np.array([self.network.pack(*self.files.read(path)) for path in paths], float)
        seeds = replica_seeds(self.nnseed, replicas)
        # As in the host's preprocessing layer, each exponent takes the next seed.
        low, high = np.tile(self.exponent_ranges.reshape(-1, 2).T, len(seeds))
        own_seeds = np.add.outer(seeds, np.arange(2 * len(self.flavours)))
        exponents = backend.uniform_draws(own_seeds.ravel(), low, high).reshape(own_seeds.shape)
        rows = zip(map(self._layers, seeds), exponents, strict=True)
        return np.array([self.network.pack(*row) for row in rows], float)

    def _layers(self, seed: int) -> list[np.ndarray]:
        widths, tensors = self.network.widths, []
        for index, shape in enumerate(zip(widths, widths[1:], strict=False)):
            # The host's preprocessing layer overwrites its default bounds for random_uniform.
            draw = MetaLayer.select_initializer(
                self.parameters["initializer"], seed + index, **UNIFORM_BOUNDS
            )
            tensors += [np.asarray(draw(shape)), np.zeros(shape[1])]
        return tensors

    def preprocessing(self, exponents: np.ndarray) -> list[dict[str, Any]]:
        """One replica's (flavour, 2) exponents, as its JSON file lists them."""
        return [
            {"fl": f["fl"], "smallx": alpha, "largex": beta, "trainable": f.get("trainable", True)}
            for f, (alpha, beta) in zip(self.flavours, exponents.tolist(), strict=True)
        ]


def _normalisations(rotation: np.ndarray, sum_rules: Any) -> tuple[np.ndarray, np.ndarray]:
    """Numerator and denominator of each flavour's factor, as in `Basis`."""
    mode = {True: "ALL", None: "ALL", False: ""}.get(sum_rules, str(sum_rules).upper())
    n_flavours, n_fitted = rotation.shape
    one = np.eye(2 * n_fitted + 1)[-1]
    momentum, number = np.zeros((2, n_flavours, len(one)))
    momentum[:, 0:-1:2] = number[:, 1:-1:2] = rotation
    numerators, denominators = np.tile(one, (2, n_flavours, 1))
    if mode in ("ALL", "MSR", "ALLBUTCSR"):
        numerators[_GLUON], denominators[_GLUON] = one - momentum[_SINGLET], momentum[_GLUON]
    if mode in ("ALL", "VSR", "ALLBUTCSR"):
        for flavour, total in _VALENCE_NUMBERS.items():
            numerators[flavour], denominators[flavour] = total * one, number[flavour]
    if mode == "ALLBUTCSR":
        numerators[_V] = 4 * one - number[_V15] / 3
        numerators[_V15] = denominators[_V15] = one
    return numerators, denominators
