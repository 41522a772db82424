"""The n-grams of a column of texts. A row's cell in `x` is its line, by which they are found."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from regx.caching import cached_property
from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.jit import kernel

# An n-gram is used only if this many rows have it, so nothing is kept of what one person wrote.
FEWEST_ROWS = 3
STEM_LETTERS = 4


def stem_of(word: str) -> str:
    """Return `disa*` for `disappointed`, and "" for a short word, a mask, a pair or a stem."""
    has_stem = len(word) >= STEM_LETTERS and word[0].isalpha() and not is_stem(word)
    return f"{word[:STEM_LETTERS]}*" if has_stem and " " not in word else ""


def is_stem(name: str) -> bool:
    return len(name) == STEM_LETTERS + 1 and name.endswith("*") and " " not in name


def _is_word(name: str) -> bool:
    return name[0].isalnum() and " " not in name and not is_stem(name)


@dataclass(frozen=True, eq=False)
class Corpus:
    # Each text's line, rising.
    lines: Index
    vocabulary: tuple[str, ...]
    # A scipy matrix of texts by n-grams, in compressed rows.
    values: Any

    @staticmethod
    def without_texts(vocabulary: tuple[str, ...]) -> "Corpus":
        values = scipy.sparse.csr_array((0, len(vocabulary)))
        return Corpus(np.zeros(0, np.int64), vocabulary, values)

    @staticmethod
    def without_words(lines: Index) -> "Corpus":
        return Corpus(lines, (), scipy.sparse.csr_array((len(lines), 0)))

    def at(self, lines: Vector | Index) -> Any:
        """Return the `values` of the texts on these lines."""
        return self.values[np.searchsorted(self.lines, lines)]

    def grid(self, lines: Vector | Index, scales: Vector) -> "WordGrid":
        return WordGrid(self.values, np.searchsorted(self.lines, lines), scales)

    def rows_with_each(self, lines: Vector | Index) -> Vector:
        """Count the texts on these lines that have each n-gram."""
        grid = self.grid(lines, np.ones(len(self.vocabulary)))
        return np.asarray(grid.totals(np.ones((1, len(lines))), power=0)[0])

    def known_shares(self, known: Collection[str]) -> Vector:
        """Return about what share of each text is single words that are among the `known`."""
        is_known = [name in known and _is_word(name) for name in self.vocabulary]
        return np.asarray(self.values.power(2) @ np.array(is_known, dtype=np.float64))

    @cached_property
    def stems(self) -> Index:
        """The place of each n-gram's stem in the vocabulary, or -1 if it has none there."""
        places = {name: k for k, name in enumerate(self.vocabulary)}
        return np.array([places.get(stem_of(name), -1) for name in self.vocabulary], np.int64)


class WordGrid(NamedTuple):
    """The matrix B of rows by n-grams, with the products that a `Grid` has.

    B is values[texts] * scales. It is never formed, so that all fits share one corpus.
    """

    values: Any
    texts: Index
    scales: Vector

    def read(self, tables: Matrix) -> Matrix:
        """Return tables @ B'."""
        return np.array([_read(*self._arrays, table) for table in tables * self.scales])

    def totals(self, values: Matrix, power: int = 1) -> Matrix:
        """Return values @ B, with B's entries raised to the power 0, 1 or 2."""
        totals = np.zeros((len(values), len(self.scales)))
        for of_rows, out in zip(np.ascontiguousarray(values), totals, strict=True):
            _share_out(*self._arrays, of_rows, power, out)
        return totals * self.scales**power

    def expand(self, by_cell: Array, out: Array) -> None:
        """Write (B by_cell)' to `out`. Few rows of `by_cell` are not zero."""
        used = np.flatnonzero(by_cell.any(axis=1))
        out[:] = (self.as_matrix()[:, used] @ by_cell[used]).T

    def take(self, rows: slice) -> "WordGrid":
        return self._replace(texts=self.texts[rows])

    def as_matrix(self) -> Any:
        """Return B as a scipy matrix."""
        matrix = self.values[self.texts]
        matrix.data *= self.scales[matrix.indices]
        return matrix

    @property
    def _arrays(self) -> tuple[Index, Index, Vector, Index]:
        return self.values.indptr, self.values.indices, self.values.data, self.texts


@kernel(None)
def _read(starts: Index, columns: Index, values: Vector, texts: Index, table: Vector) -> Vector:
    out = np.empty(len(texts))
    for i, text in enumerate(texts):
        total = 0.0
        # An unsigned index needs no check for wrapping round.
        for k in range(np.uint64(starts[text]), np.uint64(starts[text + 1])):
            total += values[k] * table[np.uint32(columns[k])]
        out[i] = total
    return out


@kernel(None)
def _share_out(
    starts: Index,
    columns: Index,
    values: Vector,
    texts: Index,
    amounts: Vector,
    power: int,
    out: Vector,
) -> None:
    for i, text in enumerate(texts):
        amount = amounts[i]
        for k in range(np.uint64(starts[text]), np.uint64(starts[text + 1])):
            value = values[k] if power == 1 else values[k] ** 2 if power else 1.0
            out[np.uint32(columns[k])] += amount * value
