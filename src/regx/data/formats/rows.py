"""The rules for rows that text files and sheets share: what is skipped, and what is an error."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from regx.data.columns.cells import as_text, to_mask, trim
from regx.data.columns.dates import match_date
from regx.data.columns.numbers import number_form
from regx.data.formats.reading_keys import ReadingKeyNeeded
from regx.data.table import Cells, Mask, Origin
from regx.errors import RegxError


class RawRow(NamedTuple):
    """A row of a text file or sheet, before its columns have names."""

    line: int
    cells: list[str]  # stripped

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


@dataclass(frozen=True)
class Layout:
    """Where the columns and the data lie."""

    names: tuple[str, ...]
    positions: tuple[int, ...]  # of each named column among a row's cells
    width: int  # the usual number of cells in a row
    header: tuple[str, ...]  # as written above each column; empty if there is none
    first_line: int


def is_value(cell: str) -> bool:
    """Whether a cell is written like a number or a date."""
    return bool(number_form(cell) or match_date(cell))


def is_comment(cells: Sequence[str], width: int) -> bool:
    """Whether a row is a remark. One that could be data, such as `#12,3.5`, is not."""
    if not cells[0].startswith("#"):
        return False
    if re.match(r"#+\s", cells[0]) and not any(cells[1:]):
        return True
    remark = len(cells) < width or re.match(r"#+\s", cells[0])
    numbered = re.match(r"#\w*\d\w*$", cells[0]) or any(map(is_value, cells[1:]))
    return bool(remark) and len(cells) != width and not numbered


def ragged_row(origin: Origin, line: int, count: int, layout: Layout) -> RegxError:
    """The error for a row with too few or too many cells."""
    expected = layout.positions[-1] + 1
    if count < expected:
        name = next(n for n, p in zip(layout.names, layout.positions, strict=True) if p >= count)
        fault = f'ends before column "{name}"'
        hint = "complete the row, or delete it if it is not data."
    else:
        fault = f'goes on past the last column, "{layout.names[-1]}"'
        hint = "put quotes round a cell that holds the separator, or name the extra column."
    cells = f"{count} cell{'s' * (count != 1)}"
    message = f"{origin.at(line)}: the row has {cells}, not {expected}, and {fault}."
    if line == layout.first_line:
        hint += " If the cells were split wrongly, use --set data.delimiter=CHARACTER."
        return ReadingKeyNeeded(message, hint, key="delimiter")
    return RegxError(message, hint)


def data_rows(
    origin: Origin,
    layout: Layout,
    lines: NDArray[np.int64],
    arrays: Sequence[pa.Array],
    keep_blank_rows: bool,
) -> Cells:
    """Name the columns, drop blank and comment rows, and refuse strays and repeated headers."""
    for position in sorted(set(range(len(arrays))) - set(layout.positions)):
        filled = ~_rows_equal([arrays[position]], [""])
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
        repeated = _rows_equal([array for array, _ in named], [name for _, name in named])
        if repeated.any():
            raise RegxError(
                f'{origin.at(lines[repeated.argmax()])}, column "{named[0][1]}": '
                "the header is repeated here.",
                "delete the row; joining files leaves one for each of them.",
            )
    skipped = _rows_equal(columns[1:], [""] * (len(columns) - 1), len(lines))
    if skipped.any():
        first = trim(as_text(columns[0])).fill_null("")
        skipped &= to_mask(
            pc.match_substring_regex(first, r"^#+\s" if keep_blank_rows else r"^(#+\s|$)")
        )
    if skipped.any():
        kept = pa.array(~skipped)
        lines, columns = lines[~skipped], [array.filter(kept) for array in columns]
    return Cells(lines, dict(zip(layout.names, columns, strict=True)))


def _rows_equal(columns: Sequence[pa.Array], texts: Sequence[str], rows: int = 0) -> Mask:
    """The rows whose stripped cells are these texts; one column usually rules them all out."""
    equal = np.ones(len(columns[0]) if columns else rows, bool)
    for array, text in zip(columns, texts, strict=True):
        if not equal.any():
            break
        equal[equal] = to_mask(pc.equal(trim(as_text(array.filter(equal))).fill_null(""), text))
    return equal
