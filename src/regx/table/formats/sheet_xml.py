"""What openpyxl's streaming reader leaves out: merged ranges, and formulas that have no value."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from io import BytesIO
from itertools import product
from typing import NamedTuple
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from openpyxl.utils import coordinate_to_tuple, range_boundaries


class CellRange(NamedTuple):
    rows: range  # as the sheet numbers them
    positions: range  # from 0


class SheetExtras(NamedTuple):
    merged: list[CellRange]
    uncalculated: dict[int, list[int]]  # positions, by row


def read_extras(archive: ZipFile, sheet_name: str) -> SheetExtras:
    """Find a sheet's merged ranges, and its formulas that were saved without a value."""
    (workbook_part,) = (
        target
        for link, target in _links(archive, "")
        if link.attrib["Type"].endswith("/officeDocument")
    )
    workbook = fromstring(archive.read(workbook_part))
    sheets = {sheet.get("name"): sheet for sheet in workbook.iterfind(".//{*}sheet")}
    (link_id,) = (value for key, value in sheets[sheet_name].items() if key.endswith("}id"))
    targets = {link.get("Id"): target for link, target in _links(archive, workbook_part)}
    # openpyxl's `calculation.fullCalcOnLoad` is of no use: it is True where the file says nothing.
    awaits_calculation = any(
        setting.get("fullCalcOnLoad") in ("1", "true") for setting in workbook.iterfind("{*}calcPr")
    )
    return _parse_sheet(archive.read(targets[link_id]), awaits_calculation)


def _links(archive: ZipFile, part: str) -> Iterator[tuple[Element, str]]:
    """Yield a part's links to other parts, each with its target's name. The root is part ""."""
    folder, name = posixpath.split(part)
    for link in fromstring(archive.read(posixpath.join(folder, "_rels", f"{name}.rels"))):
        target = posixpath.normpath(posixpath.join(folder, link.attrib["Target"]))
        yield link, target.lstrip("/")


def _parse_sheet(xml: bytes, awaits_calculation: bool) -> SheetExtras:
    """Gather the extras from a sheet's XML.

    In a workbook that awaits calculation, a column whose formulas all say 0 has no values.
    """
    if not re.search(rb"[<:](?:f|mergeCell)[\s>/]", xml):
        return SheetExtras([], {})
    merged = []
    uncalculated = defaultdict(list)
    zeros = []
    calculated_columns = set()
    row_number = 0
    for _, element in iterparse(BytesIO(xml)):
        tag = element.tag.rpartition("}")[2]
        if tag == "mergeCell":
            merged.append(_cell_range(element.attrib["ref"]))
        elif tag == "row":
            row_number = int(float(element.get("r", row_number + 1)))
            for row, position, value in _formula_cells(element, row_number):
                if value is None:
                    uncalculated[row].append(position)
                elif value == "0" and awaits_calculation:
                    zeros.append((row, position))
                else:
                    calculated_columns.add(position)
            element.clear()
    for row, position in zeros:
        if position not in calculated_columns:
            uncalculated[row].append(position)
    return SheetExtras(merged, dict(uncalculated))


def _formula_cells(row: Element, row_number: int) -> Iterator[tuple[int, int, str | None]]:
    """Yield the row, the position and the saved value of each cell that a row's formulas fill."""
    column = 0
    for cell in row:
        reference = cell.get("r")
        column = coordinate_to_tuple(reference)[1] if reference else column + 1
        formula = cell.find("{*}f")
        if formula is None:
            continue
        # An empty value is a real one only if the formula gives text.
        value = cell.findtext("{*}v") or (None if cell.get("t", "n") == "n" else "")
        if formula.get("t") == "array":
            for filled_row, position in product(*_cell_range(formula.attrib["ref"])):
                yield filled_row, position, value
        else:
            yield row_number, column - 1, value


def _cell_range(reference: str) -> CellRange:
    left, top, right, bottom = range_boundaries(reference)
    return CellRange(range(top, bottom + 1), range(left - 1, right))
