"""Cholesky factors and their inverses, by LAPACK, in either precision.

scipy's usual wrappers hold the GIL, which would stall the other folds' threads for the whole of a
factorisation. Its Cython wrappers, called through ctypes, do not.
"""

import ctypes
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from regx.engine.arrays import Array, Matrix, Vector
from regx.engine.jit import kernel

# A larger triangle is inverted by halves.
SMALL_TRIANGLE = 100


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
    failure = ctypes.c_int()
    _call("lapack", "potrf", matrix.dtype, b"L", len(matrix), matrix, failure)
    return failure.value == 0


def inverse_of_factor(factor: Array) -> Array:
    """Return the inverse of a lower triangle, with the same values above its diagonal."""
    inverse = factor.copy(order="F")
    _invert_in_place(inverse)
    return inverse


def _invert_in_place(matrix: Array) -> None:
    """Invert by halves, which OpenBLAS does about twice as fast as its own routine on the whole.

    The inverse of [[A, 0], [B, C]] is [[A^-1, 0], [-C^-1 B A^-1, C^-1]].
    """
    dtype = matrix.dtype
    if len(matrix) <= SMALL_TRIANGLE:
        _call("lapack", "trtri", dtype, b"L", b"N", len(matrix), matrix, ctypes.c_int())
        return
    half = len(matrix) // 2
    below = matrix[half:, :half]
    for side, corner, sign in (b"R", matrix[:half, :half], 1), (b"L", matrix[half:, half:], -1):
        _invert_in_place(corner)
        scale = np.ctypeslib.as_ctypes_type(dtype)(sign)
        _call("blas", "trmm", dtype, side, b"L", b"N", b"N", *below.shape, scale, corner, below)


def _call(library: str, routine: str, dtype: np.dtype[Any], *arguments: Any) -> None:
    """Call a Fortran routine. A matrix stands for its address and its leading dimension."""
    name = ("s" if dtype == np.float32 else "d") + routine
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    pointers = [pointer for argument in arguments for pointer in _pointers(argument)]
    ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(pointers))(address)(*pointers)


def _pointers(argument: Any) -> list[Any]:
    if isinstance(argument, np.ndarray):
        down, across = argument.strides
        assert down == argument.itemsize, "Fortran would read its transpose"
        return [argument.ctypes.data, *_pointers(across // down)]
    if isinstance(argument, int):
        argument = ctypes.c_int(argument)
    return [argument if isinstance(argument, bytes) else ctypes.byref(argument)]
