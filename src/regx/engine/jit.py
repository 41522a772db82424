"""How the inner loops are compiled: once, cached on disk, and free of the GIL."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba import types

Function = TypeVar("Function", bound=Callable[..., Any])

INT, FLOAT, VOID = types.int64, types.float64, types.void
INDEX, VECTOR, MATRIX = INT[::1], FLOAT[::1], FLOAT[:, ::1]
# Read-only types accept writable arrays too, so one compilation serves both.
INDEX_IN, VECTOR_IN, MATRIX_IN = (t.copy(readonly=True) for t in (INDEX, VECTOR, MATRIX))


@cache
def can_cache() -> bool:
    """Whether numba can write its cache: beside the source, at home or in NUMBA_CACHE_DIR."""
    try:
        # Without a signature this only looks for a folder, and compiles nothing.
        numba.njit(cache=True)(lambda: None)
    except RuntimeError:
        return False
    return True


def kernel(
    signature: Any, *, reorder: bool = True, inner: bool = False
) -> Callable[[Function], Function]:
    """Compile for one signature. `reorder` lets sums be regrouped, which vectorises them.

    With None for a signature, it is compiled on first use, and not on import. An `inner` kernel
    is for other kernels alone, and has no way in from Python to compile.
    """
    compile_ = numba.njit(
        signature,
        cache=can_cache(),
        nogil=True,
        error_model="numpy",
        fastmath={"reassoc", "contract"} if reorder else False,
        no_cfunc_wrapper=True,
        no_cpython_wrapper=inner,
    )
    return cast(Callable[[Function], Function], compile_)
