"""How the rows are held out and folded, from the config and the table's key columns."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from regx.config import Config
from regx.data.evidence.neighbours import Points
from regx.data.evidence.values import codes_of
from regx.data.roles import Roles
from regx.data.survey import Key, Survey
from regx.engine.arrays import Index, Mask
from regx.engine.inference.influence import Clusters
from regx.engine.rows.splits import RowClasses, Splitter
from regx.engine.sets import connect, first_of_joined
from regx.errors import RegxError
from regx.table.spellings import in_order
from regx.targets.classes import Classes
from regx.targets.target import Target

HOLDOUT_SIZE = 0.2
FEWEST_ROWS_TO_HOLD_OUT = 50
# What a column that marks the training rows may hold.
_TRAIN = {"true", "t", "yes", "y", "1", "train", "training"}
_TEST = {"false", "f", "no", "n", "0", "test", "holdout"}

SplitKind = Literal["rows", "copies", "group", "time", "group_and_time", "given"]


@dataclass(frozen=True)
class Validation:
    """Which rows train, and how those are folded."""

    kind: SplitKind
    splitter: Splitter
    # The column that the splitter's units come from, if any.
    column: str | None
    train: Index
    # Rows that neither train nor test, which only groups and time together leave.
    unused: Index
    nested: bool

    def train_labels(self) -> Index:
        """Label the training rows 0, and all others -1."""
        return self.splitter.only(self.train)

    def clusters(self, rows: Index) -> Clusters:
        """Return the groups and times of some rows, within which errors may go together."""
        splitter = self.splitter
        by_kind = {
            "group": Clusters(groups=splitter.units),
            "time": Clusters(splitter.groups, splitter.units),
        }
        return by_kind.get(splitter.kind, Clusters()).take(rows)

    def test_labels(self) -> Index:
        """Label the held-out rows 0, and all others -1."""
        labels = -1 - self.train_labels()
        labels[self.unused] = -1
        return labels


def holdout_size(config: Config, rows: int) -> float:
    """Return the share of the rows, groups or times to hold out; 0 if a column marks them."""
    if config.holdout.train_column is not None:
        return 0.0
    if config.holdout.size is not None:
        return config.holdout.size
    return HOLDOUT_SIZE if rows >= FEWEST_ROWS_TO_HOLD_OUT else 0.0


def plan_validation(
    config: Config, declared: Roles, target: Target, survey: Survey, alike: Index | None
) -> Validation:
    """Decide how the rows are split. Those with the same number in `alike` count as copies."""
    keys = survey.keys
    special = declared.special
    originals = _first_near_copies(config, survey) if config.cv.near_copies else survey.originals
    if alike is not None:
        originals = alike if originals is None else first_of_joined([originals, alike])
    marked = _marked_to_train(survey, special["train"]) if "train" in special else None
    kind, splitter = _splitter(config, declared, survey, originals)
    column = special.get("time", special.get("group", special.get("fold")))
    if kind == "given":
        # A held-out row needs no fold.
        gaps = keys[special["fold"]].codes < 0
        _refuse_gaps(survey, special["fold"], "fold", gaps if marked is None else gaps & marked)
    if classes := target.classes_to_keep_even(survey.sample().block.y):
        splitter = replace(splitter, classes=_row_classes(splitter, keys[target.name], classes))

    size = holdout_size(config, survey.count)
    if marked is None:
        train = splitter.training_rows(size, config.holdout.seed)
    else:
        train = np.flatnonzero(marked)
    if len(train) < 2:
        raise RegxError(f"there {'is 1 row' if len(train) else 'are no rows'} to train on.")
    unused = splitter.unused_rows(train) if marked is None else train[:0]
    too_few_to_hold_out = marked is None and config.holdout.size is None and size == 0
    nested = too_few_to_hold_out if config.cv.nested is None else config.cv.nested
    return Validation(kind, splitter, column, train, unused, nested)


def _splitter(
    config: Config, declared: Roles, survey: Survey, originals: Index | None
) -> tuple[SplitKind, Splitter]:
    """Return the kind of split, and its splitter. `originals` has the first copy of each row."""
    cv = config.cv
    special = declared.special
    keys = dict(survey.keys)
    if "group" in special and config.data.merge_spellings:
        keys[special["group"]] = survey.respelt_key(special["group"])
    for role in ("group", "time"):
        if role in special and not cv.allow_gaps:
            _refuse_gaps(survey, special[role], role, keys[special[role]].codes < 0)
    by_rows = Splitter(
        survey.count, folds=cv.folds, shuffle=cv.shuffle, seed=cv.seed, repeats=cv.repeats
    )
    groups = _groups(keys[special["group"]].codes, originals) if "group" in special else None
    if "time" in special:
        codes = keys[special["time"]].codes
        if declared.time_within is not None:
            codes = _subdivided(codes, keys[declared.time_within].codes)
        by_time = replace(by_rows, kind="time", units=_times(codes, originals), groups=groups)
        return ("time" if groups is None else "group_and_time"), by_time
    if groups is not None:
        return "group", replace(by_rows, kind="group", units=groups)
    if "fold" in special:
        return "given", replace(by_rows, kind="given", units=keys[special["fold"]].codes)
    if originals is not None:
        return "copies", replace(by_rows, kind="group", units=originals)
    return "rows", by_rows


def _row_classes(splitter: Splitter, key: Key, classes: Classes) -> RowClasses:
    """Give each row its class, numbered in the sorted order that scikit-learn splits them in."""
    names = in_order(classes.names)
    places = {classes.value_of(name): k for k, name in enumerate(names)}
    class_of_level = [places.get(classes.value_of(str(level)), 0) for level in key.values]
    codes = np.array(class_of_level, dtype=np.int8)[key.codes]
    if splitter.units is None:
        stratify = True
    else:
        stratify = splitter.kind == "group" and _one_class_each(splitter.units, codes)
    return RowClasses(codes, names, stratify)


def _one_class_each(groups: Index, codes: Index) -> bool:
    """Whether groups can be stratified: each has one class, and each class has enough groups."""
    class_of_group = np.full(int(groups.max()) + 1, -1, codes.dtype)
    class_of_group[groups] = codes
    sizes = np.bincount(class_of_group[class_of_group >= 0])
    # Of several classes, a rare one keeps two groups for training, and so needs no third.
    enough = sizes.min() >= (2 if len(sizes) > 2 else 3)
    return bool(enough and np.array_equal(class_of_group[groups], codes))


def _groups(codes: Index, originals: Index | None) -> Index:
    """Return each row's group. An unlabelled row is its own group; groups sharing copies merge."""
    gaps = codes < 0
    groups = np.where(gaps, int(codes.max()) + np.cumsum(gaps), codes) if gaps.any() else codes
    if originals is None:
        return groups
    return connect(int(groups.max()) + 1, groups, groups[originals])[groups]


