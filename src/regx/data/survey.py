"""The pass that counts the usable rows, and gathers what splitting and checking them need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from regx.caching import cached_property
from regx.data.reading import Reading
from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Block
from regx.recipe.steps.written_time import WrittenTime
from regx.table.hashing import Hashes, cell_hashes, first_copies, scrambled
from regx.table.spellings import in_order, respellings
from regx.table.table import Column, Origin, Part, Table, Text

SAMPLE_ROWS = 50_000
SAMPLE_CELLS = 2_000_000
FEWEST_SAMPLE_ROWS = 500


def sample_size(width: int) -> int:
    """Return how many rows of a table with so many columns are held as its sample."""
    return max(min(SAMPLE_ROWS, SAMPLE_CELLS // width), FEWEST_SAMPLE_ROWS)


class Ends(NamedTuple):
    """The minimum (row 0) and maximum (row 1) of each feature, and then of the target."""

    values: Matrix
    # The numbers of the rows that hold them, in the table or in a part of it.
    rows: Index

    @property
    def lowest(self) -> Vector:
        return self.values[0, :]

    @property
    def highest(self) -> Vector:
        return self.values[1, :]


class SampledRows(NamedTuple):
    # The rows' numbers in the table, rising.
    numbers: Index
    block: Block


class Key(NamedTuple):
    """A column as codes into its sorted values; -1 is missing."""

    codes: Index
    values: Sequence[str] | Vector

    def numbers(self, rows: Index | slice = slice(None)) -> Vector:
        """Return the rows' values, with NaN for a gap. The column must be of numbers or dates."""
        return np.append(np.asarray(self.values, dtype=np.float64), np.nan)[self.codes[rows]]


class Piece(NamedTuple):
    """What is remembered of one part of the table."""

    origin: Origin
    size: int
    # Each row's line, or only the first if they follow one another.
    lines: Index
    # How many rows were left out, for each reason.
    no_target: int
    no_weight: int
    out_of_range: int
    ends: Ends
    # How many values each feature lacks.
    gaps: Index
    sample_rows: Index
    sample: Block
    # Of each row's compared columns, if copies are to be found.
    hashes: Hashes | None
    keys: dict[str, Key]
    # All its rows, if the table is held in memory.
    block: Block | None


class Request(NamedTuple):
    """What a survey reads: features and target, `keys` as codes, and rows' hashes on `compared`."""

    reading: Reading
    keys: tuple[Column, ...]
    # Positions in [features, target].
    compared: tuple[int, ...] | None
    hold_rows: bool
    # The times among the keys. The key of each one's first column has its seconds.
    times: tuple[WrittenTime, ...]
    compared_times: tuple[str, ...]

    def covers(self, needed: "Request") -> bool:
        """Whether a survey made for this request has all that the `needed` request asks for."""
        same_but_for_keys = self._replace(keys=needed.keys, times=needed.times) == needed
        has_keys = all(key in self.keys for key in needed.keys)
        return same_but_for_keys and has_keys and all(time in self.times for time in needed.times)


@dataclass
class Survey:
    """What one pass has learned of the table's usable rows, with a sample of them."""

    request: Request
    pieces: list[Piece]
    keys: dict[str, Key]

    @staticmethod
    def take(table: Table, part_rows: Sequence[int], request: Request, pool: Pool) -> "Survey":
        """Make the pass, over a table whose parts have these numbers of rows."""
        width = len(request.reading.features) + 1
        task = partial(_survey_part, request, sample_size(width) / sum(part_rows))
        parts = zip(table.parts(), accumulate(part_rows, initial=0), strict=False)
        pieces = list(pool.map(task, parts, "Checking rows", len(part_rows)))
        names = [column.name for column in request.keys]
        keys = {name: _merge_keys([piece.keys.pop(name) for piece in pieces]) for name in names}
        return Survey(request, pieces, keys)

    @cached_property
    def starts(self) -> Index:
        """Each part's first row number, and then the number of rows."""
        return np.cumsum([0, *(piece.size for piece in self.pieces)])

    @property
    def count(self) -> int:
        return int(self.starts[-1])

    @property
    def is_whole(self) -> bool:
        """Whether the sample has every row."""
        return all(len(piece.sample_rows) == piece.size for piece in self.pieces)

    def respelt_key(self, name: str) -> Key:
        """Return the column's key, with one code for each word that is spelt in several ways."""
        key = self.keys[name]
        column = next(column for column in self.request.keys if column.name == name)
        respelt = respellings(column.levels or {})
        if not respelt:
            return key
        levels = [respelt.get(level, level) for level in map(str, key.values)]
        return _merge_keys([Key(key.codes, levels)])

    @cached_property
    def originals(self) -> Index | None:
        """For each row, the first row equal to it; None unless copies were asked for."""
        hashes = [piece.hashes for piece in self.pieces if piece.hashes is not None]
        return first_copies(np.concatenate(hashes)) if hashes else None

    def sample(self) -> SampledRows:
        """Return all the rows of a short table, or a fixed random choice from a long one."""
        numbers = [self.starts[k] + piece.sample_rows for k, piece in enumerate(self.pieces)]
        block = Block.joined([piece.sample for piece in self.pieces])
        return SampledRows(np.concatenate(numbers), block)

    @cached_property
    def ends(self) -> Ends:
        # Both are (parts, 2, columns).
        values = np.array([piece.ends.values for piece in self.pieces])
        rows = np.array([piece.ends.rows for piece in self.pieces]) + self.starts[:-1, None, None]
        part = np.array([values[:, 0].argmin(axis=0), values[:, 1].argmax(axis=0)])
        side, column = np.indices(part.shape)
        return Ends(values[part, side, column], rows[part, side, column])

    def locate(self, rows: Index) -> Iterable[tuple[int, Index]]:
        """Yield (part number, positions in that part) for these rising row numbers."""
        parts = np.searchsorted(self.starts, rows, side="right") - 1
        return ((int(k), rows[parts == k] - self.starts[k]) for k in np.unique(parts))

    def lines(self, rows: Index) -> Index:
        """Return the lines of the file that hold these rising row numbers."""
        by_part = [np.zeros(0, dtype=np.int64)]
        for k, places in self.locate(rows):
            lines = self.pieces[k].lines
            by_part.append(lines[0] + places if len(lines) == 1 else lines[places])
        return np.concatenate(by_part)

    def where(self, row: int) -> str:
        """Say where a row is, as in `sales.csv, line 214`."""
        rows = np.array([row])
        ((k, _),) = self.locate(rows)
        return self.pieces[k].origin.at(int(self.lines(rows)[0]))


