"""The unit that gets a penalty of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import accumulate, pairwise, starmap

import numpy as np

from regx.caching import cached_property
from regx.engine import plan
from regx.engine.arrays import Mask, Matrix, Vector
from regx.engine.terms.axis import Axis, Measure


class Role(Enum):
    """What a part does in its term."""

    LINE = auto()
    # Lines that compete with that one: flat at far values, and straight in the logarithm.
    CLIPPED_LINE = auto()
    LOG_LINE = auto()
    GAPS = auto()
    LEVELS = auto()
    BEND = auto()
    # An effect for each value of a number, as if it were a category.
    VALUES = auto()
    INTERACTION = auto()
    # A weight for each n-gram of a text, and a further one for each of the few that stand out.
    WORDS = auto()
    KEYWORDS = auto()
    # How a series moves in time, and round a cycle; for all the rows, or for each unit.
    LEVEL = auto()
    SEASON = auto()
    HOLIDAY = auto()
    # What the rows of one moment share, and no later row does.
    SHOCKS = auto()


@dataclass(frozen=True, eq=False)
class Part:
    """Some tables on the same axes, whose weighted sum is part of a term.

    Each table is one feature. They are scaled so that their weights have the same prior variance,
    which is learned.
    """

    role: Role
    axes: tuple[Axis, ...]
    # Features by cells.
    tables: Matrix
    # A bend or an interaction has its smoothest components in band 0, and finer ones in the next.
    band: int = 0
    # The bounds on each feature's weight.
    low: float = -np.inf
    high: float = np.inf
    penalised: bool = True
    # The gain in log evidence that it must bring. A part with None needs none, and is pooled.
    bar: float | None = None
    # If above 1, the size of the first axis. Each of its places then has its own weights for the
    # `tables`, which lie on the other axes. Such features are sparse.
    copies: int = 1

    @staticmethod
    def of_each_place(role: Role, axis: Axis, bar: float | None = None) -> "Part":
        """Return the part with a sparse feature for each place on an axis."""
        return Part(role, (axis,), np.ones((1, 1)), bar=bar, copies=axis.size)

    def dense_if_narrow(self) -> "Part":
        """Return the part with dense features, unless it has too many for that."""
        if plan.keeps_levels_sparse(self.width):
            return self
        return replace(self, tables=self.dense_tables, copies=1)

    @cached_property
    def measures(self) -> tuple[Measure, ...]:
        """What its axes read. The parts of one term have the same."""
        return tuple(axis.measure for axis in self.axes)

    @cached_property
    def columns(self) -> frozenset[int]:
        return frozenset(j for measure in self.measures for j in measure.columns)

    @property
    def key(self) -> tuple[tuple[Measure, ...], Role, int]:
        """What tells it from the other parts of a model."""
        return self.measures, self.role, self.band

    @property
    def is_pooled(self) -> bool:
        """Whether it shares a prior on its variance with the other parts of its role."""
        return self.penalised and self.bar is None

    @property
    def is_of_text(self) -> bool:
        return self.role in (Role.WORDS, Role.KEYWORDS)

    @property
    def is_sparse(self) -> bool:
        return self.copies > 1

    @property
    def place_in_point(self) -> int:
        """A point has the dense parts' weights first, then those of levels, and those of words."""
        return self.is_sparse + (self.role is Role.WORDS)

    @property
    def dense_tables(self) -> Matrix:
        if not self.is_sparse:
            return self.tables
        return np.asarray(np.kron(np.eye(self.copies), self.tables), np.float64)

    @property
    def is_bounded(self) -> bool:
        return self.low > -np.inf or self.high < np.inf

    @cached_property
    def width(self) -> int:
        return self.copies * len(self.tables)

    def table(self, weights: Matrix) -> Matrix:
        """Return the weighted sum of the features' tables, for each row of weights."""
        return (weights.reshape(-1, len(self.tables)) @ self.tables).reshape(len(weights), -1)

    def products(self, by_cell: Matrix, power: int = 1) -> Matrix:
        """Return each row of values by cell times each feature's table, or times its square."""
        tables = self.tables if power == 1 else self.tables**power
        return (by_cell.reshape(-1, tables.shape[1]) @ tables.T).reshape(len(by_cell), -1)

    def take(self, features: Mask) -> "Part":
        """Return the part with only some of its features. A sparse part keeps them all."""
        if self.is_sparse or features.all():
            return self
        return replace(self, tables=self.tables[features])


def entries_of(parts: Sequence[Part]) -> list[slice]:
    """Return where each part's weights lie in a point, whose first entry is the intercept."""
    ends = accumulate((part.width for part in parts), initial=1)
    return list(starmap(slice, pairwise(ends)))


def on_entries(parts: Sequence[Part], by_part: Vector, intercept: float) -> Vector:
    """Return a value for each entry of a point, from those of its parts and its intercept."""
    return np.append(intercept, by_part).repeat([1, *(part.width for part in parts)])


def bounds_of(parts: Sequence[Part]) -> tuple[Vector, Vector]:
    """Return the lowest and the highest value of each entry of a point."""
    lows = np.array([part.low for part in parts])
    highs = np.array([part.high for part in parts])
    return on_entries(parts, lows, -np.inf), on_entries(parts, highs, np.inf)
