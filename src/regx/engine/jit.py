"""How the inner loops are compiled: once, cached on disk, and free of the GIL."""

import hashlib
import inspect
import re
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar, cast

import numba
from numba import types

from regx.errors import RegxError

if numba.config.DISABLE_JIT:
    # Some kernels are written in LLVM's own instructions, and have no Python to fall back on.
    raise RegxError(
        "NUMBA_DISABLE_JIT is set, and regx's solver runs only when compiled.",
        "unset it, or set it to 0.",
    )

Function = TypeVar("Function", bound=Callable[..., Any])

INT = types.int64
FLOAT = types.float64
VOID = types.void
INDEX = INT[::1]
VECTOR = FLOAT[::1]
MATRIX = FLOAT[:, ::1]
# Read-only types accept writable arrays too, so one compilation serves both.
INDEX_IN = INDEX.copy(readonly=True)
VECTOR_IN = VECTOR.copy(readonly=True)
MATRIX_IN = MATRIX.copy(readonly=True)

# Matches `from regx.module import names`. Parsing the source instead would slow every start.
_IMPORT = re.compile(r"^from (regx[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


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
    """Return a decorator that compiles a function with numba.

    It is compiled on import for the signature or, if that is None, on first use. `reorder` lets
    sums be regrouped, which vectorises them. An `inner` kernel can be called only by other kernels,
    which saves compiling a wrapper for Python.
    """

    def decorate(function: Function) -> Function:
        compiled = numba.njit(
            cache=can_cache(),
            nogil=True,
            error_model="numpy",
            fastmath={"reassoc", "contract"} if reorder else False,
            no_cfunc_wrapper=True,
            no_cpython_wrapper=inner,
        )(function)
        if can_cache():
            # numba watches only the kernel's own file, though the machine code also holds the
            # flags above, and the constants and kernels of other files. numba has no public way
            # to watch more, and without this an upgrade could leave old machine code in use.
            compiled._cache._cache_file._source_stamp = _source_digest(function.__module__)
        compiled.compile = partial(_with_stack_room, compiled.compile)
        if signature is not None:
            compiled.compile(signature)
            compiled.disable_compile()
        return cast(Function, compiled)

    return decorate


@cache
def _source_digest(module: str) -> str:
    """Return a hash of the module's source, and of all the source of regx that it imports."""
    source = inspect.getsource(sys.modules[module])
    imported = []
    for origin, names in _IMPORT.findall(source):
        members = (f"{origin}.{name}" for name in re.findall(r"\w+", names))
        submodules = [member for member in members if member in sys.modules]
        imported += submodules or [origin]
    return hashlib.sha256("".join([source, *map(_source_digest, imported)]).encode()).hexdigest()


def _with_stack_room(work: Callable[..., Any], *arguments: Any) -> Any:
    """Call `work` from a frame so large that Python allocates half a megabyte of spare stack.

    Python 3.11 and 3.12 grow their stack 16 kB at a time, and free a piece on every return from it
    (CPython issue 142183). numba's compiler crosses those edges so often that, without this, a
    first `regx cv` takes 16 CPU seconds in place of 9.
    """
    return work(*arguments)


_with_stack_room.__code__ = _with_stack_room.__code__.replace(co_stacksize=1 << 16)
