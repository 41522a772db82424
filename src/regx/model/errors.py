"""A model's errors on new rows that have a target."""

import math

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.families.metrics import Errors
from regx.engine.rows.blocks import Block
from regx.engine.rows.predicted import Predicted
from regx.model.schema import SavedModel
from regx.model.tally import Tally
from regx.result import ResultTable
from regx.table.columns.cells import MISSING_MARKERS
from regx.table.table import Text
from regx.targets.scale import TargetScale
from regx.targets.target import Target


def count_impossible(target: Target, cells: Vector | Text, y: Vector) -> int:
    """Count the rows whose target is present but invalid, such as an unknown class."""
    if isinstance(cells, Text):
        filled = np.array([*(level not in MISSING_MARKERS for level in cells.levels), False])
        return int(np.count_nonzero(filled[cells.codes] & np.isnan(y)))
    return int(np.count_nonzero(~np.isnan(y) & ~target.allows(y)))


def error_sums(
    target: Target,
    scale: TargetScale,
    y: Vector,
    predictors: Matrix,
    precision: Vector,
    estimates: ResultTable,
) -> dict[str, float]:
    """Return the sums that `mean_errors` needs, over the rows with a known and possible target."""
    family = target.family
    known = ~np.isnan(y) & target.allows(y)
    block = Block(np.empty((len(y), 0)), y)
    rows = Predicted.of(block, np.zeros(len(y), int), predictors, precision)
    rows = family.row_by_row(rows.take(known), [])
    errors = rows.y - scale.expected(rows.eta)
    sums = {"known": len(errors), "absolute": np.abs(errors).sum(), "squared": errors @ errors}
    if "low" in estimates:
        covered = (estimates["low"][known] <= rows.y) & (rows.y <= estimates["high"][known])
        sums["covered"] = covered.sum()
    # A log target's deviance leaves out any rows that have no logarithm.
    fitted = scale.transform.allows(rows.y)
    deviances = scale.fitted_deviance(scale.transform.forward(rows.y[fitted]), rows.eta[fitted])
    sums["fitted"] = len(deviances)
    sums["deviance"] = deviances @ precision[known][fitted]
    # A family may have other losses to take the place of these.
    return sums | {name: losses.sum() for name, losses in family.row_losses(rows).items()}


def mean_errors(model: SavedModel, tally: Tally) -> dict[str, float] | None:
    """Return the number of rows that have a target and each metric on them, if there are any."""
    sums = tally.errors
    known = sums["known"]
    if not known:
        return None
    deviance = sums["deviance"] / (sums["fitted"] or math.nan)
    errors = Errors(deviance, None, None, sums["squared"] / known, sums["absolute"] / known)
    metrics = {metric.name: float(metric.of(errors)) for metric in model.as_target.row_metrics}
    if model.interval is not None:
        metrics["coverage"] = float(sums["covered"] / known)
    if model.scale.transform.multiplies and sums["fitted"]:
        metrics["log_rmse"] = math.sqrt(deviance)
    return {"rows": known} | metrics
