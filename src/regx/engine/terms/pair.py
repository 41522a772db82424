"""What two columns do together, beyond their own effects: a table with an axis for each."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.terms.axis import Axis
from regx.engine.terms.term import Feature, Term, TrainingRows, Variable

# A pair keeps at most this many products of its axes' components, the smoothest first.
MOST_FEATURES = 300


class Pair(Term):
    """A smooth interaction of two columns. Its features are products of the axes' components."""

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
        further = (f"{self.name} ({k})" for k in range(1, min(self.width, MOST_FEATURES)))
        return [self.name, *further]

    def is_smooth(self, position: int) -> bool:
        return True

    def entries(self, x: Matrix) -> Iterator[tuple[Index, Vector]]:
        first, second = self.axes
        for (row, row_share), (column, column_share) in product(
            first.entries(x), second.entries(x)
        ):
            yield row * second.size + column, row_share * column_share

    def learn(self, training: TrainingRows, means: Vector) -> list[Feature]:
        """Return features that average zero along either axis, and so hold no main effect."""
        row_shares, column_shares = self._shares(means)
        first, first_variances = self.axes[0].components(row_shares)
        second, second_variances = self.axes[1].components(column_shares)
        variances = np.outer(first_variances, second_variances)
        largest = np.argsort(-variances, axis=None, kind="stable")[:MOST_FEATURES]
        i, j = np.divmod(largest, max(len(second_variances), 1))
        tables = (first.T[i, :, None] * second.T[j, None, :]).reshape(len(i), self.width)
        return [Feature(position, table, scale=1.0) for position, table in enumerate(tables)]

    def save(self, slopes: Vector, training: TrainingRows, means: Vector) -> list[dict[str, Any]]:
        row_shares, column_shares = self._shares(means)
        first, rows = self.axes[0].saved(self.variables, row_shares)
        second, columns = self.axes[1].saved(self.variables, column_shares)
        table = self.on_basis(slopes, training, means).reshape(self.axes[0].size, -1)
        return [{"axes": [first, second], "values": np.pad(table, (0, 1))[np.ix_(rows, columns)]}]

    @classmethod
    def load(cls, entry: Mapping[str, Any], variables: Sequence[Variable]) -> tuple[Term, Vector]:
        axes = entry["axes"]
        (first, rows), (second, columns) = (Axis.load(axis, variables) for axis in axes)
        shape = tuple(len(axis["levels" if "levels" in axis else "knots"]) + 1 for axis in axes)
        table = np.array(entry["values"], dtype=float)
        if table.shape != shape:
            raise ValueError(shape)
        return cls(variables, first, second), table[np.ix_(rows, columns)].ravel()

    def _shares(self, means: Vector) -> tuple[Vector, Vector]:
        """Return the share of the rows at each knot or level of the first axis, and the second."""
        table = means.reshape(self.axes[0].size, -1)
        return table.sum(axis=1), table.sum(axis=0)
