"""Finding up to three columns that give the target away, by sums and products."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.phrases import equation, short

# Of the target's deviation: what is left by an exact fit, and by a nearly exact one (R2 0.999).
EXACT = 1e-7
NEARLY = 1e-3**0.5
MOST_CANDIDATES = 40


class Formula(NamedTuple):
    columns: list[str]
    text: str
    left: float
    exact: bool
    # Under 1 if the formula is exact on that share of the rows, and not on the rest.
    share: float = 1.0


def find_formula(names: Sequence[str], x: Matrix, target: str, y: Vector) -> Formula | None:
    """The simplest exact formula or, failing that, the simplest nearly exact one."""
    with np.errstate(all="ignore"):
        log_x, log_y = (np.where(v == 0, np.nan, np.log(np.abs(v))) for v in (x, y))
        found = [_sum(names, x, target, y, subset) for subset in _subsets(x, y, 3)]
        found += (_product(names, x, target, y, subset) for subset in _subsets(log_x, log_y, 3))
        if np.isnan(x).any():
            # A blank often stands for nothing to add.
            zeroed = np.nan_to_num(x)
            found += (_sum(names, zeroed, target, y, subset) for subset in _subsets(zeroed, y, 3))
        if not any(formula and formula.exact for formula in found):
            few = slice(None, None, -(-len(y) // 1000))
            likely = (*_subsets(x[few], y[few], 2), *_subsets(log_x[few], log_y[few], 2))
            subsets = _with_third(x[few], y[few], [s for s in likely if len(s) == 2])
            found += (_sum_of_products(names, x, target, y, s) for s in dict.fromkeys(subsets))
        if not any(formula and formula.left < NEARLY for formula in found):
            # A typing error or two must not hide a formula, nor a wild target mislead the search.
            tame = np.clip(y, *np.quantile(y, [0.01, 0.99]))
            found += (_mostly(names, x, target, y, subset) for subset in _subsets(x, tame, 3))
        # The target's logarithm, or its exponential, left in the table.
        if np.all(y > 0):
            found += (_sum(names, x, f"log({target})", log_y, s) for s in _subsets(x, log_y, 1))
        for (j,) in _subsets(log_x, y, 1):
            fit = _sum([f"log({names[j]})"], np.log(x[:, [j]]), target, y, [0])
            found.append(fit and fit._replace(columns=[names[j]]))
    close = [formula for formula in found if formula and formula.left < NEARLY]
    return min(close, key=lambda f: (not f.exact, len(f.columns), f.left), default=None)


def _subsets(x: Matrix, y: Vector, most: int) -> Iterator[list[int]]:
    """The few best single columns, pairs and triples, by a full search among likely columns."""
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    if len(y) < 10 or np.ptp(y) == 0 or x.shape[1] == 0:
        return
    x, y = _unit(x), _unit(y[:, None])[:, 0]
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


def _with_third(x: Matrix, y: Vector, pairs: list[list[int]]) -> Iterator[tuple[int, ...]]:
    """Each pair, with the column whose products with it explain most of what it leaves."""
    x, y = _unit(x) * np.sqrt(len(y)), _unit(y[:, None])
    for i, j in pairs:
        base = np.column_stack([np.ones(len(x)), x[:, i], x[:, j], x[:, i] * x[:, j]])
        left = y - base @ np.linalg.lstsq(base, y)[0]
        promise = np.square(_unit(base * left).T @ x).sum(axis=0)
        thirds = np.setdiff1d(np.argsort(-promise, kind="stable")[:MOST_CANDIDATES], [i, j])
        terms = np.concatenate(np.broadcast_arrays(base, x.T[thirds, :, None] * base), axis=2)
        moments = terms.mT @ y
        slopes = np.linalg.solve(terms.mT @ terms + 1e-8 * len(x) * np.eye(8), moments)
        best = np.argsort(-(slopes * moments).sum(axis=(1, 2)), kind="stable")[:1]
        yield tuple(sorted([i, j, *thirds[best].tolist()]))


def _unit(x: Matrix) -> Matrix:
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


def _sum(
    names: Sequence[str], x: Matrix, target: str, y: Vector, subset: list[int]
) -> Formula | None:
    rows = np.isfinite(x[:, subset]).all(axis=1)
    x, y = x[rows][:, subset], y[rows]
    if not _enough(x, y, rows.size):
        return None
    centred, scale = x - x.mean(axis=0), np.maximum(x.std(axis=0), 1e-300)
    slopes = np.linalg.lstsq(centred / scale, y - y.mean())[0] / scale
    left, exact = _judge(y, y - y.mean() - centred @ slopes)
    intercept = y.mean() - x.mean(axis=0) @ slopes
    intercept *= abs(intercept) > max(left, EXACT) * y.std()
    used = [names[j] for j in subset]
    return Formula(used, equation(target, used, slopes.tolist(), intercept), left, exact)


def _mostly(
    names: Sequence[str], x: Matrix, target: str, y: Vector, subset: list[int]
) -> Formula | None:
    """A sum that is exact once the worst twentieth of the rows is left out."""
    rows = np.flatnonzero(np.isfinite(x[:, subset]).all(axis=1))
    if len(rows) < max(40, len(y) / 4):
        return None
    a = np.column_stack([_unit(x[rows][:, subset]), np.ones(len(rows))])
    kept = np.argsort(np.abs(y[rows] - np.median(y[rows])))[: len(rows) * 19 // 20]
    for _ in range(4):
        misses = np.abs(y[rows] - a @ np.linalg.lstsq(a[kept], y[rows][kept])[0])
        kept = np.argsort(misses)[: len(kept)]
    found = _sum(names, x[rows[kept]], target, y[rows[kept]], subset)
    if found is None or not found.exact or len(np.unique(y[rows[kept]])) < 10:
        return None
    share = float(np.mean(misses <= 2 * misses[kept].max() + EXACT * y[rows[kept]].std()))
    return found._replace(exact=False, share=min(share, 0.99))


def _product(
    names: Sequence[str], x: Matrix, target: str, y: Vector, subset: list[int]
) -> Formula | None:
    logs = np.log(np.abs(np.column_stack([x[:, subset], y])))
    logs = logs[np.isfinite(logs).all(axis=1)]
    if len(logs) < 10:
        return None
    logs -= logs.mean(axis=0)
    powers = np.round(2 * np.linalg.lstsq(logs[:, :-1], logs[:, -1])[0]) / 2
    product = np.prod(x[:, subset] ** powers, axis=1)
    rows = np.isfinite(product)
    if not powers.all() or not _enough(x[rows][:, subset], y[rows], len(y)):
        return None
    product, y = product[rows], y[rows]
    factor = float(product @ y / (product @ product))
    left, exact = _judge(y, y - factor * product)
    text = short(factor)
    for j, power in sorted(zip(subset, powers.tolist(), strict=True), key=lambda term: term[1] < 0):
        text += f" {'*' if power > 0 else '/'} {names[j]}"
        text += f"^{abs(power):g}" if abs(power) != 1 else ""
    return Formula(
        [names[j] for j in subset], f"{target} = {text.removeprefix('1 * ')}", left, exact
    )


def _sum_of_products(
    names: Sequence[str], x: Matrix, target: str, y: Vector, subset: tuple[int, ...]
) -> Formula | None:
    """An exact formula such as `quantity * price * (1 - discount)`, multiplied out."""
    terms = [term for size in (1, 2, 3) for term in combinations(subset, size)]
    labels = [" * ".join(names[j] for j in term) for term in terms]
    products = np.column_stack([x[:, term].prod(axis=1) for term in terms])
    products[np.abs(products) > 1e140] = np.nan
    kept = list(range(len(terms)))
    found = _sum(labels, products, target, y, kept)
    # Eight numbers can match a target of few different values by luck.
    if found is None or not found.exact or len(np.unique(y)) < 20:
        return None
    for k in reversed(range(len(terms))):
        fewer = [other for other in kept if other != k]
        if fewer and (simpler := _sum(labels, products, target, y, fewer)) and simpler.exact:
            kept, found = fewer, simpler
    return found._replace(columns=[names[j] for j in subset if any(j in terms[k] for k in kept)])


def _enough(x: Matrix, y: Vector, rows: int) -> bool:
    """A few rows fit anything, and so do the few on which a sparse column is not blank."""
    return len(y) >= max(8 + 2 * x.shape[1], rows / 4) and bool(np.ptp(y) > 0)


def _judge(y: Vector, residual: Vector) -> tuple[float, bool]:
    """What is left, and whether it is no more than the rounding of the target as written."""
    size = float(np.sqrt(np.mean(residual**2)))
    left = size / float(y.std())
    if not left < 3e-3:
        return left, False
    whole = (d for d in range(9) if np.allclose(y * 10**d, np.rint(y * 10**d), 1e-13, 1e-6))
    return left, left < EXACT or size <= 0.6 * 10.0 ** -next(whole, 99)
