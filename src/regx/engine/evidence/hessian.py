"""The Hessian of a loss on dense features and sparse levels, and its inverse under a ridge."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.linalg
from scipy.sparse.linalg import LinearOperator, cg

from regx.engine.arrays import Array, Index, Mask, Matrix, Vector
from regx.errors import FitError

# Conjugate gradients stop at this share of the first residual. Further Newton steps do the rest.
ACCURACY = 1e-5
MOST_ITERATIONS = 500


@dataclass(frozen=True)
class Blocks:
    """The matrix [[C, B'], [B, A]], on a point's dense entries and then its sparse ones."""

    dense: Matrix
    between: Matrix
    sparse: Any

    def __add__(self, more: "Blocks") -> "Blocks":
        return Blocks(
            self.dense + more.dense, self.between + more.between, self.sparse + more.sparse
        )

    def take(self, kept: Mask) -> "Blocks":
        dense, sparse = map(np.flatnonzero, np.split(kept, [len(self.dense)]))
        return Blocks(
            self.dense.take(dense, axis=0).take(dense, axis=1),
            self.between[np.ix_(sparse, dense)],
            self.sparse[sparse][:, sparse],
        )

    def times(self, vector: Vector) -> Vector:
        dense, sparse = np.split(vector, [len(self.dense)])
        on_dense = self.dense @ dense + sparse @ self.between
        return np.append(on_dense, self.between @ dense + self.sparse @ sparse)


@dataclass(frozen=True)
class PartsHessian:
    """The Hessian of each linear predictor by itself."""

    by_output: list[Blocks]
    # Whether any rows were multiplied in single precision. It is then factored in that too.
    is_single: bool
    # Those of the rows, if they are held.
    curvatures: Matrix | None = None

    def __add__(self, more: "PartsHessian") -> "PartsHessian":
        pairs = zip(self.by_output, more.by_output, strict=True)
        is_single = self.is_single or more.is_single
        return PartsHessian([ours + theirs for ours, theirs in pairs], is_single)

    @cached_property
    def diagonal(self) -> Vector:
        """The mean of the predictors' diagonals."""
        diagonals = [np.append(of.dense.diagonal(), of.sparse.diagonal()) for of in self.by_output]
        return np.asarray(np.mean(diagonals, axis=0))

    def take(self, kept: Mask) -> "PartsHessian":
        return replace(self, by_output=[blocks.take(kept) for blocks in self.by_output])

    def inverse(self, ridge: Vector) -> "Posterior":
        dtype = np.float32 if self.is_single else np.float64
        least = 1e-14 * self.diagonal[0]
        return Posterior([Factor(blocks, ridge + least, dtype) for blocks in self.by_output])


class Factor:
    """One predictor's Hessian with a ridge on its diagonal, factored.

    `solve` is exact. The variances take each sparse entry to be independent of all the others.
    """

    def __init__(self, blocks: Blocks, ridge: Vector, dtype: type) -> None:
        self._blocks = blocks
        self.dense_count = len(blocks.dense)
        # Rounding must not leave the matrix with an eigenvalue below zero.
        rounding = 4 * float(np.finfo(dtype).eps) * self.dense_count**0.5
        diagonal = np.append(blocks.dense.diagonal(), blocks.sparse.diagonal())
        self.ridge = ridge + rounding * diagonal
        self._diagonal = diagonal + self.ridge
        # Scaled to a diagonal of ones, the matrix is within the range of single precision.
        self._scales = self._diagonal[: self.dense_count] ** -0.5
        matrix: Array = np.empty(blocks.dense.shape, dtype)
        for start in range(0, self.dense_count, 64):
            rows = slice(start, start + 64)
            matrix[rows] = blocks.dense[rows] * self._scales * self._scales[rows, None]
        np.fill_diagonal(matrix, 1.0)
        # The transpose is the same matrix, in the order that LAPACK can overwrite.
        factor = scipy.linalg.get_lapack_funcs("potrf", [matrix])
        self._root, failure = factor(matrix.T, lower=1, overwrite_a=1)
        if failure or not np.isfinite(self._root.diagonal()).all():
            raise FitError(
                "the additive model's equations left the range of double precision.",
                "look for an extreme value in the data.",
            )

    def solve(self, right_side: Vector) -> Vector:
        if len(right_side) == self.dense_count:
            return self._solve_apart(right_side)
        shape = len(right_side), len(right_side)
        matrix = LinearOperator(
            shape, lambda u: self._blocks.times(u) + self.ridge * u, dtype=float
        )
        apart = LinearOperator(shape, self._solve_apart, dtype=float)
        solution, _ = cg(matrix, right_side, rtol=ACCURACY, maxiter=MOST_ITERATIONS, M=apart)
        return np.asarray(solution)

    @cached_property
    def variances(self) -> Vector:
        of_dense = np.einsum("ij,ij->j", self._inverse_root, self._inverse_root)
        return np.append(of_dense * self._scales**2, 1 / self._diagonal[self.dense_count :])

    def covariance(self, entries: Index) -> Matrix:
        """Return the inverse among some dense entries."""
        columns = self._inverse_root[entries.min(initial=self.dense_count) :, entries]
        columns = columns * self._scales[entries]
        return np.asarray(columns.T @ columns)

    @cached_property
    def _inverse_root(self) -> Array:
        invert = scipy.linalg.get_lapack_funcs("trtri", [self._root])
        return np.asarray(invert(self._root, lower=1)[0])

    def _solve_apart(self, right_side: Vector) -> Vector:
        """Solve as if B were zero and A diagonal."""
        dense, sparse = np.split(right_side, [self.dense_count])
        dense = dense * self._scales
        size = np.abs(dense).max() or 1.0
        solved = (dense / size).astype(self._root.dtype)
        substitute = scipy.linalg.get_blas_funcs("trsv", [self._root])
        for transposed in (0, 1):
            solved = substitute(self._root, solved, lower=1, trans=transposed)
        return np.append(solved * self._scales * size, sparse / self._diagonal[self.dense_count :])


@dataclass(frozen=True)
class Posterior:
    """The factors of all the linear predictors. Several predictors are held to a sum of zero."""

    factors: list[Factor]

    @property
    def free_share(self) -> float:
        return free_share(len(self.factors))

    def solve(self, right_side: Matrix) -> Matrix:
        pairs = zip(self.factors, right_side, strict=True)
        solution = np.array([factor.solve(side) for factor, side in pairs])
        return solution - solution.mean(axis=0) if len(solution) > 1 else solution

    @cached_property
    def freedom(self) -> Vector:
        by_output = [1 - factor.ridge * factor.variances for factor in self.factors]
        return np.asarray(np.maximum(np.sum(by_output, axis=0), 0.0) * self.free_share)


def free_outputs(outputs: int) -> int:
    """Return how many of a feature's weights are free: of K that sum to zero, K - 1 are."""
    return max(outputs - 1, 1)


def free_share(outputs: int) -> float:
    return free_outputs(outputs) / outputs
