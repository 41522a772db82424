"""Turn a part's cells into arrays, by the rules that the scan settled."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import pyarrow as pa

from regx.data.columns.cells import (
    DistinctTexts,
    drop_errors,
    drop_missing_values,
    is_numeric,
    to_floats,
)
from regx.data.columns.dates import parse_dates, timestamp_seconds
from regx.data.columns.durations import parse_durations
from regx.data.columns.levels import level_of
from regx.data.columns.numbers import parse_numbers, plain_numbers
from regx.data.columns.suffixes import strip_unit
from regx.data.table import Column, DecodedPart, Floats, Form, Part, ReadOptions, Text
from regx.engine.gaps import tagged_gap


def decode(part: Part, columns: Sequence[Column]) -> DecodedPart:
    """The values of columns scanned in the part's table. Arrays may be read-only."""
    forms = {column.name: _form(column) for column in columns}
    kept = part.kept([form for form in forms.values() if form[1] != "text"])
    cells = part.read([name for name, form in forms.items() if form not in kept])
    values = {}
    for column, form in ((column, forms[column.name]) for column in columns):
        array = None if form in kept else cells.columns[column.name]
        own = to_floats(kept[form]) if array is None else _decode(array, column, part.options)
        part.keep({form: array if isinstance(own, Text) else own})
        is_number = column.kind == "number"
        values[column.name] = _without_marks(cast(Floats, own), column) if is_number else own
    return DecodedPart(cells.lines, values)


def _form(column: Column) -> Form:
    if column.kind == "text":
        return column.name, "text"
    if (column.kind, column.notation) == ("number", "plain") and column.decimal != ",":
        return column.name, "plain"
    how = column.kind, column.notation, column.decimal, column.unit, column.date_order
    return column.name, repr(how)


def _decode(array: pa.Array, column: Column, options: ReadOptions) -> Floats | Text:
    if column.kind == "empty":
        return np.full(len(array), np.nan)
    array = drop_missing_values(array, options.missing_values)
    if column.coerced:
        array = drop_errors(array)
    if column.notation == "suffixed":
        array = drop_missing_values(strip_unit(array, column.unit), options.missing_values)
    if column.kind == "text":
        return _text(DistinctTexts.of(array), column)
    if column.kind == "date":
        if pa.types.is_timestamp(array.type):
            return timestamp_seconds(array)
        cells = DistinctTexts.of(array)
        return cells.per_row(parse_dates(cells, options.date_format)[column.date_order])
    return _numbers(array, column)


def _without_marks(values: Floats, column: Column) -> Floats:
    if column.coerced:
        values = np.where(np.isinf(values), np.nan, values)
    for tag, placeholder in enumerate(column.placeholders, 1):
        # A file in single precision holds -999.9 as -999.900024414.
        with np.errstate(over="ignore"):
            marked = np.isin(values, [placeholder, float(np.float32(placeholder))])
        values = np.where(marked, tagged_gap(tag if column.special else 0), values)
    return values


def _numbers(array: pa.Array, column: Column) -> Floats:
    if column.notation == "duration":
        cells = DistinctTexts.of(array)
        return cells.per_row(parse_durations(cells))
    if is_numeric(array):
        return to_floats(array)
    if column.decimal != "," and pa.types.is_string(array.type) and (plain := plain_numbers(array)):
        return plain[0]
    cells = DistinctTexts.of(array)
    return cells.per_row(parse_numbers(cells, column.decimal or "."))


def _text(cells: DistinctTexts, column: Column) -> Text:
    texts = cells.texts.to_pylist()
    if column.spelling == "verbatim":
        return Text(cells.codes, texts)
    codes: dict[str, int] = {}
    levels = (level_of(text, column.spelling, column.decimal) for text in texts)
    recoded = [-1 if level is None else codes.setdefault(level, len(codes)) for level in levels]
    return Text(np.array([*recoded, -1], np.int32)[cells.codes], list(codes))
