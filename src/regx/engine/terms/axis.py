"""One column as an axis of a table: a number's knots, or a category's levels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.gaps import gap_tags
from regx.engine.jit import kernel
from regx.engine.terms.term import Variable, find_column

# Knots run between these quantiles, and a table is flat beyond them.
TAIL = 0.002
# A value is far if it lies this many times the span of the middle 90% beyond that.
FAR = 3.0
# A trend is carried on for this many times its span.
REACH = 100


@dataclass(frozen=True)
class Axis:
    """The places along one side of a lookup table, each of which holds a value.

    A category has a place for each level. A number has one for each knot, and then one for gaps.
    """

    column: int
    size: int
    # None for a category.
    knots: Vector | None = None
    # The knots' ranks, from 0 to 1. One that stands for far values has -1 or 2.
    ranks: Vector | None = None
    # The place of a category's pooled levels. Like a level never seen, they get no effect.
    pooled: tuple[int, ...] = ()
    # Whether its effect is one straight line, which carries on beyond the values seen.
    is_trend: bool = False
    # How many special values have places of their own, after the gaps'. Otherwise they are gaps.
    special: int = 0

    @staticmethod
    def of(variable: Variable, column: int, values: Vector, most: int, far: bool) -> "Axis":
        """Return a variable's axis, with up to `most` knots among some rows' values.

        With `far`, each tail of far values gets one more. Those values, such as typing errors, then
        bend nothing but their end of a curve.
        """
        if variable.levels is not None:
            pooled = tuple(k for k, level in enumerate(variable.levels) if level is None)
            return Axis(column, len(variable.levels), pooled=pooled)
        values = np.sort(values[~np.isnan(values)]) if np.isfinite(values).any() else np.zeros(1)
        low, high = values[[len(values) // 20, -1 - len(values) // 20]]
        margin = FAR * (high - low) if high > low else np.inf
        below = values[values < low - margin]
        above = values[values > high + margin]
        knots = _knots(values[len(below) : len(values) - len(above)], most)
        ranks = np.linspace(0, 1, len(knots))
        if far and len(below):
            knots = np.append(below[len(below) // 2], knots)
            ranks = np.append(-1.0, ranks)
        if far and len(above):
            knots = np.append(knots, above[len(above) // 2])
            ranks = np.append(ranks, 2.0)
        return Axis(column, _size(variable, knots), knots, ranks)

    @staticmethod
    def of_trend(variable: Variable, column: int, values: Vector) -> "Axis":
        """Return the axis of a straight line that carries on far beyond these values."""
        low = np.nanmin(values)
        high = np.nanmax(values)
        knots = np.array([low - REACH * (high - low), low, high, high + REACH * (high - low)])
        ranks = np.array([-1.0, 0.0, 1.0, 2.0])
        return Axis(column, _size(variable, knots), knots, ranks, is_trend=True)

    def out_to(self, low: float, high: float) -> "Axis":
        """Return a number's axis with knots at these ends too, so that its line is not cut off."""
        inner = cast(Vector, self.knots)
        knots = np.unique([low, *inner, high])
        size = self.size + len(knots) - len(inner)
        return replace(self, size=size, knots=knots, ranks=np.linspace(0, 1, len(knots)))

    def entries(self, x: Matrix) -> Iterator[tuple[Index, Vector]]:
        """Yield the places that each row's value is read from, with their interpolation weights.

        That is one place of weight 1 for a level, and the two knots on either side of a number.
        """
        values = x[:, self.column]
        if self.knots is None or self.size == 1:
            places = values if self.knots is None else np.zeros(len(x))
            yield places.astype(np.int64), np.ones(len(x))
            return
        before, share = _between_knots(np.array(values), self.knots, self.size - self.special)
        if self.special:
            before += gap_tags(values)
        yield before, 1 - share
        yield before + 1, share

    def nearest(self, x: Matrix) -> Index:
        """Return each row's nearest place."""
        first, share = next(self.entries(x))
        return first + (share < 0.5)

    def components(self, shares: Vector) -> tuple[Matrix, Vector]:
        """Return a basis for the table's values in which a ridge penalty makes them smooth.

        Its columns L are the principal components of a prior covariance LL', and come with their
        variances. Knots covary as exp(-the distance between their ranks), and other places not
        at all. Values are centred on rows that have these `shares`, so a place never seen gets the
        average effect.
        """
        covariance = np.eye(self.size)
        seen = shares > 1e-12
        if self.ranks is not None:
            count = len(self.ranks)
            covariance[:count, :count] = np.exp(-np.abs(self.ranks - self.ranks[:, None]))
            seen[:count] = True
        seen[list(self.pooled)] = False
        centring = (np.eye(self.size) - shares) * seen[:, None]
        # Weighing places by their rows puts first the components that move most rows.
        roots = np.sqrt(np.maximum(shares, 0.0) + 0.1 / self.size)
        weighted = centring * roots[:, None]
        variances, vectors = np.linalg.eigh(weighted @ covariance @ weighted.T)
        kept = np.flatnonzero(variances > 1e-10 * max(variances[-1], 1e-3))[::-1]
        columns = vectors[:, kept] * np.sqrt(variances[kept]) * (seen / roots)[:, None]
        return columns, variances[kept]

    def saved(self, variables: Sequence[Variable], shares: Vector) -> tuple[dict[str, Any], Index]:
        """Return its entry in model.json, and the places whose values are saved; -1 saves a zero.

        After the knots come the gaps, and after the levels those that were never seen.
        """
        variable = variables[self.column]
        if self.knots is not None:
            places = list(range(self.size))
            if self.size == len(self.knots):
                places.append(-1)
            return {"column": variable.name, "knots": self.knots}, np.array(places)
        levels = variable.levels or ()
        seen = [k for k, level in enumerate(levels) if level is not None and shares[k] > 1e-12]
        entry = {"column": variable.name, "levels": [levels[k] for k in seen]}
        return entry, np.array([*seen, -1])

    @staticmethod
    def load(entry: Mapping[str, Any], variables: Sequence[Variable]) -> tuple["Axis", Index]:
        """Return a saved axis and, for each of its places, the place of its saved value."""
        column = find_column(variables, entry["column"], category="levels" in entry)
        if "levels" in entry:
            saved = {level: k for k, level in enumerate(entry["levels"])}
            levels = variables[column].levels or ()
            if not saved.keys() <= set(levels):
                raise LookupError(entry["levels"])
            return Axis(column, len(levels)), np.array([saved.get(level, -1) for level in levels])
        knots = np.array(entry["knots"], dtype=float)
        usable = knots.ndim == 1 and len(knots) and np.isfinite(knots).all()
        if not usable or not np.all(np.diff(knots) > 0):
            raise ValueError(knots)
        return Axis(column, len(knots) + 1, knots), np.arange(len(knots) + 1)


