"""The pass that counts the usable rows, and gathers what splitting and checking them need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regx.data.hashing import cell_hashes, first_copies, scrambled
from regx.data.reading import Reading
from regx.data.spellings import in_order, respellings
from regx.data.table import Column, Origin, Part, Table, Text
from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Block

SAMPLE_ROWS = 50_000
SAMPLE_CELLS = 2_000_000


class Ends(NamedTuple):
    """Two rows, the lowest and the highest, with a column for each feature and then the target."""

    values: Matrix
    # Where in the table they are.
    rows: Index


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
    out_of_range: int
    # The lowest and the highest of each column of [x, y], and the rows that hold them.
    ends: Matrix
    end_rows: Index
    # How many values each feature lacks.
    gaps: Index
    sample_rows: Index
    sample: Block
    # Of each row's compared columns, if copies are to be found.
    hashes: NDArray[np.uint64] | None
    keys: dict[str, Key]
    block: Block | None


class Request(NamedTuple):
    """What a survey reads: features and target, `keys` as codes, and rows' hashes on `compared`."""

    reading: Reading
    keys: tuple[Column, ...]
    # Positions in [features, target].
    compared: tuple[int, ...] | None
    hold_rows: bool

    def covers(self, other: "Request") -> bool:
        return self._replace(keys=other.keys) == other and all(k in self.keys for k in other.keys)


@dataclass
class Survey:
    """Its `sample` is all the rows of a short table, and a fixed random choice from a long one."""

    request: Request
    pieces: list[Piece]
    keys: dict[str, Key]
    starts: Index = field(init=False)

    def __post_init__(self) -> None:
        self.starts = np.array([0, *accumulate(piece.size for piece in self.pieces)])

    @staticmethod
    def take(table: Table, part_rows: Sequence[int], request: Request, pool: Pool) -> "Survey":
        wanted = max(min(SAMPLE_ROWS, SAMPLE_CELLS // (len(request.reading.features) + 1)), 500)
        task = partial(_piece, request, wanted / sum(part_rows))
        parts = zip(table.parts(), accumulate(part_rows, initial=0), strict=False)
        pieces = list(pool.map(task, parts, "Checking rows", len(part_rows)))
        names = [column.name for column in request.keys]
        keys = {name: _merge_keys([piece.keys.pop(name) for piece in pieces]) for name in names}
        return Survey(request, pieces, keys)

    @property
    def count(self) -> int:
        return int(self.starts[-1])

    @property
    def is_whole(self) -> bool:
        """Whether the sample has every row."""
        return all(len(piece.sample_rows) == piece.size for piece in self.pieces)

    def respelt_key(self, column: Column) -> Key:
        """The column's key, with one code for each word that is spelt in several ways."""
        key = self.keys[column.name]
        if not (respelt := respellings(column.levels or {})):
            return key
        return _merge_keys([Key(key.codes, [respelt.get(str(v), str(v)) for v in key.values])])

    @cached_property
    def originals(self) -> Index | None:
        """For each row, the first one that it is a copy of, or itself; if copies were asked for."""
        hashes = [piece.hashes for piece in self.pieces if piece.hashes is not None]
        return first_copies(np.concatenate(hashes)) if hashes else None

    def sample(self) -> tuple[Index, Block]:
        rows = [start + p.sample_rows for start, p in zip(self.starts, self.pieces, strict=False)]
        return np.concatenate(rows), Block.joined([piece.sample for piece in self.pieces])

    @cached_property
    def ends(self) -> Ends:
        values = np.array([piece.ends for piece in self.pieces])
        rows = np.array([piece.end_rows for piece in self.pieces]) + self.starts[:-1, None, None]
        piece = np.array([values[:, 0].argmin(axis=0), values[:, 1].argmax(axis=0)])[None]
        return Ends(np.take_along_axis(values, piece, 0)[0], np.take_along_axis(rows, piece, 0)[0])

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


def _piece(request: Request, sampled_share: float, work: tuple[Part, int]) -> Piece:
    part, rows_before = work
    read = request.reading.read(part, request.keys)
    block, lines = read.block, read.lines
    size, values = len(lines), np.vstack([block.x.T, block.y])
    gaps = np.isnan(values)
    ends, end_rows = np.empty((2, len(values))), np.zeros((2, len(values)), dtype=np.int64)
    for side, (never, pick) in enumerate(((np.inf, np.argmin), (-np.inf, np.argmax))):
        ends[side], filled = never, np.where(gaps, never, values) if gaps.any() else values
        if size:
            end_rows[side] = pick(filled, axis=1)
            ends[side] = filled[np.arange(len(values)), end_rows[side]]
    # Evenly spaced rows would miss copies and units that recur at another spacing.
    draws = scrambled(rows_before + read.places + 1) / 2.0**64
    sample_rows = np.flatnonzero(draws <= sampled_share)
    hashes = None
    if request.compared is not None:
        others = [own for own in (block.offset, block.duration) if own is not None]
        hashes = cell_hashes(np.vstack([values[list(request.compared)], *others]).T).sum(axis=1)
    return Piece(
        part.origin,
        size,
        lines[:1].copy() if size and lines[-1] - lines[0] == size - 1 else lines,
        read.no_target,
        read.no_weight,
        read.out_of_range,
        ends,
        end_rows,
        np.count_nonzero(gaps[:-1], axis=1),
        sample_rows,
        block.take(sample_rows),
        hashes,
        {name: _key(column) for name, column in read.extra.items()},
        block if request.hold_rows else None,
    )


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
