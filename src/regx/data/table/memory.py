"""Columns that are already in memory, as a table, so that they take a file's route."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from regx.data.table.cells import simplify
from regx.data.table.model import PART_CELLS, Cells, Origin, Part, ReadOptions, Table
from regx.errors import RegxError


@dataclass(frozen=True)
class _MemoryPart(Part):
    columns: dict[str, pa.ChunkedArray]
    rows: range

    def read(self, names: Sequence[str]) -> Cells:
        start, stop = self.rows.start, self.rows.stop
        cells = {name: simplify(self.columns[name][start:stop]) for name in names}
        return Cells(np.arange(start + 1, stop + 1), cells)


def table_in_memory(name: str, data: Any, options: ReadOptions) -> Table:
    """From a mapping of columns, a data frame, or anything else that Arrow takes as a table."""
    try:
        whole = pa.table(data)
    except (pa.ArrowException, TypeError, ValueError) as error:
        hint = "pass a data frame or a mapping from names to columns, each of one type."
        raise RegxError(f"{name} is not usable: {error}", hint) from error
    columns = dict(zip(whole.column_names, whole.columns, strict=True))
    origin, step = Origin(name, "row"), max(PART_CELLS // max(len(columns), 1), 1000)
    parts: list[Part] = [
        _MemoryPart(origin, options, columns, range(len(whole))[start : start + step])
        for start in range(0, len(whole), step)
    ]
    return Table(Path(name), tuple(columns), frozenset(), (), origin, options, (), parts.__iter__)
