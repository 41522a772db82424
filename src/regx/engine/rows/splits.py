"""Which rows are held out, and which fold each of the others is in.

A seed gives the rows that scikit-learn's splitters give. Those list every fold's rows as 64-bit
numbers and take a second to import; here a split is one small label for each row.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regx.engine.arrays import Index
from regx.engine.rows.samples import Partition, Sample
from regx.engine.rows.strata import stratified_folds, stratified_training_rows
from regx.errors import NotApplicable, RegxError

# Under groups and time together, a fold validates one group in this many.
GROUP_SETS = 5
# Up to MOST_SINGLE_UNITS rows or groups are resampled one by one; more go into BUCKETS buckets.
# Time is cut into at least FEWEST_STRETCHES stretches, if it has that many values.
MOST_SINGLE_UNITS = 512
BUCKETS = 128
FEWEST_STRETCHES = 20


class Fold(NamedTuple):
    train: Sample
    valid: Sample


@dataclass(frozen=True)
class Labels:
    """A split of the rows into `count` subsets. `subsets` has each row's, or -1 if it is in none.

    `trained_on` gives the validated subsets, each with the ranges of subsets that predict it.
    Without it, every subset is predicted from all the others.
    """

    subsets: Index
    count: int
    trained_on: Mapping[int, tuple[range, ...]] | None = None

    @property
    def validated(self) -> Sequence[int]:
        return range(self.count) if self.trained_on is None else list(self.trained_on)

    def folds(self, partition: Partition) -> list[Fold]:
        return [
            Fold(partition.sample(*self._training_subsets(k)), partition.sample(range(k, k + 1)))
            for k in self.validated
        ]

    def training_rows(self, rows: Index, subset: int) -> Index:
        """Return those of the rows that train the fit which this subset validates."""
        training_subsets = [k for run in self._training_subsets(subset) for k in run]
        return rows[np.isin(self.subsets[rows], training_subsets)]

    def fold_of_subsets(self) -> Index:
        """Return each subset's fold. A subset that only trains joins the next fold, or the last."""
        folds = np.searchsorted(self.validated, np.arange(self.count))
        return np.asarray(np.minimum(folds, len(self.validated) - 1))

    def _training_subsets(self, subset: int) -> tuple[range, ...]:
        if self.trained_on is None:
            return range(subset), range(subset + 1, self.count)
        return self.trained_on[subset]


class RowClasses(NamedTuple):
    """Each row's class, as an index into `names`."""

    codes: Index
    names: Sequence[str]
    # Whether splits keep each class's share. A group's rows must then be of one class.
    stratify: bool


