import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from regx.data.columns.decoding import decode
from regx.data.columns.scanning import scan
from regx.data.formats import delimited
from regx.data.formats.opening import open_table
from regx.data.table import ReadOptions, Scan, Table, Text


@dataclass
class Read:
    table: Table
    scan: Scan
    lines: list
    values: dict

    @property
    def columns(self):
        return self.scan.columns


def as_list(values):
    if isinstance(values, Text):
        return [None if code < 0 else values.levels[code] for code in values.codes]
    return [None if np.isnan(value) else value for value in values.tolist()]


@pytest.fixture
def read(tmp_path):
    """Read a path, or the text or bytes of a file, into lists with None for the missing."""

    def read(source, wanted=None, mapper=map, zipped=False, **options):
        if isinstance(source, str | bytes):
            data = source.encode() if isinstance(source, str) else source
            source = tmp_path / "t.csv"
            source.write_bytes(gzip.compress(data) if zipped else data)
        table = open_table(source, ReadOptions(**options))
        scanned = scan(table, wanted or dict.fromkeys(table.names, "auto"), mapper)
        blocks = [decode(part, list(scanned.columns.values())) for part in table.parts()]
        assert tuple(len(block.lines) for block in blocks) == scanned.part_rows
        values = {
            name: [value for block in blocks for value in as_list(block.values[name])]
            for name in scanned.columns
        }
        for name, column in scanned.columns.items():
            assert column.missing == values[name].count(None)
        return Read(table, scanned, [int(n) for block in blocks for n in block.lines], values)

    return read


@pytest.fixture
def cases():
    """The folder of small synthetic files, each of a kind that readers get wrong."""
    return Path(__file__).parent / "cases"


@pytest.fixture
def read_column(read):
    """Read cells as the column x of a semicolon-separated file; the first is on line 2."""

    def read_column(cells, want="auto", **options):
        text = "row;x\n" + "".join(f"{row};{cell}\n" for row, cell in enumerate(cells))
        result = read(text, {"x": want}, **options)
        return result.columns["x"], result.values["x"]

    return read_column


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(delimited, "PART_BYTES", 64)
