"""The levels of text columns, and a count of distinct values in bounded memory."""

import unicodedata
import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Vector
from regx.table.columns.cells import MISSING_MARKERS
from regx.table.columns.numbers import canonical_number
from regx.table.hashing import Hashes, mix, scrambled
from regx.table.table import Mark, Spelling

MAX_LEVELS = 500_000
_HASHES_KEPT = 16_384


def level_of(text: str, spelling: Spelling, mark: Mark | None) -> str | None:
    """Return the level that a stripped cell stands for, or None if it is missing."""
    if spelling == "verbatim":
        return text
    if spelling == "words":
        return unicodedata.normalize("NFC", text)
    if spelling == "booleans":
        return text if text in MISSING_MARKERS else text.upper()
    return None if text in MISSING_MARKERS else canonical_number(text, mark or ".")


@dataclass(frozen=True)
class DistinctCounter:
    """Counts distinct values: exactly up to 16,384, and then within about 1%.

    It is a k-minimum-values sketch, which keeps only the smallest hashes.
    """

    hashes: Hashes
    repeats: bool  # whether any value is known to occur twice

    @classmethod
    def of_numbers(cls, values: Vector) -> "DistinctCounter":
        return cls._smallest(scrambled(values[~np.isnan(values)]), repeats=False)

    @classmethod
    def of_texts(cls, texts: Iterable[str], *, repeats: bool) -> "DistinctCounter":
        """Count texts that all differ; `repeats` says whether any of them filled several cells."""
        # Python's own hash differs from one process to the next.
        keys = [zlib.crc32(data) << 32 | zlib.crc32(data[::-1]) for data in map(str.encode, texts)]
        return cls._smallest(mix(np.array(keys, np.uint64)), repeats)

    @classmethod
    def _smallest(cls, hashes: Hashes, repeats: bool) -> "DistinctCounter":
        hashes = np.sort(hashes)
        new = np.ones(len(hashes), bool)
        new[1:] = hashes[1:] != hashes[:-1]
        return cls(hashes[new][:_HASHES_KEPT].copy(), repeats or not new.all())

    def merge(self, later: "DistinctCounter") -> "DistinctCounter":
        both = np.concatenate([self.hashes, later.hashes])
        return self._smallest(both, self.repeats or later.repeats)

    def share(self, cells: int) -> float:
        """Estimate distinct values divided by `cells`. It is 1 only if no repeat was seen."""
        if not self.repeats:
            return 1.0
        distinct = float(len(self.hashes))
        if distinct == _HASHES_KEPT:
            distinct = (distinct - 1) * 2.0**64 / float(self.hashes[-1])
        return min(distinct, cells - 1) / cells
