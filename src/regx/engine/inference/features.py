"""The features that effects are estimated on, and the rows of a block in their terms."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.families.family import Family
from regx.engine.rows.blocks import BLOCK_CELLS, Block
from regx.engine.rows.compressed import CompressedRows
from regx.engine.rows.sparse import SparseRows
from regx.engine.solvers.risk_sets import RiskSets
from regx.engine.terms.basis import Basis
from regx.engine.terms.preparation import Preparation


class DenseRows(NamedTuple):
    """With the methods of `SparseRows`."""

    z: Matrix

    def times(self, slopes: Any) -> Matrix:
        return np.asarray(slopes @ self.z.T)

    def sums(self, weights: Matrix) -> Matrix:
        return weights @ self.z

    def gram(self, weights: Vector) -> Matrix:
        weighted = self.z * np.sqrt(weights)[:, None]
        return weighted.T @ weighted

    def quadratic_forms(self, matrix: Matrix) -> Vector:
        return np.asarray(np.einsum("ij,ij->i", self.z @ matrix, self.z))


@dataclass(frozen=True)
class FittedRows:
    """Some rows of a block, at one fit. Each vector is times the rows' weights.

    A direction is a row of weights for the columns of `rows`.
    """

    cut: slice
    # On the basis, less its `origin`, and then a column of ones.
    rows: DenseRows | SparseRows | CompressedRows
    deviances: Vector
    scores: Vector
    curvatures: Vector

    def hessian(self) -> Matrix:
        return self.rows.gram(self.curvatures)

    def along(self, directions: Any) -> tuple[Matrix, Matrix]:
        """Directions by rows: each row's score, and the root of its part of the Hessian."""
        z = self.rows.times(directions)
        return z * self.scores, np.multiply(z, np.sqrt(self.curvatures), out=z)

    def leverages(self, bread: Matrix) -> Vector:
        return self.curvatures * self.rows.quadratic_forms(bread)


@dataclass(frozen=True)
class RowsAtRisk(FittedRows):
    """All the rows of a Cox model, which count by how they differ from those at risk with them."""

    order: Index
    sets: RiskSets
    # In that order.
    eta: Vector

    def hessian(self) -> Matrix:
        width = self.rows.sums(self.scores[None]).shape[1]
        curved = self._curved(self.rows.times(np.eye(width)).take(self.order, axis=1))
        return curved @ curved.T

    def along(self, directions: Any) -> tuple[Matrix, Matrix]:
        z, back = self.rows.times(directions).take(self.order, axis=1), np.argsort(self.order)
        scores = self.sets.score_residuals(self.eta, z)
        return scores.take(back, axis=1), self._curved(z).take(back, axis=1)

    def leverages(self, bread: Matrix) -> Vector:
        """The same for all, and enough to allow for the events that the coefficients use up."""
        return np.full(len(self.order), min(len(bread) / self.sets.events.sum() / 2, 0.2))

    def _curved(self, z: Matrix) -> Matrix:
        # The first row differs from no earlier one, so it is free to hold the mean's own term.
        mean, sets = z @ self.sets.shares, self.sets
        curved = sets.curved(self.eta)
        z = curved.with_ties(curved.of(z, slice(None), np.zeros(len(z))))
        z[:, 0] = mean * np.sqrt(sets.weights @ sets.events)
        return z


