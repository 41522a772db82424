"""The condition on one column that best splits some rows in two: `age of 40 or more`."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from regx.data.dataset import Dataset
from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.terms.term import level_name
from regx.phrases import calendar_value, cell_value, with_unit

# A condition on a category names at most so many levels.
MOST_LEVELS = 3
# A side with a smaller share of the rows than about this gains nothing by being smaller still.
LEAST_SIDE = 0.05


class Condition(NamedTuple):
    """That a column is from `low` up to but not including `high`, or has one of some `levels`."""

    column: int
    words: str
    low: float = -math.inf
    high: float = math.inf
    levels: tuple[float, ...] | None = None

    def holds(self, x: Matrix) -> Mask:
        values = x[:, self.column]
        if self.levels is not None:
            return np.isin(values, self.levels)
        return np.asarray((self.low <= values) & (values < self.high))


class Split(NamedTuple):
    """Two conditions that no row meets both of. A row with a gap meets neither."""

    sides: tuple[Condition, Condition]
    # How far the sides differ.
    size: float


class Splitter:
    """Finds splits of a table's columns, and puts them in words."""

    def __init__(self, dataset: Dataset, calendars: Mapping[str, str]) -> None:
        self._dataset = dataset
        self._calendars = calendars

    def best(self, j: int, x: Matrix, responses: Matrix, *, is_even: bool) -> Split | None:
        """Return the split of column j whose sides differ most; None if it has only one value.

        `responses` has a row for each of `x`. They are weighted, and add up to zero. A split
        that `is_even` goes by one side's total, which favours many rows over a few extreme ones.
        Any other goes by the variance between the sides.
        """
        is_known = ~np.isnan(x[:, j])
        values, codes = np.unique(x[is_known, j], return_inverse=True)
        if len(values) < 2:
            return None
        # For each value: its share of the rows, and then the sums of its responses.
        sums = np.zeros((len(values), 1 + responses.shape[1]))
        np.add.at(sums, codes, np.column_stack([np.full(len(x), 1 / len(x)), responses])[is_known])

        def size_of(sides: Matrix) -> Vector:
            share = sides[..., 0]
            spread = 1.0 if is_even else np.maximum(share * (1 - share), LEAST_SIDE)
            return np.asarray(np.linalg.norm(sides[..., 1:], axis=-1) / np.sqrt(spread))

        if self._dataset.variables[j].levels is not None:
            few = max(
                _like_levels(sums[:, 1:]), key=lambda few: float(size_of(sums[few].sum(axis=0)))
            )
            sides = self._of_levels(j, values[few], np.delete(values, few))
            return Split(sides, float(size_of(sums[few].sum(axis=0))))
        sizes = size_of(sums.cumsum(axis=0)[:-1])
        return Split(self._at_cut(j, values, int(sizes.argmax())), float(sizes.max()))

    def value_text(self, j: int, value: float, digits: int = 3) -> str:
        """Write a value of column j: a level, a place in the calendar, or a number."""
        variable = self._dataset.variables[j]
        if variable.levels is not None:
            return level_name(variable.levels[int(value)])
        if calendar := self._calendars.get(variable.name):
            return calendar_value(value, calendar)
        return with_unit(value, self.unit_of(j), lambda number: cell_value(number, digits))

    def unit_of(self, j: int) -> str:
        return self._dataset.columns[self._dataset.variables[j].name].shown_unit

    def _at_cut(self, j: int, values: Vector, k: int) -> tuple[Condition, Condition]:
        """Return the sides of a round cut between a number's sorted values k and k + 1."""
        name = self._dataset.variables[j].name
        last_below, cut = values[k : k + 2].tolist()
        if name in self._calendars:
            text = self.value_text(j, cut)
            words = f"{name} from {text} on", f"{name} before {text}"
        else:
            # A cut of three digits may pass a few values, where they lie close together.
            spread = values[-1] - values[0]
            roundings = (float(f"{cut:.{digits}g}") for digits in range(3, 18))
            lowest = min(last_below, cut - spread / 200)
            cut = next(
                value
                for value in roundings
                if max(lowest, values[0]) < value <= min(cut + spread / 200, values[-1])
            )
            text = self.value_text(j, cut, 15)
            words = f"{name} of {text} or more", f"{name} under {text}"
        sides = [Condition(j, words[0], low=cut), Condition(j, words[1], high=cut)]
        for position, side in enumerate(sides):
            within = values[(side.low <= values) & (values < side.high)]
            if len(within) == 1:
                sides[position] = side._replace(
                    words=f"{name} = {self.value_text(j, within[0], 6)}"
                )
        return sides[0], sides[1]

    def _of_levels(self, j: int, few: Vector, rest: Vector) -> tuple[Condition, Condition]:
        name = self._dataset.variables[j].name
        others = f"{name} = {self._either(j, rest)}"
        return (
            Condition(j, f"{name} = {self._either(j, few)}", levels=tuple(few)),
            Condition(
                j, f"any other {name}" if len(rest) > MOST_LEVELS else others, levels=tuple(rest)
            ),
        )

    def _either(self, j: int, codes: Vector) -> str:
        *others, last = (self.value_text(j, code) for code in codes)
        return f"{', '.join(others)} or {last}" if others else last


def _like_levels(sums: Matrix) -> Iterator[Index]:
    """Yield sets of a few levels whose responses go most with, or against, the strongest one's."""
    likeness = sums @ sums[np.linalg.norm(sums, axis=1).argmax()]
    for order in (np.argsort(sign * likeness, kind="stable") for sign in (-1, 1)):
        for count in range(1, min(MOST_LEVELS, len(sums) - 1) + 1):
            yield np.sort(order[:count])
