"""Scoring a whole table with a saved model, a part at a time."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from regx.engine.pool import Pool
from regx.errors import RegxError
from regx.model.drift import drift
from regx.model.errors import mean_errors
from regx.model.schema import SavedModel
from regx.model.scoring import TOO_LARGE, Scorer
from regx.model.tally import Tally
from regx.phrases import count, listing, number
from regx.result import Finding, ResultTable, plain
from regx.targets.target import Target

FLAGS = ("imputed", "outside range", "unseen level", "placeholder", "special value")
_TARGET_KEYS = ("target", "transform", "family", "positive")


@dataclass(frozen=True)
class PredictOutcome:
    """What `predict` has to say of a whole table, apart from its rows."""

    target: Target
    rows: int
    flagged: int
    # How many rows have each flag, by column.
    flags: dict[str, dict[str, int]]
    drift: list[str]
    # On the new rows that have a target: their number, and each metric.
    errors: dict[str, float] | None
    # What model.json states.
    expected: dict[str, float | None]
    findings: list[Finding]

    def summary(self) -> dict[str, Any]:
        target = self.target.summary()
        summary = {
            "command": "predict",
            **{key: target[key] for key in _TARGET_KEYS if key in target},
            "rows": {"read": self.rows, "flagged": self.flagged},
            "flags": self.flags,
            "drift": self.drift,
            "errors": self.errors,
            "expected": self.expected,
            "findings": list(map(asdict, self.findings)),
        }
        return dict(plain(summary))


@dataclass(frozen=True)
class Prediction:
    """The scoring of one table. `parts` does it, after which `outcome` is complete."""

    scorer: Scorer
    pool: Pool
    # The findings from reading the table.
    findings: list[Finding]
    _tally: Tally = field(default_factory=Tally, init=False)

    @property
    def rows(self) -> int:
        return sum(self.scorer.new.part_rows)

    def parts(self) -> Iterator[ResultTable]:
        """Yield the scored rows, a part at a time. Raises at the end if none has a prediction."""
        new = self.scorer.new
        part_count = len(new.part_rows)
        for scored, tally in self.pool.map(self.scorer, new.table.parts(), "Scoring", part_count):
            self._tally.add(tally)
            yield scored
        if self._tally.unscored == self._tally.rows > 0:
            raise RegxError(
                f"no row can be predicted: {_why_unscored(self._tally)}.",
                "check that the table is complete, and in the units of the training data.",
            )

    def outcome(self) -> PredictOutcome:
        model = self.scorer.model
        tally = self._tally
        errors = None if tally.impossible_targets else mean_errors(model, tally)
        shifts = list(drift(model, tally))
        names = [column.name for column in (*model.columns, *model.offsets.values())]
        expected = dict(model.expected)
        if model.interval:
            expected["coverage"] = model.interval.coverage
        return PredictOutcome(
            target=model.as_target,
            rows=tally.rows,
            flagged=tally.flagged,
            flags={
                flag: {name: tally.flags[flag, name] for name in names if tally.flags[flag, name]}
                for flag in FLAGS
            },
            drift=[finding.columns[0] for finding in shifts],
            errors=errors,
            expected=expected,
            findings=[
                *(_grown_errors(model, errors) if errors else ()),
                *_odd_rows(model, tally),
                *shifts,
                *self.findings,
            ],
        )


def _grown_errors(model: SavedModel, errors: dict[str, float]) -> Iterator[Finding]:
    """Yield a finding if the errors on the new rows are clearly larger than the model states."""
    chance = 1.5 / math.sqrt(errors["rows"])
    if model.interval is not None:
        measured = errors["coverage"]
        promised = model.interval.coverage
        is_worse = measured < promised - max(0.15, chance)
        detail = (
            f"{measured:.0%} of the targets lie between low and high, where {promised:.0%} should"
        )
    else:
        metric = model.as_target.headline
        measured = errors[metric.name]
        promised = model.expected.get(f"cv_{metric.name}") or math.inf
        is_worse = measured > 1.25 * promised + chance
        detail = f"the {metric.label} is {number(measured, 3)}, against {number(promised, 3)}"
    if is_worse:
        message = f"The errors are larger than expected: {detail}."
        yield Finding("errors_grew", [model.target], message, None, "serious")


def _odd_rows(model: SavedModel, tally: Tally) -> Iterator[Finding]:
    """Yield findings on impossible targets, missing predictions, placeholders and far values."""
    if tally.impossible_targets:
        message = (
            f"{model.target} is not {model.as_target.possible_values} on "
            f"{count(tally.impossible_targets, 'row')}, so it may be coded in another way, and "
            "the errors were not measured."
        )
        yield Finding("unreadable_target", [model.target], message)
    if tally.unscored:
        rows = count(tally.unscored, "row")
        message = f"No prediction was made for {rows}: {_why_unscored(tally)}."
        yield Finding("no_prediction", [], message, None, "serious")
    for name in (column.name for column in model.columns):
        if placeholders := tally.flags["placeholder", name]:
            message = (
                f"{name} is {listing(list(tally.novel_in(name)))} on {count(placeholders, 'row')}. "
                "That is far from its values in training, and was read as missing."
            )
            yield Finding("placeholder", [name], message)
        if far := tally.far[name]:
            message = (
                f"{name} is far outside its training range on {count(far, 'row')}, whose "
                "predictions and intervals cannot be relied on."
            )
            yield Finding("far_values", [name], message)


def _why_unscored(tally: Tally) -> str:
    causes = [
        name for (flag, name), rows in tally.flags.items() if flag == "no prediction" and rows
    ]
    too_large = "the prediction is too large to hold"
    return listing(
        [too_large if cause == TOO_LARGE else f"{cause} has no usable value" for cause in causes]
    )
