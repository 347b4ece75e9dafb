"""Looks up the theories, PDFs, fits, data and cuts that a card names."""

import functools
import itertools
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from reportengine.checks import CheckError
from reportengine.configparser import ConfigError
from reportengine.utils import ChainMap
from validphys.config import CoreConfig
from validphys.core import CutsPolicy, TheoryIDSpec
from validphys.filters import FatalRuleError, RuleProcessingError
from validphys.pdfbases import check_basis

from validphys_simu import theory as builtin
from validphys_simu.check.overlaps import check_overlaps
from validphys_simu.check.table_sources import check_sources
from validphys_simu.data.catalogue import require_one_meaning
from validphys_simu.data.dense_tables import require_readable
from validphys_simu.data.loader import DownloadingLoader, SimuLoader
from validphys_simu.data.table_files import TableSource
from validphys_simu.data.theory_specs import BuiltinTheory
from validphys_simu.io import layout
from validphys_simu.io.errors import InputError, MissingResource
from validphys_simu.kfactors import DatasetFactors
from validphys_simu.runcard import FitCard, schema
from validphys_simu.runcard.card import variant_of
from validphys_simu.runcard.rules import Place, list_of

_THEORY_OF_PDF = {"t0pdfset": "t0theoryid", "fakepdf": "faketheoryid"}


