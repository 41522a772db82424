"""The compiled active-set solver for the lasso, the elastic net and anything with bounds.

Each coefficient either rests (at zero or at a bound) or is active, with a fixed sign. On the
active set the objective is a quadratic, which a Cholesky factor U'U solves exactly. A step towards
that solution stops where a coefficient comes to rest; once a whole step is taken, resting
coefficients that violate the optimality conditions are let in. The objective falls each time, so
this ends, and it ends on an exact solve. The factor is updated as columns come and go.

Numba's cache watches only a function's own file, so kernels that call each other share this one.
"""

import llvmlite.binding
import numpy as np
from numba import types
from numba.extending import get_cython_function_address

from regx.engine.arrays import EPS, Index, Matrix, Vector
from regx.engine.jit import (
    FLOAT,
    INDEX,
    INDEX_IN,
    INT,
    MATRIX,
    MATRIX_IN,
    VECTOR,
    VECTOR_IN,
    VOID,
    kernel,
)
from regx.engine.problem import Problem

# A violation below this share of the penalty is no reason to enter.
ENTRY = 1e-9
# A column whose pivot is below this share of its diagonal depends on the active ones.
DEPENDENT = 1e-8

# Linked by name, because a kernel that holds a function's address cannot be cached.
llvmlite.binding.add_symbol(
    "regx_dpotrf", get_cython_function_address("scipy.linalg.cython_lapack", "dpotrf")
)
_dpotrf = types.ExternalFunction("regx_dpotrf", VOID(*[types.voidptr] * 5))


@kernel(VOID(MATRIX, INT, VECTOR), inner=True)
def _forward(factor: Matrix, k: int, b: Vector) -> None:
    """Solve U'z = b in place, four rows of U at a time."""
    i = 0
    while i + 4 <= k:
        r0, r1, r2, r3 = factor[i], factor[i + 1], factor[i + 2], factor[i + 3]
        z0 = b[i] / r0[i]
        z1 = (b[i + 1] - z0 * r0[i + 1]) / r1[i + 1]
        z2 = (b[i + 2] - z0 * r0[i + 2] - z1 * r1[i + 2]) / r2[i + 2]
        z3 = (b[i + 3] - z0 * r0[i + 3] - z1 * r1[i + 3] - z2 * r2[i + 3]) / r3[i + 3]
        b[i], b[i + 1], b[i + 2], b[i + 3] = z0, z1, z2, z3
        i += 4
        # An unsigned index needs no check for wrapping round, which would stop vectorisation.
        for j in range(np.uint64(i), np.uint64(k)):
            b[j] -= z0 * r0[j] + z1 * r1[j] + z2 * r2[j] + z3 * r3[j]
    for row in range(i, k):
        b[row] /= factor[row, row]
        for j in range(row + 1, k):
            b[j] -= b[row] * factor[row, j]


@kernel(VOID(MATRIX, INT, VECTOR), inner=True)
def _backward(factor: Matrix, k: int, z: Vector) -> None:
    """Solve Ud = z in place, four rows of U at a time."""
    end = k
    while end >= 4:
        i = end - 4
        r0, r1, r2, r3 = factor[i], factor[i + 1], factor[i + 2], factor[i + 3]
        s0, s1, s2, s3 = 0.0, 0.0, 0.0, 0.0
        for j in range(np.uint64(end), np.uint64(k)):
            s0 += r0[j] * z[j]
            s1 += r1[j] * z[j]
            s2 += r2[j] * z[j]
            s3 += r3[j] * z[j]
        d3 = (z[i + 3] - s3) / r3[i + 3]
        d2 = (z[i + 2] - s2 - r2[i + 3] * d3) / r2[i + 2]
        d1 = (z[i + 1] - s1 - r1[i + 2] * d2 - r1[i + 3] * d3) / r1[i + 1]
        z[i] = (z[i] - s0 - r0[i + 1] * d1 - r0[i + 2] * d2 - r0[i + 3] * d3) / r0[i]
        z[i + 1], z[i + 2], z[i + 3] = d1, d2, d3
        end = i
    for row in range(end - 1, -1, -1):
        total = 0.0
        for j in range(np.uint64(row + 1), np.uint64(k)):
            total += factor[row, j] * z[j]
        z[row] = (z[row] - total) / factor[row, row]


