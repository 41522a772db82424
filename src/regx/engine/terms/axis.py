"""One side of a lookup table: a number's knots, or a category's levels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np

from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.gaps import gap_tags
from regx.engine.jit import kernel
from regx.engine.terms.term import Variable, find_column


class Measure(NamedTuple):
    """What an axis reads from a row: a column, a ratio of two numbers, or their difference."""

    column: int
    other: int | None = None
    # A difference is column - times * other. A ratio has no `times`.
    times: float | None = None

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,) if self.other is None else (self.column, self.other)

    def of(self, x: Matrix) -> Vector:
        """Return each row's value. A ratio or a difference that is not finite is a gap."""
        first = x[:, self.column]
        if self.other is None:
            return np.ascontiguousarray(first)
        second = x[:, self.other]
        with np.errstate(all="ignore"):
            values = first / second if self.times is None else first - self.times * second
        return np.where(np.isfinite(values), values, np.nan)

    def gap_kinds(self, variables: Sequence[Variable]) -> int:
        """Return the number of places that its curve has for gaps and special values."""
        return 1 + len(variables[self.column].special) if self.other is None else 1

    def name(self, variables: Sequence[Variable]) -> str:
        first, *others = (variables[j].name for j in self.columns)
        if not others:
            return first
        if self.times is None:
            return f"{first} / {others[0]}"
        sign = "-" if self.times > 0 else "+"
        multiple = "" if abs(self.times) == 1 else f"{abs(self.times):g} "
        return f"{first} {sign} {multiple}{others[0]}"

    def saved(self, variables: Sequence[Variable]) -> dict[str, Any]:
        entry: dict[str, Any] = {"column": variables[self.column].name}
        if self.other is None:
            return entry
        other = variables[self.other].name
        if self.times is None:
            return entry | {"over": other}
        return entry | {"minus": other, "times": self.times}

    @staticmethod
    def load(entry: Mapping[str, Any], variables: Sequence[Variable]) -> "Measure":
        column = find_column(variables, entry["column"], category="levels" in entry)
        if "over" in entry:
            return Measure(column, find_column(variables, entry["over"], category=False))
        if "minus" in entry:
            other = find_column(variables, entry["minus"], category=False)
            return Measure(column, other, float(entry["times"]))
        return Measure(column)


class Location(NamedTuple):
    """Where rows lie on an axis: each one's place, and its share of the way to the next."""

    places: Index
    shares: Vector


@dataclass(frozen=True, eq=False)
class Axis:
    """The places along one side of a lookup table, each of which holds a value.

    A category has a place for each level. A number has one for each knot, then one for gaps, and
    then any for special values. Special values that have no place are gaps.
    """

    measure: Measure
    size: int
    # None for a category.
    knots: Vector | None = None
    # Whether the first and last segments carry on beyond the knots. If not, it is flat there.
    extends: bool = False
    # The range of the values that are not far from the rest, if some knots lie outside it.
    usual: tuple[float, float] = (-np.inf, np.inf)

    @staticmethod
    def finest(axes: Sequence["Axis"]) -> "Axis":
        """Return the axis with all the knots of these, on which their tables can be added."""
        widest = max(axes, key=lambda axis: axis.extends)
        if widest.knots is None:
            return widest
        knots = np.unique(np.concatenate([cast(Vector, axis.knots) for axis in axes]))
        return replace(widest, size=widest.size + len(knots) - len(widest.knots), knots=knots)

    def locate(self, x: Matrix) -> Location:
        values = self.measure.of(x)
        if self.knots is None:
            return Location(values.astype(np.int32), np.zeros(len(x)))
        places, shares = _between_knots(values, self.knots, self.extends)
        if self.size > len(self.knots) + 1:
            places += gap_tags(values)
        return Location(places, shares)

    def interpolate(self, values: Array, finer: "Axis") -> Array:
        """Return values at a finer axis's places, from arrays of those at this one's."""
        if self.knots is None or finer.knots is None or finer.size == self.size:
            return values
        places, shares = _between_knots(finer.knots, self.knots, self.extends)
        on_knots = values[..., places] * (1 - shares) + values[..., places + 1] * shares
        return np.concatenate([on_knots, values[..., len(self.knots) :]], axis=-1)


@kernel(None, reorder=False)
def _between_knots(values: Vector, knots: Vector, extends: bool) -> tuple[Index, Vector]:
    """Return each value's place on the axis, and its share of the way to the next.

    A run of values is searched for in step, which needs no branch that could be mispredicted.
    """
    places = np.zeros(len(values), np.int32)
    shares = np.zeros(len(values))
    for first in range(0, len(values), 1024):
        run = values[first : first + 1024]
        at_least = places[first : first + 1024]
        left = len(knots) - 1
        while left > 1:
            half = np.int32(left // 2)
            middles = knots[half:]
            for i in range(len(run)):
                at_least[i] += half * np.int32(run[i] >= middles[np.uint32(at_least[i])])
            left -= left // 2
    for i, value in enumerate(values):
        if np.isnan(value):
            places[i] = len(knots)
        elif len(knots) > 1:
            low = knots[np.uint32(places[i])]
            share = (value - low) / (knots[np.uint32(places[i] + 1)] - low)
            shares[i] = share if extends else min(max(share, 0.0), 1.0)
    return places, shares
