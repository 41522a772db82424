"""The compiled active-set solver for the lasso, the elastic net and anything with bounds.

Each coefficient either rests (at zero or at a bound) or is active, with a fixed sign. On the
active set the objective is a quadratic, which a Cholesky factor U'U solves exactly. A step towards
that solution stops where a coefficient comes to rest; once a whole step is taken, resting
coefficients that violate the optimality conditions are let in. The objective falls each time, so
this ends, and it ends on an exact solve. The factor is updated as columns come and go.
"""

from typing import NamedTuple

import numpy as np
from numba import types

from regx.engine.arrays import EPS, Array, Index, Mask, Matrix, Vector
from regx.engine.jit import FLOAT, INDEX, INT, MATRIX, MATRIX_IN, VECTOR, VECTOR_IN, kernel
from regx.engine.losses.quadratic import Quadratic
from regx.engine.solvers.cholesky import (
    append_column,
    refactor,
    remove_column,
    solve_backward,
    solve_forward,
)
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.weights import Weights

# A violation below this share of the penalty is no reason to enter.
ENTRY_TOLERANCE = 1e-9
# A column whose pivot is below this share of its diagonal depends on the active ones.
DEPENDENT_PIVOT = 1e-8


@kernel(FLOAT(MATRIX_IN, VECTOR_IN, VECTOR, VECTOR, INDEX), inner=True)
def _gradient(gram: Matrix, xty: Vector, u: Vector, g: Vector, used: Index) -> float:
    """Set g = X'y - X'Xu, and return |u|_1."""
    count = 0
    total = 0.0
    for j in range(len(u)):
        g[j] = xty[j]
        used[count] = j
        count += u[j] != 0
        total += abs(u[j])
    for i in range(0, count - 3, 4):
        r0, r1, r2, r3 = gram[used[i]], gram[used[i + 1]], gram[used[i + 2]], gram[used[i + 3]]
        u0, u1, u2, u3 = u[used[i]], u[used[i + 1]], u[used[i + 2]], u[used[i + 3]]
        for j in range(len(g)):
            g[j] -= u0 * r0[j] + u1 * r1[j] + u2 * r2[j] + u3 * r3[j]
    for i in range(count - count % 4, count):
        r0 = gram[used[i]]
        u0 = u[used[i]]
        for j in range(len(g)):
            g[j] -= u0 * r0[j]
    return total


class PenaltyArrays(NamedTuple):
    """A separable `Regulariser`, and the target's size, as compiled code can take them."""

    l1_factor: Vector
    l2_factor: Vector
    low: Vector
    high: Vector
    groups: Index
    y_norm: float
    smallest_l1_factor: float

    @staticmethod
    def of(problem: Problem[Quadratic]) -> "PenaltyArrays":
        regulariser = problem.regulariser
        return PenaltyArrays(
            regulariser.l1_factor,
            regulariser.l2_factor,
            regulariser.low,
            regulariser.high,
            regulariser.groups,
            problem.loss.y_norm,
            regulariser.smallest_l1_factor,
        )

    def take(self, columns: Index) -> "PenaltyArrays":
        return self._replace(
            l1_factor=self.l1_factor[columns],
            l2_factor=self.l2_factor[columns],
            low=self.low[columns],
            high=self.high[columns],
            groups=self.groups[columns],
        )


class _State(NamedTuple):
    """The loss, the solver's state, and scratch space. Of k active columns, k entries count."""

    gram: Matrix
    xty: Vector
    # By column: the coefficients, X'y - X'Xu, and the active ones' signs.
    u: Vector
    gradient: Vector
    sign: Vector
    # By active column: which it is, the factor U, its objective's gradient, and its step.
    active: Index
    factor: Matrix
    residual: Vector
    step: Vector
    # By violator: which column it is, by how much it violates, and its rate of gain.
    violators: Index
    excess: Vector
    rates: Vector
    new_column: Vector


