"""The files that follow from a fit's accepted replicas, and must not outlive them."""

from pathlib import Path

import pandas as pd

from validphys_simu.io.spreadsheet import write_csv
from validphys_simu.results.record import update_record
from validphys_simu.results.stored_fit import StoredFit

# Until the posterior is there, this problem keeps anything else from standing in for it.
UNFINISHED = "The posterior is not finished."


def write(table: pd.DataFrame, folder: Path, name: str) -> None:
    write_csv(table, folder / name)
    tie(folder, name)


def tie(folder: Path, name: str) -> None:
    """Record that this file comes from the replicas that the fit has now, if it has any."""
    if (fit := StoredFit(folder)).card.depends_on_pdfs:
        update_record(folder, derived=fit.record.get("derived", {}) | {name: fit.replicas_digest})


def discard(folder: Path, *names: str) -> None:
    for name in names:
        (folder / name).unlink(missing_ok=True)
