"""Columns that give away a row's class, or whether its count or cost is zero."""

from collections.abc import Iterator

import numpy as np

from regx.data.checks.target.leaks import Leak, stop_unless_allowed
from regx.data.evidence.dates import DateNumber, date_numbers, table_columns
from regx.data.evidence.give_aways import (
    TYPING_ERRORS,
    Features,
    GiveAway,
    find_give_aways,
    find_one_way,
    find_settled_ends,
)
from regx.data.evidence.joined_classes import find_joined
from regx.data.evidence.sample import TableSample
from regx.data.evidence.values import first_rows
from regx.engine.arrays import Index, Vector
from regx.phrases import listing
from regx.result import Finding


def check(sample: TableSample) -> Iterator[Finding]:
    """Stop the run if columns surely give the whole target away, and warn of any lesser leak."""
    outcomes = sample.target.outcomes(sample.raw_y)
    if np.ptp(outcomes.codes) == 0:
        return
    rows = _independent_rows(sample, outcomes.codes)
    dates = date_numbers(sample) | _gaps_in_time(sample)
    columns = {name: sample.values(name) for name in sample.position}
    columns |= {name: date.values for name, date in dates.items()}
    columns |= {name: _where_filled(sample, name) for name in sample.dataset.documents}
    if not columns:
        return
    x = np.column_stack([values[rows] for values in columns.values()])
    features = Features(
        list(columns), x, np.pad(sample.is_category, (0, len(columns) - len(sample.position)))
    )
    for search in (_by_one_column, _by_joined_columns, _by_being_filled, _by_a_score):
        if leak := search(features, outcomes.codes[rows], outcomes.subject):
            leak = leak._replace(columns=table_columns(leak.columns, dates))
            if leak.kind == "exact_fit" and outcomes.are_whole_target:
                which = "any column that is not known before the target is"
                stop_unless_allowed(sample, leak.columns, f"{leak.text}.", which)
            yield leak.finding(sample)
            return


def _gaps_in_time(sample: TableSample) -> dict[str, DateNumber]:
    """Return a column that tells only where the governing date is missing, if it ever is."""
    time = sample.dataset.written_time
    if time is None or not (is_gap := np.isnan(sample.values(time.column))).any():
        return {}
    return {time.column: DateNumber(time.column, np.where(is_gap, np.nan, 1.0))}


def _where_filled(sample: TableSample, name: str) -> Vector:
    """Return a column that tells only where a text is blank."""
    documents = sample.dataset.documents[name]
    sizes = documents.sizes[documents.rows_at(sample.dataset.lines[sample.rows])]
    return np.where(sizes > 0, 1.0, np.nan)


def _independent_rows(sample: TableSample, y: Index) -> Index:
    """Return all the rows or, if a group's class never changes, one row to stand for each group."""
    validation = sample.dataset.validation
    if validation.kind == "group" and validation.splitter.units is not None:
        groups = validation.splitter.units[sample.rows].astype(np.int64)
        rows = first_rows((y.max() + 1) * groups + y)
        if len(rows) == len(np.unique(groups)):
            return rows
    return np.arange(len(y))


def _by_one_column(features: Features, y: Index, subject: str) -> Leak | None:
    rules = find_give_aways(features, y)
    if sure := [rule for rule in rules if rule.missed <= TYPING_ERRORS]:
        return _leak_of(sure, subject)._replace(kind="exact_fit")
    return _leak_of(rules, subject) if rules else None


def _by_joined_columns(features: Features, y: Index, subject: str) -> Leak | None:
    columns = [features.names[j] for j in find_joined(features.x, y)]
    text = f"{listing(columns)} together give away {subject}"
    return Leak(columns, text, "exact_fit") if columns else None


def _by_being_filled(features: Features, y: Index, subject: str) -> Leak | None:
    """Find the columns that only the rows of one class fill."""
    classes = [1]
    if y.max() > 1:
        classes = np.unique(y).tolist()
        subject = f"a class of {subject}"
    rules = {rule.column: rule for k in classes for rule in find_one_way(features, y == k)}
    return _leak_of(list(rules.values()), subject) if rules else None


def _by_a_score(features: Features, y: Index, subject: str) -> Leak | None:
    """Find a number whose low or high values decide a binary class, as a score's cut-offs would."""
    if y.max() > 1:
        return None
    score = max(find_settled_ends(features, y == 1), key=lambda ends: ends.share, default=None)
    if score is None:
        return None
    text = (
        f"{score.column} settles {subject} with no exception where it is "
        f"{' or '.join(score.rules)}, which is {score.share:.0%} of the rows"
    )
    # One end alone is often a real condition, such as an age limit.
    return Leak([score.column], text, severity="serious" if len(score.rules) == 2 else "caution")


def _leak_of(rules: list[GiveAway], subject: str) -> Leak:
    """Describe the rules by which single columns give the target away, as one leak."""
    ways = listing([f"{rule.column} (by {rule.rule})" for rule in rules], 4)
    text = f"{ways} {'gives' if len(rules) == 1 else 'give'} away {subject}"
    if any(rule.missed for rule in rules):
        text += " on most rows"
    return Leak([rule.column for rule in rules], text)
