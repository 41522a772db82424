"""One sheet of an xlsx workbook. Parsing it is slow, so it is read once and kept as arrays."""

import re
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.datetime import from_excel, to_excel

from regx.data.columns.cells import PADDING, UNCALCULATED
from regx.data.columns.numbers import number_form
from regx.data.formats.header import SAMPLE_ROWS, find_layout
from regx.data.formats.merged_cells import SheetRow, fill_across, fill_down
from regx.data.formats.reading_keys import set_key
from regx.data.formats.rows import Layout, RawRow, data_rows
from regx.data.formats.sheet_xml import SheetExtras, awaits_calculation, read_extras
from regx.data.table import PART_CELLS, Cells, Mark, Origin, Part, ReadOptions, Table
from regx.errors import RegxError, did_you_mean

# How a workbook writes control characters, and the underscore of text that looks like one.
_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f]|005[Ff])_")


@dataclass(frozen=True)
class SheetPart(Part):
    cells: Cells

    def read(self, names: Sequence[str]) -> Cells:
        return self.cells


def open_workbook(path: Path, options: ReadOptions) -> Table:
    try:
        with ExitStack() as stack, warnings.catch_warnings():
            # openpyxl warns of styles and extensions that it would not be able to save.
            warnings.filterwarnings("ignore", module="openpyxl")
            return _read(path, options, _Workbook(path, stack))
    except RegxError:
        raise
    except (BadZipFile, zlib.error, OSError, LookupError, SyntaxError, TypeError, ValueError) as e:
        message = f"{path.name} cannot be read as an xlsx workbook: {e}."
        raise RegxError(message, "save it again as xlsx or CSV; unpack a zip file first.") from e


class _Workbook:
    """A workbook's saved values."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._stack = stack
        # This is all that `openpyxl.load_workbook` does, but the reader also knows the XML parts.
        stream = stack.enter_context(path.open("rb"))
        self._reader = ExcelReader(stream, read_only=True, data_only=True)
        self._reader.read()
        self._book = stack.enter_context(closing(self._reader.wb))
        self.sheets: list[str] = [sheet.title for sheet in self._book.worksheets]

    def extras(self, name: str) -> SheetExtras:
        parser, archive = self._reader.parser, self._reader.archive
        member = next(link.target for sheet, link in parser.find_sheets() if sheet.name == name)
        awaiting = awaits_calculation(archive.read(parser.workbook_part_name))
        return read_extras(archive.read(member), awaiting)

    def rows(self, name: str, extras: SheetExtras | None = None) -> Iterator[SheetRow]:
        """The rows that are not blank, each without its trailing blanks."""
        self._book[name].reset_dimensions()  # a stale size tag would drop rows
        rows = self._stack.enter_context(closing(self._book[name].iter_rows()))
        for number, cells in enumerate(rows, 1):
            values = [self._value(cell) for cell in cells]
            for position in extras.uncalculated.get(number, ()) if extras else ():
                values += [None] * (position + 1 - len(values))
                values[position] = UNCALCULATED
            while values and values[-1] is None:
                values.pop()
            if values:
                yield number, values

    def _value(self, cell: Any) -> Any:
        value = cell.value
        if isinstance(value, str):
            return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), value).strip(PADDING) or None
        # Under a format such as h:mm, openpyxl takes 24 hours or more for an early date.
        epoch = self._book.epoch
        early = isinstance(value, datetime) and value.year <= epoch.year + 1
        if early and not re.search("[dy]", cell.number_format, re.IGNORECASE):
            return from_excel(to_excel(value, epoch), timedelta=True)
        return value


def _read(path: Path, options: ReadOptions, book: _Workbook) -> Table:
    sheet = _choose_sheet(path, options.sheet, book)
    origin = Origin(f'{path.name}, sheet "{sheet}"' if options.sheet else path.name, "row")
    extras = book.extras(sheet)
    rows = fill_down(book.rows(sheet, extras), extras.merged)
    if options.keep_blank_rows:
        rows = _with_blank_rows(rows)
    head = list(islice(rows, SAMPLE_ROWS + (options.header or 0)))
    width = max((len(values) for _, values in head), default=0)
    sample = [
        RawRow(n, [_text(v) for v in values] + [""] * (width - len(values))) for n, values in head
    ]
    layout, unnamed, notes = find_layout(sample, origin, options)
    if options.sheet is None and len(book.sheets) > 1:
        notes = (f'{path.name}: read sheet "{sheet}", as no other holds a table.', *notes)
    below = (row for row in chain(head, rows) if row[0] >= layout.first_line)
    body = fill_across(below, extras.merged, layout.positions)
    parts: list[Part] = []
    while batch := list(islice(body, max(1, PART_CELLS // width))):
        parts.append(SheetPart(origin, options, _to_cells(batch, layout, origin, options)))
    files = (path.absolute(),)
    return Table(path, layout.names, unnamed, notes, origin, options, files, parts.__iter__)


def _with_blank_rows(rows: Iterator[SheetRow]) -> Iterator[SheetRow]:
    """Put back the empty rows between filled ones; those after the last are the sheet's margin."""
    previous = None
    for number, values in rows:
        yield from ((blank, []) for blank in range((previous or number) + 1, number))
        yield number, values
        previous = number


def _choose_sheet(path: Path, wanted: str | None, book: _Workbook) -> str:
    def choices(names: list[str]) -> str:
        quoted = ", ".join(f'"{name}"' for name in names)
        return f"choose one of {quoted}, as in {set_key('sheet', names[0])}."

    if wanted is not None:
        for name in book.sheets:
            if name.strip().casefold() == wanted.strip().casefold():
                return name
        hint = did_you_mean(wanted, book.sheets) or choices(book.sheets)
        raise RegxError(f'{path.name} has no sheet "{wanted}".', hint)
    filled = [name for name in book.sheets if next(book.rows(name), None)]
    # A sheet of notes beside the table has no two rows with a number in them.
    filled = [name for name in filled if len(filled) > 1 and _has_numbers(book, name)] or filled
    if len(filled) > 1:
        message = f"{path.name} has {len(filled)} sheets with data."
        raise RegxError(message, choices(filled))
    return (filled or book.sheets)[0]


def _has_numbers(book: _Workbook, sheet: str) -> bool:
    rows = islice(book.rows(sheet), SAMPLE_ROWS)
    numeric = (
        any(re.fullmatch(r"[^\w]*\d[\d\W]*", _text(v)) for v in values) for _, values in rows
    )
    return sum(numeric) > 1


def _to_cells(rows: list[SheetRow], layout: Layout, origin: Origin, options: ReadOptions) -> Cells:
    arrays = []
    for position in range(max(layout.width, *(len(values) for _, values in rows))):
        column = [values[position] if position < len(values) else None for _, values in rows]
        types = set(map(type, column)) - {type(None)}
        if types <= {int, float} and all(abs(v) <= 2**53 for v in column if type(v) is int):
            arrays.append(pa.array(column, pa.float64()))
        else:
            texts = [_text(value, options.decimal or ".") or None for value in column]
            arrays.append(pa.array(texts, pa.string()))
    lines = np.array([number for number, _ in rows], np.int64)
    return data_rows(origin, layout, lines, arrays, options.keep_blank_rows)


def _text(value: Any, mark: Mark = ".") -> str:
    """A cell as text that reads back as the same value."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        text = repr(value).removesuffix(".0").replace(".", mark)
        # A fourth decimal keeps the number 1.234 from being taken for grouped thousands.
        return f"{text}0" if (form := number_form(text)) and form.ambiguous else text
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)
