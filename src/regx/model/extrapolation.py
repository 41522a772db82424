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


def extrapolation_margin(model: SavedModel, x: Matrix) -> Vector:
    """Return how much further out each row's interval lies, on the linear predictor.

    Beyond its range, a curve might take any slope that it had within, or go flat. Curves add in
    quadrature. That of a ratio or a difference adds nothing, and nor do those before format 3,
    which have no `slopes`. The time has a widening of its own, and a date's cycles have no ends.
    """
    recipe = model.recipe
    timed = {
        variable.name for step in recipe.steps for variable in step.variables if variable.cycle
    }
    if model.widening:
        timed.add(model.widening.column)
    curves = {
        term["column"]: term
        for term in model.terms or ()
        if term["kind"] == "curve" and "slopes" in term and not term.get("straight")
        if term.keys().isdisjoint({"over", "minus"}) and term["column"] not in timed
    }
    squares = np.zeros(len(x))
    for values, column in zip(x.T, model.columns, strict=True):
        if isinstance(column, NumberColumn) and column.name in curves:
            below, above = _slope_margins(curves[column.name])
            # `fmax` takes a gap to be no distance.
            squares += (below * np.fmax(column.low - values, 0)) ** 2
            squares += (above * np.fmax(values - column.high, 0)) ** 2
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
