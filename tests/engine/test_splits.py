"""A seed gives the rows that scikit-learn's splitters give."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import model_selection as sk

from regx.engine.rows.splits import RowClasses, Splitter
from regx.errors import RegxError

ROWS = np.arange(203)
GROUPS = np.unique(np.random.default_rng(0).integers(0, 31, 203), return_inverse=True)[1]


def assert_same_folds(splitter, rows, theirs):
    ours = [(labels, k) for labels in splitter.labels(rows) for k in labels.validated]
    for (labels, k), (train, test) in zip(ours, theirs, strict=True):
        assert_array_equal(np.flatnonzero(labels.subsets == k), np.sort(rows[test]))
        assert_array_equal(labels.training_rows(rows, k), rows[train])


@pytest.mark.parametrize("size", [0.2, 0.3, 0.05])
def test_the_holdout_is_train_test_splits_in_its_order(size):
    theirs = sk.train_test_split(ROWS, test_size=size, random_state=42)[0]
    assert_array_equal(Splitter(203).training_rows(size, 42), theirs)


@pytest.mark.parametrize(
    ("settings", "theirs"),
    [
        ({}, sk.KFold(5, shuffle=True, random_state=7)),
        ({"folds": 7, "shuffle": False}, sk.KFold(7)),
        ({"repeats": 3}, sk.RepeatedKFold(n_splits=5, n_repeats=3, random_state=7)),
        ({"folds": "loo"}, sk.LeaveOneOut()),
    ],
)
def test_folds_of_rows(settings, theirs):
    splitter = Splitter(203, **settings)
    rows = splitter.training_rows(0.2, 42)
    assert_same_folds(splitter, rows, theirs.split(rows))


@pytest.mark.parametrize("shuffle", [True, False])
def test_groups_stay_whole_in_the_holdout_and_the_folds(shuffle):
    splitter = Splitter(203, "group", GROUPS, shuffle=shuffle)
    rows = splitter.training_rows(0.2, 42)
    holdout = sk.GroupShuffleSplit(test_size=0.2, random_state=42)
    assert_array_equal(rows, next(holdout.split(ROWS, groups=GROUPS))[0])
    theirs = sk.GroupKFold(5, shuffle=shuffle, random_state=7 if shuffle else None)
    assert_same_folds(splitter, rows, theirs.split(rows, groups=GROUPS[rows]))


def test_time_goes_forward():
    splitter = Splitter(203, "time", ROWS)
    rows = splitter.training_rows(0.2, 42)
    assert_array_equal(rows, sk.train_test_split(ROWS, test_size=0.2, shuffle=False)[0])
    assert_same_folds(splitter, rows, sk.TimeSeriesSplit(5).split(rows))


@pytest.mark.parametrize("kind", ["group", "time"])
def test_no_split_or_resample_parts_a_group_or_a_time(kind):
    splitter = Splitter(203, kind, GROUPS)
    rows = splitter.training_rows(0.2, 1)
    for labels in (next(splitter.labels(rows)), splitter.buckets(rows, 0)):
        assert all(len(set(labels.subsets[unit == GROUPS])) == 1 for unit in set(GROUPS))
        if kind == "time":
            assert np.all(np.diff(labels.subsets[rows][np.argsort(GROUPS[rows])]) >= 0)


@pytest.mark.parametrize("kind", ["rows", "group", "time"])
def test_shuffling_moves_the_training_values_and_no_others(kind):
    splitter, values = Splitter(203, kind, None if kind == "rows" else GROUPS), ROWS.copy()
    rows = splitter.training_rows(0.2, 1)
    splitter.shuffle_values(values, rows, np.random.default_rng(0))
    assert sorted(values[rows]) == sorted(rows)
    assert np.mean(values[rows] == rows) < 0.2
    assert_array_equal(np.delete(values, rows), np.delete(ROWS, rows))


def test_more_folds_than_rows_is_refused():
    with pytest.raises(RegxError, match="5 folds need at least 5 rows"):
        next(Splitter(3).labels(np.arange(3)))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("settings", "theirs"),
    [
        ({}, sk.StratifiedKFold(5, shuffle=True, random_state=7)),
        ({"folds": 7, "shuffle": False}, sk.StratifiedKFold(7)),
        ({"repeats": 3}, sk.RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=7)),
    ],
)
def test_classes_are_stratified_in_the_holdout_and_the_folds(settings, theirs, seed):
    # Two equal classes tie for the odd row.
    codes = np.arange(202) % 2 if seed == 0 else np.random.default_rng(seed).random(202) < seed / 8
    splitter = Splitter(
        202, classes=RowClasses(codes.astype(np.int8), "ab", stratify=True), **settings
    )
    rows = splitter.training_rows(0.2, 42)
    expected = sk.train_test_split(ROWS[:202], test_size=0.2, random_state=42, stratify=codes)[0]
    assert_array_equal(rows, expected)
    assert_same_folds(splitter, rows, theirs.split(rows, codes[rows]))
