"""Scoring single rows quickly, by keeping what reading an earlier row of the same shape settled.

Only reading is spared, and only for plain cells. Any other row is read as a table of one row.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.pool import Pool
from regx.model import start_prediction
from regx.model.prediction import Prediction
from regx.model.schema import SavedModel
from regx.recipe.categories import CategoryEncoder
from regx.recipe.new_table import NewTable
from regx.recipe.numbers import NumberEncoder
from regx.table.columns.cells import MISSING_MARKERS, PADDING
from regx.table.columns.decoding import placeholders_as_gaps
from regx.table.columns.levels import level_of
from regx.table.table import Column, DecodedPart, Text

MOST_SHAPES = 256
# Findings that rest on what a row's cells say, and not just on their types.
_OF_THE_CELLS = ("unreadable_target", "no_known_units", "levels_matched")
_FIRST_LINE = np.ones(1, np.int64)

Row = Mapping[str, Any]


def as_row(table: Any) -> Row | None:
    """Return the cells of a mapping or a pandas frame that has just one row, or else None."""
    if isinstance(table, Mapping):
        if all(isinstance(cell, str) or not hasattr(cell, "__len__") for cell in table.values()):
            return table
        if all(isinstance(cells, list) and len(cells) == 1 for cells in table.values()):
            return {name: cells[0] for name, cells in table.items()}
    is_frame = hasattr(table, "iloc") and table.ndim == 2
    if is_frame and len(table) == 1 and table.index.names == [None] and table.columns.is_unique:
        return dict(zip(table.columns.tolist(), table.to_numpy(object)[0], strict=True))
    return None


class RowReader:
    """Starts the predictions of one model for single rows."""

    def __init__(self, model: SavedModel) -> None:
        self._model = model
        self._by_shape: dict[tuple[Any, ...], Prediction] = {}

    def start(self, row: Row, table: Any) -> Prediction:
        """Return the scoring of a row, which is all that the table holds."""
        shape = (*row, *(None if _is_gap(cell) else type(cell) for cell in row.values()))
        known = self._by_shape.get(shape)
        if known and (part := self._decoded(known, row)):
            return replace(known, decoded=part)
        prediction = start_prediction(self._model, table, Pool(), {})
        is_general = not any(finding.kind in _OF_THE_CELLS for finding in prediction.findings)
        if is_general and len(self._by_shape) < MOST_SHAPES and self._decoded(prediction, row):
            self._by_shape[shape] = replace(prediction)
        return prediction

    def _decoded(self, prediction: Prediction, row: Row) -> DecodedPart | None:
        """Return the row as `decode` would, or None if one of its cells is not plain."""
        values = {}
        for scorer in prediction.scorers.each:
            new = scorer.new
            if any(new.columns[name].kind != "text" for name in new.labels):
                return None
            for name, column in new.columns.items():
                value = _plain_value(new, name, column, row.get(column.name, row))
                if value is None:
                    return None
                values[column.name] = value
        return DecodedPart(_FIRST_LINE, values)


def _is_gap(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def _may_be(word: str, cell: Any) -> bool:
    """Whether a cell might be one of `data.missing_values`, which match numbers however written."""
    return word.strip(PADDING) == str(cell) or any(map(str.isdigit, word))


def _plain_value(new: NewTable, name: str, column: Column, cell: Any) -> Vector | Text | None:
    """Decode a gap, a typed number, or a text that needs no matching. Otherwise return None."""
    if any(_may_be(word, cell) for word in new.table.options.missing_values):
        return None
    if column.kind != "text":
        if _is_gap(cell):
            return np.array([np.nan])
        if not (_is_number(cell) and column.kind == "number" and column.notation == "plain"):
            return None
        return placeholders_as_gaps(np.array([float(cell)]), column)
    if _is_gap(cell):
        return Text(np.array([-1], np.int32), [])
    text = _plain_text(cell)
    level = level_of(text, column.spelling, column.decimal) if text else None
    encoder = new.encoders.get(name)
    if level is None or (isinstance(encoder, CategoryEncoder) and not encoder.has_level(level)):
        return None
    if isinstance(encoder, NumberEncoder) and text not in ("0", "1", "true", "false"):
        return None
    return Text(np.zeros(1, np.int32), [level])


def _plain_text(cell: Any) -> str:
    """Return a word, a whole number or a boolean as a table writes it, or else ""."""
    if isinstance(cell, str):
        is_plain = cell == cell.strip(PADDING) and cell not in MISSING_MARKERS and cell[:1] != "#"
        return cell if is_plain else ""
    if isinstance(cell, bool | np.bool_):
        return str(cell).lower()
    return str(int(cell)) if _is_number(cell) and cell % 1 == 0 else ""


def _is_number(cell: Any) -> bool:
    """Whether a cell is a typed number, small enough that every way to write it has one value."""
    is_numeric = isinstance(cell, int | float | np.integer | np.floating)
    return is_numeric and not isinstance(cell, bool) and bool(abs(cell) < 1e15)
