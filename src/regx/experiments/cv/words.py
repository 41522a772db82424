"""The words of the selected model: how many rows have each, and what it does to them."""

from collections.abc import Iterator

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.path import CoefficientPath
from regx.engine.terms.corpus import is_stem
from regx.engine.terms.words import WordScores
from regx.experiments.study import Study
from regx.experiments.tables import by_output, take_rows
from regx.recipe.text.splitting import readable
from regx.result import ResultTable, stack, table


def words_table(study: Study) -> ResultTable:
    """Return a row for each word and pair in each linear predictor, by falling effect; or none."""
    dataset = study.dataset
    if not dataset.texts:
        return {}
    lines = dataset.lines[np.sort(dataset.validation.train)].astype(np.float64)
    outputs = zip(study.target.output_names, study.contest.fit.outputs, strict=True)
    by_name = {name: list(_of_texts(output, lines)) for name, output in outputs}
    used = {name: stack(tables) for name, tables in by_name.items() if tables}
    return by_output(used) if used else {}


def _of_texts(fit: CoefficientPath, lines: Vector) -> Iterator[ResultTable]:
    """Yield a table for each text that one linear predictor uses.

    An n-gram's effect is its mean part of the predictor, on the rows that have it. A word's takes
    in that of its stem, which every such row has too.
    """
    basis = fit.preparation.basis
    for j, term in enumerate(basis.terms if basis.additive else ()):
        if not isinstance(term, WordScores):
            continue
        weights = term.weights(fit.coefficients[0, basis.ids_of(j)])
        if not weights.any():
            continue
        corpus = term.axis.corpus
        rows = corpus.rows_with_each(lines)
        (totals,) = corpus.grid(lines, np.ones(len(weights))).totals(np.ones((1, len(lines))))
        with_stems = weights + np.append(weights, 0.0)[corpus.stems]
        effects = with_stems * totals / np.maximum(rows, 1)
        is_listed = (weights != 0) & ~np.array(list(map(is_stem, corpus.vocabulary)))
        order = np.argsort(-effects, kind="stable")
        words = list(map(readable, corpus.vocabulary))
        columns = table(column=term.name, word=words, rows=rows.astype(np.int64), effect=effects)
        yield take_rows(columns, order[is_listed[order]])
