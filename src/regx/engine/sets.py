"""Labels for things that belong together, and the positions that share each label."""

from collections.abc import Iterable, Sequence

import numpy as np
import scipy.sparse

from regx.engine.arrays import Index


def connect(count: int, first: Index, second: Index) -> Index:
    """Label `count` positions by connected component, where first[k] is linked to second[k]."""
    from scipy.sparse.csgraph import connected_components

    links = scipy.sparse.coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    _, labels = connected_components(links, directed=False)
    return np.asarray(labels)


def join_sets(count: int, sets: Iterable[Index]) -> Index:
    """Label `count` positions from 0 up, so that sets which overlap share one label."""
    chains = [np.array([members[1:], members[:-1]]) for members in sets]
    first, second = np.hstack([np.zeros((2, 0), dtype=np.int64), *chains])
    return connect(count, first, second)


def first_of_joined(labellings: Sequence[Index]) -> Index:
    """Return for each position the first that is linked to it by labels shared in any of these."""
    count = len(labellings[0])
    firsts = [_first_with_label(labels) for labels in labellings]
    positions = np.tile(np.arange(count), len(firsts))
    return _first_with_label(connect(count, positions, np.concatenate(firsts)))


def _first_with_label(labels: Index) -> Index:
    _, firsts, places = np.unique(labels, return_index=True, return_inverse=True)
    return np.asarray(firsts[places])


def sets_of(labels: Index, fewest: int = 2) -> list[Index]:
    """Return the positions of each label that occurs `fewest` times or more, by first position."""
    order = np.argsort(labels, kind="stable")
    _, starts, sizes = np.unique(labels[order], return_index=True, return_counts=True)
    kept = np.flatnonzero(sizes >= fewest)
    kept = kept[np.argsort(order[starts[kept]])]
    spans = zip(starts[kept].tolist(), sizes[kept].tolist(), strict=True)
    return [order[start : start + size] for start, size in spans]
