"""How the rows are held out and folded, from the config and the table's key columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, cast

import numpy as np

from regx.config import Config
from regx.data.neighbours import Points
from regx.data.roles import Roles
from regx.data.spellings import in_order
from regx.data.survey import Key, Survey
from regx.engine.arrays import Index, Mask
from regx.engine.rows.splits import RowClasses, Splitter
from regx.engine.sets import connect
from regx.errors import RegxError
from regx.targets.classes import Classes

HOLDOUT_SIZE = 0.2
FEWEST_ROWS_TO_HOLD_OUT = 50
_TRAIN = {"true", "t", "yes", "y", "1", "train", "training"}
_TEST = {"false", "f", "no", "n", "0", "test", "holdout"}

SplitKind = Literal["rows", "copies", "group", "time", "group_and_time", "given"]


@dataclass(frozen=True)
class Validation:
    kind: SplitKind
    splitter: Splitter
    # The column that the splitter's units come from, if any.
    column: str | None
    train: Index
    # Rows that neither train nor test, which only groups and time together leave.
    unused: Index
    nested: bool

    def train_labels(self) -> Index:
        """0 for the training rows, and -1 for all others."""
        return self.splitter.only(self.train)

    def test_labels(self) -> Index:
        """0 for the held-out rows, and -1 for all others."""
        labels = -1 - self.train_labels()
        labels[self.unused] = -1
        return labels


def holdout_size(config: Config, rows: int) -> float:
    """The share of the rows, groups or times to hold out, unless a column marks them."""
    if config.holdout.train_column is not None:
        return 0.0
    if config.holdout.size is not None:
        return config.holdout.size
    return HOLDOUT_SIZE if rows >= FEWEST_ROWS_TO_HOLD_OUT else 0.0


def plan(config: Config, declared: Roles, keys: Mapping[str, Key], survey: Survey) -> Validation:
    """`keys` has the codes of the columns that split the rows."""
    cv, special = config.cv, declared.special
    originals = _with_near_copies(config, survey) if cv.near_copies else survey.originals
    marked = _marked(survey, keys, special["train"]) if "train" in special else None
    groups = times = None
    if "group" in special:
        groups = _groups(survey, special["group"], keys[special["group"]].codes, cv.allow_gaps)
        if originals is not None:
            # Groups that share copies merge.
            groups = connect(int(groups.max()) + 1, groups, groups[originals])[groups]
    if "time" in special:
        codes = keys[special["time"]].codes
        if declared.time_within is not None:
            codes = _divided(codes, keys[declared.time_within].codes)
        times = _times(survey, special["time"], codes, cv.allow_gaps)
        if originals is not None:
            times = _earliest_of_copies(times, originals)

    kind: SplitKind = "rows"
    column = special.get("time", special.get("group", special.get("fold")))
    splitter = Splitter(survey.count, "rows", None, cv.folds, cv.shuffle, cv.seed, cv.repeats)
    if times is not None:
        kind = "time" if groups is None else "group_and_time"
        splitter = replace(splitter, kind="time", units=times, groups=groups)
    elif groups is not None:
        kind, splitter = "group", replace(splitter, kind="group", units=groups)
    elif column is not None:
        folds = keys[column].codes
        # A held-out row needs no fold.
        _refuse_gaps(survey, column, "fold", folds < 0 if marked is None else marked & (folds < 0))
        kind, splitter = "given", replace(splitter, kind="given", units=folds)
    elif originals is not None:
        kind, splitter = "copies", replace(splitter, kind="group", units=originals)

    if (classes := survey.request.reading.classes) and _worth_keeping_even(survey, special):
        codes, names = _class_codes(keys[special["target"]], classes)
        stratify = kind == "rows" or (splitter.kind == "group" and _one_class_each(splitter, codes))
        splitter = replace(splitter, classes=RowClasses(codes, names, stratify))

    size = holdout_size(config, survey.count)
    if marked is None:
        train = splitter.training_rows(size, config.holdout.seed)
    else:
        train = np.flatnonzero(marked)
    if len(train) < 2:
        raise RegxError(f"there {'is 1 row' if len(train) else 'are no rows'} to train on.")
    unused = splitter.unused_rows(train) if marked is None else train[:0]
    small = marked is None and config.holdout.size is None and size == 0
    nested = small if cv.nested is None else cv.nested
    return Validation(kind, splitter, column, train, unused, nested)


def _class_codes(key: Key, classes: Classes) -> tuple[Index, list[str]]:
    """Each row's class, and their names in the sorted order that scikit-learn splits them in."""
    names = in_order(classes.names)
    places = {classes.value_of(name): k for k, name in enumerate(names)}
    of_levels = [places.get(classes.value_of(str(level)), 0) for level in key.values]
    return np.array(of_levels, dtype=np.int8)[key.codes], names


