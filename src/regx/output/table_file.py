"""Tables as CSV, xlsx or Parquet, written a part at a time. No cell can act as a formula."""

import io
import re
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from regx.errors import RegxError
from regx.result import ResultTable

Writer = Callable[[BinaryIO, Iterable[ResultTable]], None]

# Below the header.
MAX_SHEET_ROWS = 1_048_575
# A program that is given one of these would not expect CSV.
_OTHER_FORMATS = frozenset(
    {".xls", ".xlsb", ".xlsm", ".ods", ".numbers", ".tsv", ".tab"}
    | {".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".xml", ".html", ".htm", ".md", ".pdf"}
    | {".arrow", ".feather", ".ipc", ".orc", ".avro", ".h5", ".hdf5", ".npy", ".npz"}
    | {".pkl", ".pickle", ".rds", ".rdata", ".dta", ".sav", ".sas7bdat", ".mat"}
    | {".db", ".sqlite", ".duckdb", ".gz", ".bz2", ".xz", ".zst", ".zip"}
)
_FORMULA = r"^([\t\r]|[\s\p{Z}]*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}])"
_NUMBER = r"^[+-]?\d+(\.\d+)?$"
# What XML cannot hold is written as _xHHHH_, and so is an underscore that would start such a code.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def writer_for(path: Path, rows: int) -> Writer:
    """The writer for the path's extension. Raises if regx cannot write so many rows that way."""
    extension = path.suffix.lower()
    if extension in _OTHER_FORMATS:
        raise RegxError(
            f"{path}: regx does not write {extension} files.",
            "end the name in .csv, .xlsx or .parquet.",
        )
    if extension == ".xlsx" and rows > MAX_SHEET_ROWS:
        raise RegxError(
            f"{path}: a sheet holds {MAX_SHEET_ROWS:,} rows, and the table has {rows:,}.",
            "end the name in .csv or .parquet.",
        )
    writers = {".xlsx": _write_xlsx, ".parquet": _write_parquet, ".pq": _write_parquet}
    return writers.get(extension, _write_csv)


def csv_bytes(table: ResultTable) -> bytes:
    file = io.BytesIO()
    _write_csv(file, [table])
    return file.getvalue()


def _write_csv(file: BinaryIO, parts: Iterable[ResultTable]) -> None:
    for index, part in enumerate(map(_as_arrow, parts)):
        names = _escape_formulas(pa.array(part.column_names, pa.string())).to_pylist()
        columns = [_escape_formulas(column.combine_chunks()) for column in part.columns]
        escaped = pa.table(columns, names=names)
        pyarrow.csv.write_csv(escaped, file, pyarrow.csv.WriteOptions(include_header=index == 0))


def _escape_formulas(cells: pa.Array) -> pa.Array:
    """The cells, with an apostrophe before any text that a spreadsheet would take for a formula."""
    if cells.type != pa.string():
        return cells
    encoded = cells.dictionary_encode()
    texts = encoded.dictionary
    formula = pc.match_substring_regex(texts, _FORMULA)
    formula = pc.and_not(formula, pc.match_substring_regex(texts, _NUMBER))
    quoted = pc.if_else(formula, pc.binary_join_element_wise("'", texts, ""), texts)
    return quoted.take(encoded.indices)


def _write_parquet(file: BinaryIO, parts: Iterable[ResultTable]) -> None:
    with ExitStack() as stack:
        for index, part in enumerate(map(_as_arrow, parts)):
            if index == 0:
                writer = stack.enter_context(pq.ParquetWriter(file, part.schema))
            writer.write_table(part)


def _write_xlsx(file: BinaryIO, parts: Iterable[ResultTable]) -> None:
    # Imported here, since it would slow the start of every command.
    from openpyxl import Workbook

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("predictions")

    def as_cell(value: Any) -> Any:
        return sheet_cell(sheet, value or None) if isinstance(value, str) else value

    with closing(sheet):
        for index, part in enumerate(map(_as_arrow, parts)):
            if index == 0:
                sheet.append([as_cell(name) for name in part.column_names])
            for row in zip(*part.to_pydict().values(), strict=True):
                sheet.append([as_cell(value) for value in row])
    workbook.save(file)


def sheet_cell(sheet: Any, value: Any) -> Any:
    """Return a cell for a write-only sheet, in which a text stays a text."""
    from openpyxl.cell import WriteOnlyCell

    if not isinstance(value, str):
        return WriteOnlyCell(sheet, value)
    cell = WriteOnlyCell(sheet, _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", value))
    # openpyxl would take `=A1` for a formula, and `#N/A` for an error.
    cell.data_type = "s"
    return cell


def _as_arrow(part: ResultTable) -> pa.Table:
    """Convert to Arrow, with null for NaN. Text columns stay text even when they are all null."""
    columns = [
        pa.array(column, pa.string() if column.dtype == object else None, from_pandas=True)
        for column in part.values()
    ]
    return pa.table(columns, names=list(part))
