"""What the cells show about one column, gathered part by part and added up for the verdict."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from regx.table.columns.levels import MAX_LEVELS, DistinctCounter
from regx.table.columns.numbers import DECIMAL_MARKS
from regx.table.columns.suffixes import Suffixes
from regx.table.table import Mark, Notation, Want

EXAMPLES = 3

# Something that a cell shows, such as ("unit", "kg"). `ColumnEvidence` lists them.
Fact = tuple[str, str]


class ColumnRules(NamedTuple):
    """How a column's cells are examined."""

    want: Want
    coerce: bool = False  # whether unreadable cells are missing
    notation: Notation = "plain"
    unit: str = ""  # that "suffixed" numbers end in


class ExampleCell(NamedTuple):
    """A cell that an error message can quote."""

    line: int
    where: str
    text: str


@dataclass
class ColumnEvidence:
    """What has been seen in a column: counts of each sort of cell, and examples for messages.

    `first` holds the first cell that shows each of these facts:

    ("not", "number" | "date")  it cannot be read as one
    ("not", order)              it is a date, but not in this order of day, month and year
    (order, other order)        it is a different date in each of the two
    ("proves mark", mark)       it is a number only with this decimal mark
    ("ambiguous", separator)    the separator may be a decimal mark or group thousands: 1,234
    ("unit", unit)              it is a number in this unit, or "" for none
    ("duration", style)         it is a duration written in this style
    ("error", "")               it is a spreadsheet error, such as #DIV/0!
    """

    blanks: int = 0
    markers: int = 0  # such as NA
    numbers: int = 0
    dates: int = 0
    words: int = 0
    infinite: int = 0  # counted among the numbers too
    first: dict[Fact, ExampleCell] = field(default_factory=dict)
    # How many cells show each fact. Decimal points are counted only under `data.coerce`.
    tally: Counter[Fact] = field(default_factory=Counter)
    fractional: frozenset[Mark] = frozenset()  # marks under which some number is not whole
    digits_only: bool = True
    leading_zero: bool = False
    distinct_numbers: int = 0  # the most distinct numbers in one part
    distinct_words: int = 0
    numbered_words: int = 0  # words that hold a digit, such as `3+`
    distinct_codes: int = 0  # words such as `QX 374074`
    levels: Counter[str] | None = field(default_factory=Counter)
    levels_skipped: bool = False  # in a part that held only numbers or dates
    number_counter: DistinctCounter | None = None
    text_counter: DistinctCounter | None = None
    # The first few different cells that are not a "number", or not a "date".
    bad_cells: dict[str, list[ExampleCell]] = field(default_factory=dict)
    dropped_errors: int = 0  # spreadsheet errors under `data.coerce`; counted among the blanks too
    suffixes: Suffixes = field(default_factory=Suffixes)
    durations: int = 0  # cells that could be one, whatever else they are counted as
    distinct_durations: int = 0
    clear_durations: bool = False  # some cell can be nothing else
    # For each order, the days since 1970 if all share one day of the month, or else None.
    monthly_days: dict[str, frozenset[int] | None] = field(default_factory=dict)

    @property
    def filled(self) -> int:
        """The number of cells that are neither blank nor a marker such as NA."""
        return self.numbers + self.dates + self.words

    @property
    def zero_padded(self) -> bool:
        """Whether the cells are digits alone, and some are like `007`."""
        return self.leading_zero and self.digits_only

    def examples(self, topic: str) -> dict[str, ExampleCell]:
        """Map each value seen under a topic, such as each "unit", to the first cell with it."""
        return {detail: cell for (about, detail), cell in self.first.items() if about == topic}

    def add(self, later: "ColumnEvidence") -> None:
        """Add what a later part shows."""
        self.blanks += later.blanks
        self.markers += later.markers
        self.numbers += later.numbers
        self.dates += later.dates
        self.words += later.words
        self.infinite += later.infinite
        for fact, cell in later.first.items():
            self.first.setdefault(fact, cell)
        self.tally.update(later.tally)
        self.fractional |= later.fractional
        self.digits_only &= later.digits_only
        self.leading_zero |= later.leading_zero
        self.distinct_numbers = max(self.distinct_numbers, later.distinct_numbers)
        self.distinct_words = max(self.distinct_words, later.distinct_words)
        self.numbered_words += later.numbered_words
        self.distinct_codes = max(self.distinct_codes, later.distinct_codes)
        self.levels_skipped |= later.levels_skipped
        self.number_counter = _merge(self.number_counter, later.number_counter)
        self.text_counter = _merge(self.text_counter, later.text_counter)
        for sort, cells in later.bad_cells.items():
            known = self.bad_cells.setdefault(sort, [])
            known_texts = {cell.text for cell in known}
            known += [cell for cell in cells if cell.text not in known_texts]
            del known[EXAMPLES:]
        self.dropped_errors += later.dropped_errors
        self.suffixes.add(later.suffixes)
        self.durations += later.durations
        self.distinct_durations = max(self.distinct_durations, later.distinct_durations)
        self.clear_durations |= later.clear_durations
        for order, days in later.monthly_days.items():
            earlier = self.monthly_days.get(order, frozenset())
            self.monthly_days[order] = None if earlier is None or days is None else earlier | days
        if self.levels is not None and later.levels:
            self.levels.update(later.levels)
        if later.levels is None or len(self.levels or ()) > MAX_LEVELS:
            self.levels = None

    def proven_marks(self) -> set[Mark]:
        """Return the decimal marks that some cell needs in order to be a number."""
        return {mark for mark in DECIMAL_MARKS if ("proves mark", mark) in self.first}

    def commonest_marks(self) -> set[Mark]:
        """Return the decimal mark that most cells prove: both for a tie, and none if none does."""
        counts = {mark: self.tally["proves mark", mark] for mark in self.proven_marks()}
        return {mark for mark, cells in counts.items() if cells == max(counts.values())}


def _merge(
    earlier: DistinctCounter | None, later: DistinctCounter | None
) -> DistinctCounter | None:
    return earlier.merge(later) if earlier and later else earlier or later