def _worth_keeping_even(survey: Survey, special: Mapping[str, str]) -> bool:
    """A fit needs every class, but it needs no censored row."""
    return "duration" not in special or int(np.count_nonzero(survey.sample()[1].y == 0)) >= 30


def _one_class_each(splitter: Splitter, codes: Index) -> bool:
    """Whether each group is of one class, and each class has groups enough for every split."""
    groups = cast(Index, splitter.units)
    of_group = np.full(int(groups.max()) + 1, -1, codes.dtype)
    of_group[groups] = codes
    sizes = np.bincount(of_group[of_group >= 0])
    # Of several classes, a rare one keeps two groups for training, and so needs no third.
    enough = sizes.min() >= (2 if len(sizes) > 2 else 3)
    return bool(enough and np.array_equal(of_group[groups], codes))


def _groups(survey: Survey, column: str, codes: Index, allow_gaps: bool) -> Index:
    """Each row's group. A row with none is one by itself."""
    if (gaps := codes < 0).any():
        _refuse_gaps(survey, column, "group", gaps & (not allow_gaps))
        codes = np.where(gaps, int(codes.max()) + np.cumsum(gaps), codes)
    return codes


def _divided(times: Index, finer: Index) -> Index:
    """A code for each pair, in order. A row with no finer value comes first in its time."""
    pairs = times.astype(np.int64) * (int(finer.max()) + 2) + finer + 1
    codes = np.full(len(times), -1)
    codes[times >= 0] = np.unique(pairs[times >= 0], return_inverse=True)[1]
    return codes


def _times(survey: Survey, column: str, codes: Index, allow_gaps: bool) -> Index:
    """Each row's time."""
    if (gaps := codes < 0).any():
        _refuse_gaps(survey, column, "time", gaps & (not allow_gaps))
        codes = _filled_times(codes)
    return codes


def _earliest_of_copies(times: Index, originals: Index) -> Index:
    earliest = times.copy()
    np.minimum.at(earliest, originals, times)
    return earliest[originals]


def _with_near_copies(config: Config, survey: Survey) -> Index:
    """For each row, the first one that it is a near-copy of, or itself."""
    if not survey.is_whole:
        raise RegxError(
            f"{config.where('cv.near_copies')}: the table is too long to compare all its rows.",
            "clear it, and name a column that labels the sets with --group.",
        )
    is_number = [column.kind == "number" for column in survey.request.reading.features]
    return Points.of(survey.sample()[1].x[:, is_number]).first_within(config.cv.near_copies or 0.0)


def _filled_times(codes: Index) -> Index:
    """Where the rows follow the time, a gap takes its earlier neighbour's. Otherwise it takes the
    earliest of all, so that the row only ever trains."""
    known = np.flatnonzero(codes >= 0)
    steps = np.diff(codes[known].astype(np.int64))
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if max(rises, falls) <= 3 * min(rises, falls):
        return np.maximum(codes, 0)
    after = np.searchsorted(known, np.arange(len(codes)))
    neighbour = known[np.clip(after - (rises > falls), 0, len(known) - 1)]
    return np.where(codes < 0, codes[neighbour], codes)


def _refuse_gaps(survey: Survey, column: str, role: str, gaps: Mask) -> None:
    if gaps.any():
        way_on = "" if role == "fold" else ", or pass --set cv.allow_gaps=true"
        raise RegxError(
            f'{survey.where(int(gaps.argmax()))}, column "{column}": the {role} is missing.',
            f"the row cannot be placed in a fold: fill the cell or remove the row{way_on}.",
        )


def _marked(survey: Survey, keys: Mapping[str, Key], column: str) -> Mask:
    key = keys[column]
    words = [*(str(value).casefold() for value in key.values), ""]
    unclear = np.array([word not in _TRAIN | _TEST for word in words])[key.codes]
    if unclear.any():
        row = int(np.argmax(unclear))
        text = [*key.values, ""][key.codes[row]]
        raise RegxError(
            f'{survey.where(row)}, column "{column}": "{text}" does not say if the row trains.',
            "use true and false, 1 and 0, or train and test.",
        )
    return np.asarray(np.array([word in _TRAIN for word in words])[key.codes])
