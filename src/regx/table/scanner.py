"""A table's column types, remembered, since the data check may ask for them several times."""

from collections.abc import Mapping
from functools import partial

from regx.engine.pool import Pool
from regx.table.columns.scanning import scan
from regx.table.table import Column, Table, Want


class Scanner:
    """Scans a table's columns as they are asked for, each only once."""

    def __init__(self, table: Table, pool: Pool) -> None:
        self.table = table
        self.pool = pool
        self.part_rows: tuple[int, ...] = ()
        self._known: dict[tuple[str, Want], Column] = {}
        self._stamps = self._file_stamps()

    @property
    def rows(self) -> int:
        return sum(self.part_rows)

    def columns(self, wanted: Mapping[str, Want]) -> dict[str, Column]:
        """Return the columns, reading the table only for those not yet asked for in this way."""
        new = {name: want for name, want in wanted.items() if (name, want) not in self._known}
        if new:
            scanned = scan(self.table, new, partial(self.pool.map, label="Reading"))
            self.part_rows = scanned.part_rows
            for name, column in scanned.columns.items():
                self._known[name, new[name]] = column
                if column.kind == "number":
                    self._known[name, "number"] = column
        return {name: self._known[name, want] for name, want in wanted.items()}

    def table_changed(self) -> bool:
        """Whether any of the table's files was written to since the scanner was made."""
        return self._file_stamps() != self._stamps

    def _file_stamps(self) -> list[tuple[int, int]]:
        statuses = [file.stat() for file in self.table.files]
        return [(status.st_size, status.st_mtime_ns) for status in statuses]