@kernel(FLOAT(MATRIX_IN, MATRIX, INDEX, INT, FLOAT, VECTOR), inner=True)
def _append(
    gram: Matrix, factor: Matrix, active: Index, k: int, ridge: float, column: Vector
) -> float:
    """Write U's column k, for `active[k]`, and return its pivot as a share of its diagonal.

    A dependent column gets a tiny pivot. The next step is then a long one along the direction in
    which the fit does not change, and it ends by putting another column to rest.
    """
    row = gram[active[k]]
    for i in range(k):
        column[i] = row[active[i]]
    _forward(factor, k, column)
    diagonal, explained = row[active[k]] + ridge, 0.0
    for i in range(k):
        explained += column[i] * column[i]
        factor[i, k] = column[i]
    pivot = max(diagonal - explained, 16 * EPS * diagonal)
    factor[k, k] = np.sqrt(pivot)
    return float(pivot / diagonal)


@kernel(VOID(MATRIX, INT, INT), inner=True)
def _remove(factor: Matrix, k: int, position: int) -> None:
    """Delete a column of U, and rotate neighbouring rows until it is triangular again."""
    for i in range(k):
        row = factor[i, max(position, i - 1) : k]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for i in range(position, k - 1):
        upper, lower = factor[i, i : k - 1], factor[i + 1, i : k - 1]
        length = np.sqrt(upper[0] * upper[0] + lower[0] * lower[0])
        cos, sin = upper[0] / length, lower[0] / length
        for j in range(len(upper)):
            upper[j], lower[j] = cos * upper[j] + sin * lower[j], cos * lower[j] - sin * upper[j]


@kernel(VOID(MATRIX_IN, MATRIX, INDEX, INT, FLOAT, VECTOR_IN, types.int32[::1]), inner=True)
def _refactor(
    gram: Matrix, factor: Matrix, active: Index, k: int, l2: float, f2: Vector, args: Index
) -> None:
    """Factor the active columns afresh. If they are singular, a nudge only shortens the steps."""
    nudge = 0.0
    while nudge < 1:
        for i in range(k):
            row, out = gram[active[i]], factor[i]
            for j in range(np.uint64(i), np.uint64(k)):
                out[j] = row[np.uint64(active[j])]
            out[i] += l2 * f2[active[i]] + nudge
        # Our upper triangle is Fortran's lower. The L fills its word, to suit either byte order.
        args[0], args[1], args[2] = 0x4C4C4C4C, k, factor.shape[1]
        _dpotrf(args.ctypes, args[1:].ctypes, factor.ctypes, args[2:].ctypes, args[3:].ctypes)
        if args[3] == 0:
            return
        nudge = max(10 * nudge, k * EPS)


@kernel(FLOAT(MATRIX_IN, VECTOR_IN, VECTOR, VECTOR, INDEX), inner=True)
def _gradient(gram: Matrix, xty: Vector, u: Vector, g: Vector, used: Index) -> float:
    """Set g = X'y - X'Xu, and return |u|_1."""
    count, total = 0, 0.0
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
        r0, u0 = gram[used[i]], u[used[i]]
        for j in range(len(g)):
            g[j] -= u0 * r0[j]
    return total


@kernel(
    INT(MATRIX, INDEX, INT, VECTOR, VECTOR, VECTOR, VECTOR, VECTOR_IN, VECTOR_IN, VECTOR_IN),
    inner=True,
)
def _descend(
    factor: Matrix,
    active: Index,
    k: int,
    residual: Vector,
    step: Vector,
    u: Vector,
    sign: Vector,
    f1: Vector,
    low: Vector,
    high: Vector,
) -> int:
    """Move to the optimum on the active set, shedding columns on the way; return how many stay.

    `residual` holds the active columns' gradients, and `step` their forward solve.
    """
    while True:
        _backward(factor, k, step)
        length, blocker, rest = 1.0, -1, 0.0
        for i in range(k):
            j = active[i]
            edge = high[j] if step[i] > 0 else low[j]
            if f1[j] > 0 and step[i] * sign[j] < 0 and edge * sign[j] < 0:
                edge = 0.0
            if abs(edge - u[j]) < length * abs(step[i]):
                length, blocker, rest = abs((edge - u[j]) / step[i]), i, edge
        for i in range(k):
            j = active[i]
            moved = min(max(u[j] + length * step[i], low[j]), high[j])
            u[j] = 0.0 if f1[j] > 0 and moved * sign[j] < 0 else moved
        if blocker < 0:
            return k
        u[active[blocker]], sign[active[blocker]] = rest, 0.0
        _remove(factor, k, blocker)
        k -= 1
        for i in range(blocker, k):
            active[i], residual[i] = active[i + 1], residual[i + 1]
        for i in range(k):
            residual[i] *= 1 - length
            step[i] = residual[i]
        _forward(factor, k, step)


