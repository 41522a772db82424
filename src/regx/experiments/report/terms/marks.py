"""What marks a class: conditions that many of its rows meet, and few of the others."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Mask, Vector
from regx.experiments.report.terms.conditions import Condition, Splitter
from regx.experiments.report.terms.on_rows import ModelOnRows
from regx.experiments.tables import from_rows
from regx.phrases import count, percentage
from regx.result import ResultTable

MOST_COLUMNS = 40
MOST_MARKS = 5
# A mark's share in the class must pass that in the other rows by this much.
LEAST_DIFFERENCE = 0.1
# The chance that a table in which no column tells the classes apart is given a mark.
FALSE_ALARMS = 0.05
# A mark is left out if this share of the rows with it or a stronger one have both.
REPEATS = 0.8


class Mark(NamedTuple):
    """Counts from the table, with nothing held fixed. Shares are by any weights."""

    # The class: `type = glass`.
    outcome: str
    condition: str
    class_rows: int
    share_of_class: float
    # The ends of that share's interval.
    low: float
    high: float
    share_of_others: float
    # The rows that meet the condition, and the class's share among those and among all.
    rows: int
    class_share: float
    usual_class_share: float

    @property
    def difference(self) -> float:
        return self.share_of_class - self.share_of_others

    @property
    def sentence(self) -> str:
        return (
            f"Of {count(self.class_rows, 'row')} with {self.outcome}, "
            f"{percentage(self.share_of_class)} have {self.condition}, against "
            f"{percentage(self.share_of_others)} of the others."
        )

    @property
    def converse(self) -> str:
        return (
            f"Of {count(self.rows, 'row')} with that mark, {percentage(self.class_share)} have "
            f"{self.outcome}, against {percentage(self.usual_class_share)} of all."
        )


def class_marks(model: ModelOnRows, splitter: Splitter, columns: Sequence[int]) -> list[list[Mark]]:
    """Return each class's marks, the strongest first. Only the first few `columns` are tried."""
    classes = model.target.marked_classes
    columns = columns[:MOST_COLUMNS]
    tests = max(len(columns) * len(classes), 1)
    by_class = (
        list(_marks_of(model, splitter, columns, code, tests))[:MOST_MARKS] for code in classes
    )
    return list(filter(None, by_class))


def marks_table(by_class: list[list[Mark]]) -> ResultTable:
    return from_rows(Mark._fields, (mark for marks in by_class for mark in marks))


def _marks_of(
    model: ModelOnRows,
    splitter: Splitter,
    columns: Sequence[int],
    code: int,
    tests: int,
) -> Iterator[Mark]:
    is_member = model.rows.y == code
    inside = model.shares * is_member
    outside = model.shares * ~is_member
    if not (inside.any() and outside.any()):
        return
    responses = (inside / inside.sum() - outside / outside.sum())[:, None]
    # Smirnov's bound, which allows for the choice of the cut.
    least = max(
        math.sqrt(np.sum(responses**2) * math.log(2 * tests / FALSE_ALARMS) / 2), LEAST_DIFFERENCE
    )
    splits = filter(
        None, (splitter.best(j, model.rows.x, responses, is_even=True) for j in columns)
    )
    sides = (side for split in splits for side in split.sides)
    by_side = {side: float(responses[side.holds(model.rows.x)].sum()) for side in sides}
    taken: list[Mask] = []
    for side in sorted(by_side, key=by_side.__getitem__, reverse=True):
        meets = side.holds(model.sample.x)
        repeats = any((meets & other).sum() >= REPEATS * (meets | other).sum() for other in taken)
        if by_side[side] >= least and not repeats:
            taken.append(meets)
            yield _counted(model, side, meets, code)


def _counted(model: ModelOnRows, side: Condition, meets: Mask, code: int) -> Mark:
    weights = model.sample.weights_or_ones
    is_member = model.sample.y == code

    def share(of: Mask, among: Mask) -> float:
        return float(np.average(of[among], weights=weights[among]))

    share_of_class = share(meets, is_member)
    return Mark(
        model.target.marked_classes[code],
        side.words,
        int(is_member.sum()),
        share_of_class,
        *_wilson(share_of_class, weights[is_member], model.normal_quantile),
        share_of_others=share(meets, ~is_member),
        rows=int(meets.sum()),
        class_share=share(is_member, meets),
        usual_class_share=float(np.average(is_member, weights=weights)),
    )


def _wilson(share: float, weights: Vector, normal_quantile: float) -> tuple[float, float]:
    """Return the ends of Wilson's interval, for a share of rows with these weights."""
    pull = normal_quantile**2 * (weights @ weights) / weights.sum() ** 2
    margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 - margin) / (1 + pull), (share + pull / 2 + margin) / (1 + pull)
