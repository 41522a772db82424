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
    # The condition's column, if it has gaps. Those rows are then left out of every figure.
    known: str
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
        known = f" and a value for {self.known}" if self.known else ""
        return (
            f"Of {count(self.class_rows, 'row')} with {self.outcome}{known}, "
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
    sides = [side for j in columns for side in _clear_sides(model, splitter, j, code, tests)]
    taken: list[Mask] = []
    for _, side in sorted(sides, key=lambda pair: -pair[0]):
        meets = side.holds(model.sample.x)
        if not any((meets & other).sum() >= REPEATS * (meets | other).sum() for other in taken):
            taken.append(meets)
            yield _counted(model, side, meets, code)


def _clear_sides(
    model: ModelOnRows, splitter: Splitter, j: int, code: int, tests: int
) -> Iterator[tuple[float, Condition]]:
    """Yield the side of column j's best split that clearly has more of a class, with how much."""
    x = model.rows.x
    shares = model.shares * ~np.isnan(x[:, j])
    inside = shares * (model.rows.y == code)
    outside = shares - inside
    if not (inside.any() and outside.any()):
        return
    responses = inside / inside.sum() - outside / outside.sum()
    # Smirnov's bound, which allows for the choice of the cut.
    by_chance = math.sqrt(responses @ responses * math.log(2 * tests / FALSE_ALARMS) / 2)
    split = splitter.best(j, x, responses[:, None], is_even=True)
    for side in split.sides if split else ():
        difference = float(responses[side.holds(x)].sum())
        if difference >= max(by_chance, LEAST_DIFFERENCE):
            yield difference, side


def _counted(model: ModelOnRows, side: Condition, meets: Mask, code: int) -> Mark:
    is_known = ~np.isnan(model.sample.x[:, side.column])
    weights = model.sample.weights_or_ones[is_known]
    is_member = model.sample.y[is_known] == code
    meets = meets[is_known]

    def share(of: Mask, among: Mask) -> float:
        return float(np.average(of[among], weights=weights[among]))

    share_of_class = share(meets, is_member)
    return Mark(
        model.target.marked_classes[code],
        side.words,
        "" if is_known.all() else model.variables[side.column].name,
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
