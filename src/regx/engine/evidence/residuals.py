"""What a model leaves unexplained, and how much of it a further part would explain.

With g a feature's product with the residuals and h its curvature, a prior variance v gains
sum(g^2 v / (1 + v h) - log(1 + v h)) / 2 in log evidence. That takes the features to be independent
of each other and of the model, so it only says what is worth fitting.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Array
from regx.engine.evidence.columns import Column
from regx.engine.evidence.gram import PIECE_CELLS
from regx.engine.evidence.hessian import free_share
from regx.engine.evidence.interactions import leading_products
from regx.engine.evidence.model import Model
from regx.engine.evidence.part import Part

# The prior variances that are tried, times the largest curvature among the features.
SIGNALS = np.geomspace(0.3, 3e4, 6)
# Interactions are screened on this many knots, with so many of a term's components and a column's.
RESOLUTION = 9
TERM_COMPONENTS = 8
COLUMN_COMPONENTS = 4
# With many columns each has fewer, so that there are about this many in all.
COMPONENTS_IN_ALL = 600


class Promise(NamedTuple):
    """What a part would gain in log evidence, with the ridge weight that suits it best."""

    gain: float
    ridge: float
    # How many times larger the gain would seem, were large residuals not discounted.
    inflation: float
    # Each feature's curvature.
    curvatures: Array


def _best_gains(squares: Array, curvatures: Array, log_terms: float) -> tuple[Array, Array]:
    """Return the largest gain, and its ridge, from g^2 and h with a last axis for the features."""
    largest = np.maximum(curvatures.max(axis=-1, keepdims=True), 1e-30)
    squares = squares / largest
    curvatures = curvatures / largest
    gains = np.array(
        [
            np.sum(
                squares * signal / (1 + signal * curvatures)
                - log_terms * np.log1p(signal * curvatures),
                axis=-1,
            )
            for signal in SIGNALS.tolist()
        ]
    )
    return gains.max(axis=0) / 2, largest[..., 0] / SIGNALS[gains.argmax(axis=0)]


class Residuals:
    """A model's scores and curvatures on its rows, in units of its noise and its mean curvature.

    A feature's g^2 is discounted where its rows' residuals are larger than usual, so that a few
    wild rows bring in nothing.
    """

    def __init__(self, model: Model) -> None:
        self._rows = model.rows
        by_row = model.fit.sums.by_row
        assert by_row is not None, "a model's rows are held"
        weights = model.rows.weights
        self._outputs = len(by_row.scores)
        self._unit = float(by_row.curvatures.mean())
        scores = by_row.scores / np.sqrt(model.dispersion * self._unit)
        self._scores = scores * weights
        self._curvatures = by_row.curvatures * weights / self._unit
        # These equal the curvatures where the residuals are of the usual size.
        self._noise = np.mean(scores**2, axis=0) * weights / free_share(self._outputs)
        self._stacked = np.vstack([self._scores, self._curvatures, self._noise])

    def promise(self, part: Part) -> Promise:
        totals = self._rows.grid(part.axes).totals(self._stacked)
        products = part.products(totals[: self._outputs])
        squared = part.products(totals[self._outputs :], power=2)
        curvatures = squared[:-1]
        excess = np.maximum(squared[-1] / np.maximum(curvatures.mean(axis=0), 1e-300), 1.0)
        squares = (products**2 / excess).ravel()
        share = free_share(self._outputs)
        gain, ridge = _best_gains(squares, curvatures.ravel(), share)
        seeming, _ = _best_gains((products**2).ravel(), curvatures.ravel(), share)
        inflation = (max(float(seeming), 0.0) + 1) / (max(float(gain), 0.0) + 1)
        return Promise(
            float(gain), float(ridge) * self._unit, inflation, curvatures.sum(axis=0) * self._unit
        )

    def screen(
        self, terms: Sequence[Sequence[Column]], columns: Sequence[Column], least_gain: float
    ) -> Iterator[tuple[Column, ...]]:
        """Yield pairs of the columns, and terms with one more column, the most promising first."""
        few = int(np.clip(COMPONENTS_IN_ALL // len(columns), 1, COLUMN_COMPONENTS))
        bases = [*([column] for column in columns), *terms]
        gains = self._gains(bases[: len(columns)], few, columns, few)
        gains[np.tril_indices(len(columns))] = -np.inf
        if terms:
            gains = np.vstack([gains, self._gains(terms, TERM_COMPONENTS, columns, few)])
        return _best_first(gains, bases, columns, least_gain)

    def screen_triples(
        self, pairs: Sequence[Sequence[Column]], columns: Sequence[Column], least_gain: float
    ) -> Iterator[tuple[Column, ...]]:
        """Yield pairs with one more column, judged by the product of their first shapes alone."""
        return _best_first(self._gains(pairs, 1, columns, 1), pairs, columns, least_gain)

    def _gains(
        self,
        terms: Sequence[Sequence[Column]],
        of_term: int,
        columns: Sequence[Column],
        of_column: int,
    ) -> Array:
        """Return the gain of each term times each column, from matrix products of their shapes."""
        shape = len(terms), of_term, len(columns), of_column
        width = len(terms) * of_term
        products = np.zeros((self._outputs, width, len(columns) * of_column), np.float32)
        curvatures = np.zeros(products.shape[1:], np.float32)
        noise = np.zeros((len(terms), len(columns)), np.float32)
        stacked = self._stacked.astype(np.float32)
        chosen = [
            leading_products([_variances(column) for column in term], 0, of_term) for term in terms
        ]
        step = max(2 * PIECE_CELLS // max(products.shape), 256)
        for start in range(0, len(self._noise), step):
            cut = slice(start, start + step)
            right = np.concatenate(
                [column.on_rows(RESOLUTION, TERM_COMPONENTS)[:of_column, cut] for column in columns]
            )
            left = np.zeros((len(terms), of_term, right.shape[1]), np.float32)
            for values, term, components in zip(left, terms, chosen, strict=True):
                values = values[: len(components[0])]
                values[:] = 1.0
                for column, of_axis in zip(term, components, strict=True):
                    values *= column.on_rows(RESOLUTION, TERM_COMPONENTS)[of_axis, cut]
            for totals, scores in zip(products, stacked[: self._outputs, cut], strict=True):
                totals += left.reshape(width, -1) @ (right * scores).T
            left *= left
            right *= right
            curvatures += (
                left.reshape(width, -1) @ (right * stacked[self._outputs : -1, cut].mean(axis=0)).T
            )
            noise += (
                left.sum(axis=1)
                @ (right.reshape(len(columns), of_column, -1).sum(axis=1) * stacked[-1, cut]).T
            )

        def by_candidate(values: Array) -> Array:
            return values.reshape(shape).transpose(0, 2, 1, 3).reshape(*noise.shape, -1)

        curvatures = by_candidate(curvatures)
        excess = np.maximum(noise / (curvatures.sum(axis=2) + 1e-30), 1)
        squares = by_candidate(np.sum(products**2, axis=0)) / excess[..., None]
        return _best_gains(squares, curvatures, max(self._outputs - 1, 1))[0]


def _best_first(
    gains: Array, terms: Sequence[Sequence[Column]], columns: Sequence[Column], least_gain: float
) -> Iterator[tuple[Column, ...]]:
    """Yield each term with each column whose gain is large enough, from the largest gain down."""
    passing = np.flatnonzero(gains > least_gain)
    for flat in passing[np.argsort(-gains.ravel()[passing], kind="stable")].tolist():
        term, column = divmod(flat, len(columns))
        yield *terms[term], columns[column]


def _variances(column: Column) -> Array:
    return column.components(RESOLUTION).variances[:TERM_COMPONENTS]
