"""One pass sorts the rows' moments into cells; every training set is then a merge of cells."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from regx.engine.arrays import Index
from regx.engine.basis import Basis
from regx.engine.moments import Moments, merge, moments_by_label
from regx.engine.pool import Pool
from regx.engine.rows import Block, Rows

# Below this width a fit is mostly interpreter time, which threads only slow down.
THREADED_WIDTH = 48


class Cells:
    """The moments of disjoint sets of rows, either squared or, if `exact`, as factors."""

    def __init__(
        self, moments: Sequence[Moments], regather: Callable[[], "Cells"] | None = None
    ) -> None:
        self.moments = moments
        self.exact = regather is None
        self._regather = regather
        self._factored: Cells | None = None
        self._spans: dict[tuple[int, int], Moments] = {}
        self._lock = threading.Lock()

    @staticmethod
    def gather(rows: Rows, basis: Basis, labels: Index, exact: bool = False) -> "Cells":
        """Row i goes to cell `labels[i]`, or nowhere if that is negative. No cell may be empty."""
        used = int(np.count_nonzero(labels >= 0))
        basis.check_size(used)
        exact = exact or used < basis.width
        cells: dict[int, Moments] = {}
        task = partial(_block_moments, basis, exact)
        for _, found in rows.map(task, labels, "Taking moments"):
            _add(cells, found.items(), exact)
        regather = None if exact else partial(Cells.gather, rows, basis, labels, exact=True)
        pool = rows.pool.local() if basis.width >= THREADED_WIDTH else Pool()
        ordered = (cells.pop(cell) for cell in range(len(cells)))
        return Cells(list(pool.map(partial(_settled, exact), ordered)), regather)

    def factored(self) -> "Cells":
        """The same cells with no digit lost to squaring. That takes one more pass, at most once."""
        if self._regather is None:
            return self
        with self._lock:
            if self._factored is None:
                self._factored = self._regather()
        return self._factored

    def sample(self, *runs: range) -> "Sample":
        """The rows of the given runs of cells, or of all of them."""
        return Sample(self, runs or (range(len(self.moments)),))

    def cover(self, run: range, start: int, stop: int) -> Iterator[Moments]:
        """The fewest halves, quarters and so on of the cells start..stop that make up the run.

        They are kept, so leaving each of n cells out in turn costs n log n merges, not n^2.
        """
        if run.start <= start and stop <= run.stop:
            yield self._span(start, stop)
        elif run and run.start < stop and start < run.stop:
            middle = (start + stop) // 2
            yield from self.cover(run, start, middle)
            yield from self.cover(run, middle, stop)

    def _span(self, start: int, stop: int) -> Moments:
        if stop - start == 1:
            return self.moments[start]
        if (start, stop) not in self._spans:
            middle = (start + stop) // 2
            merged = merge([self._span(start, middle), self._span(middle, stop)])
            self._spans[start, stop] = _settled(self.exact, merged)
        return self._spans[start, stop]


@dataclass(frozen=True)
class Sample:
    """The rows of one fit, or of one validation."""

    cells: Cells
    runs: tuple[range, ...]

    def moments(self) -> Moments:
        own = self.cells.moments
        parts: list[Moments] = []
        for run in self.runs:
            parts += [own[run.start]] if len(run) == 1 else self.cells.cover(run, 0, len(own))
        return merge(parts)

    def factored(self) -> "Sample":
        return Sample(self.cells.factored(), self.runs)

    def pool_for_fits(self, pool: Pool) -> Pool:
        """Fits go to a cluster only with wide data, where they, not the rows, are the work."""
        if len(self.cells.moments[0].origin) < THREADED_WIDTH:
            return replace(pool, jobs=1, cluster=None)
        return pool if self.cells.exact else pool.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return _detached, (self.factored().moments(),)


def sample_of(block: Block, basis: Basis, pool: Pool) -> Sample:
    """All the rows of a block, for one fit."""
    return Cells.gather(Rows.of(block, pool), basis, np.zeros(len(block.y), np.int8)).sample()


def _detached(moments: Moments) -> Sample:
    return Cells([moments]).sample()


def _block_moments(basis: Basis, exact: bool, block: Block, labels: Index) -> dict[int, Moments]:
    cells: dict[int, Moments] = {}
    for cut, chunk in basis.expand_in_chunks(block):
        _add(cells, moments_by_label(chunk, labels[cut]), exact)
    return cells


def _add(cells: dict[int, Moments], found: Iterable[tuple[int, Moments]], exact: bool) -> None:
    for cell, moments in found:
        cells[cell] = (merge([cells[cell], moments]) if cell in cells else moments).compact(exact)


def _settled(exact: bool, moments: Moments) -> Moments:
    """A cell that is used many times is worth squaring sooner."""
    return moments.compact(exact, 2.0 if exact else 0.5)
