"""The selected model's curves and interactions, as tables that can be read and drawn."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.path import CoefficientPath
from regx.engine.terms.lookup import Lookup
from regx.engine.terms.term import level_name
from regx.engine.terms.words import WordScores
from regx.experiments.coefficients import Reported
from regx.experiments.tables import from_rows
from regx.phrases import DAYS_IN_YEAR, calendar_value
from regx.result import ResultTable

# A value under this share of a term's largest is a rounded zero.
ROUNDING = 1e-10
# In shapes.csv, a term with more cells than this keeps fewer levels, but never under so many.
MOST_CELLS = 20_000
FEWEST_LEVELS = 20


class ShapeAxis(NamedTuple):
    """One axis of a curve or an interaction: its knots, followed by its levels or kinds of gap."""

    column: str
    knots: Vector
    levels: list[str]
    # The knots, without any outlying ones at either end.
    usual: slice
    # What it is of a date, such as "weekday", if it is derived from one.
    calendar: str = ""

    @property
    def size(self) -> int:
        return len(self.knots) + len(self.levels)


@dataclass(frozen=True)
class Shape:
    """A curve or an interaction, with its effect and share of the training rows at each cell."""

    term: str
    # Of several classes, the one whose linear predictor has it.
    outcome: str
    # The table's columns that it reads. A ratio or a difference has two on one axis.
    columns: list[str]
    axes: list[ShapeAxis]
    values: Matrix
    shares: Matrix
    # The deviation of its effect over the training rows.
    spread: float

    @property
    def name(self) -> str:
        return f"{self.term}, for {self.outcome}" if self.outcome else self.term


def shapes_of(
    fit: CoefficientPath, coefficients: Reported, output: str, calendars: Mapping[str, str]
) -> list[Shape]:
    """Return the curves and interactions of one linear predictor, largest first.

    `calendars` says what each column that is derived from a date tells of it.
    """
    basis = fit.preparation.basis
    if not basis.additive:
        return []
    spreads = dict(zip(coefficients.names, np.abs(coefficients.standardized[0]), strict=True))
    shapes = []
    for j, term in enumerate(basis.terms):
        slopes = fit.coefficients[0, basis.ids_of(j)]
        if not isinstance(term, Lookup) or isinstance(term, WordScores) or not slopes.any():
            continue
        # Of the categories, only weekdays and months have an order to draw them in.
        if term.is_category and term.name not in calendars:
            continue
        name = basis.feature_names[basis.first_ids[j]]
        axes, places = zip(
            *(_shown(term, k, calendars) for k in range(len(term.axes))), strict=True
        )
        values = slopes @ term.tables
        values[np.abs(values) < ROUNDING * np.abs(values).max()] = 0.0
        shapes.append(
            Shape(
                term=name,
                outcome=output,
                columns=[term.variables[j].name for j in dict.fromkeys(term.columns)],
                axes=list(axes),
                values=values.reshape(term.shape)[np.ix_(*places)],
                shares=term.shares.reshape(term.shape)[np.ix_(*places)],
                spread=_deviation(values, term.shares) if term.is_category else spreads[name],
            )
        )
    return sorted(shapes, key=lambda shape: -shape.spread)


def _shown(
    term: Lookup, position: int, calendars: Mapping[str, str]
) -> tuple[ShapeAxis, list[int]]:
    """Return an axis as it is shown, with its places within the rows' range and at gaps."""
    axis = term.axes[position]
    name = axis.measure.name(term.variables)
    variable = term.variables[axis.measure.column]
    calendar = calendars.get(name, "")
    if axis.knots is None:
        levels = list(map(level_name, variable.levels or ()))
        return ShapeAxis(name, np.zeros(0), levels, slice(0), calendar), list(range(axis.size))
    count = len(axis.knots)
    places = list(range(1, count - 1) if axis.extends else range(count))
    if variable.is_time:
        # The later knots carry the level on into the future, where no rows lie.
        places = [k for k in places if axis.knots[k] <= axis.usual[1]]
    knots = axis.knots[places]
    usual = slice(
        np.searchsorted(knots, axis.usual[0]), np.searchsorted(knots, axis.usual[1], "right")
    )
    gaps = [f"({gap})" for gap in variable.gap_names[: axis.size - count]]
    if axis.measure.other is not None:
        has_gaps = term.shares.reshape(term.shape).take(count, axis=position).any()
        gaps = ["(missing)"] if has_gaps else []
    places += range(count, count + len(gaps))
    return ShapeAxis(name, knots, gaps, usual, calendar), places


