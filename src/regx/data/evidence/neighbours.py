"""Rows that lie very near each other, as rounded copies and repeated measurements do."""

import math
from typing import NamedTuple

import numpy as np

from regx.data.evidence.values import centred_ranks, value_counts
from regx.engine.arrays import Index, Matrix
from regx.engine.sets import connect

# Rows are compared on the numbers that have at least this many different values.
FEWEST_VALUES = 20
# How many distances are held at once.
CHUNK_CELLS = 4_000_000


class Points(NamedTuple):
    """Rows as the ranks of their measurements, each scaled to a variance of about 1."""

    ranks: Matrix
    # The squared distance that rounding alone may hide.
    resolution: float

    @staticmethod
    def of(numbers: Matrix) -> "Points":
        """Rank the columns that are fine enough to tell rows apart. A gap takes the middle rank."""
        columns = []
        resolution = 0.0
        for values in numbers.T:
            shares = value_counts(values) / len(values)
            if len(shares) >= FEWEST_VALUES and shares.max() < 0.5:
                known = ~np.isnan(values)
                ranks = np.zeros(len(values))
                ranks[known] = centred_ranks(values[known]) * np.sqrt(12) / known.sum()
                columns.append(ranks)
                resolution += 2 * float(shares @ shares) ** 2
        return Points(np.array(columns).reshape(-1, len(numbers)).T, resolution)

    def squared_distances(self, rows: Index) -> Matrix:
        """Return |a - b|^2 plus the resolution, from each of these rows a to every row b."""
        squares = np.einsum("ij,ij->i", self.ranks, self.ranks)
        distances = -2 * self.ranks[rows] @ self.ranks.T
        distances += squares
        distances += squares[rows, None] + self.resolution
        return np.asarray(distances)

    def first_within(self, radius: float) -> Index:
        """Label each row by the first row of its single-linkage cluster at this radius."""
        count = len(self.ranks)
        first = np.arange(count)
        for rows in np.array_split(first, math.ceil(count * count / CHUNK_CELLS)):
            places, neighbours = np.nonzero(self.squared_distances(rows) <= radius**2)
            labels = connect(count, first[rows[places]], first[neighbours])[first]
            _, first_of_set, set_of_row = np.unique(labels, return_index=True, return_inverse=True)
            first = first_of_set[set_of_row]
        return first
