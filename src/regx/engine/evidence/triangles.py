"""Cholesky factors and their inverses, by LAPACK, in either precision.

scipy's usual wrappers hold the GIL, which would stall the other folds' threads for the whole of a
factorisation. Its Cython wrappers, called through ctypes, do not.
"""

import ctypes

import numpy as np
from numba.extending import get_cython_function_address

from regx.engine.arrays import Array, Matrix, Vector
from regx.engine.jit import kernel


@kernel(None, reorder=False)
def fill_scaled_triangle(matrix: Matrix, scales: Vector, out: Array) -> None:
    """Write the upper triangle of a matrix, scaled on both sides, with ones on its diagonal."""
    for i in range(len(scales)):
        out[i, i] = 1.0
        row = matrix[i, i + 1 :]
        of_columns = scales[i + 1 :]
        scaled = out[i, i + 1 :]
        for j in range(len(row)):
            scaled[j] = row[j] * of_columns[j] * scales[i]


def factor_in_place(matrix: Array) -> bool:
    """Overwrite a lower triangle with its Cholesky factor. Return whether it is definite."""
    return _succeeds("potrf", [b"L"], matrix)


def inverse_of_factor(factor: Array) -> Array:
    """Return the inverse of a lower triangle, with the same values above its diagonal."""
    inverse = factor.copy(order="F")
    _succeeds("trtri", [b"L", b"N"], inverse)
    return inverse


def _succeeds(routine: str, options: list[bytes], matrix: Array) -> bool:
    """Run a routine that overwrites one square matrix, which must be in Fortran's order."""
    assert matrix.flags.f_contiguous, "LAPACK would read its transpose"
    name = ("s" if matrix.dtype == np.float32 else "d") + routine
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    size = ctypes.byref(ctypes.c_int(len(matrix)))
    failure = ctypes.c_int()
    arguments = *options, size, matrix.ctypes.data, size, ctypes.byref(failure)
    ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(arguments))(address)(*arguments)
    return failure.value == 0
