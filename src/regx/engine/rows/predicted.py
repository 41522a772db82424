"""Rows of the table, with what a fit predicts for them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Array, Index, Mask, Matrix, Vector
from regx.engine.rows.blocks import Block


class Predicted(NamedTuple):
    """Some rows and their predictions, with an entry in each array for each row.

    `y`, `eta` and `exposure` are as `Family.row_by_row` gives them: one target and one predictor.
    """

    # Each row's number in the table, and the number of the fit that predicted it.
    rows: Index
    labels: Index
    y: Vector
    # The linear predictor, which includes the offset.
    eta: Vector
    offset: Vector
    weights: Vector
    # 1, where the table has none.
    exposure: Vector
    # How much each row's deviance counts, apart from its weight.
    precision: Vector
    # How many trials a share is of; 1 for any other target.
    trials: Vector
    # The target as the table has it, and the durations or else zeros.
    observed: Vector
    duration: Vector
    # Minus infinity, and zeros, where the table has none.
    entry: Vector
    stratum: Vector
    # A column for each linear predictor.
    predictors: Matrix
    # For a time to an event, the cumulative baseline hazard when the row ended; or else zeros.
    hazard: Vector

    @staticmethod
    def of(block: Block, labels: Index, predictors: Matrix, precision: Vector) -> "Predicted":
        """Return a block's rows with their linear predictors, ready for `Family.row_by_row`."""
        count = len(block.y)
        return Predicted(
            rows=np.arange(count),
            labels=labels,
            y=block.y,
            eta=predictors[:, 0],
            offset=block.offset_or_zeros,
            weights=block.weights_or_ones,
            exposure=np.ones(count) if block.exposure is None else block.exposure,
            precision=precision,
            trials=np.ones(count) if block.trials is None else block.trials,
            observed=block.y,
            duration=np.zeros(count) if block.duration is None else block.duration,
            entry=np.full(count, -np.inf) if block.entry is None else block.entry,
            stratum=np.zeros(count) if block.stratum is None else block.stratum,
            predictors=predictors,
            hazard=np.zeros(count),
        )

    def as_block(self) -> Block:
        """Return the rows as the table has them, with their linear predictors for features."""
        entry = self.entry if np.isfinite(self.entry).any() else None
        stratum = self.stratum if self.stratum.any() else None
        columns = self.observed, self.weights, self.offset, self.exposure, self.duration
        return Block(self.predictors, *columns, entry=entry, stratum=stratum)

    def take(self, rows: Index | Mask | slice) -> "Predicted":
        columns: list[Array] = [np.array(column[rows]) for column in self]
        return Predicted(*columns)

    @staticmethod
    def joined(parts: Sequence["Predicted"]) -> "Predicted":
        return Predicted(*map(np.concatenate, zip(*parts, strict=True)))
