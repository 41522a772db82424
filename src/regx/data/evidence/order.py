"""Whether rows follow a column, and whether neighbours along it have errors in common."""

import numpy as np

from regx.data.evidence.values import centred_ranks, distinct, without_gaps
from regx.engine.arrays import Index, Vector
from regx.table.hashing import scrambled

FIRST_YEAR = 1700
LAST_YEAR = 2100
MOSTLY = 0.9
# Fewer steps than this can mostly go one way by chance.
FEWEST_STEPS = 20
# The polynomial that stands for any smooth effect, and the different values that it needs.
CURVE_DEGREE = 8
FEWEST_FOR_A_CURVE = 30


def in_order(values: Vector) -> bool:
    """Whether the values rise, or fall, from first to last, but for some that are out of place."""
    values = without_gaps(values)
    if len(values) < 2 or np.ptp(values) == 0:
        return False
    places = np.arange(len(values)) - (len(values) - 1) / 2
    ranks = centred_ranks(values)
    # Spearman's correlation, over the most that it could be with these ties.
    agreement = abs(places @ ranks) / (places @ np.sort(ranks))
    return bool(agreement >= (MOSTLY if len(values) >= 10 else 1 - 1e-9))


def successive_rows(labels: Vector) -> tuple[Index, Index]:
    """Pair each row with the next that has its label. Return the earlier rows, and the later."""
    order = np.argsort(labels, kind="stable")
    # A gap is equal to no label, not even to another gap.
    same = labels[order[:-1]] == labels[order[1:]]
    return order[:-1][same], order[1:][same]


def steps_one_way(values: Vector, labels: Vector | None = None) -> bool:
    """Whether a value is mostly above, or mostly below, the previous one with the same label."""
    earlier, later = successive_rows(
        np.where(np.isnan(values), np.nan, 0.0 if labels is None else labels)
    )
    rises = np.count_nonzero(values[later] > values[earlier])
    falls = np.count_nonzero(values[later] < values[earlier])
    return bool(rises + falls >= FEWEST_STEPS and max(rises, falls) >= MOSTLY * (rises + falls))


def ranks_within(ranks: Vector, y: Vector, labels: Vector) -> bool:
    """Whether a column of `ranks` puts y in order within each group, and so gives it away.

    That is so if y never falls, or never rises, from one rank to the next under the same label.
    """
    for signed_y in (y, -y):
        order = np.lexsort((signed_y, ranks, labels))
        to_next_rank = (np.diff(labels[order]) == 0) & (np.diff(ranks[order]) > 0)
        steps = np.diff(signed_y[order])[to_next_rank]
        if np.count_nonzero(steps) >= FEWEST_STEPS / 2 and steps.min() >= 0:
            return True
    return False


def never_turns(values: Vector) -> bool:
    """Whether the values change, and only ever in one direction."""
    steps = np.diff(without_gaps(values))
    return bool((steps > 0).any() != (steps < 0).any())


def neighbours_correlate(times: Vector, residuals: Vector, at_least: float) -> bool:
    """Whether the ranks of consecutive rows' residuals correlate this much, and beyond chance."""
    known = np.flatnonzero(~np.isnan(times))
    # Rows of one time are put in random order, since the file's order may have another meaning.
    in_time = known[np.lexsort((scrambled(known), times[known]))]
    ranks = centred_ranks(residuals[in_time])
    if not ranks.any():
        return False
    correlation = ranks[1:] @ ranks[:-1] / (ranks @ ranks)
    standard_error = 1 / np.sqrt(len(ranks))
    return bool(correlation > max(at_least, 4 * standard_error))


def residuals_wander(times: Vector, residuals: Vector, at_least: float) -> bool:
    """Whether neighbours' residuals still correlate once a smooth curve is taken from them.

    A measurement's effect is such a curve, so what remains shows that the column is a time.
    """
    if distinct(times) < FEWEST_FOR_A_CURVE:
        return False
    known = ~np.isnan(times)
    places = centred_ranks(times[known])
    curve = np.polynomial.Chebyshev.fit(places, residuals[known], CURVE_DEGREE)
    return neighbours_correlate(times[known], residuals[known] - curve(places), at_least)


def like_periods(values: Vector) -> bool:
    """Whether the different values take even steps, with few left out, as weeks or months do."""
    periods = np.unique(without_gaps(values))
    if not _evenly_spaced(periods):
        return False
    return bool(len(periods) * np.median(np.diff(periods)) >= 0.8 * np.ptp(periods))


def like_years(values: Vector) -> bool:
    """Whether the values are written like 2024, 2024.25, 202403 or 20240331."""
    times = np.unique(without_gaps(values))
    if len(times) < 2:
        return False
    for year_and_month in (times, times // 100):
        year = year_and_month // 100
        month = year_and_month // 1 % 100
        if np.all((year >= FIRST_YEAR) & (year <= LAST_YEAR) & (month >= 1) & (month <= 12)):
            return True
    return bool(times[0] >= FIRST_YEAR and times[-1] <= LAST_YEAR) and _evenly_spaced(times)


def _evenly_spaced(rising: Vector) -> bool:
    """Whether most steps between these different values are about the same."""
    steps = np.diff(rising)
    if not len(steps):
        return False
    return bool(np.isclose(steps, np.median(steps), rtol=0.05, atol=0).mean() >= 0.7)
