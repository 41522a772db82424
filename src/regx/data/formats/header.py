"""Find the header among the first rows of a text file or sheet, and name the columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from regx.data.columns.cells import MISSING_MARKERS, PADDING
from regx.data.columns.dates import match_date
from regx.data.columns.numbers import number_form
from regx.data.formats.rows import Layout, RawRow, is_comment, is_value
from regx.data.names import Names
from regx.data.table import Mark, Origin, ReadOptions
from regx.errors import RegxError

SAMPLE_ROWS = 1000
_TYPED_ROWS, _TYPED_COLUMNS = 100, 60
# What pandas and Dask call a frame's row labels when they save it.
STORED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_PLACEHOLDER = re.compile(rf"Unnamed: \d+|{STORED_INDEX.pattern}")


class FoundLayout(NamedTuple):
    """The layout, the columns that nobody named, and notes on what was assumed."""

    layout: Layout
    unnamed: frozenset[str]
    notes: tuple[str, ...]


def count_expected(cells: Sequence[str], options: ReadOptions) -> int:
    """How many of the names that the caller expects are among these cells."""
    names = Names(cells, "the row")
    return sum(bool(names.matches(name)) for name in options.expected_names)


def name_columns(
    written: Sequence[str], positions: Sequence[int], where: str
) -> tuple[tuple[str, ...], frozenset[str]]:
    """The columns' names, and those among them that nobody chose."""
    names: dict[str, int] = {}
    unnamed = set()
    for text, position in zip(written, positions, strict=True):
        given = unicodedata.normalize("NFC", text.strip(PADDING))
        name = given or f"column_{position + 1}"
        while not given and name in written:
            name += "_"
        if name in names:
            raise RegxError(
                f'{where}: columns {names[name] + 1} and {position + 1} are both named "{name}".',
                "rename one of them; if this is not the header, use --set data.header=LINE.",
            )
        names[name] = position
        if not given or _PLACEHOLDER.fullmatch(name):
            unnamed.add(name)
    return tuple(names), frozenset(unnamed)


