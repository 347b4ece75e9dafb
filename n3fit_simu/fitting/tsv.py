"""Tables of numbers as the host saves them. pandas needs half a minute for a covariance."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import orjson


def numbers(values: np.ndarray) -> bytes:
    """The shortest exact decimal of each number, separated by commas."""
    return orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]


def write_matrix(path: Path, header: str, labels: Iterable[str], rows: np.ndarray) -> None:
    with path.open("wb") as stream:
        stream.write(header.encode())
        for label, row in zip(labels, rows, strict=True):
            # Most of a covariance is zero.
            filled = row != 0
            before, after = int(filled.argmax()), int(filled[::-1].argmax())
            cells = numbers(row[before : len(row) - after]).replace(b",", b"\t")
            line = (label.encode(), b"\t0.0" * before, cells, b"\t0.0" * after)
            stream.write(b"%s%s\t%s%s\n" % line)


def write_column(path: Path, header: str, labels: np.ndarray, values: np.ndarray) -> None:
    cells = numbers(values).decode().split(",")[: len(values)]
    lines = map("\t".join, zip(labels.tolist(), cells, strict=True))
    path.write_text("\n".join([header, *lines, ""]))
