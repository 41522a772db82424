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


class Fold(NamedTuple):
    train: Sample
    valid: Sample


@dataclass(frozen=True)
class Labels:
    """Each row's subset, or -1.

    `trained_on` gives the validated subsets, each with the runs of subsets that predict it.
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
        trains = [k for run in self._training_subsets(subset) for k in run]
        return rows[np.isin(self.subsets[rows], trains)]

    def fold_of_subsets(self) -> Index:
        """Each subset's fold. One that is never validated gets that of the next one that is."""
        folds = np.searchsorted(self.validated, np.arange(self.count))
        return np.asarray(np.minimum(folds, len(self.validated) - 1))

    def _training_subsets(self, subset: int) -> tuple[range, ...]:
        if self.trained_on is None:
            return range(subset), range(subset + 1, self.count)
        return self.trained_on[subset]


class RowClasses(NamedTuple):
    """Each row's class, as its place among the `names`."""

    codes: Index
    names: Sequence[str]
    # Whether splits keep each class's share. A group's rows must then be of one class.
    stratify: bool


@dataclass(frozen=True)
class Splitter:
    """`units` numbers each row's group, time or given fold, in sorted order of their values.

    Beside times, `groups` asks for new groups at later times.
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

    def training_rows(self, size: float, seed: int) -> Index:
        """All but the held-out rows, in the order in which scikit-learn would pass them on.

        That is `train_test_split`; for groups `GroupShuffleSplit`; for time, the earliest times.
        """
        rows = _numbers(self.count)
        if size == 0:
            return rows
        whole = self.kind in ("group", "time")
        units, count = self._ranked(rows) if whole else (rows, self.count)
        held = math.ceil(size * count)
        if held >= count:
            raise RegxError(
                f"holding out {size:g} of {count} {self._noun} leaves none to train on.",
                "lower holdout.size.",
            )
        if self.kind == "time":
            early = units < count - held
            if self.groups is not None:
                later = np.unique(self.groups[~early])
                np.random.RandomState(seed).shuffle(later)
                early &= ~np.isin(self.groups, later[: math.ceil(size * len(later))])
            return rows[early]
        random = np.random.RandomState(seed)
        if (strata := self._strata(rows, units if whole else None, count)) is not None:
            kept = stratified_training_rows(strata, held, random).astype(rows.dtype)
        else:
            random.shuffle(order := _numbers(count) if whole else rows)
            kept = order[held:]
        if not whole:
            return kept
        trains = np.zeros(count, dtype=bool)
        trains[kept] = True
        return rows[trains[units]]

    def unused_rows(self, train: Index) -> Index:
        """The rows that neither train nor test: of a known group, or no later than training."""
        if self.groups is None or self.units is None:
            return train[:0]
        unfit = (self.units <= self.units[train].max()) | np.isin(self.groups, self.groups[train])
        unfit[train] = False
        return np.flatnonzero(unfit)

    def labels(self, rows: Index) -> Iterator[Labels]:
        """The folds of the given rows, once for each repeat."""
        random = np.random.RandomState(self.seed)
        units, count = (rows, len(rows)) if self.units is None else self._ranked(rows)
        forward = self.kind == "time"
        subsets = count if self.folds == "loo" or self.kind == "given" else self.folds + forward
        if count < max(subsets, 2):
            raise NotApplicable(
                f"{max(subsets, 2) - forward} folds need at least {max(subsets, 2)} {self._noun} "
                f"to train on, and there {'is' if count == 1 else 'are'} {count}.",
                "lower cv.folds or holdout.size.",
            )
        self._check_classes(rows, 2 if self.folds == "loo" else subsets - forward)
        own_units = None if self.units is None else units
        strata = None if self.folds == "loo" else self._strata(rows, own_units, count)
        for _ in range(self.repeats):
            labels = _unlabelled(self.count, subsets)
            if strata is not None:
                folds = stratified_folds(strata, subsets, random if self.shuffle else None)
                labels[rows] = folds if own_units is None else folds[own_units]
            elif self.units is None:
                order = rows.copy()
                if self.shuffle and self.folds != "loo":
                    random.shuffle(order)
                for subset, members in enumerate(np.array_split(order, subsets)):
                    labels[members] = subset
            else:
                labels[rows] = self._subsets_of_units(units, count, subsets, random)[units]
            if self.groups is not None:
                yield self._new_groups_later(labels, subsets, rows, random)
            elif forward:
                yield Labels(labels, subsets, {k: (range(k),) for k in range(1, subsets)})
            else:
                yield Labels(labels, subsets)

    def count_groups(self, rows: Index) -> int | None:
        groups = self.units if self.kind == "group" else self.groups
        return None if groups is None else int(np.count_nonzero(np.bincount(groups[rows])))

    def within(self, rows: Index) -> "Splitter":
        """The splitter for the inside of a fold, which may have too few units for all the folds."""
        count = len(rows) if self.units is None else self._ranked(rows)[1]
        if self.classes is not None:
            count = min(count, int(np.bincount(self.classes.codes[rows], minlength=2).min()))
        most = max(count - (self.kind == "time"), 2)
        return replace(self, folds="loo" if self.folds == "loo" else min(self.folds, most))

    def buckets(self, rows: Index, seed: int, most: int | None = None) -> Labels:
        """The pieces that resamples are made of: rows or groups, or stretches of time.

        Where there are many, they are dealt at random into 128 buckets, or `most`. Half of the
        buckets is still a random half of the rows, and one pass serves every resample.
        """
        if self.groups is not None:
            return Splitter(self.count, "group", self.groups).buckets(rows, seed, most)
        whole = self.kind in ("group", "time")
        units, count = self._ranked(rows) if whole else (slice(None), len(rows))
        if self.kind == "time":
            subsets = min(count, max(math.isqrt(count), 20), most or 128)
            ends = -(-np.arange(subsets + 1) * count // subsets)
            of_unit = np.repeat(np.arange(subsets, dtype=np.int16), np.diff(ends))
        else:
            subsets = min(count, most) if most else count if count <= 512 else 128
            of_unit = np.resize(np.arange(subsets, dtype=np.int16), count)
            np.random.default_rng(seed).shuffle(of_unit)
        labels = _unlabelled(self.count, subsets)
        labels[rows] = of_unit[units]
        return Labels(labels, subsets)

    def shuffle_values(
        self, values: NDArray[Any], rows: Index, random: np.random.Generator
    ) -> None:
        """Part the given rows' values from their rows, in place.

        Groups move whole and time is only rotated, since noise that neighbours share is taken for
        signal more often than noise that they do not.
        """
        if self.units is None or self.kind == "given":
            random.shuffle(own := values[rows])
            values[rows] = own
            return
        order = rows[np.argsort(self.units[rows], kind="stable")]
        if self.kind == "time":
            values[order] = np.roll(values[order], int(len(rows) * random.uniform(0.1, 0.9)))
        else:
            places, count = self._ranked(rows)
            places = random.permutation(count).astype(places.dtype)[places]
            places = rows[np.argsort(places, kind="stable")]
            values[order] = values[places]

    def take(self, rows: Index) -> "Splitter":
        """For a table of just these rows."""
        units, groups = (None if own is None else own[rows] for own in (self.units, self.groups))
        classes = self.classes and self.classes._replace(codes=self.classes.codes[rows])
        return replace(self, count=len(rows), units=units, groups=groups, classes=classes)

    def only(self, rows: Index) -> Index:
        """Labels that put the given rows in one subset."""
        labels = _unlabelled(self.count, 1)
        labels[rows] = 0
        return labels

    @property
    def _noun(self) -> str:
        return {"rows": "rows", "group": "groups", "time": "times", "given": "folds"}[self.kind]

    def _strata(self, rows: Index, units: Index | None, count: int) -> Index | None:
        """The class of each of the rows, or of each of their units, if splits are stratified."""
        if self.classes is None or not self.classes.stratify:
            return None
        if units is None:
            return self.classes.codes[rows]
        strata = np.zeros(count, self.classes.codes.dtype)
        strata[units] = self.classes.codes[rows]
        return strata

    def _check_classes(self, rows: Index, folds: int) -> None:
        if self.classes is None:
            return
        codes, names, _ = self.classes
        sizes = np.bincount(codes[rows], minlength=len(names))
        # Of several classes, a rare one need only be in every fold's training rows.
        needed = 2 if len(names) > 2 and self.kind != "time" else folds
        if (fewest := int(sizes.min())) < needed:
            totals = np.bincount(codes, minlength=len(names))
            rarest = int(np.lexsort((totals, sizes))[0])
            total = int(totals[rarest])
            amount = f"{total} row{'s' * (total != 1)}"
            amount += f", {fewest} of them to train on" if fewest < total else ""
            raise NotApplicable(
                f'the class "{names[rarest]}" has {amount}: too few for {folds} folds.',
                f"pass --folds {fewest}, or " * (fewest > 1)
                + "join it to another class, or remove its rows."
                + " Rows are split by time, so only earlier ones train." * (self.kind == "time"),
            )

    def _ranked(self, rows: Index) -> tuple[Index, int]:
        """The rows' units, renumbered without gaps, and how many there are."""
        assert self.units is not None
        units = self.units[rows]
        present = np.zeros(int(self.units.max()) + 1, dtype=bool)
        present[units] = True
        ranks = np.cumsum(present, dtype=units.dtype)
        ranks -= 1
        return ranks[units], int(np.count_nonzero(present))

    def _new_groups_later(
        self, stretches: Index, count: int, rows: Index, random: np.random.RandomState
    ) -> Labels:
        """Deal the groups into sets. Each stretch of time validates one set, in turn, on the
        other sets' earlier rows."""
        assert self.groups is not None
        groups, group = np.unique(self.groups[rows], return_inverse=True)
        sets = min(len(groups), max(count - 1, 2), GROUP_SETS)
        set_of_row = (random.permutation(len(groups)) % sets)[group]
        pairs, subset = np.unique(
            stretches[rows] * np.int64(sets) + set_of_row, return_inverse=True
        )
        (stretch, own_set), trained_on = np.divmod(pairs, sets), {}
        for k in np.flatnonzero(own_set == stretch % sets).tolist():
            earlier = np.flatnonzero((stretch < stretch[k]) & (own_set != own_set[k])).tolist()
            if earlier:
                trained_on[k] = tuple(range(j, j + 1) for j in earlier)
        if not trained_on:
            raise NotApplicable(
                "no fold has both new groups at a later time, and earlier rows to train on.",
                "validate by cv.group or by cv.time alone.",
            )
        labels = _unlabelled(self.count, len(pairs))
        labels[rows] = subset
        return Labels(labels, len(pairs), trained_on)

    def _subsets_of_units(
        self, units: Index, count: int, subsets: int, random: np.random.RandomState
    ) -> Index:
        if self.kind == "given" or self.folds == "loo":
            return _numbers(count)
        of_unit = _unlabelled(count, subsets)
        if self.kind == "time":
            # TimeSeriesSplit: the remainder joins the first stretch, which is never validated.
            of_unit[: count % subsets] = 0
            of_unit[count % subsets :].reshape(subsets, -1)[:] = np.arange(subsets)[:, None]
        elif self.shuffle:
            for subset, members in enumerate(np.array_split(random.permutation(count), subsets)):
                of_unit[members] = subset
        else:
            # GroupKFold: the largest group left goes to the lightest fold.
            sizes, loads = np.bincount(units), np.zeros(subsets)
            for unit in np.argsort(sizes, kind="stable")[::-1]:
                of_unit[unit] = np.argmin(loads)
                loads[of_unit[unit]] += sizes[unit]
        return of_unit


def _numbers(count: int) -> Index:
    return np.arange(count, dtype=np.int32 if count < 2**31 else np.int64)


def _unlabelled(count: int, subsets: int) -> Index:
    return np.full(count, -1, dtype=np.min_scalar_type(-subsets - 1))
