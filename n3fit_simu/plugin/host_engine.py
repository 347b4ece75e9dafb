"""The combination layer inside n3fit's own trainer, whose private parts no other module uses."""

import dataclasses
import functools
import time
from collections.abc import Sequence
from typing import Any

import n3fit.checks
import numpy as np
from n3fit.backends import MetaLayer, callbacks
from n3fit.model_trainer import ModelTrainer
from n3fit.stopping import POS_OK, Stopping
from n3fit.vpinterface import N3PDF
from validphys.core import TheoryIDSpec

from n3fit_simu.batched.combination import Combination
from n3fit_simu.fitting.writer import NEVER_ACCEPTED, FittedBatch, FittedReplica, WriterMaker
from n3fit_simu.model.architecture import UNIFORM_BOUNDS, Architecture
from n3fit_simu.model.coefficients import Coefficients, Outcome
from n3fit_simu.model.measurements import Draws
from n3fit_simu.plugin.combination_layer import CombinationLayer
from n3fit_simu.plugin.host_losses import blinded_dictionaries
from validphys_simu.io import layout
from validphys_simu.io.layout import unfinished
from validphys_simu.results.provenance import record_engine


class _BestCoefficients(callbacks.CallbackStep):
    """Keeps each replica's weights from its best epoch, as `Stopping` does for the PDF alone."""

    def __init__(self, layer: CombinationLayer, stopping: Stopping):
        super().__init__()
        self._layer, self._stopping = layer, stopping
        self._epoch, self._latest = -1, self._read()
        self._best: dict[int, np.ndarray] = {}

    def _read(self) -> list[np.ndarray]:
        return [weight.numpy() for weight in self._layer.replica_weights]

    def _keep_if_best(self) -> None:
        for replica, best_epoch in enumerate(self._stopping.e_best_chi2):
            if best_epoch == self._epoch:
                self._best[replica] = self._latest[replica]

    def on_step_end(self, epoch: int, logs: object = None) -> None:
        # This runs before the host's callback, so the verdict at hand is on the epoch before.
        self._keep_if_best()
        self._epoch, self._latest = epoch, self._read()

    def restore(self) -> None:
        self._keep_if_best()
        for replica, weights in self._best.items():
            self._layer.replica_weights[replica].assign(weights)


class _Wait(callbacks.CallbackStep):
    """Keeps `Stopping` from accepting any epoch before the first that may count."""

    def __init__(self, stopping: Stopping, first_epoch: int):
        super().__init__()
        self._stopping, self._first_epoch = stopping, first_epoch
        self._threshold = stopping._threshold_chi2

    def on_step_end(self, epoch: int, logs: object = None) -> None:
        self._stopping._threshold_chi2 = self._threshold if epoch >= self._first_epoch else -np.inf


class CombinedTrainer(ModelTrainer):
    def __init__(
        self,
        architecture: Architecture,
        combination: Combination,
        starts: np.ndarray,
        first_epoch: int,
        **host: Any,
    ):
        super().__init__(**host)
        self._architecture, self._combination, self._starts = architecture, combination, starts
        self._first_epoch = first_epoch
        self.layer: CombinationLayer | None = None

    def coefficients(self) -> np.ndarray:
        if self.layer is None:
            return self._starts
        weights = np.array([weight.numpy() for weight in self.layer.replica_weights], float)
        return self._combination.coefficients(weights, self._starts)

    def _generate_observables(self, *arguments: Any) -> None:
        super()._generate_observables(*arguments)
        if not self._combination.shift.n_points:
            return
        layer = self.layer = CombinationLayer(self._combination, self._starts)

        def combined(observable: Any, first_point: int, pdf: Any) -> Any:
            return layer(observable(pdf), first_point=first_point)

        first_point = 0
        for group, wrapper in enumerate(list(self.experimental["output"])):
            observables = []
            for observable in wrapper.observables:
                observables.append(functools.partial(combined, observable, first_point))
                first_point += observable.output_dim
            for outputs in (self.training, self.validation, self.experimental):
                outputs["output"][group] = dataclasses.replace(
                    outputs["output"][group], observables=observables
                )

    def _model_generation(self, xinput: Any, pdf_model: Any, *arguments: Any) -> dict:
        # The host would load every replica's file into the first slot.
        files = self._architecture.files
        for slot, replica in enumerate(self.replicas):
            if path := self._architecture.weight_file(replica):
                files.assign(pdf_model, files.read(path), slot)
        return super()._model_generation(xinput, pdf_model, *arguments)

    def _train_and_fit(self, training_model: Any, stopping: Stopping, epochs: int = 100) -> None:
        if self.layer is None:
            return super()._train_and_fit(training_model, stopping, epochs)
        best = _BestCoefficients(self.layer, stopping)
        self.callbacks += [best, _Wait(stopping, self._first_epoch)]
        super()._train_and_fit(training_model, stopping, epochs)
        best.restore()


