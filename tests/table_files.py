"""Write tables as files, and read files into plain lists."""

from dataclasses import dataclass

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from regx.table.columns.decoding import decode
from regx.table.columns.scanning import scan
from regx.table.formats.opening import open_table
from regx.table.table import ReadOptions, Scan, Table, Text


@dataclass
class Read:
    table: Table
    scan: Scan
    lines: list
    values: dict

    @property
    def columns(self):
        return self.scan.columns


def read_table(path, wanted=None, mapper=map, **options):
    """Read a file into lists with None for the missing, checking that both passes agree."""
    table = open_table(path, ReadOptions(**options))
    scanned = scan(table, wanted or dict.fromkeys(table.names, "auto"), mapper)
    parts = [decode(part, list(scanned.columns.values())) for part in table.parts()]
    assert tuple(len(part.lines) for part in parts) == scanned.part_rows
    values = {
        name: [value for part in parts for value in as_list(part.values[name])]
        for name in scanned.columns
    }
    for name, column in scanned.columns.items():
        assert column.missing == values[name].count(None)
    return Read(table, scanned, [int(line) for part in parts for line in part.lines], values)


def as_list(values):
    if isinstance(values, Text):
        return [None if code < 0 else values.levels[code] for code in values.codes]
    return [None if np.isnan(value) else value for value in values.tolist()]


def write_xlsx(path, rows, **other_sheets):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for name, more_rows in other_sheets.items():
        sheet = book.create_sheet(name)
        for row in more_rows:
            sheet.append(row)
    book.save(path)
    return path


def write_parquet(path, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)
    return path
