"""From the host's providers to the typed inputs that every engine starts from.

reportengine resolves a provider's whole tree of needs again for each one that takes it, so the data
enter through one chain alone.
"""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from reportengine import collect
from validphys.core import PDF, DataGroupSpec, TheoryIDSpec

from n3fit_simu.fitting.problem import ProblemBuilder
from n3fit_simu.fitting.replicas import BatchedFit
from n3fit_simu.fitting.writer import Writer, WriterMaker
from n3fit_simu.model.architecture import Architecture
from n3fit_simu.model.coefficients import Coefficients
from n3fit_simu.model.eigenmodes import Eigenmodes
from n3fit_simu.model.measurements import MAX_TRIES, Group, Measurements, SamplingRules
from n3fit_simu.model.trained_coefficients import TrainedCoefficients
from validphys_simu.data.fit_theories import Theories
from validphys_simu.inference import blinding
from validphys_simu.inference.blocks import as_sparse
from validphys_simu.inference.priors import Priors
from validphys_simu.io.errors import InputError, MissingResource
from validphys_simu.polynomial import Polynomial
from validphys_simu.runcard import FitCard
from validphys_simu.runcard.rules import Place
from validphys_simu.runcard.trials import read_trials


def simu_group(
    data: DataGroupSpec,
    dataset_inputs_loaded_cd_with_cuts: list,
    dataset_inputs_sampling_covmat: object,
    dataset_inputs_unblinded_covmat: object,
    dataset_inputs_t0_predictions: list,
    data_kfactor: Polynomial,
    simu_parameters: tuple | None,
) -> Group:
    unblinded, t0 = dataset_inputs_unblinded_covmat, dataset_inputs_t0_predictions
    blinded = blinding.blinded_covmat(unblinded, t0, data_kfactor, simu_parameters)
    fitting = sampling = as_sparse(blinded)
    if dataset_inputs_sampling_covmat is not blinded:
        sampling = as_sparse(dataset_inputs_sampling_covmat)
    return Group(
        data,
        dataset_inputs_loaded_cd_with_cuts,
        fitting,
        sampling,
        np.sqrt(np.diag(np.asarray(unblinded))),
        np.concatenate(t0),
        data_kfactor,
    )


simu_groups = collect("simu_group", ("group_dataset_inputs_by_metadata",))


def simu_sampling_rules(
    trvlseed: int,
    genrep: bool,
    sep_mult: bool,
    simu_card: FitCard,
    mcseed: int | None = None,
    same_trvl_per_replica: bool = False,
    resample_negative_pseudodata: bool = False,
    diagonal_frac: float | int = 0.75,
    threshold: float | int | None = None,
    max_tries: int = MAX_TRIES,
) -> SamplingRules:
    solved = simu_card.parameters if simu_card.simu_solver == "exact" else ()
    return SamplingRules(
        mcseed if genrep else None,
        trvlseed,
        same_trvl_per_replica,
        sep_mult,
        resample_negative_pseudodata,
        diagonal_frac,
        threshold or 0.0,
        max_tries,
        frozenset(place for place, p in enumerate(solved) if p.fixed is None or p.blind),
    )


def simu_measurements(
    simu_groups: list,
    simu_sampling_rules: SamplingRules,
    fitting_covmat_name: Path,
    diagonal_basis: bool = True,
) -> Measurements:
    if diagonal_basis and len(simu_groups) > 1:
        raise InputError(
            "'diagonal_basis' treats all data as one group. Remove 'metadata_group' and "
            "'data_grouping' from the runcard, or set 'diagonal_basis: false'."
        )
    eigenmodes = Eigenmodes.load(fitting_covmat_name) if diagonal_basis else None
    groups = [group for group in simu_groups if len(group.uncertainties)]
    return Measurements(groups, simu_sampling_rules, eigenmodes)


def simu_coefficients(
    simu_measurements: Measurements,
    simu_card: FitCard,
    simu_constraints: tuple,
    simu_theories: Theories,
    t0set: PDF,
    analytic_initialisation_pdf: PDF | None = None,
) -> Coefficients:
    card = simu_card
    shared = (simu_measurements, Priors(card.parameters, simu_constraints), simu_theories, t0set)
    if card.simu_solver == "exact":
        return Coefficients(*shared)
    return TrainedCoefficients(
        *shared,
        analytic_initialisation_pdf,
        card.analytic_check or card.automatic_scale_choice,
        card.automatic_scale_choice,
        card.bsm_initialisation_seed,
    )


def simu_trials(simu_card: FitCard) -> tuple:
    if not simu_card.trial_specs:
        return ()
    place = Place()
    trials = read_trials(simu_card.trial_specs, simu_card.network, len(simu_card.basis), place)
    place.raise_problems(simu_card)
    if place.missing:
        raise MissingResource(f"{simu_card}: {place.missing[0]}")
    return trials


def simu_architecture(
    parameters: dict,
    basis: list,
    fitbasis: str,
    nnseed: int,
    load_weights_dict: dict | None,
    simu_trials: tuple,
    sum_rules: object = True,
    load: str | None = None,
) -> Architecture:
    return Architecture(
        parameters, basis, fitbasis, sum_rules, nnseed, load, load_weights_dict, simu_trials
    )


def simu_writer(
    output_path: Path,
    theoryid: TheoryIDSpec,
    simu_parameters: tuple | None,
    savepseudodata: bool = True,
    closuretest: dict | None = None,
    save: str | None = None,
) -> WriterMaker:
    namespace = "datacuts_theory_" + "closuretest_" * (closuretest is not None) + "fitting"
    return functools.partial(
        Writer,
        output_path,
        theoryid.get_description(),
        [parameter.name for parameter in simu_parameters or ()],
        namespace if savepseudodata else None,
        save,
        copies_grids=not any(parameter.theories for parameter in simu_parameters or ()),
    )


def simu_builder(
    n3fit_checks_action: None,
    simu_coefficients: Coefficients,
    simu_architecture: Architecture,
    posdatasets: Sequence | None = None,
    integdatasets: Sequence | None = None,
) -> ProblemBuilder:
    penalty_sets = (posdatasets or [], integdatasets or [])
    measurements = simu_coefficients.measurements
    return ProblemBuilder(measurements, simu_coefficients, simu_architecture, *penalty_sets)


def simu_batched_fit(
    simu_builder: ProblemBuilder,
    simu_writer: WriterMaker,
    simu_card: FitCard,
    frozen_pdf: PDF | None = None,
) -> BatchedFit:
    return BatchedFit(simu_card, simu_builder, simu_writer(simu_builder.measurements), frozen_pdf)
