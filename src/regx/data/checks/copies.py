"""Rows too detailed to be equal by chance. A copy in another fold would give its twin away."""

from collections.abc import Iterator

import numpy as np

from regx.data.evidence.repeats import chance_equal, distinct, equal_pairs
from regx.data.evidence.sample import TableSample
from regx.data.hashing import Hashes, cell_hashes, first_copies
from regx.engine.arrays import Index, Mask
from regx.phrases import count, listing
from regx.result import Finding

# How many times commoner than by chance copies must be: judged by the rows that differ in one
# column, and by taking the columns as independent, which is rougher.
BEYOND_NEAR_MISSES, BEYOND_INDEPENDENCE = 20, 300
# A batch holds many rows, and many copies. A few rows that differ in a label are only alike.
BATCH_ROWS, BATCH_SHARE = 20, 0.05


def check(sample: TableSample) -> Iterator[Finding]:
    dataset, cv = sample.dataset, sample.config.cv
    if cv.group_copies is not None:
        return
    dates = [*dataset.named("date"), *dataset.named("time")]
    names = [*sample.position, *dates, dataset.target.name]
    values = np.column_stack([sample.x, *map(sample.values, dates), sample.target])
    for other in (own for own in (sample.offset, sample.duration) if own is not None):
        # Rows that differ in their exposure or time are no copies. It is no label, so has no name.
        names, values = [*names, ""], np.column_stack([values, other])
    # Of a long table the sample holds both rows of a pair only this often.
    caught = len(values) / dataset.rows.count
    labels = {*sample.labels, *dates}
    is_label = np.array([name in labels for name in names])
    hashes = cell_hashes(values)
    if not _repeats(hashes[:, ~is_label].sum(axis=1)).any():
        return
    sizes = np.array([distinct(column) for column in values.T])
    # A row number or an ID tells no copy apart, but a date of its own does.
    numbered = is_label & (sizes == len(values)) & (np.arange(len(names)) < len(sample.position))
    always = numbered | [name in dataset.declared.batch for name in names]
    batches = is_label & ~always & (sizes <= max(len(values) / BATCH_ROWS, 3))
    best, ignored, whole_rows = 0, always, hashes.sum(axis=1)
    for batch in _batch_columns(hashes, batches, always):
        repeats = _repeats(whole_rows - hashes[:, batch | always].sum(axis=1))
        needed = best + BATCH_SHARE * len(values) * caught * batch.any()
        if repeats.sum() > needed and _beyond_chance(hashes[:, ~(batch | always)], repeats):
            best, ignored = int(repeats.sum()), batch | always
    if not best:
        return
    apart = [name for name, own in zip(names, ignored, strict=True) if own]
    amount = count(best, "row") if caught == 1 else "Many rows"
    message = f"{amount} {'is a copy' if amount == '1 row' else 'are copies'} of earlier ones"
    message += f", apart from {listing(apart)}" if apart else ""
    if cv.fold_column is not None:
        message += ". If a copy lies in another fold than its original, the scores are too good."
        yield Finding("repeated_rows", apart, message)
        return
    yield Finding(
        "repeated_rows",
        apart,
        f"{message}; copies stay on one side of every split.",
        "--set cv.group_copies=false",
        "note",
        {"cv.group_copies": True, "cv.batch_columns": apart},
    )


def _batch_columns(hashes: Hashes, candidates: Mask, ignored: Mask) -> Iterator[Mask]:
    """Sets of columns in which copies might differ: none, each candidate, and several alike."""
    none = np.zeros(len(candidates), dtype=bool)
    yield none
    yield from (np.arange(len(none)) == j for j in np.flatnonzero(candidates))
    # Rows that agree in everything else show which of the candidates differ between them.
    originals = first_copies(hashes[:, ~candidates & ~ignored].sum(axis=1))
    if len(later := np.flatnonzero(originals != np.arange(len(hashes)))):
        differ = candidates & (np.mean(hashes[later] != hashes[originals[later]], axis=0) > 0.25)
        # Such as a load's number and its file's name, which say the same.
        batches = len(np.unique(hashes[:, differ].sum(axis=1)))
        if differ.sum() > 1 and batches == max(len(np.unique(own)) for own in hashes[:, differ].T):
            yield differ


def _repeats(row_hashes: Hashes) -> Mask:
    originals: Index = first_copies(row_hashes)
    return np.asarray(originals != np.arange(len(row_hashes)))


def _beyond_chance(hashes: Hashes, repeats: Mask) -> bool:
    """Chance is judged on the rows that are left without the repeats.

    Where rows are equal by chance, many more differ in just one column: for a column whose values
    agree with chance c, there are (1 - c) / c such near misses for each equal pair.
    """
    different = hashes[~repeats]
    # Counting each row with itself keeps a column of all-different values from giving zero.
    chances = np.array([chance_equal(column) for column in different.T]) + 1 / len(different)
    chances, whole_rows = np.minimum(chances, 1.0), different.sum(axis=1)
    if repeats.sum() < BEYOND_INDEPENDENCE * np.prod(chances) * len(hashes) ** 2 / 2:
        return False
    near_misses = np.array([equal_pairs(whole_rows - column) for column in different.T])
    # A column that is nearly always the same would make too much of a single near miss.
    expected = near_misses * chances / np.maximum(1 - chances, 0.5)
    return bool(repeats.sum() >= BEYOND_NEAR_MISSES * expected.max())
