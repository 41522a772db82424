"""Features that carry the same information: copies, near-copies and exact linear identities.

`category` is `Preparation.categories`: each feature's term if it is a level, or -1. Levels of one
category depend on each other by construction, which is never reported. Where no Gram matrix
could hold them, the levels of large categories are not compared.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.linalg

from regx.engine import plan
from regx.engine.arrays import Array, Index, Mask, Matrix, Vector
from regx.engine.losses.quadratic import Quadratic
from regx.engine.sets import connect, sets_of
from regx.engine.terms.levels import in_large_category

# The longest residual that an exact identity may leave of a unit-length column.
EXACT = 1e-7
# A safe bound on the error of a correlation that is computed in single precision.
PRECISION_MARGIN = 1e-3
# With more columns than rows, identities of up to this many other columns are sought, for a batch
# of this many columns at a time.
PURSUIT_STEPS = 4
PURSUIT_BATCH = 512
# Correlations are worked out in strips of about this many cells.
STRIP_CELLS = 1 << 19


class Identity(NamedTuple):
    """An exact linear relation: sum(weights * the unit-length columns of `features`) = 0."""

    features: Index
    weights: Vector


def near_copies(loss: Quadratic, threshold: float, category: Index) -> list[Index]:
    """Return the sets in which every pair has |r| at the threshold or more, by complete linkage."""
    compared, loss, category = _comparable(loss, category)
    threshold -= 1e-12
    first, second, is_sure = _close_pairs(loss, threshold, category)
    labels = connect(loss.width, first, second)
    sure_links = np.bincount(labels[first], is_sure, minlength=loss.width)
    sets = []
    for members in sets_of(labels):
        # A connected set needs clustering, unless every pair in it has a sure link.
        if sure_links[labels[members[0]]] == math.comb(len(members), 2):
            sets.append(members)
            continue
        closeness = np.abs(loss.take(members).gram)
        closeness[_of_one_category(category[members, None], category[members])] = -1.0
        sets += [members[cluster] for cluster in _complete_linkage(closeness, threshold)]
    return [compared[members] for members in sorted(sets, key=lambda members: int(members[0]))]


def _close_pairs(loss: Quadratic, threshold: float, category: Index) -> Index:
    """Return the pairs whose |r| may reach the threshold, as rows of first, second and is_sure.

    `is_sure` is 1 if the pair reaches it by more than rounding could explain.
    """
    pairs = [np.zeros((3, 0), np.int32)]
    for start, r in _upper_strips(loss):
        np.abs(r, out=r)
        rows, columns = np.divmod(np.flatnonzero(r >= threshold - PRECISION_MARGIN), r.shape[1])
        first = start + rows
        second = start + columns
        is_sure = r[rows, columns] >= threshold + PRECISION_MARGIN
        kept = (first < second) & ~_of_one_category(category[first], category[second])
        pairs.append(np.array([first, second, is_sure], dtype=np.int32)[:, kept])
    return np.hstack(pairs)


def _complete_linkage(closeness: Matrix, least: float) -> list[Index]:
    """Return the clusters of two or more in which every pair is at least this close."""
    from scipy.cluster.hierarchy import fcluster, linkage

    distances = np.maximum(1 - closeness[np.triu_indices(len(closeness), 1)], 0.0)
    return sets_of(fcluster(linkage(distances, "complete"), 1 - least, "distance"))


def closest_pairs(loss: Quadratic, category: Index, count: int) -> list[tuple[int, int, float]]:
    """Return the `count` pairs of features with the largest |r|, each with its r."""
    compared, loss, category = _comparable(loss, category)
    closeness: dict[tuple[int, int], float] = {}
    for start, r in _upper_strips(loss):
        r[_of_one_category(category[start : start + len(r), None], category[start:])] = 0.0
        sizes = np.abs(np.triu(r, 1))
        largest = np.argpartition(-sizes, min(count, sizes.size) - 1, axis=None)[:count]
        for i, j in zip(*np.unravel_index(largest, sizes.shape), strict=True):
            if sizes[i, j]:
                closeness[start + int(i), start + int(j)] = round(float(sizes[i, j]), 12)
    closest = sorted(closeness, key=lambda pair: (-closeness[pair], pair))[:count]
    return [
        (compared[i], compared[j], loss.correlations(slice(i, i + 1), slice(j, j + 1)).item())
        for i, j in closest
    ]


def exact_copies(loss: Quadratic, features: Index, category: Index) -> list[Index]:
    """Return the sets of columns that equal one of the `features`, but for a shift and a scale."""
    compared, loss, category = _comparable(loss, category)
    features = np.flatnonzero(np.isin(compared, features))
    r = loss.correlations(features, slice(None))
    rows, second = np.nonzero(np.abs(r) > 1 - 1e-9)
    first = features[rows]
    signs = np.sign(r[rows, second])
    suspects = np.flatnonzero(
        (first != second) & ~_of_one_category(category[first], category[second])
    )
    if not len(suspects):
        return []
    # A correlation loses half the digits of a difference, so the columns themselves decide.
    x, _ = loss.rows
    equal = [
        k for k in suspects if np.linalg.norm(x[:, first[k]] - signs[k] * x[:, second[k]]) < EXACT
    ]
    labels = connect(loss.width, first[equal], second[equal])
    return [compared[members] for members in sets_of(labels)]


def identities(
    loss: Quadratic, features: Index, category: Index, rows: int
) -> list[Identity] | None:
    """Return the exact relations among three or more `features`; None if too many to search."""
    compared, loss, category = _comparable(loss, category)
    features = np.flatnonzero(np.isin(compared, features))
    if len(features) < rows - 1:
        # Only nearly singular columns are worth the rows' factor, which may cost a pass.
        if np.linalg.eigvalsh(loss.correlations(features, features)).min(initial=1.0) > 1e-9:
            return []
        relations = _by_elimination(loss.rows[0][:, features])
    elif plan.seeks_wide_identities(rows, len(features)):
        relations = _by_pursuit(loss.rows[0][:, features], min(PURSUIT_STEPS, (rows - 2) // 3))
    else:
        return None
    distinct = {}
    for indices, weights in relations:
        order = np.argsort(indices)
        members = features[indices[order]]
        if len(members) > 2 and not _of_one_category(category[members], category[members[0]]).all():
            distinct[members.tobytes()] = Identity(compared[members], weights[order])
    return list(distinct.values())


def _of_one_category(first: Index, second: Index) -> Mask:
    """Return whether pairs of features, given by their categories, are levels of the same one."""
    return np.asarray((first == second) & (first >= 0))


def _comparable(loss: Quadratic, category: Index) -> tuple[Index, Quadratic, Index]:
    """Return the features that can be compared, with the loss and the categories of just those."""
    is_large = in_large_category(category)
    if not is_large.any() or plan.compares_every_level(loss.layout):
        return np.arange(len(category)), loss, category
    compared = np.flatnonzero(~is_large)
    return compared, loss.take(compared), category[compared]


def _upper_strips(loss: Quadratic) -> Iterator[tuple[int, Array]]:
    """Yield the upper triangle of the correlation matrix as (first row's index, strip).

    They are within PRECISION_MARGIN of the truth, and may be overwritten.
    """
    step = max(STRIP_CELLS // max(loss.width, 1), 128)
    for start in range(0, loss.width, step):
        yield start, loss.rough_correlations(slice(start, start + step), slice(start, None))


def _by_elimination(x: Matrix) -> Iterator[Identity]:
    """Yield an identity for each column that the earlier independent columns explain.

    Those are kept as X = Q'R. A column v with v = Q'a has the weights R^-1 a on them.
    """
    rows, width = x.shape
    q = np.empty((width, rows))
    r = np.zeros((width, width))
    independent: list[int] = []
    for j, column in enumerate(x.T):
        rank = len(independent)
        along = np.zeros(rank)
        residual = column
        # Gram-Schmidt, done twice, which keeps q orthogonal.
        for _ in range(2):
            projection = q[:rank] @ residual
            residual = residual - projection @ q[:rank]
            along += projection
        length = np.linalg.norm(residual)
        if length > EXACT:
            q[rank] = residual / length
            r[: rank + 1, rank] = np.append(along, length)
            independent.append(j)
        else:
            weights = scipy.linalg.solve_triangular(r[:rank, :rank], along)
            yield _identity(np.array(independent), weights, j)


def _by_pursuit(x: Matrix, steps: int) -> Iterator[Identity]:
    """Yield an identity for each column that orthogonal matching pursuit explains exactly.

    Each step adds the column most correlated with the residual, and refits by least squares.
    """
    if steps < 2:
        return
    columns = x.T
    for start in range(0, len(columns), PURSUIT_BATCH):
        # The columns that are not yet explained, each with its residual and its chosen columns.
        targets = np.arange(start, min(start + PURSUIT_BATCH, len(columns)))
        residuals = columns[targets]
        chosen = np.empty((len(targets), 0), dtype=np.int64)
        for _ in range(steps):
            scores = np.abs(residuals @ x)
            np.put_along_axis(scores, np.column_stack([targets, chosen]), -1.0, axis=1)
            chosen = np.column_stack([chosen, scores.argmax(axis=1)])
            regressors = columns[chosen]
            weights = (columns[targets, None] @ np.linalg.pinv(regressors, rtol=EXACT))[:, 0]
            residuals = columns[targets] - np.einsum("ik,ikj->ij", weights, regressors)
            exact = np.linalg.norm(residuals, axis=1) < EXACT
            yield from map(_identity, chosen[exact], weights[exact], targets[exact])
            targets = targets[~exact]
            residuals = residuals[~exact]
            chosen = chosen[~exact]


def _identity(others: Index, weights: Vector, column: int) -> Identity:
    """Return the identity in which a column is a weighted sum of others, with no zero weights."""
    used = np.abs(weights) > 10 * EXACT
    return Identity(np.append(others[used], column), np.append(weights[used], -1.0))