@dataclasses.dataclass(frozen=True)
class HostFit:
    coefficients: Coefficients
    architecture: Architecture
    replica_inputs: dict[int, tuple[list, int]]  # the host's dictionaries and seed
    options: dict[str, Any]  # of ModelTrainer

    def batches(self, numbers: Sequence[int], parallel: bool) -> list[list[int]]:
        """Return the replicas that train together: n3fit has one optimiser for all of them."""
        batches = []
        for group in self.architecture.groups(numbers):
            is_dense = self.architecture.of_replica(group[0]).parameters["layer_type"] == "dense"
            batches += [group] if parallel and is_dense else [[number] for number in group]
        return batches

    def trainer(self, draws: Draws) -> CombinedTrainer:
        """Return the trainer for one of `batches`."""
        architecture = self.architecture.of_replica(draws.numbers[0])
        coefficients, measurements = self.coefficients, self.coefficients.measurements
        dictionaries, seeds = zip(*(self.replica_inputs[n] for n in draws.numbers), strict=True)
        matrix = coefficients.matrix
        if coefficients.are_trained or not measurements.rules.unsplit_parameters:
            starts = coefficients.starts(draws, measurements.split(draws))
        else:
            # The layer holds a first estimate, so that blinding has only the rest to hide.
            matrix, starts = 0 * matrix, coefficients.t0_optima(draws.data)
            dictionaries = tuple(blinded_dictionaries(dictionaries, coefficients, draws))
        return CombinedTrainer(
            architecture,
            Combination.of(matrix, measurements.kfactor),
            starts,
            coefficients.first_epoch(architecture),
            exp_info=dictionaries,
            nnseeds=seeds,
            replicas=tuple(draws.numbers),
            **self.options,
        )

    def results(self, trainer: CombinedTrainer, draws: Draws) -> FittedBatch:
        began, architecture = time.monotonic(), self.architecture.of_replica(draws.numbers[0])
        trainer.set_hyperopt(False)
        trainer.print_summary = False
        # An earlier batch has left the bounds of its last exponent in the host's initialiser.
        MetaLayer.select_initializer("random_uniform", **UNIFORM_BOUNDS)
        result = trainer.hyperparametrizable(architecture.parameters)
        stopping, models = result["stopping_object"], result["pdf_model"].split_replicas()
        chi2 = np.column_stack(trainer.evaluate(stopping)).astype(float)
        pdf = N3PDF(models, fit_basis=self.architecture.flavours, name=f"n3fit {began}")
        outcomes = [Outcome(values, None, {}) for values in trainer.coefficients()]
        if self.coefficients:
            outcomes, chi2_after_solving = self._finish(trainer.coefficients(), pdf, draws)
            chi2 = chi2 if self.coefficients.are_trained else chi2_after_solving
        replicas = [
            FittedReplica(
                outcomes[slot].values,
                chi2[slot],
                outcomes[slot].veto if status == POS_OK else NEVER_ACCEPTED,
                best_epoch=int(stopping.e_best_chi2[slot]),
                stop_epoch=stopping.stop_epoch,
                preprocessing=pdf.get_preprocessing_factors(slot + 1),
                log=stopping.chi2exps_json(slot),
                save_weights=models[slot].save_weights,
                hyperparameters=architecture.hyperparameters,
                notes=outcomes[slot].notes,
            )
            for slot, status in enumerate(stopping.positivity_statuses)
        ]
        at = functools.partial(pdf, flavours="n3fit")
        return FittedBatch(
            "host", draws, lambda x: at(x).astype(float), replicas, time.monotonic() - began
        )

    def _finish(
        self, values: np.ndarray, pdf: N3PDF, draws: Draws
    ) -> tuple[list[Outcome], np.ndarray]:
        if bound := self.options["boundary_condition"]:
            pdf.register_boundary(bound["unpolarized_bc"])
        coefficients, measurements = self.coefficients, self.coefficients.measurements
        sm = coefficients.theories.predictions(measurements.datasets, pdf)
        split = measurements.split(draws)
        outcomes = coefficients.after_training(values, sm, draws, split, step=0.0)
        predictions = coefficients.predictions(sm, outcomes)
        return outcomes, measurements.chi2_per_point(predictions, draws, split)


@n3fit.checks.check_photonQED_exists
@n3fit.checks.check_polarized_configs
def simu_host_fit(
    *,
    n3fit_checks_action: None,
    simu_coefficients: Coefficients,
    simu_architecture: Architecture,
    experiments_data: list,
    replicas_nnseed_fitting_data_dict: list,
    posdatasets_fitting_pos_dict: list | None,
    integdatasets_fitting_integ_dict: list | None,
    theoryid: TheoryIDSpec,
    fitbasis: str,
    fiatlux: dict | None,
    positivity_bound: dict | None,
    debug: bool = False,
    maxcores: int | None = None,
) -> HostFit:
    options = {
        "experiments_data": experiments_data,
        "pos_info": posdatasets_fitting_pos_dict,
        "integ_info": integdatasets_fitting_integ_dict,
        "flavinfo": simu_architecture.flavours,
        "fitbasis": fitbasis,
        "sum_rules": simu_architecture.sum_rules,
        "boundary_condition": positivity_bound,
        "theoryid": theoryid,
        "lux_params": fiatlux,
        "debug": debug,
        "max_cores": maxcores,
    }
    inputs = {number: rest for number, *rest in replicas_nnseed_fitting_data_dict}
    return HostFit(simu_coefficients, simu_architecture, inputs, options)


def performfit(
    simu_host_fit: HostFit,
    simu_writer: WriterMaker,
    replicas: Sequence,
    parallel_models: bool = True,
    tensorboard: dict | None = None,
) -> None:
    """Fit and write the replicas that the folder does not yet have."""
    writer = simu_writer(simu_host_fit.coefficients.measurements)
    folder = writer.fit_folder
    record_engine(folder, "host")
    simu_host_fit.coefficients.record_directions(folder)
    missing = unfinished(folder, replicas)
    simu_host_fit.architecture.require_weights(missing)
    for numbers in simu_host_fit.batches(missing, parallel_models):
        draws = writer.measurements.draw(numbers)
        trainer = simu_host_fit.trainer(draws)
        if tensorboard is not None:
            trainer.enable_tensorboard(
                folder / layout.FITTED / f"tboard_{numbers[0]}", **tensorboard
            )
        writer.write(simu_host_fit.results(trainer, draws))
