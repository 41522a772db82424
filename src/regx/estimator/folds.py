"""The engine's folds, from the splits that a scikit-learn splitter lists."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from regx.data.survey import sample_size
from regx.engine.arrays import Index, Mask
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Block, Rows
from regx.engine.rows.samples import Partition, Sample
from regx.engine.rows.splits import Fold, Labels
from regx.engine.terms.basis import Basis
from regx.errors import RegxError

# The training rows and the validation rows of each fold.
Splits = Sequence[tuple[Index, Index]]


def make_folds(
    block: Block, splits: Splits, basis: Basis, pool: Pool, *, may_repeat: bool
) -> tuple[Sample, list[Fold]]:
    """Return a sample of all the rows, and the folds. A partition needs only one pass.

    A split that lists a row twice gets copies of its rows if it `may_repeat`, or is refused.
    """
    rows = Rows.of(block, pool)
    has_weight = block.weights_or_ones > 0
    labels = _partition_labels(splits, has_weight)
    if labels is not None:
        partition = Partition.gather(rows, basis, labels)
        return partition.sample(), Labels(labels, len(splits)).folds(partition)

    folds = []
    for split in splits:
        # Indexing turns a list or a mask of rows into their numbers.
        numbered = (np.arange(rows.count)[side] for side in split)
        train, test = (side[has_weight[side]] for side in numbered)
        if not (len(train) and len(test)):
            continue
        sides = np.full(rows.count, -1, np.int8)
        sides[train] = 0
        sides[test] = 1
        if np.count_nonzero(sides >= 0) == len(train) + len(test):
            partition = Partition.gather(rows, basis, sides)
            folds.append(Fold(partition.sample(range(1)), partition.sample(range(1, 2))))
        elif may_repeat:
            copies = (Rows.of(block.take(side), pool) for side in (train, test))
            folds.append(Fold(*(Sample.of(side, basis) for side in copies)))
        else:
            raise RegxError(
                "cv lists a row twice in one split, which the additive model does not take.",
                "to repeat rows, pass sample_weight.",
            )
    if not folds:
        raise RegxError("cv gives no split with weighted rows on both sides.")
    return Sample.of(rows, basis, np.where(has_weight, 0, -1)), folds


def groups_kept_together(groups: ArrayLike | None, splits: Splits) -> Index | None:
    """Return each row's group as a number; None if there are none, or some split divides one."""
    if groups is None:
        return None
    codes = np.unique(np.asarray(groups), return_inverse=True)[1].ravel()
    is_divided = any(np.isin(codes[test], codes[train]).any() for train, test in splits)
    return None if is_divided else codes


def rows_to_search(block: Block) -> Index:
    """Return the rows on which terms are sought: all with weight, or a fixed sample of many."""
    rows = np.flatnonzero(block.weights_or_ones > 0)
    size = sample_size(block.x.shape[1] + 1)
    if len(rows) <= size:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, size, replace=False))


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
