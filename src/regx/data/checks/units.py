"""A label of something that several rows share, such as a patient or a farm.

A model can recognise such a unit by the columns that describe it, and recall its target. That does
not carry over to new units, so each unit's rows stay on one side of every split.
"""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from regx.data import name_hints
from regx.data.evidence.repeats import constant_within, distinct
from regx.data.evidence.sample import TableSample
from regx.data.validation import holdout_size
from regx.phrases import listing
from regx.result import Finding

# With fewer values than this, a label is more likely a closed list, such as the regions.
FEWEST_UNITS, FEWEST_NAMED_UNITS = 10, 5
SEVERAL_COLUMNS = 2
HEAP_SHARE = 0.3


class _Unit(NamedTuple):
    name: str
    # How many different values it has.
    size: int
    # The columns that never vary within a unit.
    constant: list[str]

    @property
    def named(self) -> bool:
        return name_hints.subject(self.name)


def check(sample: TableSample) -> Iterator[Finding]:
    cv, dataset = sample.config.cv, sample.dataset
    if not cv.detect_group or cv.group is not None or cv.time is not None:
        return
    identifiers = [name for name in dataset.named("id") if name in dataset.survey.keys]
    candidates = [name for name in (*sample.labels, *identifiers) if name not in sample.asked_for]
    found = [unit for name in candidates if (unit := _as_unit(sample, name))]
    if not found or [*sample.position] == [found[0].name]:
        return
    unit = max(found, key=lambda unit: (unit.named, len(unit.constant), -unit.size))
    reason = f"Several rows share one {unit.name}"
    if len(unit.constant) >= SEVERAL_COLUMNS:
        reason = f"{listing(unit.constant, 3)} never vary within one {unit.name}"
    if cv.fold_column is not None:
        message = f"{reason}. If the folds part its rows, the scores are too good for new ones."
        yield Finding("likely_group", [unit.name], message)
        return
    treatment: dict[str, Any] = {"cv.group": unit.name}
    training = int(unit.size * (1 - holdout_size(sample.config, dataset.rows.count)) + 1e-9)
    if cv.folds != "loo" and cv.folds > training >= 2:
        treatment["cv.folds"] = training
    if dataset.columns[unit.name].missing:
        treatment["cv.allow_gaps"] = True
    message = f"{reason}, so the model is tested on a new {unit.name}."
    message += f" {unit.name} itself is not a feature." if unit.name in sample.position else ""
    undo = "--set cv.detect_group=false"
    yield Finding("likely_group", [unit.name], message, undo, "note", treatment)


def _as_unit(sample: TableSample, name: str) -> _Unit | None:
    values, named = sample.values(name), name_hints.subject(name)
    count, column = distinct(values), sample.dataset.columns[name]
    share = column.distinct_share
    if sample.dataset.survey.originals is not None:
        # The column's own share counts copies as repeats.
        share = max(share, count / len(values)) if count < len(values) else 1.0
    if count < (FEWEST_NAMED_UNITS if named else FEWEST_UNITS) or share == 1:
        return None
    if share > (0.9 if named else 0.75):
        # Most labels occur once, so most new rows will have a new one.
        is_label = sample.dataset.roles[name] != "number" or name_hints.row_counter(name)
        constant = constant_within(sample, name) if is_label else []
        return _Unit(name, count, constant) if constant else None
    # A number that is capped, as the days of a follow-up are, has many rows on one value.
    is_heaped = np.unique(values, return_counts=True)[1].max() > HEAP_SHARE * len(values)
    if is_heaped and not named and sample.dataset.roles[name] == "number":
        return None
    if name_hints.cycle(name) or (count < FEWEST_UNITS and _plain_words(column.levels or ())):
        return None
    constant = constant_within(sample, name)
    return _Unit(name, count, constant) if named or len(constant) >= SEVERAL_COLUMNS else None


def _plain_words(levels: Collection[str]) -> bool:
    """`Maths` and `Art` are subjects of another kind than `S01`, `7` or `B`."""
    return any(len(level) > 2 for level in levels) and not any(map(str.isdigit, "".join(levels)))
