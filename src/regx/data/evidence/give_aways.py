"""Finding one column that gives a class away: by a threshold, by its values, or by its gaps."""

import math
from collections.abc import Iterator
from itertools import chain, combinations, compress
from typing import NamedTuple

import numpy as np

from regx.data.evidence.values import codes_of, without_gaps
from regx.engine.arrays import Array, Index, Mask, Matrix
from regx.phrases import short

# A rule counts if the rows that it gets wrong are no more than this share of the rarer class.
MOST_MISSED = 0.05
# Up to this share, a rule fails only on typing errors.
TYPING_ERRORS = 0.01
# A rule counts if chance would show it in only one table of this many.
BEYOND_CHANCE = 1e4
# A number is searched for cut-offs only if it has more than this many different values.
FEWEST_STEPS = 9
# A one-class tail ends abruptly if the other class has this many, and this share, of the next rows.
ABRUPT_ROWS = 15
ABRUPT_SHARE = 0.25


class Features(NamedTuple):
    names: list[str]
    # A gap is NaN, in a category as well.
    x: Matrix
    is_category: Mask

    def take(self, rows: Mask, columns: Mask) -> "Features":
        names = list(compress(self.names, columns))
        return Features(names, self.x[rows][:, columns], self.is_category[columns])

    def blanks(self) -> dict[str, Mask]:
        """Mark the cells that hold nothing, in two ways, each keyed by its phrase for messages."""
        return {"being missing": np.isnan(self.x), "being zero": (self.x == 0) & ~self.is_category}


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
    # The share of the rows that lie there.
    share: float


class _Rule(NamedTuple):
    column: int
    words: str
    missed_rows: int
    # The logarithm of the number of such rules that the column offers.
    log_tried: float


def find_give_aways(features: Features, y: Index) -> list[GiveAway]:
    """Find the columns that tell every pair of classes apart, the surest first.

    One pair is not enough, since one class may well stand apart, as a species does by its size.
    """
    worst: dict[str, GiveAway] = {}
    is_candidate = np.ones(len(features.names), dtype=bool)
    for pair in combinations(np.unique(y), 2):
        rows = np.isin(y, pair)
        in_pair = _best_rules(features.take(rows, is_candidate), y[rows] == pair[1])
        worst = {
            rule.column: max(worst.get(rule.column, rule), rule, key=_missed) for rule in in_pair
        }
        if not worst:
            break
        is_candidate = np.array([name in worst for name in features.names])
    return sorted(worst.values(), key=_missed)


def _missed(rule: GiveAway) -> float:
    return rule.missed


def _best_rules(features: Features, y: Mask) -> list[GiveAway]:
    """Return each column's best rule for two classes, if chance cannot explain it; surest first."""
    rarer = min(int(y.sum()), int((~y).sum()))
    most_missed = MOST_MISSED * rarer
    rules = chain(_by_blanks(features, y, most_missed), _by_values(features, y, most_missed))
    best: dict[str, GiveAway] = {}
    for column, words, missed_rows, log_tried in rules:
        log_chance = log_tried + _log_binomial(len(y), missed_rows) - _log_binomial(len(y), rarer)
        if log_chance < -math.log(BEYOND_CHANCE * len(features.names)):
            rule = GiveAway(features.names[column], words, missed_rows / rarer)
            best[rule.column] = min(best.get(rule.column, rule), rule, key=_missed)
    return sorted(best.values(), key=_missed)


def _by_blanks(features: Features, y: Mask, most_missed: float) -> Iterator[_Rule]:
    """Yield the rules that go by whether a cell is blank, and miss few rows."""
    for words, is_blank in features.blanks().items():
        missed = _misses_among(is_blank, y) + _misses_among(~is_blank, y)
        for j in np.flatnonzero(missed <= most_missed).tolist():
            yield _Rule(j, words, int(missed[j]), math.log(4))


