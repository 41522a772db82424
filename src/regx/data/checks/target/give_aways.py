"""Columns that give away a row's class, or whether its count or cost is zero."""

from collections.abc import Iterator
from itertools import combinations, compress
from typing import NamedTuple

import numpy as np

from regx.data.evidence.give_aways import GiveAway, find_give_aways, find_one_way, find_settled_ends
from regx.data.evidence.joined_classes import find_joined
from regx.data.evidence.sample import TableSample
from regx.engine.arrays import Index, Mask, Matrix
from regx.errors import RegxError
from regx.phrases import flag, listing
from regx.result import Finding, Severity

# A rule that misses no more than this share of the rarer class fails only on typing errors.
TYPING_ERRORS = 0.01


class _Evidence(NamedTuple):
    names: list[str]
    # A gap is NaN, in a category as well.
    x: Matrix
    is_category: Mask
    y: Index
    # What `y` is, in words.
    what: str


class _Leak(NamedTuple):
    columns: list[str]
    text: str
    is_sure: bool
    severity: Severity = "serious"


def check(sample: TableSample) -> Iterator[Finding]:
    data = sample.config.data
    outcomes = sample.dataset.target.outcomes(sample.target)
    y = outcomes.codes
    if np.ptp(y) == 0:
        return
    rows = _separate_rows(sample, y)
    x = np.column_stack([sample.values(name)[rows] for name in sample.position])
    evidence = _Evidence(list(sample.position), x, sample.is_category, y[rows], outcomes.subject)
    searches = _by_one_column, _by_joined_columns, _by_being_filled, _by_a_score
    leak = next(filter(None, (search(evidence) for search in searches)), None)
    if leak is None:
        return
    drop = flag("drop", *data.drop, *leak.columns)
    if leak.is_sure and outcomes.are_whole_target and not data.allow_exact_fit:
        raise RegxError(
            f"{leak.text}.",
            f"leave out any column that is not known before the target is ({drop}); "
            "to fit them all the same, use --set data.allow_exact_fit=true.",
        )
    kind = "exact_fit" if leak.is_sure else "nearly_exact_fit"
    message = f"{leak.text}. If that is known only afterwards, the model will not work on new rows."
    yield Finding(kind, leak.columns, message, drop, leak.severity, action="leave that out")


def _separate_rows(sample: TableSample, y: Index) -> Index:
    """All the rows or, if a unit's class never changes, one row to stand for each unit."""
    validation = sample.dataset.validation
    if validation.kind == "group" and validation.splitter.units is not None:
        groups = validation.splitter.units[sample.rows].astype(np.int64)
        first = np.unique((y.max() + 1) * groups + y, return_index=True)[1]
        if len(first) == len(np.unique(groups)):
            return np.sort(first)
    return np.arange(len(y))


def _by_one_column(evidence: _Evidence) -> _Leak | None:
    rules = _in_every_pair_of_classes(evidence.names, evidence.x, evidence.is_category, evidence.y)
    sure = [rule for rule in rules if rule.missed <= TYPING_ERRORS]
    return _worded(sure or rules, evidence.what, bool(sure))


def _by_joined_columns(evidence: _Evidence) -> _Leak | None:
    columns = [evidence.names[j] for j in find_joined(evidence.x, evidence.y)]
    text = f"{listing(columns)} together give away {evidence.what}"
    return _Leak(columns, text, True) if columns else None


def _by_being_filled(evidence: _Evidence) -> _Leak | None:
    names, x, is_category, y, what = evidence
    classes = np.unique(y) if y.max() > 1 else [1]
    rules = {
        rule.column: rule for k in classes for rule in find_one_way(names, x, is_category, y == k)
    }
    return _worded(list(rules.values()), f"a class of {what}" if y.max() > 1 else what, False)


def _by_a_score(evidence: _Evidence) -> _Leak | None:
    names, x, is_category, y, what = evidence
    if y.max() > 1:
        return None
    scores = find_settled_ends(list(compress(names, ~is_category)), x[:, ~is_category], y == 1)
    if (score := max(scores, key=lambda score: score.share, default=None)) is None:
        return None
    text = (
        f"{score.column} settles {what} with no exception where it is {' or '.join(score.rules)}, "
        f"which is {score.share:.0%} of the rows"
    )
    # One end alone is often a real condition, such as an age limit.
    return _Leak([score.column], text, False, "serious" if len(score.rules) == 2 else "caution")


def _worded(rules: list[GiveAway], what: str, is_sure: bool) -> _Leak | None:
    if not rules:
        return None
    ways = listing([f"{rule.column} (by {rule.rule})" for rule in rules], 4)
    text = f"{ways} {'gives' if len(rules) == 1 else 'give'} away {what}"
    if any(rule.missed for rule in rules):
        text += " on most rows"
    return _Leak([rule.column for rule in rules], text, is_sure)


def _in_every_pair_of_classes(
    names: list[str], x: Matrix, is_category: Mask, y: Index
) -> list[GiveAway]:
    """One class of several may well stand apart, as one species does by its size."""
    worst: dict[str, GiveAway] = {}
    columns = np.arange(len(names))
    for pair in combinations(np.unique(y), 2):
        rows = np.isin(y, pair)
        given = [names[j] for j in columns], x[rows][:, columns], is_category[columns]
        found = find_give_aways(*given, y[rows] == pair[1])
        worst = {
            own.column: max(worst.get(own.column, own), own, key=lambda o: o.missed)
            for own in found
        }
        if not len(columns := np.array([j for j in columns if names[j] in worst], dtype=np.int64)):
            break
    return sorted(worst.values(), key=lambda own: own.missed)
