"""How a forecast compares with a naive one, and how its error depends on the distance."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from regx.phrases import count, number
from regx.result import ResultTable, records
from regx.targets.performance import SAME_ERROR


@dataclass(frozen=True)
class Naive:
    """The better of repeating the last value and the last season."""

    method: str
    # As in "repeating the last known year".
    words: str
    # By metric; each is None if no rows are held out.
    test: dict[str, float | None]


@dataclass(frozen=True)
class ForecastScores:
    # The column that tells the time, and the name of the label of units, if any.
    time: str
    is_date: bool
    unit: str
    # What the history of all the rows shows: "mean", or "" if each time has one row.
    overall: str
    # The unit in which `horizons` counts, such as "month".
    step: str
    horizons: ResultTable
    naive: Naive
    # By metric, on the scored rows: held out, or out-of-fold if none are.
    errors: dict[str, float]
    naive_errors: dict[str, float]
    # Whether the model beats the naive forecast on those rows, and steadily from one origin to
    # the next.
    is_better: bool
    is_steadily_better: bool

    @property
    def has_skill(self) -> bool:
        return self.is_better and self.is_steadily_better

    @property
    def is_worse(self) -> bool:
        """Whether the naive forecast has the lower errors, and the model has no steady gain."""
        loses = (
            self.naive_errors[name] < SAME_ERROR * error for name, error in self.errors.items()
        )
        return all(loses) and not self.is_steadily_better

    @property
    def farthest(self) -> str:
        """The longest distance that was tested: `29 months`."""
        return count(int(self.horizons["ahead_to"][-1]), self.step)

    def summary(self) -> dict[str, Any]:
        """Return summary.json's `forecast`."""
        return {
            "beats_naive": self.has_skill,
            "step": self.step,
            "horizons": records(self.horizons),
        }

    def horizon_sentence(self) -> str:
        """State the error at the nearest and at the farthest distances; "" if they are the same."""
        ranges = records(self.horizons)
        if len(ranges) < 2:
            return ""
        near, far = (
            f"{number(row['rmse'], 3)} at {self.distance(row)}" for row in (ranges[0], ranges[-1])
        )
        return f"Its RMSE is {near} ahead, and {far}."

    def distance(self, horizon: Mapping[str, Any]) -> str:
        """Write the range of a row of `horizons`: `1 month`, or `2 to 6 months`."""
        start = horizon["ahead_from"]
        end = horizon["ahead_to"]
        return count(end, self.step) if start == end else f"{start:,} to {count(end, self.step)}"
