"""Sets of rows to fit or to validate on.

One pass over the table sorts the rows' moments into disjoint subsets, such as the folds. Every
training set is then a merge of some subsets, and needs no further pass.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, cast

import numpy as np

from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.pool import Out, Pool
from regx.engine.rows.blocks import Block, Rows
from regx.engine.rows.compressed import CompressedRows
from regx.engine.rows.moments import Moments, merge, moments_by_label
from regx.engine.rows.scatter import SparseMoments
from regx.engine.rows.sparse import SparseRows
from regx.engine.sets import sets_of

# Below this width a fit is mostly interpreter time, which threads only slow down.
THREADED_WIDTH = 48


class Expansion(Protocol):
    """Turns rows of the table into the columns whose moments are taken: see `terms.basis`."""

    width: int
    # Whether each row has only a few columns that are not zero, as `sparse_rows` gives them.
    sparse: bool
    compressed: bool
    additive: bool

    @property
    def cells_per_row(self) -> int: ...

    def sparse_rows(
        self, x: Matrix, origin: Vector | None = None
    ) -> SparseRows | CompressedRows: ...

    def check_size(self, rows: int) -> None: ...

    def expand(self, x: Matrix) -> Matrix: ...

    def expand_in_chunks(self, block: Block) -> Iterator[tuple[slice, Block]]: ...


class _RowSource(NamedTuple):
    rows: Rows
    basis: Expansion
    labels: Index


class Partition:
    """The moments of disjoint subsets of the rows.

    They are Gram matrices or, if `exact`, the centred rows or their QR factor, which lose no digits
    to squaring. A "run" is a range of consecutive subsets.
    """

    def __init__(self, moments: Sequence[Moments], exact: bool, source: _RowSource | None) -> None:
        self.moments, self.exact, self._source = moments, exact, source
        self._factored: Partition | None = None
        self._merges: dict[tuple[int, int], Moments] = {}
        self._lock = threading.Lock()

    @staticmethod
    def gather(rows: Rows, basis: Expansion, labels: Index, exact: bool = False) -> "Partition":
        """Take the subsets' moments in one pass over the table.

        Row i goes to subset `labels[i]`, or nowhere if that is negative. Every subset needs a row.
        """
        used = int(np.count_nonzero(labels >= 0))
        basis.check_size(used)
        # With fewer rows than columns, the rows are smaller than their Gram matrix.
        exact = exact or (used < basis.width and not basis.sparse)
        subsets: dict[int, Moments] = {}
        task = partial(_block_moments, basis, exact)
        if basis.sparse and not exact:
            task = partial(_sparse_moments, basis, _origin(rows, basis))
        for _, found in rows.map(task, labels, "Taking moments"):
            _add(subsets, found.items(), exact)
        pool = rows.pool.local() if basis.width >= THREADED_WIDTH else Pool()
        ordered = (subsets.pop(k) for k in range(len(subsets)))
        moments = list(pool.map(partial(_for_reuse, exact), ordered))
        return Partition(moments, exact, _RowSource(rows, basis, labels))

    @property
    def source(self) -> _RowSource:
        assert self._source is not None, "a sample on a cluster's worker has only its moments"
        return self._source

    def factored(self) -> "Partition":
        """The same subsets with exact moments. That takes one more pass, at most once."""
        if self.exact:
            return self
        with self._lock:
            if self._factored is None:
                self._factored = Partition.gather(*self.source, exact=True)
        return self._factored

    def sample(self, *runs: range) -> "Sample":
        """The rows of the given runs of subsets, or of all of them."""
        return Sample(self, runs or (range(len(self.moments)),))

    def cover(self, run: range, start: int, stop: int) -> Iterator[Moments]:
        """Moments that merge into those of a run, found as in a segment tree over start..stop.

        The tree's nodes are cached, so leaving each of n subsets out in turn costs n log n merges,
        not n^2.
        """
        if run.start <= start and stop <= run.stop:
            yield self._merged(start, stop)
        elif run and run.start < stop and start < run.stop:
            middle = (start + stop) // 2
            yield from self.cover(run, start, middle)
            yield from self.cover(run, middle, stop)

    def _merged(self, start: int, stop: int) -> Moments:
        if stop - start == 1:
            return self.moments[start]
        if (start, stop) not in self._merges:
            middle = (start + stop) // 2
            merged = merge([self._merged(start, middle), self._merged(middle, stop)])
            self._merges[start, stop] = _for_reuse(self.exact, merged)
        return self._merges[start, stop]


@dataclass(frozen=True)
class Sample:
    """The rows of one fit or of one validation, whether they are in memory, in a file or remote."""

    partition: Partition
    runs: tuple[range, ...]

    @staticmethod
    def of(rows: Rows, basis: Expansion, labels: Index | None = None) -> "Sample":
        """The rows whose label is 0, or all of them."""
        labels = np.zeros(rows.count, np.int8) if labels is None else labels
        return Partition.gather(rows, basis, labels).sample()

    @property
    def subsets(self) -> list[int]:
        return [k for run in self.runs for k in run]

    def moments(self) -> Moments:
        subsets = self.partition.moments
        parts: list[Moments] = []
        for run in self.runs:
            if len(run) == 1:
                parts.append(subsets[run.start])
            else:
                parts += self.partition.cover(run, 0, len(subsets))
        return merge(parts)

    def holds(self, rows: Index) -> Mask:
        """Which of these rows of the table are in the sample."""
        return np.isin(self.partition.source.labels[rows], self.subsets)

    def factored(self) -> "Sample":
        """The same rows, with moments that lose no digits to squaring."""
        return Sample(self.partition.factored(), self.runs)

    def map(self, task: Callable[[Block], Out], label: str = "") -> Iterator[Out]:
        """One pass over the table: `task` of the sample's rows in each block, in order."""
        rows, _, labels = self.partition.source
        on_own_rows = partial(_on_own_rows, task, self.subsets)
        return (out for _, out in rows.map(on_own_rows, labels, label))

    def __reduce__(self) -> tuple[Any, ...]:
        # A cluster's worker cannot go back to the rows, so it is sent moments with every digit.
        return _from_moments, (self.factored().moments(),)


