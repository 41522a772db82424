"""Give the cells of a merged range its value, which a workbook stores only in the first of them.

Down and across are separate steps: a title that spans the table must not look like its header.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from regx.table.formats.sheet_xml import CellRange


class SheetRow(NamedTuple):
    number: int  # from 1
    values: list[Any]  # None for a blank

    def value(self, position: int) -> Any:
        return self.values[position] if position < len(self.values) else None

    def put(self, position: int, value: Any) -> None:
        """Set a cell, lengthening the row if it ends before that."""
        self.values.extend([None] * (position + 1 - len(self.values)))
        self.values[position] = value


def fill_down(rows: Iterable[SheetRow], merged: Sequence[CellRange]) -> Iterator[SheetRow]:
    """Yield the rows, with each merged range's value copied down its first column."""
    for row, covering in _with_ranges(rows, merged):
        for cells, value in covering.items():
            row.put(cells.positions.start, value)
        yield row


def fill_across(
    rows: Iterable[SheetRow], merged: Sequence[CellRange], columns: Sequence[int]
) -> Iterator[SheetRow]:
    """Yield the rows, with merged values copied across, except text that spans the whole table."""
    for row, covering in _with_ranges(rows, merged):
        for cells, value in covering.items():
            covered = [position for position in columns if position in cells.positions]
            is_remark = isinstance(value, str) and len(covered) == len(columns)
            if not is_remark:
                for position in covered:
                    row.put(position, value)
        yield row


def _with_ranges(
    rows: Iterable[SheetRow], merged: Sequence[CellRange]
) -> Iterator[tuple[SheetRow, dict[CellRange, Any]]]:
    """Yield each row with the filled ranges that cover it, and the value of each."""
    by_first_row = defaultdict(list)
    for cells in merged:
        by_first_row[cells.rows.start].append(cells)
    covering: dict[CellRange, Any] = {}
    for row in rows:
        covering = {cells: value for cells, value in covering.items() if row.number in cells.rows}
        for cells in by_first_row.get(row.number, ()):
            value = row.value(cells.positions.start)
            if value is not None:
                covering[cells] = value
        yield row, covering if row.values else {}
