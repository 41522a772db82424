"""The solver for the group lasso: block coordinate descent, helped by Newton's method.

It minimises v'Gv / 2 - c'v + sum_b threshold_b |v_b|, where each block of G on the diagonal is
itself diagonal. A block's own minimum is then one equation in its length, and a sweep over the
blocks finds which are zero. Sweeps crawl where blocks are correlated, so each may be followed by a
Newton step on the other blocks, whose factor is kept for as long as it serves, and by Anderson's
extrapolation from the last few. Neither is taken unless the objective falls.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import scipy.linalg

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.jit import kernel
from regx.engine.solvers.blocks import Blocks

ANDERSON_MEMORY = 10
MOST_SWEEPS = 2000
# The most blocks that one Newton step may bring to zero.
MOST_HELD = 10
# A factor of p columns costs about as much as p over this many sweeps.
COLUMNS_PER_SWEEP = 50


@kernel(None)
def _block_minimum(pull: Vector, diagonal: Vector, threshold: float) -> Vector:
    """Return the v that minimises sum(diagonal v^2) / 2 - pull'v + threshold |v|."""
    size = np.sqrt(np.sum(pull * pull))
    # A block that others make up exactly can sit on its threshold, and must not enter by rounding.
    if size <= threshold * (1 + 1e-12):
        return np.zeros(len(pull))
    if threshold == 0:
        return np.asarray(pull / diagonal)
    # v = pull t / (diagonal t + threshold), where t = |v|. Newton's steps rise to it from below.
    length = (size - threshold) / diagonal.max()
    for _ in range(100):
        square = slope = 0.0
        for j in range(len(pull)):
            inverse = 1 / (diagonal[j] * length + threshold)
            square += (pull[j] * inverse) ** 2
            slope += (pull[j] * inverse) ** 2 * diagonal[j] * inverse
        step = (np.sqrt(square) - 1) * square / slope
        length += step
        if step <= 1e-14 * length:
            break
    return np.asarray(pull * length / (diagonal * length + threshold))


@kernel(None)
def _sweep(
    gram: Matrix, diagonal: Vector, starts: Index, thresholds: Vector, v: Vector, gradient: Vector
) -> None:
    """Move each block of v in turn to its minimum, and keep the gradient in step."""
    for b in range(len(thresholds)):
        first = starts[b]
        last = starts[b + 1]
        curvature = diagonal[first:last]
        pull = gradient[first:last] + curvature * v[first:last]
        new = _block_minimum(pull, curvature, thresholds[b])
        change = new - v[first:last]
        if np.any(change):
            v[first:last] = new
            gradient -= change @ gram[first:last]


@kernel(None)
def _violation(
    starts: Index, thresholds: Vector, floor: float, v: Vector, gradient: Vector
) -> float:
    """Return the blocks' largest KKT violation, each divided by max(its threshold, `floor`)."""
    worst = 0.0
    for b in range(len(thresholds)):
        block = v[starts[b] : starts[b + 1]]
        pull = gradient[starts[b] : starts[b + 1]]
        length = np.sqrt(np.sum(block * block))
        if length > 0:
            excess = np.sqrt(np.sum((pull - thresholds[b] / length * block) ** 2))
        else:
            excess = np.sqrt(np.sum(pull * pull)) - thresholds[b]
        worst = max(worst, excess / max(thresholds[b], floor))
    return worst


@kernel(None, reorder=False)
def _move_if_lower(
    starts: Index, thresholds: Vector, v: Vector, gradient: Vector, step: Vector, change: Vector
) -> bool:
    """Take the step if it lowers the objective, and return whether it did. `change` is G step.

    The difference is summed term by term, since the objective's rounding would hide it.
    """
    rise = np.sum(step * (change / 2 - gradient))
    for b in range(len(thresholds)):
        before = after = growth = 0.0
        for j in range(starts[b], starts[b + 1]):
            before = before + v[j] ** 2
            after = after + (v[j] + step[j]) ** 2
            growth += step[j] * (2 * v[j] + step[j])
        if growth != 0:
            rise += thresholds[b] * (growth / (np.sqrt(before) + np.sqrt(after)))
    if rise < 0:
        v += step
        gradient -= change
    return bool(rise < 0)


