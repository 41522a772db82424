"""A column of texts as numbered words, and the n-grams that a model takes from them.

An n-gram is a word, a pair of words such as `not good`, or a stem such as `disa*`.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, cast

import numpy as np
import scipy.sparse

from regx.caching import cached_property
from regx.engine import plan
from regx.engine.arrays import Index, Mask
from regx.engine.terms.corpus import FEWEST_ROWS, Corpus, stem_of
from regx.engine.terms.term import Variable
from regx.errors import RegxError
from regx.phrases import flag
from regx.recipe.text.near_equal import first_near_equals
from regx.recipe.text.splitting import END, SPLITTING, START, Splitting
from regx.table.columns.decoding import decode
from regx.table.table import Column, Table, Text

# A column's words are held in memory, as numbers, even where its table is streamed.
MOST_WORDS = 50_000_000
# The n-grams of about so many words are counted at a time.
RUN_WORDS = 1 << 20
# A vocabulary is drawn from texts with up to so many words in all.
VOCABULARY_WORDS = 3_000_000


def as_written(column: Column) -> Column:
    """Return a column so described that its cells are decoded as text, with no respelling."""
    return replace(column, kind="text", spelling="verbatim", levels=None)


@dataclass(frozen=True, eq=False)
class Documents:
    """The text of each row of a table, or of a part of one."""

    # Each row's line, rising.
    lines: Index
    # The different words. START and END are the first two.
    words: list[str]
    # Every text's words in turn, as places in `words`; and where each text starts among those.
    sequence: Index
    starts: Index

    @staticmethod
    def of(name: str, parts: Iterable[tuple[Index, Text]], splitting: Splitting) -> "Documents":
        """Split the cells of the column `name`, which come with their lines, a part at a time."""
        numbers = defaultdict(count(2).__next__, {START: 0, END: 1})
        sequence = array("i")
        starts = array("q", [0])
        lines = []
        for lines_of_part, text in parts:
            lines.append(lines_of_part)
            cells = [*text.levels, ""]
            for code in text.codes.tolist():
                sequence.extend(map(numbers.__getitem__, splitting.words_of(cells[code])))
                starts.append(len(sequence))
            if len(sequence) > MOST_WORDS:
                raise RegxError(
                    f'"{name}" has over {MOST_WORDS:,} words, which is the limit for a text.',
                    f"use fewer rows, or leave it out with {flag('drop', name)}.",
                )
        return Documents(np.concatenate(lines), list(numbers), np.array(sequence), np.array(starts))

    @staticmethod
    def read(table: Table, column: Column) -> "Documents":
        parts = (decode(part, [column]) for part in table.parts())
        cells = ((part.lines, cast(Text, part.values[column.name])) for part in parts)
        return Documents.of(column.name, cells, SPLITTING)

    @property
    def sizes(self) -> Index:
        """Each text's number of words, with START and END; 0 for a blank."""
        return np.diff(self.starts)

    @cached_property
    def is_plain_word(self) -> Mask:
        """Mark the `words` that are neither punctuation nor a mask."""
        return np.array([word[0].isalnum() for word in self.words])

    def rows_at(self, lines: Index) -> Index:
        return np.searchsorted(self.lines, lines)

    def take(self, rows: Index) -> "Documents":
        sizes = self.sizes[rows]
        starts = np.append(0, sizes.cumsum())
        places = np.arange(starts[-1]) + np.repeat(self.starts[rows] - starts[:-1], sizes)
        return Documents(self.lines[rows], self.words, self.sequence[places], starts)

    def runs(self) -> Iterator[tuple[Index, Index]]:
        """Yield the words of a run of texts at a time, with the row that each word is in."""
        cuts = np.searchsorted(self.starts, np.arange(0, len(self.sequence), RUN_WORDS))
        for first, last in zip(cuts, [*cuts[1:], len(self.lines)], strict=False):
            words = self.sequence[self.starts[first] : self.starts[last]].astype(np.int64)
            yield words, np.repeat(np.arange(first, last), np.diff(self.starts[first : last + 1]))

    def vocabulary(self, authors: Index, most: int) -> tuple[str, ...]:
        """Return up to `most` n-grams that several of the rows' `authors` use, commonest first."""
        step = len(self.sequence) // VOCABULARY_WORDS + 1
        if step > 1:
            rows = np.arange(0, len(self.lines), step)
            return self.take(rows).vocabulary(authors[rows], most)
        if not len(self.sequence):
            return ()
        keys, rows = np.hstack([self._keys(*run) for run in self.runs()])
        keys, places = np.unique(keys, return_inverse=True)
        by_author = scipy.sparse.csr_array((np.ones(len(rows), bool), (places, authors[rows])))
        users = np.diff(by_author.indptr)
        commonest = np.argsort(-users, kind="stable")[:most]
        return tuple(map(self._name, keys[commonest[users[commonest] >= FEWEST_ROWS]].tolist()))

    def corpus(self, vocabulary: Sequence[str]) -> Corpus:
        """Return each text's value for each n-gram: (1 + log count) / the root of `sizes`."""
        known = np.array(list(map(self._key, vocabulary)), np.int64)
        order = np.argsort(known)
        rising = np.append(known[order], np.iinfo(np.int64).max)
        pieces = [np.zeros((2, 0), np.int32)]
        for run in self.runs():
            keys, rows = self._keys(*run)
            places = np.searchsorted(rising, keys)
            is_known = rising[places] == keys
            pieces.append(np.array([rows[is_known], order[places[is_known]]], np.int32))
        rows, columns = np.hstack(pieces)
        shape = len(self.lines), len(vocabulary)
        values: Any = scipy.sparse.csr_array((np.ones(len(rows), np.int32), (rows, columns)), shape)
        roots = np.sqrt(self.sizes).repeat(np.diff(values.indptr))
        values.data = (1 + np.log(values.data)) / roots
        return Corpus(self.lines, tuple(vocabulary), values)

    def variable(self, name: str, rows: Index, authors: Index, outputs: int) -> Variable:
        """Return the text as a variable of a model with so many linear predictors.

        Its vocabulary comes from some `rows` alone, which have these `authors`.
        """
        vocabulary = self.take(rows).vocabulary(authors, plan.most_ngrams(outputs))
        return Variable(name, corpus=self.corpus(vocabulary))

    @cached_property
    def originals(self) -> Index:
        """For each row, the first whose text is nearly equal to its own."""
        plain_runs = (
            (words[self.is_plain_word[words]], rows[self.is_plain_word[words]])
            for words, rows in self.runs()
        )
        return first_near_equals(plain_runs, len(self.lines))

    # With V words, word w has the key w, stem s has V + s, and the pair (a, b) has (2 + a) V + b.

    def _keys(self, words: Index, rows: Index) -> Index:
        """Return two rows: the key of each n-gram in a run of texts, and the row that it is in."""
        size = len(self.words)
        stems = self._stem_of_word[words]
        is_word = words > 1
        has_stem = stems >= 0
        has_next = rows[1:] == rows[:-1]
        pairs = (2 + words[:-1]) * size + words[1:]
        keys = words[is_word], size + stems[has_stem], pairs[has_next]
        in_rows = rows[is_word], rows[has_stem], rows[1:][has_next]
        return np.array([np.concatenate(keys), np.concatenate(in_rows)])

    def _name(self, key: int) -> str:
        kind, number = divmod(key, len(self.words))
        if kind == 1:
            return self._stems[number]
        return f"{self.words[kind - 2]} {self.words[number]}" if kind else self.words[number]

    def _key(self, name: str) -> int:
        """Return an n-gram's key, or -1 if no text here can have it."""
        first, _, second = name.partition(" ")
        numbers = self._numbers
        if first not in numbers or (second and second not in numbers):
            return -1
        return (
            (2 + numbers[first]) * len(self.words) + numbers[second] if second else numbers[first]
        )

    @cached_property
    def _stems(self) -> list[str]:
        return list(dict.fromkeys(filter(None, map(stem_of, self.words))))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        """The key of each word and of each stem."""
        return {name: key for key, name in enumerate([*self.words, *self._stems])}

    @cached_property
    def _stem_of_word(self) -> Index:
        """Each word's place among the stems, or a negative number if it has none."""
        keys = [self._numbers.get(stem_of(word), 0) for word in self.words]
        return np.asarray(np.array(keys) - len(self.words))