def averaged_effect(shapes: list[Shape], column: str) -> Shape | None:
    """Return all that the terms make of one column, with the other columns as the rows have them.

    An interaction may hold part of a column's own effect, so its curve alone would not do. The
    result averages zero over the rows. Of several classes, it is for the one of its largest term.
    """
    with_column = [shape for shape in shapes if column in (axis.column for axis in shape.axes)]
    if not with_column:
        return None
    outcome = with_column[0].outcome
    margins = [_margin(shape, column) for shape in with_column if shape.outcome == outcome]
    finest = max(margins, key=lambda margin: len(margin.values))
    (axis,) = finest.axes
    values = np.zeros(len(finest.values))
    for margin in margins:
        knots = margin.axes[0].knots
        values += np.interp(axis.knots, knots, margin.values) if len(knots) else margin.values
    values -= np.average(values, weights=finest.shares)
    return replace(finest, values=values, spread=_deviation(values, finest.shares))


def _deviation(values: Vector, shares: Vector) -> float:
    return math.sqrt(np.cov(values, aweights=shares, ddof=0))


def _margin(shape: Shape, column: str) -> Shape:
    """Return a term along one column's knots or levels, averaged over its other axes."""
    position = [axis.column for axis in shape.axes].index(column)
    axis = shape.axes[position]
    values = np.moveaxis(shape.values, position, 0).reshape(axis.size, -1)
    shares = np.moveaxis(shape.shares, position, 0).reshape(axis.size, -1)
    kept = slice(len(axis.knots) or None)
    return replace(
        shape,
        term=column,
        columns=[column],
        axes=[axis._replace(levels=[]) if len(axis.knots) else axis],
        values=(values @ shares.sum(axis=0))[kept],
        shares=shares.sum(axis=1)[kept],
    )


def shapes_table(shapes: list[Shape]) -> ResultTable:
    """Return a row for each knot of a curve, and for each cell of an interaction."""
    rows = []
    for shape in map(_with_fewer_levels, shapes):
        places = [[*_knot_texts(axis), *axis.levels] for axis in shape.axes]
        points = product(*places, *[[""]] * (4 - len(places)))
        cells = zip(points, shape.values.flat, shape.shares.flat, strict=True)
        rows += [(shape.name, *at[:2], value, share, *at[2:]) for at, value, share in cells]
    names = ("term", "at", "second_at", "effect", "share_of_rows", "third_at", "fourth_at")
    return from_rows(names, rows)


def _knot_texts(axis: ShapeAxis) -> list[str]:
    """Write the knots as ISO dates, as places in a cycle such as `25 Dec`, or as exact numbers."""
    if axis.calendar in ("level", "year"):
        minutes = np.round((axis.knots - 1970) * DAYS_IN_YEAR * 24 * 60).astype("datetime64[m]")
        return [str(time).removesuffix("T00:00").replace("T", " ") for time in minutes]
    knots = axis.knots.tolist()
    if axis.calendar:
        return [calendar_value(knot, axis.calendar) for knot in knots]
    return list(map(repr, knots))


def _with_fewer_levels(shape: Shape) -> Shape:
    """Cut a term's largest category to as many of its commonest levels as fit in `MOST_CELLS`."""
    counts = [0 if len(axis.knots) else axis.size for axis in shape.axes]
    position = int(np.argmax(counts))
    most = max(counts[position] * MOST_CELLS // shape.values.size, FEWEST_LEVELS)
    if counts[position] <= most:
        return shape
    axes = list(shape.axes)
    shares = _margin(shape, axes[position].column).shares
    kept = np.sort(np.argsort(-shares, kind="stable")[:most])
    axes[position] = axes[position]._replace(levels=[axes[position].levels[k] for k in kept])
    values = shape.values.take(kept, axis=position)
    return replace(shape, axes=axes, values=values, shares=shape.shares.take(kept, axis=position))
