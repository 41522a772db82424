"""The deviance of the fit behind a tall table's effects, and its exact Hessian, for `RidgeFit`.

A point's entries are absorbed levels and others. Of those others, the free ones are fitted; the
rest depend on them, and stay at zero.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse

from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.inference.absorbing import AbsorbedHessian
from regx.engine.inference.features import Features
from regx.engine.inference.fitted_rows import FittedRows, RowModel, used_rows
from regx.engine.rows.blocks import Block, Rows

# A feature depends on others if they leave less than this share of its variance.
DEPENDENT = 1e-10


@dataclass(frozen=True)
class EffectsSums:
    """What one pass over the rows gives at a point: `ridge_fit.Sums`, and the Hessian."""

    deviance: float
    squared_scores: float
    # The Hessian's entry for the intercept.
    curvature: float
    # The number of rows: a row is one piece of evidence, whatever its weight.
    weight: float
    negative_gradient: Matrix
    hessian: AbsorbedHessian


class EffectsLoss:
    """The deviance of some features on the rows whose label is not negative."""

    def __init__(self, features: Features, rows: Rows, labels: Index, null_intercept: float):
        self.family = features.family
        self._features = features
        self._rows = rows
        self._labels = labels
        self.null_point = np.append(np.zeros(len(features.kept)), null_intercept)[None]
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
        return replace(sums, negative_gradient=sums.negative_gradient * self._is_fitted)

    def hessian(self, point: Matrix, sums: EffectsSums, *, exact: bool) -> "EffectsHessian":
        return EffectsHessian(self, sums.hessian)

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
        hessian_of = None
        if same_hessian is None:
            hessian_of = operator.methodcaller("sparse_hessian" if is_level.any() else "hessian")
        task = partial(_block_totals, self._features.at(point[0]), hessian_of)
        blocks = self._rows.map(task, self._labels, "Fitting effects")
        totals = reduce(_Totals.plus, (of_block for _, of_block in blocks))
        if same_hessian is None:
            on_features = onto.T @ (onto.T @ totals.hessian).T
            hessian = AbsorbedHessian(on_features, is_level)
            curvature = on_features[-1, -1]
        else:
            hessian = same_hessian.hessian
            curvature = same_hessian.curvature
        gradient = totals.negative_gradient @ onto
        return EffectsSums(
            totals.deviance, totals.squared_scores, curvature, totals.rows, gradient, hessian
        )


class EffectsHessian(NamedTuple):
    loss: EffectsLoss
    absorbed: AbsorbedHessian

    @property
    def diagonal(self) -> Vector:
        """The null fit's, of scaled features. At the fit itself, separated rows have none left."""
        return np.full(self.loss.null_point.size, self.loss.null.curvature)

    def inverse(self, ridge: Vector) -> "EffectsInverse":
        return EffectsInverse(self.loss, self.absorbed, ridge)


@dataclass(frozen=True)
class EffectsInverse:
    """The inverse of the objective's Hessian, on the entries that are fitted."""

    loss: EffectsLoss
    absorbed: AbsorbedHessian
    ridge: Vector

    @cached_property
    def on_free(self) -> Matrix:
        """The inverse among the free entries."""
        free = self.loss.free_among_others
        hessian = self.absorbed.complement[np.ix_(free, free)]
        if not len(hessian):
            return np.zeros((0, 0))
        # The small addition keeps it positive where separated rows have lost all curvature.
        least = 1e-14 * self.loss.null.curvature
        hessian[np.diag_indices(len(hessian))] += self.ridge[self.loss.free] + least
        lower, _ = scipy.linalg.lapack.dpotri(scipy.linalg.cholesky(hessian, lower=True), lower=1)
        return np.asarray(lower + np.tril(lower, -1).T)

    @property
    def freedom(self) -> Vector:
        freedom = np.zeros(len(self.ridge))
        freedom[self.loss.levels] = 1.0
        freedom[self.loss.free] = 1 - self.ridge[self.loss.free] * self.on_free.diagonal()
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
        others[:, loss.free_among_others] = of_free @ self.on_free
        solutions = loss.with_levels(others, self.absorbed)
        among_levels, unsolved = self.absorbed.solve(of_levels.toarray())
        solutions[:, loss.levels] += among_levels
        return solutions, unsolved


class _Totals(NamedTuple):
    """Sums over some rows, with derivatives on the columns of `FittedRows.rows`."""

    rows: int = 0
    deviance: float = 0.0
    squared_scores: float = 0.0
    negative_gradient: Any = 0.0
    hessian: Any = 0.0

    def plus(self, more: "_Totals") -> "_Totals":
        return _Totals(*map(operator.add, self, more))


def _block_totals(
    model: RowModel, hessian_of: Callable[[FittedRows], Any] | None, block: Block, labels: Index
) -> _Totals:
    totals = _Totals()
    for chunk in model.chunks(used_rows(block, labels)):
        scores = chunk.scores
        gradient = chunk.rows.sums(scores[None])
        hessian = 0.0 if hessian_of is None else hessian_of(chunk)
        deviance = float(chunk.deviances.sum())
        squares = float(scores @ scores)
        totals = totals.plus(_Totals(len(scores), deviance, squares, gradient, hessian))
    return totals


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
