"""CSV files whose text stays text when a spreadsheet opens them."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from validphys_simu.files import written_whole
from validphys_simu.inference.bounds import NUMBERS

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


def read_bounds(path: Path) -> pd.DataFrame:
    """The frame of bounds that `write_csv` stored."""
    frame = pd.read_csv(path, dtype=str, keep_default_na=False).map(from_text)
    frame[NUMBERS] = frame[NUMBERS].replace("", "nan").astype(float)
    return frame
