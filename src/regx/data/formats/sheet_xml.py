"""What openpyxl's streaming reader leaves out: merged ranges, and formulas that have no value."""

import re
from collections import defaultdict
from collections.abc import Iterator
from io import BytesIO
from itertools import product
from typing import Any, NamedTuple

from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries
from openpyxl.xml.functions import iterparse


class CellRange(NamedTuple):
    rows: range  # as the sheet numbers them
    positions: range  # from 0


class SheetExtras(NamedTuple):
    merged: list[CellRange]
    uncalculated: dict[int, list[int]]  # positions, by row


def awaits_calculation(workbook_xml: bytes) -> bool:
    """Whether the writer left the formulas for the next program that opens the workbook.

    openpyxl's `calculation.fullCalcOnLoad` cannot tell: it is True where the file says nothing.
    """
    return any(
        _name(element) == "calcPr" and element.get("fullCalcOnLoad") in ("1", "true")
        for _, element in iterparse(BytesIO(workbook_xml))
    )


def read_extras(sheet_xml: bytes, awaiting: bool) -> SheetExtras:
    """Find a sheet's merged ranges, and its formulas that were saved without a value.

    In a workbook that awaits calculation, a column whose formulas all say 0 has no values.
    """
    merged: list[CellRange] = []
    uncalculated = defaultdict(list)
    zeros, calculated = [], set()
    if not re.search(rb"[<:](?:f|mergeCell)[\s>/]", sheet_xml):
        return SheetExtras(merged, {})
    number = 0
    for _, element in iterparse(BytesIO(sheet_xml)):
        if _name(element) == "mergeCell":
            merged.append(_cell_range(element.get("ref")))
        elif _name(element) == "row":
            number = int(float(element.get("r", number + 1)))
            for cells, value in _formulas(element, number):
                for row, position in product(*cells):
                    if value is None:
                        uncalculated[row].append(position)
                    elif value == "0" and awaiting:
                        zeros.append((row, position))
                    else:
                        calculated.add(position)
            element.clear()
    for row, position in zeros:
        if position not in calculated:
            uncalculated[row].append(position)
    return SheetExtras(merged, dict(uncalculated))


def _formulas(row: Any, number: int) -> Iterator[tuple[CellRange, str | None]]:
    """The cells that each formula in a row fills, and its saved value."""
    column = 0
    for cell in row:
        column = coordinate_to_tuple(cell.get("r"))[1] if cell.get("r") else column + 1
        if (formula := cell.find("{*}f")) is not None:
            # An empty value is a real one only if the formula gives text.
            value = cell.findtext("{*}v") or (None if cell.get("t", "n") == "n" else "")
            own = CellRange(range(number, number + 1), range(column - 1, column))
            yield _cell_range(formula.get("ref")) if formula.get("t") == "array" else own, value


def _cell_range(reference: str) -> CellRange:
    left, top, right, bottom = range_boundaries(reference)
    return CellRange(range(top, bottom + 1), range(left - 1, right))


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]