def _by_values(features: Features, y: Mask, most_missed: float) -> Iterator[_Rule]:
    """Yield the rules that cut a number in two, or give each value a class, and miss few rows."""
    x = features.x
    known = ~np.isnan(x)
    # Gaps sort last. Row k of the arrays below is for a cut after the kth lowest value.
    order = np.argsort(x, axis=0, kind="stable")
    rising = np.take_along_axis(x, order, axis=0)
    is_step = rising[1:] > rising[:-1]
    rows_below = np.arange(1, len(y))[:, None]
    positives_below = np.cumsum(y[order], axis=0)[:-1]
    by_cut = (
        _misses(positives_below, rows_below)
        + _misses(y.astype(float) @ known - positives_below, known.sum(axis=0) - rows_below)
        + _misses_among(~known, y)
    )
    by_cut[~is_step] = np.inf
    for j in np.flatnonzero(~features.is_category & (by_cut.min(axis=0) <= most_missed)).tolist():
        cut = int(by_cut[:, j].argmin())
        words = f"being above {short(rising[cut, j])}"
        yield _Rule(j, words, int(by_cut[cut, j]), math.log(8 * len(y)))

    value_count = is_step.sum(axis=0) + 1
    has_few_values = (value_count > 2) & (value_count <= len(y) / 10)
    for j in np.flatnonzero(features.is_category | has_few_values).tolist():
        codes = codes_of(x[:, j])
        # A value on one row alone predicts nothing, so all such rows share one guess.
        codes = np.where(np.bincount(codes)[codes] > 1, codes + 1, 0)
        sizes = np.bincount(codes)
        missed = _misses(np.bincount(codes, y), sizes).sum()
        if missed <= most_missed:
            yield _Rule(j, "its value", int(missed), np.count_nonzero(sizes) * math.log(2))


def _misses(positives: Array, rows: Array) -> Array:
    """Count the rows that are missed by guessing their commoner class."""
    return np.asarray(np.minimum(positives, rows - positives))


def _misses_among(cells: Mask, y: Mask) -> Array:
    """For each column of `cells`, count its marked rows that are not of their commoner class."""
    return _misses(y.astype(float) @ cells, cells.sum(axis=0))


def _log_binomial(count: int, chosen: int) -> float:
    return math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(count - chosen + 1)


def find_one_way(features: Features, y: Mask) -> Iterator[GiveAway]:
    """Find the columns that are filled on most rows of one class, and on no row of the other.

    A reason for leaving, or an amount spent by those who were accepted, is like that.
    """
    log_bar = -math.log(BEYOND_CHANCE * 4 * len(features.names))
    for words, is_blank in features.blanks().items():
        filled = (~is_blank).sum(axis=0)
        for in_class in (y, ~y):
            only_there = in_class.astype(float) @ ~is_blank == filled
            on_most = filled > in_class.sum() / 2
            beyond_chance = filled * math.log(in_class.mean()) < log_bar
            for j in np.flatnonzero(only_there & on_most & beyond_chance).tolist():
                yield GiveAway(features.names[j], f"not {words}", 1 - filled[j] / in_class.sum())


def find_settled_ends(features: Features, y: Mask) -> Iterator[SettledEnds]:
    """Find the numbers with a sharp cut-off, beyond which all rows have one class.

    Those rows must be most of the table. A strong predictor has one-class tails too, but just
    inside them the other class is still rare.
    """
    for j in np.flatnonzero(~features.is_category):
        values = features.x[:, j]
        order = np.argsort(values, kind="stable")[: len(without_gaps(values))]
        rising = values[order]
        classes = y[order]
        if np.count_nonzero(np.diff(rising)) < FEWEST_STEPS:
            continue
        low_rows = _pure_rows(rising, classes)
        high_rows = _pure_rows(-rising[::-1], classes[::-1])
        window = max((len(rising) - low_rows - high_rows) // 5, 0)
        rules = []
        settled = 0
        if _ends_abruptly(classes, low_rows, window):
            rules.append(f"under {short(rising[low_rows])}")
            settled += low_rows
        if _ends_abruptly(classes[::-1], high_rows, window):
            rules.append(f"over {short(rising[-1 - high_rows])}")
            settled += high_rows
        if settled > len(y) / 2:
            yield SettledEnds(features.names[j], rules, settled / len(y))


def _pure_rows(rising: Array, classes: Mask) -> int:
    """Count the leading rows that all have one class, stopping before any value with both."""
    first_exception = np.argmax(classes != classes[0])
    return int(np.searchsorted(rising, rising[first_exception]))


def _ends_abruptly(classes: Mask, pure_rows: int, window: int) -> bool:
    """Whether the other class is common right after the leading `pure_rows` of a single class."""
    following = classes[pure_rows : pure_rows + min(pure_rows, window)]
    exceptions = np.count_nonzero(following != classes[0])
    return bool(exceptions >= max(ABRUPT_ROWS, ABRUPT_SHARE * len(following)))
