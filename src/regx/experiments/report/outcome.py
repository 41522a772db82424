"""What `regx report` finds."""

from dataclasses import dataclass
from typing import Any

from regx.experiments.cv.outcome import CVOutcome
from regx.experiments.duplicates.outcome import DuplicatesOutcome
from regx.experiments.paths.outcome import PathsOutcome
from regx.experiments.stability.outcome import StabilityOutcome
from regx.outcome import Outcome

DRIVER_COLUMNS = (
    "name",
    "feature",
    "effect",
    "coefficient",
    "percent",
    "rows",
    "frequency",
    "stable",
    "ratio",
)


@dataclass(frozen=True)
class Driver:
    """A column, or a redundant group, that moves the predictions."""

    name: str
    # Whether it stands for several columns.
    is_group: bool
    # Its member with the largest standardised coefficient, which the next four describe.
    feature: str
    coefficient: float
    percent: float | None
    ratio: float | None
    # How many training rows have that feature, if it is a level or a flag.
    rows: int | None
    # The deviation of its part of the predictions.
    effect: float
    # Whether the target simply rises or falls with it: one number, in no other term.
    has_direction: bool
    # From stability selection; None if it was not tested.
    frequency: float | None
    stable: bool | None

    def columns(self) -> dict[str, Any]:
        stable = "" if self.stable is None else "yes" if self.stable else "no"
        return {key: getattr(self, key) for key in DRIVER_COLUMNS} | {"stable": stable}


@dataclass(frozen=True, kw_only=True)
class ReportOutcome(Outcome):
    command = "report"

    answer: list[str]
    # Largest first.
    drivers: list[Driver]
    group_drivers: list[Driver]
    paths: PathsOutcome
    cv: CVOutcome
    # None where the table gives the experiment nothing to work on.
    duplicates: DuplicatesOutcome | None
    stability: StabilityOutcome | None

    def details(self) -> dict[str, Any]:
        return {"answer": self.answer}

    def parts(self) -> list[Outcome]:
        return [part for part in (self.paths, self.cv, self.duplicates, self.stability) if part]
