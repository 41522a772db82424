"""What `regx evaluate` finds."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

from regx.engine.families.metrics import Metric
from regx.experiments.cv.decision import DecisionCost
from regx.result import Finding, ResultTable, plain
from regx.targets.target import Target


class Difference(NamedTuple):
    """Two scores on the same rows. A `difference` below zero means that the model errs less."""

    metric: Metric
    model: float
    rival: float
    difference: float
    low: float
    high: float

    @property
    def verdict(self) -> Literal["better", "worse", "unclear"]:
        if self.high < 0:
            return "better"
        return "worse" if self.low > 0 else "unclear"

    def summary(self) -> dict[str, Any]:
        return self._asdict() | {"metric": self.metric.name, "verdict": self.verdict}


@dataclass(frozen=True)
class RivalComparison:
    against: str
    rows: int
    errors: Difference
    # What was assumed of a column.
    notes: list[str]
    # For counts and costs: the rival's total over the actual one and, if that is far from 1, the
    # comparison once both totals are right.
    total_ratio: float | None
    rescaled: Difference | None

    def summary(self) -> dict[str, Any]:
        summary = {"against": self.against, "rows": self.rows, **self.errors.summary()}
        summary |= {"notes": self.notes, "total_ratio": self.total_ratio}
        return summary | ({"rescaled": self.rescaled.summary()} if self.rescaled else {})


@dataclass(frozen=True)
class Calibration:
    # Of the outcome on the linear predictor. Below 1, the predictions are too extreme.
    slope: float
    slope_low: float
    slope_high: float
    # Averages over all the rows, per unit of any exposure.
    predicted: float
    actual: float


@dataclass(frozen=True)
class Evaluation:
    # As it is scored, and the keys that describe it as the model has it.
    target: Target
    described: dict[str, Any]
    # The table's name, its rows, and those that have a target and a prediction.
    source: str
    rows_read: int
    rows: int
    # By role, the columns that weigh the rows or make them dependent; None for a role with none.
    roles: dict[str, str | None]
    # By metric, with `_low` and `_high` for the ends of an interval; and any "coverage".
    scores: dict[str, float]
    # What model.json states, with the share of the rows that its interval should hold.
    expected: dict[str, float | None]
    calibration: Calibration
    decision: DecisionCost | None
    comparison: RivalComparison | None
    drift: list[str]
    # Worst first.
    findings: list[Finding]
    # The CSV files.
    tables: dict[str, ResultTable]

    def summary(self) -> dict[str, Any]:
        summary = {
            "command": "evaluate",
            **self.described,
            "rows": {"read": self.rows_read, "used": self.rows},
            **self.roles,
            "scores": {f"test_{name}": score for name, score in self.scores.items()},
            "expected": self.expected,
            "calibration": asdict(self.calibration),
            **({"decision": self.decision.summary()} if self.decision else {}),
            **({"comparison": self.comparison.summary()} if self.comparison else {}),
            "drift": self.drift,
            "findings": list(map(asdict, self.findings)),
        }
        return dict(plain(summary))
