"""The deviance of the fit behind a tall table's effects, and its exact Hessian, for `RidgeFit`.

A point's entries are absorbed levels and others. Of those others, the free ones are fitted; the
rest depend on them, and stay at zero.
"""

import operator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse

from regx.caching import cached_property
from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.evidence.triangles import inverse_of_factor
from regx.engine.inference.absorbing import AbsorbedHessian
from regx.engine.inference.features import Features
from regx.engine.inference.fitted_rows import RowModel, used_rows
from regx.engine.rows.blocks import Block, Rows

# A feature depends on others if they leave less than this share of its variance.
DEPENDENT = 1e-10
# The units' absorbed lines add up to the common one. A ridge of this share of their curvature
# leaves their mean to that, and is too weak to do anything else.
UNIT_LINE_RIDGE = 1e-5
# Outside least squares, a step that moves a linear predictor this far can be trusted.
LONGEST_STEP = 3.0


class EffectsSums(NamedTuple):
    """What one pass over the rows gives at a point: `ridge_fit.Sums`, and the Hessian."""

    deviance: float = 0.0
    squared_scores: float = 0.0
    # The Hessian's entry for the intercept.
    curvature: float = 0.0
    # The number of rows: a row is one piece of evidence, whatever its weight.
    weight: float = 0.0
    negative_gradient: Any = 0.0
    # A matrix while blocks are added up, and then an `AbsorbedHessian`.
    hessian: Any = 0.0

    def plus(self, more: "EffectsSums") -> "EffectsSums":
        return EffectsSums(*map(operator.add, self, more))


class EffectsLoss:
    """The deviance of some features on the rows whose label is not negative."""

    def __init__(self, features: Features, rows: Rows, labels: Index, null_intercept: float):
        self.family = family = features.family
        unit = np.inf if family.is_least_squares else family.distribution.unit
        self.longest_step = LONGEST_STEP * unit
        self._features = features
        self._rows = rows
        self._labels = labels
        self.null_point = np.append(np.zeros(len(features.kept)), null_intercept)[None]
        # The part of the ridge that is never tuned. The first pass sets it.
        self.fixed_ridge = np.zeros(self.null_point.size)
        self.null = self._pass(self.null_point)

        self.levels = np.flatnonzero(features.absorbed)
        self.others = np.flatnonzero(~features.absorbed)
        is_shrunk = np.append(features.smooth_part, -1)[self.others] >= 0
        self.free_among_others, null_basis = _independent(self.null, is_shrunk)
        self.free = self.others[self.free_among_others]
        # An orthonormal basis, in columns, of the changes to a point that alter no prediction.
        self.null_space = np.linalg.qr(self.with_levels(null_basis.T, self.null.hessian).T).Q
        self._is_fitted = features.absorbed.copy()
        self._is_fitted[self.free] = True

    def sums(self, point: Matrix) -> EffectsSums:
        """Return the sums at a point, with no gradient along the entries that are not fitted."""
        sums = self.null
        if not np.array_equal(point, self.null_point):
            sums = self._pass(point, self.null if self.family.is_least_squares else None)
        return sums._replace(negative_gradient=sums.negative_gradient * self._is_fitted)

    def hessian(self, point: Matrix, sums: EffectsSums, *, exact: bool) -> "EffectsHessian":
        """Return the Hessian, raised for any level that by itself would step too far.

        A level whose few rows are fitted badly has a gradient but hardly any curvature. None is
        raised near the minimum.
        """
        features = self._features
        reach = self.longest_step * np.append(features.scale, 1.0)
        least = features.indicators * np.abs(sums.negative_gradient[0]) / reach
        raised = sums.hessian.at_least(least[self.levels], least[self.others])
        return EffectsHessian(self, raised, np.zeros(point.size))

    def with_levels(self, steps: Matrix, hessian: AbsorbedHessian) -> Matrix:
        """Extend steps in the other entries with the levels' steps that best offset them."""
        whole = np.empty((len(steps), self.null_point.size))
        whole[:, self.others] = steps
        whole[:, self.levels] = -steps @ hessian.on_levels
        return whole

    def _pass(self, point: Matrix, same_hessian: EffectsSums | None = None) -> EffectsSums:
        """Return the sums at a point, from one pass. The Hessian of `same_hessian` is reused."""
        onto = self._features.onto
        is_level = self._features.absorbed
        form = "sparse_hessian" if is_level.any() else "hessian"
        task = partial(_block_sums, self._features.at(point[0]), None if same_hessian else form)
        blocks = self._rows.map(task, self._labels, "Fitting effects")
        sums = reduce(EffectsSums.plus, (of_block for _, of_block in blocks))
        sums = sums._replace(negative_gradient=sums.negative_gradient @ onto)
        if same_hessian:
            return sums._replace(curvature=same_hessian.curvature, hessian=same_hessian.hessian)
        curvature = float(sums.hessian[-1, -1])
        if not self.fixed_ridge.any():
            self.fixed_ridge = (is_level & self._features.of_time) * UNIT_LINE_RIDGE * curvature
        hessian = AbsorbedHessian.of(sums.hessian, onto, is_level, self.fixed_ridge)
        return sums._replace(curvature=curvature, hessian=hessian)


