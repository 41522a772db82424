"""The selected model's curves and interactions, as tables that can be read and drawn."""

from itertools import product

import numpy as np

from regx.engine.path import CoefficientPath
from regx.engine.terms.axis import Axis
from regx.engine.terms.lookup import Lookup
from regx.engine.terms.term import level_name
from regx.experiments.coefficients import Reported
from regx.experiments.cv.outcome import Shape, ShapeAxis
from regx.experiments.tables import from_rows
from regx.result import ResultTable


def shapes_of(fit: CoefficientPath, coefficients: Reported, output: str) -> list[Shape]:
    """The fit's curves and interactions, largest first. Each name has any class in it."""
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
        axes, places = zip(*(_shown(term, axis) for axis in term.axes), strict=True)
        shapes.append(
            Shape(
                name=f"{name}, for {output}" if output else name,
                axes=list(axes),
                values=(slopes @ term.tables).reshape(term.shape)[np.ix_(*places)],
                shares=term.shares.reshape(term.shape)[np.ix_(*places)],
                spread=spreads[name],
            )
        )
    return sorted(shapes, key=lambda shape: -shape.spread)


def _shown(term: Lookup, axis: Axis) -> tuple[ShapeAxis, list[int]]:
    """Return an axis as it is shown, with its places within the rows' range and at gaps."""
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
    return ShapeAxis(name, knots, gaps, usual), [*places, *range(count, count + len(gaps))]


def shapes_table(shapes: list[Shape]) -> ResultTable:
    """A row for each knot of a curve, and for each cell of an interaction."""
    rows = []
    for shape in shapes:
        points = product(*([*map(repr, axis.knots.tolist()), *axis.levels] for axis in shape.axes))
        cells = zip(points, shape.values.flat, shape.shares.flat, strict=True)
        rows += [(shape.name, at[0], "".join(at[1:2]), value, share) for at, value, share in cells]
    return from_rows(("term", "at", "second_at", "effect", "share_of_rows"), rows)