@dataclass(frozen=True)
class Splitter:
    """Splits the `count` rows of a table, keeping together the rows of each unit.

    `units` numbers each row's group, time or given fold, in sorted order of their values. Without
    it, each row is a unit. Beside times, `groups` asks for new groups at later times.
    """

    count: int
    kind: Literal["rows", "group", "time", "given"] = "rows"
    units: Index | None = None
    folds: int | Literal["loo"] = 5
    shuffle: bool = True
    seed: int = 7
    repeats: int = 1
    groups: Index | None = None
    classes: RowClasses | None = None

    @property
    def kept_together(self) -> Index | None:
        """Each row's group, if rows come in groups that no split parts."""
        return self.units if self.kind == "group" else self.groups

    def training_rows(self, size: float, seed: int) -> Index:
        """Return all but a held-out share of the rows, in the order that scikit-learn gives them.

        That is `train_test_split`; for groups `GroupShuffleSplit`; for time, the earliest times.
        """
        rows = _compact_range(self.count)
        if size == 0:
            return rows
        units, count = self._ranked_units(rows) if self._has_dependent_rows else (None, self.count)
        held = math.ceil(size * count)
        if held >= count:
            raise RegxError(
                f"holding out {size:g} of {count} {self._noun} leaves none to train on.",
                "lower holdout.size.",
            )
        random = np.random.RandomState(seed)
        if units is not None and self.kind == "time":
            is_early = units < count - held
            if self.groups is not None:
                later_groups = np.unique(self.groups[~is_early])
                random.shuffle(later_groups)
                held_groups = later_groups[: math.ceil(size * len(later_groups))]
                is_early &= ~np.isin(self.groups, held_groups)
            return rows[is_early]
        strata = self._strata(rows, units, count)
        if strata is not None:
            kept = stratified_training_rows(strata, held, random).astype(rows.dtype)
        else:
            order = rows if units is None else _compact_range(count)
            random.shuffle(order)
            kept = order[held:]
        if units is None:
            return kept
        is_kept = np.zeros(count, dtype=bool)
        is_kept[kept] = True
        return rows[is_kept[units]]

    def unused_rows(self, train: Index) -> Index:
        """Return the held-out rows that cannot test, being in a training group or period."""
        if self.groups is None or self.units is None:
            return train[:0]
        is_unused = self.units <= self.units[train].max()
        is_unused |= np.isin(self.groups, self.groups[train])
        is_unused[train] = False
        return np.flatnonzero(is_unused)

    def labels(self, rows: Index) -> Iterator[Labels]:
        """Yield the folds of the given rows, once for each repeat."""
        random = np.random.RandomState(self.seed)
        units, count = (None, len(rows)) if self.units is None else self._ranked_units(rows)
        if self.folds == "loo" or self.kind == "given":
            subsets = count
        else:
            subsets = self.folds + self._unvalidated
        self._check_units(count, max(subsets, 2))
        self._check_classes(rows, 2 if self.folds == "loo" else subsets - self._unvalidated)
        strata = None if self.folds == "loo" else self._strata(rows, units, count)
        for _ in range(self.repeats):
            labels = _unlabelled(self.count, subsets)
            if strata is not None:
                folds = stratified_folds(strata, subsets, random if self.shuffle else None)
                labels[rows] = folds if units is None else folds[units]
            elif units is not None:
                labels[rows] = self._subsets_of_units(units, count, subsets, random)[units]
            else:
                order = rows.copy()
                if self.shuffle and self.folds != "loo":
                    random.shuffle(order)
                _label_in_order(labels, order, subsets)
            if self.groups is not None:
                yield _new_groups_at_later_times(labels, subsets, self.groups, rows, random)
            elif self.kind == "time":
                yield Labels(labels, subsets, {k: (range(k),) for k in range(1, subsets)})
            else:
                yield Labels(labels, subsets)

    def count_groups(self, rows: Index) -> int | None:
        """Return the number of groups among the rows, or None if the split has no groups."""
        groups = self.units if self.kind == "group" else self.groups
        return None if groups is None else int(np.count_nonzero(np.bincount(groups[rows])))

    def within(self, rows: Index) -> "Splitter":
        """Return the splitter for the inside of a fold, with fewer folds if its rows need that."""
        if self.folds == "loo":
            return self
        count = len(rows) if self.units is None else self._ranked_units(rows)[1]
        if self.classes is not None:
            count = min(count, int(np.bincount(self.classes.codes[rows], minlength=2).min()))
        most_folds = max(count - self._unvalidated, 2)
        return replace(self, folds=min(self.folds, most_folds))

    def buckets(self, rows: Index, seed: int, most: int | None = None) -> Labels:
        """Divide the rows into buckets for resampling, keeping groups and stretches of time whole.

        Many rows or groups are shared at random among BUCKETS buckets, or `most`. Half of the
        buckets is still a random half of the rows, and one pass serves every resample.
        """
        if self.groups is not None:
            return Splitter(self.count, "group", self.groups).buckets(rows, seed, most)
        units, count = self._ranked_units(rows) if self._has_dependent_rows else (None, len(rows))
        if self.kind == "time":
            buckets = min(count, max(math.isqrt(count), FEWEST_STRETCHES), most or BUCKETS)
            edges = (np.arange(buckets + 1) * count + buckets - 1) // buckets
            bucket_of_unit = np.repeat(np.arange(buckets, dtype=np.int16), np.diff(edges))
        else:
            usual = count if count <= MOST_SINGLE_UNITS else BUCKETS
            buckets = min(count, most or usual)
            bucket_of_unit = np.resize(np.arange(buckets, dtype=np.int16), count)
            np.random.default_rng(seed).shuffle(bucket_of_unit)
        labels = _unlabelled(self.count, buckets)
        labels[rows] = bucket_of_unit if units is None else bucket_of_unit[units]
        return Labels(labels, buckets)

    def shuffle_values(
        self, values: NDArray[Any], rows: Index, random: np.random.Generator
    ) -> None:
        """Shuffle the values of the given rows in place, to make a target of pure noise.

        Groups move whole and time is only rotated. That keeps the correlation between neighbouring
        rows, which makes noise more likely to be taken for signal.
        """
        if self.units is None or self.kind == "given":
            shuffled = values[rows]
            random.shuffle(shuffled)
            values[rows] = shuffled
            return
        by_unit = rows[np.argsort(self.units[rows], kind="stable")]
        if self.kind == "time":
            shift = int(len(rows) * random.uniform(0.1, 0.9))
            values[by_unit] = np.roll(values[by_unit], shift)
        else:
            units, count = self._ranked_units(rows)
            units = random.permutation(count).astype(units.dtype)[units]
            values[by_unit] = values[rows[np.argsort(units, kind="stable")]]

    def take(self, rows: Index) -> "Splitter":
        """Return the splitter for a table of just these rows."""
        classes = self.classes
        return replace(
            self,
            count=len(rows),
            units=None if self.units is None else self.units[rows],
            groups=None if self.groups is None else self.groups[rows],
            classes=None if classes is None else classes._replace(codes=classes.codes[rows]),
        )

    def only(self, rows: Index) -> Index:
        """Return labels that are 0 for the given rows, and -1 for the rest."""
        labels = _unlabelled(self.count, 1)
        labels[rows] = 0
        return labels

    @property
    def _noun(self) -> str:
        return {"rows": "rows", "group": "groups", "time": "times", "given": "folds"}[self.kind]

    @property
    def _has_dependent_rows(self) -> bool:
        """Whether the holdout and resamples must keep units whole: true of groups and times."""
        return self.kind in ("group", "time")

    @property
    def _unvalidated(self) -> int:
        """The number of subsets that only train: the first stretch of time has no past."""
        return 1 if self.kind == "time" else 0

    def _ranked_units(self, rows: Index) -> tuple[Index, int]:
        """Return the rows' units, renumbered consecutively from 0, and how many there are."""
        assert self.units is not None
        units = self.units[rows]
        is_present = np.zeros(int(self.units.max()) + 1, dtype=bool)
        is_present[units] = True
        ranks = np.cumsum(is_present, dtype=units.dtype)
        ranks -= 1
        return ranks[units], int(np.count_nonzero(is_present))

    def _strata(self, rows: Index, units: Index | None, count: int) -> Index | None:
        """Return the class of each row, or of each of `count` units, if splits are stratified."""
        if self.classes is None or not self.classes.stratify:
            return None
        if units is None:
            return self.classes.codes[rows]
        strata = np.zeros(count, self.classes.codes.dtype)
        strata[units] = self.classes.codes[rows]
        return strata

    def _check_units(self, count: int, needed: int) -> None:
        if count < needed:
            raise NotApplicable(
                f"{needed - self._unvalidated} folds need at least {needed} {self._noun} "
                f"to train on, and there {'is' if count == 1 else 'are'} {count}.",
                "lower cv.folds or holdout.size.",
            )

    def _check_classes(self, rows: Index, folds: int) -> None:
        """Refuse to split these rows if some class has too few of them for so many folds."""
        if self.classes is None:
            return
        codes = self.classes.codes
        names = self.classes.names
        sizes = np.bincount(codes[rows], minlength=len(names))
        fewest = int(sizes.min())
        # Of several classes, a rare one need only be in every fold's training rows.
        needed = 2 if len(names) > 2 and self.kind != "time" else folds
        if fewest >= needed:
            return
        totals = np.bincount(codes, minlength=len(names))
        rarest = int(np.lexsort((totals, sizes))[0])
        amount = "1 row" if totals[rarest] == 1 else f"{totals[rarest]} rows"
        if fewest < totals[rarest]:
            amount += f", {fewest} of them to train on"
        hint = "join it to another class, or remove its rows."
        if fewest > 1:
            hint = f"pass --folds {fewest}, or {hint}"
        if self.kind == "time":
            hint += " Rows are split by time, so only earlier ones train."
        raise NotApplicable(
            f'the class "{names[rarest]}" has {amount}: too few for {folds} folds.', hint
        )

    def _subsets_of_units(
        self, units: Index, count: int, subsets: int, random: np.random.RandomState
    ) -> Index:
        """Return the subset of each of `count` units, given the unit of each row."""
        if self.kind == "given" or self.folds == "loo":
            return _compact_range(count)
        labels = _unlabelled(count, subsets)
        if self.kind == "time":
            # TimeSeriesSplit: the remainder joins the first stretch, which is never validated.
            remainder = count % subsets
            labels[:remainder] = 0
            labels[remainder:].reshape(subsets, -1)[:] = np.arange(subsets)[:, None]
        elif self.shuffle:
            _label_in_order(labels, random.permutation(count), subsets)
        else:
            # GroupKFold: the largest group left goes to the lightest fold.
            sizes = np.bincount(units)
            loads = np.zeros(subsets)
            for unit in np.argsort(sizes, kind="stable")[::-1]:
                labels[unit] = np.argmin(loads)
                loads[labels[unit]] += sizes[unit]
        return labels