class BlockDescent:
    """The solver on one Gram matrix. Block b is columns starts[b] to starts[b + 1]."""

    def __init__(self, gram: Matrix, starts: Index) -> None:
        self._gram = gram
        self._starts = starts
        self._diagonal = np.maximum(np.diag(gram), 1e-14 * np.diag(gram).max(initial=1e-200))
        self._block_of = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        # The columns that the last factor is on, and that factor.
        self._factored: tuple[Index, Matrix] | None = None

    def minimise(
        self, v: Vector, gradient: Vector, thresholds: Vector, floor: float, tolerance: float
    ) -> None:
        """Move `v` to the minimum, and keep `gradient`, which is c - Gv, in step with it."""

        def take_first_that_lowers(steps: Iterable[tuple[Vector, Vector]]) -> None:
            for step, change in steps:
                if _move_if_lower(self._starts, thresholds, v, gradient, step, change):
                    return

        history = _Anderson(np.sqrt(self._diagonal))
        violations = []
        for _ in range(MOST_SWEEPS):
            before = v.copy()
            _sweep(self._gram, self._diagonal, self._starts, thresholds, v, gradient)
            worst = _violation(self._starts, thresholds, floor, v, gradient)
            if not worst > tolerance:
                return
            violations.append(worst)
            if self._factor_pays(violations, tolerance):
                self._factor(v, thresholds)
                history = _Anderson(np.sqrt(self._diagonal))
                violations = [worst]
            take_first_that_lowers(self._newton_steps(v, gradient, thresholds))
            take_first_that_lowers(history.extrapolations(before, v, gradient))

    def _factor_pays(self, violations: list[float], tolerance: float) -> bool:
        """Return whether a new Cholesky factor would cost less than the remaining sweeps."""
        if len(violations) < 4:
            return False
        gained = math.log(violations[-4] / violations[-1]) / 3
        sweeps = 6 + len(self._gram) / COLUMNS_PER_SWEEP
        return gained * sweeps < math.log(violations[-1] / tolerance)

    def _lengths(self, v: Vector) -> Vector:
        """Return for each column the length of its block."""
        return np.asarray(np.sqrt(np.add.reduceat(v * v, self._starts[:-1]))[self._block_of])

    def _factor(self, v: Vector, thresholds: Vector) -> None:
        """Keep the Cholesky factor of the objective's Hessian on the blocks that are not zero."""
        lengths = self._lengths(v)
        columns = np.flatnonzero(lengths)
        every = len(columns) == len(v)
        hessian = self._gram.copy() if every else self._gram[np.ix_(columns, columns)]
        # A block's penalty has the Hessian bend (I - unit unit').
        bend = thresholds[self._block_of[columns]] / lengths[columns]
        unit = v[columns] / lengths[columns]
        cuts = np.flatnonzero(np.diff(self._block_of[columns], prepend=-1, append=-1))
        for block in map(slice, cuts, cuts[1:]):
            hessian[block, block] -= np.outer(bend[block] * unit[block], unit[block])
        hessian[np.diag_indices(len(columns))] += bend + 1e-10 * (bend + self._diagonal[columns])
        factor, failed = scipy.linalg.lapack.dpotrf(hessian.T, lower=1, overwrite_a=1, clean=0)
        self._factored = None if failed or not len(columns) else (columns, factor)

    def _newton_steps(
        self, v: Vector, gradient: Vector, thresholds: Vector
    ) -> Iterator[tuple[Vector, Vector]]:
        """Yield Newton's step and ever shorter ones, each with its product with G."""
        if self._factored is None:
            return
        (columns, factor) = self._factored
        lengths = self._lengths(v)
        nonzero = lengths > 0
        with_penalty = gradient - thresholds[self._block_of] * v / np.where(nonzero, lengths, 1.0)

        def solved(right: Vector) -> Vector:
            solution = np.zeros(len(v))
            solve = partial(scipy.linalg.blas.dtrsv, factor, lower=1)
            solution[columns] = solve(solve((right * nonzero)[columns]), trans=1) * nonzero[columns]
            return solution

        step = self._stopped_at_zero(v, solved(with_penalty), solved)
        change = step @ self._gram
        for share in 0.5 ** np.arange(8):
            yield share * step, share * change

    def _stopped_at_zero(
        self, v: Vector, step: Vector, solved: Callable[[Vector], Vector]
    ) -> Vector:
        """Return Newton's step under the constraint that no block passes through zero.

        Between blocks that depend on each other the free step is huge. The first block to pass
        zero is held there, and then the next, by Lagrange multipliers.
        """
        squares = np.add.reduceat(v * v, self._starts[:-1])
        free = step
        held: list[int] = []
        normals, responses = np.empty((2, 0, len(v)))
        for _ in range(MOST_HELD):
            shrinking = -np.add.reduceat(step * v, self._starts[:-1]) / np.maximum(squares, 1e-300)
            shrinking[held] = 0.0
            if not shrinking.max() > 1:
                break
            held.append(int(shrinking.argmax()))
            normal = v * (self._block_of == held[-1]) / np.sqrt(squares[held[-1]])
            normals = np.vstack([normals, normal])
            responses = np.vstack([responses, solved(normal)])
            multipliers = np.linalg.lstsq(normals @ responses.T, -normals @ (v + free))[0]
            step = free + multipliers @ responses
        return np.where(np.isin(self._block_of, held), -v, step) if held else step


