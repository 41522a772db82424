"""The pass that counts the usable rows, and gathers what splitting and checking them need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regx.data.reading import Reading, in_order
from regx.data.spellings import respellings
from regx.data.table import Column, Part, Table, Text
from regx.data.table.model import Origin
from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.pool import Pool
from regx.engine.rows import Block

SAMPLE_ROWS = 50_000
SAMPLE_CELLS = 2_000_000
HASHED_ROWS = 1_000_000


class Key(NamedTuple):
    """A column as codes into its sorted values; -1 is missing."""

    codes: Index
    values: Sequence[str] | Vector


class Piece(NamedTuple):
    """What is remembered of one part."""

    origin: Origin
    size: int
    # Each row's line, or only the first if they follow one another.
    lines: Index
    no_target: int
    no_weight: int
    # The lowest and the highest of each column of [x, y], and the rows that hold them.
    ends: Matrix
    end_rows: Index
    # How often each column's value differs from the row above.
    changes: Index
    sample_rows: Index
    sample: Block
    hashes: NDArray[np.uint64]
    keys: dict[str, Key]
    block: Block | None


@dataclass
class Survey:
    """`sample` is evenly spaced rows, or all; `hashes` keeps one distinct row in `hash_step`."""

    pieces: list[Piece]
    hash_step: int
    keys: dict[str, Key]
    starts: Index = field(init=False)

    def __post_init__(self) -> None:
        self.starts = np.array([0, *accumulate(piece.size for piece in self.pieces)])

    @staticmethod
    def take(
        table: Table,
        part_rows: Sequence[int],
        reading: Reading,
        keys: Sequence[Column],
        keep: bool,
        pool: Pool,
    ) -> "Survey":
        rows, width = sum(part_rows), len(reading.features) + 1
        step = -(-rows // max(min(SAMPLE_ROWS, SAMPLE_CELLS // width), 500))
        hash_step = -(-rows // HASHED_ROWS)
        task = partial(_piece, reading, keys, step, hash_step, keep)
        pieces = list(pool.map(task, table.parts(), "Checking rows", len(part_rows)))
        merged = {c.name: _merge_keys([piece.keys.pop(c.name) for piece in pieces]) for c in keys}
        return Survey(pieces, hash_step, merged)

    @property
    def count(self) -> int:
        return int(self.starts[-1])

    def merge_spellings(self, column: Column) -> None:
        """Make one key of each word that is spelt in several ways."""
        if respelt := respellings(column.levels or {}):
            codes, values = self.keys[column.name]
            self.keys[column.name] = _merge_keys(
                [Key(codes, [respelt.get(str(v), str(v)) for v in values])]
            )

    def sample(self) -> tuple[Index, Block]:
        rows = [start + p.sample_rows for start, p in zip(self.starts, self.pieces, strict=False)]
        return np.concatenate(rows), Block.joined([piece.sample for piece in self.pieces])

    @cached_property
    def ends(self) -> tuple[Matrix, Index]:
        """Two rows, lowest and highest, of values and of row numbers."""
        values = np.array([piece.ends for piece in self.pieces])
        rows = np.array([piece.end_rows for piece in self.pieces]) + self.starts[:-1, None, None]
        piece = np.array([values[:, 0].argmin(axis=0), values[:, 1].argmax(axis=0)])[None]
        return np.take_along_axis(values, piece, 0)[0], np.take_along_axis(rows, piece, 0)[0]

    def locate(self, rows: Index) -> Iterable[tuple[int, Index]]:
        """For rising row numbers: each part that holds any, with their places in it."""
        parts = np.searchsorted(self.starts, rows, side="right") - 1
        return ((int(k), rows[parts == k] - self.starts[k]) for k in np.unique(parts))

    def lines(self, rows: Index) -> Index:
        found = [np.zeros(0, dtype=np.int64)]
        for k, places in self.locate(rows):
            lines = self.pieces[k].lines
            found.append(lines[0] + places if len(lines) == 1 else lines[places])
        return np.concatenate(found)

    def where(self, row: int) -> str:
        """`sales.csv, line 214`."""
        rows = np.array([row])
        ((k, _),) = self.locate(rows)
        return self.pieces[k].origin.at(int(self.lines(rows)[0]))


def _piece(
    reading: Reading, keys: Sequence[Column], step: int, hash_step: int, keep: bool, part: Part
) -> Piece:
    block, lines, extra, no_target, no_weight = reading.read(part, keys)
    size, values = len(lines), np.vstack([block.x.T, block.y])
    gaps = np.isnan(values)
    ends, end_rows = np.empty((2, len(values))), np.zeros((2, len(values)), dtype=np.int64)
    for side, (never, pick) in enumerate(((np.inf, np.argmin), (-np.inf, np.argmax))):
        ends[side], filled = never, np.where(gaps, never, values) if gaps.any() else values
        if size:
            end_rows[side] = pick(filled, axis=1)
            ends[side] = filled[np.arange(len(values)), end_rows[side]]
    hashes, sample_rows = _hashes(values), np.arange(0, size, step)
    return Piece(
        part.origin,
        size,
        lines[:1].copy() if size and lines[-1] - lines[0] == size - 1 else lines,
        no_target,
        no_weight,
        ends,
        end_rows,
        np.count_nonzero(values[:, 1:] != values[:, :-1], axis=1),
        sample_rows,
        block.take(sample_rows),
        hashes[(hashes >> np.uint64(32)) % np.uint64(hash_step) == 0],
        {name: _key(column) for name, column in extra.items()},
        block if keep else None,
    )


def _hashes(columns: Matrix) -> NDArray[np.uint64]:
    hashes = np.zeros(columns.shape[1], dtype=np.uint64)
    for column in columns:
        hashes ^= (column + 0.0).view(np.uint64)
        hashes ^= hashes >> np.uint64(32)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
    return hashes


def _key(column: Vector | Text) -> Key:
    if isinstance(column, Text):
        return Key(column.codes, column.levels)
    values = np.unique(column[~np.isnan(column)])
    codes = np.where(np.isnan(column), -1, np.searchsorted(values, column))
    return Key(codes.astype(np.int32), values)


def _merge_keys(keys: list[Key]) -> Key:
    values: Sequence[str] | Vector
    if isinstance(keys[0].values, np.ndarray):
        values = np.unique(np.concatenate([key.values for key in keys]))
        places = (np.searchsorted(values, key.values) for key in keys)
    else:
        values = in_order({level for key in keys for level in key.values})
        place = {level: k for k, level in enumerate(values)}
        places = (np.array([place[level] for level in key.values], dtype=np.int64) for key in keys)
    small = np.min_scalar_type(-len(values) - 1)
    recoded = zip(places, keys, strict=True)
    return Key(
        np.concatenate([np.append(p, -1).astype(small)[k.codes] for p, k in recoded]), values
    )
