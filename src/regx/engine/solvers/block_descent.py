"""The compiled solver for the group lasso: block coordinate descent, helped by Newton's method.

It minimises d'Gd / 2 - g'd + sum_b threshold_b |v_b|, where d is v's move from its start, and each
block of G on the diagonal is bounded by a diagonal. A block's own step is then one equation in its
length, and a sweep over the blocks finds which are zero. Sweeps crawl where blocks are correlated,
so each may be followed by a Newton step on the other blocks, whose factor is kept for as long as it
serves, and by Anderson's extrapolation from the last few. Neither is taken unless the objective
falls.
"""

import math
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Array, Index, Mask, Matrix, Vector
from regx.engine.jit import kernel
from regx.engine.solvers.anderson import shares_in_kernel
from regx.engine.solvers.cholesky import solve_backward, solve_forward

ANDERSON_MEMORY = 10
# The most blocks that one Newton step may bring to zero, and how often it may be halved.
MOST_HELD = 10
MOST_HALVINGS = 30


class Descent(NamedTuple):
    """One problem, and the solver's place in it. Block b is entries starts[b] to starts[b + 1]."""

    # G itself or, if it is `on_rows`, a matrix Z with G = ZZ', which then has fewer columns.
    matrix: Matrix
    on_rows: bool
    # G's diagonal or, on a block that is not diagonal, a diagonal that is at least that block.
    # On the rows, it rises within each block.
    diagonal: Vector
    starts: Array
    thresholds: Vector
    # g, the negative gradient at the start.
    start_gradient: Vector
    v: Vector
    # d @ matrix, from which the gradient at v follows.
    image: Vector


@kernel(None)
def descend(
    descent: Descent, columns: Index, factor: Matrix, limit: float, factor_cost: float, most: int
) -> int:
    """Move v until no block violates by over `limit`, or for `most` sweeps, and return 0.

    `factor` is the Cholesky factor of a recent Hessian on `columns`. If a new one, at the cost of
    so many sweeps, would get there sooner, stop early and return how many of the `most` are left.
    """
    v = descent.v
    violations = np.empty(most)
    points = np.empty((ANDERSON_MEMORY, len(v)))
    moves = np.empty((ANDERSON_MEMORY, len(v)))
    images = np.empty((ANDERSON_MEMORY, len(descent.image)))
    cross = np.empty((ANDERSON_MEMORY, ANDERSON_MEMORY))
    violation_per_move = 0.0
    for count in range(most):
        slot = count % ANDERSON_MEMORY
        moved = _sweep(descent, moves[slot])
        worst = violation_per_move * moved
        # On the rows a gradient costs half a sweep, so it is taken only where it should pass.
        if worst <= limit or not descent.on_rows:
            worst = _violation(descent)
            violation_per_move = worst / moved
        if not worst > limit:
            break
        violations[count] = worst
        span = max(3, int(factor_cost / 5))
        if count >= span:
            gain_per_sweep = math.log(violations[count - span] / worst) / span
            if gain_per_sweep * factor_cost < math.log(worst / limit):
                return most - count - 1
        if len(columns):
            step, lengths = _smooth_gradient(descent)
            _solve(columns, factor, lengths, step)
            _stop_at_zero(descent, columns, factor, lengths, step)
            share = _take_damped(descent, step)
            for j in range(len(v)):
                moves[slot, j] += share * step[j]
        for j in range(len(v)):
            points[slot, j] = v[j]
        for i in range(len(descent.image)):
            images[slot, i] = descent.image[i]
        for other in range(min(count + 1, ANDERSON_MEMORY)):
            total = 0.0
            for j in range(len(v)):
                total += moves[slot, j] * moves[other, j] * descent.diagonal[j]
            cross[slot, other] = cross[other, slot] = total
        if count:
            _extrapolate(descent, points[: count + 1], images, cross)
    return 0


@kernel(None, inner=True)
def _gradient(
    matrix: Matrix, on_rows: bool, start_gradient: Vector, image: Vector, j: int
) -> float:
    """Return entry j of the quadratic's negative gradient at v."""
    if not on_rows:
        return float(start_gradient[j] - image[j])
    fall = 0.0
    for i in range(len(image)):
        fall += matrix[j, i] * image[i]
    return float(start_gradient[j] - fall)


@kernel(None, inner=True, reorder=False)
def _block_product(starts: Array, b: int, first: Vector, second: Vector) -> float:
    """Return the inner product of two vectors on block b."""
    total = 0.0
    for j in range(starts[b], starts[b + 1]):
        total += first[j] * second[j]
    return total