@dataclass(frozen=True)
class EffectsHessian:
    """The objective's Hessian, which solves on the entries that are fitted."""

    loss: EffectsLoss
    absorbed: AbsorbedHessian
    ridge: Vector

    @property
    def diagonal(self) -> Vector:
        """The null fit's, of scaled features. At the fit itself, separated rows have none left."""
        return np.full(len(self.ridge), self.loss.null.curvature)

    def inverse(self, ridge: Vector) -> "EffectsHessian":
        return replace(self, ridge=ridge)

    @property
    def on_free(self) -> Matrix:
        """The inverse among the free entries."""
        return self._inverse_root.T @ self._inverse_root

    @cached_property
    def _inverse_root(self) -> Matrix:
        """The inverse of the lower Cholesky factor among the free entries."""
        free = self.loss.free_among_others
        hessian = self.absorbed.complement.take(free, axis=0).take(free, axis=1)
        if not len(hessian):
            return np.zeros((0, 0))
        # The small addition keeps it positive where separated rows have lost all curvature.
        least = 1e-14 * self.loss.null.curvature
        hessian[np.diag_indices(len(hessian))] += self.ridge[self.loss.free] + least
        return inverse_of_factor(scipy.linalg.cholesky(hessian.T, lower=True, overwrite_a=True))

    @cached_property
    def freedom(self) -> Vector:
        freedom = np.zeros(len(self.ridge))
        freedom[self.loss.levels] = 1.0
        variances = np.einsum("ij,ij->j", self._inverse_root, self._inverse_root)
        freedom[self.loss.free] = 1 - self.ridge[self.loss.free] * variances
        return freedom

    def solve(self, right_side: Matrix) -> Matrix:
        return self.solve_sparse(scipy.sparse.csr_array(right_side))[0]

    def solve_sparse(self, right_sides: Any) -> tuple[Matrix, Mask]:
        """Solve Hx = b for each row b of a sparse matrix. Return each x, and which b have none."""
        loss = self.loss
        of_levels = right_sides[:, loss.levels]
        of_free = right_sides[:, loss.free]
        if len(loss.levels):
            of_free = of_free - of_levels @ self.absorbed.on_levels[loss.free_among_others].T
        others = np.zeros((right_sides.shape[0], len(loss.others)))
        others[:, loss.free_among_others] = of_free @ self._inverse_root.T @ self._inverse_root
        solutions = loss.with_levels(others, self.absorbed)
        among_levels, unsolved = self.absorbed.solve(of_levels.toarray())
        solutions[:, loss.levels] += among_levels
        return solutions, unsolved


def _block_sums(model: RowModel, form: str | None, block: Block, labels: Index) -> EffectsSums:
    """Return a block's sums on the columns of `FittedRows.rows`, with any such form of Hessian."""
    sums = EffectsSums()
    for chunk in model.chunks(used_rows(block, labels)):
        of_chunk = EffectsSums(
            deviance=float(chunk.deviances.sum()),
            squared_scores=float(chunk.scores @ chunk.scores),
            weight=len(chunk.scores),
            negative_gradient=chunk.rows.sums(chunk.scores[None]),
            hessian=getattr(chunk, form)() if form else 0.0,
        )
        sums = sums.plus(of_chunk)
    return sums


def _independent(sums: EffectsSums, is_shrunk: Mask) -> tuple[Index, Matrix]:
    """Return which unabsorbed entries to fit, and a basis of the null space of the design.

    A pivoted Cholesky factor finds the unshrunk features that depend on the rest. Those that are
    shrunk are always fitted, since their penalty gives them one best value.
    """
    unshrunk = np.flatnonzero(~is_shrunk)
    gram = sums.hessian.complement[np.ix_(unshrunk, unshrunk)] / sums.curvature
    factor, pivots, rank, _ = scipy.linalg.lapack.dpstrf(gram, tol=DEPENDENT)
    if gram.diagonal().max() <= DEPENDENT:
        # LAPACK takes its first pivot however small that is.
        rank = 0
    kept, dependent = np.split(unshrunk[pivots - 1], [rank])
    null_basis = np.zeros((len(is_shrunk), len(dependent)))
    null_basis[kept] = -scipy.linalg.solve_triangular(factor[:rank, :rank], factor[:rank, rank:])
    null_basis[dependent] = np.eye(len(dependent))
    return np.union1d(kept, np.flatnonzero(is_shrunk)), null_basis
