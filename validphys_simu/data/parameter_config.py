"""The runcard keys and production rules that the plugin adds to the host's Config classes."""

from collections.abc import Mapping
from typing import Any

from reportengine.configparser import ConfigMetaClass, element_of
from validphys.core import DataGroupSpec

from validphys_simu.data.catalogue import require_one_meaning
from validphys_simu.data.dataset_config import DataConfigMixin
from validphys_simu.data.loader import FolderFit
from validphys_simu.data.specs import SimuDataSet, SimuDataSetInput
from validphys_simu.io import internals
from validphys_simu.parameters import Constraint, Parameter
from validphys_simu.polynomial import Polynomial
from validphys_simu.runcard import FitCard, model_keys, parameter_keys, rules, schema
from validphys_simu.runcard.rules import checked
from validphys_simu.runcard.translation import rename_dataset

Parameters = tuple[Parameter, ...] | None
Matching = tuple[Mapping[str, str] | None, Mapping[str, Any] | None]
_UNSET = object()

# A fit that lacks one of these keys has this value, so `from_: fit` works for any fit.
_FIT_DEFAULTS = {
    "simu_parameters": None,
    "simu_order": FitCard.simu_order,
    "simu_constraints": (),
    **dict.fromkeys(("simu_model", "simu_rge", "simu_max_scale")),
    "bsm_sector_data": None,
    "bsm_fac_data": None,
}


