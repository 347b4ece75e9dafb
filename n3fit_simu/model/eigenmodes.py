"""The eigenmodes of the data's correlation matrix, which `diagonal_basis` splits."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from validphys_simu.inference.blocks import independent_parts
from validphys_simu.io.files import written_whole

# Holds what the host's table does, in a form that loads at once.
FILE_NAME = "eigenmodes.npz"


class Eigenmodes(NamedTuple):
    """χ² = Σ (rotation · residuals)² / eigenvalues, with the eigenvalues in rising order."""

    eigenvalues: np.ndarray
    rotation: sparse.csr_array  # (mode, point)

    @classmethod
    def of(cls, covariance: np.ndarray) -> Eigenmodes:
        """Block by block, which is quicker, and keeps the rotation block-diagonal."""
        parts = independent_parts(covariance != 0)
        eigenvalues, blocks = [], []
        for part in parts:
            sigma = np.sqrt(covariance[part, part])
            values, vectors = np.linalg.eigh(
                covariance[np.ix_(part, part)] / np.outer(sigma, sigma)
            )
            eigenvalues.append(values)
            blocks.append(sparse.csr_array(vectors.T / sigma))
        rising = np.argsort(np.concatenate(eigenvalues), kind="stable")
        rotation = sparse.block_diag(blocks, format="csr")[:, np.argsort(np.concatenate(parts))]
        return cls(np.concatenate(eigenvalues)[rising], rotation[rising])

    def save(self, host_table: Path) -> None:
        with written_whole(host_table.with_name(FILE_NAME)) as draft:
            matrix = self.rotation
            parts = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr}
            np.savez(draft, eigenvalues=self.eigenvalues, **parts)

    @classmethod
    def load(cls, host_table: Path) -> Eigenmodes:
        """The modes that set-up chose. Another machine might choose other signs or mixtures."""
        if not host_table.with_name(FILE_NAME).exists():
            # The folder comes from the stock vp-setupfit.
            table = pd.read_csv(host_table, sep="\t", index_col=0).to_numpy()
            return cls(table[:, 0], sparse.csr_array(table[:, 1:]))
        with np.load(host_table.with_name(FILE_NAME)) as stored:
            parts = (stored["data"], stored["indices"], stored["indptr"])
            return cls(stored["eigenvalues"], sparse.csr_array(parts))
