"""A Parquet file, or a folder of them, cut by row groups."""

import base64
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from regx.errors import RegxError
from regx.table.formats.arrow_types import to_basic_type
from regx.table.formats.header import STORED_INDEX, name_columns
from regx.table.table import PART_CELLS, Cells, Origin, Part, ReadOptions, Table

_BYTES_PER_CELL = 16  # long text counts as several cells
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_TABLE_LOGS = ("_delta_log", ".hoodie", "metadata/*.metadata.json")


@dataclass(frozen=True)
class _SourceFile:
    """One file of the table."""

    path: Path
    origin: Origin
    fields: dict[str, str]  # each column's name in the file
    keys: dict[str, str | None]  # from key=value folders


@dataclass(frozen=True)
class ParquetPart(Part):
    file: _SourceFile
    first_row: int
    rows: int
    source: tuple[int, ...] | pa.RecordBatch  # row groups, or a piece of one that is too large

    def read(self, names: Sequence[str]) -> Cells:
        with _reporting_damage(self.origin.name):
            columns = self._stored_columns([name for name in names if name in self.file.fields])
        for key in self.file.keys.keys() & set(names):
            columns[key] = pa.repeat(pa.scalar(self.file.keys[key], pa.string()), self.rows)
        return Cells(np.arange(self.first_row, self.first_row + self.rows), columns)

    def _stored_columns(self, names: Sequence[str]) -> dict[str, pa.Array]:
        fields = [self.file.fields[name] for name in names]
        data = self.source
        if isinstance(data, tuple):
            with _open_file(self.file.path) as reader:
                data = reader.read_row_groups(list(data), fields, use_threads=False)
        if data.num_rows != self.rows:
            raise ValueError(f"it lists {self.rows:,} rows where it holds {data.num_rows:,}")
        columns = {}
        for name, field in zip(names, fields, strict=True):
            # Arrow's reader does not check that text is UTF-8.
            data.column(field).validate(full=True)
            metadata = data.schema.field(field).metadata
            columns[name] = to_basic_type(data.column(field), self.options, metadata)
        return columns


@lru_cache(maxsize=4)
def _footer(path: Path, version: tuple[int, int]) -> pq.FileMetaData:
    """Read a file's metadata, once: every part needs it, and it grows with their number."""
    with pa.OSFile(str(path)) as stream:
        return pq.read_metadata(stream)


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    """Report a fault in a file's bytes, or in the metadata that pandas adds, as a user's error."""
    try:
        yield
    except (pa.ArrowException, OSError, LookupError, ValueError) as error:
        message = f"{name} cannot be read as Parquet: {str(error).strip().rstrip('.')}."
        raise RegxError(message, "copy or export the file again.") from error


@contextmanager
def _open_file(path: Path) -> Iterator[pq.ParquetFile]:
    status = path.stat()
    footer = _footer(path, (status.st_mtime_ns, status.st_size))
    with pa.OSFile(str(path)) as stream:
        # Without a buffer size, Arrow holds a row group's whole columns in memory.
        yield pq.ParquetFile(stream, metadata=footer, buffer_size=1 << 18, pre_buffer=False)


def open_parquet(path: Path, options: ReadOptions) -> Table:
    """Open a Parquet file or folder, reading only the files' footers."""
    root = path.absolute()
    origin = Origin(root.name, "row")
    paths, notes = _list_folder(root) if root.is_dir() else ([root], ())
    files: list[_SourceFile] = []
    rows_before = 0
    categories: set[str] = set()
    for file in paths:
        relative = file.relative_to(root.parent)
        file_origin = Origin(relative.as_posix(), "row", rows_before)
        with _reporting_damage(file_origin.name), _open_file(file) as reader:
            written = reader.schema_arrow.names
            rows = reader.metadata.num_rows
            declared = _declared_categories(reader)
        if not rows:
            continue
        names, unnamed = name_columns(written, range(len(written)), file_origin.name)
        fields = dict(zip(names, written, strict=True))
        folder_keys = _partition_keys(relative.parts[1:-1])
        keys = {key: value for key, value in folder_keys.items() if key not in fields}
        files.append(_SourceFile(file, file_origin, fields, keys))
        categories |= {name for name, field in fields.items() if field in declared}
        rows_before += rows
    if not files:
        raise origin.no_rows_error()
    return Table(
        path,
        _shared_columns(files),
        origin,
        options,
        files=tuple(paths),
        parts=partial(_parts, files, options),
        unnamed=unnamed,
        notes=notes,
        declared_categories=frozenset(categories),
    )