class SimuConfigMixin(DataConfigMixin, metaclass=ConfigMetaClass):
    """Precedes `Config`, `SetupFitConfig` or `N3FitConfig`."""

    @element_of("dataset_inputs")
    def parse_dataset_input(self, dataset: Mapping) -> SimuDataSetInput:
        """nnpdf's dataset keys and the plugin's. Legacy names work in every program."""
        entry = checked(self._dataset_entry, dataset, f"dataset_inputs[{dataset.get('dataset')}]")
        ours = {key: entry.pop(key) for key in schema.SIMU_DATASET_KEYS if key in entry}
        host = super().parse_dataset_input(entry, allow_legacy_names=False)  # type: ignore[misc]
        return SimuDataSetInput(**{key: getattr(host, key) for key in host.argnames()}, **ours)

    def _dataset_entry(self, value: Any, place: rules.Place) -> dict[str, Any]:
        entry: dict[str, Any] = schema.dataset_entry(value, place)
        require_one_meaning(self.loader.commondata_folders, entry)
        rename_dataset(entry, place)
        return entry

    def parse_simu_model(self, model: object) -> dict[str, str]:
        """Each operator's coefficient as an expression in the parameters."""
        return checked(model_keys.model_section, model, "simu_model")

    def parse_simu_rge(self, section: object) -> dict[str, Any] | None:
        """The scale at which the coefficients are defined, and how they run from there."""
        return checked(model_keys.running_section, section, "simu_rge")

    def parse_simu_max_scale(self, scale: object) -> float | None:
        """The highest scale in GeV of a point that depends on the coefficients."""
        return checked(rules.optional(model_keys.scale), scale, "simu_max_scale")

    def produce_simu_matching(
        self, simu_model: Any = _UNSET, simu_rge: Any = _UNSET, fit: Any = None
    ) -> Matching:
        """`simu_model` and `simu_rge`. A report that names a `fit` and omits them has the fit's."""
        card = fit.card if isinstance(fit, FolderFit) else FitCard
        return (
            card.simu_model if simu_model is _UNSET else simu_model,
            card.simu_rge if simu_rge is _UNSET else simu_rge,
        )

    def parse_simu_parameters(self, entries: object, simu_matching: Matching) -> Parameters:
        """The fitted parameters, in the order of the output columns."""
        return _parameters(parameter_keys.parameter_list, entries, "simu_parameters", simu_matching)

    def produce_simu_parameters(self) -> None:
        """Without the key, the theory is the Standard Model."""

    def parse_simu_order(self, order: object) -> int:
        """The highest power of the coefficients that K keeps."""
        return checked(parameter_keys.order, order, "simu_order")

    def produce_simu_order(self) -> int:
        """Without the key, K is linear."""
        return FitCard.simu_order

    def parse_simu_constraints(
        self, entries: object, simu_parameters: Parameters
    ) -> tuple[Constraint, ...]:
        """Polynomials in the parameters that must not be negative."""
        clean = checked(parameter_keys.constraint_list, entries, "simu_constraints")
        names = [parameter.name for parameter in simu_parameters or ()]
        place = rules.Place("simu_constraints")
        parameter_keys.check_constraints(clean, names, place)
        place.raise_problems("runcard")
        return parameter_keys.build_constraints(clean, names)

    def produce_simu_constraints(self) -> tuple[Constraint, ...]:
        """Without the key, there are none."""
        return ()

    def parse_contamination_parameters(
        self, entries: object, simu_matching: Matching
    ) -> Parameters:
        """The new physics in closure data: parameters that are `fixed` at their values."""
        return _parameters(
            parameter_keys.injection_list, entries, "contamination_parameters", simu_matching
        )

    def parse_simu_injection(self, entries: object, simu_matching: Matching) -> Parameters:
        """The new physics put into measured data: parameters that are `fixed` at their values."""
        return _parameters(parameter_keys.injection_list, entries, "simu_injection", simu_matching)

    def produce_dataset_kfactor(
        self, dataset: SimuDataSet, simu_parameters: Parameters, simu_order: int, fit: Any = None
    ) -> Polynomial:
        """K − 1 for the points of one dataset, after cuts."""
        return dataset.kfactor(simu_parameters, simu_order, fit and fit.path)

    def produce_data_kfactor(
        self, data: DataGroupSpec, simu_parameters: Parameters, simu_order: int, fit: Any = None
    ) -> Polynomial:
        """K − 1 for all the points of `data` in order, after cuts."""
        model = (simu_parameters, simu_order, fit and fit.path)
        return Polynomial.concatenate([dataset.kfactor(*model) for dataset in data.datasets])

    def produce_fitinputcontext(self, fit: Any) -> dict[str, Any]:
        """The fit's theory, data and parameters."""
        return super().produce_fitinputcontext(fit) | _model_of(fit)  # type: ignore[misc]

    def produce_fitcontextwithcuts(self, fit: Any, fitinputcontext: dict) -> dict[str, Any]:
        """Like `fitinputcontext`, with the fit's cuts."""
        host = super().produce_fitcontextwithcuts(fit, fitinputcontext)  # type: ignore[misc]
        return host | _model_of(fit)

    def parse_from_(self, value: str | None, element: str, write: bool = True) -> Any:
        """Take the key from the named fit or mapping, or with null from the current namespace."""
        config: Any = self
        if value is not None and element in _FIT_DEFAULTS:
            _, source = config.parse_from_(None, value, write=False)
            if hasattr(source, "as_input") and element not in source.as_input():
                if write:
                    internals.current_namespace(self)[element] = _FIT_DEFAULTS[element]
                return 0, _FIT_DEFAULTS[element]
        return super().parse_from_(value, element, write=write)  # type: ignore[misc]


def _model_of(fit: Any) -> dict[str, Any]:
    return {"simu_parameters": fit.card.parameters or None, "simu_order": fit.card.simu_order}


def _parameters(rule: rules.Rule, entries: object, key: str, matching: Matching) -> Parameters:
    # Notebooks may pass on parameters that the API has already parsed.
    if isinstance(entries, tuple) and all(isinstance(entry, Parameter) for entry in entries):
        return entries or None
    clean, place = checked(rule, entries, key), rules.Place("simu_model")
    model_keys.check_model(matching[0] or {}, clean, place)
    place.raise_problems("runcard")
    return model_keys.parameters_of(clean, *matching) or None
