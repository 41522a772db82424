"""The Hessian's block for words, kept as its rows: multiplied out, it would be far larger."""

from dataclasses import dataclass
from itertools import accumulate, pairwise, starmap

import numpy as np

from regx.caching import cached_property
from regx.engine.arrays import Mask, Vector
from regx.engine.terms.corpus import WordGrid


@dataclass(frozen=True)
class WordProducts:
    """The matrix F' diag(weights) F, where F has the n-grams of some texts side by side."""

    texts: tuple[WordGrid, ...]
    weights: Vector

    @cached_property
    def entries(self) -> list[slice]:
        """Each text's entries, among those of all."""
        ends = accumulate((len(text.scales) for text in self.texts), initial=0)
        return list(starmap(slice, pairwise(ends)))

    @cached_property
    def diagonal(self) -> Vector:
        return self._totals(self.weights, power=2)

    def times(self, vector: Vector) -> Vector:
        pairs = zip(self.texts, self.entries, strict=True)
        by_row = sum(text.read(vector[None, entries])[0] for text, entries in pairs)
        return self._totals(by_row * self.weights)

    def __add__(self, more: "WordProducts") -> "WordProducts":
        texts = tuple(
            ours._replace(texts=np.append(ours.texts, theirs.texts))
            for ours, theirs in zip(self.texts, more.texts, strict=True)
        )
        return WordProducts(texts, np.append(self.weights, more.weights))

    def take(self, kept: Mask) -> "WordProducts | None":
        """Return the block of the texts whose entries are kept, if there are any."""
        pairs = zip(self.texts, self.entries, strict=True)
        texts = tuple(text for text, entries in pairs if kept[entries].all())
        return WordProducts(texts, self.weights) if texts else None

    def _totals(self, by_row: Vector, power: int = 1) -> Vector:
        return np.concatenate([text.totals(by_row[None], power)[0] for text in self.texts])
