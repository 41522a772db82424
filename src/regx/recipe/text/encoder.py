"""Reading a new table's texts with the vocabulary of training."""

from typing import cast

import numpy as np

from regx.engine.arrays import Index, Vector
from regx.recipe.columns import EncodedColumn, TextColumn
from regx.recipe.text.documents import Documents, as_written
from regx.result import Finding
from regx.table.table import Column, Origin, Text

UNKNOWN_WORDS = "unknown words"
# A text is flagged if its share of known words is under this share of the usual one, where that
# would give it so many.
STRANGE_SHARE = 0.4
FEWEST_DUE = 3


class TextEncoder:
    """Encodes the column of a new table that stands for one of training's texts."""

    gap_treatment = "no words"

    def __init__(self, trained: TextColumn, new: Column) -> None:
        self._trained = trained
        self.column = as_written(new)
        self.findings: list[Finding] = []

    def encode(self, cells: Vector | Text, origin: Origin, lines: Index) -> EncodedColumn:
        """Return the rows' n-grams. A row is flagged if few of its words are known."""
        documents = Documents.of(
            self.column.name, [(lines, cast(Text, cells))], self._trained.splitting
        )
        corpus = documents.corpus(tuple(self._trained.rows))
        trained = self._trained
        is_strange = corpus.known_shares(trained.rows) < STRANGE_SHARE * trained.known_share
        flags = {UNKNOWN_WORDS: is_strange & (trained.known_share * documents.sizes >= FEWEST_DUE)}
        return EncodedColumn(lines.astype(np.float64), flags, {}, corpus)
