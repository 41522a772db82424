"""Splits that keep each class's share. A seed gives the rows that scikit-learn's do."""

import numpy as np

from regx.engine.arrays import Index


def stratified_training_rows(classes: Index, held: int, random: np.random.RandomState) -> Index:
    """All but `held` rows, in the order of `train_test_split(stratify=classes)`."""
    sizes = np.bincount(classes)
    trained = _apportioned(sizes, len(classes) - held, random)
    # The held-out rows are just those that are left, but apportioning them may draw numbers too.
    _apportioned(sizes - trained, held, random)
    if len(sizes) > 2:
        # With fewer, some fold would have to do without the class.
        trained = np.maximum(trained, np.minimum(sizes, 2))
    parts = []
    for own, amount in enumerate(trained):
        members = np.flatnonzero(classes == own).astype(np.min_scalar_type(-len(classes)))
        random.shuffle(members)
        parts.append(members[:amount])
    train = np.concatenate(parts)
    random.shuffle(train)
    return train


def stratified_folds(classes: Index, folds: int, random: np.random.RandomState | None) -> Index:
    """Each row's fold, as `StratifiedKFold` gives it; shuffled if there is a generator."""
    names, first, sizes = np.unique(classes, return_index=True, return_counts=True)
    labels, dealt = np.empty(len(classes), np.min_scalar_type(-folds)), 0
    for k in np.argsort(first):
        # The classes, one after another, are dealt round the folds like cards.
        turns = np.roll(np.arange(folds), dealt)
        own = np.repeat(
            np.arange(folds, dtype=labels.dtype), (sizes[k] - turns + folds - 1) // folds
        )
        if random is not None:
            random.shuffle(own)
        labels[classes == names[k]], dealt = own, dealt + sizes[k]
    return labels


def _apportioned(sizes: Index, total: int, random: np.random.RandomState) -> Index:
    """Whole numbers in proportion to the sizes, by largest remainders; ties are drawn."""
    exact = sizes / sizes.sum() * total
    shares: Index = np.floor(exact).astype(np.int64)
    remainders = exact - shares
    for remainder in np.unique(remainders)[::-1]:
        if (short := total - int(shares.sum())) == 0:
            break
        tied = np.flatnonzero(remainders == remainder)
        shares[random.choice(tied, min(len(tied), short), replace=False)] += 1
    return shares
