"""The actual and the predicted survival of groups of rows, by their predicted risk."""

import math

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.families.cox import follow_up
from regx.engine.rows.predicted import Predicted
from regx.phrases import cell_value, short
from regx.result import ResultTable, stack, table
from regx.targets.calibration import equal_groups

RISK_GROUPS = 3
SURVIVAL_TIMES = 61
# The most round times that are listed.
ROUND_TIMES = 5
NORMAL_95 = 1.959963984540054
_CLOCK_UNITS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


def survival_by_risk(rows: Predicted, *, as_clock_times: bool) -> dict[str, ResultTable]:
    """Return the tables `survival`, for curves, and `survival_at`, for a few round times.

    Each has the share still without the event, for each third of the rows by risk. `predicted` is
    the mean of the rows' own curves, and `actual` is Kaplan and Meier's estimate. Under late
    entry, both are of those who have lasted to the first time of the curves.
    """
    # Near either end, too few rows are at risk to go by.
    first_time = float(f"{np.quantile(np.maximum(rows.entry, 0), 0.1):.2g}")
    last_time = float(f"{np.quantile(rows.duration, 0.95):.2g}")
    grid = np.linspace(min(first_time, last_time), last_time, SURVIVAL_TIMES)
    is_whole = bool(np.all(rows.duration % 1 == 0))
    if is_whole:
        grid = np.unique(grid.round())
    labels = _round_times(grid[0], grid[-1], is_whole=is_whole, as_clock_times=as_clock_times)
    times = np.union1d(grid, list(labels))
    start = times[0] if first_time else -np.inf
    curves = _curves(rows, start, times)
    risk_group = equal_groups(rows.predictors[:, 0].round(9), rows.weights, RISK_GROUPS)
    members = (risk_group == k for k in range(risk_group.max() + 1))
    both = stack(
        [
            table(risk_group=k, **_of_group(rows.take(kept), curves[:, kept], start, times))
            for k, kept in enumerate(members, 1)
        ]
    )
    on_grid = np.isin(both["time"], grid)
    at_round_times = {
        key: column[np.isin(both["time"], list(labels))] for key, column in both.items()
    }
    written = [labels[time] for time in at_round_times["time"]]
    return {
        "survival": {key: column[on_grid] for key, column in both.items()},
        "survival_at": table(**at_round_times, label=written),
    }


def _round_times(
    first: float, last: float, *, is_whole: bool, as_clock_times: bool
) -> dict[float, str]:
    """Return a few round times after the first and up to the last, each with its words."""
    if last <= first:
        return {last: cell_value(last)}
    units = _CLOCK_UNITS.items() if as_clock_times else ()
    name, unit = next(((name, size) for name, size in units if last >= 3 * size), ("", 1))
    least_step = (last - first) / unit / (ROUND_TIMES + 1)
    decade = 10.0 ** math.floor(math.log10(least_step))
    step = next(k * decade for k in (2, 5, 10) if k * decade > least_step)
    step = max(step, 1.0) if is_whole or name else step
    counts = range(math.floor(first / unit / step) + 1, math.floor(last / unit / step + 1e-9) + 1)
    times = [float(f"{count * step:.12g}") for count in counts] or [last / unit]
    write = cell_value if first else short
    return {min(time * unit, last): f"{write(time, 6)} {name}".strip() for time in times}


def _of_group(rows: Predicted, curves: Matrix, start: float, times: Vector) -> ResultTable:
    """Return some rows' survival, with Greenwood's 95% interval on the scale of log(-log)."""
    group = follow_up(rows.as_block())
    later = group._replace(events=group.events * (group.times > start))
    predicted = np.average(curves, axis=1, weights=group.weights)
    if group.entries is not None:
        predicted = _of_those_at_risk(curves, rows, times)
    actual = np.where(times <= group.times.max(), later.kaplan_meier(times), np.nan)
    ends, end_of_row = np.unique(later.times, return_inverse=True)
    # Uneven weights make the rows count as fewer.
    per_weight = group.weights.sum() / (group.weights @ group.weights)
    ending = per_weight * np.bincount(end_of_row, later.weights * later.events)
    at_risk = per_weight * later.at_risk(ends)
    # With no event yet, or no row left, there is no interval.
    with np.errstate(divide="ignore", invalid="ignore"):
        steps = np.where(ending > 0, ending / (at_risk * (at_risk - ending)), 0.0)
        variances = np.append(0.0, steps.cumsum())[np.searchsorted(ends, times, "right")]
        factors = np.exp(NORMAL_95 * np.sqrt(variances) / -np.log(actual))
    has_interval = (actual > 0) & (actual < 1)
    return table(
        time=times,
        at_risk=group._replace(weights=np.ones(len(group.times))).at_risk(times).astype(int),
        predicted=predicted,
        actual=actual,
        low=np.where(has_interval, actual**factors, np.nan),
        high=np.where(has_interval, actual ** (1 / np.where(has_interval, factors, 1)), np.nan),
    )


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
