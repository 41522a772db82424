"""Imputation and scaling, learned from a fit's own training rows.

Both are linear maps on the basis, so they are learned from moments, and applied to moments. That is
why preparing each fold by itself costs no further pass over the rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from regx.caching import cached_property
from regx.engine.arrays import EPS, Index, Mask, Matrix, Vector
from regx.engine.rows.moments import Moments
from regx.engine.terms.basis import Basis
from regx.engine.terms.levels import in_large_category
from regx.engine.terms.term import Feature, Learned, Term, TrainingRows
from regx.errors import RegxError


@dataclass(frozen=True)
class Preparation:
    """The features of one fit. Arrays have an entry for each feature."""

    basis: Basis
    # The features' IDs in the basis, rising.
    ids: Index
    # Sparse, from [basis, y] to [features, y]; None where they are the same.
    mapping: Any
    standardised: bool
    # What each feature is divided by before it meets the penalty.
    scale: Vector
    mean: Vector
    # Exactly zero for a feature that is constant but for rounding.
    deviation: Vector
    training: TrainingRows
    # Each feature's block for the group lasso: the first ID of its term, plus its part.
    blocks: Index

    @property
    def centre(self) -> Moments:
        """The training rows' number, weight and means on the basis."""
        return self.training.centre

    @cached_property
    def names(self) -> list[str]:
        names = self.basis.feature_names
        return [names[k] for k in self.ids.tolist()]

    @property
    def terms(self) -> Index:
        """Each feature's term, as an index into `basis.terms`."""
        return self.basis.term_of_id[self.ids]

    @property
    def categories(self) -> Index:
        """Each feature's term if that is a category or a table, or else -1."""
        together = self.basis.terms_that(lambda term: term.has_levels or term.is_table)
        return np.where(together[self.terms], self.terms, -1)

    @property
    def in_large_categories(self) -> Mask:
        """Whether each feature is one of a term with many levels."""
        has_levels = self.basis.terms_that(lambda term: term.has_levels)[self.terms]
        return in_large_category(np.where(has_levels, self.terms, -1))

    @property
    def reported(self) -> Index:
        """The feature that each is reported under: itself, or the first of its table."""
        features = np.arange(len(self.ids))
        in_table = _in_tables(self.basis, self.ids)
        return np.where(in_table, np.searchsorted(self.terms, self.terms), features)

    @property
    def counted(self) -> Index:
        """The ID under which each feature is counted: its own or, if additive, its term's."""
        return self.terms if self.basis.additive else self.ids

    @cached_property
    def smooth(self) -> Mask:
        """Whether each feature is part of a bend or of an interaction."""
        smooth = _in_tables(self.basis, self.ids)
        for feature in np.flatnonzero(smooth).tolist():
            term, position = self._term_and_position(feature)
            smooth[feature] = term.is_smooth(position)
        return smooth

    @property
    def from_basis(self) -> Any:
        """The sparse matrix that takes rows on the basis to rows of features."""
        if self.mapping is None:
            return scipy.sparse.eye_array(len(self.ids), format="csc")
        return self.mapping[:-1, :-1]

    def features_of(self, term: int) -> Index:
        """Return the indices of a term's features among those of this fit."""
        ids = self.basis.ids_of(term)
        return np.arange(*np.searchsorted(self.ids, [ids.start, ids.stop]))

    def gap_shares(self, column: int) -> Vector:
        """Return the share of the training rows with each of a number's `gap_names`."""
        if self.basis.plain:
            return np.zeros(0)
        means = self.centre.mean[self.basis.columns_of(column)]
        return np.maximum(self.basis.terms[column].gap_shares(means), 0.0)

    def is_indicator(self, feature: int) -> bool:
        """Whether the feature is always 0 or 1."""
        term, position = self._term_and_position(feature)
        return term.is_indicator(position)

    def _term_and_position(self, feature: int) -> tuple[Term, int]:
        """Return a feature's term, and its position in that term's `feature_names`."""
        feature_id = self.ids[feature]
        term = self.basis.term_of_id[feature_id]
        return self.basis.terms[term], int(feature_id - self.basis.first_ids[term])

    def transform(self, x: Matrix) -> Matrix:
        """Return rows of the table as dense rows of features, in the columns' own units."""
        expanded = self.basis.expand(x)
        return expanded if self.mapping is None else np.asarray(expanded @ self.from_basis)

    def apply(self, moments: Moments) -> Moments:
        """Return moments on the basis as moments of the features."""
        return _mapped(self.mapping, moments)

    def on_basis(self, features: Index, slopes: Matrix) -> tuple[Index, Matrix]:
        """Return the basis columns, and their slopes, that predict as the features' slopes do."""
        if self.mapping is None:
            return features, slopes
        return np.arange(self.mapping.shape[0] - 1), (self.mapping[:-1, features] @ slopes.T).T

    def save(self, slopes: Vector) -> Iterator[tuple[Term, list[dict[str, Any]]]]:
        """Yield each term that has a slope, with its entries for model.json."""
        basis = self.basis
        by_id = np.zeros(len(basis.term_of_id))
        by_id[self.ids] = slopes
        for j in np.unique(basis.term_of_id[by_id != 0]):
            term = basis.terms[j]
            means = self.centre.mean[basis.columns_of(j)]
            entries = term.save(by_id[basis.ids_of(j)], self.training, means)
            yield term, [{"kind": term.kinds[0]} | entry for entry in entries]


