"""SM predictions for all members of a PDF set at once."""

import functools

import numpy as np
from validphys import convolution
from validphys.core import PDF, DataSetSpec
from validphys.lhapdf_compatibility import USING_LHAPDF
from validphys.pdfbases import evolution

from validphys_simu.data.dense_tables import DenseTable, dataset_tables, tables_digest
from validphys_simu.io.cache import cached_object
from validphys_simu.io.known_files import file_digests
from validphys_simu.lhapdf.sets import FolderPDF

# Bounds the memory that the luminosities of a hadronic table take.
_LUMINOSITY_ENTRIES = 2**23


def sm_predictions_of(dataset: DataSetSpec, pdf: PDF, central_only: bool = False) -> np.ndarray:
    """The SM prediction after cuts, as (member, point). Member 0 is the central one."""
    return convolution.OP[dataset.op](*operand_predictions(dataset, pdf, central_only))


def central_predictions(dataset: DataSetSpec, pdf: PDF) -> np.ndarray:
    """Return those of the central member, which are stored so that no job reads all the tables."""

    def predict() -> np.ndarray:
        return sm_predictions_of(dataset, pdf, central_only=True)[0]

    if not isinstance(pdf, FolderPDF) or pdf.is_polarized:
        return predict()
    grid = file_digests([pdf.infopath, pdf.member_path(0)])
    return cached_object("central", (tables_digest(dataset), grid, USING_LHAPDF), predict)


def operand_predictions(
    dataset: DataSetSpec, pdf: PDF, central_only: bool = False
) -> list[np.ndarray]:
    """(member, point) for each operand of `dataset.op`. A denominator may have a single point."""
    fixed = getattr(dataset, "fixed_predictions", None)
    if fixed is not None:
        return [np.tile(fixed, (1 if central_only else len(pdf), 1))]
    tables = dataset_tables(dataset)
    if isinstance(pdf, FolderPDF):
        pdf.require_scale(min(table.q0 for table in tables))
    if pdf.is_polarized or any(table.polarised for table in tables):
        # The host decides which of two sets each side of a table takes.
        predict = convolution.central_fk_predictions if central_only else convolution.fk_predictions
        return [
            predict(fk.load_with_cuts(dataset.cuts), pdf).to_numpy().T for fk in dataset.fkspecs
        ]
    return [
        convolve(table, _fk_basis_values(pdf, tuple(table.xgrid), table.q0, central_only))
        for table in tables
    ]


def convolve(table: DenseTable, xf: np.ndarray) -> np.ndarray:
    """x·f as (member, 14 FK flavours, x) → (member, point)."""
    entries = int(np.prod(table.values.shape[1:]))
    weights = np.asarray(table.values).reshape(len(table.values), entries)
    first = xf[:, table.channels[:, 0]]
    if not table.hadronic:
        return first.reshape(len(xf), entries) @ weights.T
    second = xf[:, table.channels[:, 1]]
    step = max(_LUMINOSITY_ENTRIES // max(entries, 1), 1)
    predictions = np.empty((len(xf), len(weights)))
    for start in range(0, len(xf), step):
        members = slice(start, start + step)
        luminosity = first[members, :, :, None] * second[members, :, None, :]
        predictions[members] = luminosity.reshape(len(luminosity), entries) @ weights.T
    return predictions


@functools.lru_cache(maxsize=32)
def _fk_basis_values(
    pdf: PDF, xgrid: tuple[float, ...], q0: float, central_only: bool
) -> np.ndarray:
    """x·f as (member, 14 FK flavours, x). Most tables of a theory share their grid."""
    evaluate = evolution.central_grid_values if central_only else evolution.grid_values
    return evaluate(pdf, convolution.FK_FLAVOURS, xgrid, [q0])[..., 0]
