"""The few numbers that say how good the selected model is, on rows that it did not see."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index
from regx.engine.families.metrics import DEVIANCE, MAE
from regx.experiments.cv.accuracy import Accuracy
from regx.experiments.cv.outcome import CVOutcome
from regx.experiments.report.errors import group_errors
from regx.phrases import count
from regx.result import ResultTable

# The highest values are the top twentieth, and at least so many rows.
FEWEST_HIGHEST = 10


class HighestRows(NamedTuple):
    """The rows with the highest actual values."""

    rows: int
    under_predicted: float
    actual: float
    predicted: float


@dataclass(frozen=True)
class Performance:
    # What is predicted. A "rate" is a number that is mostly zero.
    kind: str
    target: str
    # "held-out", or "out-of-fold" if none are held out.
    which: str
    rows: int
    # The mean absolute error; that of guessing, if it is known; and that in the folds.
    error: float
    guess_error: float | None
    fold_error: float
    # The median and the ninth decile of the absolute errors.
    error_quantiles: list[float]
    # The share of the deviance of guessing that the model removes.
    explained: float
    # Those of the family's test metrics that need no comparison with guessing.
    scores: dict[str, float]
    # The share of the rows whose target is zero.
    zeros: float
    # The rows as one group: see `group_errors`.
    overall: ResultTable
    highest: HighestRows | None
    # The share of the held-out rows that the prediction interval should hold, and does.
    coverage: tuple[float, float] | None

    @property
    def rows_text(self) -> str:
        if self.which == "held-out":
            return count(self.rows, "held-out row")
        return f"{count(self.rows, 'row')}, each predicted by a fit that left it out"

    @property
    def predicts_single_rows(self) -> bool:
        """A chance, or a count that is mostly zero, is only ever right on average."""
        return self.kind == "number"


def performance_of(cv: CVOutcome, accuracy: Accuracy, units: Index | None) -> Performance:
    """`units` are those of `group_errors`."""
    scored, family = accuracy.scored, cv.overview.family
    rows, name = scored.sample, DEVIANCE.name
    ours, guess = accuracy.test[name], accuracy.mean[name]
    if ours is None or guess is None:
        ours, guess = cv.selected.candidate.cv[name].value, cv.mean.cv[name].value
    y, predicted = scored.scale.actual(rows.y), scored.scale.predicted(rows.eta)
    zeros, highest = float(np.average(y == 0, weights=rows.weights)), None
    if len(y) >= 10 * FEWEST_HIGHEST and zeros < 0.5 and not family.has_classes:
        top = np.argsort(-y, kind="stable")[: max(len(y) // 20, FEWEST_HIGHEST)]
        means = (np.mean(own[top]) for own in (predicted < y, y, predicted))
        highest = HighestRows(len(top), *map(float, means))
    guess_error = accuracy.mean.get(MAE.name)
    if accuracy.split != "test" and not rows.offset.any():
        guess_error = float(np.average(abs(y - scored.mean("actual")), weights=rows.weights))
    interval, held = accuracy.interval, accuracy.test.get("coverage")
    return Performance(
        kind="rate" if family.predicts == "number" and zeros >= 0.5 else family.predicts,
        target=cv.overview.target,
        which=cv.scored_rows,
        rows=scored.rows,
        error=scored.mean("absolute"),
        guess_error=guess_error,
        fold_error=accuracy.out_of_fold.mean("absolute"),
        error_quantiles=np.quantile(
            np.abs(y - predicted), [0.5, 0.9], weights=rows.weights, method="inverted_cdf"
        ).tolist(),
        explained=1 - ours / guess if guess else 0.0,
        scores=scored.scores(family.test_metrics, scored),
        zeros=zeros,
        overall=group_errors(rows, scored.scale, np.zeros(len(y), dtype=np.int64), units),
        highest=highest,
        coverage=None if interval is None or held is None else (interval.coverage, held),
    )
