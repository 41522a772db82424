"""The Hessian of a loss on dense features and sparse levels, and its inverse under a ridge."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.linalg
from scipy.sparse.linalg import LinearOperator, cg

from regx.caching import cached_property
from regx.engine.arrays import Array, Index, Mask, Matrix, Vector
from regx.engine.evidence.triangles import factor_in_place, fill_scaled_triangle, inverse_of_factor
from regx.engine.evidence.word_products import WordProducts
from regx.errors import FitError

# Conjugate gradients stop at this share of the first residual. Further Newton steps do the rest.
ACCURACY = 1e-3
MOST_ITERATIONS = 500
# With words each iteration passes over the texts, and a rougher solve is cheaper in the end.
ACCURACY_WITH_WORDS = 0.1
ACCURACY_OF_TRACE = 0.03


@dataclass(frozen=True)
class Blocks:
    """The matrix [[C, B'], [B, A]], on a point's dense entries and then its sparse ones."""

    dense: Matrix
    between: Matrix
    sparse: Any
    # For each sparse entry: its place on the axis that has most such entries, or -1 if it is on
    # another. Entries at one place, such as a unit's, share their rows.
    places: Index
    # The last entries may be words. Their block of A is then this, and is empty in `sparse`.
    words: WordProducts | None = None

    @cached_property
    def first_word(self) -> int:
        """The number of entries before those of words."""
        words = len(self.words.diagonal) if self.words else 0
        return len(self.dense) + len(self.places) - words

    @cached_property
    def diagonal(self) -> Vector:
        diagonal = np.append(self.dense.diagonal(), self.sparse.diagonal())
        if self.words:
            diagonal[self.first_word :] = self.words.diagonal
        return diagonal

    @cached_property
    def by_place(self) -> tuple[Index, Array]:
        """The sparse entries that have a place, as places by entries, and each place's block of A.

        Rows between two knots join two places. What they share is added to both diagonals, which
        errs towards a larger matrix.
        """
        placed = np.flatnonzero(self.places >= 0)
        if not len(placed):
            return np.zeros((0, 1), np.int64), np.zeros((0, 1, 1))
        entries = placed[np.argsort(self.places[placed], kind="stable")]
        entries = entries.reshape(self.places.max() + 1, -1)
        size = entries.shape[1]
        pairs = entries.repeat(size), np.tile(entries, size).ravel()
        blocks = np.reshape(self.sparse[pairs], (-1, size, size))
        shared = (abs(self.sparse) @ (self.places >= 0))[entries] - np.abs(blocks).sum(axis=2)
        return entries, blocks + np.maximum(shared, 0.0)[:, None] * np.eye(size)

    def __add__(self, more: "Blocks") -> "Blocks":
        dense = self.dense + more.dense
        sparse = self.sparse + more.sparse
        words = self.words + more.words if self.words and more.words else None
        return Blocks(dense, self.between + more.between, sparse, self.places, words)

    def take(self, kept: Mask) -> "Blocks":
        dense, sparse = map(np.flatnonzero, np.split(kept, [len(self.dense)]))
        return Blocks(
            self.dense.take(dense, axis=0).take(dense, axis=1),
            self.between[np.ix_(sparse, dense)],
            self.sparse[sparse][:, sparse],
            self.places[sparse],
            self.words and self.words.take(kept[self.first_word :]),
        )

    def times(self, vector: Vector) -> Vector:
        dense, sparse = np.split(vector, [len(self.dense)])
        on_dense = self.dense @ dense + sparse @ self.between
        product = np.append(on_dense, self.between @ dense + self.sparse @ sparse)
        if self.words:
            product[self.first_word :] += self.words.times(vector[self.first_word :])
        return product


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
        return np.asarray(np.mean([blocks.diagonal for blocks in self.by_output], axis=0))

    def take(self, kept: Mask) -> "PartsHessian":
        return replace(self, by_output=[blocks.take(kept) for blocks in self.by_output])

    def inverse(self, ridge: Vector) -> "Posterior":
        dtype = np.float32 if self.is_single else np.float64
        least = 1e-14 * self.diagonal[0]
        return Posterior([Factor(blocks, ridge + least, dtype) for blocks in self.by_output])


class Factor:
    """One predictor's Hessian with a ridge on its diagonal, factored.

    The sparse entries that have a place are eliminated first, a place at a time. `solve` is exact,
    but the variances take any other level to be independent of the rest.
    """

    def __init__(self, blocks: Blocks, ridge: Vector, dtype: type) -> None:
        self._blocks = blocks
        self.dense_count = len(blocks.dense)
        # Rounding must not leave the matrix with an eigenvalue below zero.
        rounding = 4 * float(np.finfo(dtype).eps) * self.dense_count**0.5
        self.ridge = ridge + rounding * blocks.diagonal
        self._diagonal = blocks.diagonal + self.ridge
        # Scaled to a diagonal of ones, the matrix is within the range of single precision.
        self._scales = self._diagonal[: self.dense_count] ** -0.5
        matrix: Array = np.zeros(blocks.dense.shape, dtype)
        fill_scaled_triangle(blocks.dense, self._scales, matrix)
        entries, of_places = blocks.by_place
        self._placed = self.dense_count + entries
        ridged = of_places + self.ridge[self._placed][:, None] * np.eye(entries.shape[1])
        # With A = L L' at each place, these are L^-1 and L^-1 B.
        self._inverse_roots = _inverse_roots(ridged)
        between = (blocks.between[entries] * self._scales).astype(dtype)
        self._between = (self._inverse_roots.astype(dtype) @ between).reshape(-1, self.dense_count)
        if len(entries):
            matrix -= np.triu(self._between.T @ self._between)
        # The transpose is the same matrix, in the order that LAPACK can overwrite.
        self._root = matrix.T
        if not (factor_in_place(self._root) and np.isfinite(self._root.diagonal()).all()):
            raise FitError(
                "the additive model's equations left the range of double precision.",
                "look for an extreme value in the data.",
            )

    def solve(self, right_side: Vector) -> Vector:
        if len(right_side) == self.dense_count:
            return self._solve_apart(right_side)
        return self._iterate(right_side, ACCURACY_WITH_WORDS if self._blocks.words else ACCURACY)

    def _iterate(self, right_side: Vector, accuracy: float) -> Vector:
        shape = len(right_side), len(right_side)
        matrix = LinearOperator(
            shape, lambda u: self._blocks.times(u) + self.ridge * u, dtype=float
        )
        apart = LinearOperator(shape, self._solve_apart, dtype=float)
        solution, _ = cg(matrix, right_side, rtol=accuracy, maxiter=MOST_ITERATIONS, M=apart)
        return np.asarray(solution)

    @cached_property
    def variances(self) -> Vector:
        of_dense = np.einsum("ij,ij->j", self._inverse_root, self._inverse_root)
        variances = np.append(of_dense * self._scales**2, 1 / self._diagonal[self.dense_count :])
        variances[self._placed] = np.sum(self._inverse_roots**2, axis=1)
        if self._blocks.words:
            variances[self._blocks.first_word :] = self._variances_of_words(self._blocks.words)
        return variances

    def _variances_of_words(self, words: WordProducts) -> Vector:
        """Return each text's mean variance for all its words, which are far from independent.

        By Hutchinson's method, z' S z for random signs z estimates the trace of S.
        """
        first = self._blocks.first_word
        signs = np.random.default_rng(0).choice([-1.0, 1.0], len(self.ridge))
        signs[:first] = 0.0
        freedom = 1 - (self.ridge * signs * self._iterate(signs, ACCURACY_OF_TRACE))[first:]
        for entries in words.entries:
            freedom[entries] = np.clip(freedom[entries].mean(), 0.0, 0.99)
        return np.asarray((1 - freedom) / self.ridge[first:])

    def covariance(self, entries: Index) -> Matrix:
        """Return the inverse among some dense entries."""
        columns = self._inverse_root[entries.min(initial=self.dense_count) :, entries]
        columns = columns * self._scales[entries]
        return np.asarray(columns.T @ columns)

    @cached_property
    def _inverse_root(self) -> Array:
        return inverse_of_factor(self._root)

    def _solve_apart(self, right_side: Vector) -> Vector:
        """Solve as if the sparse entries that have no place were independent of all others."""
        placed = np.einsum("pij,pj->pi", self._inverse_roots, right_side[self._placed])
        dense = right_side[: self.dense_count] * self._scales
        size = max(np.abs(dense).max(), np.abs(placed).max(initial=0.0)) or 1.0
        dtype = self._root.dtype
        solved = (dense / size).astype(dtype) - (placed / size).astype(
            dtype
        ).ravel() @ self._between
        substitute = scipy.linalg.get_blas_funcs("trsv", [self._root])
        for transposed in (0, 1):
            solved = substitute(self._root, solved, lower=1, trans=transposed)
        placed -= size * (self._between @ solved).reshape(placed.shape)
        solution = right_side / self._diagonal
        solution[: self.dense_count] = solved * self._scales * size
        solution[self._placed] = np.einsum("pji,pj->pi", self._inverse_roots, placed)
        return np.asarray(solution)


def _inverse_roots(blocks: Array) -> Array:
    """Return L^-1 for each of some positive definite blocks L L'."""
    if blocks.shape[1] == 1:
        return np.asarray(blocks**-0.5)
    return np.linalg.inv(np.linalg.cholesky(blocks))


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
