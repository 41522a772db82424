"""Which few columns, out of perhaps thousands, are worth trying in a formula for the target."""

from collections.abc import Iterator

import numpy as np

from regx.data.evidence.values import centred_columns, largest_first, spaced_rows
from regx.engine.arrays import Array, Index, Matrix, Vector

MOST_CANDIDATES = 40
ROWS_FOR_PRODUCTS = 1000
# Keeps the normal equations solvable where columns repeat each other.
RIDGE = 1e-8


def best_subsets(x: Matrix, y: Vector, largest: int) -> Iterator[list[int]]:
    """Yield the few subsets of 1 to `largest` (at most 3) columns that fit y best, linearly.

    The search is exhaustive among the columns that `_likely_columns` keeps.
    """
    known = np.isfinite(y)
    if known.sum() < 10 or np.ptp(y[known]) == 0 or x.shape[1] == 0:
        return
    x = unit_columns(x[known])
    y = unit_columns(y[known, None])[:, 0]
    likely = _likely_columns(x, y, jointly=largest > 1)
    with_target = np.column_stack([x[:, likely], y])
    gram = with_target.T @ with_target
    for j in largest_first(np.abs(gram[-1, :-1]))[:3]:
        yield [int(likely[j])]
    if largest == 1:
        return
    for _, pair in _best_pairs(gram, 3):
        yield sorted(likely[pair].tolist())
    if largest == 2:
        return
    triples = []
    for k in np.flatnonzero(np.diag(gram)[:-1] > 0).tolist():
        # The Gram matrix of what column k leaves of the others.
        reduced = gram - np.outer(gram[k], gram[k]) / gram[k, k]
        for unexplained, pair in _best_pairs(reduced, 1):
            triples.append((unexplained, sorted(likely[[k, *pair]].tolist())))
    for _, triple in sorted(triples)[:9]:
        yield triple


def best_for_products(x: Matrix, y: Vector) -> list[tuple[int, ...]]:
    """Return the triples of columns whose products are likeliest to add up to y."""
    rows = spaced_rows(len(y), ROWS_FOR_PRODUCTS)
    x = x[rows]
    y = y[rows]
    likely = (*best_subsets(x, y, 2), *best_subsets(logs_of(x), logs_of(y), 2))
    pairs = dict.fromkeys(tuple(subset) for subset in likely if len(subset) == 2)
    x = unit_columns(x) * np.sqrt(len(y))
    y = unit_columns(y[:, None])
    return list(dict.fromkeys(_with_best_third(x, y, *pair) for pair in pairs))


def _with_best_third(x: Matrix, y: Matrix, i: int, j: int) -> tuple[int, ...]:
    """Add to columns i and j the one whose products with 1, x_i, x_j and x_i x_j fit y best."""
    base = np.column_stack([np.ones(len(x)), x[:, i], x[:, j], x[:, i] * x[:, j]])
    residuals = y - base @ np.linalg.lstsq(base, y)[0]
    promise = np.square(unit_columns(base * residuals).T @ x).sum(axis=0)
    thirds = np.setdiff1d(largest_first(promise)[:MOST_CANDIDATES], [i, j])
    # For each third column, a least-squares fit on eight terms: (thirds, rows, 8).
    terms = np.concatenate(np.broadcast_arrays(base, x.T[thirds, :, None] * base), axis=2)
    moments = terms.mT @ y
    slopes = np.linalg.solve(terms.mT @ terms + RIDGE * len(x) * np.eye(8), moments)
    explained = (slopes * moments).sum(axis=(1, 2))
    return tuple(sorted([i, j, *thirds[largest_first(explained)[:1]].tolist()]))


def logs_of(values: Matrix) -> Matrix:
    """Return the logarithms of the absolute values, with NaN for a zero."""
    return np.where(values == 0, np.nan, np.log(np.abs(values)))


def unit_columns(x: Matrix) -> Matrix:
    """Centre the columns and scale them to length 1. A gap takes the mean."""
    centred = centred_columns(x)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300))


def _likely_columns(x: Matrix, y: Vector, *, jointly: bool) -> Index:
    """Shortlist columns by correlation with y and, if `jointly`, by slope in a fit on them all."""
    rows, columns = x.shape
    weights: list[Array] = [y @ x]
    if jointly and columns > MOST_CANDIDATES:
        if rows < columns:
            weights.append(np.linalg.solve(x @ x.T + RIDGE * np.eye(rows), y) @ x)
        else:
            weights.append(np.linalg.solve(x.T @ x + RIDGE * np.eye(columns), y @ x))
    return np.unique([largest_first(np.abs(weight))[:MOST_CANDIDATES] for weight in weights])


def _best_pairs(gram: Matrix, most: int) -> list[tuple[float, list[int]]]:
    """Return (residual sum of squares, pair) for the `most` pairs that best fit the last column.

    With g = X'X, d its diagonal and c = X'y, columns i and j explain
    (c_i^2 d_j + d_i c_j^2 - 2 g_ij c_i c_j) / (d_i d_j - g_ij^2).
    """
    g = gram[:-1, :-1]
    c = gram[-1, :-1]
    d = np.diag(g)
    determinant = np.outer(d, d) - g * g
    explained = (np.outer(c * c, d) + np.outer(d, c * c) - 2 * g * np.outer(c, c)) / determinant
    usable = np.triu(determinant > 1e-12, 1)
    unexplained = np.where(usable, gram[-1, -1] - explained, np.inf)
    best = np.argsort(unexplained, axis=None, kind="stable")[: min(most, int(usable.sum()))]
    return [(float(unexplained.flat[k]), list(divmod(k, len(d)))) for k in best.tolist()]
