"""What new rows have beside their features: an offset, an exposure, trials or a stratum."""

from typing import cast

import numpy as np

from regx.engine.arrays import Mask, Vector
from regx.engine.rows.blocks import Block
from regx.errors import RegxError
from regx.model.schema import SavedModel
from regx.model.tally import Flags
from regx.recipe.new_table import EncodedRows, NewTable
from regx.recipe.placeholders import customary_codes


def check_offset_units(model: SavedModel, new: NewTable) -> None:
    for trained in model.offsets.values():
        column = new.columns[trained.name]
        if column.unit and column.unit != trained.unit:
            raise RegxError(
                f'{new.table.origin.name}, column "{column.name}": its values are in '
                f"{column.unit}, and the model was trained on {trained.unit or 'plain numbers'}.",
                "write them as in training.",
            )


def with_offsets(model: SavedModel, rows: EncodedRows) -> tuple[Block, Flags]:
    """Return the rows as a block with no target, and the flags on their offsets and exposures.

    The block's offset includes the exposure's logarithm. It is NaN where one of them, or the
    trials, cannot be used.

    """
    block = Block(rows.x, np.zeros(len(rows.x)))
    if model.baseline and model.baseline.by_stratum:
        block = block._replace(stratum=rows.features[str(model.baseline.strata)].values)
    flags: Flags = {}
    for role, column in model.offsets.items():
        values = cast(Vector, rows.cells[column.name])
        if role == "trials":
            block = block._replace(trials=values)
            values = np.where(values >= 0, 0.0, np.nan)
        if role == "exposure":
            block = block._replace(exposure=np.where(values > 0, values, 1.0))
            values = np.log(np.where(values > 0, values, np.nan))
        far = _is_far(model, values) & (role != "trials")
        if role == "offset" and model.detect_placeholders:
            values = np.where(np.isin(values, customary_codes(values, far)), np.nan, values)
        flags["outside range", column.name] = far & ~np.isnan(values)
        flags["no prediction", column.name] = np.isnan(values)
        block = block._replace(offset=block.offset_or_zeros + values)
    return block, flags


def _is_far(model: SavedModel, offset: Vector) -> Mask:
    """Mark offsets that lie outside the training range by more than half of its width.

    Only the range of their sum is saved, so with both an offset and an exposure none is marked.
    """
    if model.offset_range is None or len(model.offsets) > 1:
        return np.zeros(len(offset), dtype=bool)
    low, high = model.offset_range
    return np.asarray(np.abs(offset - (low + high) / 2) > high - low)
