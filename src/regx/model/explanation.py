"""Why each row has its prediction: the terms that move it most from a typical row's."""

from collections import defaultdict

import numpy as np
from scipy.special import softmax

from regx.data.table import Floats
from regx.engine.arrays import Matrix
from regx.engine.families.multinomial import likeliest_class
from regx.engine.rows.blocks import Block
from regx.model.schema import NumberColumn, SavedModel
from regx.result import ResultTable

REASONS = 3


def explanation(model: SavedModel, rows: Block, predictors: Matrix) -> ResultTable:
    """A `baseline`, the largest contributions and the `rest`, which add up to the prediction.

    Terms add up on the scale that is fitted. Where that is not the prediction's own, the gap
    between the baseline and the prediction is shared out in proportion to them. Of several
    classes, it is the likeliest one's probability that is explained.
    """
    means = [
        np.array([column.mean, column.missing_share, *dict(column.special).values()])
        if isinstance(column, NumberColumn)
        else np.array([*column.shares.values(), 0.0])
        for column in model.columns
    ]
    by_term: dict[str, Matrix] = defaultdict(lambda: np.zeros(predictors.shape))
    for k, output in enumerate(model.outputs):
        for term, coefficients in model.load_terms(output):
            own = term.evaluate(rows.x, coefficients) - term.average(coefficients, means)
            by_term[term.name][:, k] += own
    names = np.array([*by_term, *[""] * REASONS], dtype=object)
    eta, parts = _on_one_predictor(
        predictors, np.array([*by_term.values(), *[0 * predictors] * REASONS])
    )
    total, scale = parts.sum(axis=0), model.scale
    baseline, prediction = scale.predicted(eta - total), scale.predicted(eta)
    # Where the terms cancel, the slope at the baseline stands for their proportion.
    step = np.where(np.abs(total) > 1e-7 * np.abs(parts).max(axis=0), total, 1e-6)
    parts *= (scale.predicted(eta - total + step) - baseline) / step
    largest = np.argsort(-np.abs(parts), axis=0, kind="stable")[:REASONS]
    shown = np.take_along_axis(parts, largest, axis=0) + 0.0
    columns: ResultTable = {"baseline": baseline}
    for k, (which, amounts) in enumerate(zip(largest, shown, strict=True), 1):
        columns[f"reason_{k}"] = np.where(amounts != 0, names[which], "")
        columns[f"contribution_{k}"] = amounts
    return columns | {"rest": prediction - baseline - shown.sum(axis=0)}


def _on_one_predictor(predictors: Matrix, parts: Matrix) -> tuple[Floats, Matrix]:
    """For several classes, the likeliest one's log odds against the rest, and each term's part.

    Along the way from the typical row to this one, the others count by their probabilities.
    """
    if predictors.shape[1] == 1:
        return predictors[:, 0], parts[:, :, 0]
    likeliest, eta = likeliest_class(predictors)
    is_likeliest, total = np.arange(predictors.shape[1]) == likeliest[:, None], parts.sum(axis=0)
    shares = np.zeros(predictors.shape)
    for place, weight in zip(*np.polynomial.legendre.leggauss(16), strict=True):
        between = np.where(is_likeliest, -np.inf, predictors - (place + 1) / 2 * total)
        shares += weight / 2 * softmax(between, axis=1)
    return eta, np.einsum("tik,ik->ti", parts, is_likeliest - shares)
