"""The words of a row's text that move its prediction most."""

from collections.abc import Iterator

import numpy as np

from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.terms.corpus import Corpus
from regx.engine.terms.words import SavedWords
from regx.model.predictors import Predictors
from regx.recipe.text.splitting import readable

NAMED_WORDS = 3


def with_words(
    fit: Predictors, x: Matrix, predictors: Matrix, reasons: Array, amounts: Vector
) -> Array:
    """Add to each reason that is a text its strongest words that way: `review: "love", "great"`.

    Of several classes, they are those for the row's likeliest.
    """
    reasons = reasons.copy()
    likeliest = predictors.argmax(axis=1)
    for output, terms in enumerate(fit.terms):
        for term, slopes in terms:
            if not isinstance(term, SavedWords):
                continue
            rows = np.flatnonzero((reasons == term.name) & (likeliest == output))
            corpus = term.axis.corpus
            values = corpus.at(x[rows, term.columns[0]])
            effects = values.data * term.weights(slopes)[values.indices]
            for row, start, end in zip(rows, values.indptr, values.indptr[1:], strict=False):
                in_row = values.indices[start:end], np.sign(amounts[row]) * effects[start:end]
                if named := ", ".join(f'"{name}"' for name in _strongest(corpus, *in_row)):
                    reasons[row] = f"{term.name}: {named}"
    return reasons


def _strongest(corpus: Corpus, ngrams: Index, effects: Vector) -> Iterator[str]:
    """Yield the n-grams with the largest effects above zero. A word takes in that of its stem."""
    by_ngram = dict(zip(ngrams.tolist(), effects.tolist(), strict=True))
    for ngram, stem in zip(ngrams.tolist(), corpus.stems[ngrams].tolist(), strict=True):
        if stem in by_ngram:
            by_ngram[ngram] += by_ngram.pop(stem)
    for ngram in sorted(by_ngram, key=by_ngram.__getitem__, reverse=True)[:NAMED_WORDS]:
        if by_ngram[ngram] > 0:
            yield readable(corpus.vocabulary[ngram])
