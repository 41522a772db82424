"""The selected model's curves and interactions, as tables that can be read and drawn."""

from collections import Counter, defaultdict
from itertools import accumulate, product

import numpy as np

from regx.data.dataset import Dataset
from regx.engine.arrays import Matrix
from regx.engine.path import CoefficientPath
from regx.engine.terms.lookup import Lookup
from regx.engine.terms.term import level_name
from regx.experiments.coefficients import Reported
from regx.experiments.cv.outcome import Order, Shape, ShapeAxis
from regx.experiments.tables import from_rows
from regx.result import ResultTable


def shapes_of(fit: CoefficientPath, coefficients: Reported, output: str) -> list[Shape]:
    """Return the curves and interactions of one linear predictor, largest first."""
    basis = fit.preparation.basis
    if not basis.additive:
        return []
    spreads = dict(zip(coefficients.names, np.abs(coefficients.standardized[0]), strict=True))
    shapes = []
    for j, term in enumerate(basis.terms):
        slopes = fit.coefficients[0, basis.ids_of(j)]
        if not isinstance(term, Lookup) or term.is_category or not slopes.any():
            continue
        name = basis.feature_names[basis.first_ids[j]]
        axes, places = zip(*(_shown(term, k) for k in range(len(term.axes))), strict=True)
        shapes.append(
            Shape(
                term=name,
                outcome=output,
                columns=[term.variables[j].name for j in dict.fromkeys(term.columns)],
                axes=list(axes),
                values=(slopes @ term.tables).reshape(term.shape)[np.ix_(*places)],
                shares=term.shares.reshape(term.shape)[np.ix_(*places)],
                spread=spreads[name],
            )
        )
    return sorted(shapes, key=lambda shape: -shape.spread)


def _shown(term: Lookup, position: int) -> tuple[ShapeAxis, list[int]]:
    """Return an axis as it is shown, with its places within the rows' range and at gaps."""
    axis = term.axes[position]
    name = axis.measure.name(term.variables)
    variable = term.variables[axis.measure.column]
    if axis.knots is None:
        levels = list(map(level_name, variable.levels or ()))
        return ShapeAxis(name, np.zeros(0), levels, slice(0)), list(range(axis.size))
    count = len(axis.knots)
    places = list(range(1, count - 1) if axis.extends else range(count))
    knots = axis.knots[places]
    usual = slice(
        np.searchsorted(knots, axis.usual[0]), np.searchsorted(knots, axis.usual[1], "right")
    )
    gaps = [f"({gap})" for gap in variable.gap_names[: axis.size - count]]
    if axis.measure.other is not None:
        has_gaps = term.shares.reshape(term.shape).take(count, axis=position).any()
        gaps = ["(missing)"] if has_gaps else []
    return ShapeAxis(name, knots, gaps, usual), [*places, *range(count, count + len(gaps))]


def orders_of(fit: CoefficientPath, dataset: Dataset) -> list[Order]:
    """Return an additive fit's terms by their number of columns, with their shares of its variance.

    With r_k the sum of the terms of k or more columns, order k has (var r_k - var r_k+1) / var r_1:
    what it adds to the lower orders. The shares add up to one, however the terms correlate.
    Several classes' predictors are measured from their average, and their variances are added.
    """
    basis = fit.preparation.basis
    if not basis.additive:
        return []
    rows = dataset.training_sample()
    slopes = np.array([output.coefficients[0] for output in fit.outputs])
    terms = Counter[int]()
    parts: dict[int, Matrix] = defaultdict(lambda: np.zeros((len(slopes), len(rows.y))))
    for j, term in enumerate(basis.terms):
        of_term = slopes[:, basis.ids_of(j)]
        if of_term.any():
            order = len(set(term.columns))
            terms[order] += 1
            parts[order] += of_term @ np.array([values for _, values in term.entries(rows.x)])
    weights = rows.weights_or_ones / rows.weights_or_ones.sum()
    for part in parts.values():
        part -= (part @ weights)[:, None]
        if len(part) > 1:
            part -= part.mean(axis=0)
    orders = sorted(terms)
    from_highest = accumulate(parts[order] for order in reversed(orders))
    variances = [0.0, *(float(np.sum(rest**2 @ weights)) for rest in from_highest)]
    shares = np.diff(variances)[::-1] / (variances[-1] or 1.0)
    return [Order(k, terms[k], float(share)) for k, share in zip(orders, shares, strict=True)]


def shapes_table(shapes: list[Shape]) -> ResultTable:
    """Return a row for each knot of a curve, and for each cell of an interaction."""
    rows = []
    for shape in shapes:
        places = [[*map(repr, axis.knots.tolist()), *axis.levels] for axis in shape.axes]
        points = product(*places, *[[""]] * (4 - len(places)))
        cells = zip(points, shape.values.flat, shape.shares.flat, strict=True)
        rows += [(shape.name, *at[:2], value, share, *at[2:]) for at, value, share in cells]
    names = ("term", "at", "second_at", "effect", "share_of_rows", "third_at", "fourth_at")
    return from_rows(names, rows)
