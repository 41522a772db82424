"""The engine's folds, from the splits that a scikit-learn splitter lists."""

from collections.abc import Sequence

import numpy as np

from regx.engine.arrays import Index, Mask
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Block, Rows
from regx.engine.rows.samples import Partition, Sample
from regx.engine.rows.splits import Fold, Labels
from regx.engine.terms.basis import Basis
from regx.errors import RegxError

# The training rows and the validation rows of each fold.
Splits = Sequence[tuple[Index, Index]]


def make_folds(block: Block, splits: Splits, basis: Basis, pool: Pool) -> tuple[Sample, list[Fold]]:
    """Return a sample of all the rows, and the folds. A partition needs only one pass."""
    has_weight = block.weights_or_ones > 0
    labels = _partition_labels(splits, has_weight)
    if labels is not None:
        partition = Partition.gather(Rows.of(block, pool), basis, labels)
        return partition.sample(), Labels(labels, len(splits)).folds(partition)

    every_row = np.arange(len(block.y))

    def sample(rows: Index) -> Sample:
        # Indexing turns a list or a mask of rows into their numbers.
        numbers = every_row[rows]
        return Sample.of(Rows.of(block.take(numbers[has_weight[numbers]]), pool), basis)

    folds = [
        Fold(sample(train), sample(test))
        for train, test in splits
        if has_weight[train].any() and has_weight[test].any()
    ]
    if not folds:
        raise RegxError("cv gives no split with weighted rows on both sides.")
    return sample(every_row), folds


def _partition_labels(splits: Splits, has_weight: Mask) -> Index | None:
    """Return each row's fold, or -1 if it has no weight; or None if the splits are no partition.

    In a partition each row is validated once, and trains in every other fold.
    """
    rows = len(has_weight)
    labels = np.full(rows, -1, dtype=np.min_scalar_type(-len(splits) - 1))
    for fold, (train, test) in enumerate(splits):
        listed = np.zeros(rows, dtype=bool)
        listed[train] = True
        listed[test] = True
        lists_each_row_once = len(train) + len(test) == rows and listed.all()
        if not (lists_each_row_once and np.all(labels[test] < 0) and has_weight[test].any()):
            return None
        labels[test] = fold
    if len(splits) < 2 or labels.min() < 0:
        return None
    labels[~has_weight] = -1
    return labels
