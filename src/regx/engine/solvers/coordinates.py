"""From a fit's standardised coefficients to slopes on the tiles' columns, and back.

A point is the standardised coefficients, followed by the intercept.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.rows.mapping import mapped
from regx.engine.rows.tiles import Frame
from regx.engine.terms.preparation import Preparation


@dataclass(frozen=True)
class Coordinates:
    """Standardised feature j is multiplier[j] * (x[columns] @ mapping)[j] - shift[j]."""

    # The tiles' columns that the features are made of, and then their column of ones.
    columns: Index
    # Sparse; None where each feature is one column, in order.
    mapping: Any
    multiplier: Vector
    shift: Vector

    @staticmethod
    def of(preparation: Preparation, frame: Frame) -> "Coordinates":
        deviation, centre = preparation.deviation, preparation.centre
        inverse = (deviation > 0) / np.where(deviation > 0, deviation, 1.0)
        gap = (centre.origin[:-1] - frame.centre) + centre.offset[:-1]
        columns = np.arange(len(gap) + 1)
        if preparation.mapping is None:
            return Coordinates(columns, None, inverse * frame.scale, inverse * gap)
        mapping = preparation.from_basis
        scaled = mapping.copy()
        scaled.data *= frame.scale[scaled.indices]
        return Coordinates(columns, scaled, inverse, inverse * (gap @ mapping))

    @staticmethod
    def direct(width: int) -> "Coordinates":
        """For tiles that hold the standardised features themselves."""
        return Coordinates(np.arange(width + 1), None, np.ones(width), np.zeros(width))

    @property
    def width(self) -> int:
        return len(self.shift)

    def take(self, features: Index) -> "Coordinates":
        used, mapping = features, self.mapping
        if mapping is not None:
            mapping = mapping[:, features]
            mapping = mapping[used := np.unique(mapping.indices)]
        columns = self.columns[np.append(used, -1)]
        return Coordinates(columns, mapping, self.multiplier[features], self.shift[features])

    def slopes(self, points: Matrix) -> Matrix:
        """Each point's slopes on `columns`."""
        u = points[:, :-1]
        slopes = u * self.multiplier
        if self.mapping is not None:
            slopes = (self.mapping @ slopes.T).T
        return np.column_stack([slopes, points[:, -1] - u @ self.shift])

    def on_features(self, values: Matrix) -> Matrix:
        """Rows that have a value for each of `columns`, such as gradients, as rows like points."""
        own, ones = values[:, :-1], values[:, -1:]
        found = np.empty((len(values), self.width + 1))
        own = own if self.mapping is None else mapped(own, self.mapping)
        np.multiply(own, self.multiplier, out=found[:, :-1])
        found[:, :-1] -= ones * self.shift
        found[:, -1:] = ones
        return found
