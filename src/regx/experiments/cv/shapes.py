"""The selected model's curves and pairs, as tables that can be read and drawn."""

from itertools import product

import numpy as np

from regx.engine.path import CoefficientPath
from regx.engine.terms.axis import Axis
from regx.engine.terms.curve import Curve
from regx.engine.terms.pair import Pair
from regx.engine.terms.term import Variable, level_name
from regx.experiments.coefficients import Reported
from regx.experiments.cv.outcome import Shape, ShapeAxis
from regx.experiments.tables import from_rows
from regx.result import ResultTable


def shapes_of(fit: CoefficientPath, coefficients: Reported, output: str) -> list[Shape]:
    """The fit's curves and pairs, largest first. Each is named with its class, if it has one."""
    preparation = fit.preparation
    basis = preparation.basis
    if not basis.additive:
        return []
    spreads = dict(zip(coefficients.names, np.abs(coefficients.standardized[0]), strict=True))
    (values,) = preparation.on_basis(fit.support, fit.slopes)[1]
    shapes = []
    for j, term in enumerate(basis.terms):
        columns = basis.columns_of(j)
        if not isinstance(term, Curve | Pair) or not values[columns].any():
            continue
        name = basis.feature_names[basis.first_ids[j]]
        sizes = [axis.size for axis in term.axes]
        shapes.append(
            Shape(
                name=f"{name}, for {output}" if output else name,
                axes=[_axis(basis.variables[axis.column], axis) for axis in term.axes],
                values=values[columns].reshape(sizes),
                shares=np.maximum(preparation.centre.mean[columns], 0.0).reshape(sizes),
                spread=spreads[name],
            )
        )
    return sorted(shapes, key=lambda shape: -shape.spread)


def _axis(variable: Variable, axis: Axis) -> ShapeAxis:
    if axis.knots is None or axis.ranks is None:
        levels = list(map(level_name, variable.levels or ()))
        return ShapeAxis(variable.name, np.zeros(0), levels, slice(0))
    inner = np.flatnonzero((axis.ranks >= 0) & (axis.ranks <= 1))
    gaps = [f"({name})" for name in variable.gap_names[: axis.size - len(axis.knots)]]
    return ShapeAxis(variable.name, axis.knots, gaps, slice(inner[0], inner[-1] + 1))


def shapes_table(shapes: list[Shape]) -> ResultTable:
    """A row for each knot of a curve, and for each cell of a pair."""
    rows = []
    for shape in shapes:
        points = product(*([*map(repr, axis.knots.tolist()), *axis.levels] for axis in shape.axes))
        cells = zip(points, shape.values.flat, shape.shares.flat, strict=True)
        rows += [(shape.name, at[0], "".join(at[1:]), value, share) for at, value, share in cells]
    return from_rows(("term", "at", "second_at", "effect", "share_of_rows"), rows)
