"""Tables as CSV in which no cell can act as a formula."""

import io
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from regx.result import ResultTable

_FORMULA = r"^([\t\r]|[\s\p{Z}]*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}])"
_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def csv_bytes(table: ResultTable, *, header: bool = True) -> bytes:
    names = _inert(pa.array(list(table), pa.string())).to_pylist()
    arrow = pa.table([_cells(column) for column in table.values()], names=names)
    buffer = io.BytesIO()
    pyarrow.csv.write_csv(arrow, buffer, pyarrow.csv.WriteOptions(include_header=header))
    return buffer.getvalue()


def _cells(column: NDArray[Any]) -> pa.Array:
    """The column as Arrow writes it: blank for NaN, and with its text made inert."""
    if column.dtype != object:
        return pa.array(column, mask=np.isnan(column) if column.dtype.kind == "f" else None)
    encoded = pa.array(column, pa.string()).dictionary_encode()
    return _inert(encoded.dictionary).take(encoded.indices)


def _inert(texts: pa.Array) -> pa.Array:
    """The texts, with an apostrophe before each that a spreadsheet would take for a formula."""
    formula = pc.match_substring_regex(texts, _FORMULA)
    formula = pc.and_not(formula, pc.match_substring_regex(texts, _NUMBER))
    return pc.if_else(formula, pc.binary_join_element_wise("'", texts, ""), texts)