@dataclass(frozen=True)
class RowModel:
    """All that a pass needs to go from a block to its `FittedRows`."""

    family: Family
    basis: Basis
    origin: Vector
    slopes: Vector

    def chunks(self, block: Block, outputs: int = 0) -> Iterator[FittedRows]:
        """Short enough that each row can have so many `outputs`."""
        step = max(BLOCK_CELLS // max(self.basis.cells_per_row, outputs), 16)
        family, at_risk = self.family.distribution, self.family.risk_sets(block)
        step = step if at_risk is None else len(block.y)
        for cut in (slice(start, start + step) for start in range(0, len(block.y), step)):
            chunk = block.take(cut)
            rows = self._expanded(chunk.x)
            eta = rows.times(self.slopes[None])[0] + chunk.offset_or_zeros
            eta = np.clip(eta, -family.farthest, family.farthest)
            weights, y = chunk.weights_or_ones * family.precision(chunk), chunk.y
            order, loss = at_risk or (slice(None), family)
            eta, by_row = eta[order], np.empty((3, len(y)))
            by_row[:, order] = [
                own(y, eta.copy()) for own in (loss.unit_deviance, loss.descent, loss.curvature)
            ]
            deviances, scores, curvatures = weights * by_row
            given = cut, rows, deviances, scores, curvatures
            yield FittedRows(*given) if at_risk is None else RowsAtRisk(*given, *at_risk, eta)

    def _expanded(self, x: Matrix) -> DenseRows | SparseRows | CompressedRows:
        if self.basis.sparse:
            return self.basis.sparse_rows(x, self.origin).with_last(np.ones(len(x)))
        return DenseRows(np.column_stack([self.basis.expand(x) - self.origin, np.ones(len(x))]))


@dataclass(frozen=True)
class Features:
    """Some of a preparation's features, centred and scaled. A point ends with the intercept."""

    family: Family
    preparation: Preparation
    kept: Index
    scale: Vector
    # For each kept feature, the smooth part of a curve or a pair that it belongs to, or -1.
    smooth: Index
    # Sparse, from a point to slopes on the columns of `FittedRows.rows`.
    onto: Any
    origin: Vector
    # Which entries of a point are levels of large categories. They are not centred.
    absorbed: Mask

    @staticmethod
    def of(family: Family, preparation: Preparation, wanted: Mask, absorbed: Mask) -> "Features":
        """A smooth part has a total variance of 1, and any other feature a variance of 1."""
        basis, blocks, smooth = preparation.basis, preparation.blocks, preparation.smooth
        of_block = np.sqrt(np.bincount(blocks, preparation.deviation**2))[blocks]
        scale = np.where(smooth, of_block, preparation.deviation)
        kept = np.flatnonzero(wanted & (scale > 0))
        on_basis = preparation.from_basis[:, kept] @ scipy.sparse.diags_array(1 / scale[kept])
        centre = preparation.centre.mean[:-1]
        # Sparse rows stay sparse: the column of ones does their centring.
        origin = np.zeros(basis.width) if basis.sparse else centre
        origin = preparation.centre.origin[:-1] if basis.compressed else origin
        absorbed = absorbed[kept]
        last = ((origin - centre) @ on_basis + absorbed * (centre @ on_basis))[None]
        onto = scipy.sparse.block_array([[on_basis, None], [last, np.ones((1, 1))]], format="csr")
        parts = np.where(smooth, blocks, -1)[kept]
        return Features(
            family, preparation, kept, scale[kept], parts, onto, origin, np.append(absorbed, False)
        )

    @property
    def indicators(self) -> Mask:
        """Which entries of a point are levels, or flags for gaps."""
        return np.array([*map(self.preparation.is_indicator, self.kept.tolist()), False])

    def at(self, point: Vector) -> RowModel:
        return RowModel(self.family, self.preparation.basis, self.origin, self.onto @ point)

    def at_least_expected(self, variance: Vector, expected: Vector) -> Vector:
        """Classes that a fit all but separates leave no residuals to show its errors."""
        centre = self.preparation.centre
        return np.maximum(
            variance, self.family.can_separate * expected * centre.weight / centre.rows
        )

    def on_points(self, contrasts: Any) -> Any:
        """From sparse contrasts of the preparation's features to contrasts of a point."""
        scaled = contrasts[:, self.kept] @ scipy.sparse.diags_array(1 / self.scale)
        return scipy.sparse.hstack([scaled, np.zeros((scaled.shape[0], 1))], format="csr")
