"""The parts that an additive model's terms can have, made from the columns alone."""

from collections.abc import Sequence

from regx.engine.parts.category import Category
from regx.engine.parts.column import Column
from regx.engine.parts.number import Number
from regx.engine.parts.rows import HeldRows
from regx.engine.parts.rules import TermRules
from regx.engine.terms.axis import Measure
from regx.engine.terms.term import Variable


def column_of(
    measure: Measure, variables: Sequence[Variable], rows: HeldRows, rules: TermRules
) -> Column:
    """Return the number or the category that a measure reads."""
    is_number = variables[measure.column].levels is None
    return (Number if is_number else Category)(measure, variables, rows, rules)
