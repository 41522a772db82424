"""Grouping of near-copies, against SciPy's clustering."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage

from regx.engine.selection.redundancy import near_copies

from support import correlated_data, fitter_for


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("rows", "columns", "rho"), [(300, 60, 0.97), (30, 400, 0.93), (8, 500, 0)]
)
def test_near_copies_are_the_clusters_of_complete_linkage(rows, columns, rho, seed):
    x, y = correlated_data(rows, columns, seed, rho)
    distances = 1 - np.abs(np.corrcoef(x.T))[np.triu_indices(columns, 1)]
    labels = fcluster(linkage(distances, "complete"), 0.1, "distance")
    theirs = sorted(np.flatnonzero(labels == k).tolist() for k in set(labels))
    ours = near_copies(fitter_for(x, y).objective().least_squares, 0.9, np.full(columns, -1))
    assert [group.tolist() for group in ours] == [group for group in theirs if len(group) > 1]
    assert len(ours) > 5
