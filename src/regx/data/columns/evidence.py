"""What the cells show about one column. Evidence merges, and is judged once it is all in."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from regx.data.columns.levels import MAX_LEVELS, Sketch
from regx.data.columns.numbers import MARKS
from regx.data.columns.suffixes import Suffixes
from regx.data.table import Mark

EXAMPLES = 3


class Cell(NamedTuple):
    line: int
    where: str
    text: str


@dataclass
class Evidence:
    """Counts of each sort of cell, and under `first` the first cell that shows each fact.

    The facts are ("not", "number" | "date" | order), ("only", mark), ("doubt", separator),
    ("unit", unit), ("error", ""), ("duration", style), and (order, order) for a date that reads
    two ways.
    """

    blanks: int = 0
    markers: int = 0
    numbers: int = 0
    dates: int = 0
    words: int = 0
    infinite: int = 0  # counted among the numbers too
    first: dict[tuple[str, str], Cell] = field(default_factory=dict)
    fractional: frozenset[Mark] = frozenset()  # marks under which some number is not whole
    digits_only: bool = True
    leading_zero: bool = False
    number_variety: int = 0  # the most distinct numbers in one part
    word_variety: int = 0
    levels: Counter[str] | None = field(default_factory=Counter)
    levels_skipped: bool = False  # in a part that held only numbers or dates
    number_sketch: Sketch | None = None
    text_sketch: Sketch | None = None
    # The first few different cells that are not a "number", or not a "date".
    strays: dict[str, list[Cell]] = field(default_factory=dict)
    dropped_errors: int = 0  # spreadsheet errors under `data.coerce`; counted among the blanks too
    suffixes: Suffixes = field(default_factory=Suffixes)
    durations: int = 0  # cells that could be one, whatever else they are counted as
    duration_variety: int = 0
    clear_durations: bool = False  # some cell can be nothing else
    # For each order, the days since 1970 if all share one day of the month, or else None.
    monthly_days: dict[str, frozenset[int] | None] = field(default_factory=dict)

    def add(self, later: "Evidence") -> None:
        self.blanks += later.blanks
        self.markers += later.markers
        self.numbers += later.numbers
        self.dates += later.dates
        self.words += later.words
        self.infinite += later.infinite
        for fact, cell in later.first.items():
            self.first.setdefault(fact, cell)
        self.fractional |= later.fractional
        self.digits_only &= later.digits_only
        self.leading_zero |= later.leading_zero
        self.number_variety = max(self.number_variety, later.number_variety)
        self.word_variety = max(self.word_variety, later.word_variety)
        self.levels_skipped |= later.levels_skipped
        self.number_sketch = _merge(self.number_sketch, later.number_sketch)
        self.text_sketch = _merge(self.text_sketch, later.text_sketch)
        for sort, cells in later.strays.items():
            known = self.strays.setdefault(sort, [])
            known += [cell for cell in cells if all(cell.text != k.text for k in known)]
            del known[EXAMPLES:]
        self.dropped_errors += later.dropped_errors
        self.suffixes.add(later.suffixes)
        self.durations += later.durations
        self.duration_variety = max(self.duration_variety, later.duration_variety)
        self.clear_durations |= later.clear_durations
        for order, days in later.monthly_days.items():
            earlier = self.monthly_days.get(order, frozenset())
            self.monthly_days[order] = None if earlier is None or days is None else earlier | days
        if self.levels is not None and later.levels:
            self.levels.update(later.levels)
        if later.levels is None or len(self.levels or ()) > MAX_LEVELS:
            self.levels = None

    def proven_marks(self) -> set[Mark]:
        return {mark for mark in MARKS if ("only", mark) in self.first}


def _merge(one: Sketch | None, other: Sketch | None) -> Sketch | None:
    return one.merge(other) if one and other else one or other
