"""The actual and the predicted survival of groups of rows, by their predicted risk."""

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.families.cox import follow_up
from regx.engine.rows.predicted import Predicted
from regx.result import ResultTable, stack, table
from regx.targets.calibration import equal_groups

RISK_GROUPS = 3
SURVIVAL_TIMES = 61


def survival_by_risk(rows: Predicted) -> ResultTable:
    """For each third of the rows by risk, the share still without the event at each time.

    `predicted` is the mean of the rows' own curves, and `actual` is Kaplan and Meier's estimate.
    Under late entry, both are of those who have lasted to the first time that is listed.
    """
    # Near either end, too few rows are at risk to go by.
    first_time = float(f"{np.quantile(np.maximum(rows.entry, 0), 0.1):.2g}")
    last_time = float(f"{np.quantile(rows.duration, 0.95):.2g}")
    times = np.linspace(min(first_time, last_time), last_time, SURVIVAL_TIMES)
    if np.all(rows.duration % 1 == 0):
        times = np.unique(times.round())
    start = times[0] if first_time else -np.inf
    curves = _curves(rows, start, times)
    risk_group = equal_groups(rows.predictors[:, 0].round(9), rows.weights, RISK_GROUPS)
    tables = []
    for k in range(risk_group.max() + 1):
        is_member = risk_group == k
        group = follow_up(rows.take(is_member).as_block())
        later = group._replace(events=group.events * (group.times > start))
        predicted = np.average(curves[:, is_member], axis=1, weights=group.weights)
        if group.entries is not None:
            predicted = _of_those_at_risk(curves[:, is_member], rows.take(is_member), times)
        tables.append(
            table(
                risk_group=k + 1,
                time=times,
                at_risk=group._replace(weights=np.ones(len(group.times)))
                .at_risk(times)
                .astype(int),
                predicted=predicted,
                actual=np.where(times <= group.times.max(), later.kaplan_meier(times), np.nan),
            )
        )
    return stack(tables)


def _curves(rows: Predicted, start: float, times: Vector) -> Matrix:
    """Return times by rows: the chance of surviving from `start`, by the rows' own baselines."""
    baselines = np.empty((len(times), len(rows.y)))
    order = np.lexsort((rows.duration, rows.stratum))
    for members in np.split(order, np.flatnonzero(np.diff(rows.stratum[order])) + 1):
        passed = np.searchsorted(rows.duration[members], [start, *times], "right")
        at_start, *hazards = np.append(0.0, rows.hazard[members])[passed]
        baselines[:, members] = np.maximum(np.array(hazards) - at_start, 0)[:, None]
    return np.asarray(np.exp(-baselines * np.exp(np.minimum(rows.predictors[:, 0], 300))))


def _of_those_at_risk(curves: Matrix, rows: Predicted, times: Vector) -> Vector:
    """Chain the mean chance of getting through each step, among the rows at risk at its start."""
    weights = rows.weights * ((rows.entry <= times[:-1, None]) & (times[:-1, None] < rows.duration))
    ending = 1 - curves[1:] / np.maximum(curves[:-1], 1e-300)
    steps = 1 - np.sum(weights * ending, axis=1) / np.maximum(weights.sum(axis=1), 1e-300)
    return np.asarray(np.cumprod(np.append(1.0, steps)))
