"""Finding up to three columns that give the target away, by sums and products."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from regx.data.evidence.subsets import best_for_products, best_subsets, logs_of, unit_columns
from regx.engine.arrays import Matrix, Vector
from regx.phrases import equation, short

# Of the target's deviation: what is left by an exact fit, and by a nearly exact one (R2 0.999).
EXACT = 1e-7
NEARLY = 1e-3**0.5
# The most that is put down to rounding.
ROUNDING = 3e-3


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
        log_x, log_y = logs_of(x), logs_of(y)
        # A blank often stands for nothing to add, or for no discount.
        readings = [x, np.nan_to_num(x)] if np.isnan(x).any() else [x]
        found = [
            _sum(names, own, target, y, s) for own in readings for s in best_subsets(own, y, 3)
        ]
        found += (_product(names, x, target, y, subset) for subset in best_subsets(log_x, log_y, 3))
        for own in readings:
            if not any(formula and formula.exact for formula in found):
                found += (_mixed(_sum, names, own, target, y, s) for s in best_for_products(own, y))
        if not any(formula and formula.left < NEARLY for formula in found):
            # A typing error or two must not hide a formula, nor a wild target mislead the search.
            tame = np.clip(y, *np.quantile(y, [0.01, 0.99]))
            found += (_mostly(names, x, target, y, subset) for subset in best_subsets(x, tame, 3))
            found += (_mixed(_mostly, names, x, target, y, s) for s in best_for_products(x, tame))
        # The target's logarithm, or its exponential, left in the table.
        if np.all(y > 0):
            found += (_sum(names, x, f"log({target})", log_y, s) for s in best_subsets(x, log_y, 1))
        for (j,) in best_subsets(log_x, y, 1):
            fit = _sum([f"log({names[j]})"], np.log(x[:, [j]]), target, y, [0])
            found.append(fit and fit._replace(columns=[names[j]]))
    close = [formula for formula in found if formula and formula.left < NEARLY]
    return min(close, key=lambda f: (not f.exact, len(f.columns), f.left), default=None)


def _sum(
    names: Sequence[str], x: Matrix, target: str, y: Vector, subset: list[int]
) -> Formula | None:
    rows = np.isfinite(x[:, subset]).all(axis=1)
    x, y = x[:, subset][rows], y[rows]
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
    a = np.column_stack([unit_columns(x[:, subset][rows]), np.ones(len(rows))])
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
    logs = logs_of(np.column_stack([x[:, subset], y]))
    logs = logs[np.isfinite(logs).all(axis=1)]
    if len(logs) < 10:
        return None
    logs -= logs.mean(axis=0)
    powers = np.round(2 * np.linalg.lstsq(logs[:, :-1], logs[:, -1])[0]) / 2
    product = np.prod(x[:, subset] ** powers, axis=1)
    rows = np.isfinite(product)
    if not powers.all() or not _enough(x[:, subset][rows], y[rows], len(y)):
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


def _mixed(
    fit: Callable[[Sequence[str], Matrix, str, Vector, list[int]], Formula | None],
    names: Sequence[str],
    x: Matrix,
    target: str,
    y: Vector,
    subset: tuple[int, ...],
) -> Formula | None:
    """A sum of products, such as `quantity * price * (1 - discount)` multiplied out."""
    terms = [term for size in (1, 2, 3) for term in combinations(subset, size)]
    labels = [" * ".join(names[j] for j in term) for term in terms]
    products = np.column_stack([x[:, term].prod(axis=1) for term in terms])
    products[np.abs(products) > 1e140] = np.nan
    kept = list(range(len(terms)))
    found = fit(labels, products, target, y, kept)
    # Eight numbers can come near a skewed target by luck, or match one of few different values.
    if found is None or found.left > ROUNDING or len(np.unique(y)) < 20:
        return None
    bar = max(2 * found.left, EXACT)
    for k in reversed(range(len(terms))):
        fewer = [other for other in kept if other != k]
        simpler = fit(labels, products, target, y, fewer) if fewer else None
        if simpler and (simpler.exact if found.exact else simpler.left <= bar):
            kept, found = fewer, simpler
    return found._replace(columns=[names[j] for j in subset if any(j in terms[k] for k in kept)])


def _enough(x: Matrix, y: Vector, rows: int) -> bool:
    """A few rows fit anything, and so do the few on which a sparse column is not blank."""
    return len(y) >= max(8 + 2 * x.shape[1], rows / 4) and bool(np.ptp(y) > 0)


def _judge(y: Vector, residual: Vector) -> tuple[float, bool]:
    """What is left, and whether it is no more than the rounding of the target as written."""
    size = float(np.sqrt(np.mean(residual**2)))
    left = size / float(y.std())
    if not left < ROUNDING:
        return left, False
    whole = (d for d in range(9) if np.allclose(y * 10**d, np.rint(y * 10**d), 1e-13, 1e-6))
    return left, left < EXACT or size <= 0.6 * 10.0 ** -next(whole, 99)
