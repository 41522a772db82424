"""What model.json records of a column: how its cells were written, and what training held."""

from collections.abc import Collection
from typing import Annotated, Literal, NamedTuple, cast

import numpy as np
from pydantic import Field

from regx.engine.arrays import Index, Mask, Vector
from regx.engine.terms.corpus import Corpus
from regx.engine.terms.preparation import Preparation
from regx.engine.terms.term import Variable
from regx.recipe.entry import Entry
from regx.recipe.meanings import DateOrder, describe_levels
from regx.recipe.placeholders import FAR_WIDTHS
from regx.recipe.text.splitting import SPLITTING, Splitting
from regx.table.table import Column, Spelling, Want

# How a new table's column is read. "binary" takes words for true and false, or else numbers.
ReadAs = Want | Literal["binary"]
# A share of the rows, which rounding may take just past 1.
Share = Annotated[float, Field(ge=0, le=1 + 1e-6)]


class NumberColumn(Entry):
    """A numeric feature as training had it. `mean` fills gaps; the rest serves flags and drift."""

    kind: Literal["number"]
    name: str
    unit: str
    mean: float
    low: float
    high: float
    # Values, each with the share of training values up to it.
    quantiles: tuple[tuple[float, float], ...]
    # The share of rows that are missing, counting special values.
    missing_share: Share
    # Its placeholders, if they have effects of their own, each with its share of the rows.
    special: tuple[tuple[float, float], ...] = ()
    # Whether it held only 0 and 1, so that new rows may write them as words.
    binary: bool = False
    # Whether it held lengths of time, such as `2h 50m`, which are read in seconds.
    duration: bool = False
    # Whether it is the time in which the model forecasts, so that later values are to be expected.
    is_time: bool = False

    @staticmethod
    def learn(
        column: Column, preparation: Preparation, j: int, ends: Vector, sample: Vector
    ) -> "NumberColumn":
        """Describe a fit's variable j, given its lowest and highest value and a sample of them."""
        present = np.sort(sample[~np.isnan(sample)])
        places = np.arange(1, 10) * len(present) // 10
        deciles = np.unique(present[places]) if len(present) else present
        gap_shares = preparation.gap_shares(j)
        return NumberColumn(
            kind="number",
            name=column.name,
            unit=column.unit,
            mean=preparation.training.mean(j),
            low=ends[0],
            high=ends[1],
            quantiles=tuple((decile, float(np.mean(present <= decile))) for decile in deciles),
            missing_share=gap_shares.sum(),
            special=tuple(zip(preparation.basis.variables[j].special, gap_shares[1:], strict=True)),
            binary=column.whole and ends.tolist() == [0, 1],
            duration=column.notation == "duration",
            is_time=preparation.basis.variables[j].is_time,
        )

    @property
    def read_as(self) -> ReadAs:
        if self.binary:
            return "binary"
        return "duration" if self.duration else "number"

    @property
    def variable(self) -> Variable:
        return Variable(self.name, filler=self.mean, special=tuple(dict(self.special)))

    @property
    def means(self) -> Vector:
        """The column's entry in the `means` of `Term.average`."""
        return np.array([self.mean, self.missing_share, *dict(self.special).values()])

    def is_outside(self, values: Vector, widths: float = 0.0) -> Mask:
        """Mark the values over so many widths outside the training range. No later time is."""
        margin = widths * (self.high - self.low)
        highest = np.inf if self.is_time else self.high + margin
        return np.asarray((values < self.low - margin) | (values > highest))

    def is_far(self, values: Vector) -> Mask:
        return self.is_outside(values, FAR_WIDTHS)


class CategoryColumn(Entry):
    """A categorical feature as training had it: each level's share of rows, with "" for missing."""

    kind: Literal["category"]
    name: str
    spelling: Spelling
    shares: dict[str, Share]
    # What each level stands for however it is spelt: "true", "false" or an ISO date.
    meanings: dict[str, str] = Field(default={})
    # How the training table wrote such dates, if they can be read in several orders.
    date_order: DateOrder | None = None

    @staticmethod
    def learn(
        column: Column, preparation: Preparation, j: int, date_format: str | None
    ) -> "CategoryColumn":
        """Describe a fit's variable j. Pooled levels are left out, and so count as unseen."""
        levels = preparation.basis.variables[j].levels or ()
        shares = {
            level: share
            for level, share in zip(levels, preparation.training.shares(j).tolist(), strict=True)
            if level is not None and share > 0
        }
        return CategoryColumn.of(column, shares, date_format)

    @staticmethod
    def of(column: Column, shares: dict[str, float], date_format: str | None) -> "CategoryColumn":
        meanings, date_order = describe_levels(shares, date_format)
        return CategoryColumn(
            kind="category",
            name=column.name,
            spelling=column.spelling,
            shares=shares,
            meanings=meanings,
            date_order=date_order,
        )

    @property
    def read_as(self) -> ReadAs:
        return "code" if self.spelling == "numbers" else "text"

    @property
    def variable(self) -> Variable:
        return Variable(self.name, levels=(*self.shares, None))

    @property
    def means(self) -> Vector:
        """The column's entry in the `means` of `Term.average`."""
        return np.array([*self.shares.values(), 0.0])

    @property
    def missing_share(self) -> float:
        return self.shares.get("", 0.0)


class TextColumn(Entry):
    """A column of free text: the n-grams that the model knows, each with its training rows."""

    kind: Literal["text"]
    name: str
    missing_share: Share
    # The mean share of a text that the words among `rows` make: see `Corpus.known_shares`.
    known_share: float = Field(ge=0)
    splitting: Splitting
    rows: dict[str, int]

    @staticmethod
    def learn(variable: Variable, lines: Index, used: Collection[str]) -> "TextColumn":
        """Describe a text as the rows on these lines have it, with only the `used` n-grams."""
        corpus = cast(Corpus, variable.corpus)
        counts = zip(corpus.vocabulary, corpus.rows_with_each(lines).tolist(), strict=True)
        rows = {name: int(count) for name, count in counts if name in used}
        has_words = np.diff(corpus.values.indptr) > 0
        return TextColumn(
            kind="text",
            name=variable.name,
            missing_share=1 - has_words.mean(),
            known_share=corpus.known_shares(rows)[has_words].mean(),
            splitting=SPLITTING,
            rows=rows,
        )

    @property
    def read_as(self) -> ReadAs:
        return "text"

    @property
    def variable(self) -> Variable:
        return Variable(self.name, corpus=Corpus.without_texts(tuple(self.rows)))

    @property
    def means(self) -> Vector:
        """Nothing: a text's term has its own average."""
        return np.zeros(0)


SavedColumn = NumberColumn | CategoryColumn | TextColumn


class EncodedColumn(NamedTuple):
    """Some rows of a new table's column, as the model's terms take them."""

    # A number, with NaN for a gap, or a level's place among those of the column's `variable`.
    values: Vector
    # The rows that carry each flag, such as "imputed".
    flags: dict[str, Mask]
    # Cells that training did not have, each with its number of rows: a number's customary codes,
    # or a category's commonest unseen level.
    novel_cells: dict[str, int]
    # For a text, whose `values` are its lines: their n-grams.
    corpus: Corpus | None = None
