"""Products of a sparse matrix X, in compressed rows, with many vectors, in X's own precision.

The vectors are taken in batches of eight, and interleaved so that the eight numbers that meet an
entry of X lie in one cache line, and take one vector instruction.

numba does not vectorise so short a loop, so the two innermost loops are written in LLVM's terms.
With plain numba loops, `regx cv` on 100,000 rows with 20 categories of 1,000 levels takes 21 CPU
seconds in place of 14, and a cross-validated ridge on 100,000 sparse columns takes 12 in place of
7.3. scipy's products are slower still.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from regx.engine.arrays import Array, aligned
from regx.engine.jit import kernel

BATCH_SIZE = 8


def times(matrix: Any, vectors: Array) -> Array:
    """Return X v for each row v of `vectors`, as the rows of the result."""
    return _in_batches(_times, matrix, vectors, matrix.shape[0])


def transpose_times(matrix: Any, vectors: Array) -> Array:
    """Return X' v for each row v of `vectors`, as the rows of the result."""
    return _in_batches(_transpose_times, matrix, vectors, matrix.shape[1])


def gram_times(matrix: Any, vectors: Array) -> Array:
    """Return X' X v for each row v of `vectors`, from one pass over X."""
    return _in_batches(_gram_times, matrix, vectors, matrix.shape[1])


def single_precision(matrix: Any) -> Any:
    """Return the matrix with its values in single precision. The two share their indices."""
    with np.errstate(over="ignore"):
        values = matrix.data.astype(np.float32)
    return type(matrix)((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def interleaved(vectors: Array) -> Array:
    """Return one batch of vectors as `gather` and `scatter` take it, with a column for each."""
    batch = aligned((vectors.shape[1], BATCH_SIZE), vectors.dtype)
    _interleave(np.ascontiguousarray(vectors), batch)
    return batch


def separated(batch: Array, count: int) -> Array:
    """Return the first vectors of an interleaved batch."""
    vectors = np.empty((count, len(batch)), batch.dtype)
    _separate(batch, vectors)
    return vectors


def batches(count: int) -> Iterator[slice]:
    """Yield the slices that cut `count` vectors into batches."""
    return (slice(start, start + BATCH_SIZE) for start in range(0, count, BATCH_SIZE))


def _in_batches(product: Callable[..., None], matrix: Any, vectors: Array, length: int) -> Array:
    """Apply a product kernel to the vectors, batch by batch. Each gives a row of `length`."""
    vectors = np.ascontiguousarray(vectors, matrix.dtype)
    out = np.empty((len(vectors), length), matrix.dtype)
    # Room for two interleaved batches, each with a row for every column of the matrix.
    scratch = aligned((2 * matrix.shape[1], BATCH_SIZE), matrix.dtype).reshape(2, -1, BATCH_SIZE)
    starts = matrix.indptr.astype(np.int32, copy=False)
    columns = matrix.indices.astype(np.int32, copy=False)
    for batch in batches(len(vectors)):
        product(starts, columns, matrix.data, vectors[batch], scratch, out[batch])
    return out


def _row_loop(*, gathers: bool) -> Any:
    """Return a function for kernels, which loops over the entries `start` to `stop` of one row.

    If it gathers:  of_row[:] = sum of values[k] * by_column[columns[k], :]
    If it scatters: by_column[columns[k], :] += values[k] * of_row[:]
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        columns, values, by_column, of_row = (
            context.make_array(signature.args[k])(context, builder, arguments[k]).data
            for k in range(4)
        )
        start, stop = arguments[4:]
        batch_type = ir.VectorType(context.get_data_type(signature.args[1].dtype), BATCH_SIZE)
        by_column = builder.bitcast(by_column, batch_type.as_pointer())
        of_row = builder.bitcast(of_row, batch_type.as_pointer())
        zeros = batch_type(None)
        # A local copy of `of_row`, which LLVM keeps in a register.
        register = cgutils.alloca_once_value(
            builder, zeros if gathers else builder.load(of_row, align=4)
        )
        with cgutils.for_range(builder, stop, start=start) as loop:
            column = builder.load(builder.gep(columns, [loop.index]))
            value = builder.load(builder.gep(values, [loop.index]))
            # These two instructions repeat the value across a batch.
            value = builder.insert_element(zeros, value, ir.IntType(32)(0))
            value = builder.shuffle_vector(
                value, value, ir.VectorType(ir.IntType(32), BATCH_SIZE)(None)
            )
            of_column = builder.gep(by_column, [column])
            source, total = (of_column, register) if gathers else (register, of_column)
            term = builder.fmul(value, builder.load(source, align=4))
            builder.store(builder.fadd(builder.load(total, align=4), term), total, align=4)
        if gathers:
            builder.store(builder.load(register), of_row, align=4)
        return context.get_dummy_value()

    def signature_and_code(
        typing: Any, columns: Any, values: Any, by_column: Any, of_row: Any, start: Any, stop: Any
    ) -> Any:
        return types.void(columns, values, by_column, of_row, start, stop), generate

    return intrinsic(signature_and_code)


gather = _row_loop(gathers=True)
scatter = _row_loop(gathers=False)


@kernel(None)
def _times(
    starts: Array, columns: Array, values: Array, vectors: Array, scratch: Array, out: Array
) -> None:
    of_row = np.zeros(BATCH_SIZE, values.dtype)
    _interleave(vectors, scratch[0])
    for i in range(len(starts) - 1):
        gather(columns, values, scratch[0], of_row, starts[i], starts[i + 1])
        for k in range(len(out)):
            out[k, i] = of_row[k]


@kernel(None)
def _transpose_times(
    starts: Array, columns: Array, values: Array, vectors: Array, scratch: Array, out: Array
) -> None:
    of_row = np.zeros(BATCH_SIZE, values.dtype)
    scratch[0] = 0
    for i in range(len(starts) - 1):
        for k in range(len(vectors)):
            of_row[k] = vectors[k, i]
        scatter(columns, values, scratch[0], of_row, starts[i], starts[i + 1])
    _separate(scratch[0], out)


@kernel(None)
def _gram_times(
    starts: Array, columns: Array, values: Array, vectors: Array, scratch: Array, out: Array
) -> None:
    of_row = np.zeros(BATCH_SIZE, values.dtype)
    _interleave(vectors, scratch[0])
    scratch[1] = 0
    for i in range(len(starts) - 1):
        gather(columns, values, scratch[0], of_row, starts[i], starts[i + 1])
        scatter(columns, values, scratch[1], of_row, starts[i], starts[i + 1])
    _separate(scratch[1], out)


@kernel(None)
def _interleave(vectors: Array, by_column: Array) -> None:
    """Write the transpose of `vectors` to `by_column`, with zeros to fill a short batch."""
    for j in range(len(by_column)):
        for k in range(BATCH_SIZE):
            by_column[j, k] = vectors[k, j] if k < len(vectors) else 0


@kernel(None)
def _separate(by_column: Array, vectors: Array) -> None:
    """Write the transpose of `by_column` to `vectors`, which may be a short batch."""
    for j in range(len(by_column)):
        for k in range(len(vectors)):
            vectors[k, j] = by_column[j, k]
