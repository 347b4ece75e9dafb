"""All that a runcard reads, each with the role that it plays and a hash of its contents."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from validphys.loader import LoaderError

from validphys_simu import theory
from validphys_simu.check.resources import Resources
from validphys_simu.io import layout
from validphys_simu.io.digests import digest
from validphys_simu.io.errors import SimuError
from validphys_simu.io.known_files import file_digests
from validphys_simu.kfactors import DatasetFactors, operators_of
from validphys_simu.results.record import KFACTOR_ROLE
from validphys_simu.runcard import FitCard
from validphys_simu.runcard.rules import Place

# The keys that name a PDF set, and whether more than its central member is used.
_PDF_KEYS = {
    "t0pdfset": False,
    "fakepdf": False,
    "unpolarized_bc": True,
    "frozen_pdf": True,
    "analytic_initialisation_pdf": True,
}


class Input(NamedTuple):
    role: str
    digest: str
    files: Sequence[Path]


def resources_of(card: FitCard) -> Resources:
    """Look up what the card names. Nothing is downloaded, and no theory is built."""
    resources = Resources(card, fetch=False, place=Place())
    resources.look_up()
    return resources


def inputs_of(resources: Resources, kept_by: Path | None = None) -> list[Input]:
    """Return the inputs that this machine can read.

    Only contents and their order count, so files may move. The fit `kept_by` supplies its own
    copies of the built-in theory's K-factors.
    """
    kinds = (_data, _tables, _pdfs, _weights, _hyperscan, _theory_covariance)
    return [*(found for kind in kinds for found in kind(resources)), *_kfactors(resources, kept_by)]


def _of_files(role: str, files: Sequence[Path]) -> Input:
    return Input(role, digest(file_digests(files)), files)


def _data(resources: Resources) -> Iterator[Input]:
    for name, points in resources.kept_points.items():
        commondata = resources.commondata[name]
        loaded = commondata.load()
        # Single precision, as another machine may round derived values differently.
        values = loaded.commondata_table.select_dtypes("number").to_numpy("float32")[points]
        sources = loaded.systype_table.to_numpy(str).tolist()
        yield Input(f"the data of {name}", digest(points, values, sources), [commondata.source])


def _tables(resources: Resources) -> Iterator[Input]:
    card = resources.card
    for (name, theoryid), source in resources.sources.items():
        if theoryid in card.theories and (files := source.input_files):
            yield _of_files(f"the tables or cfac of {name} in theory {theoryid}", files)


def _kfactors(resources: Resources, kept_by: Path | None) -> Iterator[Input]:
    card = resources.card
    parameters, injected = card.parameters, card.injected

    def factors(entry: Mapping[str, Any], key: str = "theoryid") -> DatasetFactors:
        name = card.setting(key) or resources.theoryid
        return DatasetFactors.named(entry, resources.theories[name].path).as_fitted(kept_by, name)

    for entry in card.dataset_inputs:
        files = []
        with suppress(SimuError, KeyError):
            if entry.get("simu_fac") and operators_of(parameters):
                files += factors(entry).block_files(entry["simu_fac"], parameters)
            if entry.get("contamination") and injected:
                files += factors(entry, "faketheoryid").block_files(
                    entry["contamination"], injected
                )
            if entry.get("use_fixed_predictions") or card.use_th_covmat:
                files += filter(None, [factors(entry).find_table()])
            if files:
                yield _of_files(KFACTOR_ROLE.format(entry["dataset"]), list(dict.fromkeys(files)))


def _pdfs(resources: Resources) -> Iterator[Input]:
    card = resources.card
    named = {key: (card.setting(key), whole) for key, whole in _PDF_KEYS.items()}
    named["theorycovmatconfig.pdf"] = (card.theorycovmatconfig.get("pdf"), False)
    for key, (given, whole) in named.items():
        name = given.get("id") if isinstance(given, dict) else given
        if name is not None and name not in theory.SHIPPED_SETS:
            with suppress(SimuError, FileNotFoundError):
                pdf = resources.loader.check_pdf(name)
                members = map(pdf.member_path, range(len(pdf) if whole else 1))
                yield _of_files(f"'{key}'", list(members))._replace(files=[pdf.folder])


def _weights(resources: Resources) -> Iterator[Input]:
    if (given := resources.card.load) and Path(given).is_file():
        yield _of_files("the weights in 'load'", [Path(given)])
    if name := resources.card.load_weights_from_fit:
        # One for each replica, so that the loaded fit may grow.
        with suppress(SimuError):
            for path in layout.weight_files(resources.loader.check_fit(name).path).values():
                yield _of_files(f"the loaded weights of {path.parent.name}", [path])


def _hyperscan(resources: Resources) -> Iterator[Input]:
    if name := (resources.card.trial_specs or {}).get("hyperscan"):
        with suppress(LoaderError, OSError, KeyError):
            tries = resources.loader.check_hyperscan(name).tries_files[1]
            yield _of_files("the hyperscan in 'trial_specs'", [tries])


def _theory_covariance(resources: Resources) -> Iterator[Input]:
    if name := resources.card.theorycovmatconfig.get("user_covmat_path"):
        with suppress(LoaderError, OSError):
            yield _of_files("'user_covmat_path'", [resources.loader.check_vp_output_file(name)])
