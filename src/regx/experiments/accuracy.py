"""The one pass in which the selected model meets the held-out rows, and each fold its own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.moments import Moments, merge, moments_by_label
from regx.engine.paths import CoefficientPath
from regx.engine.residuals import Planes, predictions
from regx.engine.rows import Block
from regx.experiments.study import Study
from regx.result import Table

COVERAGE = 0.9
SAMPLED_ROWS = 200_000
LISTED_ROWS = 20_000
WORST_ROWS = 10


@dataclass(frozen=True)
class Accuracy:
    # The selected model's and the training mean's scores on the held-out rows, in original units.
    test: dict[str, float | None]
    mean: dict[str, float | None]
    # What to add to a prediction, on the fitted scale, for the ends of its interval.
    interval: tuple[float, float]
    # Each variable's lowest and highest value over the rows that the saved model was fitted to.
    ends: Matrix
    # The rows behind the tables: held out, or out-of-fold if none are.
    split: str
    tables: dict[str, Table]
    max_kkt: float


def measure(study: Study, fit: CoefficientPath) -> Accuracy:
    dataset, labels, counts = study.dataset, study.folding.labels, study.dataset.row_counts()
    fits = study.fold_fits(fit.penalty, float(fit.alphas[0]))
    restore: Callable[[Vector], Vector] = _exp if dataset.reading.log else np.asarray
    planes, ranged = Planes.of([*fits, fit]), labels.count + study.config.cv.refit
    cells = np.where(labels.cells < 0, labels.count, labels.cells)
    folded, test = _Errors(counts["train"], restore), _Errors(counts["test"], restore)
    ends, total = [], np.zeros(2)
    for block in predictions(dataset.rows, study.design.basis, cells, planes, ranged):
        held = block.labels == labels.count
        values = np.array([block.rows, block.y, block.prediction, block.weights])
        test.add(values[:, held])
        folded.add(values[:, ~held & (block.labels >= labels.forward)])
        ends.append(block.ends)
        total += block.weights[~held] @ restore(block.y[~held]), block.weights[~held].sum()
    interval = _interval(*folded.sample[1:])
    scored = test if counts["test"] else folded
    scores, mean = scored.scores(interval), scored.mean_scores(total[0] / total[1])
    return Accuracy(
        scores if counts["test"] else dict.fromkeys(scores),
        mean if counts["test"] else dict.fromkeys(mean),
        interval,
        np.array([np.min(ends, axis=0)[0], np.max(ends, axis=0)[1]]),
        "test" if counts["test"] else "out_of_fold",
        _tables(study, scored),
        max(float(fold.kkt[0]) for fold in fits),
    )


class _Errors:
    """Sums over predicted rows, with evenly spaced ones and the worst kept whole.

    Rows come as columns of (row number, y, prediction, weight), on the fitted scale.
    """

    def __init__(self, expected: int, restore: Callable[[Vector], Vector]) -> None:
        self.restore = restore
        self.worst = np.zeros((4, 0))
        self.weight = self.squares = self.absolute = 0.0
        self._step, self._seen = max(-(-expected // SAMPLED_ROWS), 1), 0
        self._sampled: list[Matrix] = []
        self._targets: list[Moments] = []

    def add(self, values: Matrix) -> None:
        if not values.size:
            return
        self._sampled.append(values[:, -self._seen % self._step :: self._step].copy())
        self._seen += values.shape[1]
        y, weights, squares = self.restore(values[1]), values[3], self.squared(values)
        self.weight += weights.sum()
        self.squares += squares.sum()
        self.absolute += weights @ np.abs(y - self.restore(values[2]))
        targets = moments_by_label(
            Block(np.empty((len(y), 0)), y, weights), np.zeros(len(y), np.int8)
        )
        self._targets += (moments.squared() for _, moments in targets)
        worst = np.argpartition(-squares, min(WORST_ROWS, len(y)) - 1)[:WORST_ROWS]
        both = np.hstack([self.worst, values[:, worst]])
        self.worst = both[:, np.lexsort((both[0], -self.squared(both)))[:WORST_ROWS]]

    def squared(self, values: Matrix) -> Vector:
        return np.asarray(values[3] * (self.restore(values[1]) - self.restore(values[2])) ** 2)

    @cached_property
    def sample(self) -> Matrix:
        return np.hstack(self._sampled)

    def scores(self, interval: tuple[float, float]) -> dict[str, Any]:
        mse, variance = self.squares / self.weight, merge(self._targets).target_variance
        _, y, prediction, weights = self.sample
        inside = (interval[0] <= y - prediction) & (y - prediction <= interval[1])
        return {
            "test_rmse": np.sqrt(mse),
            "test_mse": mse,
            "test_mae": self.absolute / self.weight,
            "test_r2": 1 - mse / variance if variance else None,
            "test_coverage": np.average(inside, weights=weights),
        }

    def mean_scores(self, guess: float) -> dict[str, Any]:
        """The scores of always making the same guess."""
        targets, errors = merge(self._targets), np.abs(self.restore(self.sample[1]) - guess)
        return {
            "test_rmse": np.sqrt(targets.target_variance + (targets.mean[0] - guess) ** 2),
            "test_mae": np.average(errors, weights=self.sample[3]),
        }


def _exp(values: Vector) -> Vector:
    # One wild row may predict more than a double holds; its square must still be finite.
    return np.exp(np.minimum(values, 330.0))


def _interval(y: Vector, prediction: Vector, weights: Vector) -> tuple[float, float]:
    """Quantiles of the out-of-fold residuals, widened by one rank as a finite sample needs."""
    level = min((1 + COVERAGE) / 2 * (1 + 1 / len(y)), 1.0)
    high, low = (
        np.quantile(residuals, level, weights=weights, method="inverted_cdf")
        for residuals in (y - prediction, prediction - y)
    )
    return -float(low), float(high)


def _tables(study: Study, errors: _Errors) -> dict[str, Table]:
    """Evenly spaced rows, which is all of them in most tables, and the worst few."""
    spaced = errors.sample[:, :: -(-errors.sample.shape[1] // LISTED_ROWS)]
    values = np.hstack([spaced, errors.worst])
    numbers, places = np.unique(values[0].astype(np.int64), return_inverse=True)
    y, prediction = errors.restore(values[1]), errors.restore(values[2])
    columns = {
        "line": study.dataset.survey.lines(numbers)[places],
        "actual": y,
        "predicted": prediction,
        "residual": y - prediction,
        "share_of_error": errors.squared(values) / (errors.squares or 1.0),
    }
    ids = {
        f"{name} (id)" if name in columns else name: np.array(cells, dtype=object)[places]
        for name, cells in study.dataset.identifiers(numbers).items()
    }
    cuts = {"predictions": slice(spaced.shape[1]), "worst_rows": slice(spaced.shape[1], None)}
    return {
        name: {key: own[cut] for key, own in (ids | columns).items()} for name, cut in cuts.items()
    }
