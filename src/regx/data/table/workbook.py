"""One sheet of an xlsx workbook. Parsing it is slow, so it is read once and kept as arrays."""

import re
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import openpyxl
import pyarrow as pa
from openpyxl.cell.read_only import EMPTY_CELL

from regx.data.table.cells import PADDING, UNCALCULATED
from regx.data.table.header import SAMPLE_ROWS, Layout, Row, find_layout
from regx.data.table.model import PART_CELLS, Cells, Mark, Origin, Part, ReadOptions, Table
from regx.data.table.numbers import form_of
from regx.data.table.rows import data_rows
from regx.errors import RegxError, did_you_mean

_SheetRow = tuple[int, list[Any]]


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
            return _read(path, options, _Book(path, stack))
    except RegxError:
        raise
    except (BadZipFile, zlib.error, OSError, LookupError, SyntaxError, TypeError, ValueError) as e:
        message = f"{path.name} cannot be read as an xlsx workbook: {e}."
        raise RegxError(message, "save it again as xlsx or CSV; unpack a zip file first.") from e


class _Book:
    """A workbook's saved values, and its formulas, which openpyxl gives only separately."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._path, self._stack = path, stack
        self._values = self._load(data_only=True)
        self._formulas = cache(partial(self._load, data_only=False))
        self.sheets: list[str] = [sheet.title for sheet in self._values.worksheets]

    def _load(self, data_only: bool) -> Any:
        stream = self._stack.enter_context(self._path.open("rb"))
        book = openpyxl.load_workbook(stream, read_only=True, data_only=data_only)
        return self._stack.enter_context(closing(book))

    def _cells(self, book: Any, name: str) -> Iterator[tuple[int, Any]]:
        book[name].reset_dimensions()  # a stale size tag would drop rows
        return enumerate(self._stack.enter_context(closing(book[name].iter_rows())), 1)

    def rows(self, name: str) -> Iterator[_SheetRow]:
        """The rows that are not blank, each without its trailing blanks."""
        formulas = None
        for number, cells in self._cells(self._values, name):
            values = [cell.value for cell in cells]
            # Either a formatted blank or a formula with no value; "" from a formula has type str.
            hollow = [
                position
                for position, cell in enumerate(cells)
                if values[position] is None and cell is not EMPTY_CELL and cell.data_type == "n"
            ]
            if hollow:
                formulas = formulas or self._cells(self._formulas(), name)
                written = next(row for at, row in formulas if at == number)
                for position in hollow:
                    if written[position].data_type == "f":
                        values[position] = UNCALCULATED
            values = [(v.strip(PADDING) or None) if isinstance(v, str) else v for v in values]
            while values and values[-1] is None:
                values.pop()
            if values:
                yield number, values


def _read(path: Path, options: ReadOptions, book: _Book) -> Table:
    sheet = _choose_sheet(path, options.sheet, book)
    origin = Origin(f'{path.name}, sheet "{sheet}"' if options.sheet else path.name, "row")
    rows = _with_blank_rows(book.rows(sheet)) if options.keep_blank_rows else book.rows(sheet)
    head = list(islice(rows, SAMPLE_ROWS + (options.header or 0)))
    width = max((len(values) for _, values in head), default=0)
    sample = [
        Row(n, [_text(v) for v in values] + [""] * (width - len(values))) for n, values in head
    ]
    layout, unnamed, notes = find_layout(sample, origin, options)
    if options.sheet is None and len(book.sheets) > 1:
        notes = (f'{path.name}: read sheet "{sheet}", as no other holds a table.', *notes)
    body = (row for row in chain(head, rows) if row[0] >= layout.first_line)
    parts: list[Part] = []
    while batch := list(islice(body, max(1, PART_CELLS // width))):
        parts.append(SheetPart(origin, options, _to_cells(batch, layout, origin, options)))
    files = (path.absolute(),)
    return Table(path, layout.names, unnamed, notes, origin, options, files, parts.__iter__)


def _with_blank_rows(rows: Iterator[_SheetRow]) -> Iterator[_SheetRow]:
    """Put back the empty rows between filled ones; those after the last are the sheet's margin."""
    previous = None
    for number, values in rows:
        yield from ((blank, []) for blank in range((previous or number) + 1, number))
        yield number, values
        previous = number


def _choose_sheet(path: Path, wanted: str | None, book: _Book) -> str:
    def listed(names: list[str]) -> str:
        return ", ".join(f'"{name}"' for name in names)

    if wanted is not None:
        for name in book.sheets:
            if name.strip().casefold() == wanted.strip().casefold():
                return name
        hint = (
            did_you_mean(wanted, book.sheets) or f"set data.sheet to one of {listed(book.sheets)}."
        )
        raise RegxError(f'{path.name} has no sheet "{wanted}".', hint)
    filled = [name for name in book.sheets if next(book.rows(name), None)]
    # A sheet of notes beside the table has no two rows with a number in them.
    filled = [name for name in filled if len(filled) > 1 and _has_numbers(book, name)] or filled
    if len(filled) > 1:
        message = f"{path.name} has {len(filled)} sheets with data."
        raise RegxError(message, f"set data.sheet to one of {listed(filled)}.")
    return (filled or book.sheets)[0]


def _has_numbers(book: _Book, sheet: str) -> bool:
    rows = islice(book.rows(sheet), SAMPLE_ROWS)
    numeric = (
        any(re.fullmatch(r"[^\w]*\d[\d\W]*", _text(v)) for v in values) for _, values in rows
    )
    return sum(numeric) > 1


def _to_cells(rows: list[_SheetRow], layout: Layout, origin: Origin, options: ReadOptions) -> Cells:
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
        return f"{text}0" if (form := form_of(text)) and form.in_doubt else text
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)