@kernel(
    INT(
        MATRIX_IN, *[VECTOR_IN] * 7, FLOAT, FLOAT, INDEX_IN, INT, VECTOR,
        MATRIX, MATRIX, MATRIX, INT[:, ::1], types.int32[::1],
    )
)  # fmt: skip
def _solve(
    gram: Matrix,
    xty: Vector,
    f1: Vector,
    f2: Vector,
    low: Vector,
    high: Vector,
    l1s: Vector,
    l2s: Vector,
    y_norm: float,
    lightest: float,
    groups: Index,
    most: int,
    u: Vector,
    out: Matrix,
    factor: Matrix,
    floats: Matrix,
    ints: Index,
    lapack: Index,
) -> int:
    g, sign, residual, step = floats[0], floats[1], floats[2], floats[3]
    column, excess, pulls = floats[4], floats[5], floats[6]
    active, waiting = ints[0], ints[1]
    width, k = len(u), 0
    for j in range(width):
        if u[j] != 0 and low[j] < u[j] < high[j]:
            active[k], sign[j] = j, 1.0 if u[j] > 0 else -1.0
            k += 1
    total = _gradient(gram, xty, u, g, waiting)
    for a in range(len(l1s)):
        l1, l2 = l1s[a], l2s[a]
        if a == 0 or l2 != l2s[a - 1]:
            _refactor(gram, factor, active, k, l2, f2, lapack)
        solves = 0
        for _ in range(100 + 4 * width):
            floor = 16 * EPS * (y_norm + total)
            settled = solves > 0 or k == 0
            for i in range(k):
                j = active[i]
                residual[i] = step[i] = g[j] - l2 * f2[j] * u[j] - l1 * f1[j] * sign[j]
                if solves < 4 and abs(residual[i]) > floor + ENTRY * l1 * max(f1[j], lightest):
                    settled = False
            count = 0
            for j in range(width if settled else 0):
                pull, kink = g[j] - l2 * f2[j] * u[j], l1 * f1[j]
                up = pull - (kink if u[j] >= 0 else -kink) if u[j] < high[j] else 0.0
                down = -pull - (kink if u[j] <= 0 else -kink) if u[j] > low[j] else 0.0
                over = max(up, down) - floor - ENTRY * max(kink, l1 * lightest)
                if over > 0 and sign[j] == 0:
                    waiting[count], excess[count] = j, over
                    pulls[count] = up if up > down else -down
                    count += 1
            if settled and count == 0:
                break
            _forward(factor, k, step)
            before = k
            for _ in range(min(count, 8 + k // 2)):
                # The worst violator enters; among equals, such as identical columns, the first.
                best = 0
                for i in range(count):
                    if excess[i] > excess[best] * (1 + ENTRY) + (floor if excess[best] > 0 else 0):
                        best = i
                j, pull = waiting[best], pulls[best]
                excess[best], active[k] = 0.0, j
                pivot = _append(gram, factor, active, k, l2 * f2[j], column)
                left = pull
                for i in range(k):
                    left -= column[i] * step[i]
                # Later ones enter only if the columns before them leave something to explain.
                if k == before or (pivot > DEPENDENT and left / pull > 1e-6):
                    sign[j] = 1.0 if (u[j] if u[j] != 0 else pull) > 0 else -1.0
                    residual[k], step[k] = pull, left / factor[k, k]
                    k += 1
                    if pivot <= DEPENDENT:
                        break
            solves = 1 if k > before else solves + 1
            k = _descend(factor, active, k, residual, step, u, sign, f1, low, high)
            total = _gradient(gram, xty, u, g, waiting)
        held = 0
        for j in range(width):
            out[a, j] = u[j]
            if most < width and u[j] != 0 and groups[j] >= 0:
                waiting[held], i = groups[j], 0
                while waiting[i] != groups[j]:
                    i += 1
                held += i == held
        if held > most:
            return a + 1
    return len(l1s)


def active_set_path(problem: Problem, l1: Vector, l2: Vector, start: Vector, most: int) -> Matrix:
    """A row of coefficients for each penalty, up to the first with more than `most` groups."""
    width = problem.width
    out = np.empty((len(l1), width))
    solved = _solve(
        problem.gram, problem.xty, problem.f1, problem.f2, problem.low, problem.high, l1, l2,
        problem.y_norm, problem.lightest, problem.groups, most, start.copy(), out,
        np.empty((width + 1, width + 1)), np.zeros((7, width + 1)),
        np.empty((2, width + 1), dtype=np.int64), np.zeros(4, dtype=np.int32),
    )  # fmt: skip
    return out[:solved]
