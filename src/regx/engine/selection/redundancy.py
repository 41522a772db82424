"""Features that carry the same information: copies, near-copies and exact linear identities.

`category` is `Preparation.categories`: each feature's term if it is a level, or -1. Levels of one
category depend on each other by construction, which is never reported. Where no Gram matrix
could hold them, the levels of large categories are not compared.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.sets import connect, sets_of
from regx.engine.solvers.quadratic import Quadratic
from regx.engine.terms.levels import MANY_LEVELS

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


def near_copies(loss: Quadratic, threshold: float, category: Index) -> list[Index]:
    """Sets in which every pair has |r| of at least the threshold, by complete linkage."""
    if (few := _comparable(loss, category)) is not None:
        return [few[own] for own in near_copies(loss.take(few), threshold, category[few])]
    threshold -= 1e-12
    # First link the pairs that may be close enough. A link is `sure` if rounding cannot undo it.
    linked = [np.zeros((3, 0), np.int32)]
    for start, r in _upper_blocks(loss):
        rows, columns = np.divmod(np.flatnonzero(np.abs(r, out=r) >= threshold - ROUGH), r.shape[1])
        first, second, sure = start + rows, start + columns, r[rows, columns] >= threshold + ROUGH
        keep = (first < second) & ((category[first] != category[second]) | (category[first] < 0))
        linked.append(np.array([first, second, sure], dtype=np.int32)[:, keep])
    first, second, sure = np.hstack(linked)
    labels, groups = connect(loss.width, first, second), []
    sure_links = np.bincount(labels[first], sure, loss.width)
    for members in sets_of(labels):
        # A connected set needs clustering, unless every pair in it has a sure link.
        if sure_links[labels[members[0]]] == math.comb(len(members), 2):
            groups.append(members)
            continue
        closeness = np.abs(loss.take(members).gram)
        if (own := category[members]).max() >= 0:
            closeness[(own[:, None] == own) & (own >= 0)] = -1.0
        groups += [members[own] for own in _complete_linkage(closeness, threshold)]
    return sorted(groups, key=lambda group: int(group[0]))


def _complete_linkage(closeness: Matrix, least: float) -> list[Index]:
    """The clusters of two or more in which every pair is at least this close."""
    from scipy.cluster.hierarchy import fcluster, linkage

    distances = np.maximum(1 - closeness[np.triu_indices(len(closeness), 1)], 0.0)
    return sets_of(fcluster(linkage(distances, "complete"), 1 - least, "distance"))


def closest_pairs(loss: Quadratic, category: Index, count: int) -> list[tuple[int, int, float]]:
    """The pairs of features with the largest |r|, each with its r."""
    if (few := _comparable(loss, category)) is not None:
        found = closest_pairs(loss.take(few), category[few], count)
        return [(int(few[i]), int(few[j]), r) for i, j, r in found]
    pairs = []
    for start, r in _upper_blocks(loss):
        own = category[start : start + len(r), None]
        r = np.triu(r * ((own != category[start:]) | (own < 0)), 1)
        largest = np.argpartition(-np.abs(r), min(count, r.size) - 1, axis=None)[:count]
        places = zip(*np.unravel_index(largest, r.shape), strict=True)
        pairs += [(start + int(i), start + int(j), float(r[i, j])) for i, j in places if r[i, j]]
    rough = sorted(pairs, key=lambda pair: (-round(abs(pair[2]), 12), pair))[:count]
    return [(i, j, loss.correlations(slice(i, i + 1), slice(j, j + 1)).item()) for i, j, _ in rough]


def exact_copies(loss: Quadratic, features: Index, category: Index) -> list[Index]:
    """The sets of columns that equal one of the given features, but for a shift and a scale."""
    if (few := _comparable(loss, category)) is not None:
        places = np.flatnonzero(np.isin(few, features))
        return [few[own] for own in exact_copies(loss.take(few), places, category[few])]
    r = loss.correlations(features, slice(None))
    rows, second = np.nonzero(np.abs(r) > 1 - 1e-9)
    first, signs = features[rows], np.sign(r[rows, second])
    distinct = (first != second) & ((category[first] != category[second]) | (category[first] < 0))
    if not distinct.any():
        return []
    first, second, x = first[distinct], second[distinct], loss.rows[0]
    pairs = zip(first, second, signs[distinct], strict=True)
    same = np.array([np.linalg.norm(x[:, i] - sign * x[:, j]) < EXACT for i, j, sign in pairs])
    return sets_of(connect(loss.width, first[same], second[same]))


def identities(
    loss: Quadratic, features: Index, category: Index, rows: int
) -> list[Identity] | None:
    """Exact relations among three or more of the features; None if they are too many to search."""
    if (few := _comparable(loss, category)) is not None:
        places = np.flatnonzero(np.isin(few, features))
        among_few = identities(loss.take(few), places, category[few], rows)
        return among_few and [own._replace(features=few[own.features]) for own in among_few]
    if len(features) < rows - 1:
        # Only nearly singular columns are worth the rows' factor, which may cost a pass.
        if np.linalg.eigvalsh(loss.correlations(features, features)).min(initial=1.0) > 1e-9:
            return []
        found = _by_elimination(loss.rows[0][:, features])
    elif rows * len(features) ** 2 <= PURSUIT_WORK:
        found = _by_pursuit(loss.rows[0][:, features], min(PURSUIT_STEPS, (rows - 2) // 3))
    else:
        return None
    distinct = {}
    for members, weights in found:
        order = np.argsort(members)
        members = features[members[order]]
        if len(members) > 2 and (category[members[0]] < 0 or np.ptp(category[members]) > 0):
            distinct[members.tobytes()] = Identity(members, weights[order])
    return list(distinct.values())


def _comparable(loss: Quadratic, category: Index) -> Index | None:
    """None if all the features are."""
    large = (category >= 0) & (np.bincount(category + 1)[category + 1] > MANY_LEVELS)
    return np.flatnonzero(~large) if loss.scatter is not None and large.any() else None


def _upper_blocks(loss: Quadratic) -> Iterator[tuple[int, NDArray[np.floating[Any]]]]:
    """The correlations from the diagonal rightwards, a few rows at a time.

    On wide data they are in single precision, and within ROUGH of the truth.
    """
    step = max((1 << 19) // max(loss.width, 1), 128)
    for start in range(0, loss.width, step):
        if loss.wide:
            x = loss.single_precision
            yield start, x[:, start : start + step].T @ x[:, start:]
        else:
            yield start, loss.gram[start : start + step, start:].copy()


def _by_elimination(x: Matrix) -> Iterator[Identity]:
    """Take columns in turn; one that the earlier independent ones explain gives an identity."""
    q, r = np.empty((x.shape[1], len(x))), np.zeros((x.shape[1],) * 2)
    kept: list[int] = []
    for j, column in enumerate(x.T):
        k = len(kept)
        along = q[:k] @ column
        left = column - along @ q[:k]
        # Gram-Schmidt, done twice, which keeps q orthogonal.
        again = q[:k] @ left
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
