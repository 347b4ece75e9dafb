"""Turns a fit's inputs into the arrays of the batched engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import keras
import numpy as np
from n3fit.backends import MetaModel
from n3fit.scaler import generate_scaler
from scipy import linalg
from validphys.convolution import FK_FLAVOURS
from validphys.core import DataSetSpec
from validphys.pdfbases import evolution

from n3fit_simu.batched import backend, folding, stacking
from n3fit_simu.batched.chi2 import Split
from n3fit_simu.batched.combination import Combination
from n3fit_simu.batched.coordinates import Coordinates, second_order, visible_coordinates
from n3fit_simu.batched.local import Bending, LocalModel
from n3fit_simu.batched.model import Model, Replicas
from n3fit_simu.batched.network import Nodes, Scaler
from n3fit_simu.batched.operations import DENOMINATOR, NUMERATOR, Observable, operations_of
from n3fit_simu.batched.optimisers import Optimiser, step_constants
from n3fit_simu.batched.pdf import Sampling
from n3fit_simu.batched.penalties import PERIOD, Penalties
from n3fit_simu.batched.predictor import Predictor
from n3fit_simu.batched.shared import Problem
from n3fit_simu.batched.spline import Spline
from n3fit_simu.batched.stopping import Stopping
from n3fit_simu.batched.survey import Expansion
from n3fit_simu.fitting import approximations
from n3fit_simu.model.architecture import Architecture
from n3fit_simu.model.coefficients import Coefficients
from n3fit_simu.model.fitted_pdf import PDFValues
from n3fit_simu.model.measurements import Draws, Measurements
from validphys_simu.data.dense_tables import dataset_tables, tables_digest
from validphys_simu.data.specs import kept_points
from validphys_simu.inference.scaling import weight_limits
from validphys_simu.io.cache import cached

# x → x·f as (flavour, x, replica), with the sum rules imposed.
Normalised = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class ProblemBuilder:
    measurements: Measurements
    coefficients: Coefficients
    architecture: Architecture
    positivity: Sequence[DataSetSpec]
    integrability: Sequence[DataSetSpec]
    # Tables do not depend on the network, so the builders of all trials take them from one.
    tables_from: ProblemBuilder | None = None

    def of_replica(self, number: int) -> ProblemBuilder:
        """Return the builder for the replica's trial, or this one if there are no trials."""
        if not self.architecture.trials:
            return self
        return replace(self, architecture=self.architecture.of_replica(number), tables_from=self)

    @property
    def _shared(self) -> ProblemBuilder:
        return self.tables_from or self

    @cached_property
    def problem(self) -> Problem:
        problem = Problem(
            self.exact_model,
            None,
            None,
            self._optimiser(),
            self.stopping,
            keras.config.floatx(),
            self.coefficients.tracker,
        )
        if backend.has_accelerator():
            return problem
        sampling, data = self._shared._quick_parts
        quick = self.exact_model._replace(sampling=sampling, data=data)
        trains_coefficients = self.coefficients.are_trained and self.coefficients.priors.free.any()
        expansion = None if trains_coefficients else self._expansion()
        return problem._replace(quick=quick, expansion=expansion)

    @cached_property
    def exact_model(self) -> Model:
        architecture, priors, shared = self.architecture, self.coefficients.priors, self._shared
        has_priors = priors.constraints or priors.inverse_std.any()
        return Model(
            architecture.network,
            Sampling.exact(shared._x, architecture.quadrature, shared._scaler),
            architecture.basis,
            *shared._exact_predictors,
            Combination.of(self.coefficients.matrix, self.measurements.kfactor),
            priors.penalty if has_priors else None,
            self.measurements.chi2,
            self._penalties(),
            self.measurements.validated,
        )

    def _predictor(
        self, by_theory: Sequence[Sequence[Observable]], pads: bool = False
    ) -> Predictor:
        tables = tuple(stacking.stack_tables(own, self._shared._x, pads) for own in by_theory)
        parameters = self.coefficients.theories.table_parameters if by_theory[1:] else ()
        return Predictor(tables, parameters, operations_of(by_theory[0]))

    def _of_data(self) -> list[list[Observable]]:
        return [own[: len(self.measurements.datasets)] for own in self._shared._observables]

    def _of_penalties(self) -> list[list[Observable]]:
        return [own[len(self.measurements.datasets) :] for own in self._shared._observables]

    @cached_property
    def _exact_predictors(self) -> tuple[Predictor, Predictor]:
        return self._predictor(self._of_data()), self._predictor(self._of_penalties())

    @cached_property
    def _quick_parts(self) -> tuple[Sampling, Predictor]:
        architecture, by_theory = self.architecture, self._of_data()
        inputs = (architecture.quadrature, self._scaler, architecture.typical_exponents)
        sampling = Sampling.interpolated(self._x, *inputs, approximations.QUICK_SPACING)
        if not approximations.worth_expanding(by_theory[0]):
            return sampling, self._exact_predictors[0]
        data = self.measurements
        allowed = approximations.allowed_errors(data.t0_predictions, data.uncertainties)

        def stack() -> Predictor:
            each = [self._expanded(*own, allowed) for own in enumerate(by_theory)]
            return self._predictor(each, pads=True)

        key = (self._table_inputs, self._reference(self._x), allowed, self._coordinates.ratios)
        return sampling, cached("quick", key, stack)

    def _expanded(
        self, theory: int, measured: list[Observable], allowed: np.ndarray
    ) -> list[Observable]:
        datasets = self.coefficients.theories.datasets(self.measurements.datasets, theory)
        each_allowed = np.split(allowed, np.cumsum([o.n_points for o in measured])[:-1])
        each = zip(datasets, measured, each_allowed, self._near_poles, strict=True)
        return [
            observable
            if len(near_poles)
            else approximations.expanded(
                observable, self._reference, own, self._fold_inputs(dataset)
            )
            for dataset, observable, own, near_poles in each
        ]

    def _expansion(self) -> Expansion:
        by_theory, nothing = self._of_penalties(), self._predictor([[]])
        is_curved = [bool(by_theory[1:]) or not o.is_plain or o.is_hadronic for o in by_theory[0]]
        coordinates = self._shared._coordinates
        pairs = zip(by_theory, self._of_data(), strict=True)
        curved = self._predictor(
            [[*compress(own, is_curved), *self._terms_of_ratios(data)] for own, data in pairs]
        )
        straight = self._predictor([list(compress(by_theory[0], np.logical_not(is_curved)))])
        by_row = np.repeat(is_curved, [o.n_points for o in by_theory[0]])
        rows = np.argsort(np.argsort(by_row, kind="stable"))
        architecture, shared = self.architecture, self._shared
        spline = Spline.through(shared._x, architecture.quadrature, approximations.LOCAL_SPACING)
        sampling = Sampling.at_knots(spline, shared._scaler, architecture.typical_exponents)
        without_tables = self.exact_model._replace(
            sampling=sampling, data=nothing, constrained=nothing
        )
        shapes = linalg.block_diag(*spline.on_grid(architecture.leading_exponents))
        visible, linear = coordinates.of_pdf @ shapes, straight(shapes)(None)
        local = LocalModel(without_tables, visible.T.copy(), linear.T.copy(), rows, shared._bending)
        return Expansion(local, coordinates, curved, shapes)

    def _terms_of_ratios(self, measured: list[Observable]) -> list[Observable]:
        """Return the numerators of the ratios that can come near a pole, then the denominators."""
        pairs = list(zip(measured, self._near_poles, strict=True))
        terms = (NUMERATOR, DENOMINATOR)
        return [o.term_at(term, points) for term in terms for o, points in pairs if len(points)]

    @cached_property
    def _near_poles(self) -> list[np.ndarray]:
        """Those points of each dataset, by their places in it."""
        places, ratios = self.measurements.dataset_places, self._shared._coordinates.ratios
        datasets = range(len(self.measurements.datasets))
        return [ratios[places[ratios] == n] - np.searchsorted(places, n) for n in datasets]

    @cached_property
    def _coordinates(self) -> Coordinates:
        inputs = (self._reference(self._x), self.measurements.whole_split, self.coefficients.origin)
        # The network plays no part, so the model of any trial serves.
        return cached(
            "coordinates",
            (self._table_inputs, self.measurements.chi2, inputs),
            lambda: visible_coordinates(self.of_replica(1).exact_model, self._x, *inputs),
        )

    @cached_property
    def _bending(self) -> Bending | None:
        if not len(self._coordinates.ratios):
            return None
        inputs = (self._coordinates, self.coefficients.origin)

        def compute() -> Bending:
            terms = self._predictor(list(map(self._terms_of_ratios, self._of_data())))
            return second_order(terms, *inputs)

        return cached("bending", (self._table_inputs, inputs), compute)

    @cached_property
    def _table_inputs(self) -> tuple:
        tables = [[self._fold_inputs(d) for d in own] for own in self._datasets_by_theory]
        return tables, self.coefficients.theories.table_parameters

    def _reference(self, x: np.ndarray) -> np.ndarray:
        """The t0 PDF, (flavour, x)."""
        q0 = self.coefficients.theories.specs[0].get_description()["Q0"]
        values = evolution.central_grid_values(self.coefficients.t0_set, FK_FLAVOURS, x, [q0])
        return np.linalg.pinv(self.architecture.to_fk) @ values[0, :, :, 0]

    def _fold_inputs(self, dataset: DataSetSpec) -> tuple:
        return tables_digest(dataset), self.architecture.to_fk, keras.config.floatx()

    def replicas(self, draws: Draws, split: Split) -> tuple[np.ndarray, Replicas]:
        """The first weights of these replicas, and their constant inputs."""
        coefficients, architecture = self.coefficients, self.architecture
        starts = coefficients.starts(draws, split)
        network_weights = architecture.initial_weights(draws.numbers)
        ranges = np.where(
            architecture.trained_exponents[..., None],
            architecture.exponent_ranges,
            [-np.inf, np.inf],
        )
        free = np.tile([-np.inf, np.inf], (sum(architecture.network.layer_sizes), 1))
        network_limits = np.vstack([free, ranges.reshape(-1, 2)]).T[:, None].repeat(len(starts), 1)
        own_limits = weight_limits(coefficients.matrix, coefficients.priors, starts)
        low, high = np.concatenate([network_limits, own_limits], axis=2)
        return np.hstack([network_weights, np.zeros_like(starts)]), Replicas(
            self.measurements.in_chi2_units(draws.data),
            split,
            np.maximum(draws.masks.sum(axis=2), 1.0),
            starts,
            coefficients.prior_centres(draws),
            (low, high),
        )

    def pdf_values(self, weights: np.ndarray) -> PDFValues:
        return self.in_fk_basis(self.normalised(weights))

    def in_fk_basis(self, pdf: Normalised) -> PDFValues:
        return lambda x: pdf(x).T @ self.architecture.to_fk.T

    def on_grid(self, pdf: Normalised) -> np.ndarray:
        """Return the PDF vector that the tables take."""
        return np.concatenate(pdf(self._shared._x))

    def normalised(self, weights: np.ndarray) -> Normalised:
        architecture, scaler = self.architecture, self._shared._scaler
        sampling = Sampling.exact(np.zeros(0), architecture.quadrature, scaler)
        _, integrals = sampling(architecture.network(weights, sampling.nodes), np)

        def at(x: np.ndarray) -> np.ndarray:
            values = architecture.network(weights, Nodes.at(x, scaler))
            return architecture.basis(values, integrals, np)

        return at

    @cached_property
    def _observables(self) -> list[list[Observable]]:
        """For each theory: the datasets, then the penalty sets."""
        return [list(map(self._observable, own)) for own in self._datasets_by_theory]

    @cached_property
    def _datasets_by_theory(self) -> list[list[DataSetSpec]]:
        theories = self.coefficients.theories
        datasets = [*self.measurements.datasets, *self.positivity, *self.integrability]
        return [theories.datasets(datasets, theory) for theory in range(len(theories.specs))]

    def _observable(self, dataset: DataSetSpec) -> Observable:
        to_fk, dtype = self.architecture.to_fk, keras.config.floatx()

        def fold() -> tuple[folding.Folded, ...]:
            tables = dataset_tables(dataset)
            return tuple(folding.fold(t.xgrid, t.channels, t.values, to_fk, dtype) for t in tables)

        inputs = self._fold_inputs(dataset)
        return Observable(cached("folded", inputs, fold), dataset.op, dataset.fixed_predictions)

    @cached_property
    def _x(self) -> np.ndarray:
        return stacking.common_grid(o for observables in self._observables for o in observables)

    @cached_property
    def _scaler(self) -> Scaler | None:
        if not self.architecture.scales_features:
            return None
        # The scaler follows the density of n3fit's inputs, which count a shared grid only once.
        observables, inputs = iter(self._observables[0]), []
        sizes = [len(group.data.datasets) for group in self.measurements.groups]
        for size in sizes + [1] * (len(self.positivity) + len(self.integrability)):
            datasets = [next(observables) for _ in range(size)]
            grids = [g for d in datasets for g in _once_if_equal([t.xgrid for t in d.operands])]
            inputs += [grid[None] for grid in _once_if_equal(grids)]
        return generate_scaler(inputs, self.architecture.parameters["feature_scaling_points"])

    @cached_property
    def stopping(self) -> Stopping:
        given = self.architecture.parameters
        epochs = int(given["epochs"])
        return Stopping(
            epochs if epochs < PERIOD else epochs // PERIOD * PERIOD,
            int(epochs * given["stopping_patience"]),
            float(given.get("stopping_delta", 0.0)),
            float(given.get("threshold_chi2", 10.0)),
            float(given.get("positivity", {}).get("threshold", 1e-6)),
            self.coefficients.first_epoch(self.architecture),
        )

    def _penalties(self) -> Penalties:
        periods = self.stopping.epochs // PERIOD
        multipliers = [np.zeros((0, periods + 1))]
        for kind, sets in (("positivity", self.positivity), ("integrability", self.integrability)):
            given = self.architecture.parameters.get(kind, {})
            for dataset in sets:
                schedule = _schedule(
                    given.get("initial"), given.get("multiplier"), dataset.maxlambda, periods
                )
                multipliers.append(np.tile(schedule, (len(kept_points(dataset)), 1)))
        sizes = [len(kept_points(dataset)) for dataset in self.positivity]
        return Penalties(np.eye(len(sizes)).repeat(sizes, axis=1), np.vstack(multipliers).T)

    def _optimiser(self) -> Optimiser:
        given, network = self.architecture.parameters["optimizer"], self.architecture.network
        exponents = self.architecture.trained_exponents.ravel()
        sizes = [*network.tensor_sizes, len(self.coefficients)]
        trained = np.array(
            [*[True] * len(network.layer_sizes), *exponents, self.coefficients.are_trained]
        )
        is_exponent = np.pad(exponents, (sum(network.layer_sizes), len(self.coefficients)))
        return Optimiser(
            given["optimizer_name"],
            learning_rate(given),
            float(given.get("clipnorm") or 1.0),
            step_constants(self.stopping.epochs + 1),
            np.eye(len(sizes)).repeat(sizes, axis=0)[:, trained],
            is_exponent if exponents.any() else None,
        )


def learning_rate(optimizer: dict) -> float:
    """The runcard's, else n3fit's default, else Keras's."""
    defaults = MetaModel.accepted_optimizers[optimizer["optimizer_name"]][1]
    return float(({"learning_rate": 1e-3} | defaults | optimizer)["learning_rate"])


def _schedule(initial: float | None, factor: float | None, last: float, periods: int) -> np.ndarray:
    """A Lagrange multiplier in each period."""
    if factor is None:
        initial = initial or 1.0
        factor = (last / initial) ** (1 / max(periods, 1))
    elif initial is None:
        initial = last / factor**periods
    return initial * float(factor) ** np.arange(periods + 1)


def _once_if_equal(grids: list[np.ndarray]) -> list[np.ndarray]:
    return grids[:1] if all(np.array_equal(grid, grids[0]) for grid in grids) else grids
