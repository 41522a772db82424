"""The rows that models learn from, and the way that they are split."""

from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Block, Rows
from regx.engine.rows.splits import Splitter
from regx.engine.terms.term import Variable
from regx.targets.limits import TargetValues


class Training(NamedTuple):
    """A table's `rows`, of which those numbered in `train` may be learned from."""

    rows: Rows
    splitter: Splitter
    train: Index
    # Some or all of the training rows, held in memory, and their numbers in the table.
    sample: Block
    sampled: Index
    # What the table shows of the target's range.
    values: TargetValues
    # If the sample lacks some rows: each column's lowest and highest value in the table.
    ends: Matrix | None = None
    # The columns of free text, which follow the other variables. Only the additive model has them.
    texts: tuple[Variable, ...] = ()

    @staticmethod
    def in_memory(block: Block, splitter: Splitter, pool: Pool) -> "Training":
        """Return training on all the rows of a block, which is also their sample."""
        numbers = np.arange(len(block.y))
        values = TargetValues(
            block.y,
            low=float(block.y.min(initial=np.inf)),
            high=float(block.y.max(initial=-np.inf)),
            whole=bool(np.all(block.y % 1 == 0)),
            has_offsets=block.offset is not None,
            under_time=splitter.kind == "time",
        )
        return Training(Rows.of(block, pool), splitter, numbers, block, numbers, values)

    @property
    def labels(self) -> Index:
        """For each row of the table, 0 if it trains and -1 if not."""
        return self.splitter.only(self.train)

    def only(self, splitter: Splitter, train: Index) -> "Training":
        """Return training on just some of these rows, which `splitter` is to fold."""
        kept = np.flatnonzero(splitter.only(train)[self.sampled] == 0)
        sample = self.sample.take(kept)
        return self._replace(
            splitter=splitter, train=train, sample=sample, sampled=self.sampled[kept]
        )
