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

# From a finding's `fix`, writes the command or the call that repeats the run with it applied.
Rerun = Callable[[str], str]

Severity = Literal["serious", "caution", "note"]
SEVERITIES: tuple[Severity, ...] = ("serious", "caution", "note")


@dataclass(frozen=True)
class Finding:
    """Something the user should know, and the config keys that regx set because of it, if any.

    `fix` is the flags that undo that `treatment` or, if there is none, that deal with the matter.
    `action` says what they do, where "undo" or "change that" would not.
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
    """A table from columns, where a single value stands for a whole column of it."""
    arrays = [_column(values) for values in columns.values()]
    return dict(zip(columns, np.broadcast_arrays(*map(np.atleast_1d, arrays)), strict=True))


def stack(tables: Iterable[ResultTable]) -> ResultTable:
    """The rows of all the tables, which have the same columns, in one."""
    parts = list(tables)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def from_records(records: Sequence[Mapping[str, Any]], names: Sequence[str] = ()) -> ResultTable:
    """A table of these rows. Its columns are `names`, or else those of the first row."""
    return {name: _column([row[name] for row in records]) for name in names or records[0]}


class _Plain(list[dict[str, Any]]):
    """Rows that are strict JSON already. There may be thousands, so `plain` passes them by."""


def records(rows: ResultTable) -> list[dict[str, Any]]:
    """The rows as strict JSON holds them: an absent number is None."""
    columns = map(_plain_cells, rows.values())
    return _Plain(dict(zip(rows, row, strict=True)) for row in zip(*columns, strict=True))


def _plain_cells(column: NDArray[Any]) -> list[Any]:
    if column.dtype.kind == "f":
        column = np.where(np.isfinite(column), column, np.array(None))
    return list(column.tolist())


def plain(value: Any) -> Any:
    """The value as strict JSON holds it: no arrays, no NaN and no infinity."""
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
    """A `plain` document as regx writes JSON, in a file or on the terminal."""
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