def _survey_part(request: Request, sampled_share: float, work: tuple[Part, int]) -> Piece:
    part, rows_before = work
    read = request.reading.read(part, request.keys)
    block = read.block
    size = len(read.lines)
    are_consecutive = size > 0 and read.lines[-1] - read.lines[0] == size - 1
    columns = np.vstack([block.x.T, block.y])
    gaps = np.isnan(columns)
    # Evenly spaced rows would miss copies and units that recur at another spacing.
    draws = scrambled(rows_before + read.places + 1) / 2.0**64
    sample_rows = np.flatnonzero(draws <= sampled_share)
    seconds = {time.column: time.seconds(read.extra) for time in request.times}
    hashes = None
    if request.compared is not None:
        further = block.circumstances
        further += [seconds[name] for name in request.compared_times]
        hashes = cell_hashes(np.vstack([columns[list(request.compared)], *further]).T).sum(axis=1)
    return Piece(
        origin=part.origin,
        size=size,
        lines=read.lines[:1].copy() if are_consecutive else read.lines,
        no_target=read.no_target,
        no_weight=read.no_weight,
        out_of_range=read.out_of_range,
        ends=_ends_of(columns, gaps),
        gaps=np.count_nonzero(gaps[:-1], axis=1),
        sample_rows=sample_rows,
        sample=block.take(sample_rows),
        hashes=hashes,
        keys={name: _as_key(column) for name, column in (read.extra | seconds).items()},
        block=block if request.hold_rows else None,
    )


def _ends_of(columns: Matrix, gaps: Mask) -> Ends:
    """Find the minimum and maximum of each of `columns`; inf and -inf for one with no values."""
    values = np.full((2, len(columns)), [[np.inf], [-np.inf]])
    rows = np.zeros(values.shape, dtype=np.int64)
    if columns.size:
        for side, pick in enumerate((np.argmin, np.argmax)):
            filled = np.where(gaps, values[side, :, None], columns) if gaps.any() else columns
            rows[side] = pick(filled, axis=1)
            values[side] = filled[np.arange(len(columns)), rows[side]]
    return Ends(values, rows)


def _as_key(column: Vector | Text) -> Key:
    if isinstance(column, Text):
        return Key(column.codes, column.levels)
    values = np.unique(column[~np.isnan(column)])
    codes = np.where(np.isnan(column), -1, np.searchsorted(values, column))
    return Key(codes.astype(np.int32), values)


def _merge_keys(keys: list[Key]) -> Key:
    """Join the keys of successive parts into one, whose codes count in all their values."""
    values: Sequence[str] | Vector
    if isinstance(keys[0].values, np.ndarray):
        values = np.unique(np.concatenate([key.values for key in keys]))
        new_codes = [np.searchsorted(values, key.values) for key in keys]
    else:
        values = in_order({level for key in keys for level in key.values})
        place = {level: k for k, level in enumerate(values)}
        new_codes = [np.array([place[level] for level in key.values], np.int64) for key in keys]
    code_type = np.min_scalar_type(-len(values) - 1)
    # A missing cell's code of -1 picks the -1 that is appended.
    by_part = [
        np.append(recoding, -1).astype(code_type)[key.codes]
        for recoding, key in zip(new_codes, keys, strict=True)
    ]
    return Key(np.concatenate(by_part), values)
