"""What a fit folder says about its coefficients. Needs no theory and no PDF."""

import csv
import json
import math
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from validphys_simu.cache import digest
from validphys_simu.data.digests import file_digests
from validphys_simu.errors import InputError, MissingResource
from validphys_simu.inference.bounds import SEVERAL_PEAKS, missing_bounds, replica_bounds
from validphys_simu.inference.credible import posterior_bounds
from validphys_simu.inference.directions import Direction
from validphys_simu.inference.posterior import POSTERIOR_FILE, read_posterior
from validphys_simu.inference.spreadsheet import from_text
from validphys_simu.parameters import Parameter
from validphys_simu.record import read_record
from validphys_simu.runcard import injected_by, parameters_of, read_stored_card, setting
from validphys_simu.textfiles import read_text
from validphys_simu.theory.settings import alphas_of, is_builtin

COEFFICIENT_FILES = ("bsm_fac.csv", "simuweight.json")
MAX_REPLICA_FILE_MEGABYTES = 20
_FEW_REPLICAS = 20
_VETOED = "POS_VETO"


def fit_bounds(fit_folder: Path | str) -> pd.DataFrame:
    """What bounds.csv holds: one row a parameter, and none for a Standard Model fit."""
    return StoredFit(Path(fit_folder)).bounds


