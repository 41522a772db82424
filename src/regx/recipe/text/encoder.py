"""Reading a new table's texts with the vocabulary of training."""

from typing import cast

import numpy as np

from regx.engine.arrays import Index, Vector
from regx.recipe.columns import EncodedColumn, TextColumn
from regx.recipe.text.documents import Documents, as_written
from regx.result import Finding
from regx.table.table import Column, Origin, Text

UNKNOWN_WORDS = "unknown words"


class TextEncoder:
    """Encodes the column of a new table that stands for one of training's texts."""

    gap_treatment = "no words"

    def __init__(self, trained: TextColumn, new: Column) -> None:
        self._vocabulary = tuple(trained.rows)
        self._splitting = trained.splitting
        self.column = as_written(new)
        self.findings: list[Finding] = []

    def encode(self, cells: Vector | Text, origin: Origin, lines: Index) -> EncodedColumn:
        """Return the rows' n-grams. A row is flagged if it has words, and none of them is known."""
        documents = Documents.of(self.column.name, [(lines, cast(Text, cells))], self._splitting)
        corpus = documents.corpus(self._vocabulary)
        is_plain = np.array([name[0].isalnum() for name in self._vocabulary], dtype=float)
        plain_before = np.append(0, documents.is_plain_word[documents.sequence].cumsum())
        has_words = np.diff(plain_before[documents.starts]) > 0
        flags = {UNKNOWN_WORDS: has_words & (corpus.values @ is_plain == 0)}
        return EncodedColumn(lines.astype(np.float64), flags, {}, corpus)
