"""A label of something that several rows share, such as a patient or a farm.

A model can recognise such a unit by the columns that describe it, and recall its target. That does
not carry over to new units, so each unit's rows stay on one side of every split. For further rows
of the table's own units, an automatic run makes a second fit, with the label as a feature.
"""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from regx.data.evidence.repeats import constant_within
from regx.data.evidence.sample import TableSample
from regx.data.evidence.values import distinct, value_counts
from regx.phrases import listing
from regx.result import Finding
from regx.table import name_hints

# With fewer values than this, a label is more likely a closed list, such as the regions.
FEWEST_UNITS = 10
FEWEST_NAMED_UNITS = 5
# A label that is not named like a unit needs this many columns that describe it.
FEWEST_CONSTANT = 2
HEAP_SHARE = 0.3


class _Unit(NamedTuple):
    name: str
    value_count: int
    # The columns that never vary within a unit.
    constant: list[str]

    def likeliness(self) -> tuple[bool, int, int]:
        """Rank candidates: a subject's name first, then more constant columns, fewer values."""
        return name_hints.subject(self.name), len(self.constant), -self.value_count


def check(sample: TableSample) -> Iterator[Finding]:
    """Split the rows by the likeliest unit, unless the config has a group or a time."""
    cv = sample.config.cv
    dataset = sample.dataset
    if not cv.detect_group or cv.group is not None or cv.time is not None:
        return
    identifiers = [name for name in dataset.named("id") if name in dataset.survey.keys]
    candidates = [name for name in (*sample.labels, *identifiers) if name not in sample.asked_for]
    units = [unit for name in candidates if (unit := _as_unit(sample, name))]
    # The only feature must stay one.
    if not units or list(sample.position) == [units[0].name]:
        return
    unit = max(units, key=_Unit.likeliness)
    reason = f"Several rows share one {unit.name}"
    if len(unit.constant) >= FEWEST_CONSTANT:
        reason = f"{listing(unit.constant, 3)} never vary within one {unit.name}"
    if cv.fold_column is not None:
        message = f"{reason}. If the folds part its rows, the scores are too good for new ones."
        yield Finding("likely_group", [unit.name], message)
        return
    treatment: dict[str, Any] = {"cv.group": unit.name}
    training_units = sample.left_for_training(unit.value_count)
    if cv.folds != "loo" and 2 <= training_units < cv.folds:
        treatment["cv.folds"] = training_units
    if dataset.columns[unit.name].missing:
        treatment["cv.allow_gaps"] = True
    message = f"{reason}, so the model is tested on a new {unit.name}."
    # Where a unit has only one target, a further row of it leaves nothing to predict.
    has_more_to_predict = sample.target.name not in unit.constant
    # A subject's spells follow one another, so folds of rows would show a fit its future.
    has_more_to_predict &= sample.target.entry is None
    if unit.name in sample.position and sample.config.automatic and has_more_to_predict:
        treatment["cv.known_groups"] = True
        message += f" {unit.name} itself is a feature only for those in the table, if it helps."
    elif unit.name in sample.position:
        message += f" {unit.name} itself is not a feature."
    undo = "--set cv.detect_group=false"
    yield Finding("likely_group", [unit.name], message, undo, "note", treatment)


def _as_unit(sample: TableSample, name: str) -> _Unit | None:
    """Describe the column as a label of units, or return None if it is unlikely to be one."""
    values = sample.values(name)
    column = sample.dataset.columns[name]
    is_named = name_hints.subject(name)
    is_number = sample.dataset.roles[name] == "number"
    count = distinct(values)
    distinct_share = column.distinct_share
    if sample.dataset.survey.originals is not None:
        # The column's share counts copies as repeats, and the sample has none.
        distinct_share = max(distinct_share, count / len(values))
    if count < (FEWEST_NAMED_UNITS if is_named else FEWEST_UNITS) or distinct_share == 1:
        return None
    if distinct_share > (0.9 if is_named else 0.75):
        # Most labels occur once, so most new rows will have a new one.
        if is_number and not name_hints.row_counter(name):
            return None
        constant = constant_within(sample, name)
        return _Unit(name, count, constant) if constant else None
    # A number that is capped, as the days of a follow-up are, has many rows on one value.
    if is_number and not is_named and value_counts(values).max() > HEAP_SHARE * len(values):
        return None
    if name_hints.cycle(name) or (count < FEWEST_UNITS and _are_plain_words(column.levels or ())):
        return None
    constant = constant_within(sample, name)
    return _Unit(name, count, constant) if is_named or len(constant) >= FEWEST_CONSTANT else None


def _are_plain_words(levels: Collection[str]) -> bool:
    """Whether the levels are words, such as `Maths` and `Art`, and not codes like `S01` or `B`."""
    return any(len(level) > 2 for level in levels) and not any(map(str.isdigit, "".join(levels)))
