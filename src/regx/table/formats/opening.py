"""Choose the reader for a path."""

from pathlib import Path

from regx.errors import RegxError, did_you_mean
from regx.table.columns.dates import check_date_format
from regx.table.formats.delimited import open_delimited
from regx.table.table import ReadOptions, Table


def open_table(path: Path, options: ReadOptions) -> Table:
    """Open exactly this local file or folder; its first bytes tell the format."""
    if options.date_format:
        check_date_format(options.date_format)
    try:
        return _open(path, options)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not path.exists():
            hint = did_you_mean(path.name, (file.name for file in path.parent.glob("*")))
            raise RegxError(f"{path}: there is no such file.", hint) from None
        raise RegxError(f"{error.filename or path} cannot be read: {error.strerror}.") from error


def _open(path: Path, options: ReadOptions) -> Table:
    # The readers of Parquet and xlsx are imported only when needed, as they are slow to import.
    suffix = path.suffix.lower()
    magic = b"" if path.is_dir() else _first_bytes(path)
    # A header may begin with "PAR1" too, but a Parquet file goes on with a control character.
    if path.is_dir() or suffix == ".parquet" or magic[:5] in (b"PAR1", b"PAR1\x15"):
        from regx.table.formats.parquet import open_parquet

        return open_parquet(path, options)
    if magic.startswith(b"\xd0\xcf\x11\xe0"):
        message = f"{path.name} is an old xls workbook, or has a password."
        raise RegxError(message, "save it as xlsx or CSV, without a password.")
    if suffix == ".xlsx" or magic.startswith(b"PK\x03\x04"):
        from regx.table.formats.workbook import open_workbook

        return open_workbook(path, options)
    return open_delimited(path, options, zipped=magic.startswith(b"\x1f\x8b"))


def _first_bytes(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        message = f"{path} is a pipe or device, and a table is read more than once."
        raise RegxError(message, "save the table to a file first.")
    with path.open("rb") as stream:
        return stream.read(8)
