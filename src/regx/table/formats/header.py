"""Find the header among the first rows of a text file or sheet, and name the columns."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from regx.errors import RegxError
from regx.phrases import count
from regx.table.columns.cells import MISSING_MARKERS, PADDING
from regx.table.columns.dates import match_date
from regx.table.columns.numbers import number_form
from regx.table.formats.rows import Layout, RawRow, is_comment, is_value, usual_width
from regx.table.names import Names
from regx.table.table import Mark, Origin, ReadOptions

SAMPLE_ROWS = 1000
# How much of the sample is looked at cell by cell.
_TYPED_ROWS = 100
_TYPED_COLUMNS = 60
# What pandas and Dask call a frame's row labels when they save it.
STORED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_PLACEHOLDER = re.compile(rf"Unnamed: \d+|{STORED_INDEX.pattern}")


class _Start(NamedTuple):
    """A table's first row."""

    row: RawRow
    is_header: bool
    note: str | None = None  # for the user, if that is an assumption


class _SortedCells(NamedTuple):
    """A row's cells in the columns of numbers or dates, divided into such values and words."""

    values: list[str]
    words: list[str]

    @property
    def mostly_values(self) -> bool:
        return len(self.values) > len(self.words)


def count_expected(cells: Sequence[str], options: ReadOptions) -> int:
    """Count the names that the caller expects among these cells."""
    names = Names(cells, "the row")
    return sum(bool(names.matches(name)) for name in options.expected_names)


def name_columns(
    written: Sequence[str], positions: Sequence[int], where: str
) -> tuple[tuple[str, ...], frozenset[str]]:
    """Return the columns' names, and the set of those that were generated for unnamed columns."""
    names: dict[str, int] = {}
    unnamed = set()
    for text, position in zip(written, positions, strict=True):
        chosen = unicodedata.normalize("NFC", text.strip(PADDING))
        name = chosen or f"column_{position + 1}"
        while not chosen and name in written:
            name += "_"
        if name in names:
            raise RegxError(
                f'{where}: columns {names[name] + 1} and {position + 1} are both named "{name}".',
                "rename one of them; if this is not the header, use --set data.header=LINE.",
            )
        names[name] = position
        if not chosen or _PLACEHOLDER.fullmatch(name):
            unnamed.add(name)
    return tuple(names), frozenset(unnamed)


