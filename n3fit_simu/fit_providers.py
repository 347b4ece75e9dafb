"""From the host's providers to the typed inputs that every engine starts from."""

from pathlib import Path

import numpy as np
from reportengine import collect
from validphys.core import PDF, DataGroupSpec, TheoryIDSpec
from validphys.covmats_utils import construct_covmat

from n3fit_simu.architecture import Architecture
from n3fit_simu.coefficients import Coefficients
from n3fit_simu.eigenmodes import Eigenmodes
from n3fit_simu.measurements import MAX_TRIES, Group, Measurements, SamplingRules
from n3fit_simu.theories import Theories
from n3fit_simu.trained_coefficients import TrainedCoefficients
from n3fit_simu.writer import Writer
from validphys_simu.errors import InputError, MissingResource
from validphys_simu.inference.priors import Priors
from validphys_simu.polynomial import Polynomial
from validphys_simu.runcard import DEFAULT_SOLVER
from validphys_simu.runcard.rules import Place
from validphys_simu.trials import read_trials


def simu_group(
    data: DataGroupSpec,
    dataset_inputs_loaded_cd_with_cuts: list,
    dataset_inputs_fitting_covmat: object,
    dataset_inputs_sampling_covmat: object,
    dataset_inputs_unblinded_covmat: object,
    dataset_inputs_t0_predictions: list,
    data_kfactor: Polynomial,
) -> Group:
    uncorrelated = []
    loaded = dataset_inputs_loaded_cd_with_cuts
    for dataset, cd, t0 in zip(data.datasets, loaded, dataset_inputs_t0_predictions, strict=True):
        errors = cd.systematic_errors(t0)
        errors = errors.loc[:, errors.columns.isin(("UNCORR", "THEORYUNCORR"))]
        variance = np.diag(construct_covmat(cd.stat_errors.to_numpy(), errors))
        uncorrelated.append(variance / dataset.weight)
    return Group(
        data,
        loaded,
        np.asarray(dataset_inputs_fitting_covmat),
        np.asarray(dataset_inputs_sampling_covmat),
        np.sqrt(np.diag(np.asarray(dataset_inputs_unblinded_covmat))),
        np.concatenate(uncorrelated),
        np.concatenate(dataset_inputs_t0_predictions),
        data_kfactor,
    )


simu_groups = collect("simu_group", ("group_dataset_inputs_by_metadata",))


def simu_sampling_rules(
    trvlseed: int,
    genrep: bool,
    sep_mult: bool,
    simu_parameters: tuple | None,
    simu_solver: str = DEFAULT_SOLVER,
    mcseed: int | None = None,
    same_trvl_per_replica: bool = False,
    resample_negative_pseudodata: bool = False,
    diagonal_frac: float | int = 0.75,
    threshold: float | int | None = None,
    max_tries: int = MAX_TRIES,
) -> SamplingRules:
    if genrep and mcseed is None:
        raise InputError("'genrep: true' needs the key 'mcseed'. Add it to the runcard.")
    solved = simu_parameters if simu_solver == "exact" and simu_parameters else ()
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
    groups = [group for group in simu_groups if len(group.covariance)]
    return Measurements(groups, simu_sampling_rules, eigenmodes)


def simu_coefficients(
    simu_measurements: Measurements,
    simu_parameters: tuple | None,
    simu_constraints: tuple,
    simu_theories: Theories,
    t0set: PDF,
    simu_solver: str = DEFAULT_SOLVER,
    analytic_initialisation_pdf: PDF | None = None,
    analytic_check: bool = False,
    automatic_scale_choice: bool = False,
    bsm_initialisation_seed: int = 0,
) -> Coefficients:
    shared = (
        simu_measurements,
        Priors(simu_parameters or (), simu_constraints),
        simu_theories,
        t0set,
    )
    if simu_solver == "exact":
        return Coefficients(*shared)
    return TrainedCoefficients(
        *shared,
        analytic_initialisation_pdf,
        analytic_check or automatic_scale_choice,
        automatic_scale_choice,
        bsm_initialisation_seed,
    )


def simu_trials(
    parameters: dict, basis: list, output_path: Path, trial_specs: dict | None = None
) -> tuple:
    if not trial_specs:
        return ()
    place, card = Place(), output_path / "filter.yml"
    trials = read_trials(trial_specs, parameters, len(basis), place)
    place.raise_problems(card)
    if place.missing:
        raise MissingResource(f"{card}: {place.missing[0]}")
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
    simu_measurements: Measurements,
    simu_parameters: tuple | None,
    savepseudodata: bool = True,
    closuretest: dict | None = None,
    save: str | None = None,
) -> Writer:
    namespace = "datacuts_theory_" + "closuretest_" * (closuretest is not None) + "fitting"
    return Writer(
        output_path,
        theoryid.get_description(),
        simu_measurements,
        [parameter.name for parameter in simu_parameters or ()],
        namespace if savepseudodata else None,
        save,
        copies_grids=not any(parameter.theories for parameter in simu_parameters or ()),
    )
