"""The parts that an additive model's terms can have, made from the columns alone."""

from collections.abc import Sequence


from regx.engine import plan as plan
from regx.engine.arrays import (
    Array as Array,
    Index as Index,
    Mask as Mask,
    Matrix as Matrix,
    Vector as Vector,
)
from regx.engine.parts.category import Category
from regx.engine.parts.column import Column, principal_components as principal_components
from regx.engine.parts.number import Number
from regx.engine.parts.part import Part as Part, Role as Role
from regx.engine.parts.rows import HeldRows
from regx.engine.parts.rules import TermRules
from regx.engine.terms.axis import Axis as Axis, Measure
from regx.engine.terms.term import Variable


def column_of(
    measure: Measure, variables: Sequence[Variable], rows: HeldRows, rules: TermRules
) -> Column:
    """Return the number or the category that a measure reads."""
    is_number = variables[measure.column].levels is None
    return (Number if is_number else Category)(measure, variables, rows, rules)