def on_another_basis(samples: Sequence[Sample], basis: Expansion) -> list[Sample]:
    """Samples of one partition, with moments on another basis, from one pass over the table.

    Subsets that none of the samples tells apart become one.
    """
    partition = samples[0].partition
    rows, _, labels = partition.source
    holds = np.zeros((len(partition.moments), len(samples)), dtype=bool)
    for k, sample in enumerate(samples):
        holds[sample.subsets, k] = True
    used = holds.any(axis=1)
    kinds, kind_of_used = np.unique(holds[used], axis=0, return_inverse=True)
    # The last entry is for the rows in no subset.
    new_labels = np.full(len(holds) + 1, -1, labels.dtype)
    new_labels[:-1][used] = kind_of_used
    new = Partition.gather(rows, basis, new_labels[labels])
    return [new.sample(*(range(k, k + 1) for k in np.flatnonzero(own).tolist())) for own in kinds.T]


def _from_moments(moments: Moments) -> Sample:
    return Partition([moments], exact=True, source=None).sample()


def _on_own_rows(
    task: Callable[[Block], Out], subsets: list[int], block: Block, labels: Index
) -> Out:
    return task(block.take(np.flatnonzero(np.isin(labels, subsets))))


def _block_moments(
    basis: Expansion, exact: bool, block: Block, labels: Index
) -> dict[int, Moments]:
    subsets: dict[int, Moments] = {}
    for cut, chunk in basis.expand_in_chunks(block):
        _add(subsets, moments_by_label(chunk, labels[cut]), exact)
    return subsets


def _origin(rows: Rows, basis: Expansion) -> Vector | None:
    """Compressed rows are taken less some typical values, which only keeps their digits."""
    if not basis.compressed:
        return None
    first = rows.first_block().take(slice(1000))
    own = cast(CompressedRows, basis.sparse_rows(first.x))
    return np.append(own.typical(), np.median(first.y - first.offset_or_zeros))


def _sparse_moments(
    basis: Expansion, origin: Vector | None, block: Block, labels: Index
) -> dict[int, Moments]:
    y, weights = block.y - block.offset_or_zeros, block.weights_or_ones
    subsets = {int(labels[own[0]]): own for own in sets_of(labels, 1) if labels[own[0]] >= 0}
    if origin is None:
        rows = (cast(SparseRows, basis.sparse_rows(block.x[own])) for own in subsets.values())
        parts = zip(subsets.items(), rows, strict=True)
        return {k: x.moments(y[own], weights[own]) for (k, own), x in parts}
    whole = cast(CompressedRows, basis.sparse_rows(block.x, origin[:-1]).with_last(y - origin[-1]))
    return {
        k: SparseMoments.of(whole.take(own), weights[own], origin) for k, own in subsets.items()
    }


def _add(subsets: dict[int, Moments], found: Iterable[tuple[int, Moments]], exact: bool) -> None:
    for k, moments in found:
        subsets[k] = (merge([subsets[k], moments]) if k in subsets else moments).compact(exact)


def _for_reuse(exact: bool, moments: Moments) -> Moments:
    """Moments that will be used many times are worth squaring sooner."""
    return moments.compact(exact, 2.0 if exact else 0.5)
