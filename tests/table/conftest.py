import gzip
from pathlib import Path

import pytest

from regx.table.formats import delimited

from table_files import read_table


@pytest.fixture
def read(tmp_path):
    """Read a path, or the text or bytes of a file, into lists with None for the missing."""

    def read(source, wanted=None, mapper=map, zipped=False, **options):
        if isinstance(source, str | bytes):
            data = source.encode() if isinstance(source, str) else source
            source = tmp_path / "t.csv"
            source.write_bytes(gzip.compress(data) if zipped else data)
        return read_table(source, wanted, mapper, **options)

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
