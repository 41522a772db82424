"""Turn a part's cells into arrays, by the rules that the scan settled."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import pyarrow as pa

from regx.engine.arrays import Vector
from regx.engine.gaps import tagged_gap
from regx.table.columns.cells import (
    DistinctTexts,
    drop_errors,
    drop_missing_values,
    is_numeric,
    to_floats,
)
from regx.table.columns.dates import on_local_clock, parse_dates, timestamp_seconds
from regx.table.columns.durations import parse_durations
from regx.table.columns.levels import level_of
from regx.table.columns.numbers import parse_numbers, plain_numbers
from regx.table.columns.suffixes import strip_unit
from regx.table.table import AS_WRITTEN, CAST, Column, DecodedPart, Form, Part, ReadOptions, Text


def decode(part: Part, columns: Sequence[Column]) -> DecodedPart:
    """Return a part's values in columns that were scanned in its table. They may be read-only."""
    forms = {column.name: _kept_form(column) for column in columns}
    kept = part.kept([form for form in forms.values() if form.stage != AS_WRITTEN])
    cells = part.read([name for name, form in forms.items() if form not in kept])
    values = {}
    for column in columns:
        form = forms[column.name]
        decoded: Vector | Text
        if form in kept:
            decoded = to_floats(kept[form])
        else:
            array = cells.columns[column.name]
            decoded = _decode_column(array, column, part.options)
            part.keep(form, array if isinstance(decoded, Text) else decoded)
        if column.kind == "number":
            decoded = placeholders_as_gaps(cast(Vector, decoded), column)
        values[column.name] = decoded
    return DecodedPart(cells.lines, values)


def _kept_form(column: Column) -> Form:
    """Return the form in which a part may keep a column: text as written, and the rest decoded."""
    if column.kind == "text":
        return Form(column.name, AS_WRITTEN)
    if column.kind == "number" and column.notation == "plain" and column.decimal != ",":
        return Form(column.name, CAST)
    rules = (column.kind, column.notation, column.decimal, column.unit, column.date_order)
    return Form(column.name, repr((*rules, column.in_utc)))


def _decode_column(array: pa.Array, column: Column, options: ReadOptions) -> Vector | Text:
    if column.kind == "empty":
        return np.full(len(array), np.nan)
    array = drop_missing_values(array, options.missing_values)
    if not column.in_utc:
        array = on_local_clock(array)
    if column.coerced:
        array = drop_errors(array)
    if column.notation == "suffixed":
        array = drop_missing_values(strip_unit(array, column.unit), options.missing_values)
    if column.kind == "text":
        return _decode_levels(DistinctTexts.of(array), column)
    if column.kind == "date":
        if pa.types.is_timestamp(array.type):
            return timestamp_seconds(array)
        cells = DistinctTexts.of(array)
        by_order = parse_dates(cells, options.date_format, in_utc=column.in_utc)
        return cells.per_row(by_order[column.date_order])
    return _decode_numbers(array, column)


def placeholders_as_gaps(values: Vector, column: Column) -> Vector:
    """Turn the column's placeholders, and under `data.coerce` its infinities, into gaps."""
    if column.coerced:
        values = np.where(np.isinf(values), np.nan, values)
    for tag, placeholder in enumerate(column.placeholders, 1):
        # A file in single precision holds -999.9 as -999.900024414.
        with np.errstate(over="ignore"):
            marked = np.isin(values, [placeholder, float(np.float32(placeholder))])
        values = np.where(marked, tagged_gap(tag if column.special else 0), values)
    return values


def _decode_numbers(array: pa.Array, column: Column) -> Vector:
    if column.notation == "duration":
        cells = DistinctTexts.of(array)
        return cells.per_row(parse_durations(cells))
    if is_numeric(array):
        return to_floats(array)
    plain = None if column.decimal == "," else plain_numbers(array)
    if plain is not None:
        return plain.values
    cells = DistinctTexts.of(array)
    return cells.per_row(parse_numbers(cells, column.decimal or "."))


def _decode_levels(cells: DistinctTexts, column: Column) -> Text:
    """Return the rows' levels, in which several spellings may have become one."""
    texts = cells.texts.to_pylist()
    if column.spelling == "verbatim":
        return Text(cells.codes, texts)
    codes: dict[str, int] = {}
    levels = (level_of(text, column.spelling, column.decimal) for text in texts)
    recoded = [-1 if level is None else codes.setdefault(level, len(codes)) for level in levels]
    return Text(np.array([*recoded, -1], np.int32)[cells.codes], list(codes))
