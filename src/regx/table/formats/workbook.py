"""One sheet of an xlsx workbook. Parsing it is slow, so it is read once and kept as arrays."""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
from openpyxl import load_workbook
from openpyxl.utils.datetime import from_excel, to_excel

from regx.errors import RegxError, did_you_mean
from regx.table.columns.cells import PADDING, UNCALCULATED
from regx.table.columns.numbers import number_form
from regx.table.formats.header import SAMPLE_ROWS, find_layout
from regx.table.formats.merged_cells import SheetRow, fill_across, fill_down
from regx.table.formats.reading_keys import set_key
from regx.table.formats.rows import Layout, RawRow, data_rows
from regx.table.formats.sheet_xml import read_extras
from regx.table.table import PART_CELLS, Cells, Mark, Origin, Part, ReadOptions, Table

# How a workbook writes control characters, and the underscore of text that looks like one.
_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f]|005[Ff])_")


@dataclass(frozen=True)
class SheetPart(Part):
    """A run of a sheet's rows, which are already in memory."""

    cells: Cells

    def read(self, names: Sequence[str]) -> Cells:
        return self.cells


def open_workbook(path: Path, options: ReadOptions) -> Table:
    """Read the one sheet of a workbook that holds the table."""
    try:
        with ExitStack() as stack, warnings.catch_warnings():
            # openpyxl warns of styles and extensions that it would not be able to save.
            warnings.filterwarnings("ignore", module="openpyxl")
            return _read(path, options, _Workbook(path, stack))
    except (RegxError, MemoryError):
        raise
    except Exception as error:  # the zip file, its XML and openpyxl each fail in their own ways
        fault = str(error) or "it ends early"
        message = f"{path.name} cannot be read as an xlsx workbook: {fault}."
        hint = "save it again as xlsx or CSV; unpack a zip file first."
        raise RegxError(message, hint) from error


class _Workbook:
    """A workbook's saved values."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._stack = stack
        # Given a path, openpyxl would refuse any whose suffix it does not know.
        stream = stack.enter_context(path.open("rb"))
        book = load_workbook(stream, read_only=True, data_only=True)
        self._book = stack.enter_context(closing(book))
        self.sheets: list[str] = [sheet.title for sheet in book.worksheets]

    def rows(self, name: str, uncalculated: Mapping[int, list[int]]) -> Iterator[SheetRow]:
        """Yield a sheet's rows that are not blank, each without its trailing blanks."""
        sheet = self._book[name]
        sheet.reset_dimensions()  # a stale size tag would drop rows
        rows = self._stack.enter_context(closing(sheet.iter_rows()))
        for number, cells in enumerate(rows, 1):
            row = SheetRow(number, [self._value(cell) for cell in cells])
            for position in uncalculated.get(number, ()):
                row.put(position, UNCALCULATED)
            while row.values and row.values[-1] is None:
                row.values.pop()
            if row.values:
                yield row

    def _value(self, cell: Any) -> Any:
        """Return a cell's value, with text unescaped and stripped, or None if it is blank."""
        value = cell.value
        if isinstance(value, str):
            return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), value).strip(PADDING) or None
        # Under a format such as h:mm, openpyxl takes 24 hours or more for an early date.
        epoch = self._book.epoch
        is_early = isinstance(value, datetime) and value.year <= epoch.year + 1
        if is_early and not re.search("[dy]", cell.number_format, re.IGNORECASE):
            return from_excel(to_excel(value, epoch), timedelta=True)
        return value


