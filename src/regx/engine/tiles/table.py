"""A table as tiles, which are held if they fit in memory, and otherwise made afresh in each pass.

All the fits of a partition share its tiles, so a fit's preparation is applied to its coefficients,
and never to the rows.
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Index
from regx.engine.pool import Out
from regx.engine.rows.blocks import Block
from regx.engine.rows.lockstep import Request, answers_to
from regx.engine.rows.samples import Partition, Sample
from regx.engine.tiles.frame import Frame, Precision, frame_of
from regx.engine.tiles.tile import Tile, without_short_tiles


class _Job(NamedTuple):
    """What one fit asks of a pass: a task on each tile of some subsets, with results combined."""

    subsets: frozenset[int]
    task: Callable[[Tile], Any]
    combine: Callable[[Any, Any], Any]


class HeldTable:
    """A partition's tiles, in memory."""

    def __init__(self, partition: Partition, frame: Frame) -> None:
        self.partition = partition
        self.frame = frame
        self._by_subset: list[list[Tile]] = [[] for _ in partition.moments]
        source = partition.source
        for _, tiles in source.rows.map(partial(_listed_tiles, frame), source.labels):
            for subset, tile in tiles:
                self._by_subset[subset].append(tile)

    def tiles_of(self, sample: Sample) -> "Tiles":
        tiles = (tile for subset in sample.subsets for tile in self._by_subset[subset])
        return HeldTiles(without_short_tiles(tiles))


class StreamedTable:
    """A partition's tiles, as each pass over the table makes them."""

    def __init__(self, partition: Partition, frame: Frame) -> None:
        self.partition = partition
        self.frame = frame

    def tiles_of(self, sample: Sample) -> "Tiles":
        return StreamedTiles(self, frozenset(sample.subsets))

    def one_pass(self, jobs: Sequence[_Job]) -> list[Any]:
        """Return the answer to each job, from one pass over the table."""
        source = self.partition.source
        task = partial(_run_jobs, self.frame, jobs)
        totals: dict[int, Any] = {}
        for _, of_block in source.rows.map(task, source.labels, "Passing over the rows"):
            for k, part in of_block.items():
                totals[k] = jobs[k].combine(totals[k], part) if k in totals else part
        return [totals[k] for k in range(len(jobs))]


@dataclass(frozen=True)
class HeldTiles:
    storage: ClassVar = plan.Route.HELD_TILES

    tiles: list[Tile]

    def reduce(self, task: Callable[[Tile], Out], combine: Callable[[Out, Out], Out]) -> Out:
        """Make one pass: return the task's results on all the tiles, combined in a fixed order."""
        with _overflow_allowed():
            return reduce(combine, map(task, self.tiles))


@dataclass(frozen=True)
class StreamedTiles:
    storage: ClassVar = plan.Route.STREAMED_TILES

    table: StreamedTable
    subsets: frozenset[int]

    def reduce(self, task: Callable[[Tile], Out], combine: Callable[[Out, Out], Out]) -> Out:
        """Do as `HeldTiles.reduce` does, in a pass that any fits in lockstep share."""
        (answer,) = answers_to([Request(self.table, _Job(self.subsets, task, combine))])
        return cast(Out, answer)


Tiles = HeldTiles | StreamedTiles
TiledTable = HeldTable | StreamedTable

_TABLES: dict[plan.Route, type[TiledTable]] = {
    plan.Route.HELD_TILES: HeldTable,
    plan.Route.STREAMED_TILES: StreamedTable,
}
_making = threading.Lock()


def tiled(partition: Partition, precision: Precision) -> TiledTable:
    """Return the partition's tiles, which are cached until another partition asks for its own."""
    last = partition.source.rows.last_tiled
    with _making:
        is_current = last and (last[0].partition, last[0].frame.precision) == (partition, precision)
        if not is_current:
            storage = plan.tile_storage(partition.source.basis, partition.row_count)
            last[:] = [_TABLES[storage](partition, frame_of(partition, precision))]
        return cast(TiledTable, last[0])


def _listed_tiles(frame: Frame, block: Block, labels: Index) -> list[tuple[int, Tile]]:
    return list(frame.tiles(block, labels))


def _run_jobs(frame: Frame, jobs: Sequence[_Job], block: Block, labels: Index) -> dict[int, Any]:
    """Return one block's part of the answer to each job that has rows in it, by job index."""
    totals: dict[int, Any] = {}
    with _overflow_allowed():
        for subset, tile in frame.tiles(block, labels):
            for k, (subsets, task, combine) in enumerate(jobs):
                if subset in subsets:
                    totals[k] = combine(totals[k], task(tile)) if k in totals else task(tile)
    return totals


def _overflow_allowed() -> np.errstate:
    """Silence overflows: one only makes a step fail its test, and be shortened."""
    return np.errstate(over="ignore", invalid="ignore")
