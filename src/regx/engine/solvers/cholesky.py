"""Compiled work on a Cholesky factor U'U of a Gram matrix's `active` columns.

U is the upper triangle of the first k rows and columns of `factor`, which has room to grow.
"""

import numpy as np

from regx.engine.arrays import EPS, Index, Matrix, Vector
from regx.engine.jit import FLOAT, INDEX, INT, MATRIX, MATRIX_IN, VECTOR, VECTOR_IN, VOID, kernel


@kernel(VOID(MATRIX, INT, VECTOR), inner=True)
def solve_forward(factor: Matrix, k: int, b: Vector) -> None:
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
def solve_backward(factor: Matrix, k: int, z: Vector) -> None:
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
def append_column(
    gram: Matrix, factor: Matrix, active: Index, k: int, ridge: float, column: Vector
) -> float:
    """Write U's column k, for `active[k]`, and return its pivot as a share of its diagonal.

    A dependent column gets a tiny pivot. The next step is then a long one along the direction in
    which the fit does not change, and it ends by putting another column to rest.
    """
    row = gram[active[k]]
    for i in range(k):
        column[i] = row[active[i]]
    solve_forward(factor, k, column)
    diagonal = row[active[k]] + ridge
    explained = 0.0
    for i in range(k):
        explained += column[i] * column[i]
        factor[i, k] = column[i]
    pivot = max(diagonal - explained, 16 * EPS * diagonal)
    factor[k, k] = np.sqrt(pivot)
    return float(pivot / diagonal)


@kernel(VOID(MATRIX, INT, INT), inner=True)
def remove_column(factor: Matrix, k: int, position: int) -> None:
    """Delete a column of U, and rotate neighbouring rows until it is triangular again."""
    for i in range(k):
        row = factor[i, max(position, i - 1) : k]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for i in range(position, k - 1):
        upper = factor[i, i : k - 1]
        lower = factor[i + 1, i : k - 1]
        length = np.sqrt(upper[0] * upper[0] + lower[0] * lower[0])
        cos = upper[0] / length
        sin = lower[0] / length
        for j in range(len(upper)):
            upper[j], lower[j] = cos * upper[j] + sin * lower[j], cos * lower[j] - sin * upper[j]


@kernel(VOID(MATRIX, INT, INT), inner=True)
def _eliminate_from_four_rows(factor: Matrix, first: int, k: int) -> None:
    """Subtract from the four rows at `first` what the finished rows of U above them explain."""
    a, b, c, d = factor[first], factor[first + 1], factor[first + 2], factor[first + 3]
    for i in range(0, first, 4):
        r0, r1, r2, r3 = factor[i], factor[i + 1], factor[i + 2], factor[i + 3]
        a0, a1, a2, a3 = r0[first], r1[first], r2[first], r3[first]
        b0, b1, b2, b3 = r0[first + 1], r1[first + 1], r2[first + 1], r3[first + 1]
        c0, c1, c2, c3 = r0[first + 2], r1[first + 2], r2[first + 2], r3[first + 2]
        d0, d1, d2, d3 = r0[first + 3], r1[first + 3], r2[first + 3], r3[first + 3]
        for j in range(np.uint64(first), np.uint64(k)):
            p, q, r, t = r0[j], r1[j], r2[j], r3[j]
            a[j] -= a0 * p + a1 * q + a2 * r + a3 * t
            b[j] -= b0 * p + b1 * q + b2 * r + b3 * t
            c[j] -= c0 * p + c1 * q + c2 * r + c3 * t
            d[j] -= d0 * p + d1 * q + d2 * r + d3 * t


@kernel(VOID(MATRIX_IN, MATRIX, INDEX, INT, FLOAT, VECTOR_IN), inner=True)
def refactor(
    gram: Matrix, factor: Matrix, active: Index, k: int, l2: float, l2_factor: Vector
) -> None:
    """Factor the active columns afresh, four rows of U at a time.

    As in `append_column`, a column that depends on those before it gets a tiny pivot.
    """
    for i in range(k):
        row = gram[active[i]]
        out = factor[i]
        for j in range(np.uint64(i), np.uint64(k)):
            out[j] = row[np.uint64(active[j])]
        out[i] += l2 * l2_factor[active[i]]
    for first in range(0, k, 4):
        last = min(first + 4, k)
        if last == first + 4:
            _eliminate_from_four_rows(factor, first, k)
        for i in range(first, last):
            out = factor[i]
            for above in range(first if last == first + 4 else 0, i):
                row = factor[above]
                multiplier = row[i]
                for j in range(np.uint64(i), np.uint64(k)):
                    out[j] -= multiplier * row[j]
            diagonal = gram[active[i], active[i]] + l2 * l2_factor[active[i]]
            root = np.sqrt(max(out[i], 16 * EPS * diagonal))
            # What is left of a dependent column's row is rounding, which its pivot would magnify.
            inverse = 1 / root if out[i] > k * EPS * diagonal else 0.0
            for j in range(np.uint64(i), np.uint64(k)):
                out[j] *= inverse
            out[i] = root
