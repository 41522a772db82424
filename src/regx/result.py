"""What the Python API returns, with its findings and tables."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from regx.model import Model

# Columns of equal length, by name. Text columns have dtype object; an absent number is NaN.
ResultTable = dict[str, NDArray[Any]]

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
class Result:
    """`summary` is summary.json, `tables` are the CSV files, and `config` is config.yaml's text.

    `model` is the selected model, for `cv` and `report`. `parts` holds a report's experiments.
    The last two are not public: `outcome` is the typed form that all the rest is made from, and
    `rerun` writes out the command that applies a finding's `fix`.
    """

    command: str
    summary: dict[str, Any] = field(repr=False)
    tables: dict[str, ResultTable] = field(repr=False)
    config: str = field(repr=False)
    model: "Model | None" = field(default=None, repr=False)
    parts: dict[str, "Result"] = field(default_factory=dict, repr=False)
    outcome: Any = field(default=None, repr=False, compare=False)
    rerun: Callable[[str], str] = field(default=str, repr=False, compare=False)

    def __str__(self) -> str:
        """What the command would print."""
        from regx.output.notebook import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from regx.output.notebook import as_html

        return as_html(self)


@dataclass(frozen=True)
class Comparison:
    """One expectation, and what was found."""

    key: str
    expected: str
    actual: str
    passed: bool


def table(**columns: Any) -> ResultTable:
    """A table from columns, where a single value stands for a whole column of it."""
    arrays = [_column(values) for values in columns.values()]
    return dict(zip(columns, np.broadcast_arrays(*map(np.atleast_1d, arrays)), strict=True))


def stack(tables: Iterable[ResultTable]) -> ResultTable:
    parts = list(tables)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def from_records(records: Sequence[Mapping[str, Any]], names: Sequence[str] = ()) -> ResultTable:
    return {name: _column([r[name] for r in records]) for name in names or records[0]}


class _Plain(list[dict[str, Any]]):
    """Rows that are strict JSON already. There may be thousands, so `plain` passes them by."""


def records(rows: ResultTable) -> list[dict[str, Any]]:
    """The rows as strict JSON holds them: an absent number is None."""
    columns = [
        (np.where(np.isfinite(own), own, np.array(None)) if own.dtype.kind == "f" else own).tolist()
        for own in rows.values()
    ]
    return _Plain(dict(zip(rows, row, strict=True)) for row in zip(*columns, strict=True))


def plain(value: Any) -> Any:
    """The value as strict JSON holds it: no arrays, no NaN and no infinity."""
    if isinstance(value, _Plain):
        return list(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    return value


def _column(values: Any) -> NDArray[Any]:
    if isinstance(values, np.ndarray):
        return values
    items = values if isinstance(values, list | tuple) else [values]
    kinds = set(map(type, items))
    if any(issubclass(kind, str) for kind in kinds):
        return np.array(values, dtype=object)
    return np.array(values, dtype=float if type(None) in kinds else None)
