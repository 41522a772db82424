"""Rows that lie very near each other, as rounded copies and repeated measurements do."""

from typing import NamedTuple

import numpy as np

from regx.data.evidence.order import centred_ranks
from regx.engine.arrays import Index, Matrix
from regx.engine.sets import connect

# Rows are compared on the numbers that have so many different values.
FEWEST_VALUES = 20
# The distances that are held at once.
CHUNK_CELLS = 4_000_000


class Points(NamedTuple):
    """Rows as the ranks of their measurements, each scaled to a variance of about 1."""

    ranks: Matrix
    # The squared distance that rounding alone may hide.
    resolution: float

    @staticmethod
    def of(numbers: Matrix) -> "Points":
        """A gap takes the middle rank."""
        columns, resolution = [], 0.0
        for values in numbers.T:
            known = ~np.isnan(values)
            shares = np.unique(values, return_counts=True)[1] / len(values)
            if len(shares) >= FEWEST_VALUES and shares.max() < 0.5:
                ranks = np.zeros(len(values))
                ranks[known] = centred_ranks(values[known]) * np.sqrt(12) / known.sum()
                columns.append(ranks)
                resolution += 2 * float(shares @ shares) ** 2
        return Points(np.array(columns).reshape(-1, len(numbers)).T, resolution)

    def squared_distances(self, rows: Index) -> Matrix:
        """From each of some rows to every row."""
        squares = np.einsum("ij,ij->i", self.ranks, self.ranks)
        distances = -2 * self.ranks[rows] @ self.ranks.T
        distances += squares
        distances += squares[rows, None] + self.resolution
        return np.asarray(distances)

    def first_within(self, radius: float) -> Index:
        """For each row, the first one that a chain of steps within the radius leads to."""
        count = len(self.ranks)
        first = np.arange(count)
        for rows in np.array_split(first, -(-count * count // CHUNK_CELLS)):
            near, others = np.nonzero(self.squared_distances(rows) <= radius**2)
            labels = connect(count, first[rows[near]], first[others])[first]
            _, starts, places = np.unique(labels, return_index=True, return_inverse=True)
            first = starts[places]
        return first
