"""Give the cells of a merged range its value, which a workbook stores only in the first of them.

Down and across are separate steps: a title that spans the table must not look like its header.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from regx.data.formats.sheet_xml import CellRange

SheetRow = tuple[int, list[Any]]


def fill_down(rows: Iterable[SheetRow], merged: Sequence[CellRange]) -> Iterator[SheetRow]:
    """Fill each range's first column, in the rows that are not blank."""
    for number, values, ranges in _with_ranges(rows, merged):
        for cells, value in ranges:
            _put(values, cells.positions[:1], value)
        yield number, values


def fill_across(
    rows: Iterable[SheetRow], merged: Sequence[CellRange], columns: Sequence[int]
) -> Iterator[SheetRow]:
    """Fill the other columns too, except for a remark that spans all the table's columns."""
    for number, values, ranges in _with_ranges(rows, merged):
        for cells, value in ranges:
            if not (isinstance(value, str) and all(c in cells.positions for c in columns)):
                _put(values, [c for c in columns if c in cells.positions], value)
        yield number, values


def _with_ranges(
    rows: Iterable[SheetRow], merged: Sequence[CellRange]
) -> Iterator[tuple[int, list[Any], list[tuple[CellRange, Any]]]]:
    """Each row with the filled ranges that cover it, and their values."""
    starting = defaultdict(list)
    for cells in merged:
        starting[cells.rows.start].append(cells)
    covering: list[tuple[CellRange, Any]] = []
    for number, values in rows:
        covering = [(cells, value) for cells, value in covering if number in cells.rows]
        for cells in starting.get(number, ()):
            if cells.positions.start < len(values) and values[cells.positions.start] is not None:
                covering.append((cells, values[cells.positions.start]))
        yield number, values, covering if values else []


def _put(values: list[Any], positions: Iterable[int], value: Any) -> None:
    for position in positions:
        values += [None] * (position + 1 - len(values))
        values[position] = value
