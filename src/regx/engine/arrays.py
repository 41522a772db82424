"""Names for the array shapes that the engine passes around."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Vector = NDArray[np.float64]
Matrix = NDArray[np.float64]
# In single or double precision.
Array = NDArray[Any]
Index = NDArray[np.signedinteger[Any]]
Mask = NDArray[np.bool_]

EPS = float(np.finfo(np.float64).eps)
CACHE_LINE_BYTES = 64


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return an empty matrix that starts on a cache line, as wide vector instructions need."""
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    space = np.empty(size + CACHE_LINE_BYTES, np.uint8)
    return np.ndarray(shape, dtype, buffer=space, offset=-space.ctypes.data % CACHE_LINE_BYTES)
