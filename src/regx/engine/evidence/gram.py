"""The weighted cross-products of the parts' features, which make a Hessian."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.sparse

from regx.engine import plan
from regx.engine.arrays import Array, Matrix, Vector
from regx.engine.evidence.hessian import Blocks, PartsHessian
from regx.engine.parts.part import Part, entries_of
from regx.engine.parts.rows import HeldRows

# Features are multiplied in pieces of about this many cells.
PIECE_CELLS = 1 << 21
# Beside a line that reaches this far, single precision would lose the other rows.
FARTHEST_IN_SINGLE = 1e6


def gram(
    rows: HeldRows,
    parts: Sequence[Part],
    curvatures: Matrix,
    *,
    exact: bool = False,
    known: PartsHessian | None = None,
) -> PartsHessian:
    """Return X' diag(weights * curvatures) X for each predictor's row of curvatures.

    What is `known` at the same curvatures, of the first dense features, is not multiplied again.
    """
    weights = curvatures * rows.weights
    dense = [part for part in parts if not part.is_sparse]
    width = 1 + sum(part.width for part in dense)
    reach = max((np.abs(part.dense_tables).max() for part in dense if part.width == 1), default=0)
    is_single = not exact and reach < FARTHEST_IN_SINGLE
    is_single = is_single and plan.squares_in_single(len(rows.weights), width)
    old = len(known.by_output[0].dense) if known else 0
    levels = _sparse_features(rows, parts)
    by_output = [
        Blocks(
            np.zeros((width, width)), np.zeros((levels.shape[1], width)), _sparse_gram(levels, of)
        )
        for of in weights
    ]
    # In this unit the products are within the range of single precision.
    unit = float(weights.max()) or 1.0
    for cut, x in _dense_features(rows, dense, np.float32 if is_single else np.float64):
        for blocks, roots in zip(by_output, np.sqrt(weights[:, cut, None] / unit), strict=True):
            weighted = np.multiply(x, roots.astype(x.dtype), out=x if len(by_output) == 1 else None)
            new = weighted[:, old:]
            blocks.dense[old:, old:] += new.T @ new
            blocks.dense[old:, :old] += new.T @ weighted[:, :old]
            if levels.shape[1]:
                blocks.between[:] += (levels[cut] * roots).astype(x.dtype).T @ weighted
    for k, blocks in enumerate(by_output):
        blocks.dense[old:] *= unit
        blocks.between[:] *= unit
        if known:
            blocks.dense[:old, :old] = known.by_output[k].dense
            blocks.dense[:old, old:] = blocks.dense[old:, :old].T
    return PartsHessian(by_output, is_single or bool(known and known.is_single), curvatures)


def _dense_features(
    rows: HeldRows, parts: Sequence[Part], dtype: type
) -> Iterator[tuple[slice, Array]]:
    """Yield the rows in pieces, each with a column of ones and then its features in these parts."""
    grids = [rows.grid(part.axes) for part in parts]
    by_cell: list[Array] = [np.ascontiguousarray(part.dense_tables.T, dtype) for part in parts]
    width = 1 + sum(part.width for part in parts)
    step = max(PIECE_CELLS // width, 2 * width)
    for start in range(0, len(rows.weights), step):
        cut = slice(start, start + step)
        x: Array = np.zeros((len(rows.weights[cut]), width), dtype)
        x[:, 0] = 1.0
        for grid, tables, entries in zip(grids, by_cell, entries_of(parts), strict=True):
            grid.take(cut).expand(tables, x, entries.start)
        yield cut, x


def _sparse_features(rows: HeldRows, parts: Sequence[Part]) -> Any:
    """Return the sparse parts' features, as a scipy matrix with a row for each row."""
    of_parts = [rows.grid(part.axes).as_matrix() for part in parts if part.is_sparse]
    if not of_parts:
        return scipy.sparse.csr_array((len(rows.weights), 0))
    return scipy.sparse.hstack(of_parts, format="csr")


def _sparse_gram(levels: Any, weights: Vector) -> Any:
    if not levels.shape[1]:
        return scipy.sparse.csr_array((0, 0))
    return (levels.T @ (levels * weights[:, None])).tocsr()
