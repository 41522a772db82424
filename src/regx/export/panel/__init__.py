"""A model as the data that the report's "what if" panel scores a row with, in the browser."""

from collections.abc import Iterator, Sequence
from typing import Any

from regx.export.cells import level_label
from regx.export.expressions import Expression, unless_gaps
from regx.export.fits import Fits
from regx.export.formula import Formula, model_formula
from regx.export.panel.graph import graph
from regx.export.panel.intervals import intervals
from regx.export.panel.reasons import reasons
from regx.model.schema import SavedModel
from regx.model.scoring import UNTESTED
from regx.recipe.columns import CategoryColumn, NumberColumn, TextColumn


def panel_model(model: SavedModel, times: Sequence[float] = ()) -> dict[str, Any]:
    """Return a model's `inputs`, and the `nodes` that give its `outputs`, `reasons` and `beyond`.

    The outputs have the names of `predict`'s columns, with survival to the `times`.
    """
    formula = model_formula(model, times)
    baseline, by_name = reasons(formula)
    outputs = formula.outputs | intervals(formula) | {"baseline": baseline}
    beyond = formula.fits.chosen(_is_beyond)
    described = graph(outputs=outputs, reasons=by_name, beyond=beyond)
    return {"inputs": list(_inputs(formula)), **described}


def _is_beyond(fits: Fits) -> dict[str, Expression]:
    """Return for each number whether it is outside training's, or further ahead than was tested."""
    widening = fits.model.widening
    beyond: dict[str, Expression] = {}
    for column in (column for column in fits.model.columns if isinstance(column, NumberColumn)):
        x = fits.features.value(column.name)
        highest = column.high
        if widening and widening.column == column.name:
            highest = widening.start + UNTESTED * widening.tested
        beyond[column.name] = unless_gaps([x], (x < column.low) | (x > highest))
    return beyond


def _inputs(formula: Formula) -> Iterator[dict[str, Any]]:
    """Describe each column that a row needs, with what training had in it."""
    columns = {column.name: column for fits in formula.fits.each for column in fits.model.columns}
    for name, words in formula.inputs.items():
        column = columns.get(name)
        described: dict[str, Any] = {"name": name, "takes": words}
        if isinstance(column, CategoryColumn):
            described["levels"] = [[level, level_label(column, level)] for level in column.shares]
        elif isinstance(column, TextColumn):
            described["is_text"] = True
        elif isinstance(column, NumberColumn) and not column.is_time:
            described["range"] = [column.low, column.high]
        yield described