class StoredFit:
    """A finished fit of ours, of SIMUnet or of n3fit. Each part is read when first used."""

    def __init__(self, folder: Path):
        self.folder = folder

    @cached_property
    def card(self) -> dict[str, Any]:
        return read_stored_card(self.folder / "filter.yml")

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return parameters_of(self.card)

    @cached_property
    def record(self) -> dict[str, Any]:
        return read_record(self.folder)

    @cached_property
    def replica_folders(self) -> list[Path]:
        """Entry k − 1 belongs to PDF member k. Before postfit: the replicas that are not vetoed."""
        postfit = self.folder / "postfit"
        again = "Copy the fit with its links (`cp -a`, `rsync -a`), or run `simufit run` again."
        if linked := _numbered(postfit):
            is_whole = list(linked) == list(range(1, len(linked) + 1))
            if not (is_whole and all(map(Path.is_dir, linked.values()))):
                raise InputError(f"{postfit} lacks some replicas. {again}")
            return list(linked.values())
        if accepted := self._recorded_choice():
            return [self.folder / "nnfit" / f"replica_{number}" for number in accepted]
        if postfit.is_dir() and any(postfit.iterdir()):
            raise InputError(f"{postfit} no longer says which replicas were accepted. {again}")
        return [folder for folder in self.fitted_folders if not self._is_vetoed(folder)]

    @cached_property
    def fitted_folders(self) -> list[Path]:
        """All the finished replicas, vetoed or not."""
        fitted = _numbered(self.folder / "nnfit").values()
        results = (*COEFFICIENT_FILES, "*.exportgrid")
        return [folder for folder in fitted if any(any(folder.glob(r)) for r in results)]

    def _recorded_choice(self) -> list[int]:
        """The accepted replicas, unless the stock postfit has since made another set."""
        choice = self.record.get("accepted", {})
        central = file_digests(self.folder.glob("postfit/*/*_0000.dat"))
        return choice.get("replicas", []) if central in ([], [choice.get("central")]) else []

    def _is_vetoed(self, replica_folder: Path) -> bool:
        summary = replica_folder / f"{self.name_when_run}.json"
        return summary.exists() and read_json(summary).get("pos_state") == _VETOED

    @cached_property
    def replicas(self) -> pd.DataFrame:
        """The coefficients as (replica from 1, parameter), in the order of the runcard."""
        if not self.replica_folders:
            raise MissingResource(
                f"{self.folder} has no replicas yet, or only vetoed ones. Run `simufit fit` first."
            )
        names = [parameter.name for parameter in self.parameters]
        rows = [read_coefficients(folder, names) for folder in self.replica_folders]
        index = pd.RangeIndex(1, len(rows) + 1, name="replica")
        return pd.DataFrame(rows, index=index, columns=names, dtype=float)

    @cached_property
    def replicas_digest(self) -> str:
        """A hash that tells these replicas from any others."""
        return digest(self.replicas.to_numpy(), [s.get("chi2") for s in self.replica_summaries])

    def is_source_of(self, name: str) -> bool:
        """Whether a derived file comes from these replicas. A fit without ties is trusted."""
        ties = self.record.get("derived")
        return ties is None or (name in ties and ties[name] == self.replicas_digest)

    @cached_property
    def replica_summaries(self) -> list[dict[str, Any]]:
        """Each replica's NAME.json, where NAME is what the fit was called when it ran."""
        return [read_json(folder / f"{self.name_when_run}.json") for folder in self.replica_folders]

    @cached_property
    def name_when_run(self) -> str:
        grid = next(self.folder.glob("nnfit/replica_*/*.exportgrid"), None)
        return grid.stem if grid else self.folder.name

    def dataset_key(self, dataset: str, key: str) -> Any:
        """A key of the dataset's entry in `dataset_inputs`, or None."""
        entries = self.card.get("dataset_inputs", ())
        return next((entry.get(key) for entry in entries if entry["dataset"] == dataset), None)

    @cached_property
    def directions(self) -> list[Direction]:
        """The flat and weak directions that the fit recorded."""
        return [Direction(**entry) for entry in self.record.get("directions", ())]

    @cached_property
    def posterior(self) -> pd.DataFrame | None:
        """Samples of the Bayesian posterior as (sample, parameter), if the fit has them."""
        samples = read_posterior(self.folder)
        names = [parameter.name for parameter in self.parameters]
        if samples is not None and set(samples) != set(names):
            raise InputError(f"The posterior in {self.folder} is not of the parameters {names}.")
        return samples[names] if samples is not None and self.is_source_of(POSTERIOR_FILE) else None

    @property
    def is_linear(self) -> bool:
        return bool(self.card.get("simu_order", 1) == 1)

    @cached_property
    def posterior_problems(self) -> list[str]:
        """Why a posterior that was asked for is missing, or should not be trusted."""
        is_stale = self.posterior is None and (self.folder / POSTERIOR_FILE).exists()
        stale = f"{POSTERIOR_FILE} comes from other replicas, and is not used."
        return [*self.record.get("posterior_problems", ()), *[stale] * is_stale]

    @property
    def method(self) -> str:
        """What the bounds come from. Beyond linear order, replicas give no credible interval."""
        was_asked_for = self.posterior is not None or self.posterior_problems
        return "posterior" if was_asked_for and not self.is_linear else "replicas"

    @property
    def warnings(self) -> list[str]:
        """What a reader of the bounds must know."""
        found = list(self.posterior_problems)
        if self.method == "replicas" and self.parameters:
            found += self._replica_warnings()
        if (bounds := self.posterior_bounds) is not None:
            peaks = "The posterior of {} has several peaks. Quote its intervals, and not its mean."
            found += map(peaks.format, bounds["parameter"][bounds["note"] == SEVERAL_PEAKS])
        return found

    def _replica_warnings(self) -> Iterator[str]:
        if not self.is_linear:
            yield (
                "This fit has terms beyond linear order and no posterior. The spread of its"
                " replicas is not a credible interval, and can be too narrow."
            )
        if 1 < (count := len(self.replicas)) < _FEW_REPLICAS:
            error = (2 * (count - 1)) ** -0.5
            yield f"With only {count} replicas, each width is uncertain by {error:.0%} or more."

    @property
    def fixed_names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters if parameter.fixed is not None]

    @cached_property
    def replica_bounds(self) -> pd.DataFrame:
        return replica_bounds(self.replicas, self.directions, self.fixed_names)

    @cached_property
    def posterior_bounds(self) -> pd.DataFrame | None:
        if self.posterior is None:
            return None
        return posterior_bounds(self.posterior, self.directions, self.fixed_names)

    @cached_property
    def bounds(self) -> pd.DataFrame:
        """The bounds to quote. Their column `method` says where they come from."""
        if self.method == "replicas":
            return self.replica_bounds
        if self.posterior_bounds is None:
            return missing_bounds([parameter.name for parameter in self.parameters])
        return self.posterior_bounds

    @property
    def is_closure(self) -> bool:
        return bool(setting(self.card, "fakedata"))

    @cached_property
    def truth(self) -> pd.Series:
        """The values in closure data; NaN where there is none to compare with.

        An injection into measured data counts too, although nature may add to it.
        """
        injected = injected_by(self.card)
        known = self.is_closure or bool(injected)
        values = [self._true_value(p, injected) if known else math.nan for p in self.parameters]
        return pd.Series(values, [parameter.name for parameter in self.parameters], dtype=float)

    def _true_value(self, parameter: Parameter, injected: tuple[Parameter, ...]) -> float:
        if parameter.theories:
            source_theory = setting(self.card, "faketheoryid") or setting(self.card, "theoryid")
            nodes = {node.theoryid: node.value for node in parameter.theories}
            if all(map(is_builtin, [source_theory, *nodes])) and all(
                alphas_of(str(name)) == value for name, value in nodes.items()
            ):
                nodes[source_theory] = alphas_of(source_theory)
            return nodes.get(source_theory, math.nan) if self.is_closure else math.nan
        operators = parameter.linear_combination
        for source in injected:
            if source.linear_combination == operators and source.fixed is not None:
                return source.fixed
        fitted = [other.linear_combination for other in self.parameters]
        unmatched = [s.linear_combination for s in injected if s.linear_combination not in fitted]
        return math.nan if any(operators.keys() & other.keys() for other in unmatched) else 0.0


