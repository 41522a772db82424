"""Hashes of cells and rows, by which equal rows are found."""

import numpy as np
from numpy.typing import NDArray

from regx.data.columns.levels import mix
from regx.engine.arrays import Index, Matrix

Hashes = NDArray[np.uint64]

# Equal rows that are this much of the table are a common case, such as all zeros, and no copies.
COMMON_SHARE, COMMON_ROWS = 0.05, 10


def scrambled(values: Matrix | Index) -> Hashes:
    """Evenly spread 64-bit numbers, equal where the values are equal or both missing."""
    # Adding zero turns -0.0 into 0.0.
    return mix(np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64))


def cell_hashes(values: Matrix) -> Hashes:
    """A hash for each cell. Their sum over any of the columns is a row's hash on those columns."""
    return mix(scrambled(values) ^ scrambled(np.arange(1.0, values.shape[1] + 1) / 3))


def first_copies(row_hashes: Hashes) -> Index:
    """For each row, the first one that it is a copy of, or itself."""
    _, first, own, sizes = np.unique(
        row_hashes, return_index=True, return_inverse=True, return_counts=True
    )
    common = sizes > max(COMMON_SHARE * len(row_hashes), COMMON_ROWS)
    return np.where(common[own], np.arange(len(own)), first[own])
