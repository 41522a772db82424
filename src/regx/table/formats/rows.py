"""The rules for rows that text files and sheets share: what is skipped, and what is an error."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regx.engine.arrays import Index, Mask
from regx.errors import RegxError
from regx.phrases import count
from regx.table.columns.cells import stripped_text, to_mask
from regx.table.columns.dates import match_date
from regx.table.columns.numbers import number_form
from regx.table.formats.reading_keys import ReadingKeyNeeded
from regx.table.table import Cells, Origin, ReadOptions


class RawRow(NamedTuple):
    """A row of a text file or sheet, before its columns have names."""

    line: int
    cells: list[str]  # stripped

    @property
    def filled(self) -> int:
        """The number of cells that are not blank."""
        return len(self.cells) - self.cells.count("")

    def cell(self, position: int) -> str:
        """Return the cell at a position, or a blank if the row ends before it."""
        return self.cells[position] if position < len(self.cells) else ""


@dataclass(frozen=True)
class Layout:
    """Where the columns and the data lie."""

    names: tuple[str, ...]
    positions: tuple[int, ...]  # of each named column among a row's cells
    width: int  # the usual number of cells in a row
    header: tuple[str, ...]  # as written above each column; empty if there is none
    first_line: int
    unnamed: frozenset[str]  # columns whose names nobody chose
    notes: tuple[str, ...]  # what was assumed


def usual_width(rows: Sequence[RawRow]) -> int:
    """Return the commonest number of cells in a row."""
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]


def is_value(cell: str) -> bool:
    """Whether a cell is written like a number or a date."""
    return bool(number_form(cell) or match_date(cell))


def is_comment(cells: Sequence[str], width: int) -> bool:
    """Whether a row is a remark. One that could be data, such as `#12,3.5`, is not."""
    if not cells[0].startswith("#"):
        return False
    has_space_after_hash = bool(re.match(r"#+\s", cells[0]))
    if has_space_after_hash and not any(cells[1:]):
        return True
    like_data = re.match(r"#\w*\d\w*$", cells[0]) or any(map(is_value, cells[1:]))
    if like_data or len(cells) == width:
        return False
    return has_space_after_hash or len(cells) < width


def ragged_row(origin: Origin, line: int, cells: int, layout: Layout) -> RegxError:
    """Return the error for a row with too few or too many cells."""
    expected = layout.positions[-1] + 1
    if cells < expected:
        first_absent = layout.names[bisect_left(layout.positions, cells)]
        fault = f'ends before column "{first_absent}"'
        hint = "complete the row, or delete it if it is not data."
    else:
        fault = f'goes on past the last column, "{layout.names[-1]}"'
        hint = "put quotes round a cell that holds the separator, or name the extra column."
    message = (
        f"{origin.at(line)}: the row has {count(cells, 'cell')}, not {expected:,}, and {fault}."
    )
    if line == layout.first_line:
        hint += " If the cells were split wrongly, use --set data.delimiter=CHARACTER."
        return ReadingKeyNeeded(message, hint, key="delimiter")
    return RegxError(message, hint)


def data_rows(
    origin: Origin, layout: Layout, lines: Index, arrays: Sequence[pa.Array], options: ReadOptions
) -> Cells:
    """Name the columns and drop blank and comment rows. Refuse unnamed cells or a second header."""
    for position in sorted(set(range(len(arrays))) - set(layout.positions)):
        filled = ~_rows_equal([(arrays[position], "")], len(lines))
        if filled.any():
            row = int(filled.argmax())
            raise RegxError(
                f'{origin.at(lines[row])}, column {position + 1}: "{arrays[position][row]}" '
                "is in a column that has no name.",
                "name the column in the header, or delete the cell.",
            )
    columns = [arrays[position] for position in layout.positions]
    if layout.header:
        named = [(array, name) for array, name in zip(columns, layout.header, strict=True) if name]
        repeated = _rows_equal(named, len(lines))
        if repeated.any():
            first_name = next(filter(None, layout.header))
            raise RegxError(
                f'{origin.at(lines[repeated.argmax()])}, column "{first_name}": '
                "the header is repeated here.",
                "delete the row; joining files leaves one for each of them.",
            )
    # A row is skipped if only its first cell is filled, and that with a comment; or if none is.
    skipped = _rows_equal([(array, "") for array in columns[1:]], len(lines))
    if skipped.any():
        pattern = r"^#+\s" if options.keep_blank_rows else r"^(#+\s|$)"
        first_cells = stripped_text(columns[0]).fill_null("")
        skipped &= to_mask(pc.match_substring_regex(first_cells, pattern))
    if skipped.any():
        kept = pa.array(~skipped)
        lines = lines[~skipped]
        columns = [array.filter(kept) for array in columns]
    return Cells(lines, dict(zip(layout.names, columns, strict=True)))


def _rows_equal(expected: Sequence[tuple[pa.Array, str]], rows: int) -> Mask:
    """Mark the rows in which every column holds the text that it is paired with."""
    equal = np.ones(rows, bool)
    for array, text in expected:
        # The first column usually rules out every row.
        if not equal.any():
            break
        equal[equal] = to_mask(pc.equal(stripped_text(array.filter(equal)).fill_null(""), text))
    return equal