def find_layout(rows: list[RawRow], origin: Origin, options: ReadOptions) -> FoundLayout:
    """Lay out a table from its first rows. A blank one among them is data if below the header."""
    blank_lines = [row.line for row in rows if not row.filled]
    rows = [row for row in rows if row.filled]
    if not rows:
        raise RegxError(f"{origin.name} is empty.", "check that the export finished.")
    width = Counter(len(row.cells) for row in rows[len(rows) // 2 :]).most_common(1)[0][0]
    content = [row for row in rows if not is_comment(row.cells, width)] or rows
    notes: list[str] = []
    if options.header is None:
        start, headed, doubt = _HeaderFinder(content, width, origin, options).header()
        notes += [doubt] if doubt else []
    elif isinstance(options.header, bool):
        start, headed = content[0], options.header
    else:
        start, headed = _row_at(rows, options.header, origin), True
    skipped = [row for row in rows if row.line < start.line]
    if skipped and options.header is None:
        count = f"{len(skipped)} {origin.unit}{'s' * (len(skipped) > 1)}"
        title = next(filter(None, skipped[0].cells))[:60]
        notes.insert(0, f'{origin.name}: skipped {count} above the table, from "{title}".')
    body = [row for row in content if row.line >= start.line + headed]
    data_lines = [row.line for row in body[:1]]
    data_lines += [line for line in blank_lines if line > start.line or not (headed or skipped)]
    if not data_lines:
        raise RegxError(f"{origin.name} has no data rows.", "check that the export finished.")
    above = start.cells if headed else [""] * width
    positions = tuple(
        position
        for position, name in enumerate(above)
        if name
        or any(any(row.cells[position : position + 1]) for row in body)
        # Without a header, names go by position, so an empty column keeps its place.
        or (not headed and position < width - 1)
    )
    written = tuple(above[position] for position in positions)
    names, unnamed = name_columns(written, positions, origin.at(start.line))
    width = max(width, positions[-1] + 1)
    layout = Layout(names, positions, width, written if headed else (), min(data_lines))
    return FoundLayout(layout, unnamed if headed else frozenset(), tuple(notes))


def proven_marks(rows: list[RawRow], layout: Layout) -> frozenset[Mark]:
    """The decimal marks that the first rows prove, in columns that hold only numbers there."""
    body = [row.cells for row in rows if row.line >= layout.first_line][:_TYPED_ROWS]
    marks: set[Mark] = set()
    for position in layout.positions[:_TYPED_COLUMNS]:
        cells = {row[position] for row in body if position < len(row)} - MISSING_MARKERS - {""}
        forms = [number_form(cell) for cell in cells]
        if all(forms):
            marks.update(form.marks[0] for form in forms if form and len(form.marks) == 1)
    return frozenset(marks)


def _row_at(rows: list[RawRow], line: int, origin: Origin) -> RawRow:
    for row in rows:
        if row.line == line:
            return row
    raise RegxError(
        f"{origin.name}: data.header is {line}, but no names are on that {origin.unit}.",
        f"give the header's {origin.unit}, counting from 1, or --set data.header=false for none.",
    )


class _HeaderFinder:
    """Finds the header when `data.header` is not set.

    A header holds the expected names, or has words where later rows have numbers or dates.
    """

    def __init__(
        self, rows: list[RawRow], width: int, origin: Origin, options: ReadOptions
    ) -> None:
        self.rows, self.width, self.origin = rows[:_TYPED_ROWS], width, origin
        self.options = options
        self.missing = MISSING_MARKERS | {"", *options.missing_values}
        self.body = self.rows[len(self.rows) // 2 :]
        self.used_columns = [
            position
            for position in range(width)
            if any(any(row.cells[position : position + 1]) for row in self.body)
        ]
        half = _TYPED_COLUMNS // 2
        self.value_columns = []
        for position in sorted({*self.used_columns[:half], *self.used_columns[-half:]}):
            cells = [cell for row in self.body for cell in self._cells(row, [position])]
            if cells and 2 * sum(map(is_value, cells)) >= len(cells):
                self.value_columns.append(position)

    def header(self) -> tuple[RawRow, bool, str | None]:
        """The table's first row, whether it is a header, and a note if that is an assumption."""
        if named := self._row_with_expected_names():
            return named, True, None
        row = self._first_row()
        values, words = self._values_and_words(row)
        where, unit = self.origin.at(row.line), self.origin.unit
        if words and not values:
            return row, True, None
        labels = self._has_labels(row)
        if len(values) <= len(words) or (words and labels):
            return (
                row,
                True,
                f"{where}: taken as the header; if it is data, use --set data.header=false.",
            )
        if words or labels:
            raise RegxError(
                f"{where}: cannot tell whether this {unit} is the header or data.",
                f"use --set data.header={row.line} if it names the columns, "
                "or --set data.header=false if not.",
            )
        note = f"{self.origin.name} has no header, so its columns are named column_1 and so on."
        return row, False, note

    def _cells(self, row: RawRow, positions: Sequence[int]) -> list[str]:
        cells = (row.cells[position] for position in positions if position < len(row.cells))
        return [cell for cell in cells if cell not in self.missing]

    def _values_and_words(self, row: RawRow) -> tuple[list[str], list[str]]:
        """The row's values and its words, in the columns of numbers or dates."""
        cells = self._cells(row, self.value_columns)
        return [c for c in cells if is_value(c)], [c for c in cells if not is_value(c)]

    def _has_labels(self, row: RawRow) -> bool:
        """Whether the row's numbers could name columns, unlike those of any later row."""
        return _like_labels(self._values_and_words(row)[0]) and not any(
            _like_labels(self._values_and_words(other)[0])
            for other in self.rows
            if other.line > row.line
        )

    def _is_full(self, row: RawRow) -> bool:
        # An index column often has no name.
        return row.filled + (not row.cells[0]) >= len(self.used_columns)

    def _row_with_expected_names(self) -> RawRow | None:
        """The best row above the data that holds such a name; a title or a cell may hold it too."""
        if not self.options.expected_names:
            return None
        scores: list[tuple[tuple[int, int, int], RawRow]] = []
        below_words = False  # whether an earlier row could be the header
        for row in self.rows:
            values, words = self._values_and_words(row)
            fits = 2 * row.filled > len(self.used_columns) and not any(row.cells[self.width + 1 :])
            like_data = len(values) > len(words) or not self.value_columns
            plausible = fits and not (like_data and below_words and not self._has_labels(row))
            if plausible and (held := count_expected(row.cells, self.options)):
                named = sum(
                    any(row.cells[position : position + 1]) for position in self.used_columns
                )
                scores.append(((held, named, -abs(len(row.cells) - self.width)), row))
            if like_data and self._is_full(row) and len(row.cells) <= self.width + 1:
                break
            below_words |= self._is_full(row) and len(row.cells) <= self.width + 1
        return max(scores, key=lambda scored: scored[0])[1] if scores else None

    def _first_row(self) -> RawRow:
        usual = sorted(row.filled for row in self.body)[len(self.body) // 2]
        span = self.used_columns[-1] + 1 if self.used_columns else 1
        above: list[RawRow] = []
        sparse: list[RawRow] = []  # data with blanks, or details such as "Exported,2024-01-05"
        for row in self.rows:
            values, words = self._values_and_words(row)
            if len(values) > len(words) and len(row.cells) >= span:
                if row.filled >= usual or row.filled > max(2, usual / 2):
                    break
                sparse.append(row)
            else:
                above.append(row)
        full = [r for r in above if self._is_full(r)]
        if full:
            return next((r for r in full if not r.cells[0].startswith("#")), full[0])
        partly_named = [r for r in above if r.filled > 1 or len(self.used_columns) <= 2]
        return max(partly_named, key=lambda r: r.filled, default=[*sparse, row][0])


def _like_labels(values: list[str]) -> bool:
    """Whether numbers could name columns: years, dates, 0 1 2, or rising wavelengths."""
    if values and all(re.fullmatch(r"(19|20)\d\d", v) or match_date(v) for v in values):
        return True
    try:
        steps = [after - before for before, after in pairwise(map(float, values))]
    except ValueError:
        return False
    return bool(steps) and min(steps) > 0 and (len(steps) > 4 or len(set(steps)) == 1)
