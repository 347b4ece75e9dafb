"""Where theories, PDFs, fits and data are found."""

import functools
import logging
from pathlib import Path
from typing import Any

from nnpdf_data.coredata import generate_path_filtered_data
from validphys.core import DataSetSpec, FitSpec, TheoryIDSpec
from validphys.loader import FallbackLoader, Loader, LoaderError

from validphys_simu import theory
from validphys_simu.data.catalogue import find_commondata
from validphys_simu.data.commondata import CachedCommonData
from validphys_simu.data.cuts import EvaluatedCuts
from validphys_simu.data.profile import check_data_path
from validphys_simu.data.specs import SimuDataSet
from validphys_simu.data.table_files import Tables, TableSource, table_source
from validphys_simu.data.theory_specs import (
    NNPDF40_THEORY,
    SIMUNET_THEORY,
    BuiltinTheory,
    SimunetTheory,
)
from validphys_simu.io import layout
from validphys_simu.io.errors import InputError, MissingResource, log_once
from validphys_simu.io.internals import OpenLoader
from validphys_simu.lhapdf.lookup import NOT_FOUND, find_pdf, local_fit
from validphys_simu.lhapdf.sets import FolderPDF
from validphys_simu.runcard import FitCard, read_stored_card
from validphys_simu.runcard.rules import Place

log = logging.getLogger(__name__)


class FolderFit(FitSpec):
    """A fit in any folder, whose PDF is the set that postfit left inside it."""

    @functools.cached_property
    def card(self) -> FitCard:
        return read_stored_card(self.path)

    def as_input(self) -> dict:
        pdf = layout.postfit_set(self.path) or self.name
        return self._input | {"pdf": {"id": str(pdf), "label": self.label}}

    @functools.cached_property
    def _input(self) -> dict:
        translated = self.card.translated
        return super().as_input() | translated


