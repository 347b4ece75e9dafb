"""What a fit folder says about its coefficients. Needs no theory and no PDF."""

import csv
import json
import math
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from validphys_simu.inference import exclusion, validity
from validphys_simu.inference.bounds import (
    COLUMNS,
    INDIVIDUAL,
    SEVERAL_PEAKS,
    TEXTS,
    missing_bounds,
    replica_bounds,
)
from validphys_simu.inference.credible import posterior_bounds
from validphys_simu.inference.directions import Direction
from validphys_simu.inference.evidence import Evidence
from validphys_simu.inference.posterior import GaussianPosterior
from validphys_simu.io import layout
from validphys_simu.io.digests import digest
from validphys_simu.io.errors import InputError, MissingResource
from validphys_simu.io.known_files import file_digests
from validphys_simu.io.spreadsheet import from_text, read_numbers
from validphys_simu.io.text import read_text
from validphys_simu.parameters import Parameter
from validphys_simu.results.record import read_record
from validphys_simu.runcard import FitCard, read_stored_card
from validphys_simu.theory.settings import alphas_of, is_builtin

MAX_REPLICA_FILE_MEGABYTES = 20
_FEW_REPLICAS = 20
_VETOED = "POS_VETO"


class StoredFit:
    """A finished fit of ours, of SIMUnet or of n3fit. Each part is read when first used."""

    def __init__(self, folder: Path):
        self.folder = folder

    @cached_property
    def card(self) -> FitCard:
        return read_stored_card(self.folder)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.card.parameters

    @cached_property
    def record(self) -> dict[str, Any]:
        return read_record(self.folder)

    @cached_property
    def replica_folders(self) -> list[Path]:
        """Entry k − 1 belongs to PDF member k. Before postfit: the replicas that are not vetoed."""
        postfit = self.folder / layout.ACCEPTED
        again = "Copy the fit with its links (`cp -a`, `rsync -a`), or run `simufit run` again."
        if linked := layout.replica_folders(self.folder, layout.ACCEPTED):
            is_whole = list(linked) == list(range(1, len(linked) + 1))
            if not (is_whole and all(map(Path.is_dir, linked.values()))):
                raise InputError(f"{postfit} lacks some replicas. {again}")
            return list(linked.values())
        if accepted := self._recorded_choice():
            return [layout.replica_folder(self.folder, number) for number in accepted]
        if postfit.is_dir() and any(postfit.iterdir()):
            raise InputError(f"{postfit} no longer says which replicas were accepted. {again}")
        return [folder for folder in self.fitted_folders if not self._is_vetoed(folder)]

    @property
    def replica_numbers(self) -> list[int]:
        """The number under which each of `replica_folders` was fitted, which sets its seeds."""
        return [int(own.resolve().name.removeprefix("replica_")) for own in self.replica_folders]

    @cached_property
    def fitted_folders(self) -> list[Path]:
        """All the finished replicas, vetoed or not."""
        fitted = layout.replica_folders(self.folder).values()
        results = (*layout.COEFFICIENTS, "*.exportgrid")
        return [folder for folder in fitted if any(any(folder.glob(r)) for r in results)]

    def _recorded_choice(self) -> list[int]:
        """The accepted replicas, unless the stock postfit has since made another set."""
        choice = self.record.get("accepted", {})
        central = file_digests(self.folder.glob(f"{layout.ACCEPTED}/*/*_0000.dat"))
        return choice.get("replicas", []) if central in ([], [choice.get("central")]) else []

    def _is_vetoed(self, replica_folder: Path) -> bool:
        summary = replica_folder / f"{self.name_when_run}.json"
        return summary.exists() and read_json(summary).get("pos_state") == _VETOED

    @cached_property
    def replicas(self) -> pd.DataFrame:
        """The coefficients as (replica from 1, parameter), in the order of the runcard."""
        if self.card.depends_on_pdfs and not self.replica_folders:
            raise MissingResource(
                f"{self.folder} has no replicas yet, or only vetoed ones. Run `simufit fit` first."
            )
        names = [parameter.name for parameter in self.parameters]
        rows = [read_coefficients(folder, names) for folder in self.replica_folders]
        index = pd.RangeIndex(1, len(rows) + 1, name="replica")
        return pd.DataFrame(rows, index=index, columns=names, dtype=float)

    @cached_property
    def shift(self) -> pd.Series:
        """What centring on all the data adds to each parameter of every replica."""
        stored = 0.0 if self._centring is None else self._centring.set_index("parameter")["shift"]
        return pd.Series(stored, self.replicas.columns, name="shift")

    @property
    def lacks_centring(self) -> bool:
        """Whether the bounds need a `shift` that is not there. Format 1 had no exact solver."""
        is_solved = "engines" in self.record and "migrated_from" not in self.record
        is_due = is_solved and self.card.centres_replicas and len(self.replicas) > 1
        return is_due and self._centring is None

    @cached_property
    def _centring(self) -> pd.DataFrame | None:
        return self._table(layout.CENTRING, ["shift"], ["parameter"])

    @property
    def centred_replicas(self) -> pd.DataFrame:
        return self.replicas + self.shift

    @property
    def samples(self) -> pd.DataFrame | None:
        """What the bounds come from, as (sample, parameter)."""
        return self.centred_replicas if self.method == "replicas" else self.posterior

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
        return next((grid.stem for grid in layout.exportgrids(self.folder)), self.folder.name)

    @cached_property
    def directions(self) -> list[Direction]:
        """The flat and weak directions that the fit recorded."""
        return [Direction(**entry) for entry in self.record.get("directions", ())]

    @cached_property
    def posterior(self) -> pd.DataFrame | None:
        """Samples of the Bayesian posterior as (sample, parameter), if the fit has them."""
        if self._gaussian:
            return self._gaussian.samples()
        if not (path := self.folder / layout.POSTERIOR).is_file():
            return None
        samples, names = read_numbers(path), [parameter.name for parameter in self.parameters]
        if len(samples) < 2 or not np.isfinite(samples).all(axis=None):
            raise InputError(
                f"{path}: needs a row of names, then rows of finite numbers. Restore it, or delete"
                " it and run `simufit run` again."
            )
        if set(samples) != set(names):
            raise InputError(f"The posterior in {self.folder} is not of the parameters {names}.")
        return samples[names] if self.is_source_of(layout.POSTERIOR) else None

    @cached_property
    def _gaussian(self) -> GaussianPosterior | None:
        if "covariance_root" not in self.record:
            return None
        mean, root = (np.array(self.record[key]) for key in ("best_fit", "covariance_root"))
        return GaussianPosterior([p.name for p in self.parameters], mean, root, self.directions)

    @cached_property
    def individual(self) -> pd.DataFrame | None:
        """The bounds on one parameter at a time, if the fit has them."""
        return self._table(layout.INDIVIDUAL, COLUMNS, ["parameter", *TEXTS])

    @cached_property
    def scans(self) -> pd.DataFrame | None:
        """Δχ² along each parameter: alone, and with the others fitted again."""
        return self._table(layout.SCANS, ["value", "delta_chi2"], ["parameter", "scan"])

    @cached_property
    def chi2_by_dataset(self) -> pd.DataFrame | None:
        """Of a fit without PDFs: χ² in the SM and at the best fit."""
        return self._table(layout.DATASETS, ["points", "chi2_sm", "chi2_best"], ["dataset"])

    @cached_property
    def validity(self) -> pd.DataFrame | None:
        """Of a fit with `simu_max_scale`: the bounds for lower cuts."""
        return self._table(layout.VALIDITY, validity.COLUMNS, ["parameter", "method"])

    @cached_property
    def exclusion(self) -> pd.DataFrame | None:
        """Of a model with a free mass: the couplings that are allowed at each mass."""
        return self._table(layout.EXCLUSION, exclusion.COLUMNS, ["mass_name", "coupling_name"])

    def _table(self, name: str, columns: list[str], texts: list[str]) -> pd.DataFrame | None:
        if not ((path := self.folder / name).is_file() and self.is_source_of(name)):
            return None
        numbers = [column for column in columns if column not in texts]
        try:
            frame = pd.read_csv(path, dtype=str, keep_default_na=False).map(from_text)
            frame[numbers] = frame[numbers].replace("", "nan").astype(float)
            return frame.astype(dict.fromkeys(texts, str))
        except ValueError, KeyError:
            raise InputError(
                f"{path}: damaged. Restore it, or delete it and run the fit again."
            ) from None

    @property
    def evidence(self) -> Evidence | None:
        """Against the SM. It needs a posterior, with a range or a prior on each parameter."""
        stored = self.record.get("evidence")
        return Evidence(*stored) if stored and self.posterior_bounds is not None else None

    @property
    def convergence(self) -> pd.DataFrame:
        """R̂ and the number of effective samples of each parameter that chains have sampled."""
        stored = self.record.get("convergence", {})
        return pd.DataFrame.from_dict(stored, "index", columns=["r_hat", "effective_samples"])

    @property
    def remarks(self) -> list[str]:
        """How the chains have converged, and the evidence."""
        found = [str(self.evidence)] if self.evidence else []
        if len(checks := self.convergence) and self.posterior is not None:
            found.append(
                f"R-hat is at most {checks['r_hat'].max():.4f}, and each parameter has"
                f" {checks['effective_samples'].min():.0f} effective samples or more."
            )
        return found

    @cached_property
    def posterior_problems(self) -> list[str]:
        """Why a posterior that was asked for is missing, or should not be trusted."""
        is_stale = (self.folder / layout.POSTERIOR).exists() and self.posterior is None
        stale = f"{layout.POSTERIOR} comes from other replicas, and is not used."
        return [*self.record.get("posterior_problems", ()), *[stale] * is_stale]

    @property
    def method(self) -> str:
        """What the bounds come from. Beyond linear order, replicas give no credible interval."""
        if not self.card.depends_on_pdfs:
            joint = "exact" if self._gaussian else "posterior"
            return INDIVIDUAL if self.card.simu_individual else joint
        was_asked_for = self.posterior is not None or self.posterior_problems
        return "posterior" if was_asked_for and not self.card.is_linear else "replicas"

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
        if not self.card.is_linear:
            yield (
                "This fit has terms beyond linear order and no posterior. The spread of its"
                " replicas is not a credible interval, and can be too narrow."
            )
        if 1 < (count := len(self.replicas)) < _FEW_REPLICAS:
            error = (2 * (count - 1)) ** -0.5
            yield f"With only {count} replicas, each width is uncertain by {error:.0%} or more."
        if self.lacks_centring:
            yield "These bounds are not yet centred on all the data. Finish with `simufit run`."

    @property
    def fixed_names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters if parameter.fixed is not None]

    @cached_property
    def replica_bounds(self) -> pd.DataFrame:
        return replica_bounds(self.centred_replicas, self.directions, self.fixed_names)

    @cached_property
    def posterior_bounds(self) -> pd.DataFrame | None:
        if self._gaussian:
            return self._gaussian.bounds()
        if self.posterior is None:
            return None
        return posterior_bounds(self.posterior, self.directions, self.fixed_names)

    @cached_property
    def bounds(self) -> pd.DataFrame:
        """The bounds to quote. Their column `method` says where they come from."""
        if self.method == "replicas":
            return self.replica_bounds
        if self.method == INDIVIDUAL and self.individual is not None:
            return self.individual
        if self.posterior_bounds is None:
            return missing_bounds([parameter.name for parameter in self.parameters])
        return self.posterior_bounds

    @cached_property
    def truth(self) -> pd.Series:
        """The values in closure data; NaN where there is none to compare with.

        An injection into measured data counts too, although nature may add to it.
        """
        injected = self.card.injected
        known = self.card.fakedata or bool(injected)
        values = [self._true_value(p, injected) if known else math.nan for p in self.parameters]
        return pd.Series(values, [parameter.name for parameter in self.parameters], dtype=float)

    def _true_value(self, parameter: Parameter, injected: tuple[Parameter, ...]) -> float:
        if parameter.theories:
            source_theory = self.card.faketheoryid or self.card.theoryid
            nodes = {node.theoryid: node.value for node in parameter.theories}
            if all(map(is_builtin, [source_theory, *nodes])) and all(
                alphas_of(str(name)) == value for name, value in nodes.items()
            ):
                nodes[source_theory] = alphas_of(source_theory)
            return nodes.get(source_theory, math.nan) if self.card.fakedata else math.nan
        for source in injected:
            if source.acts_like(parameter) and source.fixed is not None:
                return source.fixed
        unmatched = [s for s in injected if not any(map(s.acts_like, self.parameters))]
        is_mixed = any(set(parameter.operators) & set(other.operators) for other in unmatched)
        # Without a signal, any mass is as true as another.
        return math.nan if is_mixed or parameter.divides else 0.0


def read_json(path: Path) -> dict[str, Any]:
    try:
        contents = json.loads(read_text(path, MAX_REPLICA_FILE_MEGABYTES))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: not valid JSON ({error}). Copy it again, or refit.") from None
    if not isinstance(contents, dict):
        raise InputError(f"{path}: must hold a JSON mapping. Copy it again, or refit.")
    return contents


def read_coefficients(replica_folder: Path, names: list[str]) -> list[float]:
    table, weights = (replica_folder / name for name in layout.COEFFICIENTS)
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
    except TypeError, ValueError:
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
