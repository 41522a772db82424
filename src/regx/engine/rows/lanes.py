"""Products of a sparse matrix with eight vectors at once, compiled on first use.

Fetching an entry's partner from memory is what costs, and eight of them lie in one cache line.
numba does not vectorise so short a loop, so the two inner loops are written in LLVM's terms.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from regx.engine.arrays import Array, aligned
from regx.engine.jit import kernel

LANES = 8


def times(matrix: Any, vectors: Array) -> Array:
    """vectors @ matrix.T, for a matrix in compressed rows, and in its precision."""
    return _by_lanes(_times, matrix, vectors, matrix.shape[0])


def sums(matrix: Any, vectors: Array) -> Array:
    """vectors @ matrix, likewise."""
    return _by_lanes(_sums, matrix, vectors, matrix.shape[1])


def squared(matrix: Any, vectors: Array) -> Array:
    """sums(matrix, times(matrix, vectors)), in one pass."""
    return _by_lanes(_squared, matrix, vectors, matrix.shape[1])


def single_precision(matrix: Any) -> Any:
    """It shares the indices."""
    with np.errstate(over="ignore"):
        parts = matrix.data.astype(np.float32), matrix.indices, matrix.indptr
    return type(matrix)(parts, shape=matrix.shape)


def _by_lanes(product: Any, matrix: Any, vectors: Array, length: int) -> Array:
    vectors = np.ascontiguousarray(vectors, matrix.dtype)
    out = np.empty((len(vectors), length), matrix.dtype)
    tables = aligned((2 * matrix.shape[1], LANES), matrix.dtype).reshape(2, -1, LANES)
    starts, columns = (own.astype(np.int32, copy=False) for own in (matrix.indptr, matrix.indices))
    for cut in (slice(k, k + LANES) for k in range(0, len(vectors), LANES)):
        product(starts, columns, matrix.data, vectors[cut], tables, out[cut])
    return out


def _row_loop(gathers: bool) -> Any:
    """Along a row: lanes = sum(value * table[column]), or table[column] += value * lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        columns, values, table, lanes = (
            context.make_array(kind)(context, builder, own).data
            for kind, own in zip(signature.args[:4], arguments, strict=False)
        )
        wide = ir.VectorType(context.get_data_type(signature.args[1].dtype), LANES)
        table, lanes = (builder.bitcast(own, wide.as_pointer()) for own in (table, lanes))
        held = cgutils.alloca_once_value(
            builder, wide(None) if gathers else builder.load(lanes, align=4)
        )
        first, last = arguments[4:]
        with cgutils.for_range(builder, last, start=first) as loop:
            column, value = (builder.load(builder.gep(a, [loop.index])) for a in (columns, values))
            value = builder.insert_element(wide(None), value, ir.IntType(32)(0))
            value = builder.shuffle_vector(value, value, ir.VectorType(ir.IntType(32), LANES)(None))
            entry = builder.gep(table, [column])
            source, total = (entry, held) if gathers else (held, entry)
            term = builder.fmul(value, builder.load(source, align=4))
            builder.store(builder.fadd(builder.load(total, align=4), term), total, align=4)
        if gathers:
            builder.store(builder.load(held), lanes, align=4)
        return context.get_dummy_value()

    def typed(_: Any, columns: Any, values: Any, table: Any, lanes: Any, a: Any, b: Any) -> Any:
        return types.void(columns, values, table, lanes, a, b), generate

    return intrinsic(typed)


_gather, _scatter = _row_loop(gathers=True), _row_loop(gathers=False)


@kernel(None)
def _times(
    starts: Array, columns: Array, values: Array, vectors: Array, tables: Array, out: Array
) -> None:
    lanes = np.zeros(LANES, values.dtype)
    _fill(tables[0], vectors)
    for i in range(len(starts) - 1):
        _gather(columns, values, tables[0], lanes, starts[i], starts[i + 1])
        for k in range(len(out)):
            out[k, i] = lanes[k]


@kernel(None)
def _sums(
    starts: Array, columns: Array, values: Array, vectors: Array, tables: Array, out: Array
) -> None:
    lanes = np.zeros(LANES, values.dtype)
    tables[0] = 0
    for i in range(len(starts) - 1):
        for k in range(len(vectors)):
            lanes[k] = vectors[k, i]
        _scatter(columns, values, tables[0], lanes, starts[i], starts[i + 1])
    _read(tables[0], out)


@kernel(None)
def _squared(
    starts: Array, columns: Array, values: Array, vectors: Array, tables: Array, out: Array
) -> None:
    lanes = np.zeros(LANES, values.dtype)
    _fill(tables[0], vectors)
    tables[1] = 0
    for i in range(len(starts) - 1):
        _gather(columns, values, tables[0], lanes, starts[i], starts[i + 1])
        _scatter(columns, values, tables[1], lanes, starts[i], starts[i + 1])
    _read(tables[1], out)


@kernel(None, inner=True)
def _fill(table: Array, vectors: Array) -> None:
    for j in range(len(table)):
        for k in range(LANES):
            table[j, k] = vectors[k, j] if k < len(vectors) else 0


@kernel(None, inner=True)
def _read(table: Array, out: Array) -> None:
    for j in range(len(table)):
        for k in range(len(out)):
            out[k, j] = table[j, k]
