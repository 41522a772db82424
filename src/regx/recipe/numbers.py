"""Reading a new table's numbers as training's were read: their units, booleans and placeholders.

The reader takes `20%` as 0.2. So a percent sign on one side alone may be harmless, as when a
spreadsheet stores the fraction, or may put every value out by a factor of 100.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from regx.engine.arrays import Index, Vector
from regx.engine.gaps import gap_tags
from regx.errors import RegxError
from regx.phrases import short
from regx.recipe.columns import EncodedColumn, NumberColumn
from regx.recipe.placeholders import as_typed, customary_codes
from regx.result import Finding
from regx.table.spellings import BOOLEANS
from regx.table.table import Column, Origin, Table, Text

# Bare numbers are fractions up to this many times the largest percentage of training or, if it is
# training that had the bare numbers, this many times 100%.
FRACTION_MARGIN = 2.0
_FLAGS = ("imputed", "special value", "outside range")


class NumberEncoder:
    """Encodes the column of a new table that stands for one of training's numbers."""

    gap_treatment = "the training mean"

    def __init__(
        self, trained: NumberColumn, new: Column, table: Table, *, detect_placeholders: bool
    ) -> None:
        """Raises if the new column is in another unit than training's."""
        self._trained = trained
        self._where = f'{table.origin.name}, column "{new.name}"'
        self._detect_placeholders = detect_placeholders
        self._largest_size = max(abs(trained.low), abs(trained.high))
        # How to decode the new column, so that special values keep their tags.
        self.column = replace(new, special=bool(trained.special))
        self.findings = []
        if new.kind == "number" and new.unit != trained.unit:
            self._refuse_other_unit()
            message = self._assumption_about_unit()
            self.findings = [Finding("unit_assumed", [trained.name], message, None, "note")]

    def encode(self, cells: Vector | Text, origin: Origin, lines: Index) -> EncodedColumn:
        """Encode and flag some rows. `origin` and `lines` locate a refused value in the error."""
        trained = self._trained
        values = _booleans_as_numbers(cells) if isinstance(cells, Text) else cells
        if len(values) and trained.low <= values.min() and values.max() <= trained.high:
            # Most rows have nothing to flag.
            return EncodedColumn(values, dict.fromkeys(_FLAGS, np.zeros(len(values), bool)), {})
        flags = {}
        codes: Counter[str] = Counter()
        if self._detect_placeholders:
            implausible = trained.is_far(values) | ((values < 0) & (trained.low >= 0))
            marked = np.isin(values, customary_codes(values, implausible))
            for code, rows in Counter(values[marked].tolist()).items():
                codes[f"{as_typed(code):.12g}"] += rows
            flags["placeholder"] = marked
            values = np.where(marked, np.nan, values)
        self._refuse_bare_percentages(values, origin, lines)
        is_special = gap_tags(values) > 0
        flags["imputed"] = np.isnan(values) & ~is_special
        flags["special value"] = is_special
        flags["outside range"] = trained.is_outside(values)
        return EncodedColumn(values, flags, codes)

    def _refuse_other_unit(self) -> None:
        """Raise if the new column's unit conflicts with training's, and is not just unwritten."""
        trained = self._trained
        unit = self.column.unit
        plain_numbers = f"plain numbers from {short(trained.low)} to {short(trained.high)}"
        if unit and trained.unit:
            raise RegxError(
                f"{self._where}: its values are in {unit}, and the model was trained on "
                f"{trained.unit}.",
                f"convert them to {trained.unit}.",
            )
        if unit == "%" and self._largest_size > FRACTION_MARGIN:
            raise RegxError(
                f"{self._where}: its values are in %, so 20% reads as 0.2, and the model was "
                f"trained on {plain_numbers}.",
                "write them as in training, without the % sign.",
            )
        if self.column.notation == "duration":
            raise RegxError(
                f"{self._where}: its values are lengths of time, and the model was trained on "
                f"{plain_numbers}.",
                "write them as plain numbers, in the unit of training.",
            )

    def _assumption_about_unit(self) -> str:
        """Say what is assumed of a unit that only training, or only the new table, writes."""
        where = self._where
        unit = self.column.unit or self._trained.unit
        if unit == "%":
            side = "here" if self.column.unit else "in training"
            return f"{where} has a % sign only {side}; 20% and 0.2 are taken to be the same."
        if self._trained.unit:
            return f"{where} has no unit, and is taken to be in {unit}, as in training."
        return f"{where} is in {unit}; training had no unit, and is taken to be in the same."

    def _refuse_bare_percentages(self, values: Vector, origin: Origin, lines: Index) -> None:
        """Raise if training had percentages, and a new number looks like 20 written for 20%."""
        trained = self._trained
        if trained.unit != "%" or self.column.unit:
            return
        too_large = np.abs(values) > FRACTION_MARGIN * self._largest_size
        if too_large.any():
            row = too_large.argmax()
            raise RegxError(
                f'{origin.at(int(lines[row]))}, column "{self.column.name}": {values[row]:g} has '
                f"no % sign, so it reads as {100 * values[row]:g}%, and the model was trained on "
                f"{100 * trained.low:g}% to {100 * trained.high:g}%.",
                "write the column with % signs, or as fractions: 20% or 0.2.",
            )


def _booleans_as_numbers(text: Text) -> Vector:
    """Return 1 for true, 0 for false, and NaN for any other cell."""
    numbers = {"true": 1.0, "false": 0.0, None: np.nan}
    values = [numbers[BOOLEANS.get(level.casefold())] for level in text.levels]
    return np.array([*values, np.nan])[text.codes]
