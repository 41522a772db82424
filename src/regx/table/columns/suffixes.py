"""Numbers followed by a unit that is in no list, such as `249.5 bhp` or `2GB`.

One such cell could as well be a label. It is the whole column that shows a unit, by sharing it.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regx.table.columns.cells import DistinctTexts, is_in, stripped_text, to_mask
from regx.table.columns.numbers import number_forms

_NUMBER = "[-+\u2212]?[.,]?[0-9](?:[0-9.,'\u2019 \u00a0\u202f]*[0-9])?(?:[eE][-+]?[0-9]+)?"
# The alphabets, signs such as the one for Celsius, and East Asian scripts. Arrow compiles a
# pattern on every call, and the class of all letters would take it several milliseconds.
_LETTERS = "A-Za-zµº\u00c0-\u1fff\u2100-\u214f\u3040-\ud7ff"
# Digits belong to a unit only in forms such as m2 and l/100km; `2x4` and `3B12` are labels.
_SYMBOL = rf'(?:m[23]|ft[23]|/100 ?|[{_LETTERS}°/²³·‰"])'
_WORD = rf"{_SYMBOL}(?:{_SYMBOL}|\.)*"
_SUFFIXED = (
    rf"^(?P<number>{_NUMBER})(?P<gap>[ \xa0\x{{2009}}\x{{202f}}]*)(?P<suffix>{_WORD}(?: {_WORD})?)$"
)
_ORDINAL_OR_HOUR = re.compile(r"(?i)(st|nd|rd|th|º|[ap]\.?m)\b")
_KEPT = 8  # suffixes counted in a part; a second one already shows that none is shared


@dataclass
class Suffixes:
    """What follows the numbers in a column's cells."""

    cells: Counter[str] = field(default_factory=Counter)
    distinct: int = 0  # the most distinct cells in one part
    like_measurements: bool = False  # some number has a fraction, or a space before its suffix
    zero_padded: bool = False

    @classmethod
    def of(cls, cells: DistinctTexts) -> "Suffixes":
        """Split the texts that are a number and a suffix, and count the commonest suffixes."""
        pieces = pc.extract_regex(cells.texts, _SUFFIXED)
        matched = to_mask(pieces.is_valid())
        pieces = pieces.filter(matched)
        numbers = DistinctTexts.of(pieces.field("number"))
        readable_shapes = [index for shapes in number_forms(numbers).values() for index in shapes]
        readable = numbers.shaped(readable_shapes)[numbers.codes]
        suffixes = DistinctTexts.of(pieces.field("suffix"))
        rows = np.bincount(
            suffixes.codes, weights=cells.counts[matched] * readable, minlength=len(suffixes.texts)
        )
        commonest = [code for code in np.argsort(-rows, kind="stable")[:_KEPT] if rows[code]]
        has_fraction = any(re.search("[.,]", shape) for shape in numbers.shapes)
        has_gap = bool(to_mask(pc.not_equal(pieces.field("gap"), "")).any())
        return cls(
            cells=Counter({suffixes.texts[code].as_py(): int(rows[code]) for code in commonest}),
            distinct=int(readable.sum()),
            like_measurements=has_fraction or has_gap,
            zero_padded=any(re.match(r"0\d", shape) for shape in numbers.shapes),
        )

    def add(self, later: "Suffixes") -> None:
        """Add what a later part shows."""
        self.cells.update(later.cells)
        self.distinct = max(self.distinct, later.distinct)
        self.like_measurements |= later.like_measurements
        self.zero_padded |= later.zero_padded

    def commonest_unit(self) -> tuple[str, int]:
        """Return the suffix that most cells have, and how many do. `4th` and `9am` have none."""
        units = [suffix for suffix in self.cells if not _ORDINAL_OR_HOUR.match(suffix)]
        counts = {unit: sum(self.cells[form] for form in _unit_spellings(unit)) for unit in units}
        return max(counts.items(), key=itemgetter(1), default=("", 0))

    def like_labels(self, unit: str) -> bool:
        """Whether the cells are written like `3A` or `007XY`."""
        is_one_letter = bool(re.fullmatch("[A-Za-z]", unit))
        return self.zero_padded or (is_one_letter and not self.like_measurements)


def strip_unit(array: pa.Array, unit: str) -> pa.Array:
    """Return the cells as text, without this unit where they end in it."""
    texts = stripped_text(array)
    pieces = pc.extract_regex(texts, _SUFFIXED)
    return pc.if_else(
        is_in(pieces.field("suffix"), _unit_spellings(unit)), pieces.field("number"), texts
    )


def _unit_spellings(unit: str) -> frozenset[str]:
    """Return a unit and its singular: `1 day` goes with `2 days`, but `1 m` not with `2 ms`."""
    return frozenset({unit, unit.removesuffix("s") if len(unit) > 2 else unit})
