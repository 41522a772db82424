"""From a fit's standardised coefficients to slopes on the tiles' columns, and back."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.rows.mapping import mapped
from regx.engine.terms.preparation import Preparation
from regx.engine.tiles.frame import Frame


@dataclass(frozen=True)
class Coordinates:
    """Standardised feature j is multiplier[j] * (x[columns] @ mapping)[j] - shift[j]."""

    # The tiles' columns that the features are made of, and then their column of ones.
    columns: Index
    # Sparse; None where each feature is one column, in order.
    mapping: Any
    multiplier: Vector
    shift: Vector
    # See `Quadratic.offset_ratio`.
    offset_ratio: Vector

    @staticmethod
    def of(preparation: Preparation, frame: Frame) -> "Coordinates":
        deviation = preparation.deviation
        inverse = (deviation > 0) / np.where(deviation > 0, deviation, 1.0)
        distance = (preparation.centre.origin[:-1] - frame.centre) + preparation.centre.offset[:-1]
        columns = np.arange(len(distance) + 1)
        offset_ratio = np.abs(preparation.mean) * inverse
        if preparation.mapping is None:
            return Coordinates(
                columns, None, inverse * frame.scale, inverse * distance, offset_ratio
            )
        mapping = preparation.from_basis
        scaled = mapping.copy()
        scaled.data *= frame.scale[scaled.indices]
        return Coordinates(columns, scaled, inverse, inverse * (distance @ mapping), offset_ratio)

    @staticmethod
    def direct(width: int) -> "Coordinates":
        """Return the identity map, for tiles that hold the standardised features themselves."""
        zeros = np.zeros(width)
        return Coordinates(np.arange(width + 1), None, np.ones(width), zeros, zeros)

    @property
    def width(self) -> int:
        return len(self.shift)

    def take(self, features: Index) -> "Coordinates":
        used = features
        mapping = self.mapping
        if mapping is not None:
            mapping = mapping[:, features]
            used = np.unique(mapping.indices)
            mapping = mapping[used]
        return Coordinates(
            self.columns[np.append(used, -1)],
            mapping,
            self.multiplier[features],
            self.shift[features],
            self.offset_ratio[features],
        )

    def slopes(self, points: Matrix) -> Matrix:
        """Return the slopes on `columns` for each row of coefficients and then an intercept."""
        u = points[:, :-1]
        scaled = u * self.multiplier
        slopes = np.empty((len(points), len(self.columns)))
        slopes[:, :-1] = scaled if self.mapping is None else (self.mapping @ scaled.T).T
        slopes[:, -1] = points[:, -1] - u @ self.shift
        return slopes

    def on_features(self, values: Matrix) -> Matrix:
        """Map rows of values on `columns`, such as gradients, to the features and intercept."""
        of_ones = values[:, -1:]
        unscaled = values[:, :-1] if self.mapping is None else mapped(values[:, :-1], self.mapping)
        turned = np.empty((len(values), self.width + 1))
        np.multiply(unscaled, self.multiplier, out=turned[:, :-1])
        turned[:, :-1] -= of_ones * self.shift
        turned[:, -1:] = of_ones
        return turned
