"""From the moments of a sample's prepared rows to its least-squares loss."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Matrix, Vector
from regx.engine.jit import MATRIX, MATRIX_IN, VECTOR, VECTOR_IN, VOID, kernel
from regx.engine.losses.quadratic import GramQuadratic, Quadratic, RowQuadratic, ScatterQuadratic
from regx.engine.rows.moments import Moments
from regx.engine.rows.samples import Sample
from regx.engine.rows.scatter import SparseMoments
from regx.engine.terms.preparation import Preparation


def least_squares_of(sample: Sample, preparation: Preparation, features: Moments) -> Quadratic:
    """Return least squares on the features, each divided by the deviation that was learned."""
    return _BUILDERS[features.layout](_Standardiser(sample, preparation, features))


class _Standardiser:
    """Builds a `Quadratic` whose columns have length 1, from each layout of moments."""

    def __init__(self, sample: Sample, preparation: Preparation, features: Moments) -> None:
        self._sample = sample
        self._preparation = preparation
        self._features = features
        live = preparation.deviation > 0
        unit = np.where(live, preparation.deviation, 1.0)
        # What gives each feature a length of 1. The target, which is last, keeps its units.
        root_weight = np.sqrt(preparation.centre.weight)
        self._multiplier = 1 / root_weight / np.append(unit, 1.0) * np.append(live, True)
        self._fields: dict[str, Any] = {
            "y_norm": float(np.sqrt(max(features.squares[-1], 0.0) / features.weight)),
            "live": live,
            "offset_ratio": np.abs(preparation.mean) / unit * live,
            "weight": features.weight,
            "size": features.size,
        }

    def from_gram(self) -> Quadratic:
        (gram,) = self._features.grams
        multiplier = self._multiplier[:-1]
        cross = gram[:-1, :-1] * multiplier
        cross *= multiplier[:, None]
        xty = gram[-1, :-1] * multiplier * self._multiplier[-1]
        factorise = self._exact_rows if plan.can_factor_rows(self._preparation.basis) else None
        return GramQuadratic(cross, factorise, xty=xty, **self._fields)

    def from_rows(self) -> Quadratic:
        x, y, xty = self._scaled(self._features)
        return RowQuadratic(x, y, xty=xty, **self._fields)

    def from_scatter(self) -> Quadratic:
        scatter = cast(SparseMoments, self._features).scatter
        multiplier = self._multiplier[:-1]
        width = len(multiplier)
        only_target = np.eye(1, width + 1, width)
        xty = scatter.times(only_target)[0, :-1] * (multiplier * self._multiplier[-1])
        return ScatterQuadratic(scatter.take(np.arange(width), multiplier), xty=xty, **self._fields)

    def _exact_rows(self) -> tuple[Matrix, Vector]:
        """Return an x and a y that have lost no digits to squaring. That may take a pass."""
        x, y, _ = self._scaled(self._preparation.apply(self._sample.factored().moments()))
        return x, y

    def _scaled(self, moments: Moments) -> tuple[Matrix, Vector, Vector]:
        """Return the moments' pieces, scaled and stacked, as x and y; and x'y."""
        height = sum(len(piece) for piece in moments.pieces)
        x = np.empty((height, len(self._multiplier) - 1))
        y = np.empty(height)
        xty = np.zeros(x.shape[1])
        start = 0
        for piece in moments.pieces:
            _scale(np.ascontiguousarray(piece), self._multiplier, x[start:], y[start:], xty)
            start += len(piece)
        return x, y, xty


_BUILDERS: dict[plan.Route, Callable[[_Standardiser], Quadratic]] = {
    plan.Route.GRAM: _Standardiser.from_gram,
    plan.Route.FACTOR: _Standardiser.from_rows,
    plan.Route.SCATTER: _Standardiser.from_scatter,
}


@kernel(VOID(MATRIX_IN, VECTOR_IN, MATRIX, VECTOR, VECTOR))
def _scale(piece: Matrix, multiplier: Vector, x: Matrix, y: Vector, xty: Vector) -> None:
    """Write piece * multiplier to the first rows of [x, y], and add their x'y to `xty`."""
    for i in range(len(piece)):
        source = piece[i]
        row = x[i]
        y[i] = target = source[-1] * multiplier[-1]
        for j in range(len(row)):
            row[j] = scaled = source[j] * multiplier[j]
            xty[j] += target * scaled
