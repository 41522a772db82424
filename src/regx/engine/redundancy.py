"""Features that carry the same information: copies, near-copies and exact linear identities.

`family` numbers each feature's category term, or is -1. Levels of one category depend on each
other by construction, which is never reported.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse
from numpy.typing import NDArray

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.problem import Problem

# What an exact identity may leave of a unit column.
EXACT = 1e-7
# Far more than single precision can put a correlation out by.
ROUGH = 1e-3
# With more columns than rows, identities of up to this many other columns are sought...
PURSUIT_STEPS = 4
# ...if rows * columns^2 is no more than this.
PURSUIT_WORK = 2e10


class Identity(NamedTuple):
    """sum(weights * the unit columns of `features`) = 0."""

    features: Index
    weights: Vector


def correlations(problem: Problem, rows: Index | slice, columns: Index | slice) -> Matrix:
    if problem.cross is not None:
        return problem.cross[rows][:, columns]
    x, _ = problem.rows
    return x[:, rows].T @ x[:, columns]


def near_copies(problem: Problem, threshold: float, family: Index) -> list[Index]:
    """Sets in which every pair has |r| of at least the threshold, by complete linkage."""
    threshold -= 1e-12

    linked = []
    for start, r in _upper_blocks(problem):
        rows, columns = np.divmod(np.flatnonzero(np.abs(r, out=r) >= threshold - ROUGH), r.shape[1])
        first, second, sure = start + rows, start + columns, r[rows, columns] >= threshold + ROUGH
        keep = (first < second) & ((family[first] != family[second]) | (family[first] < 0))
        linked.append(np.array([first, second, sure], dtype=np.int32)[:, keep])
    first, second, sure = np.hstack(linked)
    labels, groups = connect(problem.width, first, second), []
    sure_links = np.bincount(labels[first], sure, problem.width)
    for members in sets_of(labels):
        if sure_links[labels[members[0]]] == math.comb(len(members), 2):
            groups.append(members)
            continue
        closeness = np.abs(problem.take(members).gram)
        if (own := family[members]).max() >= 0:
            closeness[(own[:, None] == own) & (own >= 0)] = -1.0
        groups += [members[own] for own in _complete_linkage(closeness, threshold)]
    return sorted(groups, key=lambda group: int(group[0]))


def _complete_linkage(closeness: Matrix, least: float) -> list[Index]:
    """Join clusters that are each other's nearest, while their farthest members are close enough.

    Following nearest neighbours always ends at such a pair, and the order of joins is immaterial.
    """
    # Rounding can leave the two triangles apart, and then the trail might run in a circle.
    closeness = np.minimum(closeness, closeness.T)
    np.fill_diagonal(closeness, -1.0)
    clusters = {k: [k] for k in range(len(closeness))}
    trail: list[int] = []
    waiting = list(reversed(clusters))
    while trail or waiting:
        trail = trail or [waiting.pop()]
        row = closeness[trail[-1]]
        nearest = int(row.argmax())
        if row[nearest] < least:
            trail.pop()
        elif len(trail) > 1 and row[trail[-2]] >= row[nearest]:
            kept, gone = sorted((trail.pop(), trail.pop()))
            closeness[kept] = closeness[:, kept] = np.minimum(closeness[kept], closeness[gone])
            closeness[gone] = closeness[:, gone] = -1.0
            clusters[kept] += clusters.pop(gone)
            waiting.append(kept)
        else:
            trail.append(nearest)
    return [np.sort(members) for members in clusters.values() if len(members) > 1]


def closest_pairs(problem: Problem, family: Index, count: int) -> list[tuple[int, int, float]]:
    """The pairs of features with the largest |r|, each with its r."""
    pairs = []
    for start, r in _upper_blocks(problem):
        own = family[start : start + len(r), None]
        r = np.triu(r * ((own != family[start:]) | (own < 0)), 1)
        largest = np.argpartition(-np.abs(r), min(count, r.size) - 1, axis=None)[:count]
        places = zip(*np.unravel_index(largest, r.shape), strict=True)
        pairs += [(start + int(i), start + int(j), float(r[i, j])) for i, j in places if r[i, j]]
    rough = sorted(pairs, key=lambda pair: (-round(abs(pair[2]), 12), pair))[:count]
    return [
        (i, j, correlations(problem, slice(i, i + 1), slice(j, j + 1)).item()) for i, j, _ in rough
    ]


def exact_copies(problem: Problem, features: Index, family: Index) -> list[Index]:
    """The sets of columns that equal one of the given features, but for a shift and a scale."""
    r = correlations(problem, features, slice(None))
    rows, second = np.nonzero(np.abs(r) > 1 - 1e-9)
    first, signs = features[rows], np.sign(r[rows, second])
    distinct = (first != second) & ((family[first] != family[second]) | (family[first] < 0))
    if not distinct.any():
        return []
    first, second, x = first[distinct], second[distinct], problem.rows[0]
    pairs = zip(first, second, signs[distinct], strict=True)
    same = np.array([np.linalg.norm(x[:, i] - sign * x[:, j]) < EXACT for i, j, sign in pairs])
    return sets_of(connect(problem.width, first[same], second[same]))


def identities(
    problem: Problem, features: Index, family: Index, rows: int
) -> list[Identity] | None:
    """Exact relations among three or more of the features; None if they are too many to search."""
    if len(features) < rows - 1:
        # Only nearly singular columns are worth the rows' factor, which may cost a pass.
        if np.linalg.eigvalsh(correlations(problem, features, features)).min(initial=1.0) > 1e-9:
            return []
        found = _by_elimination(problem.rows[0][:, features])
    elif rows * len(features) ** 2 <= PURSUIT_WORK:
        found = _by_pursuit(problem.rows[0][:, features], min(PURSUIT_STEPS, (rows - 2) // 3))
    else:
        return None
    distinct = {}
    for members, weights in found:
        order = np.argsort(members)
        members = features[members[order]]
        if len(members) > 2 and (family[members[0]] < 0 or np.ptp(family[members]) > 0):
            distinct[members.tobytes()] = Identity(members, weights[order])
    return list(distinct.values())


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


def _upper_blocks(problem: Problem) -> Iterator[tuple[int, NDArray[np.floating[Any]]]]:
    """The correlations from the diagonal rightwards, a few rows at a time.

    On wide data they are in single precision, and within ROUGH of the truth.
    """
    for start in range(0, problem.width, step := max((1 << 19) // problem.width, 128)):
        if problem.wide:
            yield start, problem.single[:, start : start + step].T @ problem.single[:, start:]
        else:
            yield start, problem.gram[start : start + step, start:].copy()


def _by_elimination(x: Matrix) -> Iterator[Identity]:
    """Take columns in turn; one that the earlier independent ones explain gives an identity."""
    q, r = np.empty((x.shape[1], len(x))), np.zeros((x.shape[1],) * 2)
    kept: list[int] = []
    for j, column in enumerate(x.T):
        k = len(kept)
        along = q[:k] @ column
        again = q[:k] @ (left := column - along @ q[:k])
        left, along = left - again @ q[:k], along + again
        if (length := np.linalg.norm(left)) > EXACT:
            q[k], r[:k, k], r[k, k] = left / length, along, length
            kept.append(j)
        else:
            weights = scipy.linalg.solve_triangular(r[:k, :k], along)
            yield _identity(np.array(kept), weights, j)


def _by_pursuit(x: Matrix, steps: int) -> Iterator[Identity]:
    """Explain each column by the few others that help most, and keep the exact results."""
    for start in range(0, x.shape[1] if steps > 1 else 0, 512):
        own = np.arange(start, min(start + 512, x.shape[1]))
        left, chosen = x.T[own], np.empty((len(own), 0), dtype=np.int64)
        for _ in range(steps):
            score = np.abs(left @ x)
            np.put_along_axis(score, np.column_stack([own, chosen]), -1.0, axis=1)
            chosen = np.column_stack([chosen, score.argmax(axis=1)])
            basis = x.T[chosen]
            weights = (x.T[own, None] @ np.linalg.pinv(basis, rtol=EXACT))[:, 0]
            left = x.T[own] - np.einsum("ik,ikj->ij", weights, basis)
            exact = np.linalg.norm(left, axis=1) < EXACT
            yield from map(_identity, chosen[exact], weights[exact], own[exact])
            own, left, chosen = own[~exact], left[~exact], chosen[~exact]


def _identity(others: Index, weights: Vector, column: int) -> Identity:
    used = np.abs(weights) > 10 * EXACT
    return Identity(np.append(others[used], column), np.append(weights[used], -1.0))
