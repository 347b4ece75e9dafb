"""The coefficients of fits, and the parameters of a report card."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

import pandas as pd
from reportengine import collect
from validphys.core import FitSpec

from validphys_simu.actions.output.parameters import ShownFit
from validphys_simu.actions.output.tables import text_table
from validphys_simu.fits import StoredFit
from validphys_simu.parameters import Parameter
from validphys_simu.runcard import log_once, parameter_keys


def declared_parameters(
    simu_parameters: Sequence | None = None, bsm_plot_settings: object = None
) -> tuple:
    """The card's `simu_parameters` as Parameters. Stock validphys leaves them unparsed."""
    if bsm_plot_settings is not None:
        log_once("bsm_plot_settings has no effect. Set latex and plot_scale in simu_parameters.")
    if all(isinstance(entry, Parameter) for entry in simu_parameters or ()):
        return tuple(simu_parameters or ())
    return parameter_keys.build_parameters(simu_parameters)


def fit_coefficients(fit: FitSpec, declared_parameters: tuple) -> ShownFit:
    """A fit's coefficients. The card's `latex` and `plot_scale` go before the fit's own."""
    stored = StoredFit(fit.path)
    parameters = {parameter.name: parameter for parameter in stored.parameters}
    for declared in declared_parameters:
        if own := parameters.get(declared.name):
            parameters[own.name] = dataclasses.replace(
                own,
                latex=declared.latex or own.latex,
                plot_scale=own.plot_scale if declared.plot_scale == 1 else declared.plot_scale,
            )
    return ShownFit(fit.label, stored, parameters)


each_fit_coefficients = collect("fit_coefficients", ("fits",))


def fits_coefficients(each_fit_coefficients: list) -> list:
    """The coefficients of each of `fits`, numbered where labels repeat."""
    uses = Counter(fit.label for fit in each_fit_coefficients)
    return [
        dataclasses.replace(fit, label=f"{fit.label} #{place}") if uses[fit.label] > 1 else fit
        for place, fit in enumerate(each_fit_coefficients, 1)
    ]


@text_table
def read_bsm_facs(fit_coefficients: ShownFit) -> pd.DataFrame:
    """Replica × parameter. Row k belongs to member k of the fit's PDF."""
    return fit_coefficients.stored.replicas.copy()


def n_simu_parameters(declared_parameters: tuple) -> int:
    """How many `simu_parameters` there are."""
    return len(declared_parameters)


def simu_parameters_names(declared_parameters: tuple) -> list:
    """The `name` of each parameter."""
    return [parameter.name for parameter in declared_parameters]


def simu_parameters_scales(declared_parameters: tuple) -> list:
    """The `scale` of each parameter; None where the fit derives it."""
    return [parameter.scale for parameter in declared_parameters]


def simu_parameters_linear_combinations(declared_parameters: tuple) -> list:
    """Operator → weight, for each parameter."""
    return [dict(parameter.linear_combination) for parameter in declared_parameters]


def bsm_names_to_latex(declared_parameters: tuple) -> dict:
    """Name → `latex`, which defaults to the name."""
    return {parameter.name: parameter.latex or parameter.name for parameter in declared_parameters}


def bsm_names_to_plot_scales(declared_parameters: tuple) -> dict:
    """Name → `plot_scale`, which defaults to 1."""
    return {parameter.name: parameter.plot_scale for parameter in declared_parameters}
