"""A model's errors on new rows that have a target."""

import math
from collections import Counter

import numpy as np

from regx.engine.arrays import Mask, Matrix, Vector
from regx.engine.families.metrics import Errors
from regx.engine.rows.blocks import Block
from regx.engine.rows.predicted import Predicted
from regx.model.schema import SavedModel
from regx.result import ResultTable
from regx.table.columns.cells import MISSING_MARKERS
from regx.table.table import Text
from regx.targets.scale import TargetScale
from regx.targets.target import Target


def impossible_targets(target: Target, cells: Vector | Text, y: Vector) -> Mask:
    """Mark the rows whose target is present but invalid, such as an unknown class."""
    if isinstance(cells, Text):
        filled = np.array([*(level not in MISSING_MARKERS for level in cells.levels), False])
        return np.asarray(filled[cells.codes] & np.isnan(y))
    return ~np.isnan(y) & ~target.allows(y)


def error_sums(
    target: Target,
    scale: TargetScale,
    predictors: Matrix,
    precision: Vector,
    estimates: ResultTable,
    y: Vector,
    weights: Vector,
) -> dict[str, float]:
    """Return the sums that `mean_errors` needs, over the rows with a known and possible target."""
    family = target.family
    known = ~np.isnan(y) & target.allows(y)
    block = Block(np.empty((len(y), 0)), y)
    rows = Predicted.of(block, np.zeros(len(y), int), predictors, precision)
    rows = family.row_by_row(rows.take(known), [])
    errors = rows.y - scale.expected(rows.eta)
    weights = weights[known]
    sums: dict[str, float] = {
        "known": len(errors),
        "weight": weights.sum(),
        "squared_weight": float(weights @ weights),
        "absolute": float(weights @ np.abs(errors)),
        "squared": float(weights @ errors**2),
        "below": float(weights @ (errors <= 0)),
    }
    if "low" in estimates:
        covered = (estimates["low"][known] <= rows.y) & (rows.y <= estimates["high"][known])
        sums["covered"] = float(weights @ covered)
    # A log target's deviance leaves out any rows that have no logarithm.
    fitted = scale.transform.allows(rows.y)
    deviances = scale.fitted_deviance(scale.transform.forward(rows.y[fitted]), rows.eta[fitted])
    sums["fitted"] = weights[fitted].sum()
    sums["deviance"] = float(deviances @ (weights * precision[known])[fitted])
    # A family may have other losses to take the place of these.
    return sums | {name: float(weights @ loss) for name, loss in family.row_losses(rows).items()}


def mean_errors(model: SavedModel, sums: Counter[str]) -> dict[str, float] | None:
    """Return the number of rows that have a target and each metric on them, if there are any."""
    weight = sums["weight"]
    if not weight:
        return None
    deviance = sums["deviance"] / (sums["fitted"] or math.nan)
    means = {name: sums[name] / weight for name in ("squared", "absolute", "below")}
    errors = Errors(deviance, None, None, **means)
    metrics = {metric.name: float(metric.of(errors)) for metric in model.as_target.row_metrics}
    if model.interval is not None:
        metrics["coverage"] = float(sums["covered"] / weight)
    if model.scale.transform.multiplies and sums["fitted"]:
        metrics["log_rmse"] = math.sqrt(deviance)
    return {"rows": sums["known"]} | metrics
