"""A fit's coefficients as a report shows them: labelled, and in readable units."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from validphys_simu.actions.output.markup import figure_label, figure_text, times_factor
from validphys_simu.inference.bounds import INDIVIDUAL
from validphys_simu.inference.summary import power_of_ten
from validphys_simu.io.errors import InputError, SimuError
from validphys_simu.parameters import Parameter
from validphys_simu.results.stored_fit import StoredFit

SOURCES = {
    "replicas": "replicas",
    "posterior": "Bayesian posterior",
    "exact": "Gaussian posterior",
    INDIVIDUAL: "one at a time",
}


@dataclass(frozen=True, eq=False)
class ShownFit:
    label: str
    stored: StoredFit
    parameters: dict[str, Parameter]  # the fit's, with the report's `latex` and `plot_scale`

    @cached_property
    def bounds(self) -> pd.DataFrame:
        return self.stored.bounds.set_index("parameter")

    @property
    def method(self) -> str:
        return self.stored.method

    @property
    def samples(self) -> pd.DataFrame:
        """What the bounds come from, as (sample, parameter)."""
        if self.method == INDIVIDUAL:
            raise InputError(
                f"{self.stored.folder} bounds one parameter at a time, so it has no samples to"
                " show. Remove this action, or fit the parameters together."
            )
        if (samples := self.stored.samples) is None:
            raise SimuError(
                f"{self.stored.folder} has no posterior to show. "
                f"{' '.join(self.stored.posterior_problems)} Go on with `simufit run`."
            )
        return samples

    @cached_property
    def free(self) -> list[str]:
        return [name for name, parameter in self.parameters.items() if parameter.fixed is None]

    @property
    def legend(self) -> str:
        """The label for a figure, saying what the bounds come from."""
        return f"{figure_label(self.label)} ({SOURCES[self.method]})"

    def is_unconstrained(self, name: str) -> bool:
        return name in self.parameters and math.isnan(self.bounds.at[name, "mean"])


@dataclass(frozen=True)
class Axis:
    """How one parameter is drawn: its values are multiplied by `factor`."""

    parameter: Parameter
    factor: float = 1.0

    @property
    def name(self) -> str:
        return self.parameter.name

    @property
    def label(self) -> str:
        latex = self.parameter.latex
        return (figure_label(latex) if latex else figure_text(self.name)) + times_factor(
            self.factor
        )


def scaled_axis(parameter: Parameter, values: np.ndarray) -> Axis:
    """With the parameter's `plot_scale`, or else the power of ten that suits `values`."""
    automatic = 10.0 ** -power_of_ten([np.abs(values).max(initial=0)])
    return Axis(parameter, automatic if parameter.plot_scale == 1 else parameter.plot_scale)


def free_parameters(fits: Iterable[ShownFit]) -> dict[str, Parameter]:
    """The parameters that any of the fits left free, matched by name; the first fit labels them."""
    union: dict[str, Parameter] = {}
    for fit in fits:
        union |= {name: fit.parameters[name] for name in fit.free if name not in union}
    return union


def sample_axes(fits: Sequence[ShownFit]) -> dict[str, Axis]:
    """An axis that suits the samples of all the fits, for each free parameter."""
    return {
        name: scaled_axis(
            parameter, np.concatenate([fit.samples[name] for fit in fits if name in fit.free])
        )
        for name, parameter in free_parameters(fits).items()
    }


def file_suffix(place: int, *names: str) -> str:
    """The end of a figure's file name. Names alone can clash, once reduced to letters."""
    return "_".join([str(place), *(name[:40] for name in names)])