ARRAYS = types.NamedTuple([*[VECTOR] * 4, INDEX, FLOAT, FLOAT], PenaltyArrays)
STATE = types.NamedTuple(
    [MATRIX, *[VECTOR] * 4, INDEX, MATRIX, VECTOR, VECTOR, INDEX, *[VECTOR] * 3], _State
)


@kernel(INT(ARRAYS, STATE, INT), inner=True)
def _descend(penalty: PenaltyArrays, state: _State, k: int) -> int:
    """Move to the optimum on the active set, shedding columns on the way; return how many stay.

    `step` comes in as the forward solve of `residual`.
    """
    l1_factor = penalty.l1_factor
    low = penalty.low
    high = penalty.high
    u = state.u
    sign = state.sign
    active = state.active
    residual = state.residual
    step = state.step
    while True:
        solve_backward(state.factor, k, step)
        length = 1.0
        blocker = -1
        rest = 0.0
        for i in range(k):
            j = active[i]
            edge = high[j] if step[i] > 0 else low[j]
            if l1_factor[j] > 0 and step[i] * sign[j] < 0 and edge * sign[j] < 0:
                edge = 0.0
            if abs(edge - u[j]) < length * abs(step[i]):
                length = abs((edge - u[j]) / step[i])
                blocker = i
                rest = edge
        for i in range(k):
            j = active[i]
            moved = min(max(u[j] + length * step[i], low[j]), high[j])
            u[j] = 0.0 if l1_factor[j] > 0 and moved * sign[j] < 0 else moved
        if blocker < 0:
            return k
        u[active[blocker]] = rest
        sign[active[blocker]] = 0.0
        remove_column(state.factor, k, blocker)
        k -= 1
        for i in range(blocker, k):
            active[i] = active[i + 1]
            residual[i] = residual[i + 1]
        for i in range(k):
            residual[i] *= 1 - length
            step[i] = residual[i]
        solve_forward(state.factor, k, step)


@kernel(INT(ARRAYS, STATE, FLOAT, FLOAT, FLOAT), inner=True)
def _find_violators(
    penalty: PenaltyArrays, state: _State, l1: float, l2: float, rounding: float
) -> int:
    """List the resting columns along which the objective falls, and return their number."""
    u = state.u
    count = 0
    for j in range(len(u)):
        slope = state.gradient[j] - l2 * penalty.l2_factor[j] * u[j]
        threshold = l1 * penalty.l1_factor[j]
        up = slope - (threshold if u[j] >= 0 else -threshold) if u[j] < penalty.high[j] else 0.0
        down = -slope - (threshold if u[j] <= 0 else -threshold) if u[j] > penalty.low[j] else 0.0
        allowed = rounding + ENTRY_TOLERANCE * max(threshold, l1 * penalty.smallest_l1_factor)
        excess = max(up, down) - allowed
        if excess > 0 and state.sign[j] == 0:
            state.violators[count] = j
            state.excess[count] = excess
            state.rates[count] = up if up > down else -down
            count += 1
    return count


