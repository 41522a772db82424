"""Any likelihood as a `SparseLoss`, from compressed rows that are held."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
import scipy.sparse

from regx.caching import cached_property
from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.losses.loss import as_points, by_contrast
from regx.engine.losses.sparse_loss import (
    ColumnModel,
    Curvature,
    GradientsAt,
    SparseLoss,
    changed_by,
    fitted_by,
    moves_from,
)
from regx.engine.rows.compressed import CompressedRows, compressed, scaled_columns
from regx.engine.rows.sparse_products import single_precision, times, transpose_times

# The most that one step of a rare feature moves the predictor of its rows.
LONGEST_MOVE = 1.5
# About the most that one sweep moves it.
LONGEST_ROW_MOVE = 4.0


class RowLoss(Protocol):
    """Half the mean deviance, as a function of predictors: points by contrasts by rows."""

    contrasts: int

    def negative_gradients(self, eta: Array) -> Array:
        """Return the loss's negative gradient, in the precision of `eta`; it may overwrite it."""

    def curvatures(self, eta: Array) -> Array:
        """Return its second derivatives, on average over the contrasts, as points by rows."""


@dataclass(frozen=True)
class SparseLikelihood(SparseLoss):
    row_loss: RowLoss
    # In compressed rows, ending with a column of ones. The features are x @ mapping - shift.
    x: Any
    # Also compressed, and ending with that column; None where each feature is one column. A curve's
    # features would fill the rows in, so it is applied to the coefficients.
    mapping: Any
    shift: Vector
    offset: Vector
    # Each row's share of the weight.
    shares: Vector
    # How many entries each column of x has.
    entry_counts: Vector

    @cached_property
    def counts(self) -> Vector:
        counts = self.entry_counts
        return np.asarray(counts if self.mapping is None else counts @ (self.mapping != 0))[:-1]

    def take(self, features: Index) -> Self:
        columns = np.append(features, len(self.shift))
        mapping = self.mapping
        if mapping is not None:
            mapping = scaled_columns(mapping, columns)
            columns = np.flatnonzero(np.diff(mapping.indptr))
            mapping = mapping[columns]
        return replace(
            self,
            x=scaled_columns(self.x, columns),
            mapping=mapping,
            shift=self.shift[features],
            entry_counts=self.entry_counts[columns],
            columns=None,
        )

    def negative_gradients(self, points: Matrix) -> Matrix:
        return self._on_points(self.x, self.row_loss.negative_gradients(self._with_offset(points)))

    def rough_gradients(self, points: Matrix, gradients: Matrix) -> GradientsAt:
        points = points.copy()
        eta = self._predictors(self._x32, points.copy())
        eta += self.offset
        changes = self._changes_from(eta)

        def gradients_at(which: Index, moved: Matrix) -> Matrix:
            moves = self._predictors(self._x32, moves_from(points, which, moved, 1.0))
            by_entry = self._on_points(self._x32, changes(which, moves))
            return changed_by(gradients, which, by_entry, 1.0)

        return gradients_at

    @property
    def has_columns(self) -> bool:
        return self.mapping is None and self.row_loss.contrasts == 1

    def with_columns(self) -> Self:
        return replace(self, columns=compressed(self.x.T))

    def column_model(self, features: Index, points: Matrix, gradients: Matrix) -> ColumnModel:
        columns = single_precision(self.columns[np.append(features, -1)])
        shift = self.shift[features]
        eta = self._by_columns(columns, shift, points)
        changes = self._changes_from(eta)
        middle = eta[[len(points) // 2]]
        (weights,) = self.row_loss.curvatures(middle)
        # A row that is badly fitted has next to no curvature, and would call for a huge step.
        pulls = np.abs(self.row_loss.negative_gradients(middle)[0, 0])
        weights = np.maximum(weights, pulls / (LONGEST_ROW_MOVE * self.scale.unit))
        weights = np.maximum(weights, 1e-3 * weights.mean()).astype(np.float32)
        total = weights.sum()

        def residuals(moves: Array) -> Array:
            moves[:, :-1] = changes(np.arange(len(moves)), moves[:, None, :-1])[:, 0]
            # This takes off what the intercept's own step will.
            moves[:, -1] = -gradients[:, -1] - moves[:, :-1].sum(axis=1)
            return moves

        means = np.append((columns @ weights)[:-1] / total, 0.0)
        columns = scipy.sparse.hstack(
            [columns, compressed(means[:, None].astype(np.float32))], "csr"
        )
        return ColumnModel(columns, np.append(weights, -total), shift, residuals)

    def _by_columns(self, columns: Any, shift: Vector, points: Matrix) -> Array:
        """Return the predictors, with the offset, of points on these columns less their shifts."""
        slopes = np.column_stack([points[:, :-1], points[:, -1] - points[:, :-1] @ shift])
        eta = fitted_by(columns, slopes)[:, None]
        eta += self.offset
        return eta

    def _changes_from(self, eta: Array) -> Callable[[Index, Array], Array]:
        """Return how the rows' negative gradients change, as some points' `eta` moves."""
        by_row = self.row_loss.negative_gradients(eta.copy())

        def changes(which: Index, moves: Array) -> Array:
            for i, k in enumerate(which):
                moves[i] += eta[k]
            moved = self.row_loss.negative_gradients(moves)
            for i, k in enumerate(which):
                moved[i] -= by_row[k]
            return moved

        return changes

    def correlations(self, features: Index) -> Matrix:
        return self._gram(features, self.shares)[:-1, :-1]

    def curvature(self, points: Matrix, coupled: Index) -> Curvature:
        """Return a first guess at the Hessian for the whole batch, taken at its middle point.

        A feature has a variance of 1, so its curvature is about the mean of its rows'.
        """
        contrasts = self.row_loss.contrasts
        (curvatures,) = self.row_loss.curvatures(self._with_offset(points[[len(points) // 2]]))
        squares = type(self.x)((self.x.data**2, self.x.indices, self.x.indptr), self.x.shape)
        sums = transpose_times(squares, np.stack([curvatures, self.shares]))
        if self.mapping is not None:
            sums = transpose_times(self.mapping.power(2), sums)
        diagonal = sums[0] / np.maximum(sums[1], 1e-300)
        diagonal = np.maximum(diagonal, 1e-4 * diagonal[-1] + 1e-30)
        block = self._gram(coupled, curvatures) if len(coupled) else diagonal[None, -1:]
        entries = np.add.outer(np.append(coupled, len(self.shift)) * contrasts, range(contrasts))
        # A feature in a share s of the rows is about 1 / sqrt(s) there. Common ones move together.
        limits = LONGEST_MOVE * np.sqrt(np.append(self.counts / len(self.shares), np.inf))
        limits[coupled] = np.inf
        return Curvature(
            diagonal.repeat(contrasts),
            entries.ravel(),
            np.kron(block, np.eye(contrasts)),
            limits.repeat(contrasts),
        )

    def _gram(self, features: Index, weights: Vector) -> Matrix:
        """Return the weighted Gram matrix of some features and then the column of ones."""
        part = self.take(features)
        centring = np.eye(len(features) + 1)
        centring[-1, :-1] = -part.shift
        onto = centring if part.mapping is None else part.mapping @ centring
        return np.asarray(onto.T @ CompressedRows(part.x).gram(weights) @ onto)

    def _with_offset(self, points: Matrix) -> Array:
        if self.columns is not None:
            return self._by_columns(self.columns, self.shift, points)
        eta = self._predictors(self.x, points.copy())
        eta += self.offset
        return eta

    def _predictors(self, x: Any, points: Array) -> Array:
        """Return the predictors, without the offset. It may overwrite the points."""
        slopes = by_contrast(points, self.row_loss.contrasts)
        slopes[:, -1] -= np.vecdot(slopes[:, :-1], self.shift.astype(x.dtype))
        if self.mapping is not None:
            slopes = times(self.mapping, slopes)
        return times(x, slopes).reshape(len(points), self.row_loss.contrasts, -1)

    def _on_points(self, x: Any, by_row: Array) -> Array:
        """Return gradients on points, from those on the rows' predictors."""
        sums = transpose_times(x, by_row.reshape(-1, x.shape[0]))
        if self.mapping is not None:
            sums = transpose_times(self.mapping, sums)
        shift = self.shift.astype(sums.dtype)
        for row in sums:
            row[:-1] -= row[-1] * shift
        return as_points(sums, self.row_loss.contrasts)

    @cached_property
    def _x32(self) -> Any:
        return single_precision(self.x)
