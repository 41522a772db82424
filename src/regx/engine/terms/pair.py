"""What two columns do together, beyond their own effects: a table with an axis for each."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.terms.axis import Axis
from regx.engine.terms.term import Feature, Term, TrainingRows, Variable

# The smoothest so many combinations of the axes' components are enough for any table.
MOST_FEATURES = 300


class Pair(Term):
    kind = "pair"
    is_table = True

    def __init__(self, variables: Sequence[Variable], first: Axis, second: Axis) -> None:
        super().__init__(variables, [first.column, second.column])
        self.axes = first, second

    @property
    def name(self) -> str:
        return "*".join(self.variables[j].name for j in self.columns)

    @property
    def width(self) -> int:
        return self.axes[0].size * self.axes[1].size

    def feature_names(self) -> list[str]:
        return [
            self.name,
            *(f"{self.name} ({k})" for k in range(1, min(self.width, MOST_FEATURES))),
        ]

    def is_smooth(self, position: int) -> bool:
        return True

    def entries(self, x: Matrix) -> Iterator[tuple[Index, Vector]]:
        first, second = self.axes
        for (row, share), (column, other) in product(first.entries(x), second.entries(x)):
            yield row * second.size + column, share * other

    def learn(self, training: TrainingRows, means: Vector) -> list[Feature]:
        """Each feature averages zero along either axis, so it holds no effect of one column."""
        axes = zip(self.axes, self._shares(means), strict=True)
        (first, of_first), (second, of_second) = (axis.components(own) for axis, own in axes)
        largest = np.argsort(-np.outer(of_first, of_second), axis=None, kind="stable")
        i, j = np.divmod(largest[:MOST_FEATURES], max(len(of_second), 1))
        tables = (first.T[i, :, None] * second.T[j, None, :]).reshape(len(i), self.width)
        return [Feature(k, table, 1.0) for k, table in enumerate(tables)]

    def save(self, slopes: Vector, training: TrainingRows, means: Vector) -> list[dict[str, Any]]:
        axes = zip(self.axes, self._shares(means), strict=True)
        entries, places = zip(*(axis.saved(self.variables, own) for axis, own in axes), strict=True)
        table = self.on_basis(slopes, training, means).reshape(self.axes[0].size, -1)
        return [{"axes": entries, "values": np.pad(table, (0, 1))[np.ix_(*places)]}]

    @classmethod
    def load(cls, entry: Mapping[str, Any], variables: Sequence[Variable]) -> tuple[Term, Vector]:
        (first, rows), (second, columns) = (Axis.load(own, variables) for own in entry["axes"])
        shape = [len(own["levels" if "levels" in own else "knots"]) + 1 for own in entry["axes"]]
        if list((table := np.array(entry["values"], dtype=float)).shape) != shape:
            raise ValueError(shape)
        return cls(variables, first, second), table[np.ix_(rows, columns)].ravel()

    def _shares(self, means: Vector) -> tuple[Vector, Vector]:
        table = means.reshape(self.axes[0].size, -1)
        return table.sum(axis=1), table.sum(axis=0)