def find_layout(rows: list[RawRow], origin: Origin, options: ReadOptions) -> Layout:
    """Find the header, the columns and the first data line, from a table's first rows."""
    blank_lines = [row.line for row in rows if not row.filled]
    rows = [row for row in rows if row.filled]
    if not rows:
        raise RegxError(f"{origin.name} is empty.", "check that the export finished.")
    width = usual_width(rows[len(rows) // 2 :])
    content = [row for row in rows if not is_comment(row.cells, width)] or rows
    if options.header is None:
        start, has_header, doubt = _HeaderFinder(content, width, origin, options).start()
    elif isinstance(options.header, bool):
        start, has_header, doubt = _Start(content[0], is_header=options.header)
    else:
        start, has_header, doubt = _Start(_row_at(rows, options.header, origin), is_header=True)

    titles = [row for row in rows if row.line < start.line]
    notes = []
    if titles and options.header is None:
        title = next(filter(None, titles[0].cells))[:60]
        skipped = count(len(titles), origin.unit)
        notes.append(f'{origin.name}: skipped {skipped} above the table, from "{title}".')
    if doubt:
        notes.append(doubt)

    first_body_line = start.line + 1 if has_header else start.line
    body = [row for row in content if row.line >= first_body_line]
    if has_header or titles:
        blank_lines = [line for line in blank_lines if line > start.line]
    data_lines = [*blank_lines, *(row.line for row in body)]
    if not data_lines:
        raise origin.no_rows_error()

    header = start.cells if has_header else [""] * width
    positions = tuple(
        position
        for position, name in enumerate(header)
        if name
        or any(row.cell(position) for row in body)
        # Without a header, names go by position, so an empty column keeps its place.
        or (not has_header and position < width - 1)
    )
    written = tuple(header[position] for position in positions)
    names, unnamed = name_columns(written, positions, origin.at(start.line))
    if not has_header:
        written = ()
        unnamed = frozenset()
    width = max(width, positions[-1] + 1)
    return Layout(names, positions, width, written, min(data_lines), unnamed, tuple(notes))


def proven_marks(rows: list[RawRow], layout: Layout) -> frozenset[Mark]:
    """Return the decimal marks that the first rows prove, in columns of nothing but numbers."""
    body = [row for row in rows if row.line >= layout.first_line][:_TYPED_ROWS]
    marks: set[Mark] = set()
    for position in layout.positions[:_TYPED_COLUMNS]:
        cells = {row.cell(position) for row in body} - MISSING_MARKERS - {""}
        forms = [number_form(cell) for cell in cells]
        if all(forms):
            marks.update(form.marks[0] for form in forms if form and len(form.marks) == 1)
    return frozenset(marks)


def _row_at(rows: list[RawRow], line: int, origin: Origin) -> RawRow:
    """Return the row that `data.header` names by its line."""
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
        self.rows = rows[:_TYPED_ROWS]
        self.width = width
        self.origin = origin
        self.options = options
        self.missing = MISSING_MARKERS | {"", *options.missing_values}
        # The lower half of the rows is taken to be data.
        self.body = self.rows[len(self.rows) // 2 :]
        self.used_columns = [
            position for position in range(width) if any(row.cell(position) for row in self.body)
        ]
        half = _TYPED_COLUMNS // 2
        outer_columns = sorted({*self.used_columns[:half], *self.used_columns[-half:]})
        self.value_columns = [position for position in outer_columns if self._has_values(position)]

    def start(self) -> _Start:
        """Find the table's first row, and decide whether it is a header."""
        if named := self._row_with_expected_names():
            return _Start(named, is_header=True)
        row = self._first_row()
        cells = self._sort_cells(row)
        if cells.words and not cells.values:
            return _Start(row, is_header=True)
        where = self.origin.at(row.line)
        has_labels = self._has_labels(row)
        if not cells.mostly_values or (cells.words and has_labels):
            note = f"{where}: taken as the header; if it is data, use --set data.header=false."
            return _Start(row, is_header=True, note=note)
        if cells.words or has_labels:
            raise RegxError(
                f"{where}: cannot tell whether this {self.origin.unit} is the header or data.",
                f"use --set data.header={row.line} if it names the columns, "
                "or --set data.header=false if not.",
            )
        note = f"{self.origin.name} has no header, so its columns are named column_1 and so on."
        return _Start(row, is_header=False, note=note)

    def _has_values(self, position: int) -> bool:
        """Whether at least half of a column's filled cells are numbers or dates."""
        cells = [row.cell(position) for row in self.body]
        cells = [cell for cell in cells if cell not in self.missing]
        return bool(cells) and 2 * sum(map(is_value, cells)) >= len(cells)

    def _sort_cells(self, row: RawRow) -> _SortedCells:
        """Sort a row's cells, in the columns of numbers or dates, into values and words."""
        cells = [cell for cell in map(row.cell, self.value_columns) if cell not in self.missing]
        values = [cell for cell in cells if is_value(cell)]
        words = [cell for cell in cells if not is_value(cell)]
        return _SortedCells(values, words)

    def _has_labels(self, row: RawRow) -> bool:
        """Whether this row's numbers, and no later row's, look like column names such as years."""
        later_rows = (later for later in self.rows if later.line > row.line)
        return _like_labels(self._sort_cells(row).values) and not any(
            _like_labels(self._sort_cells(later).values) for later in later_rows
        )

    def _is_full(self, row: RawRow) -> bool:
        """Whether a row fills every column but perhaps the first, as an index often has no name."""
        filled = row.filled if row.cells[0] else row.filled + 1
        return filled >= len(self.used_columns)

    def _row_with_expected_names(self) -> RawRow | None:
        """Return the likeliest header among the rows above the data that hold an expected name."""
        if not self.options.expected_names:
            return None
        candidates = []
        below_possible_header = False
        for row in self.rows:
            fits = 2 * row.filled > len(self.used_columns) and not any(row.cells[self.width + 1 :])
            like_data = self._sort_cells(row).mostly_values or not self.value_columns
            is_data = like_data and below_possible_header and not self._has_labels(row)
            if fits and not is_data and count_expected(row.cells, self.options):
                candidates.append(row)
            if self._is_full(row) and len(row.cells) <= self.width + 1:
                if like_data:
                    break
                below_possible_header = True
        return max(candidates, key=self._header_rank, default=None)

    def _header_rank(self, row: RawRow) -> tuple[int, int, int]:
        """Rank a row by its expected names, then by the columns that it names, then by width."""
        named_columns = sum(bool(row.cell(position)) for position in self.used_columns)
        excess_width = abs(len(row.cells) - self.width)
        return count_expected(row.cells, self.options), named_columns, -excess_width

    def _first_row(self) -> RawRow:
        """Return the row that starts the table, below any titles: a header, or else data."""
        usually_filled = sorted(row.filled for row in self.body)[len(self.body) // 2]
        span = self.used_columns[-1] + 1 if self.used_columns else 1
        wordy_rows = []
        sparse_rows = []  # data with blanks, or details such as "Exported,2024-01-05"
        for row in self.rows:
            if not self._sort_cells(row).mostly_values or len(row.cells) < span:
                wordy_rows.append(row)
            elif row.filled >= usually_filled or row.filled > max(2, usually_filled / 2):
                break  # This is the first row that is surely data.
            else:
                sparse_rows.append(row)
        first_data_row = sparse_rows[0] if sparse_rows else row
        full_rows = [row for row in wordy_rows if self._is_full(row)]
        if full_rows:
            return min(full_rows, key=lambda row: row.cells[0].startswith("#"))
        partly_named = [row for row in wordy_rows if row.filled > 1 or len(self.used_columns) <= 2]
        return max(partly_named, key=lambda row: row.filled, default=first_data_row)


def _like_labels(values: list[str]) -> bool:
    """Whether numbers could name columns: years, dates, 0 1 2, or rising wavelengths."""
    if values and all(re.fullmatch(r"(19|20)\d\d", value) or match_date(value) for value in values):
        return True
    try:
        steps = [after - before for before, after in pairwise(map(float, values))]
    except ValueError:
        return False
    return bool(steps) and min(steps) > 0 and (len(steps) > 4 or len(set(steps)) == 1)