def _size(variable: Variable, knots: Vector) -> int:
    """Return the number of places on a number's axis: its knots, and one for any gaps."""
    return len(knots) if variable.filler is None else len(knots) + 1


def _knots(values: Vector, most: int) -> Vector:
    """Return the distinct values if they are few, or else `most` of their quantiles."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= most:
        return distinct
    # A heap on one value, such as zero, is worth only one knot.
    rows_up_to = np.cumsum(np.minimum(counts, len(values) / most))
    quantile_rows = np.linspace(TAIL, 1 - TAIL, most) * rows_up_to[-1]
    return np.unique(distinct[np.searchsorted(rows_up_to, quantile_rows)])


@kernel(None, reorder=False)
def _between_knots(values: Vector, knots: Vector, size: int) -> tuple[Index, Vector]:
    """Return each value's place on the axis, and its share of the way to the next.

    Counting the knots below it takes a fifth of the time of a search, whose branches mispredict.
    """
    before = np.zeros(len(values), np.int64)
    shares = np.zeros(len(values))
    for first in range(0, len(values), 1024):
        run = values[first : first + 1024]
        places = before[first : first + 1024]
        for knot in knots[1:-1]:
            for i in range(len(run)):
                places[i] += run[i] >= knot
    for i, value in enumerate(values):
        if np.isnan(value):
            before[i] = size - 2
            shares[i] = 1.0
        elif len(knots) > 1:
            low = knots[before[i]]
            high = knots[before[i] + 1]
            shares[i] = min(max((value - low) / (high - low), 0.0), 1.0)
    return before, shares
