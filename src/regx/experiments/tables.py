"""Ways of building and cutting result tables that several experiments use."""

from collections.abc import Iterable, Mapping, Sequence

from regx.engine.arrays import Index, Mask
from regx.result import ResultTable, from_records, stack, table


def from_rows(header: Sequence[str], rows: Iterable[Sequence[object]]) -> ResultTable:
    return from_records([dict(zip(header, row, strict=True)) for row in rows], header)


def take_rows(columns: ResultTable, rows: Index | Mask | slice) -> ResultTable:
    return {name: values[rows] for name, values in columns.items()}


def by_output(tables: Mapping[str, ResultTable]) -> ResultTable:
    """Stack one table per linear predictor, adding a `class` column if they are named."""
    return stack(
        table(**({"class": name} if name else {}), **columns) for name, columns in tables.items()
    )
