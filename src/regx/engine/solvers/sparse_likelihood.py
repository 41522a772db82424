"""Any other family's loss on sparse columns, from rows that are held."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.rows import lanes
from regx.engine.rows.compressed import CompressedRows, column_counts, scaled_columns
from regx.engine.solvers.quasi_newton import Curvature
from regx.engine.solvers.sparse_losses import GradientsAt, SparseLoss, changed_by, moves_from

# The most that one step of a rare feature moves the predictor of its rows.
LONGEST_MOVE = 1.5


class RowLoss(Protocol):
    """Half the mean deviance, as a function of predictors: points by contrasts by rows."""

    contrasts: int

    def descents(self, eta: Array) -> Array:
        """Minus its derivatives, in the precision of `eta`, which it may overwrite."""

    def curvatures(self, eta: Array) -> Array:
        """Points by rows: its second derivatives, on average over the contrasts."""


@dataclass(frozen=True)
class SparseLikelihood(SparseLoss):
    rows: RowLoss
    # In compressed rows, ending with a column of ones. The features are x @ mapping - shift.
    x: Any
    # Also compressed, and ending with that column; None where each feature is one column. A curve's
    # features would fill the rows in, so it is applied to the coefficients.
    mapping: Any
    shift: Vector
    offset: Vector
    # Each row's share of the weight.
    shares: Vector

    @cached_property
    def counts(self) -> Vector:
        counts = column_counts(self.x)
        return np.asarray(counts if self.mapping is None else counts @ (self.mapping != 0))[:-1]

    def take(self, features: Index) -> Self:
        columns, mapping = np.append(features, len(self.shift)), None
        if self.mapping is not None:
            mapping = scaled_columns(self.mapping, columns)
            mapping = mapping[columns := np.flatnonzero(np.diff(mapping.indptr))]
        x = scaled_columns(self.x, columns)
        return replace(self, x=x, mapping=mapping, shift=self.shift[features])

    def gradients(self, points: Matrix) -> Matrix:
        return self._on_points(self.x, self.rows.descents(self._with_offset(points)))

    def rough_gradients(self, points: Matrix, gradients: Matrix) -> GradientsAt:
        points, eta = points.copy(), self._with_offset(points).astype(np.float32)
        descents = self.rows.descents(eta.copy())

        def gradients_at(which: Index, moved: Matrix) -> Matrix:
            now = self._predictors(self._single, moves_from(points, which, moved, 1.0))
            for own, k in zip(now, which, strict=True):
                own += eta[k]
            changes = self.rows.descents(now)
            for own, k in zip(changes, which, strict=True):
                own -= descents[k]
            return changed_by(gradients, which, self._on_points(self._single, changes), 1.0)

        return gradients_at

    def curvature(self, points: Matrix, coupled: Index) -> Curvature:
        """It is taken at the middle point.

        A feature has a variance of 1, so its curvature is about the mean of its rows'.
        """
        (curvatures,) = self.rows.curvatures(self._with_offset(points[[len(points) // 2]]))
        squares = type(self.x)((self.x.data**2, self.x.indices, self.x.indptr), self.x.shape)
        sums = lanes.sums(squares, np.stack([curvatures, self.shares]))
        sums = sums if self.mapping is None else lanes.sums(self.mapping.power(2), sums)
        diagonal, contrasts = sums[0] / np.maximum(sums[1], 1e-300), self.rows.contrasts
        diagonal = np.maximum(diagonal, 1e-4 * diagonal[-1] + 1e-30)
        block = diagonal[None, -1:]
        if len(coupled):
            part, centring = self.take(coupled), np.eye(len(coupled) + 1)
            centring[-1, :-1] = -part.shift
            onto = centring if part.mapping is None else part.mapping @ centring
            block = onto.T @ CompressedRows(part.x).gram(curvatures) @ onto
        block = np.kron(block, np.eye(contrasts))
        entries = np.add.outer(np.append(coupled, len(self.shift)) * contrasts, range(contrasts))
        # A feature in a share s of the rows is about 1 / sqrt(s) there. Common ones move together.
        limits = LONGEST_MOVE * np.sqrt(np.append(self.counts / len(self.shares), np.inf))
        limits[coupled] = np.inf
        return Curvature(
            diagonal.repeat(contrasts), entries.ravel(), block, limits.repeat(contrasts)
        )

    def _with_offset(self, points: Matrix) -> Array:
        eta = self._predictors(self.x, points.copy())
        eta += self.offset
        return eta

    def _predictors(self, x: Any, points: Array) -> Array:
        """It may overwrite the points."""
        by_contrast = points.reshape(len(points), -1, self.rows.contrasts).transpose(0, 2, 1)
        slopes = by_contrast.reshape(-1, len(self.shift) + 1)
        slopes[:, -1] -= np.vecdot(slopes[:, :-1], self.shift.astype(x.dtype))
        slopes = slopes if self.mapping is None else lanes.times(self.mapping, slopes)
        return lanes.times(x, slopes).reshape(*by_contrast.shape[:2], -1)

    def _on_points(self, x: Any, descents: Array) -> Array:
        sums = lanes.sums(x, descents.reshape(-1, x.shape[0]))
        sums = sums if self.mapping is None else lanes.sums(self.mapping, sums)
        shift = self.shift.astype(sums.dtype)
        for own in sums:
            own[:-1] -= own[-1] * shift
        return sums.reshape(*descents.shape[:2], -1).transpose(0, 2, 1).reshape(len(descents), -1)

    @cached_property
    def _single(self) -> Any:
        return lanes.single_precision(self.x)