class _Anderson:
    """Anderson's extrapolation, from the last few points and the sweeps that led to them."""

    def __init__(self, scale: Vector) -> None:
        self._scale = scale
        self._count = 0
        self._points, self._gradients, self._steps = np.empty((3, ANDERSON_MEMORY, len(scale)))

    def extrapolations(
        self, before: Vector, v: Vector, gradient: Vector
    ) -> Iterator[tuple[Vector, Vector]]:
        """Note a sweep, and yield a step to the mix of recent points whose sweeps cancel best."""
        k = self._count % ANDERSON_MEMORY
        self._count = self._count + 1
        self._points[k] = v
        self._gradients[k] = gradient
        self._steps[k] = (v - before) * self._scale
        count = min(self._count, ANDERSON_MEMORY)
        if count > 1:
            cross = self._steps[:count] @ self._steps[:count].T
            cross[np.diag_indices(count)] *= 1 + 1e-12
            _, shares, failed = scipy.linalg.lapack.dposv(cross, np.ones(count))
            if not failed:
                shares /= shares.sum()
                yield (
                    shares @ (self._points[:count] - v),
                    shares @ (gradient - self._gradients[:count]),
                )


class BlockModel:
    """Minimises a quadratic plus a group penalty, with each block rotated to be diagonal."""

    def __init__(self, blocks: Blocks, gram: Matrix) -> None:
        """`gram` is on `blocks.entries`, and is overwritten."""
        self._blocks = blocks
        gram /= blocks.multiplier
        gram /= blocks.multiplier[:, None]
        # Each block's eigenvectors, one block after another. Those of a size are found together.
        sizes = blocks.sizes
        ends = np.cumsum(sizes**2)
        self._rotations = np.ones(np.sum(sizes**2))
        by_size = []
        for size in np.unique(sizes[sizes > 1]):
            entries = blocks.starts[:-1][sizes == size, None] + np.arange(size)
            vectors = np.linalg.eigh(gram[entries[:, :, None], entries[:, None]])[1]
            places = ends[sizes == size, None] + np.arange(-size * size, 0)
            self._rotations[places] = vectors.reshape(places.shape)
            by_size.append((entries, vectors.swapaxes(1, 2)))
        for _ in range(2):
            for entries, rotations in by_size:
                gram[entries] = rotations @ gram[entries]
            gram = np.ascontiguousarray(gram.T)
        self._solver = BlockDescent(gram, blocks.starts)

    def minimum(
        self, u: Vector, gradient: Vector, l1: float, floor: float, tolerance: float
    ) -> Vector:
        """Return the minimum, from a point and its negative gradient, both on `blocks.entries`."""
        multiplier = self._blocks.multiplier
        starts = self._blocks.starts
        v = _rotated(u * multiplier, starts, self._rotations, back=False)
        pull = _rotated(gradient / multiplier, starts, self._rotations, back=False)
        self._solver.minimise(v, pull, np.where(self._blocks.penalised, l1, 0.0), floor, tolerance)
        return _rotated(v, starts, self._rotations, back=True) / multiplier


@kernel(None)
def _rotated(v: Vector, starts: Index, rotations: Vector, back: bool) -> Vector:
    """Return v with each block rotated, or with `back`, rotated back."""
    rotated = v.copy()
    used = 0
    for b in range(len(starts) - 1):
        first = starts[b]
        size = starts[b + 1] - starts[b]
        rotation = rotations[used : used + size * size].reshape(size, size)
        used += size * size
        for j in range(size):
            total = 0.0
            for i in range(size):
                total += v[first + i] * (rotation[j, i] if back else rotation[i, j])
            rotated[first + j] = total
    return rotated