def read_json(path: Path) -> dict[str, Any]:
    try:
        contents = json.loads(read_text(path, MAX_REPLICA_FILE_MEGABYTES))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: not valid JSON ({error}). Copy it again, or refit.") from None
    if not isinstance(contents, dict):
        raise InputError(f"{path}: must hold a JSON mapping. Copy it again, or refit.")
    return contents


def _numbered(parent: Path) -> dict[int, Path]:
    numbers = {path.name.removeprefix("replica_"): path for path in parent.glob("replica_*")}
    return dict(sorted((int(k), path) for k, path in numbers.items() if k.isdecimal() and int(k)))


def read_coefficients(replica_folder: Path, names: list[str]) -> list[float]:
    table, weights = (replica_folder / name for name in COEFFICIENT_FILES)
    if table.exists():
        path, stored = table, _read_table(table)
    elif weights.exists():
        path, stored = weights, read_json(weights)
    elif names:
        raise MissingResource(
            f"{table} is missing, although the fit has simu_parameters. Fit this replica with"
            " `simufit fit`: n3fit itself ignores them."
        )
    else:
        return []
    if stored.keys() != set(names):
        raise InputError(
            f"{path} holds the parameters {list(stored)}, but simu_parameters in the fit's"
            f" filter.yml has {names}. Restore the runcard of this fit, or refit."
        )
    try:
        values = [float(value) for (value,) in map(stored.get, names)]  # type: ignore[misc]
    except (TypeError, ValueError):
        values = [math.nan]
    if not all(map(math.isfinite, values)):
        raise InputError(f"{path}: each parameter needs one finite number. Refit this replica.")
    return values


def _read_table(path: Path) -> dict[str, list[str]]:
    """Name → its cells. The first column is pandas' row index."""
    lines = read_text(path, MAX_REPLICA_FILE_MEGABYTES).splitlines()
    rows = [row[1:] for row in csv.reader(lines, skipinitialspace=True) if "".join(row).strip()]
    if len(set(map(len, rows))) > 1 or (rows and len(set(rows[0])) < len(rows[0])):
        raise InputError(f"{path}: needs one row of distinct names and one of as many values.")
    return {from_text(name.strip()): cells for name, *cells in zip(*rows, strict=True)}
