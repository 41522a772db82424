"""What results are made of: findings, tables, and the checks of `regx verify`."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

# Columns of equal length, by name. Text columns have dtype object; an absent number is NaN.
ResultTable = dict[str, NDArray[Any]]

# Takes a finding's `fix`, and returns the command or call that repeats the run with that fix.
Rerun = Callable[[str], str]

Severity = Literal["serious", "caution", "note"]
SEVERITIES: tuple[Severity, ...] = ("serious", "caution", "note")


@dataclass(frozen=True)
class Finding:
    """Something the user should know, and the config keys that regx set because of it, if any.

    `treatment` holds those keys. `fix` is the flags that undo it or, without one, that address the
    finding. `action` describes the fix, in place of the default "undo" or "change that".
    """

    kind: str
    columns: Sequence[str]
    message: str
    fix: str | None = None
    severity: Severity = "caution"
    treatment: Mapping[str, Any] = field(default_factory=dict)
    action: str | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Comparison:
    """One of a config's expectations, beside the value that the run gave."""

    key: str
    expected: str
    actual: str
    passed: bool


@dataclass(frozen=True)
class Verified:
    """A config's name, with its checks or with the message of the error that stopped it."""

    config: str
    error: str | None
    checks: list[Comparison]


def table(**columns: Any) -> ResultTable:
    """Build a table from named columns. A scalar is repeated down its whole column."""
    arrays = [_column(values) for values in columns.values()]
    return dict(zip(columns, np.broadcast_arrays(*map(np.atleast_1d, arrays)), strict=True))


def stack(tables: Iterable[ResultTable]) -> ResultTable:
    """Concatenate the rows of tables that have the same columns."""
    parts = list(tables)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def from_records(records: Sequence[Mapping[str, Any]], names: Sequence[str] = ()) -> ResultTable:
    """A table of these rows. Its columns are `names`, or else those of the first row."""
    return {name: _column([row[name] for row in records]) for name in names or records[0]}


class _Plain(list[dict[str, Any]]):
    """Marks rows that are strict JSON already, so that `plain` need not convert them again."""


def records(rows: ResultTable) -> list[dict[str, Any]]:
    """Convert a table to a dict for each row, with None for NaN and infinity, as JSON needs."""
    columns = map(_plain_cells, rows.values())
    return _Plain(dict(zip(rows, row, strict=True)) for row in zip(*columns, strict=True))


def _plain_cells(column: NDArray[Any]) -> list[Any]:
    if column.dtype.kind == "f":
        column = np.where(np.isfinite(column), column, np.array(None))
    return list(column.tolist())


def plain(value: Any) -> Any:
    """Convert a value for strict JSON: arrays become lists, and NaN and infinity become None."""
    if isinstance(value, _Plain):
        return list(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    return value


def json_text(document: Any) -> str:
    """Format a document that `plain` has converted, for a file or the terminal."""
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def _column(values: Any) -> NDArray[Any]:
    """The values as an array: of objects if any is text, and with NaN for None among numbers."""
    if isinstance(values, np.ndarray):
        return values
    cells = values if isinstance(values, list | tuple) else [values]
    kinds = set(map(type, cells))
    if any(issubclass(kind, str) for kind in kinds):
        return np.array(values, dtype=object)
    return np.array(values, dtype=float if type(None) in kinds else None)
