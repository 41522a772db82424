"""Items joined into sets."""

from collections.abc import Iterable

import numpy as np
import scipy.sparse

from regx.engine.arrays import Index


def connect(count: int, first: Index, second: Index) -> Index:
    """A label for each of `count` items, shared by all that are linked by first[k], second[k]."""
    from scipy.sparse.csgraph import connected_components

    links = scipy.sparse.coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    return np.asarray(connected_components(links, directed=False)[1])


def join_sets(count: int, sets: Iterable[Index]) -> Index:
    """Labels from 0 up, under which sets that overlap are one."""
    links = [np.zeros((2, 0), dtype=np.int64), *(np.array([own[1:], own[:-1]]) for own in sets)]
    return connect(count, *np.hstack(links))


def sets_of(labels: Index, fewest: int = 2) -> list[Index]:
    """The positions that share each label, ordered by their first."""
    order = np.argsort(labels, kind="stable")
    _, starts, sizes = np.unique(labels[order], return_index=True, return_counts=True)
    starts, sizes = starts[sizes >= fewest], sizes[sizes >= fewest]
    ranks = np.argsort(order[starts])
    ends = zip(starts[ranks].tolist(), (starts + sizes)[ranks].tolist(), strict=True)
    return [order[start:stop] for start, stop in ends]