def _subdivided(times: Index, finer: Index) -> Index:
    """Rank the rows by time and then by a finer time, in which a missing value comes first."""
    pairs = times.astype(np.int64) * (int(finer.max()) + 2) + finer + 1
    codes = np.full(len(times), -1)
    codes[times >= 0] = codes_of(pairs[times >= 0])
    return codes


def _times(codes: Index, originals: Index | None) -> Index:
    """Return each row's time code, with gaps filled. Copies all get their earliest time."""
    times = _filled_times(codes) if (codes < 0).any() else codes
    if originals is None:
        return times
    earliest = times.copy()
    np.minimum.at(earliest, originals, times)
    return earliest[originals]


def _filled_times(codes: Index) -> Index:
    """Fill each gap with its earlier neighbour's time, if the rows follow the time.

    Otherwise a gap takes the earliest time of all, so that its row only ever trains.
    """
    known = np.flatnonzero(codes >= 0)
    steps = np.diff(codes[known].astype(np.int64))
    rises = np.count_nonzero(steps > 0)
    falls = np.count_nonzero(steps < 0)
    if max(rises, falls) <= 3 * min(rises, falls):
        return np.maximum(codes, 0)
    next_known = np.searchsorted(known, np.arange(len(codes)))
    earlier = next_known - 1 if rises > falls else next_known
    return np.where(codes < 0, codes[known[np.clip(earlier, 0, len(known) - 1)]], codes)


def _first_near_copies(config: Config, survey: Survey) -> Index:
    """Return, for each row, the first one that it is a near-copy of, or itself."""
    if not survey.is_whole:
        raise RegxError(
            f"{config.where('cv.near_copies')}: the table is too long to compare all its rows.",
            "clear it, and name a column that labels the sets with --group.",
        )
    # Derived columns come after the split, and must not move it.
    reading = survey.request.reading
    is_number = [
        column.kind == "number" and column.name in reading.recipe.sources
        for column in reading.features
    ]
    points = Points.of(survey.sample().block.x[:, is_number])
    return points.first_within(config.cv.near_copies or 0.0)


def _refuse_gaps(survey: Survey, column: str, role: str, gaps: Mask) -> None:
    if gaps.any():
        way_on = "" if role == "fold" else ", or pass --set cv.allow_gaps=true"
        raise RegxError(
            f'{survey.where(int(gaps.argmax()))}, column "{column}": the {role} is missing.',
            f"the row cannot be placed in a fold: fill the cell or remove the row{way_on}.",
        )


def _marked_to_train(survey: Survey, column: str) -> Mask:
    """Return the rows that a column marks for training. Raise if a cell is unclear."""
    key = survey.keys[column]
    # A missing cell's code of -1 picks the last.
    cells = [*map(str, key.values), ""]
    trains = np.array([cell.casefold() in _TRAIN for cell in cells])[key.codes]
    is_clear = trains | np.array([cell.casefold() in _TEST for cell in cells])[key.codes]
    if not is_clear.all():
        row = int(np.argmin(is_clear))
        raise RegxError(
            f'{survey.where(row)}, column "{column}": "{cells[key.codes[row]]}" does not say if '
            "the row trains.",
            "use true and false, 1 and 0, or train and test.",
        )
    return np.asarray(trains)
