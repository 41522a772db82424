"""A text's term: a weight for each of its n-grams."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, cast

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.terms.axis import Axis, Measure
from regx.engine.terms.corpus import FEWEST_ROWS, Corpus, WordGrid
from regx.engine.terms.lookup import Lookup, loaded_numbers
from regx.engine.terms.term import Learned, Term, TrainingRows, Variable


@dataclass(frozen=True, eq=False, kw_only=True)
class WordAxis(Axis):
    """An axis with a place for each n-gram. A row lies at all those that its text has."""

    corpus: Corpus
    # What a fit multiplies each n-gram's values by; 0 for one that it does not use.
    scales: Vector

    def grid(self, x: Matrix) -> WordGrid:
        return self.corpus.grid(x[:, self.measure.column], self.scales)


class WordScores(Lookup):
    """A text in an additive model. Each table is a weight for every n-gram."""

    kinds = ("words",)
    is_category = False

    @property
    def axis(self) -> WordAxis:
        return cast(WordAxis, self.axes[0])

    def weights(self, slopes: Vector) -> Vector:
        """Return what each n-gram's value is multiplied by, given a slope for each table."""
        return np.asarray(slopes @ self.tables * self.axis.scales)

    def _read(self, tables: Matrix, x: Matrix) -> Matrix:
        return self.axis.grid(x).read(tables)

    def save(self, slopes: Vector, training: TrainingRows, means: Vector) -> list[dict[str, Any]]:
        return [_entry(self, self.weights(slopes), float(slopes @ means))]

    @classmethod
    def load(cls, entry: Mapping[str, Any], variables: Sequence[Variable]) -> tuple[Term, Vector]:
        (j,) = (j for j, of in enumerate(variables) if of.name == entry["column"] and of.corpus)
        corpus = cast(Corpus, variables[j].corpus)
        saved = entry["weights"]
        if not saved.keys() <= set(corpus.vocabulary):
            raise LookupError(entry["column"])
        size = len(corpus.vocabulary)
        weights = loaded_numbers([saved.get(name, 0.0) for name in corpus.vocabulary], [size])
        axis = WordAxis(Measure(j), size, corpus=corpus, scales=np.ones(size))
        mean = float(loaded_numbers(entry["mean"], []))
        return SavedWords(variables, axis, weights, mean), np.ones(1)


class SavedWords(WordScores):
    """A loaded term. It has no texts until it is put `on` those of some new rows."""

    def __init__(
        self, variables: Sequence[Variable], axis: WordAxis, weights: Vector, mean: float
    ) -> None:
        super().__init__(variables, [axis], weights[None])
        self._mean = mean

    def on(self, corpus: Corpus) -> "SavedWords":
        axis = replace(self.axis, corpus=corpus)
        return SavedWords(self.variables, axis, self.tables[0], self._mean)

    def average(self, coefficients: Vector, means: Sequence[Vector]) -> float:
        return self._mean


class Words(Term):
    """A text in a straight-line model: a feature for each n-gram, under the model's one penalty."""

    kinds = WordScores.kinds
    has_levels = True

    def __init__(self, variables: Sequence[Variable], columns: Sequence[int]) -> None:
        super().__init__(variables, columns)
        self.corpus = cast(Corpus, variables[columns[0]].corpus)

    @property
    def name(self) -> str:
        return self.variables[self.columns[0]].name

    @property
    def width(self) -> int:
        return len(self.corpus.vocabulary)

    def feature_names(self) -> list[str]:
        return [f"{self.name}: {name}" for name in self.corpus.vocabulary]

    def matrix(self, x: Matrix) -> Any:
        """Return the rows on its basis columns, as a scipy matrix."""
        return self.corpus.at(x[:, self.columns[0]])

    def entries(self, x: Matrix) -> NoReturn:
        raise TypeError("texts differ in their numbers of entries: use `matrix`")

    def learn(self, training: TrainingRows, means: Vector) -> Learned:
        """Return the n-grams that several rows have, scaled to about 1 where they occur."""
        start = training.starts[self.columns[0]]
        squares = training.variances[start : start + self.width] + means**2
        # By Cauchy and Schwarz, the rows that have an n-gram are at least this many.
        rows = training.centre.rows * means**2 / np.maximum(squares, 1e-300)
        kept: Index = np.flatnonzero(rows > FEWEST_ROWS - 1 + 1e-6)
        ones = np.ones(len(kept))
        scales = squares[kept] / means[kept]
        return Learned(kept, scales, np.zeros_like(kept), np.ones_like(kept), kept, ones)

    def save(self, slopes: Vector, training: TrainingRows, means: Vector) -> list[dict[str, Any]]:
        return [_entry(self, slopes, float(slopes @ means))]

    @classmethod
    def load(cls, entry: Mapping[str, Any], variables: Sequence[Variable]) -> tuple[Term, Vector]:
        return WordScores.load(entry, variables)


def _entry(term: Term, weights: Vector, mean: float) -> dict[str, Any]:
    """Return the entry in model.json, with the n-grams from the highest weight to the lowest."""
    vocabulary = cast(Corpus, term.variables[term.columns[0]].corpus).vocabulary
    order = np.argsort(-weights, kind="stable")
    saved = {vocabulary[k]: float(weights[k]) for k in order[weights[order] != 0].tolist()}
    return {"column": term.name, "mean": mean, "weights": saved}
