"""The features that effects are estimated on, and the rows of a block in their terms."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.families.family import Family
from regx.engine.rows.blocks import BLOCK_CELLS, Block
from regx.engine.rows.sparse import SparseRows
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


class FittedRows(NamedTuple):
    """Some rows of a block, at one fit. Each vector is times the rows' weights."""

    cut: slice
    # On the basis, less its `origin`, and then a column of ones.
    rows: DenseRows | SparseRows
    deviances: Vector
    scores: Vector
    curvatures: Vector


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
        for cut in (slice(start, start + step) for start in range(0, len(block.y), step)):
            chunk, family = block.take(cut), self.family
            rows = self._expanded(chunk.x)
            eta = rows.times(self.slopes[None])[0] + chunk.offset_or_zeros
            eta = np.clip(eta, -family.farthest, family.farthest)
            weights = chunk.weights_or_ones * family.precision(chunk)
            deviances = weights * family.unit_deviance(chunk.y, eta)
            curvatures = weights * family.curvature(chunk.y, eta)
            yield FittedRows(
                cut, rows, deviances, weights * family.descent(chunk.y, eta), curvatures
            )

    def _expanded(self, x: Matrix) -> DenseRows | SparseRows:
        if self.basis.sparse:
            return self.basis.sparse_rows(x).with_last(np.ones(len(x)))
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

    @staticmethod
    def of(family: Family, preparation: Preparation, wanted: Mask) -> "Features":
        """A smooth part has a total variance of 1, and any other feature a variance of 1."""
        basis, blocks, smooth = preparation.basis, preparation.blocks, preparation.smooth
        of_block = np.sqrt(np.bincount(blocks, preparation.deviation**2))[blocks]
        scale = np.where(smooth, of_block, preparation.deviation)
        kept = np.flatnonzero(wanted & (scale > 0))
        on_basis = preparation.from_basis[:, kept] @ scipy.sparse.diags_array(1 / scale[kept])
        centre = preparation.centre.mean[:-1]
        # Sparse rows stay sparse: the column of ones does their centring.
        origin = np.zeros(basis.width) if basis.sparse else centre
        last = ((origin - centre) @ on_basis)[None]
        onto = scipy.sparse.block_array([[on_basis, None], [last, np.ones((1, 1))]], format="csr")
        parts = np.where(smooth, blocks, -1)[kept]
        return Features(family, preparation, kept, scale[kept], parts, onto, origin)

    def at(self, point: Vector) -> RowModel:
        return RowModel(self.family, self.preparation.basis, self.origin, self.onto @ point)

    def on_points(self, contrasts: Any) -> Any:
        """From sparse contrasts of the preparation's features to contrasts of a point."""
        scaled = contrasts[:, self.kept] @ scipy.sparse.diags_array(1 / self.scale)
        return scipy.sparse.hstack([scaled, np.zeros((scaled.shape[0], 1))], format="csr")
