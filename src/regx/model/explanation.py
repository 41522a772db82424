"""Why each row has its prediction: the terms that move it most from a typical row's."""

from collections import defaultdict

import numpy as np

from regx.data.table import Floats
from regx.engine.rows.blocks import Block
from regx.model.schema import NumberColumn, SavedModel
from regx.result import ResultTable

REASONS = 3


def explanation(model: SavedModel, rows: Block, eta: Floats) -> ResultTable:
    """A `baseline`, the largest contributions and the `rest`, which add up to the prediction.

    Terms add up on the scale that is fitted. Where that is not the prediction's own, the gap
    between the baseline and the prediction is shared out in proportion to them.
    """
    means = [
        np.array([column.mean, column.missing_share])
        if isinstance(column, NumberColumn)
        else np.array([*column.shares.values(), 0.0])
        for column in model.columns
    ]
    by_term: dict[str, Floats] = defaultdict(lambda: np.zeros(len(eta)))
    for term, coefficients in model.load_terms():
        by_term[term.name] += term.evaluate(rows.x, coefficients) - term.average(
            coefficients, means
        )
    names = np.array([*by_term, *[""] * REASONS], dtype=object)
    parts = np.array([*by_term.values(), *np.zeros((REASONS, len(eta)))])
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
