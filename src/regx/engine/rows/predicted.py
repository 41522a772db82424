"""Rows of the table, with what a fit predicts for them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Array, Index, Mask, Matrix, Vector
from regx.engine.rows.blocks import Block


class Predicted(NamedTuple):
    """`y`, `eta` and `exposure` are as `Family.row_by_row` sees the rows."""

    rows: Index
    labels: Index
    y: Vector
    # With the offset.
    eta: Vector
    offset: Vector
    weights: Vector
    # 1, where the table has none.
    exposure: Vector
    # See `Family.precision`.
    precision: Vector
    # The block's own target and durations, or zeros; and a column for each linear predictor.
    observed: Vector
    duration: Vector
    predictors: Matrix
    # For a time to an event, the cumulative baseline hazard when the row ended; or else zeros.
    hazard: Vector

    @staticmethod
    def of(block: Block, labels: Index, predictors: Matrix, precision: Vector) -> "Predicted":
        count = len(block.y)
        return Predicted(
            np.arange(count),
            labels,
            block.y,
            predictors[:, 0],
            block.offset_or_zeros,
            block.weights_or_ones,
            np.ones(count) if block.exposure is None else block.exposure,
            precision,
            block.y,
            np.zeros(count) if block.duration is None else block.duration,
            predictors,
            np.zeros(count),
        )

    def take(self, rows: Index | Mask | slice) -> "Predicted":
        columns: list[Array] = [np.array(column[rows]) for column in self]
        return Predicted(*columns)

    @staticmethod
    def joined(parts: Sequence["Predicted"]) -> "Predicted":
        return Predicted(*map(np.concatenate, zip(*parts, strict=True)))
