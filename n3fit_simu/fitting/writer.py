"""Writes fitted replicas into the host's fit folder, for every engine."""

import csv
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from n3fit.io.writer import XGRID, evln2lha, jsonfit
from n3fit.stopping import POS_BAD, POS_OK
from n3fit.vpinterface import integrability_numbers
from validphys.arclength import arc_lengths

from n3fit_simu import __version__
from n3fit_simu.fitting import tsv
from n3fit_simu.model.fitted_pdf import FittedPDF, PDFValues
from n3fit_simu.model.measurements import Draws, Measurements
from validphys_simu.io import layout
from validphys_simu.io.files import written_whole
from validphys_simu.io.layout import replica_folder, unfinished
from validphys_simu.io.spreadsheet import as_text

NEVER_ACCEPTED = "positivity or threshold_chi2 never met"
DIVERGED = "diverged"
_LABELS = "TBAR, BBAR, CBAR, SBAR, UBAR, DBAR, GLUON, D, U, S, C, B, T, PHT"
_ARC_FLAVOURS = ["sigma", "gluon", "V", "V3", "V8"]


@dataclass
class FittedReplica:
    coefficients: np.ndarray
    chi2: np.ndarray  # per point: training, validation, central data
    veto: str | None  # why postfit must reject it
    best_epoch: int = 0
    stop_epoch: int = 0
    preprocessing: list | None = None
    log: dict[int, dict[str, Any]] | None = None  # by epoch, for chi2exps.log
    save_weights: Callable[[Path], None] | None = None
    evolved_grid: Path | None = None  # of a frozen PDF that has one
    hyperparameters: Any = "from runcard"
    notes: dict[str, Any] | None = None


@dataclass
class FittedBatch:
    engine: str
    draws: Draws
    pdf: PDFValues
    replicas: list[FittedReplica]
    seconds: float


@dataclass(frozen=True, eq=False)
class Writer:
    fit_folder: Path
    theory: dict[str, Any]
    parameter_names: list[str]
    pseudodata_prefix: str | None  # None without `savepseudodata`
    weights_name: str | None
    measurements: Measurements
    # With a parameter inside the tables, a frozen PDF is held at Q0 only, and is evolved anew.
    copies_grids: bool = field(default=True, kw_only=True)

    def write(self, batch: FittedBatch) -> None:
        """Each replica's folder appears whole or not at all."""
        name, count = self.fit_folder.name, len(batch.replicas)
        pdf = FittedPDF(batch.pdf, count)
        arcs = arc_lengths(pdf, [self.theory["Q0"]], "evolution", _ARC_FLAVOURS).stats.data
        integrability = integrability_numbers(pdf, self.theory["Q0"]).reshape(count, -1)
        grids = evln2lha(batch.pdf(XGRID).T, nf=self._active_flavours).T
        for index, (number, replica) in enumerate(
            zip(batch.draws.numbers, batch.replicas, strict=True)
        ):
            if not unfinished(self.fit_folder, [number]):
                continue
            if _has_diverged(replica, grids[index]):
                replica = replace(replica, veto=DIVERGED)
            summary = _summary(batch, replica, arcs[index], integrability[index])
            target = replica_folder(self.fit_folder, number)
            with written_whole(target) as folder:
                folder.mkdir()
                (folder / f"{name}.json").write_text(json.dumps(summary, indent=2) + "\n")
                (folder / "chi2exps.log").write_text(json.dumps(replica.log or {}, default=float))
                self._write_grid(folder / f"{name}.exportgrid", number, grids[index])
                self._write_coefficients(folder / layout.COEFFICIENTS[0], replica.coefficients)
                if self.pseudodata_prefix:
                    self._write_pseudodata(folder, batch.draws, index)
                if self.weights_name and replica.save_weights:
                    replica.save_weights(folder / self.weights_name)
                if self.copies_grids and replica.evolved_grid:
                    shutil.copyfile(replica.evolved_grid, folder / f"{name}.dat")
                # An unfinished stock n3fit may have left its pseudodata here.
                shutil.rmtree(target, ignore_errors=True)

    @property
    def _active_flavours(self) -> int:
        theory = self.theory
        heavy = sum(theory["Q0"] >= theory[f"m{quark}"] * theory[f"k{quark}Thr"] for quark in "cbt")
        return 3 + max(heavy, theory["IC"] == 1)

    def _write_grid(self, path: Path, number: int, grid: np.ndarray) -> None:
        rows = b"".join(b"- [%s]\n" % tsv.numbers(row) for row in grid)
        # To YAML, JSON's word for NaN is no number, and would stop the evolution of every replica.
        rows = rows.replace(b"null", b".nan")
        head = f"replica: {number}\nq20: {self.theory['Q0'] ** 2!r}\nlabels: [{_LABELS}]\n"
        body = b"xgrid: [%s]\npdfgrid:\n%s" % (tsv.numbers(XGRID), rows)
        path.write_bytes(head.encode() + body.replace(b",", b", "))

    def _write_coefficients(self, path: Path, coefficients: np.ndarray) -> None:
        with path.open("w", newline="", encoding="utf-8") as stream:
            rows = [["", *map(as_text, self.parameter_names)], [0, *coefficients.tolist()]]
            csv.writer(stream, lineterminator="\n").writerows(rows)

    def _write_pseudodata(self, folder: Path, draws: Draws, index: int) -> None:
        data, modes, labels = (
            draws.data[index],
            self.measurements.eigenmodes,
            self.measurements.labels,
        )
        values = modes.rotation @ data if modes else data
        header = ("" if modes else "group\tdataset\tid") + f"\treplica {draws.numbers[index]}"
        training, validation = draws.masks[index]
        parts = {
            "training_pseudodata": training,
            "validation_pseudodata": validation,
            "pseudodata_table": slice(None),
        }
        for table, kept in parts.items():
            path = folder / f"{self.pseudodata_prefix}_{table}.csv"
            tsv.write_column(path, header, labels[kept], values[kept])


WriterMaker = Callable[[Measurements], Writer]


def _has_diverged(replica: FittedReplica, grid: np.ndarray) -> bool:
    # A frozen set brings its own grid, which need not reach as far in x.
    parts = [replica.chi2[-1], replica.coefficients, *[grid] * (not replica.evolved_grid)]
    return not all(np.isfinite(part).all() for part in parts)


def _summary(
    batch: FittedBatch, replica: FittedReplica, arcs: np.ndarray, integrability: np.ndarray
) -> dict[str, Any]:
    training, validation, central = replica.chi2.tolist()
    summary = jsonfit(
        best_epoch=replica.best_epoch,
        # The one flag by which stock postfit rejects a replica outright.
        positivity_status=POS_BAD if replica.veto else POS_OK,
        preprocessing=replica.preprocessing,
        arc_lengths=arcs.tolist(),
        integrability_numbers=integrability.tolist(),
        tr_chi2=training,
        vl_chi2=validation,
        true_chi2=central,
        stop_epoch=replica.stop_epoch,
        timing={"walltime": {"Total": batch.seconds}, "replicas": len(batch.replicas)},
        hyperparam_info=replica.hyperparameters,
    )
    summary["version"]["n3fit-simu"] = __version__
    return summary | {
        "simu": {"engine": batch.engine, "veto": replica.veto, **(replica.notes or {})}
    }
