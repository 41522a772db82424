"""Read delimited text, xlsx and Parquet through one typing layer, a part at a time.

`open_table` finds the header, `scan` settles what each column holds, and `decode` turns a part
into arrays. The readers only cut a file into cells; none of them decides what a cell means.
"""

from regx.data.table.decoding import decode
from regx.data.table.durations import SECONDS
from regx.data.table.model import (
    READING_KEYS,
    Block,
    Column,
    Part,
    ReadOptions,
    Scan,
    Table,
    Text,
    Want,
)
from regx.data.table.opening import open_table
from regx.data.table.scanning import scan

__all__ = [
    "READING_KEYS",
    "SECONDS",
    "Block",
    "Column",
    "Part",
    "ReadOptions",
    "Scan",
    "Table",
    "Text",
    "Want",
    "decode",
    "open_table",
    "scan",
]
