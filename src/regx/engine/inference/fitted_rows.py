"""The rows of a block at one fit: their deviances, scores and curvatures, and what follows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.families.family import Distribution, Family
from regx.engine.losses.risk_sets import RiskSets
from regx.engine.rows.blocks import BLOCK_CELLS, Block
from regx.engine.rows.compressed import CompressedRows
from regx.engine.rows.layouts import RowMatrix, layout_of
from regx.engine.terms.basis import Basis


class Projection(NamedTuple):
    """Each row's part of the gradient and Hessian along some directions, as directions by rows."""

    # Each row's part of the negative gradient along the direction.
    scores: Matrix
    # The signed root of its part of the Hessian along the direction.
    root_shares: Matrix


@dataclass(frozen=True)
class FittedRows:
    """Some rows with their deviances and derivatives at one fit, each times the row's weight."""

    # Where they lie in the block.
    cut: slice
    # On the basis, less its `origin`, and then a column of ones.
    rows: RowMatrix
    deviances: Vector
    # Minus the first derivative, and the second, of half a row's deviance by its linear predictor.
    scores: Vector
    curvatures: Vector

    def hessian(self) -> Matrix:
        return self.rows.gram(self.curvatures)

    def sparse_hessian(self) -> Any:
        """Return the Hessian as a sparse matrix. The rows must be compressed."""
        return cast(CompressedRows, self.rows).sparse_gram(self.curvatures)

    def along(self, directions: Any) -> Projection:
        """Project the rows on directions, each a row of weights for the columns of `rows`."""
        z = self.rows.times(directions)
        return Projection(z * self.scores, np.multiply(z, np.sqrt(self.curvatures), out=z))

    def leverages(self, inverse_hessian: Matrix) -> Vector:
        """Return each row's entry on the diagonal of the hat matrix."""
        return self.curvatures * self.rows.quadratic_forms(inverse_hessian)


@dataclass(frozen=True)
class RowsAtRisk(FittedRows):
    """All the rows of a Cox fit, where a row's derivatives depend on the rest of its risk set."""

    # The order of the rows in their risk sets, and their linear predictors in that order.
    order: Index
    sets: RiskSets
    eta: Vector

    def hessian(self) -> Matrix:
        width = self.rows.sums(self.scores[None]).shape[1]
        root = self._hessian_root(self.rows.times(np.eye(width)).take(self.order, axis=1))
        return root @ root.T

    def along(self, directions: Any) -> Projection:
        z = self.rows.times(directions).take(self.order, axis=1)
        table_order = np.argsort(self.order)
        scores = self.sets.score_residuals(self.eta, z).take(table_order, axis=1)
        return Projection(scores, self._hessian_root(z).take(table_order, axis=1))

    def leverages(self, inverse_hessian: Matrix) -> Vector:
        """Return one approximate leverage for all rows: parameters / (2 * events), up to 0.2."""
        return np.full(len(self.order), min(len(inverse_hessian) / self.sets.events.sum() / 2, 0.2))

    def _hessian_root(self, z: Matrix) -> Matrix:
        """Return R such that R R' is the Hessian of z (columns by rows), overwriting z."""
        mean = z @ self.sets.shares
        root = self.sets.hessian_root(self.eta, z)
        # The first column is zero, and so is free to hold the term for the mean.
        root[:, 0] = mean * np.sqrt(self.sets.weights @ self.sets.events)
        return root


@dataclass(frozen=True)
class RowModel:
    """One fit, with all that a pass needs to go from a block to its `FittedRows`."""

    family: Family
    basis: Basis
    origin: Vector
    # On the columns of `FittedRows.rows`.
    slopes: Vector

    def chunks(self, block: Block, directions: int = 0) -> Iterator[FittedRows]:
        """Yield the block in parts that are short enough to project on so many directions."""
        distribution = self.family.distribution
        if (at_risk := self.family.risk_sets(block)) is not None:
            order, sets = at_risk
            rows, eta = self._predicted(block)
            by_row = np.empty((3, len(eta)))
            by_row[:, order] = _deviance_and_derivatives(sets, block.y, eta[order])
            deviances, scores, curvatures = block.weights_or_ones * by_row
            whole = slice(None)
            yield RowsAtRisk(whole, rows, deviances, scores, curvatures, order, sets, eta[order])
            return
        step = max(BLOCK_CELLS // (self.basis.cells_per_row + 2 * directions), 16)
        for start in range(0, len(block.y), step):
            cut = slice(start, start + step)
            chunk = block.take(cut)
            rows, eta = self._predicted(chunk)
            weights = chunk.weights_or_ones * distribution.precision(chunk)
            by_row = _deviance_and_derivatives(distribution, chunk.y, eta)
            yield FittedRows(cut, rows, *(weights * by_row))

    def _predicted(self, block: Block) -> tuple[RowMatrix, Vector]:
        """Return the block's `FittedRows.rows`, and their linear predictors."""
        rows = layout_of(self.basis).rows(block.x, self.origin)
        eta = rows.times(self.slopes[None])[0] + block.offset_or_zeros
        farthest = self.family.distribution.farthest
        return rows, np.clip(eta, -farthest, farthest)


def used_rows(block: Block, labels: Index) -> Block:
    """Return the rows of a block whose label is not negative."""
    return block.take(np.flatnonzero(labels >= 0))


def _deviance_and_derivatives(loss: Distribution | RiskSets, y: Vector, eta: Vector) -> Matrix:
    """Return three rows: the unweighted `deviances`, `scores` and `curvatures` of `FittedRows`."""
    return np.array(
        [loss.unit_deviance(y, eta), loss.negative_gradient(y, eta.copy()), loss.curvature(y, eta)]
    )
