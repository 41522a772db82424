"""Products with the sparse map from basis columns to features."""

from itertools import pairwise
from typing import Any

import numpy as np

from regx.engine.arrays import Matrix

# A run of features that all mix the same columns goes to BLAS, if it has this many entries.
DENSE_ENTRIES = 400


def mapped(values: Matrix, mapping: Any) -> Matrix:
    """Return values @ mapping, for a mapping in compressed columns with sorted rows."""
    counts = np.diff(mapping.indptr)
    if len(values) < 16 or mapping.nnz < 4 * len(counts):
        return np.asarray((mapping.T @ values.T).T)
    firsts = mapping.indices[np.minimum(mapping.indptr[:-1], mapping.nnz - 1)]
    lasts = mapping.indices[mapping.indptr[1:] - 1]
    # Features whose columns follow one another, and are the same, share a key.
    is_consecutive = lasts - firsts + 1 == counts
    keys = np.where(is_consecutive, firsts * np.int64(mapping.nnz) + counts, -1)
    cuts = np.flatnonzero(np.diff(keys, prepend=-2, append=-2))
    out = np.empty((len(values), len(counts)))
    sparse = np.ones(len(counts), dtype=bool)
    for start, stop in pairwise(cuts.tolist()):
        if keys[start] >= 0 and counts[start] * (stop - start) >= DENSE_ENTRIES:
            weights = mapping.data[mapping.indptr[start] : mapping.indptr[stop]]
            run = values[:, firsts[start] : lasts[start] + 1]
            out[:, start:stop] = run @ weights.reshape(stop - start, -1).T
            sparse[start:stop] = False
    rest = mapping[:, np.flatnonzero(sparse)]
    used = np.unique(rest.indices)
    out[:, sparse] = values[:, used] @ rest[used]
    return out
