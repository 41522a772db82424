"""Whether a new table's numbers are in the units of training.

The reader takes `20%` as 0.2. So a percent sign on one side alone may be harmless, as when a
spreadsheet stores the fraction, or may put every value out by a factor of 100.
"""

import numpy as np
from numpy.typing import NDArray

from regx.data.table import Column, Floats, Origin
from regx.errors import RegxError
from regx.model.schema import NumberColumn
from regx.phrases import short

# Bare numbers are fractions up to this many times the largest percentage of training or, if it is
# training that had the bare numbers, this many times 100%.
FRACTION_MARGIN = 2.0


def compare_units(trained: NumberColumn, new: Column, where: str) -> str | None:
    """Refuse units that differ. If only one side writes a unit, say what is assumed."""
    if new.unit == trained.unit or new.kind != "number":
        return None
    if new.unit and trained.unit:
        raise RegxError(
            f"{where}: its values are in {new.unit}, and the model was trained on {trained.unit}.",
            f"convert them to {trained.unit}.",
        )
    if new.unit == "%" and _largest_magnitude(trained) > FRACTION_MARGIN:
        raise RegxError(
            f"{where}: its values are in %, so 20% reads as 0.2, and the model was trained on "
            f"plain numbers from {short(trained.low)} to {short(trained.high)}.",
            "write them as in training, without the % sign.",
        )
    if new.notation == "duration":
        raise RegxError(
            f"{where}: its values are lengths of time, and the model was trained on plain numbers "
            f"from {short(trained.low)} to {short(trained.high)}.",
            "write them as plain numbers, in the unit of training.",
        )
    if "%" in (new.unit, trained.unit):
        side = "here" if new.unit else "in training"
        return f"{where} has a % sign only {side}; 20% and 0.2 are taken to be the same."
    if trained.unit:
        return f"{where} has no unit, and is taken to be in {trained.unit}, as in training."
    return f"{where} is in {new.unit}; training had no unit, and is taken to be in the same."


def check_fractions(
    trained: NumberColumn, new: Column, values: Floats, origin: Origin, lines: NDArray[np.int64]
) -> None:
    """Refuse a bare number that is too large to be one of training's percentages as a fraction."""
    if trained.unit != "%" or new.unit:
        return
    if len(rows := np.flatnonzero(np.abs(values) > FRACTION_MARGIN * _largest_magnitude(trained))):
        value = values[rows[0]]
        raise RegxError(
            f'{origin.at(int(lines[rows[0]]))}, column "{new.name}": {value:g} has no % sign, so '
            f"it reads as {100 * value:g}%, and the model was trained on {100 * trained.low:g}% "
            f"to {100 * trained.high:g}%.",
            "write the column with % signs, or as fractions: 20% or 0.2.",
        )


def _largest_magnitude(column: NumberColumn) -> float:
    return max(abs(column.low), abs(column.high))