class Resources:
    """Each failure is recorded in `place`, and the search goes on."""

    def __init__(self, card: FitCard, fetch: bool, place: Place):
        self.card, self.fetch, self.place = card, fetch, place
        self.loader = DownloadingLoader() if fetch else SimuLoader()
        self.theoryid = card.theoryid
        self.theories: dict[int | str, TheoryIDSpec] = {}
        self.commondata: dict[str, Any] = {}
        self.kept_points: dict[str, Any] = {}
        self.sources: dict[tuple[str, int | str], TableSource] = {}  # by dataset and theory

    def look_up(self) -> None:
        for theoryid in self.card.theories:
            with self.place.recording():
                self.theories[theoryid] = self._theory(theoryid)
        self._look_up_pdfs()
        for entry in self.card.dataset_inputs:
            with self.place.recording():
                self._look_up_dataset(entry)
        for entry in self.card.penalty_sets:
            with self.place.recording():
                commondata = self.loader.check_commondata(entry["dataset"])
                self._look_up_tables(commondata, entry, self.theories)
        if self.theoryid in self.theories:
            with (self.place / "cuts").recording():
                self._apply_cuts()

    def check_data(self) -> None:
        """Check what `look_up` has found."""
        for name, points in self.kept_points.items():
            self._require_usable(name, points)
        self._note_similar_sources()
        check_overlaps(self.commondata, self.place / "dataset_inputs")
        check_sources(self.sources.values(), self.kept_points, self.place)

    def check_legacy_names(self) -> None:
        """From the card as written, since the translated one has nnpdf's names alone."""
        if self.card.dataset_inputs:
            written = self.card.written
            for entry in list_of(schema.dataset_entry)(written.get("dataset_inputs", []), Place()):
                with (self.place / "dataset_inputs").recording():
                    require_one_meaning(self.loader.commondata_folders, entry)

    def check_basis(self) -> None:
        """n3fit refuses these too, but only once the fit starts."""
        name, here = self.card.setting("fitbasis"), self.place / "fitting.fitbasis"
        theory = self.theories.get(self.theoryid)
        if not (name and theory) or any(p.startswith("fitting") for p in self.place.problems):
            return
        try:
            basis = check_basis(name, [flavour["fl"] for flavour in self.card.basis])["basis"]
        except CheckError as error:
            return here.problem(str(error))
        is_fitted = bool(theory.get_description()["IC"])
        if any(map(basis.has_element, ("c", "T15", "cp"))) != is_fitted:
            kind, fix = ("fitted", "with") if is_fitted else ("perturbative", "without")
            here.problem(f"{theory} has {kind} charm. Use a basis {fix} charm, or another theory.")

    def look_up_pdf(self, given: Any, place: Place, at_q0: bool = True) -> None:
        name = given.get("id") if isinstance(given, dict) else given
        if name is None or name in builtin.SHIPPED_SETS:
            return
        with place.recording():
            pdf = self.loader.check_pdf(name)
            if place.path == "frozen_pdf":
                pdf.load()  # A fit needs every member, and their type.
            theoryid = self.card.setting(_THEORY_OF_PDF.get(place.path, "theoryid"))
            if at_q0 and (theory := self.theories.get(theoryid or self.theoryid)):
                pdf.require_scale(theory.get_description()["Q0"])

    def look_up_variation(self, theoryid: int) -> None:
        """A theory of the scale variations needs tables for the data, but not for the penalties."""
        theories: dict = {theoryid: self.loader.check_theoryID(theoryid)}
        for entry in self.card.dataset_inputs:
            if entry["dataset"] in self.commondata and not entry.get("use_fixed_predictions"):
                self._look_up_tables(self.commondata[entry["dataset"]], entry, theories)

    def is_deferred(self, theoryid: object) -> bool:
        """Whether the theory's files may be absent, because only a fit has them computed."""
        return builtin.is_builtin(theoryid) and not self.fetch

    def factors(self, name: str, theoryid: int | str) -> DatasetFactors:
        uncut = DatasetFactors.uncut(self.commondata[name], self.theories[theoryid].path)
        entry = next(entry for entry in self.card.dataset_inputs if entry["dataset"] == name)
        return replace(uncut, points=self.kept_points.get(name, uncut.points)).following(entry)

    def _theory(self, theoryid: Any) -> TheoryIDSpec:
        if self.is_deferred(theoryid) and not builtin.is_built(theoryid):
            self.place.note(f"The theory '{theoryid}' will be computed on first use.")
            self.place.deferred.append(theoryid)
            return BuiltinTheory(theoryid, Path(f"<{theoryid}>"), self.loader.theorydb_folder)
        return self.loader.check_theoryID(theoryid)

    def _look_up_pdfs(self) -> None:
        keys = ["t0pdfset", "frozen_pdf", "analytic_initialisation_pdf"]
        for key in [*keys, "fakepdf"] if self.card.fakedata else keys:
            self.look_up_pdf(self.card.setting(key), self.place / key)
        if fit := self.card.load_weights_from_fit:
            with (self.place / "load_weights_from_fit").recording():
                folder = self.loader.check_fit(fit).path
                if not layout.weight_files(folder):
                    raise MissingResource(f"{folder} has no weights. Fit it with 'save' set.")
        if (weights := self.card.load) and not Path(weights).is_file():
            renamed = Path(weights).parent / f"{Path(weights).stem}.weights.h5"
            fix = f"Keras 3 saved it as {renamed}." if renamed.is_file() else "'save' writes one."
            self.place.missing.append(f"load: there is no file {weights}. {fix}")

    def _look_up_dataset(self, entry: Mapping[str, Any]) -> None:
        name = entry["dataset"]
        commondata = self.loader.check_commondata(name, variant=variant_of(entry))
        commondata.load()  # here, so that one faulty dataset does not hide the next
        self.commondata[name] = commondata
        if not entry.get("use_fixed_predictions"):
            self._look_up_tables(commondata, entry, self.theories)

    def _look_up_tables(self, commondata: Any, entry: Mapping[str, Any], theories: dict) -> None:
        for theoryid, theory in theories.items():
            with self.place.recording():
                cfac, pineappl = entry.get("cfac"), entry.get("new_commondata", False)
                source = self.loader.table_source(theory, commondata, cfac, pineappl)
                self.sources[entry["dataset"], theoryid] = source
                if self.fetch or not (source.supplied or source.is_builtin):
                    for spec in source.tables()[0]:
                        require_readable(spec)
                elif not source.is_computed:
                    self.place.deferred.append(source)

    def _apply_cuts(self) -> None:
        spaces = self.card.setting("cuts_intersection_spec")
        if self.card.setting("use_cuts") != "fromintersection":
            if spaces:
                self.place.note(
                    "'cuts_intersection_spec' has no effect without 'use_cuts: fromintersection'."
                )
            spaces = [{}]
        elif not spaces:
            raise InputError(
                "'use_cuts: fromintersection' needs 'cuts_intersection_spec', a list such as "
                "[{theoryid: 708}, {theoryid: 701}]."
            )
        each = [self._passing_points(space) for space in spaces]
        for name in self.commondata:
            self.kept_points[name] = functools.reduce(np.intersect1d, [kept[name] for kept in each])
            if not len(self.kept_points[name]):
                self.place.problem(
                    f"No point of {name} passes the cuts. Remove it, or change them."
                )

    def _passing_points(self, space: dict[str, Any]) -> dict[str, np.ndarray]:
        """By the internal cuts, with the keys of `space` in place of the card's."""
        keys = self.card.translated | self.card.translated.get("datacuts", {}) | space
        config = CoreConfig(keys, SimpleNamespace(loader=self.loader))
        config.input_params.pop("theoryid", None)
        config.input_params.pop("use_cuts", None)
        theory = self._theory(space.get("theoryid", self.theoryid))
        known = {"theoryid": theory, "use_cuts": CutsPolicy.INTERNAL}
        try:
            with _quiet_host():
                _, rules = config.resolve_key("rules", ChainMap(known))
            return {
                name: self.loader.check_internal_cuts(commondata, rules).load()
                for name, commondata in self.commondata.items()
            }
        except KeyError as error:
            raise InputError(f"a filter rule names {error}, which nnpdf does not know.") from None
        except ArithmeticError as error:
            raise InputError(f"the 'local_variables' of a filter rule fail: {error}.") from None
        except (ConfigError, RuleProcessingError, FatalRuleError) as error:
            raise InputError(
                " ".join(filter(None, [str(error), str(error.__context__ or "")]))
            ) from None

    def _require_usable(self, name: str, points: np.ndarray) -> None:
        """The host reads an empty value as NaN, which would spread to the whole covariance."""
        commondata = self.commondata[name]
        data = commondata.load()
        values = np.column_stack([data.get_cv(), data.stat_errors, data.systematic_errors()])
        if (bad := points[~np.isfinite(values[points].astype(float)).all(axis=1)]).size:
            self.place.problem(
                f"Point {bad[0] + 1} of {name} has a value or an uncertainty that is empty or not"
                " finite, or a multiplicative uncertainty on 0. Cut the point, or mend"
                f" {commondata.source}."
            )
        has_theory_error = self.card.use_th_covmat or self.card.theorycovmatconfig
        if not has_theory_error and (exact := points[~values[points, 1:].any(axis=1)]).size:
            self.place.problem(
                f"Point {exact[0] + 1} of {name} has no uncertainty. Cut the point, or mend"
                f" {commondata.source}."
            )

    def _note_similar_sources(self) -> None:
        names = {n for data in self.commondata.values() for n in data.load().systype_table["name"]}
        for _, group in itertools.groupby(sorted(sorted(names), key=str.upper), str.upper):
            if len(spellings := list(group)) > 1:
                self.place.note(
                    f"The systematics {' and '.join(spellings)} are independent. To correlate"
                    " them, spell them in the same case."
                )


@contextmanager
def _quiet_host() -> Iterator[None]:
    """The host logs a warning for each cut that a card sets."""
    logger = logging.getLogger("validphys.config")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled
