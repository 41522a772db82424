"""What an experiment returns. Everything that regx prints, draws or saves is made from this."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

# Columns of equal length, by name. Text columns have dtype object; an absent number is NaN.
Table = dict[str, NDArray[Any]]
Severity = Literal["serious", "caution", "note"]
SEVERITIES: tuple[Severity, ...] = ("serious", "caution", "note")


@dataclass(frozen=True)
class Finding:
    """Something the user should know. `fix` is the config line that deals with it, if one does."""

    kind: str
    columns: Sequence[str]
    message: str
    fix: str | None = None
    severity: Severity = "caution"


@dataclass(frozen=True)
class Result:
    """`summary` is summary.json, `tables` are the CSV files, and `config` is config.yaml's text.

    `model` is model.json, for `cv`. `parts` holds the four experiments of a report.
    """

    command: str
    summary: dict[str, Any]
    tables: dict[str, Table]
    config: str
    model: dict[str, Any] | None = None
    parts: dict[str, "Result"] = field(default_factory=dict)


@dataclass(frozen=True)
class Check:
    """One expectation, and what was found."""

    key: str
    expected: str
    actual: str
    passed: bool


def table(**columns: Any) -> Table:
    """A table from columns, where a single value stands for a whole column of it."""
    arrays = [_column(values) for values in columns.values()]
    return dict(zip(columns, np.broadcast_arrays(*map(np.atleast_1d, arrays)), strict=True))


def stack(tables: Iterable[Table]) -> Table:
    parts = list(tables)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def from_records(records: Sequence[Mapping[str, Any]], names: Sequence[str] = ()) -> Table:
    return {name: _column([r[name] for r in records]) for name in names or records[0]}


def records(rows: Table) -> list[dict[str, Any]]:
    values = zip(*(column.tolist() for column in rows.values()), strict=True)
    return [dict(zip(rows, row, strict=True)) for row in values]


def plain(value: Any) -> Any:
    """The value as strict JSON holds it: no arrays, no NaN and no infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value


def _column(values: Any) -> NDArray[Any]:
    if isinstance(values, np.ndarray):
        return values
    items = values if isinstance(values, list | tuple) else [values]
    if any(isinstance(item, str) for item in items):
        return np.array(values, dtype=object)
    return np.array(values, dtype=float if None in items else None)
