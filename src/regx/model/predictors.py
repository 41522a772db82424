"""A fit's linear predictors: written as terms of the table's own columns, and read back."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.path import CoefficientPath
from regx.engine.terms import TERM_KINDS
from regx.engine.terms.corpus import Corpus
from regx.engine.terms.term import Term, Variable
from regx.engine.terms.words import SavedWords, WordScores
from regx.recipe.columns import TextColumn
from regx.recipe.entry import Entry
from regx.result import plain


class LinearPredictor(Entry):
    """An intercept, and terms that are each written and read by their `kind`."""

    intercept: float
    terms: tuple[dict[str, Any], ...]


def save_predictors(fit: CoefficientPath) -> tuple[list[LinearPredictor], set[str]]:
    """Return each linear predictor without its zero terms, and the variables that they need."""
    outputs = []
    used: set[str] = set()
    for path in fit.outputs:
        entries = []
        for term, term_entries in fit.preparation.save(path.coefficients[0]):
            entries += term_entries
            used.update(term.variables[j].name for j in term.columns)
        outputs.append(LinearPredictor(intercept=path.intercepts[0], terms=plain(entries)))
    return outputs, used


def saved_texts(
    fit: CoefficientPath, outputs: Sequence[LinearPredictor], lines: Index
) -> list[TextColumn]:
    """Describe the texts that a fit's saved `outputs` use. `lines` are those of its rows."""
    used = defaultdict[str, set[str]](set)
    for entry in (entry for output in outputs for entry in output.terms):
        if entry["kind"] in WordScores.kinds:
            used[entry["column"]].update(entry["weights"])
    texts = (variable for variable in fit.preparation.basis.variables if variable.name in used)
    return [TextColumn.learn(variable, lines, used[variable.name]) for variable in texts]


def _loaded(
    number: int, entry: dict[str, Any], variables: Sequence[Variable]
) -> tuple[Term, Vector]:
    """Return a saved term with its coefficients. Raises a ValueError that names a damaged one."""
    kind = entry.get("kind")
    if not isinstance(kind, str) or kind not in TERM_KINDS:
        raise ValueError(f"term {number} must have a kind among {', '.join(TERM_KINDS)}")
    try:
        return TERM_KINDS[kind].load(entry, variables)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise ValueError(
            f"term {number}, of kind {kind}, does not match the columns, or has a key that is "
            "absent, of the wrong size or not a number"
        ) from None


class Predictors:
    """Saved linear predictors, loaded for rows that have a column for each of `variables`."""

    def __init__(self, outputs: Sequence[LinearPredictor], variables: Sequence[Variable]) -> None:
        self.intercepts = [output.intercept for output in outputs]
        # For each linear predictor: its terms, each with its coefficients.
        self.terms = [
            [_loaded(number, entry, variables) for number, entry in enumerate(output.terms, 1)]
            for output in outputs
        ]

    def reading(self, corpora: Mapping[str, Corpus]) -> "Predictors":
        """Return the predictors for rows whose texts have these n-grams, by column."""
        predictors = copy(self)
        predictors.terms = [
            [
                (term.on(corpora[term.name]) if isinstance(term, SavedWords) else term, slopes)
                for term, slopes in terms
            ]
            for terms in self.terms
        ]
        return predictors

    def parts(self, x: Matrix) -> dict[str, Vector]:
        """Return each term's part of the first linear predictor, by the term's name."""
        parts: dict[str, Vector] = defaultdict(lambda: np.zeros(len(x)))
        for term, coefficients in self.terms[0]:
            parts[term.name] += term.evaluate(x, coefficients)
        return parts

    def evaluate(self, x: Matrix, offset: Vector) -> Matrix:
        """Return rows by linear predictors. One that overflows is infinite or NaN."""
        predictors = np.add.outer(offset, self.intercepts)
        with np.errstate(over="ignore", invalid="ignore"):
            for eta, terms in zip(predictors.T, self.terms, strict=True):
                for term, coefficients in terms:
                    eta += term.evaluate(x, coefficients)
        return predictors
