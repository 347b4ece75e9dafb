"""A fit runcard as one typed object. docs/runcard.md says what each key means."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Annotated, Any

from validphys_simu.parameters import Parameter
from validphys_simu.runcard import model_keys, parameter_keys
from validphys_simu.runcard.cluster_keys import cluster_section
from validphys_simu.runcard.rules import boolean, declared_rules, list_of, one_of, optional, text
from validphys_simu.runcard.schema import TABLE_KEYS, seed

PENALTY_SETS = {"positivity": "posdatasets", "integrability": "integdatasets"}

Entries = Sequence[Mapping[str, Any]]


@dataclass(frozen=True, eq=False)
class FitCard:
    """A runcard after inheritance, validation and translation. Fields have their keys' names.

    A field that is annotated with a rule declares one of the plugin's keys, and its default.
    """

    source: str  # the path, or another name for messages
    stored: bytes = field(repr=False)  # what the fit keeps as filter.yml
    written: dict[str, Any] = field(repr=False)  # the keys of `stored`
    translated: dict[str, Any] = field(repr=False)  # the valid ones, as nnpdf spells them

    simu_parameters: Annotated[Entries, parameter_keys.parameter_list] = ()
    simu_order: Annotated[int, parameter_keys.order] = 1
    simu_model: Annotated[Mapping[str, str] | None, model_keys.model_section] = None
    simu_rge: Annotated[Mapping[str, Any] | None, model_keys.running_section] = None
    simu_max_scale: Annotated[float | None, optional(model_keys.scale)] = None
    simu_solver: Annotated[str, one_of("exact", "gradient")] = "exact"
    simu_constraints: Annotated[Entries, parameter_keys.constraint_list] = ()
    simu_injection: Annotated[Entries, parameter_keys.injection_list] = ()
    simu_cluster: Annotated[dict[str, Any] | None, cluster_section] = None
    fixed_pdf_fit: Annotated[bool, boolean] = False
    frozen_pdf: Annotated[str | None, optional(text)] = None
    use_th_covmat: Annotated[bool, boolean] = False
    simu_prescription: Annotated[str | None, TABLE_KEYS["simu_prescription"]] = None
    simu_theory_cov: Annotated[str | None, TABLE_KEYS["simu_theory_cov"]] = None
    simu_individual: Annotated[bool, boolean] = False
    simu_data_path: Annotated[Sequence[str], list_of(text)] = ()
    simu_use_t0: Annotated[bool, boolean] = True
    analytic_check: Annotated[bool, boolean] = False
    analytic_initialisation_pdf: Annotated[str | None, optional(text)] = None
    automatic_scale_choice: Annotated[bool, boolean] = False
    bsm_initialisation_seed: Annotated[int, seed] = 0

    # The keys of nnpdf that the plugin reads too, from whichever section holds them.
    description: Any = None
    dataset_inputs: Entries = ()
    theoryid: Any = None
    t0theoryid: Any = None
    t0pdfset: Any = None
    fakedata: bool = False
    fakepdf: Any = None
    faketheoryid: Any = None
    filterseed: int = 0
    contamination_parameters: Entries = ()
    theorycovmatconfig: dict[str, Any] = field(default_factory=dict)
    trial_specs: Any = None
    basis: Entries = ()
    load: str | None = None
    load_weights_from_fit: str | None = None
    maxcores: int | None = None
    double_precision: bool = False

    @classmethod
    def of(cls, source: str, stored: bytes, written: dict, translated: dict) -> FitCard:
        given = {key.name: setting(translated, key.name) for key in fields(cls)}
        present = {name: value for name, value in given.items() if value is not None}
        return cls(source, stored, written, translated, **present)

    def __str__(self) -> str:
        return self.source

    def setting(self, key: str) -> Any:
        """Return any key's value in the namespace in which n3fit fits, or None."""
        return setting(self.translated, key)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """The entries of `simu_parameters`."""
        return model_keys.parameters_of(self.simu_parameters, self.simu_model, self.simu_rge)

    @property
    def is_linear(self) -> bool:
        """Whether K keeps only linear terms, and the model is linear in the free parameters."""
        free = {p.name for p in self.parameters if p.fixed is None}
        terms = model_keys.model_terms(self.simu_model)
        powers = ([power for name, power in term.powers if name in free] for term in terms)
        return self.simu_order == 1 and all(own in ([], [1]) for own in powers)

    @property
    def is_polynomial(self) -> bool:
        """Whether a free parameter is fitted beyond linear order."""
        return not self.is_linear and any(p.fixed is None for p in self.parameters)

    @property
    def centres_replicas(self) -> bool:
        """Whether linear parameters are solved for with the PDFs, whose offset is then removed."""
        is_solved = self.simu_solver == "exact" and not self.fixed_pdf_fit
        is_any_free = any(p.fixed is None for p in self.parameters)
        in_tables = any(p.theories for p in self.parameters)
        return is_solved and is_any_free and self.is_linear and not in_tables

    @property
    def depends_on_pdfs(self) -> bool:
        """False if all predictions are stored numbers, so that only the parameters are fitted."""
        entries = self.dataset_inputs
        return not (entries and all(entry.get("use_fixed_predictions") for entry in entries))

    @property
    def network(self) -> dict[str, Any]:
        """The section that nnpdf calls `parameters`."""
        return self.setting("parameters") or {}

    @property
    def injected(self) -> tuple[Parameter, ...]:
        """The parameters whose effect is put into the data, each `fixed` at its value."""
        return model_keys.parameters_of(self.injected_entries, self.simu_model, self.simu_rge)

    @property
    def injected_entries(self) -> Entries:
        return self.contamination_parameters if self.fakedata else self.simu_injection

    @property
    def theories(self) -> list[Any]:
        """The id of each theory that the card names, once."""
        named = [self.theoryid, self.faketheoryid, self.t0theoryid]
        named += [node.theoryid for parameter in self.parameters for node in parameter.theories]
        return list(dict.fromkeys(filter(None, named)))

    @property
    def penalty_sets(self) -> Entries:
        """The entries of the positivity sets, then those of the integrability sets."""
        lists = (self.translated.get(part, {}).get(key) for part, key in PENALTY_SETS.items())
        return [entry for entries in lists for entry in entries or ()]


OWN_KEYS = declared_rules(FitCard)


def setting(keys: Mapping[str, Any], key: str) -> Any:
    """Return the value of `key` in the namespace in which n3fit fits, or None."""
    for section in ("fitting", "closuretest", "theory", "datacuts"):
        if isinstance(keys.get(section), dict) and key in keys[section]:
            return keys[section][key]
    return keys.get(key)


def variant_of(entry: Mapping[str, Any]) -> tuple[str, ...] | None:
    """Return the `variant` of an entry of `dataset_inputs`, as nnpdf's loader takes it."""
    variant = entry.get("variant")
    return (variant,) if isinstance(variant, str) else tuple(variant) if variant else None