def _partition_keys(folders: Sequence[str]) -> dict[str, str | None]:
    """Return the columns that `key=value` folders stand for, as text to be typed like any cells.

    `pyarrow.dataset` would read `zip=007` as 7, unless it were first told the keys.
    """
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {unquote(key): None if value == _NULL_KEY else unquote(value) for key, value in pairs}


def _declared_categories(reader: pq.ParquetFile) -> set[str]:
    """Return the fields that the writer had as categories.

    Arrow restores a dictionary type only for text, so the writer's own schema is read.
    """
    schema = reader.schema_arrow
    described = (schema.pandas_metadata or {}).get("columns", [])
    if saved := (reader.metadata.metadata or {}).get(b"ARROW:schema"):
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(saved)))
    dictionaries = {field.name for field in schema if pa.types.is_dictionary(field.type)}
    return dictionaries | {
        column.get("field_name", column["name"])
        for column in described
        if column["pandas_type"] == "categorical"
    }


def _list_folder(root: Path) -> tuple[list[Path], tuple[str, ...]]:
    """Return the Parquet files below a folder, and a note of any skipped."""
    if any(next(root.glob(log), None) for log in _TABLE_LOGS):
        raise RegxError(
            f"{root.name} is a Delta, Hudi or Iceberg table, whose files also hold old rows.",
            "export the current rows as plain Parquet.",
        )
    paths: list[Path] = []
    skipped: list[Path] = []
    for path in _walk(root):
        with path.open("rb") as stream:
            magic = stream.read(4)
        if magic == b"PAR1" or path.suffix.lower() == ".parquet":
            paths.append(path)
        else:
            skipped.append(path)
    if not paths:
        raise RegxError(f"{root.name} is a folder with no Parquet files.", "name the table's file.")
    if not skipped:
        return paths, ()
    more = f" and {len(skipped) - 1} more" if len(skipped) > 1 else ""
    return paths, (f"{root.name}: skipped {skipped[0].name}{more}, as only Parquet is read.",)


def _walk(folder: Path) -> Iterator[Path]:
    """Yield files in counting order, month=2 before month=10, without hidden ones or _SUCCESS.

    `pyarrow.dataset` would drop the rows under `_key=1`, or behind a broken link, without a word.
    """

    def counting_order(path: Path) -> tuple[str, str]:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name), path.name

    for path in sorted(folder.iterdir(), key=counting_order):
        if "=" in path.name or not path.name.startswith((".", "_")):
            yield from _walk(path) if path.is_dir() else [path]


def _shared_columns(files: list[_SourceFile]) -> tuple[str, ...]:
    """Return the columns, which all files must share. Only a pandas index may be absent in some."""
    first = files[0]
    names = first.fields | first.keys
    for later in files[1:]:
        later_names = later.fields | later.keys
        for name in names | later_names:
            if name in names and name in later_names:
                continue
            if not STORED_INDEX.fullmatch(name):
                has, lacks = (first, later) if name in names else (later, first)
                raise RegxError(
                    f'{lacks.origin.name} has no column "{name}", though {has.origin.name} has.',
                    "keep only files with the same columns in the folder.",
                )
            names.pop(name, None)
    return tuple(names)


def _parts(files: list[_SourceFile], options: ReadOptions) -> Iterator[Part]:
    for file in files:
        row = file.origin.rows_before + 1
        with _reporting_damage(file.origin.name), _open_file(file.path) as reader:
            for rows, source in _pieces(reader):
                yield ParquetPart(file.origin, options, file, row, rows, source)
                row += rows


def _pieces(reader: pq.ParquetFile) -> Iterator[tuple[int, tuple[int, ...] | pa.RecordBatch]]:
    """Yield small row groups together, and large ones in batches, each with its number of rows."""
    footer = reader.metadata
    groups: list[int] = []
    rows = cells = 0
    for index in range(footer.num_row_groups):
        group = footer.row_group(index)
        size = max(group.num_rows * footer.num_columns, group.total_byte_size // _BYTES_PER_CELL)
        if groups and cells + size > PART_CELLS:
            yield rows, tuple(groups)
            groups = []
            rows = cells = 0
        if size > 3 * PART_CELLS:
            batch_rows = max(1, group.num_rows * PART_CELLS // size)
            for batch in reader.iter_batches(batch_rows, row_groups=[index]):
                yield batch.num_rows, batch
        elif group.num_rows:
            groups.append(index)
            rows += group.num_rows
            cells += size
    if groups:
        yield rows, tuple(groups)
