"""Rows in the form that a likelihood passes over again and again: short tiles, on the basis.

All the fits of a partition share its tiles, so a fit's own preparation is applied to its
coefficients, and never to the rows. Tiles are held if they fit in memory, and are otherwise made
afresh in each pass over the table.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Array, Index, Vector, aligned
from regx.engine.pool import Out
from regx.engine.rows.blocks import Block
from regx.engine.rows.compressed import CompressedRows
from regx.engine.rows.lockstep import Request, answers_to
from regx.engine.rows.samples import Expansion, Partition, Sample
from regx.engine.rows.sparse import SparseRows

# Whole cache lines, but no power of two, at which a tile's columns would compete for the cache.
TILE_ROWS = 4112
# A sparse tile has many columns, and its Hessian is worth making only for many rows.
SPARSE_TILE_ROWS = 65_536
HELD_CELLS = plan.HELD_CELLS  # TEMPORARY
# With many levels a fit takes too many passes to stream, so more is held.
HELD_COMPRESSED_CELLS = 1 << 27


@dataclass(frozen=True)
class Tile:
    # Basis columns by rows, as the `Frame` has them, and then a row of ones.
    x: Array | SparseRows | CompressedRows
    y: Array
    offset: Array
    weights: Array
    # The weights of the rows' deviances: `weights` times the family's `precision`.
    loss_weights: Array

    @property
    def by_row(self) -> tuple[Array, ...]:
        return self.y, self.offset, self.weights, self.loss_weights

    @cached_property
    def single_precision(self) -> "Tile":
        if not isinstance(self.x, np.ndarray):
            return self
        x = aligned(self.x.shape, np.float32)
        with np.errstate(over="ignore"):
            x[:] = self.x
            return Tile(x, *(values.astype(np.float32) for values in self.by_row))

    @staticmethod
    def joined(tiles: Sequence["Tile"]) -> "Tile":
        if len(tiles) == 1:
            return tiles[0]
        by_row = list(map(np.concatenate, zip(*(tile.by_row for tile in tiles), strict=True)))
        parts: list[Any] = [tile.x for tile in tiles]
        if not isinstance(parts[0], np.ndarray):
            return Tile(parts[0].joined(parts), *by_row)
        x = aligned((len(parts[0]), len(by_row[0])), np.float64)
        return Tile(np.concatenate(parts, axis=1, out=x), *by_row)

    def dense(self, columns: Index, rows: slice = slice(None)) -> Array:
        if not isinstance(self.x, np.ndarray):
            return self.x.take(np.arange(len(self.y))[rows]).dense(columns)
        return self.x[columns, rows]

    def take(self, rows: Index) -> "Tile":
        x = self.x.take(rows, axis=1) if isinstance(self.x, np.ndarray) else self.x.take(rows)
        return Tile(x, *(values[rows] for values in self.by_row))

    @property
    def usual_rows(self) -> int:
        return TILE_ROWS if isinstance(self.x, np.ndarray) else SPARSE_TILE_ROWS


def without_short_tiles(tiles: Iterable[Tile]) -> list[Tile]:
    """Join the tiles that are too short to be worth a call of their own."""
    kept, short, rows = [], [], 0
    for tile in tiles:
        if 8 * len(tile.y) > tile.usual_rows:
            kept.append(tile)
            continue
        short.append(tile)
        if (rows := rows + len(tile.y)) >= tile.usual_rows:
            kept.append(Tile.joined(short))
            short, rows = [], 0
    return kept + ([Tile.joined(short)] if short else [])


class Frame(NamedTuple):
    """How rows become tiles. `centre` and `scale` only keep digits, and change no fit."""

    basis: Expansion
    centre: Vector
    scale: Vector
    precision: Callable[[Block], Vector]

    @staticmethod
    def of(partition: Partition, precision: Callable[[Block], Vector]) -> "Frame":
        basis, first = partition.source.basis, partition.moments[:5]
        if basis.sparse:
            centre = first[0].origin[:-1] if basis.compressed else np.zeros(basis.width)
            return Frame(basis, centre, np.ones(basis.width), precision)
        # A median, so that one subset's wild value costs the other subsets' fits no digits.
        centre = np.median([row for m in first for row in (m.mean, m.origin)], axis=0)
        spread = np.max([m.squares / m.weight + (m.mean - centre) ** 2 for m in first], axis=0)
        scale = np.sqrt(np.where(spread > 0, spread, 1.0))
        return Frame(basis, centre[:-1], scale[:-1], precision)

    def tiles(self, block: Block, labels: Index) -> Iterator[tuple[int, Tile]]:
        """The block's rows, with the subset that each tile belongs to."""
        order = np.argsort(labels, kind="stable")
        step = SPARSE_TILE_ROWS if self.basis.sparse else TILE_ROWS
        subsets, starts = np.unique(labels[order], return_index=True)
        for subset, rows in zip(subsets.tolist(), np.split(order, starts[1:]), strict=True):
            for start in range(0, len(rows) if subset >= 0 else 0, step):
                yield subset, self.tile(block.take(rows[start : start + step]))

    def tile(self, block: Block) -> Tile:
        weights = block.weights_or_ones
        by_row = block.y, block.offset_or_zeros, weights, weights * self.precision(block)
        if self.basis.sparse:
            rows = self.basis.sparse_rows(block.x, self.centre)
            return Tile(rows.with_last(np.ones(len(weights))), *by_row)
        x = aligned((self.basis.width + 1, len(block.y)), np.float64)
        expanded = self.basis.expand(block.x)
        expanded -= self.centre
        expanded /= self.scale
        x[:-1], x[-1] = expanded.T, 1.0
        return Tile(x, *by_row)