def _new_groups_at_later_times(
    stretches: Index, stretch_count: int, groups: Index, rows: Index, random: np.random.RandomState
) -> Labels:
    """Return folds whose validation rows are both later than training, and of other groups.

    The groups are split into random sets, and a subset is one set's rows in one stretch of time.
    Each stretch validates one set, in turn, on the other sets' earlier rows.
    """
    names, group_of_row = np.unique(groups[rows], return_inverse=True)
    sets = min(len(names), max(stretch_count - 1, 2), GROUP_SETS)
    set_of_row = (random.permutation(len(names)) % sets)[group_of_row]
    cells, subset_of_row = np.unique(
        stretches[rows] * np.int64(sets) + set_of_row, return_inverse=True
    )
    stretch, group_set = np.divmod(cells, sets)
    trained_on = {}
    for k in np.flatnonzero(group_set == stretch % sets).tolist():
        earlier = np.flatnonzero((stretch < stretch[k]) & (group_set != group_set[k])).tolist()
        if earlier:
            trained_on[k] = tuple(range(j, j + 1) for j in earlier)
    if not trained_on:
        raise NotApplicable(
            "no fold has both new groups at a later time, and earlier rows to train on.",
            "validate by cv.group or by cv.time alone.",
        )
    labels = _unlabelled(len(stretches), len(cells))
    labels[rows] = subset_of_row
    return Labels(labels, len(cells), trained_on)


def _label_in_order(labels: Index, order: Index, subsets: int) -> None:
    """Cut `order` into nearly equal parts, and label the positions in each with its number."""
    for subset, members in enumerate(np.array_split(order, subsets)):
        labels[members] = subset


def _compact_range(count: int) -> Index:
    """Return 0 to count - 1, in four bytes each if they fit."""
    return np.arange(count, dtype=np.int32 if count < 2**31 else np.int64)


def _unlabelled(count: int, subsets: int) -> Index:
    """Return `count` labels of -1, in the smallest type that can number so many subsets."""
    return np.full(count, -1, dtype=np.min_scalar_type(-subsets - 1))
