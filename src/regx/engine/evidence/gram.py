"""The weighted cross-products of the parts' features, which make a Hessian."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np
import scipy.sparse

from regx.engine import plan
from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.evidence.hessian import Blocks, PartsHessian
from regx.engine.evidence.word_products import WordProducts
from regx.engine.parts.part import Part, Role, entries_of
from regx.engine.parts.rows import HeldRows
from regx.engine.terms.axis import Axis
from regx.engine.terms.corpus import WordGrid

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
    levels = [part for part in parts if part.is_sparse and part.role is not Role.WORDS]
    cells, tables = _sparse_features(rows, levels)
    texts = tuple(cast(WordGrid, rows.grid(of.axes)) for of in parts if of.role is Role.WORDS)
    by_word = np.zeros((len(weights), sum(len(text.scales) for text in texts), width))
    squares = np.zeros((len(weights), width, width))
    by_cell = np.zeros((len(weights), cells.shape[1], width))
    # In this unit the products are within the range of single precision.
    unit = float(weights.max()) or 1.0
    for cut, x in _dense_features(rows, dense, np.float32 if is_single else np.float64):
        for k, roots in enumerate(np.sqrt(weights[:, cut, None] / unit)):
            weighted = np.multiply(x, roots.astype(x.dtype), out=x if len(weights) == 1 else None)
            new = weighted[:, old:]
            squares[k, old:, old:] += new.T @ new
            squares[k, old:, :old] += new.T @ weighted[:, :old]
            if cells.shape[1]:
                piece = cells[cut]
                used = np.unique(piece.indices)
                by_cell[k, used] += (piece[:, used] * roots).astype(x.dtype).T @ weighted
            if texts:
                rooted = weighted * roots
                by_word[k] += np.vstack([text.take(cut).as_matrix().T @ rooted for text in texts])
    squares *= unit
    by_cell *= unit
    by_word *= unit
    by_output = []
    for k, square in enumerate(squares):
        if known:
            square[:old, :old] = known.by_output[k].dense
            square[:old, old:] = square[old:, :old].T
        sparse = _sparse_gram(cells, tables, weights[k])
        blocks = Blocks(square, tables @ by_cell[k], sparse, _places(levels))
        if texts:
            products = WordProducts(texts, weights[k])
            blocks = _with_words(blocks, products, by_word[k], cells @ tables.T)
        by_output.append(blocks)
    return PartsHessian(by_output, is_single or bool(known and known.is_single), curvatures)


def _with_words(blocks: Blocks, words: WordProducts, with_dense: Matrix, levels: Any) -> Blocks:
    """Return the blocks with entries for words. `levels` has the rows' other sparse features."""
    size = len(with_dense)
    with_levels = scipy.sparse.csr_array((size, 0))
    if levels.shape[1]:
        weighted = levels * words.weights[:, None]
        with_levels = scipy.sparse.vstack([text.as_matrix().T @ weighted for text in words.texts])
    among_words = scipy.sparse.csr_array((size, size))
    sparse = [[blocks.sparse, with_levels.T], [with_levels, among_words]]
    return Blocks(
        blocks.dense,
        np.vstack([blocks.between, with_dense]),
        scipy.sparse.block_array(sparse, format="csr"),
        np.append(blocks.places, np.full(size, -1)),
        words,
    )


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
        by_feature: Array = np.empty((width, len(rows.weights[cut])), dtype)
        by_feature[0] = 1.0
        for grid, tables, entries in zip(grids, by_cell, entries_of(parts), strict=True):
            grid.take(cut).expand(tables, by_feature[entries])
        yield cut, by_feature.T


def _sparse_features(rows: HeldRows, sparse: Sequence[Part]) -> tuple[Any, Any]:
    """Return the sparse parts' features as scipy matrices of rows by cells, and features by cells.

    A row lies in few cells, so products are taken among those first. Empty ones are left out.
    """
    if not sparse:
        empty = scipy.sparse.csr_array((len(rows.weights), 0))
        return empty, empty[:0]
    grids = list(dict.fromkeys(part.axes for part in sparse))
    cells = scipy.sparse.hstack([rows.grid(axes).as_matrix() for axes in grids], format="csr")
    tables = [[None] * len(grids) for _ in sparse]
    for of_part, part in zip(tables, sparse, strict=True):
        each_place = scipy.sparse.eye_array(part.copies)
        of_part[grids.index(part.axes)] = scipy.sparse.kron(each_place, part.tables, format="coo")
    used = np.unique(cells.indices)
    return cells[:, used], scipy.sparse.block_array(tables, format="csr")[:, used]


def _places(sparse: Sequence[Part]) -> Index:
    """Return each sparse feature's place on the axis that has most of them, or else -1."""
    widths: Counter[Axis] = Counter()
    for part in sparse:
        widths[part.axes[0]] += part.width
    places = [np.zeros(0, np.int64)]
    for part in sparse:
        is_on_widest = part.axes[0] is widths.most_common(1)[0][0]
        on_axis = np.arange(part.copies).repeat(len(part.tables))
        places.append(np.where(is_on_widest, on_axis, -1))
    return np.concatenate(places)


def _sparse_gram(cells: Any, tables: Any, weights: Vector) -> Any:
    if not cells.shape[1]:
        return scipy.sparse.csr_array((0, 0))
    return (tables @ (cells.T @ (cells * weights[:, None])) @ tables.T).tocsr()