def _read(path: Path, options: ReadOptions, book: _Workbook) -> Table:
    sheet = _choose_sheet(path, options.sheet, book)
    origin = Origin(f'{path.name}, sheet "{sheet}"' if options.sheet else path.name, "row")
    with ZipFile(path) as archive:
        merged, uncalculated = read_extras(archive, sheet)
    rows = fill_down(book.rows(sheet, uncalculated), merged)
    if options.keep_blank_rows:
        rows = _with_blank_rows(rows)

    head = list(islice(rows, SAMPLE_ROWS + options.header_line))
    width = max((len(row.values) for row in head), default=0)
    sample = [
        RawRow(row.number, [_text(row.value(position)) for position in range(width)])
        for row in head
    ]
    layout = find_layout(sample, origin, options)
    notes = layout.notes
    if options.sheet is None and len(book.sheets) > 1:
        notes = (f'{path.name}: read sheet "{sheet}", as no other holds a table.', *notes)

    body = (row for row in chain(head, rows) if row.number >= layout.first_line)
    filled_body = fill_across(body, merged, layout.positions)
    parts: list[Part] = []
    while batch := list(islice(filled_body, max(1, PART_CELLS // width))):
        parts.append(SheetPart(origin, options, _to_cells(batch, layout, origin, options)))
    files = (path.absolute(),)
    return Table(path, layout.names, origin, options, files, parts.__iter__, layout.unnamed, notes)


def _with_blank_rows(rows: Iterator[SheetRow]) -> Iterator[SheetRow]:
    """Put back the empty rows between filled ones; those after the last are the sheet's margin."""
    previous = None
    for row in rows:
        if previous is not None:
            yield from (SheetRow(number, []) for number in range(previous + 1, row.number))
        yield row
        previous = row.number


def _choose_sheet(path: Path, wanted: str | None, book: _Workbook) -> str:
    """Return the sheet that `data.sheet` names, or else the only one that holds a table."""

    def choices(names: list[str]) -> str:
        quoted = ", ".join(f'"{name}"' for name in names)
        return f"choose one of {quoted}, as in {set_key('sheet', names[0])}."

    if wanted is not None:
        for name in book.sheets:
            if name.strip().casefold() == wanted.strip().casefold():
                return name
        hint = did_you_mean(wanted, book.sheets) or choices(book.sheets)
        raise RegxError(f'{path.name} has no sheet "{wanted}".', hint)
    filled = [name for name in book.sheets if next(book.rows(name, uncalculated={}), None)]
    if len(filled) > 1:
        filled = [name for name in filled if _has_numbers(book, name)] or filled
    if len(filled) > 1:
        message = f"{path.name} has {len(filled)} sheets with data."
        raise RegxError(message, choices(filled))
    return (filled or book.sheets)[0]


def _has_numbers(book: _Workbook, sheet: str) -> bool:
    """Whether at least two of a sheet's first rows hold a number, which tells data from notes."""
    rows_with_numbers = sum(
        any(re.fullmatch(r"[^\w]*\d[\d\W]*", _text(value)) for value in row.values)
        for row in islice(book.rows(sheet, uncalculated={}), SAMPLE_ROWS)
    )
    return rows_with_numbers > 1


def _to_cells(rows: list[SheetRow], layout: Layout, origin: Origin, options: ReadOptions) -> Cells:
    width = max(layout.width, *(len(row.values) for row in rows))
    arrays = [
        _to_array([row.value(position) for row in rows], options.decimal or ".")
        for position in range(width)
    ]
    lines = np.array([row.number for row in rows], np.int64)
    return data_rows(origin, layout, lines, arrays, options)


def _to_array(values: list[Any], mark: Mark) -> pa.Array:
    """Return a column as floats if they hold every value exactly, and otherwise as text."""
    are_numbers = set(map(type, values)) <= {int, float, type(None)}
    if are_numbers and all(abs(value) <= 2**53 for value in values if type(value) is int):
        return pa.array(values, pa.float64())
    return pa.array([_text(value, mark) or None for value in values], pa.string())


def _text(value: Any, mark: Mark = ".") -> str:
    """Write a cell as text that reads back as the same value."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        text = repr(value).removesuffix(".0").replace(".", mark)
        # A fourth decimal keeps the number 1.234 from being taken for grouped thousands.
        form = number_form(text)
        return f"{text}0" if form and form.ambiguous else text
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)
