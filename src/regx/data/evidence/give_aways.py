"""Finding one column that gives a class away: by a threshold, by its values, or by its gaps."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Array, Mask, Matrix
from regx.phrases import short

# A rule counts if it misses no more rows than this share of the rarer class.
MOST_MISSED = 0.05
# So many times fewer tables than one would show such a rule by chance.
BEYOND_CHANCE = 1e4
# A score has at least so many steps. Its pure end is abrupt if so many of the next rows, and such
# a share of them, are of the other class.
FEWEST_VALUES = 9
ABRUPT_ROWS = 15
ABRUPT_SHARE = 0.25


class GiveAway(NamedTuple):
    column: str
    # How, as words that follow "by".
    rule: str
    # The rows that the rule gets wrong, as a share of the rarer class.
    missed: float


class SettledEnds(NamedTuple):
    column: str
    # Where it settles the class: "under 60", "over 79" or both.
    rules: list[str]
    share: float


def find_give_aways(names: Sequence[str], x: Matrix, is_category: Mask, y: Mask) -> list[GiveAway]:
    """Surest first. In `x`, a gap is NaN, in a category as well."""
    rows, rarer = len(y), min(int(y.sum()), int((~y).sum()))
    found: dict[str, GiveAway] = {}
    for j, rule, missed, log_rules in _rules(x, is_category, y, MOST_MISSED * rarer):
        chance = log_rules + _log_choices(rows, missed) - _log_choices(rows, rarer)
        if chance < -math.log(BEYOND_CHANCE * len(names)):
            own = GiveAway(names[j], rule, missed / rarer)
            found[own.column] = min(found.get(own.column, own), own, key=lambda own: own.missed)
    return sorted(found.values(), key=lambda own: own.missed)


def find_one_way(names: Sequence[str], x: Matrix, is_category: Mask, y: Mask) -> Iterator[GiveAway]:
    """Columns that are filled, or not zero, on most rows of one class, and on none of the other.

    A reason for leaving, or an amount spent by those who were accepted, is like that.
    """
    for rule, marked in _marks(x, is_category).items():
        filled = (~marked).sum(axis=0)
        for own in (y, ~y):
            only = (own.astype(float) @ ~marked == filled) & (filled > own.sum() / 2)
            by_chance = filled * math.log(own.mean()) + math.log(BEYOND_CHANCE * 4 * len(names))
            for j in np.flatnonzero(only & (by_chance < 0)).tolist():
                yield GiveAway(names[j], f"not {rule}", 1 - filled[j] / own.sum())


def find_settled_ends(names: Sequence[str], x: Matrix, y: Mask) -> Iterator[SettledEnds]:
    """Numbers whose low or high values settle most rows' class with no exception, and abruptly.

    A strong predictor has pure ends too, but beside them the other class is still rare.
    """
    for name, values in zip(names, x.T, strict=True):
        order = np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
        values, classes = values[order], y[order]
        if np.count_nonzero(np.diff(values)) < FEWEST_VALUES:
            continue
        low, high = _pure_rows(values, classes), _pure_rows(-values[::-1], classes[::-1])
        window = (len(values) - low - high) // 5
        low *= _ends_abruptly(classes, low, window)
        high *= _ends_abruptly(classes[::-1], high, window)
        if low + high > len(y) / 2:
            rules = [f"under {short(values[low])}"] if low else []
            rules += [f"over {short(values[-1 - high])}"] if high else []
            yield SettledEnds(name, rules, (low + high) / len(y))


def _pure_rows(rising: Array, classes: Mask) -> int:
    """How many rows come before the lowest value that has a row of another class than the first."""
    return int(np.searchsorted(rising, rising[np.argmax(classes != classes[0])]))


def _ends_abruptly(classes: Mask, pure: int, window: int) -> bool:
    """Whether the other class is common in as many rows after the pure ones, up to a window."""
    after = classes[pure : pure + min(pure, max(window, 0))]
    others = np.count_nonzero(after != classes[0])
    return bool(others >= max(ABRUPT_ROWS, ABRUPT_SHARE * len(after)))


def _marks(x: Matrix, is_category: Mask) -> dict[str, Mask]:
    return {"being missing": np.isnan(x), "being zero": (x == 0) & ~is_category}


def _rules(
    x: Matrix, is_category: Mask, y: Mask, most: float
) -> Iterator[tuple[int, str, int, float]]:
    """Each column's rules that miss few rows: how many, and the log of how many were tried."""
    gaps = np.isnan(x)
    in_gaps = _misses(y.astype(float) @ gaps, gaps.sum(axis=0))
    for rule, marked in _marks(x, is_category).items():
        missed = sum(
            _misses(y.astype(float) @ side, side.sum(axis=0)) for side in (marked, ~marked)
        )
        for j in np.flatnonzero(missed <= most):
            yield int(j), rule, int(np.asarray(missed)[j]), math.log(4)

    # NaN sorts last.
    order = np.argsort(x, axis=0, kind="stable")
    values, positives = np.take_along_axis(x, order, 0), np.cumsum(y[order], axis=0)[:-1]
    below, rises = np.arange(1, len(y))[:, None], values[1:] > values[:-1]
    above = y.astype(float) @ ~gaps - positives, (~gaps).sum(axis=0) - below
    by_cut = np.where(rises, _misses(positives, below) + _misses(*above) + in_gaps, np.inf)
    for j in np.flatnonzero(~is_category & (by_cut.min(axis=0) <= most)):
        cut = int(by_cut[:, j].argmin())
        yield (
            int(j),
            f"being above {short(values[cut, j])}",
            int(by_cut[cut, j]),
            math.log(8 * len(y)),
        )

    distinct = rises.sum(axis=0) + 1
    for j in np.flatnonzero(is_category | ((distinct > 2) & (distinct <= len(y) / 10))):
        codes = np.unique(x[:, j], return_inverse=True)[1]
        # A value on one row alone predicts nothing, so that row counts as a guess.
        codes = np.where(np.bincount(codes)[codes] > 1, codes + 1, 0)
        sizes = np.bincount(codes)
        if (missed := _misses(np.bincount(codes, y), sizes).sum()) <= most:
            yield int(j), "its value", int(missed), np.count_nonzero(sizes) * math.log(2)


def _misses(positives: Array, rows: Array) -> Array:
    """How many rows are missed by guessing their commoner class."""
    return np.asarray(np.minimum(positives, rows - positives))


def _log_choices(count: int, chosen: int) -> float:
    return math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(count - chosen + 1)
