"""Finding up to three columns that give the target away, by sums and products."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from regx.data.evidence.subsets import best_for_products, best_subsets, logs_of, unit_columns
from regx.data.evidence.values import distinct
from regx.engine.arrays import Matrix, Vector
from regx.phrases import equation, short

# The error of an exact fit, and of a nearly exact one (R2 0.999).
EXACT = 1e-7
NEARLY = 1e-3**0.5
# The largest error that is put down to rounding.
ROUNDING = 3e-3
# A larger product could not be squared.
LARGEST_PRODUCT = 1e140


class Formula(NamedTuple):
    columns: list[str]
    text: str
    # The root mean square of its residuals, as a share of the target's standard deviation.
    error: float
    exact: bool
    # Under 1 if the formula is exact on that share of the rows, and not on the rest.
    share: float = 1.0


class Numbers(NamedTuple):
    """The columns that a formula may use, and the target that it should give."""

    names: Sequence[str]
    x: Matrix
    target: str
    y: Vector


def find_formula(table: Numbers) -> Formula | None:
    """Return the simplest exact formula or, failing that, the simplest nearly exact one."""
    x, y = table.x, table.y
    # A blank often stands for nothing to add, or for no discount.
    readings = [table, table._replace(x=np.nan_to_num(x))] if np.isnan(x).any() else [table]
    with np.errstate(all="ignore"):
        fits = [
            _fit_sum(reading, subset)
            for reading in readings
            for subset in best_subsets(reading.x, y, 3)
        ]
        fits += (_fit_product(table, subset) for subset in best_subsets(logs_of(x), logs_of(y), 3))
        for reading in readings:
            if not any(fit and fit.exact for fit in fits):
                subsets = best_for_products(reading.x, y)
                fits += (_sum_of_products(_fit_sum, reading, subset) for subset in subsets)
        if not any(fit and fit.error < NEARLY for fit in fits):
            fits += _despite_typing_errors(table)
        fits += _through_a_logarithm(table)
    close = [fit for fit in fits if fit and fit.error < NEARLY]
    return min(close, key=lambda fit: (not fit.exact, len(fit.columns), fit.error), default=None)


def _despite_typing_errors(table: Numbers) -> Iterator[Formula | None]:
    """Try the formulas that hold on all but a few rows."""
    # A wild target must not mislead the search.
    clipped = np.clip(table.y, *np.quantile(table.y, [0.01, 0.99]))
    for subset in best_subsets(table.x, clipped, 3):
        yield _fit_trimmed_sum(table, subset)
    for triple in best_for_products(table.x, clipped):
        yield _sum_of_products(_fit_trimmed_sum, table, triple)


def _through_a_logarithm(table: Numbers) -> Iterator[Formula | None]:
    """Try whether one column is the target's logarithm, or its exponential."""
    if np.all(table.y > 0):
        logged = table._replace(target=f"log({table.target})", y=np.log(table.y))
        for subset in best_subsets(table.x, logged.y, 1):
            yield _fit_sum(logged, subset)
    for (j,) in best_subsets(logs_of(table.x), table.y, 1):
        name = table.names[j]
        if fit := _fit_sum(table._replace(names=[f"log({name})"], x=np.log(table.x[:, [j]])), [0]):
            yield fit._replace(columns=[name])


def _fit_sum(table: Numbers, subset: list[int]) -> Formula | None:
    """Fit y = a + b'x by least squares, on the rows where the subset has no gap."""
    complete = np.isfinite(table.x[:, subset]).all(axis=1)
    x = table.x[:, subset][complete]
    y = table.y[complete]
    if not _are_enough(y, len(subset), len(table.y)):
        return None
    centred = x - x.mean(axis=0)
    scale = np.maximum(x.std(axis=0), 1e-300)
    slopes = np.linalg.lstsq(centred / scale, y - y.mean())[0] / scale
    error, exact = _error_and_exactness(y, y - y.mean() - centred @ slopes)
    intercept = y.mean() - x.mean(axis=0) @ slopes
    if abs(intercept) <= max(error, EXACT) * y.std():
        intercept = 0.0
    names = [table.names[j] for j in subset]
    return Formula(names, equation(table.target, names, slopes.tolist(), intercept), error, exact)


