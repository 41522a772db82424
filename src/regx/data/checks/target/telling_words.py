"""A word that gives the target away, as `refunded` does in notes that were written afterwards."""

import math
from collections.abc import Iterator

import numpy as np
import scipy.sparse

from regx.data.checks.target.leaks import Leak
from regx.data.evidence.give_aways import BEYOND_CHANCE
from regx.data.evidence.sample import TableSample
from regx.data.evidence.values import spaced_rows
from regx.engine.terms.corpus import is_stem
from regx.phrases import short
from regx.recipe.text.documents import Documents
from regx.recipe.text.splitting import readable
from regx.result import Finding

JUDGED_ROWS = 3_000
# A target with more values than this is not searched.
MOST_VALUES = 20
# A word gives a value away if this share of the rows with that value have it, and this share of
# the rows with the word have that value.
LEAST_COVER = 0.5
LEAST_PURITY = 0.98
# Only common n-grams can do that.
COMMONEST = 2_000


def check(sample: TableSample) -> Iterator[Finding]:
    for name, documents in sample.dataset.documents.items():
        if how := _telling_word(sample, documents):
            yield Leak([name], f"In {name}, {how}", "telling_word").finding(sample)


def _telling_word(sample: TableSample, documents: Documents) -> str:
    """Say which n-gram gives one of the target's values away most surely; "" if none does."""
    judged = spaced_rows(len(sample.rows), JUDGED_ROWS)
    values, codes = np.unique(sample.raw_y[judged], return_inverse=True)
    if not 1 < len(values) <= MOST_VALUES:
        return ""
    texts = documents.take(documents.rows_at(sample.dataset.lines[sample.rows[judged]]))
    corpus = texts.corpus(texts.vocabulary(np.arange(len(codes)), COMMONEST))
    has_value = scipy.sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    # Values by n-grams.
    both = (has_value @ (corpus.values > 0)).toarray()
    with_word = both.sum(axis=0)
    with_value = np.bincount(codes)[:, None]
    surprise = -both * np.log(with_value / len(codes))
    gives_away = (both > LEAST_COVER * with_value) & (both >= LEAST_PURITY * with_word)
    gives_away &= surprise > math.log(BEYOND_CHANCE * max(both.size, 1))
    # Nearly all rows have a common value, with the word or without.
    gives_away &= with_value < 0.8 * len(codes)
    if not gives_away.any():
        return ""
    # Of equals, a word is named before its stem.
    surprise -= 1e-6 * np.array(list(map(is_stem, corpus.vocabulary)))
    k, j = np.unravel_index(np.argmax(surprise * gives_away), both.shape)
    classes = sample.target.classes
    value = classes.names[int(values[k])] if classes else short(values[k])
    return (
        f'"{readable(corpus.vocabulary[j])}" gives away {sample.target.name}: it is in '
        f"{both[k, j] / with_value[k, 0]:.0%} of the rows where that is {value}, and in "
        f"{'hardly any' if with_word[j] > both[k, j] else 'no'} other"
    )
