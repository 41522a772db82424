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

ANDERSON_MEMORY = 10
MOST_SWEEPS = 5000
# A factor of p columns costs about as much as p over this many sweeps.
COLUMNS_PER_SWEEP = 50


@kernel(None)
def _block_minimum(pull: Vector, diagonal: Vector, threshold: float) -> Vector:
    """Minimise sum(diagonal v^2) / 2 - pull'v + threshold |v|."""
    size = np.sqrt(np.sum(pull * pull))
    if size <= threshold:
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
    for b in range(len(thresholds)):
        first, last = starts[b], starts[b + 1]
        own = diagonal[first:last]
        new = _block_minimum(gradient[first:last] + own * v[first:last], own, thresholds[b])
        change = new - v[first:last]
        if np.any(change):
            v[first:last] = new
            gradient -= change @ gram[first:last]


@kernel(None)
def _measure(
    xty: Vector, starts: Index, thresholds: Vector, floor: float, v: Vector, gradient: Vector
) -> tuple[float, float]:
    """The objective, and the largest violation of a block over its threshold, or over `floor`."""
    value, worst = -np.sum(v * (xty + gradient)) / 2, 0.0
    for b in range(len(thresholds)):
        own, pull = v[starts[b] : starts[b + 1]], gradient[starts[b] : starts[b + 1]]
        length = np.sqrt(np.sum(own * own))
        value += thresholds[b] * length
        if length > 0:
            excess = np.sqrt(np.sum((pull - thresholds[b] / length * own) ** 2))
        else:
            excess = np.sqrt(np.sum(pull * pull)) - thresholds[b]
        worst = max(worst, excess / max(thresholds[b], floor))
    return value, worst


class BlockDescent:
    """The solver on one Gram matrix. Block b is columns starts[b] to starts[b + 1]."""

    def __init__(self, gram: Matrix, starts: Index) -> None:
        self._gram, self._starts = gram, starts
        self._diagonal = np.maximum(np.diag(gram), 1e-14 * np.diag(gram).max(initial=1e-200))
        self._block_of = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        # The columns that the last factor is on, and that factor.
        self._factored: tuple[Index, Matrix] | None = None

    def minimise(
        self, v: Vector, gradient: Vector, thresholds: Vector, floor: float, tolerance: float
    ) -> None:
        """Move `v` to the minimum, and keep `gradient`, which is c - Gv, in step with it."""
        measure = partial(_measure, gradient + v @ self._gram, self._starts, thresholds, floor)
        history, violations = _Anderson(np.sqrt(self._diagonal)), []
        for _ in range(MOST_SWEEPS):
            before = v.copy()
            _sweep(self._gram, self._diagonal, self._starts, thresholds, v, gradient)
            value, worst = measure(v, gradient)
            if not worst > tolerance:
                return
            violations.append(worst)
            if self._factor_pays(violations, tolerance):
                self._factor(v, thresholds)
                history, violations = _Anderson(np.sqrt(self._diagonal)), [worst]
            value = _follow(
                self._newton_steps(v, gradient, thresholds), measure, value, v, gradient
            )
            _follow(history.extrapolated(before, v, gradient), measure, value, v, gradient)

    def _factor_pays(self, violations: list[float], tolerance: float) -> bool:
        """Whether, at the recent rate, the sweeps to come would cost more than a new factor."""
        if len(violations) < 4:
            return False
        gained = math.log(violations[-4] / violations[-1]) / 3
        sweeps = 6 + len(self._gram) / COLUMNS_PER_SWEEP
        return gained * sweeps < math.log(violations[-1] / tolerance)

    def _lengths(self, v: Vector) -> Vector:
        """Each column's block's."""
        return np.asarray(np.sqrt(np.add.reduceat(v * v, self._starts[:-1]))[self._block_of])

    def _factor(self, v: Vector, thresholds: Vector) -> None:
        """Of the objective's Hessian on the blocks that are not zero."""
        lengths = self._lengths(v)
        columns = np.flatnonzero(lengths)
        every = len(columns) == len(v)
        hessian = self._gram.copy() if every else self._gram[np.ix_(columns, columns)]
        bend, unit = (own[columns] / lengths[columns] for own in (thresholds[self._block_of], v))
        cuts = np.flatnonzero(np.diff(self._block_of[columns], prepend=-1, append=-1))
        for block in map(slice, cuts, cuts[1:]):
            hessian[block, block] -= np.outer(bend[block] * unit[block], unit[block])
        hessian[np.diag_indices(len(columns))] += bend + 1e-10 * (bend + self._diagonal[columns])
        factor, failed = scipy.linalg.lapack.dpotrf(hessian.T, lower=1, overwrite_a=1, clean=0)
        self._factored = None if failed or not len(columns) else (columns, factor)

    def _newton_steps(
        self, v: Vector, gradient: Vector, thresholds: Vector
    ) -> Iterator[tuple[Vector, Vector]]:
        """Points along Newton's step, ever nearer, each with its gradient."""
        if self._factored is None:
            return
        (columns, factor), lengths = self._factored, self._lengths(v)
        nonzero = lengths > 0
        descent = gradient - thresholds[self._block_of] * v / np.where(nonzero, lengths, 1.0)
        step, solve = np.zeros(len(v)), partial(scipy.linalg.blas.dtrsv, factor, lower=1)
        step[columns] = solve(solve((descent * nonzero)[columns]), trans=1) * nonzero[columns]
        change = step @ self._gram
        yield v + step, gradient - change
        # Between blocks that depend on each other the step is huge, and must stop as one vanishes.
        shrinking = np.add.reduceat(-step * v, self._starts[:-1])[self._block_of][nonzero]
        reach = 1 / max((shrinking / lengths[nonzero] ** 2).max(initial=0.0), 1.0)
        for share in reach * 0.5 ** np.arange(6):
            yield v + share * step, gradient - share * change


def _follow(
    offers: Iterable[tuple[Vector, Vector]],
    measure: Callable[[Vector, Vector], tuple[float, float]],
    value: float,
    v: Vector,
    gradient: Vector,
) -> float:
    """Move to the first offer that is no worse than `value`, but for rounding; return the value."""
    for offer in offers:
        if (offered := measure(*offer)[0]) < value + 1e-14 * abs(value):
            v[:], gradient[:] = offer
            return offered
    return value


class _Anderson:
    def __init__(self, scale: Vector) -> None:
        self._scale, self._count = scale, 0
        self._points, self._gradients, self._steps = np.empty((3, ANDERSON_MEMORY, len(scale)))

    def extrapolated(
        self, before: Vector, v: Vector, gradient: Vector
    ) -> Iterator[tuple[Vector, Vector]]:
        """Note a step, and give the mix of the last few points whose steps come nearest to none."""
        k, self._count = self._count % ANDERSON_MEMORY, self._count + 1
        self._points[k], self._gradients[k] = v, gradient
        self._steps[k] = (v - before) * self._scale
        if (count := min(self._count, ANDERSON_MEMORY)) > 1:
            cross = self._steps[:count] @ self._steps[:count].T
            cross[np.diag_indices(count)] *= 1 + 1e-12
            *_, shares, failed = scipy.linalg.lapack.dposv(cross, np.ones(count))
            if not failed:
                shares /= shares.sum()
                yield shares @ self._points[:count], shares @ self._gradients[:count]
