"""Duplicate rows, too many to be chance. A copy in another fold would give its twin away."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from regx.data.evidence.repeats import chance_equal, equal_pairs
from regx.data.evidence.sample import TableSample
from regx.data.evidence.values import distinct
from regx.engine.arrays import Mask, Matrix
from regx.phrases import count, listing
from regx.result import Finding
from regx.table.hashing import Hashes, cell_hashes, first_copies

# How many times commoner than by chance copies must be: judged by the rows that differ in one
# column, and by taking the columns as independent, which is rougher.
BEYOND_NEAR_MISSES = 20
BEYOND_INDEPENDENCE = 300
# Copies may differ in a label of the batch that they were loaded in. A batch holds many rows, and
# many copies: a few rows that differ in a label are only alike.
BATCH_ROWS = 20
BATCH_SHARE = 0.05


def check(sample: TableSample) -> Iterator[Finding]:
    """Keep the copies of a row on one side of every split, if the table has any."""
    cv = sample.config.cv
    if cv.group_copies is not None:
        return
    copies, apart_from = _count_copies(sample)
    if not copies:
        return
    if len(sample.rows) < sample.dataset.rows.count:
        message = "Many rows are copies of earlier ones"
    else:
        verb = "is a copy" if copies == 1 else "are copies"
        message = f"{count(copies, 'row')} {verb} of earlier ones"
    if apart_from:
        message += f", apart from {listing(apart_from)}"
    if cv.fold_column is not None:
        message += ". If a copy lies in another fold than its original, the scores are too good."
        yield Finding("repeated_rows", apart_from, message)
        return
    message += "; copies stay on one side of every split."
    undo = "--set cv.group_copies=false"
    treatment = {"cv.group_copies": True, "cv.batch_columns": apart_from}
    yield Finding("repeated_rows", apart_from, message, undo, "note", treatment)


def _compared_columns(sample: TableSample) -> tuple[list[str], Matrix]:
    """Return the names and values of the columns that rows are compared on, the features first."""
    names = [*sample.position, *sample.dates, sample.target.name]
    columns = [sample.x, *map(sample.values, sample.dates), sample.raw_y]
    # Copies never differ in these, so no message needs their names.
    names += [""] * len(sample.circumstances)
    columns += sample.circumstances
    return names, np.column_stack(columns)


def _count_copies(sample: TableSample) -> tuple[int, list[str]]:
    """Count the sample's rows that copy an earlier one, and name the columns they may differ in."""
    names, values = _compared_columns(sample)
    rows = len(values)
    labels = {*sample.labels, *sample.dates}
    is_label = np.array([name in labels for name in names])
    hashes = cell_hashes(values)
    if not _are_repeats(hashes[:, ~is_label].sum(axis=1)).any():
        return 0, []

    sizes = np.array([distinct(column) for column in values.T])
    # Rows that differ only in a row number or an ID are copies; in a date, they are not.
    is_feature = np.arange(len(names)) < len(sample.position)
    numbers_the_rows = is_feature & is_label & (sizes == rows)
    never_compared = numbers_the_rows | [name in sample.dataset.declared.batch for name in names]
    may_be_batch = is_label & ~never_compared & (sizes <= max(rows / BATCH_ROWS, 3))
    # Of a long table, the sample holds a copy's original only this often.
    sampled_share = rows / sample.dataset.rows.count
    copies_in_a_batch = BATCH_SHARE * rows * sampled_share

    most_copies = 0
    apart_from: list[str] = []
    row_hashes = hashes.sum(axis=1)
    for batch in _batch_columns(hashes, may_be_batch, never_compared):
        ignored = batch | never_compared
        repeats = _are_repeats(row_hashes - hashes[:, ignored].sum(axis=1))
        needed = most_copies + (copies_in_a_batch if batch.any() else 0)
        if repeats.sum() > needed and _repeats_beyond_chance(hashes[:, ~ignored], repeats):
            most_copies = int(repeats.sum())
            apart_from = list(compress(names, ignored))
    return most_copies, apart_from


def _batch_columns(hashes: Hashes, candidates: Mask, ignored: Mask) -> Iterator[Mask]:
    """Yield masks of the columns that might label a batch: none, each candidate, then several.

    Several count only if they divide the rows alike, as a load's number and its file's name do.
    """
    yield np.zeros(len(candidates), dtype=bool)
    for j in np.flatnonzero(candidates):
        yield np.arange(len(candidates)) == j
    # Rows that agree in everything else show which of the candidates differ between them.
    originals = first_copies(hashes[:, ~candidates & ~ignored].sum(axis=1))
    later = np.flatnonzero(originals != np.arange(len(hashes)))
    if not len(later):
        return
    differing = candidates & (np.mean(hashes[later] != hashes[originals[later]], axis=0) > 0.25)
    if differing.sum() > 1:
        batches = len(np.unique(hashes[:, differing].sum(axis=1)))
        if batches == max(len(np.unique(column)) for column in hashes[:, differing].T):
            yield differing


def _are_repeats(row_hashes: Hashes) -> Mask:
    """Mark the rows that are equal to an earlier one."""
    return np.asarray(first_copies(row_hashes) != np.arange(len(row_hashes)))


def _repeats_beyond_chance(hashes: Hashes, repeats: Mask) -> bool:
    """Whether the repeats are far more than chance would give, as judged on the other rows.

    Where rows are equal by chance, many more differ in just one column: for a column whose values
    agree with chance c, there are (1 - c) / c such near misses for each equal pair.
    """
    different = hashes[~repeats]
    # Counting each row with itself keeps a column of all-different values from giving zero.
    chances = np.array([chance_equal(column) for column in different.T]) + 1 / len(different)
    chances = np.minimum(chances, 1.0)
    if repeats.sum() < BEYOND_INDEPENDENCE * np.prod(chances) * len(hashes) ** 2 / 2:
        return False
    row_hashes = different.sum(axis=1)
    near_misses = np.array([equal_pairs(row_hashes - column) for column in different.T])
    # A column that is nearly always the same would make too much of a single near miss.
    expected = near_misses * chances / np.maximum(1 - chances, 0.5)
    return bool(repeats.sum() >= BEYOND_NEAR_MISSES * expected.max())
