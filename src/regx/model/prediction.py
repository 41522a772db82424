"""Scoring a whole table with a saved model, a part at a time."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from regx.engine.families.metrics import METRICS
from regx.engine.pool import Pool
from regx.errors import RegxError
from regx.model.ahead import Future
from regx.model.drift import drift
from regx.model.errors import mean_errors
from regx.model.known_units import Scorers
from regx.model.schema import Decision, SavedModel
from regx.model.scoring import TOO_LARGE
from regx.model.tally import Tally
from regx.phrases import count, listing, number
from regx.recipe.text.encoder import UNKNOWN_WORDS
from regx.result import Finding, ResultTable, plain
from regx.table.table import DecodedPart, Part
from regx.targets.target import Target

FLAGS = ("imputed", "outside range", "unseen level", "placeholder", "special value", UNKNOWN_WORDS)
_TARGET_KEYS = ("target", "transform", "family", "link", "positive", "trials", "entry", "strata")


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
    # The column by which they weigh the rows.
    weights: str | None
    # What model.json states.
    expected: dict[str, float | None]
    findings: list[Finding]
    decision: Decision | None
    # For a forecast: the numbers of `times` and `units`, and the `first` and the `last` time.
    ahead: dict[str, Any] | None = None

    @property
    def described(self) -> dict[str, Any]:
        """The keys of a summary that describe the target."""
        return {key: value for key, value in self.target.summary().items() if key in _TARGET_KEYS}

    def summary(self) -> dict[str, Any]:
        summary = {
            "command": "predict",
            **self.described,
            "rows": {"read": self.rows, "flagged": self.flagged},
            **({"ahead": self.ahead} if self.ahead else {}),
            "flags": self.flags,
            "drift": self.drift,
            "errors": self.errors,
            **({"weights": self.weights} if self.weights else {}),
            "expected": self.expected,
            "findings": list(map(asdict, self.findings)),
        }
        return dict(plain(summary))


@dataclass(frozen=True)
class Prediction:
    """The scoring of one table. `parts` does it, after which `outcome` is complete."""

    scorers: Scorers
    pool: Pool
    # The findings from reading the table.
    findings: list[Finding]
    # The rows, if they are the times ahead.
    future: Future | None = None
    # A row that takes the place of the table's one, and needs no reading.
    decoded: DecodedPart | None = None
    # Of the rows that each scorer took.
    _tallies: tuple[Tally, Tally] = field(default_factory=lambda: (Tally(), Tally()), init=False)

    @property
    def rows(self) -> int:
        return sum(self.scorers.usual.new.part_rows)

    @property
    def _tally(self) -> Tally:
        """Of all the rows so far."""
        usual, known = self._tallies
        if not known.rows:
            return usual
        both = Tally()
        both.add(usual)
        both.add(known)
        return both

    def parts(self) -> Iterator[ResultTable]:
        """Yield the scored rows, a part at a time. Raises at the end if none has a prediction."""
        new = self.scorers.usual.new
        parts: Iterable[Part | DecodedPart] = [self.decoded] if self.decoded else new.table.parts()
        by_part = self.pool.map(self.scorers, parts, "Scoring", len(new.part_rows))
        for scored, tallies in by_part:
            for tally, of_scorer in zip(tallies, self._tallies, strict=False):
                of_scorer.add(tally)
            yield scored
        if sum(tally.unscored for tally in self._tallies) == self.rows > 0:
            raise RegxError(
                f"no row can be predicted: {_why_unscored(self._tally)}.",
                "check that the table is complete, and in the units of the training data.",
            )

    def outcome(self) -> PredictOutcome:
        models = [scorer.model for scorer in self.scorers.each]
        # The model that scored most rows says what has drifted.
        busiest = max(range(len(models)), key=lambda k: self._tallies[k].rows)
        model = models[busiest]
        tally = self._tally
        weighted = tally.weighted_errors
        is_weighted = weighted["known"] == tally.errors["known"] and weighted["weight"] > 0
        sums = weighted if is_weighted else tally.errors
        errors = None if tally.impossible_targets else mean_errors(model, sums)
        may_drift = self.scorers.usual.can_show_drift and not self.future
        shifts = list(drift(model, self._tallies[busiest])) if may_drift else []
        features = [column.name for saved in models for column in saved.columns]
        # The other flags are on dates and offsets.
        names = list(dict.fromkeys([*features, *(name for _, name in tally.flags)]))
        expected = _expected(models, [counted.errors["known"] for counted in self._tallies])
        if model.interval:
            expected["coverage"] = model.interval.coverage
        return PredictOutcome(
            target=self.scorers.each[busiest].target,
            rows=tally.rows,
            flagged=tally.flagged,
            flags={
                flag: {
                    name: tally.flags[flag, name] for name in names if tally.flags.get((flag, name))
                }
                for flag in FLAGS
            },
            drift=[finding.columns[0] for finding in shifts],
            errors=errors,
            weights=model.weights if is_weighted else None,
            expected=expected,
            findings=[
                *(_grown_errors(model, errors, expected, sums) if errors else ()),
                *(_lacking_weights(model) if errors and not is_weighted else ()),
                *_odd_rows(model, names, tally),
                *shifts,
                *self.findings,
            ],
            decision=model.decision,
            ahead=self.future.summary() if self.future else None,
        )


def _expected(models: list[SavedModel], rows: list[float]) -> dict[str, float | None]:
    """Return the errors that the models state, mixed in proportion to their rows with a target."""
    used = [(model, share) for model, share in zip(models, rows, strict=False) if share]
    if len(used) < 2:
        return dict(used[0][0].expected if used else models[0].expected)
    mixed: dict[str, float | None] = {}
    for key in models[0].expected:
        stated = np.array([model.expected.get(key) for model in models], dtype=float)
        power = 2 if METRICS[key.partition("_")[2]].root else 1
        mean = float(np.average(stated**power, weights=rows) ** (1 / power))
        mixed[key] = None if math.isnan(mean) else mean
    return mixed


def _grown_errors(
    model: SavedModel,
    errors: dict[str, float],
    expected: dict[str, float | None],
    sums: Counter[str],
) -> Iterator[Finding]:
    """Yield a finding if the errors on the new rows are clearly larger than the model states."""
    # Uneven weights make the rows count as fewer: (sum w)^2 / sum w^2.
    chance = 1.5 * math.sqrt(sums["squared_weight"]) / sums["weight"]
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
        promised = expected.get(f"cv_{metric.name}") or math.inf
        is_worse = measured > 1.25 * promised + chance
        detail = f"the {metric.label} is {number(measured, 3)}, against {number(promised, 3)}"
    if is_worse:
        message = f"The errors are larger than expected: {detail}."
        yield Finding("errors_grew", [model.target], message, None, "serious")


def _lacking_weights(model: SavedModel) -> Iterator[Finding]:
    """Yield a note that the errors here are unweighted, if the expected ones are weighted."""
    if model.weights:
        message = (
            f"The expected errors weigh the rows by {model.weights}. Those here count the rows "
            "alike, since not every row has such a weight, so the two may differ."
        )
        yield Finding("no_weights", [model.weights], message, None, "note")


def _odd_rows(model: SavedModel, names: list[str], tally: Tally) -> Iterator[Finding]:
    """Yield findings on impossible targets, missing predictions, and odd values or times."""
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
    if tally.untested:
        message = (
            f"The model was not tested as far ahead as {tally.untested:,} of these rows lie. Its "
            "errors there may be far larger than it states."
        )
        yield Finding("untested_distance", [], message)
    for name in names:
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
