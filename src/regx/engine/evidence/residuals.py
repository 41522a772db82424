"""What a model leaves unexplained, and how much of it a further part would explain.

With g a feature's product with the residuals and h its curvature, a prior variance v gains
sum(g^2 v / (1 + v h) - log(1 + v h)) / 2 in log evidence. That takes the features to be independent
of each other and of the model, so it only says what is worth fitting.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Array, Index
from regx.engine.evidence.gram import PIECE_CELLS
from regx.engine.evidence.hessian import free_outputs, free_share
from regx.engine.evidence.model import Model
from regx.engine.parts.column import Column
from regx.engine.parts.interactions import leading_products
from regx.engine.parts.part import Part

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
    """Return the largest gain, and its ridge, from g^2 and h with a last axis for the features.

    Each feature has so many `log_terms`: one for each free weight that its g^2 sums over.
    """
    largest = np.maximum(curvatures.max(axis=-1, keepdims=True), 1e-30)
    squares = squares / largest
    curvatures = curvatures / largest
    signals = SIGNALS.astype(squares.dtype).reshape(-1, *[1] * squares.ndim)
    shrinkage = 1 + signals * curvatures
    gains = np.sum(signals * squares / shrinkage - log_terms * np.log(shrinkage), axis=-1)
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
        squares = np.reshape([products**2 / excess, products**2], (2, -1))
        share = free_share(self._outputs)
        (gain, seeming), (ridge, _) = _best_gains(squares, curvatures.reshape(1, -1), share)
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
        width = len(terms) * of_term
        products = np.zeros((self._outputs, width, len(columns) * of_column), np.float32)
        curvatures = np.zeros(products.shape[1:], np.float32)
        noise = np.zeros((len(terms), len(columns)), np.float32)
        chosen = [leading_products(list(map(_variances, term)), 0, of_term) for term in terms]
        step = max(2 * PIECE_CELLS // max(products.shape), 256)
        for start in range(0, self._stacked.shape[1], step):
            cut = slice(start, start + step)
            scores, row_curvatures, (row_noise,) = np.split(
                self._stacked[:, cut].astype(np.float32), [self._outputs, -1]
            )
            left = _products_on_rows(terms, chosen, of_term, cut)
            right = np.array([_on_rows(column)[:of_column, cut] for column in columns])
            for totals, of_output in zip(products, scores, strict=True):
                totals += _flat(left) @ _flat(right * of_output).T
            left *= left
            right *= right
            curvatures += _flat(left) @ _flat(right * row_curvatures.mean(axis=0)).T
            noise += left.sum(axis=1) @ (right.sum(axis=1) * row_noise).T

        def by_candidate(values: Array) -> Array:
            by_shape = values.reshape(len(terms), of_term, len(columns), of_column)
            return by_shape.transpose(0, 2, 1, 3).reshape(*noise.shape, -1)

        curvatures = by_candidate(curvatures)
        excess = np.maximum(noise / (curvatures.sum(axis=2) + 1e-30), 1)
        squares = by_candidate(np.sum(products**2, axis=0)) / excess[..., None]
        return _best_gains(squares, curvatures, free_outputs(self._outputs))[0]


def _products_on_rows(
    terms: Sequence[Sequence[Column]], chosen: Sequence[Sequence[Index]], count: int, cut: slice
) -> Array:
    """Return terms by `count` products of the `chosen` shapes by rows; zeros where they run out."""
    row_count = _on_rows(terms[0][0])[:, cut].shape[1]
    values = np.zeros((len(terms), count, row_count), np.float32)
    for of_term, term, components in zip(values, terms, chosen, strict=True):
        products = of_term[: len(components[0])]
        products[:] = 1.0
        for column, of_axis in zip(term, components, strict=True):
            products *= _on_rows(column)[of_axis, cut]
    return values


def _flat(by_shape: Array) -> Array:
    return by_shape.reshape(-1, by_shape.shape[-1])


def _on_rows(column: Column) -> Array:
    return column.on_rows(RESOLUTION, TERM_COMPONENTS)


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
