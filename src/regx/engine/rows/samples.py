"""Sets of rows to fit or to validate on.

One pass over the table sorts the rows' moments into disjoint subsets, such as the folds. Every
training set is then a merge of some subsets, and needs no further pass.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Index, Mask
from regx.engine.pool import Out
from regx.engine.rows.blocks import Block, Rows
from regx.engine.rows.layouts import DenseLayout, Expansion, add_moments, layout_of
from regx.engine.rows.moments import Moments, merge


class _RowSource(NamedTuple):
    rows: Rows
    basis: Expansion
    labels: Index


class Partition:
    """The moments of disjoint subsets of the rows.

    They are Gram matrices or, if `exact`, the centred rows or their QR factor, which lose no digits
    to squaring. A "run" is a range of consecutive subsets.
    """

    def __init__(
        self, moments: Sequence[Moments], source: _RowSource | None, *, exact: bool
    ) -> None:
        self.moments = moments
        self.exact = exact
        self._source = source
        self._factored: Partition | None = None
        self._merges: dict[tuple[int, int], Moments] = {}
        self._lock = threading.Lock()

    @staticmethod
    def gather(rows: Rows, basis: Expansion, labels: Index, *, exact: bool = False) -> "Partition":
        """Take the subsets' moments in one pass over the table.

        Row i goes to subset `labels[i]`, or nowhere if that is negative. Every subset needs a row.
        """
        used = int(np.count_nonzero(labels >= 0))
        basis.check_size(used)
        exact = exact or plan.keeps_rows(basis, used)
        layout = DenseLayout(basis, exact=True) if exact else layout_of(basis)
        subsets: dict[int, Moments] = {}
        for _, of_block in rows.map(layout.moments_task(rows), labels, "Taking moments"):
            add_moments(subsets, of_block.items(), exact=exact)
        pool = plan.pool_for_moments(rows.pool, basis.width)
        ordered = (subsets.pop(k) for k in range(len(subsets)))
        moments = list(pool.map(partial(_for_reuse, exact=exact), ordered))
        return Partition(moments, _RowSource(rows, basis, labels), exact=exact)

    @property
    def row_count(self) -> int:
        return sum(moments.rows for moments in self.moments)

    @property
    def source(self) -> _RowSource:
        assert self._source is not None, "a sample on a cluster's worker has only its moments"
        return self._source

    def factored(self) -> "Partition":
        """Return the same subsets with exact moments. That takes one more pass, at most once."""
        if self.exact:
            return self
        with self._lock:
            if self._factored is None:
                self._factored = Partition.gather(*self.source, exact=True)
        return self._factored

    def sample(self, *runs: range) -> "Sample":
        """Return the rows of the given runs of subsets, or of all of them."""
        return Sample(self, runs or (range(len(self.moments)),))

    def cover(self, run: range, start: int, stop: int) -> Iterator[Moments]:
        """Yield the fewest nodes of a segment tree on subsets start..stop that make up the run.

        The nodes' moments are cached, so leaving each of n subsets out in turn costs n log n
        merges, not n^2.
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
            self._merges[start, stop] = _for_reuse(merged, exact=self.exact)
        return self._merges[start, stop]


@dataclass(frozen=True)
class Sample:
    """The rows of one fit or of one validation, whether they are in memory, in a file or remote."""

    partition: Partition
    runs: tuple[range, ...]

    @staticmethod
    def of(rows: Rows, basis: Expansion, labels: Index | None = None) -> "Sample":
        """Return the rows whose label is 0, or all of them."""
        labels = np.zeros(rows.count, np.int8) if labels is None else labels
        return Partition.gather(rows, basis, labels).sample()

    @property
    def subsets(self) -> list[int]:
        return [k for run in self.runs for k in run]

    @property
    def row_count(self) -> int:
        return sum(self.partition.moments[k].rows for k in self.subsets)

    def moments(self) -> Moments:
        subsets = self.partition.moments
        parts: list[Moments] = []
        for run in self.runs:
            if len(run) == 1:
                parts.append(subsets[run.start])
            else:
                parts += self.partition.cover(run, 0, len(subsets))
        return merge(parts)

    def moments_to_fit(self) -> Moments:
        """Return the moments in the form that a fit works on: squared, unless they are exact."""
        return self.moments() if self.partition.exact else self.moments().squared()

    def holds(self, rows: Index) -> Mask:
        """Return which of these rows of the table are in the sample."""
        return np.isin(self.partition.source.labels[rows], self.subsets)

    def factored(self) -> "Sample":
        """Return the same rows, with moments that lose no digits to squaring."""
        return Sample(self.partition.factored(), self.runs)

    def map(self, task: Callable[[Block], Out], label: str = "") -> Iterator[Out]:
        """Make one pass, and yield `task` of the sample's rows in each block, in order."""
        rows, _, labels = self.partition.source
        on_subsets = partial(_on_subsets, task, self.subsets)
        return (out for _, out in rows.map(on_subsets, labels, label))

    def __reduce__(self) -> tuple[Any, ...]:
        # A cluster's worker cannot go back to the rows, so it is sent moments with every digit.
        return _from_moments, (self.factored().moments(),)


def on_another_basis(samples: Sequence[Sample], basis: Expansion) -> list[Sample]:
    """Return samples of one partition with their moments on another basis, from one pass.

    Subsets that belong to exactly the same samples are merged.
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
    members = (np.flatnonzero(is_member).tolist() for is_member in kinds.T)
    return [new.sample(*(range(k, k + 1) for k in subsets)) for subsets in members]


def _from_moments(moments: Moments) -> Sample:
    return Partition([moments], exact=True, source=None).sample()


def _on_subsets(
    task: Callable[[Block], Out], subsets: list[int], block: Block, labels: Index
) -> Out:
    """Run the task on those rows of the block that are in the given subsets."""
    return task(block.take(np.flatnonzero(np.isin(labels, subsets))))


def _for_reuse(moments: Moments, *, exact: bool) -> Moments:
    """Return the moments compacted for repeated use, which makes squaring pay at fewer rows."""
    return moments.compact(exact=exact, tallest=2.0 if exact else 0.5)