class _Job(NamedTuple):
    subsets: frozenset[int]
    task: Callable[[Tile], Any]
    combine: Callable[[Any, Any], Any]


class HeldTiles(NamedTuple):
    tiles: list[Tile]

    def reduce(self, task: Callable[[Tile], Out], combine: Callable[[Out, Out], Out]) -> Out:
        """One pass: the task's results on all the tiles, combined in a fixed order."""
        with _overflow_allowed():
            return reduce(combine, map(task, self.tiles))


class StreamedTiles(NamedTuple):
    table: "TiledTable"
    subsets: frozenset[int]

    def reduce(self, task: Callable[[Tile], Out], combine: Callable[[Out, Out], Out]) -> Out:
        (answer,) = answers_to([Request(self.table, _Job(self.subsets, task, combine))])
        return answer  # type: ignore[no-any-return]


Tiles = HeldTiles | StreamedTiles


class TiledTable:
    """A partition's rows as tiles."""

    def __init__(self, partition: Partition, precision: Callable[[Block], Vector]) -> None:
        self.partition, self.frame = partition, Frame.of(partition, precision)
        self._held: list[list[Tile]] | None = None
        if can_hold(partition):
            rows, _, labels = partition.source
            self._held = [[] for _ in partition.moments]
            for _, tiles in rows.map(partial(_listed, self.frame), labels):
                for subset, tile in tiles:
                    self._held[subset].append(tile)

    def tiles_of(self, sample: Sample) -> Tiles:
        if self._held is None:
            return StreamedTiles(self, frozenset(sample.subsets))
        return HeldTiles(without_short_tiles(t for k in sample.subsets for t in self._held[k]))

    def one_pass(self, jobs: Sequence[_Job]) -> list[Any]:
        rows, _, labels = self.partition.source
        totals: dict[int, Any] = {}
        for _, found in rows.map(partial(_run, self.frame, jobs), labels, "Passing over the rows"):
            for k, result in found.items():
                totals[k] = jobs[k].combine(totals[k], result) if k in totals else result
        return [totals[k] for k in range(len(jobs))]


def can_hold(partition: Partition) -> bool:
    """A wide table's tiles take no more room than its moments do."""
    rows, basis = sum(m.rows for m in partition.moments), partition.source.basis
    return HELD_CELLS > 10 and plan.tile_storage(basis, rows) is plan.Route.HELD_TILES


_making = threading.Lock()


def tiled(partition: Partition, precision: Callable[[Block], Vector]) -> TiledTable:
    """The partition's tiles. Only the last are kept, since each repeat of the folds has its own."""
    last = partition.source.rows.last_tiled
    with _making:
        if not (last and (last[0].partition, last[0].frame.precision) == (partition, precision)):
            last[:] = [TiledTable(partition, precision)]
        return last[0]  # type: ignore[no-any-return]


def _listed(frame: Frame, block: Block, labels: Index) -> list[tuple[int, Tile]]:
    return list(frame.tiles(block, labels))


def _run(frame: Frame, jobs: Sequence[_Job], block: Block, labels: Index) -> dict[int, Any]:
    found: dict[int, Any] = {}
    with _overflow_allowed():
        for subset, tile in frame.tiles(block, labels):
            for k, (subsets, task, combine) in enumerate(jobs):
                if subset in subsets:
                    found[k] = combine(found[k], task(tile)) if k in found else task(tile)
    return found


def _overflow_allowed() -> np.errstate:
    """An overflow makes a step fail its test, and be shortened."""
    return np.errstate(over="ignore", invalid="ignore")
