"""The one pass in which the selected model meets the held-out rows, and each fold its own."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.paths import CoefficientPath
from regx.engine.residuals import Planes, predictions
from regx.experiments.study import Study
from regx.result import Table, table

COVERAGE = 0.9
RESIDUAL_ROWS = 200_000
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
    dataset, labels = study.dataset, study.folding.labels
    fits = study.fold_fits(fit.penalty, float(fit.alphas[0]))
    restore = _exp if dataset.reading.log else np.asarray
    step = -(-len(dataset.validation.train) // RESIDUAL_ROWS)
    test, folded, ends, total = [], [], [], np.zeros(2)
    cells = np.where(labels.cells < 0, labels.count, labels.cells)
    ranged = labels.count + study.config.cv.refit
    for block in predictions(
        dataset.rows, study.design.basis, cells, Planes.of([*fits, fit]), ranged
    ):
        held = block.labels == labels.count
        sampled = ~held & (block.labels >= labels.forward) & (block.rows % step == 0)
        values = np.array([block.rows, block.y, block.prediction, block.weights])
        test.append(values[:, held])
        folded.append(values[:, sampled])
        ends.append(block.ends)
        total += block.weights[~held] @ restore(block.y[~held]), block.weights[~held].sum()
    interval = _interval(*np.hstack(folded)[1:])
    split = "test" if dataset.row_counts()["test"] else "out_of_fold"
    rows, y, prediction, weights = np.hstack(test if split == "test" else folded)
    del test
    inside = (interval[0] <= y - prediction) & (y - prediction <= interval[1])
    y, prediction = restore(y), restore(prediction)
    scores = _scores(y, prediction, weights) | {
        "test_coverage": np.average(inside, weights=weights)
    }
    mean = _scores(y, total[0] / total[1], weights)
    return Accuracy(
        scores if split == "test" else dict.fromkeys(scores),
        mean if split == "test" else dict.fromkeys(mean),
        interval,
        np.array([np.min(ends, axis=0)[0], np.max(ends, axis=0)[1]]),
        split,
        _tables(study, rows, y, prediction, weights),
        max(float(fold.kkt[0]) for fold in fits),
    )


def _exp(values: Vector) -> Vector:
    # One wild row may predict more than a double holds; its square must still be finite.
    return np.exp(np.minimum(values, 330.0))


def _scores(y: Vector, prediction: Vector | float, weights: Vector) -> dict[str, Any]:
    mse = np.average((y - prediction) ** 2, weights=weights)
    variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
    return {
        "test_rmse": np.sqrt(mse),
        "test_mse": mse,
        "test_mae": np.average(np.abs(y - prediction), weights=weights),
        "test_r2": 1 - mse / variance if np.ptp(y) > 0 else None,
    }


def _interval(y: Vector, prediction: Vector, weights: Vector) -> tuple[float, float]:
    """Quantiles of the out-of-fold residuals, widened by one rank as a finite sample needs."""
    level = min((1 + COVERAGE) / 2 * (1 + 1 / len(y)), 1.0)
    high, low = (
        np.quantile(residuals, level, weights=weights, method="inverted_cdf")
        for residuals in (y - prediction, prediction - y)
    )
    return -float(low), float(high)


def _tables(
    study: Study, rows: Vector, y: Vector, prediction: Vector, weights: Vector
) -> dict[str, Table]:
    """Evenly spaced rows, which is all of them in most tables, and the worst few."""
    squares = weights * (y - prediction) ** 2
    worst = np.argpartition(-squares, min(WORST_ROWS, len(y)) - 1)[:WORST_ROWS]
    worst = worst[np.lexsort((worst, -squares[worst]))]
    spaced = np.arange(0, len(y), -(-len(y) // LISTED_ROWS))
    listed = np.union1d(spaced, worst)
    numbers: Index = rows[listed].astype(np.int64)
    columns = {
        "line": study.dataset.survey.lines(numbers),
        "actual": y[listed],
        "predicted": prediction[listed],
        "residual": (y - prediction)[listed],
        "share_of_error": squares[listed] / (squares.sum() or 1.0),
    }
    ids = study.dataset.identifiers(numbers)
    both = table(
        **{f"{n} (id)" if n in columns else n: cells for n, cells in ids.items()}, **columns
    )
    picks = {"predictions": spaced, "worst_rows": worst}
    return {
        name: {key: column[np.searchsorted(listed, picked)] for key, column in both.items()}
        for name, picked in picks.items()
    }