@kernel(None, inner=True)
def _may_be_nonzero(descent: Descent) -> Mask:
    """Return the blocks that are not zero, or whose gradient may have moved enough to enter."""
    _, on_rows, diagonal, starts, thresholds, start_gradient, v, image = descent
    distance = 0.0 if on_rows else np.inf
    for i in range(len(image)):
        distance += image[i] ** 2
    is_open = np.empty(len(thresholds), np.bool_)
    for b in range(len(thresholds)):
        at_start = math.sqrt(_block_product(starts, b, start_gradient, start_gradient))
        reach = math.sqrt(distance * diagonal[starts[b + 1] - 1])
        is_open[b] = at_start + reach >= thresholds[b] or _block_product(starts, b, v, v) > 0
    return is_open


@kernel(None, inner=True)
def _violation(descent: Descent) -> float:
    """Return the blocks' largest violation of the optimality conditions."""
    matrix, on_rows, _, starts, thresholds, start_gradient, v, image = descent
    worst = 0.0
    for b, is_open in enumerate(_may_be_nonzero(descent)):
        if not is_open:
            continue
        length = math.sqrt(_block_product(starts, b, v, v))
        bend = thresholds[b] / length if length else 0.0
        excess = 0.0
        for j in range(starts[b], starts[b + 1]):
            excess += (_gradient(matrix, on_rows, start_gradient, image, j) - bend * v[j]) ** 2
        worst = max(worst, math.sqrt(excess) - (0.0 if length else thresholds[b]))
    return worst


@kernel(None, inner=True)
def _sweep(descent: Descent, move: Vector) -> float:
    """Move each block in turn to its minimum, write that `move`, and return its length."""
    matrix, on_rows, diagonal, starts, thresholds, start_gradient, v, image = descent
    pull = np.empty(len(v))
    move[:] = 0.0
    squares = 0.0
    for b, is_open in enumerate(_may_be_nonzero(descent)):
        if not is_open:
            continue
        for j in range(starts[b], starts[b + 1]):
            pull[j] = _gradient(matrix, on_rows, start_gradient, image, j) + diagonal[j] * v[j]
        threshold = thresholds[b]
        length = math.sqrt(_block_product(starts, b, v, v))
        length = _best_length(pull, diagonal, starts[b], starts[b + 1], threshold, length)
        for j in range(starts[b], starts[b + 1]):
            new = pull[j] * length / (diagonal[j] * length + threshold) if length else 0.0
            move[j] = change = new - v[j]
            v[j] = new
            if change:
                squares += diagonal[j] * change**2
                for i in range(len(image)):
                    image[i] += change * matrix[j, i]
    return math.sqrt(squares)


@kernel(None, inner=True, reorder=False)
def _best_length(
    pull: Vector, diagonal: Vector, first: int, last: int, threshold: float, length: float
) -> float:
    """Return |v| where one block minimises sum(diagonal v^2) / 2 - pull'v + threshold |v|.

    There v = pull |v| / (diagonal |v| + threshold). Newton's method solves that from `length`.
    """
    size = largest = 0.0
    for j in range(first, last):
        size += pull[j] ** 2
        largest = max(largest, diagonal[j])
    size = math.sqrt(size)
    # A block that others make up exactly can sit on its threshold, and must not enter by rounding.
    if size <= threshold * (1 + 1e-12):
        return 0.0
    shortest = (size - threshold) / largest
    for _ in range(100):
        length = max(length, shortest)
        square = slope = 0.0
        for j in range(first, last):
            inverse = 1 / (diagonal[j] * length + threshold)
            square += (pull[j] * inverse) ** 2
            slope += (pull[j] * inverse) ** 2 * diagonal[j] * inverse
        step = (math.sqrt(square) - 1) * square / slope
        length += step
        # What is left is about the square of this.
        if abs(step) <= 1e-4 * length:
            break
    return length


@kernel(None, inner=True, reorder=False)
def _move_if_lower(descent: Descent, step: Vector, change: Vector, share: float) -> bool:
    """Take a share of the step if that lowers the objective, and return whether it did.

    `change` is step @ matrix. The difference is summed term by term, since the objective's rounding
    would hide it.
    """
    _, on_rows, _, starts, thresholds, start_gradient, v, image = descent
    along = change if on_rows else step
    rise = 0.0
    for i in range(len(image)):
        rise += along[i] * (image[i] + share * change[i] / 2)
    for b in range(len(thresholds)):
        before = after = growth = 0.0
        for j in range(starts[b], starts[b + 1]):
            rise -= step[j] * start_gradient[j]
            before += v[j] ** 2
            after += (v[j] + share * step[j]) ** 2
            growth += step[j] * (2 * v[j] + share * step[j])
        if growth != 0:
            rise += thresholds[b] * (growth / (math.sqrt(before) + math.sqrt(after)))
    if not rise < 0:
        return False
    for j in range(len(v)):
        v[j] += share * step[j]
    for i in range(len(image)):
        image[i] += share * change[i]
    return True


