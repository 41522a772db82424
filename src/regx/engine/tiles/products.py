"""The two matrix products of a pass over a tile, compiled on first use, in either precision.

They have only a few rows on one side, where BLAS spends as long on copying as on arithmetic, and
they pick the tile's columns by number without gathering them. Both work on four points by four
columns at a time, so the caller pads each count to a multiple of four.
"""

from functools import lru_cache

import numpy as np

from regx.engine.arrays import Array, Index
from regx.engine.jit import kernel


@lru_cache(maxsize=256)
def padded(count: int) -> Index:
    """Return range(count), with its last index repeated until the length is a multiple of four.

    Callers share the result, and must not write to it.
    """
    return np.minimum(np.arange(-(-count // 4) * 4), count - 1)


@kernel(None)
def predictors(slopes: Array, columns: Index, x: Array, offset: Array, out: Array) -> None:
    """Write slopes @ x[columns] + offset to `out`."""
    for k in range(len(out)):
        row = out[k]
        for i in range(len(row)):
            row[i] = offset[i]
    for j in range(0, len(columns), 4):
        x0, x1, x2, x3 = x[columns[j]], x[columns[j + 1]], x[columns[j + 2]], x[columns[j + 3]]
        for k in range(0, len(slopes), 4):
            a, b, c, d = out[k], out[k + 1], out[k + 2], out[k + 3]
            s = slopes[k : k + 4, j : j + 4]
            a0, a1, a2, a3 = s[0, 0], s[0, 1], s[0, 2], s[0, 3]
            b0, b1, b2, b3 = s[1, 0], s[1, 1], s[1, 2], s[1, 3]
            c0, c1, c2, c3 = s[2, 0], s[2, 1], s[2, 2], s[2, 3]
            d0, d1, d2, d3 = s[3, 0], s[3, 1], s[3, 2], s[3, 3]
            for i in range(len(a)):
                p, q, r, t = x0[i], x1[i], x2[i], x3[i]
                a[i] += a0 * p + a1 * q + a2 * r + a3 * t
                b[i] += b0 * p + b1 * q + b2 * r + b3 * t
                c[i] += c0 * p + c1 * q + c2 * r + c3 * t
                d[i] += d0 * p + d1 * q + d2 * r + d3 * t


@kernel(None)
def inner_products(left: Array, columns: Index, x: Array, symmetric: bool) -> Array:
    """Return left @ x[columns].T in double precision, with half the work if it is `symmetric`."""
    out = np.zeros((len(left), len(columns)))
    zero = x.dtype.type(0)
    for j in range(0, len(columns), 4):
        x0, x1, x2, x3 = x[columns[j]], x[columns[j + 1]], x[columns[j + 2]], x[columns[j + 3]]
        for k in range(0, j + 4 if symmetric else len(left), 4):
            a, b, c, d = left[k], left[k + 1], left[k + 2], left[k + 3]
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = d0 = d1 = d2 = d3 = zero
            for i in range(len(a)):
                p, q, r, t = x0[i], x1[i], x2[i], x3[i]
                a0, a1, a2, a3 = a0 + a[i] * p, a1 + a[i] * q, a2 + a[i] * r, a3 + a[i] * t
                b0, b1, b2, b3 = b0 + b[i] * p, b1 + b[i] * q, b2 + b[i] * r, b3 + b[i] * t
                c0, c1, c2, c3 = c0 + c[i] * p, c1 + c[i] * q, c2 + c[i] * r, c3 + c[i] * t
                d0, d1, d2, d3 = d0 + d[i] * p, d1 + d[i] * q, d2 + d[i] * r, d3 + d[i] * t
            s = out[k : k + 4, j : j + 4]
            s[0, 0], s[0, 1], s[0, 2], s[0, 3] = a0, a1, a2, a3
            s[1, 0], s[1, 1], s[1, 2], s[1, 3] = b0, b1, b2, b3
            s[2, 0], s[2, 1], s[2, 2], s[2, 3] = c0, c1, c2, c3
            s[3, 0], s[3, 1], s[3, 2], s[3, 3] = d0, d1, d2, d3
    for j in range(len(out) if symmetric else 0):
        for k in range(j):
            out[j, k] = out[k, j]
    return out
