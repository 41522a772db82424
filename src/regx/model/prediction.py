"""Scoring a whole table with a saved model, a part at a time."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from regx.engine.families.transforms import TRANSFORMS, Transform
from regx.engine.pool import Pool
from regx.model.drift import drift
from regx.model.new_table import NewTable
from regx.model.schema import SavedModel
from regx.model.scoring import Scorer, Tally
from regx.result import Finding, ResultTable, plain


@dataclass(frozen=True)
class MeasuredErrors:
    """On the new rows that have a target."""

    rows: int
    rmse: float
    mae: float
    coverage: float
    log_rmse: float | None


@dataclass(frozen=True)
class PredictOutcome:
    target: str
    transform: Transform
    rows: int
    flagged: int
    # How many rows have each flag, by column.
    flags: dict[str, dict[str, int]]
    drift: list[str]
    errors: MeasuredErrors | None
    # What model.json states.
    expected: dict[str, float | None]
    findings: list[Finding]

    def summary(self) -> dict[str, Any]:
        errors = self.errors and {k: v for k, v in asdict(self.errors).items() if v is not None}
        summary = {
            "command": "predict",
            "target": self.target,
            "transform": self.transform.name,
            "rows": {"read": self.rows, "flagged": self.flagged},
            "flags": self.flags,
            "drift": self.drift,
            "errors": errors,
            "expected": self.expected,
            "findings": list(map(asdict, self.findings)),
        }
        return dict(plain(summary))


class Prediction:
    """`parts` scores the table, after which `outcome` is complete."""

    def __init__(self, model: SavedModel, new: NewTable, pool: Pool) -> None:
        self._model, self._new, self._pool = model, new, pool
        self._tally = Tally()

    def parts(self) -> Iterator[ResultTable]:
        new = self._new
        scorer = Scorer(self._model, new.columns, new.ids, new.respelt)
        for scored, tally in self._pool.map(scorer, new.table.parts(), "Scoring", new.part_count):
            self._tally.update(tally)
            yield scored

    def outcome(self) -> PredictOutcome:
        model, tally = self._model, self._tally
        shifted, errors = list(drift(model, tally)), _measured(tally)
        return PredictOutcome(
            target=model.target,
            transform=TRANSFORMS[model.transform],
            rows=tally["rows",],
            flagged=tally["flagged",],
            flags={
                mark: {c.name: tally[mark, c.name] for c in model.columns if tally[mark, c.name]}
                for mark in ("imputed", "outside range", "unseen level")
            },
            drift=[finding.columns[0] for finding in shifted],
            errors=errors,
            expected=model.expected | {"coverage": model.interval.coverage},
            findings=[*self._worse(errors), *shifted, *self._new.findings],
        )

    def _worse(self, errors: MeasuredErrors | None) -> Iterator[Finding]:
        promised = self._model.interval.coverage
        if errors and errors.coverage < promised - max(0.15, 1.5 / math.sqrt(errors.rows)):
            message = (
                f"The errors are larger than expected: {errors.coverage:.0%} of the targets lie "
                f"between low and high, where {promised:.0%} should."
            )
            yield Finding("errors_grew", [self._model.target], message, None, "serious")


def _measured(tally: Tally) -> MeasuredErrors | None:
    if not (known := tally["known",]):
        return None
    positive = tally["positive",]
    return MeasuredErrors(
        rows=known,
        rmse=math.sqrt(tally["squared",] / known),
        mae=tally["absolute",] / known,
        coverage=tally["covered",] / known,
        log_rmse=math.sqrt(tally["log squared",] / positive) if positive else None,
    )
