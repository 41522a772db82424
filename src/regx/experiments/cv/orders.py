"""How much of an additive fit needs one column at a time, how much needs two, and so on."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, reduce
from itertools import combinations, islice, product

import numpy as np
from scipy.linalg import cho_solve, lapack

from regx.data.dataset import Dataset
from regx.engine.arrays import Matrix, Vector
from regx.engine.inference.contrasts import evenly_spaced
from regx.engine.path import CoefficientPath
from regx.engine.terms.term import Variable
from regx.experiments.cv.outcome import Order

# Evenly spaced rows stand for a sample that has more.
MOST_ROWS = 5_000
# The size of a basis that a fit is projected on.
MOST_FUNCTIONS = 600
ROWS_PER_FUNCTION = 3
MOST_KNOTS = 24
# The cells in each of its tables: the first of these that keeps it to that size.
CELLS = (256, 128, 64, 36, 25, 16, 9, 4, 2)


def orders_of(fit: CoefficientPath, dataset: Dataset) -> list[Order]:
    """Return, for each number of columns, the share of an additive fit's variance that needs it.

    With v_k the variance that tables of up to k columns cannot reproduce, order k has
    (v_k-1 - v_k) / v_0. The terms' own variances would not do: where columns correlate, an
    interaction's table holds main effects too.
    Several classes' predictors are measured from their average, and their variances are added.
    """
    basis = fit.preparation.basis
    if not basis.additive:
        return []
    rows = dataset.training_sample()
    rows = rows.take(evenly_spaced(len(rows.y), MOST_ROWS, basis.variables))
    slopes = np.array([output.coefficients[0] for output in fit.outputs])
    if len(slopes) > 1:
        slopes = slopes - slopes.mean(axis=0)
    used = []
    parts: dict[int, Matrix] = defaultdict(lambda: np.zeros((len(slopes), len(rows.y))))
    for j, term in enumerate(basis.terms):
        of_term = slopes[:, basis.ids_of(j)]
        if of_term.any():
            used.append(sorted(set(term.columns)))
            entries = np.array([values for _, values in term.entries(rows.x)])
            parts[len(used[-1])] += of_term @ entries
    used.sort(key=len, reverse=True)
    on_axes = [columns for columns in used if not basis.variables[columns[0]].corpus]
    terms = Counter(map(len, used))
    weights = rows.weights_or_ones / rows.weights_or_ones.sum()
    variances = []
    for order in range(max(terms, default=0)):
        higher = np.sum([part for k, part in parts.items() if k > order], axis=0)
        sizes = range(1, order + 1)
        sets = [subset for k in sizes for columns in on_axes for subset in combinations(columns, k)]
        rest = beyond_tables(higher, rows.x, weights, basis.variables, list(dict.fromkeys(sets)))
        variances.append(np.sum(rest**2 @ weights))
    left = np.minimum.accumulate([*variances, 0.0])
    shares = (left[:-1] - left[1:]) / (left[0] or 1.0)
    return [Order(k, terms[k], float(share)) for k, share in enumerate(shares, 1)]


def beyond_tables(
    values: Matrix,
    x: Matrix,
    weights: Vector,
    variables: Sequence[Variable],
    sets: list[tuple[int, ...]],
) -> Matrix:
    """Return what least squares on a table of each set of columns leaves of each row of `values`.

    It is scaled up for the degrees of freedom, so large tables explain nothing by chance.
    """
    functions = _tables(x, variables, sets)
    rooted = functions * np.sqrt(weights)
    products = rooted @ rooted.T
    # Tables that share a column overlap. Pivoting finds functions that span them all.
    factor, pivots, rank, _ = lapack.dpstrf(products, tol=1e-10 * products.max())
    functions = functions[pivots[:rank] - 1]
    slopes = cho_solve((factor[:rank, :rank], False), functions @ (values * weights).T)
    residuals = values - slopes.T @ functions
    share_by_chance = float(rank * (weights @ weights))
    return np.asarray(residuals / np.sqrt(max(1 - share_by_chance, 1e-10)))


def _tables(x: Matrix, variables: Sequence[Variable], sets: list[tuple[int, ...]]) -> Matrix:
    """Return a row for a constant, and for each cell of a table of each set of columns.

    The tables are as fine as the rows allow. If even the coarsest are too many, the last are cut.
    """
    most = min(MOST_FUNCTIONS, max(len(x) // ROWS_PER_FUNCTION, 1))
    side = cache(lambda j, places: _side(x[:, j], variables[j], places))

    def functions(cells: int) -> Iterator[Vector]:
        yield np.ones(len(x))
        for columns in sets:
            places = max(round(cells ** (1 / len(columns))), 2)
            for factors in product(*(side(j, places) for j in columns)):
                if (function := reduce(np.multiply, factors)).any():
                    yield function

    for cells in CELLS:
        first = list(islice(functions(cells), most + 1))
        if len(first) <= most:
            break
    return np.array(first[:most])


def _side(values: Vector, variable: Variable, places: int) -> Matrix:
    """Return a row for each place on a table's side: a common level, a knot, or all the rest."""
    values = np.ascontiguousarray(values)
    is_gap = np.isnan(values)
    distinct, counts = np.unique(values[~is_gap], return_counts=True)
    if variable.levels is not None or len(distinct) <= min(places, MOST_KNOTS):
        commonest = distinct[np.argsort(-counts, kind="stable")[:places]]
        functions = (values == commonest[:, None]).astype(float)
    else:
        quantiles = np.linspace(0, 1, min(places, MOST_KNOTS))
        knots = np.unique(np.quantile(values[~is_gap], quantiles))
        numbers = np.arange(len(knots))
        functions = np.maximum(1 - np.abs(np.interp(values, knots, numbers) - numbers[:, None]), 0)
        functions[:, is_gap] = 0.0
    return np.vstack([functions, ~functions.any(axis=0)])
