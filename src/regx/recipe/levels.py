"""The numbering of a category's levels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Vector
from regx.table.spellings import in_order, respellings
from regx.table.table import Column, Text


@dataclass(frozen=True)
class LevelCodes:
    """A category's levels as a model has them, and the code of every known spelling."""

    # "" stands for a blank cell, and None for the pool of rare or unseen levels.
    levels: tuple[str | None, ...]
    codes: dict[str, int]

    @staticmethod
    def of(levels: Sequence[str | None]) -> "LevelCodes":
        """Number these levels in their order. None stands for the pool, which no cell names."""
        codes = {level: code for code, level in enumerate(levels) if level is not None}
        return LevelCodes(tuple(levels), codes)

    @staticmethod
    def learn(column: Column, max_levels: int | None, *, merge_spellings: bool) -> "LevelCodes":
        """Number a column's levels in sorted order, and pool all but the `max_levels` commonest."""
        counts = dict(column.levels or {})
        respelt = respellings(counts) if merge_spellings else {}
        for rare, usual in respelt.items():
            counts[usual] += counts.pop(rare)
        levels = in_order(counts)
        if column.missing:
            levels.append("")
            counts[""] = column.missing
        commonest = set(sorted(levels, key=lambda level: -counts[level])[:max_levels])
        kept = LevelCodes.of([level for level in levels if level in commonest])
        codes = dict.fromkeys(levels, len(kept.levels)) | kept.codes
        codes |= {rare: codes[usual] for rare, usual in respelt.items()}
        has_pool = len(kept.levels) < len(levels)
        return LevelCodes((*kept.levels, None) if has_pool else kept.levels, codes)

    def encode(self, text: Text) -> Vector:
        """Return each row's code. An unknown level gets the last code: the pool's, if any."""
        last = len(self.levels) - 1
        codes = [self.codes.get(level, last) for level in (*text.levels, "")]
        return np.array(codes, dtype=np.float64)[text.codes]
