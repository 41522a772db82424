"""Hashes of cells and rows, by which equal rows are found."""

import numpy as np
from numpy.typing import NDArray

from regx.engine.arrays import Index, Matrix

Hashes = NDArray[np.uint64]

# Equal rows that are this much of the table are a common case, such as all zeros, and no copies.
COMMON_SHARE = 0.05
COMMON_ROWS = 10


def scrambled(values: Matrix | Index) -> Hashes:
    """Hash each number to 64 bits. Equal values, and all NaNs, get the same hash."""
    # Adding zero turns -0.0 into 0.0.
    return mix(np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64))


def cell_hashes(values: Matrix) -> Hashes:
    """Hash each cell. The sum over any of the columns is a row's hash on those columns."""
    column_salts = scrambled(np.arange(1.0, values.shape[1] + 1) / 3)
    return mix(scrambled(values) ^ column_salts)


def first_copies(row_hashes: Hashes) -> Index:
    """Return for each row the first one that it is a copy of, or else the row itself."""
    _, first_rows, group, sizes = np.unique(
        row_hashes, return_index=True, return_inverse=True, return_counts=True
    )
    common = sizes > max(COMMON_SHARE * len(row_hashes), COMMON_ROWS)
    return np.where(common[group], np.arange(len(group)), first_rows[group])


def mix(keys: Hashes) -> Hashes:
    """Hash integers so that similar ones spread evenly, by SplitMix64's finaliser (a bijection)."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))
