"""What `regx effects` finds."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from regx.outcome import Outcome
from regx.result import records

# The keys that an entry of the summary has only where they apply.
_OPTIONAL = ("reference", "from", "to", "note")
# These are in effects.csv alone. A wide table has thousands of entries.
_LEFT_OUT = ("column", "kind", "level", "quartile_gap", "share_of_rows")


class ColumnSet(NamedTuple):
    """A column, or near-copies that move together. Columns are positions among the variables."""

    columns: tuple[int, ...]
    # The columns that are sums of these and others, and so move with them.
    sums: list[int]
    # Its rows of `effects` and of `bands`, and the index of its row in `tests`.
    effects: list[dict[str, Any]]
    bands: list[dict[str, Any]]
    test: int
    # Of several classes, the one whose odds against the reference these effects are on.
    outcome: str
    # Of a large category, the share of the rows whose levels are not compared.
    unlisted: float
    # Whether its effects include those of columns that it determines: sums, or coarser categories.
    carries_others: bool


@dataclass(frozen=True, kw_only=True)
class EffectsOutcome(Outcome):
    """The tables are `effects`, `tests` and, with curves, `bands`; each in the columns' order."""

    command = "effects"

    # Sentences on what was found, and on how.
    results: list[str]
    set_apart: list[str]
    methods: list[str]
    column_sets: list[ColumnSet]
    # How many columns were left out, as a report on a very wide table does.
    untested: int
    method: str
    # What may share its errors: "rows", which share none, "groups", "times" or "panel".
    errors: list[str]
    level: float
    # What each column that is derived from a date tells of it: see `calendar_value`.
    calendars: dict[str, str]
    # The rows of `tests` in which time's level clearly moves, but has no clear trend.
    wandering: list[int]

    @property
    def conclusions(self) -> list[str]:
        return [*self.results, *self.set_apart, *self.methods]

    def details(self) -> dict[str, Any]:
        return {
            "conclusions": self.conclusions,
            "method": self.method,
            "errors": self.errors,
            "level": self.level,
            "effects": [_summary_entry(row) for row in records(self.tables["effects"])],
        }


def _summary_entry(row: dict[str, Any]) -> dict[str, Any]:
    """Return a row of the table of effects with just the keys that summary.json gives it."""
    blank = [key for key in _OPTIONAL if row[key] in (None, "")]
    return {key: value for key, value in row.items() if key not in _LEFT_OUT and key not in blank}
