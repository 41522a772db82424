"""A text's n-grams, as the one part of its term."""

from collections.abc import Sequence
from typing import NoReturn, cast

import numpy as np

from regx.engine.parts.column import Column
from regx.engine.parts.part import Part, Role
from regx.engine.parts.rows import HeldRows
from regx.engine.parts.rules import TermRules
from regx.engine.terms.axis import Axis, Measure
from regx.engine.terms.corpus import FEWEST_ROWS, Corpus
from regx.engine.terms.term import Variable
from regx.engine.terms.words import WordAxis


class Text(Column):
    """An n-gram's prior variance is in proportion to its inverse document frequency."""

    can_interact = False

    def __init__(
        self, measure: Measure, variables: Sequence[Variable], rows: HeldRows, rules: TermRules
    ) -> None:
        super().__init__(measure, rows, rules)
        corpus = cast(Corpus, variables[measure.column].corpus)
        lines = measure.of(rows.block.x)[rows.weights > 0]
        counts = corpus.rows_with_each(lines)
        is_used = counts >= FEWEST_ROWS
        scales = is_used * np.sqrt(1 + np.log(len(lines) / np.maximum(counts, 1)))
        self._has_words = np.count_nonzero(is_used) > 1
        self.main = WordAxis(measure, len(counts), corpus=corpus, scales=scales)

    def first_parts(self) -> list[Part]:
        return []

    def words(self) -> list[Part]:
        return [Part.of_each_place(Role.WORDS, self.main, bar=-np.inf)] if self._has_words else []

    def axis(self, resolution: int) -> NoReturn:
        raise TypeError("a text has no interactions")

    def prior(self, axis: Axis, *, rough: bool) -> NoReturn:
        raise TypeError("a text has no interactions")
