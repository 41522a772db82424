"""A model as the data that the report's "what if" panel scores a row with, in the browser."""

from collections.abc import Iterator, Sequence
from typing import Any

from regx.export.cells import level_label
from regx.export.formula import Formula, model_formula
from regx.export.panel.graph import graph
from regx.export.panel.intervals import intervals
from regx.export.panel.reasons import reasons
from regx.model.schema import SavedModel
from regx.recipe.columns import CategoryColumn, NumberColumn, TextColumn


def panel_model(model: SavedModel, times: Sequence[float] = ()) -> dict[str, Any]:
    """Return a model's `inputs`, and the `nodes` that give its `outputs` and its `reasons`.

    The outputs have the names of `predict`'s columns, with survival to the `times`.
    """
    formula = model_formula(model, times)
    baseline, by_name = reasons(formula)
    outputs = formula.outputs | intervals(formula) | {"baseline": baseline}
    return {"inputs": list(_inputs(formula)), **graph(outputs=outputs, reasons=by_name)}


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
