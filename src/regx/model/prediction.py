"""Scoring a whole table with a saved model, a part at a time."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from regx.engine.families.metrics import Errors
from regx.engine.pool import Pool
from regx.errors import RegxError
from regx.model.drift import drift
from regx.model.new_table import NewTable
from regx.model.schema import SavedModel
from regx.model.scoring import TOO_LARGE, Extras, Scorer, Tally
from regx.phrases import count, listing, number
from regx.result import Finding, ResultTable, plain
from regx.targets.scale import TargetScale
from regx.targets.target import Target

FLAGS = ("imputed", "outside range", "unseen level", "placeholder", "special value")
_TARGET_KEYS = ("target", "transform", "family", "positive")


@dataclass(frozen=True)
class PredictOutcome:
    target: str
    modelled: Target
    scale: TargetScale  # TEMPORARY
    positive: str | None  # TEMPORARY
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
        target = self.modelled.summary()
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


class Prediction:
    """`parts` scores the table, after which `outcome` is complete."""

    def __init__(self, model: SavedModel, new: NewTable, pool: Pool, extras: Extras) -> None:
        self._model, self._new, self._pool, self._extras = model, new, pool, extras
        self._tally = Tally()

    @property
    def rows(self) -> int:
        return sum(self._new.part_rows)

    def parts(self) -> Iterator[ResultTable]:
        new = self._new
        scorer = Scorer(self._model, new.columns, new.ids, new.respelt, self._extras)
        part_count = len(new.part_rows)
        for scored, tally in self._pool.map(scorer, new.table.parts(), "Scoring", part_count):
            self._tally.update(tally)
            yield scored
        if self._tally["unscored",] == self._tally["rows",] > 0:
            raise RegxError(
                f"no row can be predicted: {_why_unscored(self._tally)}.",
                "check that the table is complete, and in the units of the training data.",
            )

    def outcome(self) -> PredictOutcome:
        model, tally = self._model, self._tally
        shifted, errors = list(drift(model, tally)), _measured(tally, model)
        found = list(self._worse(errors)) if errors else []
        if wrong := tally["impossible",]:
            message = (
                f"{model.target} is not {model.modelled.possible_values} on {count(wrong, 'row')}, "
                "so it may be coded in another way, and the errors were not measured."
            )
            errors, found = None, [Finding("unreadable_target", [model.target], message)]
        return PredictOutcome(
            target=model.target,
            modelled=model.modelled,
            scale=model.scale,
            positive=model.modelled.summary().get("positive"),
            rows=tally["rows",],
            flagged=tally["flagged",],
            flags={
                mark: {name: rows for name in model.needed_columns if (rows := tally[mark, name])}
                for mark in FLAGS
            },
            drift=[finding.columns[0] for finding in shifted],
            errors=errors,
            expected=model.expected
            | ({"coverage": model.interval.coverage} if model.interval else {}),
            findings=[*found, *_odd_rows(model, tally), *shifted, *self._new.findings],
        )

    def _worse(self, errors: dict[str, float]) -> Iterator[Finding]:
        model, chance = self._model, 1.5 / math.sqrt(errors["rows"])
        if model.interval is not None:
            found, promised = errors["coverage"], model.interval.coverage
            worse = found < promised - max(0.15, chance)
            detail = (
                f"{found:.0%} of the targets lie between low and high, where {promised:.0%} should"
            )
        else:
            metric = model.modelled.headline
            found, promised = (
                errors[metric.name],
                model.expected.get(f"cv_{metric.name}") or math.inf,
            )
            worse = found > 1.25 * promised + chance
            detail = f"the {metric.label} is {number(found, 3)}, against {number(promised, 3)}"
        if worse:
            message = f"The errors are larger than expected: {detail}."
            yield Finding("errors_grew", [model.target], message, None, "serious")


def _odd_rows(model: SavedModel, tally: Tally) -> Iterator[Finding]:
    """The rows that got no prediction, or that have a placeholder or a far value."""
    if unscored := tally["unscored",]:
        message = f"No prediction was made for {count(unscored, 'row')}: {_why_unscored(tally)}."
        yield Finding("no_prediction", [], message, None, "serious")
    for name in (column.name for column in model.columns):
        if codes := sorted(key[2] for key in tally if key[:2] == ("code", name)):
            message = (
                f"{name} is {listing(codes)} on {count(tally['placeholder', name], 'row')}. That "
                "is far from its values in training, and was read as missing."
            )
            yield Finding("placeholder", [name], message)
        if far := tally["far", name]:
            message = (
                f"{name} is far outside its training range on {count(far, 'row')}, whose "
                "predictions and intervals cannot be relied on."
            )
            yield Finding("far_values", [name], message)


def _why_unscored(tally: Tally) -> str:
    causes = [key[1] for key, rows in tally.items() if key[0] == "no prediction" and rows]
    return listing(
        [
            "the prediction is too large to hold"
            if cause == TOO_LARGE
            else f"{cause} has no usable value"
            for cause in causes
        ]
    )


def _measured(tally: Tally, model: SavedModel) -> dict[str, float] | None:
    if not (known := tally["known",]):
        return None
    scale, deviance = model.scale, tally["deviance",] / (tally["fitted",] or math.nan)
    errors = Errors(deviance, None, None, tally["squared",] / known, tally["absolute",] / known)
    found = {"rows": known} | {m.name: float(m.of(errors)) for m in model.modelled.row_metrics}
    if model.interval is not None:
        found["coverage"] = float(tally["covered",] / known)
    if scale.transform.multiplies and tally["fitted",]:
        found["log_rmse"] = math.sqrt(deviance)
    return found
