"""How unsure a curve is beyond the range of training, where it carries on as a straight line."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.model.schema import SavedModel
from regx.recipe.columns import NumberColumn

# A curve's slope is measured on this many equal stretches: those between knots are too noisy.
STRETCHES = 8
# A stretch's slope falls short of the truth beyond it: a bend carries on, and the penalty flattens
# a curve's ends, where rows are few.
ALLOWANCE = 1.75
# A curve whose slope varies by this share of itself might also go flat.
MAY_FLATTEN = 0.25


class Extrapolation:
    """Beyond its range, a curve might take any slope that it had within, or go flat.

    That of a ratio or a difference adds no doubt, and nor do those before format 3, which have no
    `slopes`. The time has a widening of its own, and a date's cycles have no ends.
    """

    def __init__(self, model: SavedModel) -> None:
        variables = (variable for step in model.recipe.steps for variable in step.variables)
        timed = {variable.name for variable in variables if variable.cycle}
        if model.widening:
            timed.add(model.widening.column)
        curves = {
            term["column"]: term
            for term in model.terms or ()
            if term["kind"] == "curve" and "slopes" in term and not term.get("straight")
            if term.keys().isdisjoint({"over", "minus"}) and term["column"] not in timed
        }
        columns = {
            j: column
            for j, column in enumerate(model.columns)
            if isinstance(column, NumberColumn) and column.name in curves
        }
        self._places = list(columns)
        self._columns = list(columns.values())
        self._curves = [curves[column.name] for column in columns.values()]
        self._lows = np.array([column.low for column in columns.values()])
        self._highs = np.array([column.high for column in columns.values()])

    def slope_margins(self) -> list[tuple[NumberColumn, list[float]]]:
        """Return each column that adds doubt, with how much for each unit below and above it."""
        margins = (_slope_margins(curve).tolist() for curve in self._curves)
        return list(zip(self._columns, margins, strict=True))

    def margin(self, x: Matrix) -> Vector:
        """Return how much further out each row's interval lies. Curves add in quadrature."""
        values = x[:, self._places]
        # `fmax` takes a gap to be no distance.
        distances = np.fmax([self._lows - values, values - self._highs], 0)
        squares = np.zeros(len(x))
        for k in np.flatnonzero(distances.any(axis=(0, 1))):
            squares += _slope_margins(self._curves[k]) ** 2 @ distances[:, :, k] ** 2
        return np.sqrt(squares)


def _slope_margins(curve: Mapping[str, Any]) -> Vector:
    """Return how far off the curve's slope may be, below its range and above it."""
    knots = curve["knots"]
    if len(knots) < 2:
        return np.zeros(2)
    places = np.linspace(knots[0], knots[-1], STRETCHES + 1)
    slopes = np.diff(np.interp(places, knots, curve["values"])) / np.diff(places)
    bend = np.abs(np.subtract.outer(curve["slopes"], slopes)).max(axis=1)
    steepness = np.abs(curve["slopes"])
    to_flat = np.where(bend > MAY_FLATTEN * steepness, steepness, 0.0)
    return np.asarray(np.maximum(ALLOWANCE * bend, to_flat))
