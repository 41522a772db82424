"""A table's column types, remembered, since the data check may ask for them several times."""

from collections.abc import Mapping
from functools import partial

from regx.data.columns.scanning import scan
from regx.data.table import Column, Table, Want
from regx.engine.pool import Pool


class Scanner:
    def __init__(self, table: Table, pool: Pool) -> None:
        self.table, self.pool = table, pool
        self.part_rows: tuple[int, ...] = ()
        self._known: dict[tuple[str, Want], Column] = {}
        self._stamps = self._file_stamps()

    @property
    def rows(self) -> int:
        return sum(self.part_rows)

    def columns(self, wanted: Mapping[str, Want]) -> dict[str, Column]:
        """Reads the table only for columns that it has not yet been asked for in this way."""
        if new := {name: want for name, want in wanted.items() if (name, want) not in self._known}:
            scanned = scan(self.table, new, partial(self.pool.map, label="Reading"))
            self.part_rows = scanned.part_rows
            for name, column in scanned.columns.items():
                self._known[name, new[name]] = column
                if column.kind == "number":
                    self._known[name, "number"] = column
        return {name: self._known[name, want] for name, want in wanted.items()}

    def table_changed(self) -> bool:
        return self._file_stamps() != self._stamps

    def _file_stamps(self) -> list[tuple[int, int]]:
        return [(stat.st_size, stat.st_mtime_ns) for stat in (f.stat() for f in self.table.files)]
