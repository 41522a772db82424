"""The selected model's curves and interactions, as tables that can be read and drawn."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.path import CoefficientPath
from regx.engine.terms.lookup import Lookup
from regx.engine.terms.term import level_name
from regx.experiments.coefficients import Reported
from regx.experiments.tables import from_rows
from regx.result import ResultTable

# A value under this share of a term's largest is a rounded zero.
ROUNDING = 1e-10


class ShapeAxis(NamedTuple):
    """One axis of a curve or an interaction: its knots, followed by its levels or kinds of gap."""

    column: str
    knots: Vector
    levels: list[str]
    # The knots, without any outlying ones at either end.
    usual: slice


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
