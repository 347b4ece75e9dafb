"""CSV files whose text stays text when a spreadsheet opens them."""

import csv
import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from validphys_simu.io.errors import InputError
from validphys_simu.io.files import written_whole
from validphys_simu.io.text import COMMA_ADVICE, read_text, row_of_numbers

_MAX_MEGABYTES = 500
# A spreadsheet evaluates a cell that starts so, unless an apostrophe comes first. A leading
# apostrophe gets another, so that reading can always drop one.
_EVALUATED = re.compile(r"\s*[=+\-@]|['\t\r]")


def as_text(cell: Any) -> Any:
    """
    >>> as_text("=1+1"), as_text("W"), as_text(-1.5)
    ("'=1+1", 'W', -1.5)
    """
    return f"'{cell}" if isinstance(cell, str) and _EVALUATED.match(cell) else cell


def from_text(cell: str) -> str:
    return cell.removeprefix("'")


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a frame whole, without its index."""
    with written_whole(path) as draft:
        frame.map(as_text).rename(columns=as_text).to_csv(draft, index=False)


def read_numbers(path: Path) -> pd.DataFrame:
    """A row of names, then rows of numbers. pandas would read `0,5` as an index and a 5."""
    reader = csv.reader(io.StringIO(read_text(path, _MAX_MEGABYTES)))
    try:
        rows = {line: row for line, row in enumerate(reader, 1) if "".join(row).strip()}
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Restore the file.") from None
    names = rows.pop(min(rows)) if rows else []
    values = np.empty((len(rows), len(names)))
    for place, (line, row) in enumerate(rows.items()):
        if len(row) != len(names):
            raise InputError(
                f"{path}, line {line}: {','.join(row)[:60]!r} does not give one cell for each "
                f"name of the first row. Separate cells by commas. {COMMA_ADVICE}"
            )
        values[place] = row_of_numbers(row, f"{path}, line {line}")
    return pd.DataFrame(values, columns=[from_text(name.strip()) for name in names])
