"""Rows as a sequence of blocks, whether they lie in memory, in a file or on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, pairwise
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.pool import Out, Pool

BLOCK_CELLS = 1 << 21


class Block(NamedTuple):
    """Consecutive rows. In `x`, a category is its level's number and a missing number is NaN.

    Numbers with no gaps may be a scipy matrix, in compressed rows.
    """

    x: Matrix
    y: Vector
    weights: Vector | None = None
    # Added to each row's linear predictor. It includes the logarithm of any exposure.
    offset: Vector | None = None
    exposure: Vector | None = None
    # For a time to an event: how long the row was followed. `y` says if it ended in the event.
    duration: Vector | None = None
    # For a share: how many trials it is of. The weights include them already.
    trials: Vector | None = None
    # Beside a duration: the time after which the row was at risk, and the number of its stratum.
    entry: Vector | None = None
    stratum: Vector | None = None

    def take(self, rows: slice | Index) -> "Block":
        others = (None if column is None else column[rows] for column in self[2:])
        return Block(self.x[rows], self.y[rows], *others)

    @property
    def weights_or_ones(self) -> Vector:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def offset_or_zeros(self) -> Vector:
        return np.zeros(len(self.y)) if self.offset is None else self.offset

    @property
    def circumstances(self) -> list[Vector]:
        """What the rows have beside features, a target and a weight. Copies agree in it too."""
        return [column for column in self[3:] if column is not None]

    @staticmethod
    def joined(blocks: Sequence["Block"]) -> "Block":
        x, y, *others = zip(*blocks, strict=True)
        optional = (None if parts[0] is None else np.concatenate(parts) for parts in others)
        stacked = scipy.sparse.vstack(x, "csr") if scipy.sparse.issparse(x[0]) else np.vstack(x)
        return Block(stacked, np.concatenate(y), *optional)


Loader = Callable[[], Block]


@dataclass(frozen=True)
class Rows:
    """A table's rows, in blocks of `sizes` rows that are loaded afresh in each pass.

    `loaders()` gives one picklable loader for each block, the same on every call.
    """

    loaders: Callable[[], Iterable[Loader]]
    sizes: tuple[int, ...]
    pool: Pool
    # Stands in for the blocks' own target and offset. Stability selection puts noise here.
    target: NDArray[np.floating[Any]] | None = None
    # A place for `tiles.table.tiled` to keep its last result, for as long as these rows are in use.
    last_tiled: list[Any] = field(default_factory=list, init=False, repr=False)

    @staticmethod
    def of(block: Block, pool: Pool) -> "Rows":
        """Return rows held in memory, cut into blocks of about BLOCK_CELLS cells."""
        count = len(block.y)
        # The size of a sparse matrix is its number of entries.
        step = max(BLOCK_CELLS * count // max(block.x.size, 1), 16)
        cuts = [slice(start, min(start + step, count)) for start in range(0, count, step)]
        loaders = [partial(Block, *block.take(cut)) for cut in cuts]
        return Rows(lambda: loaders, tuple(cut.stop - cut.start for cut in cuts), pool)

    @property
    def count(self) -> int:
        return sum(self.sizes)

    def first_block(self) -> Block:
        load = next(iter(self.loaders()))
        size = self.sizes[0]
        target = None if self.target is None else self.target[:size]
        return _run(lambda block, _: block, (load, np.zeros(size, np.int8), target))

    def mapped(self, change: Callable[[Block], Block]) -> "Rows":
        """Return the same rows, with each block changed as it is loaded."""
        return replace(
            self, loaders=lambda: (partial(_changed, change, load) for load in self.loaders())
        )

    def in_pieces(self, count: int) -> "Rows":
        """Return the same rows with each block cut into so many, which threads can share."""
        if count == 1:
            return self
        cuts = [
            [slice(*ends) for ends in pairwise(size * k // count for k in range(count + 1))]
            for size in self.sizes
        ]

        def loaders() -> Iterator[Loader]:
            for load, of_block in zip(self.loaders(), cuts, strict=True):
                yield from (partial(_changed, methodcaller("take", cut), load) for cut in of_block)

        sizes = tuple(cut.stop - cut.start for of_block in cuts for cut in of_block)
        return replace(self, loaders=loaders, sizes=sizes)

    def with_target(self, target: NDArray[np.floating[Any]]) -> "Rows":
        return replace(self, target=target)

    def map(
        self, task: Callable[[Block, Index], Out], labels: Index, label: str = ""
    ) -> Iterator[tuple[int, Out]]:
        """Make one pass, and yield each block's first row number with `task(block, its labels)`.

        `labels` has a number for each row of the table; `label` is the progress bar's text.
        """
        starts = [0, *accumulate(self.sizes)]
        cuts = map(slice, starts, starts[1:])
        work = (
            (load, labels[cut], None if self.target is None else self.target[cut])
            for load, cut in zip(self.loaders(), cuts, strict=True)
        )
        results = self.pool.map(partial(_run, task), work, label, len(self.sizes))
        return zip(starts[:-1], results, strict=True)


def _changed(change: Callable[[Block], Block], load: Loader) -> Block:
    return change(load())


def _run(
    task: Callable[[Block, Index], Out], work: tuple[Loader, Index, NDArray[Any] | None]
) -> Out:
    """Load a block, put any stand-in target in it, and run the task on it with its labels."""
    load, labels, target = work
    block = load()
    if target is not None:
        block = Block(block.x, target.astype(np.float64), block.weights)
    return task(block, labels)