@kernel(INT(ARRAYS, STATE, INT, INT, FLOAT, FLOAT), inner=True)
def _admit(
    penalty: PenaltyArrays, state: _State, k: int, count: int, l2: float, rounding: float
) -> int:
    """Make the worst of `count` violators active, and return how many columns then are."""
    excess = state.excess
    column = state.new_column
    step = state.step
    before = k
    for _ in range(min(count, 8 + k // 2)):
        # Among equals, such as identical columns, the first enters.
        best = 0
        for i in range(count):
            margin = rounding if excess[best] > 0 else 0.0
            if excess[i] > excess[best] * (1 + ENTRY_TOLERANCE) + margin:
                best = i
        j = state.violators[best]
        rate = state.rates[best]
        excess[best] = 0.0
        state.active[k] = j
        ridge = l2 * penalty.l2_factor[j]
        pivot = append_column(state.gram, state.factor, state.active, k, ridge, column)
        left = rate
        for i in range(k):
            left -= column[i] * step[i]
        # Later ones enter only if the columns before them leave something to explain.
        if k == before or (pivot > DEPENDENT_PIVOT and left / rate > 1e-6):
            direction = state.u[j] if state.u[j] != 0 else rate
            state.sign[j] = 1.0 if direction > 0 else -1.0
            state.residual[k] = rate
            step[k] = left / state.factor[k, k]
            k += 1
            if pivot <= DEPENDENT_PIVOT:
                break
    return k


@kernel(INT(ARRAYS, STATE), inner=True)
def _count_groups(penalty: PenaltyArrays, state: _State) -> int:
    """Return the number of groups that have a non-zero coefficient."""
    # The list of violators is free between penalties, and serves as scratch space.
    seen = state.violators
    count = 0
    for j in range(len(state.u)):
        if state.u[j] != 0 and penalty.groups[j] >= 0:
            seen[count] = penalty.groups[j]
            i = 0
            while seen[i] != penalty.groups[j]:
                i += 1
            count += i == count
    return count


@kernel(INT(ARRAYS, STATE, VECTOR_IN, VECTOR_IN, INT, types.bool_, MATRIX))
def _solve(
    penalty: PenaltyArrays,
    state: _State,
    l1s: Vector,
    l2s: Vector,
    max_groups: int,
    resume: bool,
    out: Matrix,
) -> int:
    """Write a row of `out` for each penalty, and return how many were solved.

    If it is to `resume`, the state has the active set, factor and gradient of the last call.
    """
    gram = state.gram
    l1_factor = penalty.l1_factor
    l2_factor = penalty.l2_factor
    u = state.u
    gradient = state.gradient
    sign = state.sign
    active = state.active
    width = len(u)
    k = 0
    size = 0.0
    for j in range(width):
        size += abs(u[j])
        if not resume and u[j] != 0 and penalty.low[j] < u[j] < penalty.high[j]:
            active[k] = j
            sign[j] = 1.0 if u[j] > 0 else -1.0
        k += sign[j] != 0
    if not resume:
        size = _gradient(gram, state.xty, u, gradient, state.violators)
    for a in range(len(l1s)):
        l1 = l1s[a]
        l2 = l2s[a]
        is_factor_stale = l2 != l2s[a - 1] if a else not resume
        if is_factor_stale:
            refactor(gram, state.factor, active, k, l2, l2_factor)
        # How often this active set has been solved. Solving again refines an ill-conditioned one.
        solves = 0
        for _ in range(100 + 4 * width):
            rounding = 16 * EPS * (penalty.y_norm + size)
            settled = solves > 0 or k == 0
            for i in range(k):
                j = active[i]
                residual = gradient[j] - l2 * l2_factor[j] * u[j] - l1 * l1_factor[j] * sign[j]
                state.residual[i] = state.step[i] = residual
                threshold = l1 * max(l1_factor[j], penalty.smallest_l1_factor)
                if solves < 4 and abs(residual) > rounding + ENTRY_TOLERANCE * threshold:
                    settled = False
            violators = _find_violators(penalty, state, l1, l2, rounding) if settled else 0
            if settled and violators == 0:
                break
            solve_forward(state.factor, k, state.step)
            grown = _admit(penalty, state, k, violators, l2, rounding)
            solves = 1 if grown > k else solves + 1
            k = _descend(penalty, state, grown)
            size = _gradient(gram, state.xty, u, gradient, state.violators)
        for j in range(width):
            out[a, j] = u[j]
        if max_groups < width and _count_groups(penalty, state) > max_groups:
            return a + 1
    return len(l1s)


@kernel(None)
def _step_each(
    penalty: PenaltyArrays,
    states: _State,
    grams: Array,
    positions: Vector,
    l1: Vector,
    l2: Vector,
    slots: Index,
    started: Mask,
    points: Matrix,
    gradients: Matrix,
) -> None:
    """Do `ActiveSets.step` in place on `points`. Point i uses the solver state `slots[i]`."""
    s = states
    width = points.shape[1]
    for i in range(len(points)):
        k = slots[i]
        gram = s.gram[k]
        xty = s.xty[k]
        u = s.u[k]
        gradient = s.gradient[k]
        sign = s.sign[k]
        if started[k]:
            # Change X'y, so that the last point has the new gradient.
            for j in range(width):
                xty[j] += gradients[i, j] - gradient[j]
                gradient[j] = gradients[i, j]
        else:
            before = int(positions[i])
            share = positions[i] % 1
            first = grams[before]
            second = grams[min(before + 1, len(grams) - 1)]
            for a in range(width):
                for j in range(width):
                    gram[a, j] = first[a, j] + share * (second[a, j] - first[a, j])
            # X'y is the gradient plus X'Xu.
            for j in range(width):
                u[j] = -points[i, j]
                sign[j] = 0.0
            _gradient(gram, gradients[i], u, xty, s.violators[k])
            for j in range(width):
                u[j] = points[i, j]
        state = _State(
            gram, xty, u, gradient, sign, s.active[k], s.factor[k], s.residual[k], s.step[k],
            s.violators[k], s.excess[k], s.rates[k], s.new_column[k],
        )  # fmt: skip
        _solve(penalty, state, l1[i : i + 1], l2[i : i + 1], width, started[k], points[i : i + 1])


def _new_state(gram: Array, xty: Array, u: Array) -> _State:
    """Return the state of one solver or, if the arrays have a further first axis, of several."""
    *slots, width = u.shape
    size = (*slots, width + 1)
    return _State(
        gram,
        xty,
        u,
        gradient=np.zeros(u.shape),
        sign=np.zeros(size),
        active=np.empty(size, dtype=np.int64),
        factor=np.empty((*size, width + 1)),
        residual=np.zeros(size),
        step=np.zeros(size),
        violators=np.empty(size, dtype=np.int64),
        excess=np.zeros(size),
        rates=np.zeros(size),
        new_column=np.zeros(size),
    )


class ActiveSets:
    """An active-set solver for each of several points, with a Gram matrix interpolated for it."""

    def __init__(
        self, penalty: PenaltyArrays, grams: Array, positions: Vector, *, keep: bool
    ) -> None:
        """`positions` are fractional indices into `grams`. `keep` caches each point's factor."""
        self._penalty = penalty
        self._grams = grams
        self._positions = positions
        self._keep = keep
        slots = len(positions) if keep else 1
        width = grams.shape[1]
        self._states = _new_state(np.empty((slots, width, width)), *np.empty((2, slots, width)))
        self._started = np.zeros(slots, dtype=bool)

    def step(
        self, which: Index, points: Matrix, gradients: Matrix, l1: Vector, l2: Vector
    ) -> Matrix:
        """Return the Newton update of each point in `which`, given its negative gradient."""
        slots = which if self._keep else np.zeros_like(which)
        moved = np.array(points, order="C")
        _step_each(
            self._penalty, self._states, self._grams, self._positions[which], l1, l2,
            slots, self._started, moved, np.ascontiguousarray(gradients),
        )  # fmt: skip
        self._started[slots] = self._keep
        return moved


def gram_path(
    penalty: PenaltyArrays,
    gram: Matrix,
    xty: Vector,
    weights: Weights,
    start: Vector,
    max_groups: int | None = None,
) -> Matrix:
    """Return the coefficients at each weight, up to the first with over `max_groups` groups."""
    state = _new_state(gram, xty, start.copy())
    out = np.empty((len(weights), len(start)))
    most = len(start) if max_groups is None else max_groups
    return out[: _solve(penalty, state, weights.l1, weights.l2, most, resume=False, out=out)]


def active_set_path(
    problem: Problem[Quadratic], weights: Weights, start: Vector, max_groups: int | None
) -> Matrix:
    """Return the coefficients at each weight, by the active set on the problem's Gram matrix."""
    loss = problem.loss
    return gram_path(PenaltyArrays.of(problem), loss.gram, loss.xty, weights, start, max_groups)