def _fit_trimmed_sum(table: Numbers, subset: list[int]) -> Formula | None:
    """Fit a sum that is exact once the worst twentieth of the rows is left out."""
    complete = np.flatnonzero(np.isfinite(table.x[:, subset]).all(axis=1))
    if len(complete) < max(40, len(table.y) / 4):
        return None
    y = table.y[complete]
    design = np.column_stack([unit_columns(table.x[:, subset][complete]), np.ones(len(y))])
    # Least trimmed squares: refit to the rows that the last fit missed least.
    kept = np.argsort(np.abs(y - np.median(y)))[: len(y) * 19 // 20]
    for _ in range(4):
        misses = np.abs(y - design @ np.linalg.lstsq(design[kept], y[kept])[0])
        kept = np.argsort(misses)[: len(kept)]
    fit = _fit_sum(table._replace(x=table.x[complete[kept]], y=y[kept]), subset)
    if fit is None or not fit.exact or distinct(y[kept]) < 10:
        return None
    share = float(np.mean(misses <= 2 * misses[kept].max() + EXACT * y[kept].std()))
    return fit._replace(exact=False, share=min(share, 0.99))


def _fit_product(table: Numbers, subset: list[int]) -> Formula | None:
    """Fit y = c x_1^p_1 x_2^p_2 ..., with powers that are multiples of a half."""
    x = table.x[:, subset]
    logs = logs_of(np.column_stack([x, table.y]))
    logs = logs[np.isfinite(logs).all(axis=1)]
    if len(logs) < 10:
        return None
    logs -= logs.mean(axis=0)
    powers = np.round(2 * np.linalg.lstsq(logs[:, :-1], logs[:, -1])[0]) / 2
    product = np.prod(x**powers, axis=1)
    y = table.y[np.isfinite(product)]
    product = product[np.isfinite(product)]
    if not powers.all() or not _are_enough(y, len(subset), len(table.y)):
        return None
    factor = float(product @ y / (product @ product))
    error, exact = _error_and_exactness(y, y - factor * product)
    names = [table.names[j] for j in subset]
    return Formula(names, f"{table.target} = {_product_text(factor, names, powers)}", error, exact)


def _product_text(factor: float, names: list[str], powers: Vector) -> str:
    """Write a product with its divisors last, such as `0.5 * a / b^2`."""
    text = short(factor)
    for j in np.argsort(powers < 0, kind="stable"):
        text += f" * {names[j]}" if powers[j] > 0 else f" / {names[j]}"
        if abs(powers[j]) != 1:
            text += f"^{abs(powers[j]):g}"
    return text.removeprefix("1 * ")


def _sum_of_products(
    fit_sum: Callable[[Numbers, list[int]], Formula | None], table: Numbers, subset: tuple[int, ...]
) -> Formula | None:
    """Fit a sum of all the subset's products, and then drop each one that it can do without.

    That finds the like of `quantity * price * (1 - discount)`, multiplied out.
    """
    terms = [term for size in (1, 2, 3) for term in combinations(subset, size)]
    products = np.column_stack([table.x[:, term].prod(axis=1) for term in terms])
    products[np.abs(products) > LARGEST_PRODUCT] = np.nan
    names = [" * ".join(table.names[j] for j in term) for term in terms]
    expanded = table._replace(names=names, x=products)
    kept = list(range(len(terms)))
    best = fit_sum(expanded, kept)
    # Eight numbers can come near a skewed target by luck, or match one of few different values.
    if best is None or best.error > ROUNDING or distinct(table.y) < 20:
        return None
    largest_error = max(2 * best.error, EXACT)
    for dropped in reversed(range(len(terms))):
        fewer = [k for k in kept if k != dropped]
        simpler = fit_sum(expanded, fewer) if fewer else None
        if simpler and (simpler.exact if best.exact else simpler.error <= largest_error):
            kept = fewer
            best = simpler
    used = {j for k in kept for j in terms[k]}
    return best._replace(columns=[table.names[j] for j in sorted(used)])


def _are_enough(y: Vector, columns: int, all_rows: int) -> bool:
    """Whether `y` has enough rows, and varies, for a formula in this many columns to be trusted.

    A few rows fit anything, and so do the few on which a sparse column is not blank.
    """
    return len(y) >= max(8 + 2 * columns, all_rows / 4) and bool(np.ptp(y) > 0)


def _error_and_exactness(y: Vector, residuals: Vector) -> tuple[float, bool]:
    """Return the RMS residual divided by y's deviation, and whether rounding of y explains it."""
    size = float(np.sqrt(np.mean(residuals**2)))
    error = size / float(y.std())
    return error, error < EXACT or (error < ROUNDING and size <= 0.6 * _rounding_unit(y))


def _rounding_unit(y: Vector) -> float:
    """Return the value of the last decimal place written, such as 0.01; 0 if there are many."""
    for decimals in range(9):
        shifted = y * 10**decimals
        if np.allclose(shifted, np.rint(shifted), rtol=1e-13, atol=1e-6):
            return 10.0**-decimals
    return 0.0
