"""Which few columns, out of perhaps thousands, are worth trying in a formula for the target."""

from collections.abc import Iterator

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector

MOST_CANDIDATES = 40


def best_subsets(x: Matrix, y: Vector, most: int) -> Iterator[list[int]]:
    """The few best single columns, pairs and triples, by a full search among likely columns."""
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    if len(y) < 10 or np.ptp(y) == 0 or x.shape[1] == 0:
        return
    x, y = unit_columns(x), unit_columns(y[:, None])[:, 0]
    likely = _likely(x, y, most > 1)
    both = np.column_stack([x[:, likely], y])
    gram = both.T @ both
    yield from ([int(likely[j])] for j in np.argsort(-np.abs(gram[-1, :-1]), kind="stable")[:3])
    if most == 1:
        return
    yield from (sorted(likely[[i, j]].tolist()) for _, i, j in _pairs(gram)[:3])
    triples = [
        (left, sorted(likely[[k, i, j]].tolist()))
        for k in range(len(likely))
        if gram[k, k] > 0
        for left, i, j in _pairs(gram - np.outer(gram[k], gram[k]) / gram[k, k])[:1]
    ]
    yield from (triple for _, triple in sorted(triples)[:9])


def best_for_products(x: Matrix, y: Vector) -> list[tuple[int, ...]]:
    """Likely pairs, each with the column whose products with it explain most of what it leaves."""
    step = -(-len(y) // 1000)
    x, y, subsets = x[::step], y[::step], []
    likely = (*best_subsets(x, y, 2), *best_subsets(logs_of(x), logs_of(y), 2))
    pairs = dict.fromkeys(tuple(subset) for subset in likely if len(subset) == 2)
    x, y = unit_columns(x) * np.sqrt(len(y)), unit_columns(y[:, None])
    for i, j in pairs:
        base = np.column_stack([np.ones(len(x)), x[:, i], x[:, j], x[:, i] * x[:, j]])
        left = y - base @ np.linalg.lstsq(base, y)[0]
        promise = np.square(unit_columns(base * left).T @ x).sum(axis=0)
        thirds = np.setdiff1d(np.argsort(-promise, kind="stable")[:MOST_CANDIDATES], [i, j])
        terms = np.concatenate(np.broadcast_arrays(base, x.T[thirds, :, None] * base), axis=2)
        moments = terms.mT @ y
        slopes = np.linalg.solve(terms.mT @ terms + 1e-8 * len(x) * np.eye(8), moments)
        best = np.argsort(-(slopes * moments).sum(axis=(1, 2)), kind="stable")[:1]
        subsets.append(tuple(sorted([i, j, *thirds[best].tolist()])))
    return list(dict.fromkeys(subsets))


def logs_of(values: Matrix) -> Matrix:
    return np.where(values == 0, np.nan, np.log(np.abs(values)))


def unit_columns(x: Matrix) -> Matrix:
    """Columns of length 1 about their means, with gaps at the mean."""
    seen = np.isfinite(x)
    x = np.where(seen, x, 0.0)
    x = np.where(seen, x - x.sum(axis=0) / np.maximum(seen.sum(axis=0), 1), 0.0)
    return np.asarray(x / np.maximum(np.linalg.norm(x, axis=0), 1e-300))


def _likely(x: Matrix, y: Vector, jointly: bool) -> Index:
    """The columns that weigh most alone, and those that weigh most in a fit on all of them."""
    scores = [np.abs(y @ x)]
    if jointly and x.shape[1] > MOST_CANDIDATES:
        if len(x) < x.shape[1]:
            scores.append(np.abs(np.linalg.solve(x @ x.T + 1e-8 * np.eye(len(x)), y) @ x))
        else:
            scores.append(np.abs(np.linalg.solve(x.T @ x + 1e-8 * np.eye(x.shape[1]), y @ x)))
    return np.unique([np.argsort(-score, kind="stable")[:MOST_CANDIDATES] for score in scores])


def _pairs(gram: Matrix) -> list[tuple[float, int, int]]:
    """The pairs that leave least of the last column unexplained, best first."""
    g, c, d = gram[:-1, :-1], gram[-1, :-1], np.diag(gram)[:-1]
    determinant = np.outer(d, d) - g * g
    explained = (np.outer(c * c, d) + np.outer(d, c * c) - 2 * g * np.outer(c, c)) / determinant
    usable = np.triu(determinant > 1e-12, 1)
    left = np.where(usable, gram[-1, -1] - explained, np.inf)
    best = np.argsort(left, axis=None, kind="stable")[: min(3, int(usable.sum()))]
    return [(float(left.flat[k]), *divmod(int(k), len(d))) for k in best]
