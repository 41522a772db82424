"""How the rows are held out and folded, from the config and the table's key columns."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from regx.config import Config
from regx.data.survey import Key, Survey
from regx.engine.arrays import Index, Mask
from regx.engine.splits import Splitter
from regx.errors import RegxError
from regx.phrases import count, yaml_text
from regx.result import Finding

HOLDOUT_SIZE = 0.2
FEWEST_ROWS_TO_HOLD_OUT = 50
_TRAIN = {"true", "t", "yes", "y", "1", "train", "training"}
_TEST = {"false", "f", "no", "n", "0", "test", "holdout"}
_KINDS: dict[str, Literal["group", "time", "given"]] = {
    "group": "group",
    "time": "time",
    "fold": "given",
}


@dataclass(frozen=True)
class Validation:
    splitter: Splitter
    # The column that the splitter's units come from, if any.
    column: str | None
    train: Index
    nested: bool
    findings: list[Finding]


def plan(config: Config, special: dict[str, str], dates: list[str], survey: Survey) -> Validation:
    cv, findings = config.cv, []
    role = next((role for role in _KINDS if role in special), None)
    column = special[role] if role else None
    units = survey.keys[column].codes if column else None
    folds, size, small = cv.folds, config.holdout.size, False
    if size is None and "train" not in special:
        small = survey.count < FEWEST_ROWS_TO_HOLD_OUT
        size = 0.0 if small else HOLDOUT_SIZE
    if cv.detect_time and role != "time" and (ordered := _in_date_order(dates, survey)):
        times = int((int(ordered[1].max()) + 1) * (1 - (size or 0.0)) + 1e-9)
        if role is None and times >= 3:
            role, (column, units) = "time", ordered
            folds = folds if folds == "loo" else min(folds, times - 1)
            findings.append(_detected(config, column))
        else:
            why = f"the folds follow {column}" if column else "it has too few dates to go forward"
            message = (
                f"The rows are in the order of {ordered[0]}, but {why}, so later rows help to "
                "predict earlier ones. For a forecast these scores are too good."
            )
            findings.append(Finding("time_mixed", [ordered[0]], message))
    splitter = Splitter(
        survey.count, _KINDS[role] if role else "rows", units, folds, cv.shuffle, cv.seed,
        cv.repeats,
    )  # fmt: skip
    if "train" in special:
        train = np.flatnonzero(_marked(survey, special["train"]))
    if column is not None and units is not None:
        # A held-out row needs no fold.
        needed = train if role == "fold" and "train" in special else slice(None)
        if np.any(missing := units[needed] < 0):
            row = int(np.arange(survey.count)[needed][missing][0])
            raise RegxError(
                f'{survey.where(row)}, column "{column}": the {role} is missing.',
                "fill the cell or remove the row: it cannot be placed in a fold.",
            )
    if "train" not in special:
        train = splitter.training_rows(size or 0.0, config.holdout.seed)
    elif role in ("group", "time") and units is not None:
        findings += _crossing(role, str(column), special["train"], units, train)
    if len(train) < 2:
        raise RegxError(f"there {'is 1 row' if len(train) else 'are no rows'} to train on.")
    return Validation(splitter, column, train, small if cv.nested is None else cv.nested, findings)


def _in_date_order(dates: list[str], survey: Survey) -> tuple[str, Index] | None:
    """The first date column that the rows follow, oldest or newest first, and each row's time."""
    for name in dates:
        codes, values = survey.keys[name]
        known = codes[codes >= 0]
        if len(values) < 2 or 2 * len(known) < len(codes):
            continue
        # A row without a date lies between its neighbours, so it takes the earlier one's.
        if np.all(known[1:] >= known[:-1]):
            return name, np.maximum(np.maximum.accumulate(codes), 0)
        if np.all(known[1:] <= known[:-1]):
            return name, np.maximum(np.maximum.accumulate(codes[::-1])[::-1], 0)
    return None


def _detected(config: Config, column: str) -> Finding:
    if config.cv.repeats > 1:
        raise RegxError(
            f'the rows are in the order of "{column}", so they are validated forward in time, '
            "and every repeat would have the same folds.",
            "set cv.repeats to 1, or cv.detect_time to false.",
        )
    return Finding(
        "time_order",
        [column],
        f"The rows are in the order of {column}, so each is predicted only from earlier ones. "
        "Turn that off if the order means nothing.",
        "cv: {detect_time: false}",
        "note",
    )


def _marked(survey: Survey, column: str) -> Mask:
    key: Key = survey.keys[column]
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


def _crossing(role: str, column: str, marker: str, units: Index, train: Index) -> list[Finding]:
    held = np.delete(units, train)
    early = held <= units[train].max(initial=-1) if role == "time" else np.isin(held, units[train])
    if not early.any():
        return []
    fault = "are no later than" if role == "time" else "share a group with"
    message = (
        f"Of the rows that {marker} holds out, {count(int(early.sum()), 'row')} {fault} some "
        "training row, so the test score may flatter the model."
    )
    fix = f"data: {{drop: [{yaml_text(marker)}]}}  # and remove holdout.train_column"
    return [Finding("holdout_overlap", [marker, column], message, fix, "serious")]
