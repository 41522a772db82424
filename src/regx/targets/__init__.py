"""The kinds of target, by the names that `data.family` gives them."""

from regx.data.columns.numbers import number_form
from regx.data.table import Column
from regx.targets.classes import class_counts
from regx.targets.kinds.amounts import Amount, Cost, Count
from regx.targets.kinds.number import Number
from regx.targets.kinds.several_classes import SeveralClasses
from regx.targets.kinds.time_to_event import TimeToEvent
from regx.targets.kinds.yes_or_no import YesOrNo
from regx.targets.target import Target

# A new kind is a subclass of `Target` in a file under `kinds`, and an entry here.
TARGET_KINDS: dict[str, type[Target]] = {
    target.kind: target
    for target in (Number, YesOrNo, Count, Cost, Amount, SeveralClasses, TimeToEvent)
}

# Beside two classes, a value with fewer rows than this, and a tenth of the second's, is a slip.
FEWEST_IN_A_CLASS = 10


def kind_of_cells(column: Column) -> type[Target]:
    """The kind of target that a column's cells suggest: classes for words, or else a number."""
    counts = class_counts(column)
    numeric_rows = sum(rows for level, rows in counts.items() if number_form(level))
    if column.kind != "text" or 2 * numeric_rows >= sum(counts.values()):
        return Number
    sizes = list(counts.values())
    has_third_class = len(sizes) > 2 and sizes[2] >= min(FEWEST_IN_A_CLASS, sizes[1] / 10)
    return SeveralClasses if has_third_class else YesOrNo