def learn_preparation(
    basis: Basis,
    moments: Moments,
    degree: int,
    standardise: bool,
    leaked: Preparation | None = None,
) -> tuple[Preparation, Moments]:
    """Return the preparation for these rows, and the moments of their features under it.

    If `leaked` is given, its features, imputation and scaling are reused, not learned.
    """
    _check_finite(basis, moments)
    centre = Moments(moments.rows, moments.weight, moments.origin, moments.offset)
    training = TrainingRows(basis.variables, basis.starts, centre, moments.squares / moments.weight)
    chosen = leaked or _learn_features(basis, training, degree)
    features = _mapped(chosen.mapping, moments)
    deviation = np.sqrt(np.maximum(features.squares, 0.0) / moments.weight)
    varies = deviation > _rounding_deviation(basis, chosen, training, features.mean)
    deviation = np.where(varies, deviation, 0.0)[:-1]
    scale = np.ones(len(chosen.ids))
    if standardise:
        by_deviation = np.where(deviation > 0, deviation, 1.0)
        scale = np.where(np.isnan(chosen.scale), by_deviation, chosen.scale)
    preparation = Preparation(
        basis=basis,
        ids=chosen.ids,
        mapping=chosen.mapping,
        standardised=standardise,
        scale=scale,
        mean=features.mean[:-1],
        deviation=deviation,
        training=training,
        blocks=chosen.blocks,
    )
    return preparation, features


class _Features(NamedTuple):
    """The fields of a `Preparation` that the terms choose. A NaN scale means the deviation."""

    ids: Index
    mapping: Any
    scale: Vector
    blocks: Index


def _learn_features(basis: Basis, training: TrainingRows, degree: int) -> _Features:
    """Return the features of all the terms up to this degree."""
    if basis.plain:
        columns = np.arange(basis.width)
        return _Features(columns, None, np.full(basis.width, np.nan), columns)
    by_term = []
    for j, term in enumerate(basis.terms):
        if term.degree > degree:
            continue
        learned = term.learn(training, training.centre.mean[basis.columns_of(j)])
        if not isinstance(learned, Learned):
            learned = Learned.of(learned)
        by_term.append(
            learned._replace(
                positions=basis.first_ids[j] + learned.positions,
                parts=basis.first_ids[j] + learned.parts,
                columns=basis.starts[j] + learned.columns,
            )
        )
    # The target passes through as it is.
    by_term.append(Learned.of([Feature(0, np.ones(1))])._replace(columns=np.array([basis.width])))
    joined = Learned(*map(np.concatenate, zip(*by_term, strict=True)))
    starts = np.append(0, joined.sizes.cumsum())
    shape = basis.width + 1, len(joined.positions)
    mapping = scipy.sparse.csc_array((joined.weights, joined.columns, starts), shape=shape)
    mapping.sort_indices()
    return _Features(joined.positions[:-1], mapping, joined.scales[:-1], joined.parts[:-1])


def _rounding_deviation(
    basis: Basis, chosen: _Features | Preparation, training: TrainingRows, means: Vector
) -> Vector:
    """Return the deviation that rounding alone could give each feature, and the target."""
    rounding = 2 * EPS * np.abs(means)
    if chosen.mapping is not None:
        # A sum can be constant though its parts are not, and squaring leaves half the digits.
        rounding += 8 * np.sqrt(EPS) * (abs(chosen.mapping).T @ np.sqrt(training.variances))
    # Reading between equal values of a table rounds them.
    rounding[:-1] += np.sqrt(EPS) * np.abs(means[:-1]) * _in_tables(basis, chosen.ids)
    return rounding


def _in_tables(basis: Basis, ids: Index) -> Mask:
    """Mark the features that belong to a lookup table."""
    return basis.terms_that(lambda term: term.is_table)[basis.term_of_id[ids]]


def _mapped(mapping: Any, moments: Moments) -> Moments:
    return moments if mapping is None else moments.through(mapping)


def _check_finite(basis: Basis, moments: Moments) -> None:
    """Raise, with its name, if the square of a term or of the target has overflowed."""
    is_finite = np.isfinite(moments.squares)
    if is_finite.all():
        return
    name = "the target"
    if not is_finite[:-1].all():
        term = int(np.searchsorted(basis.starts, is_finite.argmin(), side="right")) - 1
        name = f'"{basis.terms[term].name}"'
    raise RegxError(
        f"{name} is too large to square in double precision.",
        "give the column in larger units, or lower features.polynomial.",
    )
