"""Whether rows follow a column, and whether neighbours along it have errors in common."""

import numpy as np

from regx.data.hashing import scrambled
from regx.engine.arrays import Vector

FIRST_YEAR, LAST_YEAR = 1700, 2100
MOSTLY = 0.9
# Fewer steps than this can mostly go one way by chance.
FEWEST_STEPS = 20


def in_order(values: Vector) -> bool:
    """Whether the values rise, or fall, from first to last, but for some that are out of place."""
    values = values[~np.isnan(values)]
    if len(values) < 2 or np.ptp(values) == 0:
        return False
    place, ranks = np.arange(len(values)) - (len(values) - 1) / 2, centred_ranks(values)
    # Spearman's correlation, over the most that it could be with these ties.
    agreement = abs(place @ ranks) / (place @ np.sort(ranks))
    return bool(agreement >= (MOSTLY if len(values) >= 10 else 1 - 1e-9))


def steps_one_way(values: Vector, labels: Vector | None = None) -> bool:
    """Whether a value is mostly above, or mostly below, the previous one with the same label."""
    labels = np.zeros(len(values)) if labels is None else labels
    known = np.flatnonzero(~np.isnan(values) & ~np.isnan(labels))
    order = known[np.argsort(labels[known], kind="stable")]
    steps = np.diff(values[order])[np.diff(labels[order]) == 0]
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(rises + falls >= FEWEST_STEPS and max(rises, falls) >= MOSTLY * (rises + falls))


def orders(ranks: Vector, y: Vector, labels: Vector) -> bool:
    """Whether y never falls, or never rises, from one rank to the next of the same label."""
    for own in (y, -y):
        order = np.lexsort((own, ranks, labels))
        onward = (np.diff(labels[order]) == 0) & (np.diff(ranks[order]) > 0)
        steps = np.diff(own[order])[onward]
        if np.count_nonzero(steps) >= FEWEST_STEPS / 2 and steps.min() >= 0:
            return True
    return False


def never_turns(values: Vector) -> bool:
    """Whether the values change, and only ever in one direction."""
    steps = np.diff(values[~np.isnan(values)])
    return bool((steps > 0).any() != (steps < 0).any())


def neighbours_correlate(times: Vector, residuals: Vector, at_least: float) -> bool:
    """Whether the ranks of consecutive rows' residuals correlate this much, and beyond chance."""
    known = np.flatnonzero(~np.isnan(times))
    # Rows of one time are put in random order, since the file's own may have another meaning.
    ranks = centred_ranks(residuals[known[np.lexsort((scrambled(known), times[known]))]])
    if not ranks.any():
        return False
    return bool(ranks[1:] @ ranks[:-1] / (ranks @ ranks) > max(at_least, 4 / np.sqrt(len(ranks))))


def wander(times: Vector, residuals: Vector, at_least: float) -> bool:
    """Whether neighbours' residuals still go together once a smooth curve is taken from them.

    A measurement's effect is such a curve. What is left over then is the mark of time.
    """
    known = ~np.isnan(times)
    if len(np.unique(times[known])) < 30:
        return False
    curve = np.polynomial.Chebyshev.fit(place := centred_ranks(times[known]), residuals[known], 8)
    return neighbours_correlate(times[known], residuals[known] - curve(place), at_least)


def evenly_spaced(values: Vector) -> bool:
    """Whether most gaps between the different values are the same."""
    gaps = np.diff(np.unique(values[~np.isnan(values)]))
    return len(gaps) > 0 and bool(np.mean(np.isclose(gaps, np.median(gaps), 0.05, 0)) >= 0.7)


def unbroken(values: Vector) -> bool:
    """Whether the different values take even steps, with few left out, as periods do."""
    seen = np.unique(values[~np.isnan(values)])
    return evenly_spaced(seen) and bool(len(seen) * np.median(np.diff(seen)) >= 0.8 * np.ptp(seen))


def like_years(values: Vector) -> bool:
    """2024, 2024.25, 202403 or 20240331."""
    seen = np.unique(values[~np.isnan(values)])
    if len(seen) < 2:
        return False
    for digits in (100, 10_000):
        year, month = seen // digits, seen // (digits // 100) % 100
        if np.all((year >= FIRST_YEAR) & (year <= LAST_YEAR) & (month >= 1) & (month <= 12)):
            return True
    return bool(seen[0] >= FIRST_YEAR and seen[-1] <= LAST_YEAR) and evenly_spaced(seen)


def centred_ranks(values: Vector) -> Vector:
    """Centred on zero; equal values share theirs."""
    _, own, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(sizes) - (sizes + len(values)) / 2)[own])
