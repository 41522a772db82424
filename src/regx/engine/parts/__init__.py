"""The parts that an additive model's terms can have, made from the columns alone."""

from collections.abc import Sequence

from regx.engine.parts.category import Category
from regx.engine.parts.column import Column
from regx.engine.parts.level import Level
from regx.engine.parts.number import Number
from regx.engine.parts.rows import HeldRows
from regx.engine.parts.rules import TermRules
from regx.engine.parts.season import Season
from regx.engine.parts.text import Text
from regx.engine.terms.axis import Measure
from regx.engine.terms.term import Variable


def column_of(
    measure: Measure, variables: Sequence[Variable], rows: HeldRows, rules: TermRules
) -> Column:
    """Return what the terms may do with the column, ratio or difference that a measure reads.

    A time or a cycle that the user has bounded, or made monotone, is a number like any other.
    """
    variable = variables[measure.column]
    if variable.corpus:
        return Text(measure, variables, rows, rules)
    is_free = measure.column not in rules.monotone and measure.column not in rules.bounds
    if is_free and variable.is_time:
        return Level(measure, variables, rows, rules)
    if is_free and variable.cycle:
        return Season(measure, variables, rows, rules)
    return (Number if variable.levels is None else Category)(measure, variables, rows, rules)
