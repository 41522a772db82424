"""Columns that are already in memory, as a table, so that they take a file's route."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from regx.errors import RegxError
from regx.table.columns.cells import is_numeric, to_floats
from regx.table.formats.arrow_types import to_basic_type
from regx.table.table import PART_CELLS, Cells, Origin, Part, ReadOptions, Table

_UNCONVERTIBLE = (pa.ArrowException, TypeError, ValueError, OverflowError)
_HINT = "pass a data frame, or a mapping from names to columns of one length."


@dataclass(frozen=True)
class _MemoryPart(Part):
    columns: dict[str, pa.ChunkedArray]
    rows: range

    def read(self, names: Sequence[str]) -> Cells:
        start, stop = self.rows.start, self.rows.stop
        cells = {
            name: to_basic_type(self.columns[name][start:stop], self.options) for name in names
        }
        return Cells(np.arange(start + 1, stop + 1), cells)


def table_in_memory(name: str, data: Any, options: ReadOptions) -> Table:
    """Make a table of a mapping of columns, a data frame, or anything else that Arrow takes."""
    columns = _arrow_columns(name, data)
    origin = Origin(name, "row")
    rows = range(max(map(len, columns.values()), default=0))
    step = max(PART_CELLS // max(len(columns), 1), 1000)
    parts: list[Part] = [
        _MemoryPart(origin, options, columns, rows[start : start + step]) for start in rows[::step]
    ]
    categories = (label for label, column in columns.items() if pa.types.is_dictionary(column.type))
    return Table(
        Path(name),
        tuple(columns),
        origin,
        options,
        (),
        parts.__iter__,
        declared_categories=frozenset(categories),
    )


def _arrow_columns(name: str, data: Any) -> dict[str, pa.ChunkedArray]:
    """Convert every column, and check that their names differ and their lengths do not."""
    try:
        named = [(str(label), _column(label, cells)) for label, cells in _labelled_columns(data)]
    except _UNCONVERTIBLE as error:
        raise RegxError(f"{name} is not usable: {str(error).rstrip('.')}.", _HINT) from error
    columns: dict[str, pa.ChunkedArray] = {}
    for label, column in named:
        if label in columns:
            raise RegxError(f'{name} has two columns named "{label}".', "rename one of them.")
        first_label, first_column = named[0]
        if len(column) != len(first_column):
            message = f'{name}: columns "{first_label}" and "{label}" differ in length.'
            raise RegxError(message, _HINT)
        columns[label] = column
    return columns


def digest_of_cells(table: Table) -> str:
    """Return the SHA-256 of a table's names and cells, however they lie in memory."""
    digest = hashlib.sha256(json.dumps(table.names).encode())
    for part in table.parts():
        for cells in part.read(table.names).columns.values():
            if is_numeric(cells):
                digest.update(np.ascontiguousarray(to_floats(cells)).data)
            else:
                digest.update(json.dumps(cells.to_pylist(), default=str).encode())
    return digest.hexdigest()


def _labelled_columns(data: Any) -> list[tuple[Any, Any]]:
    """List the columns one by one, so that one which Arrow cannot take spoils no other."""
    if isinstance(data, Mapping):
        return list(data.items())
    if hasattr(data, "iloc") and hasattr(data, "columns"):  # pandas
        return [*data.items(), *_index_columns(data)]
    if hasattr(data, "get_columns"):  # polars
        return [(column.name, _polars_cells(column)) for column in data.get_columns()]
    whole = pa.table(data)
    return list(zip(whole.column_names, whole.columns, strict=True))


def _index_columns(frame: Any) -> list[tuple[Any, Any]]:
    """List a pandas frame's row labels, under the names that they have in its Parquet file."""
    index = frame.index
    if type(index).__name__ == "RangeIndex" and index.name is None:
        return []
    return [
        (f"__index_level_{level}__" if name is None else name, index.get_level_values(level))
        for level, name in enumerate(index.names)
        if name is None or name not in frame.columns
    ]


def _polars_cells(column: Any) -> Any:
    # Arrow would be handed the addresses of Python objects, and has no integers of 128 bits.
    foreign = str(column.dtype) in ("Object", "Int128", "UInt128")
    return column.to_list() if foreign else column.to_arrow()


def _column(label: Any, cells: Any) -> pa.ChunkedArray:
    """Convert cells to Arrow: in their type or, if they have several, as a CSV file's text."""
    if isinstance(cells, str | bytes | Mapping) or not hasattr(cells, "__len__"):
        raise TypeError(f'"{label}" is not a column of values')
    if not isinstance(cells, pa.Array | pa.ChunkedArray):
        try:
            cells = pa.array(cells, from_pandas=True)
        except _UNCONVERTIBLE:
            cells = pa.array([_cell_text(cell) for cell in cells], pa.string())
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def _cell_text(cell: Any) -> str | None:
    text = str(cell)
    missing = not isinstance(cell, str) and text in ("None", "nan", "<NA>", "NaT")
    return None if missing else text
