"""Each of a model's `columns` as an expression, whether it is read or derived."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, cast

from regx.export.cells import Cells, level_label
from regx.export.dates import calendar_columns
from regx.export.expressions import Cell, Expression, Named, Node, among, call, choice, clipped
from regx.model.schema import SavedModel
from regx.recipe.columns import CategoryColumn, NumberColumn, TextColumn
from regx.recipe.steps.calendar import Calendar
from regx.recipe.steps.length import Length
from regx.recipe.text.splitting import MOST_CHARACTERS


def _length_columns(step: Length, cells: Cells) -> list[Expression]:
    length = clipped(call("length", Cell(step.column)), None, MOST_CHARACTERS)
    return [choice((among(cells.text(step.column), "blank", [""]), 0), otherwise=length)]


# By the kind of step: what gives an expression for each of its `variables`.
STEPS: dict[str, Callable[[Any, Cells], Iterable[Expression]]] = {
    Calendar.kind: calendar_columns,
    Length.kind: _length_columns,
}


class Features:
    """`value(name)` is a column's number or gap, its level, or its n-grams."""

    def __init__(self, model: SavedModel) -> None:
        self.cells = Cells(model)
        self.value = cache(self._value)
        self._columns = {column.name: column for column in model.columns}
        self._derived = {
            variable.name: Named(variable.name, value)
            for step in model.recipe.steps
            for variable, value in zip(
                step.variables, STEPS[step.kind](step, self.cells), strict=True
            )
        }

    def number(self, name: str) -> NumberColumn:
        return cast(NumberColumn, self._columns[name])

    def labels(self, name: str, levels: Iterable[str]) -> tuple[str, ...]:
        """Return some levels of a category as its `value` writes them."""
        column = cast(CategoryColumn, self._columns[name])
        return tuple(level_label(column, level) for level in levels)

    def _value(self, name: str) -> Node:
        column = self._columns[name]
        derived = self._derived.get(name)
        if isinstance(column, TextColumn):
            return self.cells.ngrams(column)
        if isinstance(column, NumberColumn):
            return derived or self.cells.number(name)
        if derived is None:
            return self.cells.level(column)
        is_blank = among(derived, "blank", [""])
        return Named(name, choice((is_blank, level_label(column, "")), otherwise=derived))