@kernel(None, inner=True)
def _extrapolate(descent: Descent, points: Matrix, images: Matrix, cross: Matrix) -> None:
    """Try Anderson's step: to the mix of recent points whose moves cancel best.

    `cross` has the inner products of those moves.
    """
    v = descent.v
    image = descent.image
    step = np.zeros(len(v))
    change = np.zeros(len(image))
    for a, share in enumerate(shares_in_kernel(cross, len(points), 1e-12)):
        for j in range(len(v)):
            step[j] += share * (points[a, j] - v[j])
        for i in range(len(image)):
            change[i] += share * (images[a, i] - image[i])
    _move_if_lower(descent, step, change, 1.0)


@kernel(None, inner=True)
def _smooth_gradient(descent: Descent) -> tuple[Vector, Vector]:
    """Return the objective's negative gradient on nonzero blocks, and each entry's block length."""
    matrix, on_rows, _, starts, thresholds, start_gradient, v, image = descent
    lengths = np.zeros(len(v))
    smooth = np.zeros(len(v))
    for b in range(len(thresholds)):
        length = math.sqrt(_block_product(starts, b, v, v))
        for j in range(starts[b], starts[b + 1] if length else 0):
            lengths[j] = length
            gradient = _gradient(matrix, on_rows, start_gradient, image, j)
            smooth[j] = gradient - thresholds[b] * v[j] / length
    return smooth, lengths


@kernel(None, inner=True)
def _take_damped(descent: Descent, step: Vector) -> float:
    """Take the largest share (1, 1/2, 1/4...) of a step that lowers the objective; return it."""
    matrix = descent.matrix
    v = descent.v
    image = descent.image
    change = np.zeros(len(image))
    for j in range(len(v)):
        share = step[j]
        if share:
            for i in range(len(image)):
                change[i] += share * matrix[j, i]
    share = 1.0
    for _ in range(MOST_HALVINGS):
        if _move_if_lower(descent, step, change, share):
            return share
        share /= 2
    return 0.0


@kernel(None, inner=True)
def _solve(columns: Index, factor: Matrix, lengths: Vector, right: Vector) -> None:
    """Solve the Hessian's equations in place, on the factored columns whose blocks have length."""
    solution = np.empty(len(columns))
    for i, j in enumerate(columns):
        solution[i] = right[j]
    solve_forward(factor, len(columns), solution)
    solve_backward(factor, len(columns), solution)
    right[:] = 0.0
    for i, j in enumerate(columns):
        right[j] = solution[i] if lengths[j] else 0.0


@kernel(None, inner=True)
def _stop_at_zero(
    descent: Descent, columns: Index, factor: Matrix, lengths: Vector, step: Vector
) -> None:
    """Correct Newton's step, under the constraint that no block passes through zero.

    Between blocks that depend on each other the free step is huge. The first block to pass zero is
    held there, and then the next, by the response of the solution to a pull along each.
    """
    starts = descent.starts
    v = descent.v
    held = np.empty(MOST_HELD, np.int64)
    is_held = np.zeros(len(starts) - 1, np.bool_)
    responses = np.empty((MOST_HELD, len(v)))
    count = 0
    while count < MOST_HELD:
        fastest = 1.0
        held[count] = -1
        for b in range(len(starts) - 1):
            shrinking = -_block_product(starts, b, step, v) / lengths[starts[b]] ** 2
            if shrinking > fastest and not is_held[b]:
                fastest = shrinking
                held[count] = b
        b = held[count]
        if b < 0:
            break
        is_held[b] = True
        response = responses[count]
        for j in range(len(v)):
            response[j] = v[j] if starts[b] <= j < starts[b + 1] else 0.0
        _solve(columns, factor, lengths, response)
        for k in range(count):
            share = _block_product(starts, held[k], v, response)
            share /= _block_product(starts, held[k], v, responses[k])
            for j in range(len(v)):
                response[j] -= share * responses[k, j]
        share = (fastest - 1) * lengths[starts[b]] ** 2 / _block_product(starts, b, v, response)
        for j in range(len(v)):
            step[j] += share * response[j]
        count += 1
    for b in held[:count]:
        for j in range(starts[b], starts[b + 1]):
            step[j] = -v[j]