class SimuLoader(OpenLoader):
    """Finds resources on this machine. What is missing raises an error that says how to get it."""

    host_class: type[Loader] = Loader

    def __init__(self, profile: Any = None):
        super().__init__(profile)
        # A stock loader looks for official resources, so that its downloads come before our errors.
        self._host = self.host_class(self.nnprofile)
        # For each, what has changed since it was fitted, once that is known.
        self.opened_fits: dict[Path, str | None] = {}
        self._theories: dict[str, TheoryIDSpec] = {}
        self._commondata: dict[tuple, CachedCommonData] = {}
        self._sources: dict[tuple, TableSource] = {}
        self._cuts: dict[tuple, EvaluatedCuts] = {}
        # The user's `data_path`, to which the host appends its own data.
        *extra, own = self.nnprofile["data_path"]
        self.extra_folders = tuple(Path(folder).absolute() for folder in extra)
        # A `simudata` folder keeps its sets one level down.
        with_subfolders = (sub for top in self.extra_folders for sub in (top, top / "commondata"))
        self.commondata_folders = (*filter(Path.is_dir, with_subfolders), Path(own))

    def check_theoryID(self, theoryID: int | str) -> TheoryIDSpec:
        name = str(theoryID)
        if name not in self._theories:
            self._theories[name] = self._find_theory(name)
        return self._theories[name]

    def _find_theory(self, name: str) -> TheoryIDSpec:
        if theory.is_builtin(name):
            return BuiltinTheory(name, theory.theory_folder(name), self.theorydb_folder)
        if not name.isdecimal():
            raise InputError(f"theoryid '{name}' must be an NNPDF theory's number, or 'builtin'.")
        number = int(name)
        if number != SIMUNET_THEORY and not (self.theorydb_folder / f"{number}.yaml").exists():
            raise InputError(f"theoryid {number} is not a theory that nnpdf has a card for.")
        # Each job would otherwise ask the servers for 270 again, from nodes that may be offline.
        is_stood_in = number == SIMUNET_THEORY and str(NNPDF40_THEORY) in self.available_theories
        try:
            found = (Loader(self.nnprofile) if is_stood_in else self._host).check_theoryID(number)
        except NOT_FOUND as error:
            if number == SIMUNET_THEORY:
                log_once("Theory 270 is not installed. Using 200, which has the same settings.")
                return self.check_theoryID(NNPDF40_THEORY)
            raise MissingResource(
                f"Theory {number} is not in {self.theories_folder}. Get it with "
                f"`vp-get theoryID {number}`, or use `theoryid: builtin`, which needs no download."
            ) from error
        return (
            SimunetTheory(number, found.path, found.dbpath) if number == SIMUNET_THEORY else found
        )

    def operator_file(self, spec: TheoryIDSpec, remark: str) -> Path:
        """The `eko_ID.tar` of an official theory. `remark` ends the error if there is none."""
        try:
            return self._host.check_eko(spec.id)
        except (LoaderError, OSError) as error:
            raise MissingResource(
                f"Theory {spec.id} has no evolution operator here. Get it with "
                f"`vp-get eko {spec.id}`. {remark}"
            ) from error

    def check_fit(self, fitname: str | Path) -> FolderFit:
        """A fit by the path of its folder, or by its name in the profile's `results_path`."""
        folder = local_fit(str(fitname), self.resultspath)
        if folder is None:
            try:
                folder = self._host.check_fit(str(fitname)).path
            except NOT_FOUND as error:
                raise MissingResource(
                    f"The fit '{fitname}' is neither a folder here nor in {self.resultspath}. "
                    "Give the path of its folder, or get a published fit with `vp-get fit NAME`."
                ) from error
        self.opened_fits.setdefault(folder, None)
        return FolderFit(folder.name, folder)

    def check_pdf(self, name: str | Path) -> FolderPDF:
        """An installed set, one that the package ships, a fit's set, or the folder of a set."""
        if name in theory.SHIPPED_SETS:
            return FolderPDF(theory.t0_folder(str(name)))
        return find_pdf(str(name), self._host, list(theory.SHIPPED_SETS))

    def check_commondata(
        self,
        setname: str,
        sysnum: Any = None,
        use_fitcommondata: bool = False,
        fit: FitSpec | None = None,
        variant: Any = None,
    ) -> CachedCommonData:
        """`sysnum` is unused, as in the host: `sys` has become a variant by now."""
        if (setname, variant) not in self._commondata:
            folders = (*self.commondata_folders, *theory.bundled_folders(setname))
            found = find_commondata(folders, setname, variant)
            self._commondata[setname, variant] = found
        commondata = self._commondata[setname, variant]
        if not use_fitcommondata:
            return commondata
        if fit is None:
            raise InputError("`use_fitcommondata` needs a `fit` to take the data from.")
        return commondata.with_modified_data(*generate_path_filtered_data(fit.path, setname))

    def check_internal_cuts(self, commondata: CachedCommonData, rules: Any) -> EvaluatedCuts:
        key = (commondata, tuple(rules or ()), rules[0].defaults if rules else None)
        if key not in self._cuts:
            self._cuts[key] = EvaluatedCuts(commondata, rules)
        return self._cuts[key]

    def tables(self, theoryid: TheoryIDSpec, commondata: CachedCommonData, cfac: Any) -> Tables:
        return self.table_source(theoryid, commondata, cfac).tables()

    def table_source(
        self, spec: TheoryIDSpec, commondata: CachedCommonData, cfac: Any, pineappl: Any = False
    ) -> TableSource:
        """A card asks for each dataset several times, and each search visits many folders."""
        # By identity, since a dataset has tables even if its data cannot be read.
        key = (spec.path, id(commondata), tuple(cfac or ()), bool(pineappl))
        if key not in self._sources:
            self._sources[key] = table_source(self, spec, commondata, cfac, pineappl)
        return self._sources[key]

    def check_dataset(self, name: str, **options: Any) -> SimuDataSet:
        spec = super().check_dataset(name, **options)
        fields = ("name", "commondata", "fkspecs", "thspec", "cuts", "frac", "op", "weight")
        return SimuDataSet(**{field: getattr(spec, field) for field in fields})

    def check_posset(self, *arguments: Any) -> DataSetSpec:
        return self._like_a_dataset(super().check_posset(*arguments))

    def check_integset(self, *arguments: Any) -> DataSetSpec:
        return self._like_a_dataset(super().check_integset(*arguments))

    def _like_a_dataset(self, spec: DataSetSpec) -> DataSetSpec:
        spec.cuts = self.check_internal_cuts(spec.commondata, spec.rules)
        spec.comp_tuple += (spec.cuts,)
        spec.entry, spec.fixed_predictions = {}, None
        return spec


class DownloadingLoader(SimuLoader, FallbackLoader):
    """Also downloads what is missing, from the servers that the nnpdf profile lists."""

    host_class = FallbackLoader


class SimuEnvironmentMixin:
    """Precedes a host Environment, and swaps its loader for ours with the same network policy."""

    def __init__(self, *args: Any, **kwargs: Any):
        super().__init__(*args, **kwargs)
        downloads = isinstance(self.loader, FallbackLoader)
        self.loader: SimuLoader = DownloadingLoader() if downloads else SimuLoader()
        # `simufit check` refuses these. A report may not need the folder, so it only warns.
        check_data_path(place := Place())
        for finding in (*place.problems, *place.missing):
            log_once(finding)
