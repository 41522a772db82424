"""Splits that keep each class's share. A seed gives the rows that scikit-learn's do."""

import numpy as np

from regx.engine.arrays import Index


def stratified_training_rows(classes: Index, held: int, random: np.random.RandomState) -> Index:
    """Return all but `held` rows, in the order of `train_test_split(stratify=classes)`."""
    sizes = np.bincount(classes)
    training_sizes = _apportioned(sizes, len(classes) - held, random)
    # The held-out rows are just those that are left, but apportioning them may draw numbers too.
    _apportioned(sizes - training_sizes, held, random)
    if len(sizes) > 2:
        # With under two rows of a class, some fold would have to do without it.
        training_sizes = np.maximum(training_sizes, np.minimum(sizes, 2))
    parts = []
    for code, size in enumerate(training_sizes):
        members = np.flatnonzero(classes == code).astype(np.min_scalar_type(-len(classes)))
        random.shuffle(members)
        parts.append(members[:size])
    train = np.concatenate(parts)
    random.shuffle(train)
    return train


def stratified_folds(classes: Index, folds: int, random: np.random.RandomState | None) -> Index:
    """Return each row's fold, as `StratifiedKFold` gives it; shuffled if there is a generator."""
    codes, first_rows, sizes = np.unique(classes, return_index=True, return_counts=True)
    labels = np.empty(len(classes), np.min_scalar_type(-folds))
    assigned = 0
    for k in np.argsort(first_rows):
        # The classes, one after another, give a row to each fold in rotation.
        first_turns = np.roll(np.arange(folds), assigned)
        rows_per_fold = (sizes[k] - first_turns + folds - 1) // folds
        class_labels = np.repeat(np.arange(folds, dtype=labels.dtype), rows_per_fold)
        if random is not None:
            random.shuffle(class_labels)
        labels[classes == codes[k]] = class_labels
        assigned += sizes[k]
    return labels


def _apportioned(sizes: Index, total: int, random: np.random.RandomState) -> Index:
    """Share out `total` in proportion to the sizes, by largest remainder; ties go at random."""
    exact = sizes / sizes.sum() * total
    shares: Index = np.floor(exact).astype(np.int64)
    remainders = exact - shares
    for remainder in np.unique(remainders)[::-1]:
        left = total - int(shares.sum())
        if left == 0:
            break
        tied = np.flatnonzero(remainders == remainder)
        shares[random.choice(tied, min(len(tied), left), replace=False)] += 1
    return shares
