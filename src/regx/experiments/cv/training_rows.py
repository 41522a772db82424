"""What model.json records of the training rows, gathered in the pass that predicts them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix
from regx.engine.rows.blocks import Block
from regx.engine.terms.term import Variable
from regx.experiments.study import Study
from regx.model.predictors import LinearPredictor
from regx.model.support import count_support, has_entries, with_deciles

# A model of more terms is not read as tables.
MOST_LISTED = 200


def with_lines_listed(study: Study, outputs: list[LinearPredictor]) -> list[LinearPredictor]:
    """Mark where each line is listed in a rating table or a scorecard.

    Under least squares a slope says it all, and counting rows would slow a long table's few passes.
    """
    (first, *others) = outputs
    is_plain = study.family.is_least_squares and not study.target.transform.multiplies
    if is_plain or others or len(first.terms) > MOST_LISTED:
        return outputs
    x = study.training.sample.x
    terms = tuple(with_deciles(term, study.dataset.variables, x) for term in first.terms)
    return [LinearPredictor(intercept=first.intercept, terms=terms)]


class Described(NamedTuple):
    # Each variable's lowest and highest value, over the rows that were not held out.
    ends: Matrix
    # For each saved term that has entries: the rows of the saved fit at each, and their exposure.
    support: list[Matrix]

    def merge(self, later: "Described") -> "Described":
        ends = [np.minimum(self.ends[0], later.ends[0]), np.maximum(self.ends[1], later.ends[1])]
        return Described(np.array(ends), list(map(np.add, self.support, later.support)))


@dataclass(frozen=True)
class Describer:
    """Describes a block. Its training rows have the labels from 0 up to below `held_out`."""

    outputs: Sequence[LinearPredictor]
    variables: Sequence[Variable]
    held_out: int
    # Whether the saved fit is to all the rows.
    is_refitted: bool

    def __call__(self, block: Block, labels: Index) -> Described:
        training = block.take(np.flatnonzero((labels >= 0) & (labels < self.held_out)))
        x = training.x
        ends = np.array([np.fmin.reduce(x, initial=np.inf), np.fmax.reduce(x, initial=-np.inf)])
        terms = [term for output in self.outputs for term in output.terms if has_entries(term)]
        fitted = block if self.is_refitted else training
        return Described(ends, count_support(terms, self.variables, fitted))

    def with_support(self, rows: Described, *, has_exposure: bool) -> list[LinearPredictor]:
        """Return the outputs with the `rows`, and any `exposure`, behind their terms' entries."""
        by_output = [tuple(map(dict, output.terms)) for output in self.outputs]
        tables = [term for terms in by_output for term in terms if has_entries(term)]
        for term, (counts, exposure) in zip(tables, rows.support, strict=True):
            term["rows"] = counts.astype(np.int64).tolist()
            if has_exposure:
                term["exposure"] = [float(f"{amount:.9g}") for amount in exposure]
        pairs = zip(self.outputs, by_output, strict=True)
        return [LinearPredictor(intercept=output.intercept, terms=terms) for output, terms in pairs]
