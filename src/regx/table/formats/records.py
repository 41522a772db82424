"""Split delimited UTF-8 into records: where they end, and what their cells are."""

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from regx.engine.arrays import Index
from regx.errors import RegxError
from regx.table.columns.cells import PADDING
from regx.table.formats.reading_keys import ReadingKeyNeeded
from regx.table.formats.rows import Layout, RawRow, is_comment, ragged_row
from regx.table.table import Origin

WHITESPACE = " "  # as a delimiter, any run of spaces and tabs
_LONGEST_CELL = 2**31 - 1


class Quotes(NamedTuple):
    """The quotes that open and close cells."""

    offsets: Index  # where quoting turns on and off, in turn
    regular: bool  # whether every quote character opens or closes quoting, as Arrow needs


def line_ends(data: bytes) -> Index:
    """Return the offset just past each LF, CRLF or CR."""
    view = np.frombuffer(data, np.uint8)
    ends = view == ord("\n")
    if b"\r" in data:
        returns = view == ord("\r")
        returns[:-1] &= ~ends[1:]
        ends |= returns
    return np.flatnonzero(ends) + 1


def line_at(data: bytes, offset: int, first_line: int) -> int:
    """Return the line that the byte at this offset is on."""
    return first_line + len(line_ends(data[:offset]))


def find_quotes(data: bytes, delimiter: str) -> Quotes:
    """Find where quoting turns on and off.

    A quote opens a cell only at its start, after any spaces: the one in `5" disk` is a character.
    """
    if b'"' not in data:
        return Quotes(np.empty(0, np.int64), regular=True)
    data = _without_tabs(data, delimiter)
    view = np.frombuffer(data, np.uint8)
    every_quote = np.flatnonzero(view == ord('"'))
    opening = every_quote[::2]
    before_opening = view[opening[opening > 0] - 1]
    if np.isin(before_opening, list(f'{delimiter}\r\n"'.encode())).all():
        return Quotes(every_quote, regular=True)
    quoted_cell = rb'(?<![^%b\r\n]) *+"(?:[^"]++|"")*+(?P<close>"?)' % re.escape(delimiter).encode()
    offsets = []
    for cell in re.finditer(quoted_cell, data):
        offsets.append(cell.start())
        if cell["close"]:
            offsets.append(cell.start("close"))
    return Quotes(np.array(offsets, np.int64), regular=False)


def _without_tabs(data: bytes, delimiter: str) -> bytes:
    return data.replace(b"\t", b" ") if delimiter == WHITESPACE else data


def record_ends(ends: Index, quote_offsets: Index) -> Index:
    """Return the indices of the line ends that are outside quotes, and so end a record."""
    return np.flatnonzero(np.searchsorted(quote_offsets, ends) % 2 == 0)


def unclosed_quote(origin: Origin, line: int) -> RegxError:
    return RegxError(
        f"{origin.at(line)}: a quote opens in this row and does not close.",
        'close it, or write a quote that is part of the text as "" inside a quoted cell.',
    )


def encoding_error(message: str) -> RegxError:
    hint = (
        "name the encoding, as in --set data.encoding=cp1252, which Excel on Windows writes; "
        "its Unicode text is utf-16."
    )
    return ReadingKeyNeeded(message, hint, key="encoding")


def to_text(data: bytes, origin: Origin, first_line: int) -> str:
    """Decode UTF-8, or raise an error that names the line of the first bad byte."""
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = line_at(data, error.start, first_line)
        message = f"{origin.at(line)}: the byte 0x{data[error.start]:02x} is not UTF-8 text."
        raise encoding_error(message) from None


def split_rows(text: str, delimiter: str, first_line: int) -> Iterator[RawRow]:
    """Yield the rows, by Python's reader, which forgives more than Arrow's.

    An empty line is a row of one blank cell.
    """
    if delimiter == WHITESPACE:
        text = text.replace("\t", " ")
    # The limit is shared by the whole process, so it is only ever raised, and to one value.
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = first_line
    for record in reader:
        cells = [cell.strip(PADDING) for cell in record]
        if delimiter == WHITESPACE and cells and not cells[-1]:
            cells.pop()
        yield RawRow(line, cells or [""])
        line = first_line + reader.line_num


def split_columns(
    data: bytes, delimiter: str, layout: Layout, origin: Origin, first_line: int
) -> tuple[Index, list[pa.Array]]:
    """Return the line that each record starts on, and a string array for each position in a row.

    Arrow splits regular records, and Python any others.
    An empty line is a record only in a table of one column, where it is that column's blank cell.
    """
    data = _without_tabs(data, delimiter)
    quotes = find_quotes(data, delimiter)
    _check_closing_quotes(data, delimiter, quotes.offsets, origin, first_line)
    is_aligned = delimiter == WHITESPACE and re.search(rb"(?m)^ |  | \r?$", data)
    suits_arrow = quotes.regular and not is_aligned
    arrays = _split_with_arrow(data, delimiter, layout.width) if suits_arrow else None
    if arrays is None:
        rows = split_rows(to_text(data, origin, first_line), delimiter, first_line)
        return _rows_to_columns(rows, layout, origin)

    # The line on which each record starts, counting from 0.
    starts = np.arange(len(arrays[0]))
    if len(quotes.offsets):
        starts = np.append(0, record_ends(line_ends(data), quotes.offsets) + 1)[starts]
    may_have_empty_lines = all(array.null_count for array in arrays)
    if may_have_empty_lines and len(layout.names) > 1:
        offsets = np.append(0, line_ends(data))[starts]
        written = ~np.isin(np.frombuffer(data, np.uint8)[offsets], list(b"\r\n"))
        starts = starts[written]
        arrays = [array.filter(written) for array in arrays]
    return first_line + starts, arrays


def _rows_to_columns(
    rows: Iterator[RawRow], layout: Layout, origin: Origin
) -> tuple[Index, list[pa.Array]]:
    """Gather rows into columns, skipping empty lines and comments, and refusing a ragged row."""
    width = layout.positions[-1] + 1
    lines = []
    records = []
    for line, cells in rows:
        if cells == [""] and len(layout.names) > 1:
            continue
        if not any(cells):
            cells = [""] * width
        if len(cells) < width or any(cells[width:]):
            if is_comment(cells, width):
                continue
            raise ragged_row(origin, line, len(cells), layout)
        lines.append(line)
        records.append(cells)
    columns = ([record[position] or None for record in records] for position in range(width))
    return np.array(lines, np.int64), [pa.array(column, pa.string()) for column in columns]


def _check_closing_quotes(
    data: bytes, delimiter: str, quote_offsets: Index, origin: Origin, first_line: int
) -> None:
    """Refuse a stray quote that another one closes lines later, which would swallow rows."""
    following = np.frombuffer(data, np.uint8).take(quote_offsets[1::2] + 1, mode="clip")
    closes_inside_a_cell = ~np.isin(following, list(f'{delimiter}\r\n" '.encode()))
    for pair in np.flatnonzero(closes_inside_a_cell):
        start, stop = quote_offsets[2 * pair : 2 * pair + 2]
        if re.search(rb"[\r\n]", data[start:stop]):
            raise unclosed_quote(origin, line_at(data, start, first_line))


def _split_with_arrow(data: bytes, delimiter: str, width: int) -> list[pa.Array] | None:
    """Return the columns, or None if a row has another width or the bytes are not UTF-8."""
    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(data) + 1
            ),
            # An empty line becomes a row of nulls, which keeps the count of lines.
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    return [column.chunk(0) for column in table.combine_chunks().columns]
