"""Imputation and scaling, learned from a fit's own training rows.

Both are linear maps on the basis, so they are learned from moments, and applied to moments. That is
why preparing each fold by itself costs no further pass over the rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from regx.engine.arrays import EPS, Index, Mask, Matrix, Vector
from regx.engine.rows.compressed import CompressedRows
from regx.engine.rows.moments import Moments
from regx.engine.terms.basis import Basis
from regx.engine.terms.levels import MANY_LEVELS
from regx.engine.terms.term import MOST_PARTS, Feature, Learned, Term, TrainingRows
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
    # Each feature's block: its term's part, by rising numbers.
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
        """Each feature's term, by its place in the basis."""
        return self.basis.term_of_id[self.ids]

    @property
    def categories(self) -> Index:
        """Each feature's term if that is a category or a table, or else -1."""
        if self.basis.plain:
            return np.full(len(self.ids), -1)
        together = np.array([term.has_levels or term.is_table for term in self.basis.terms])
        return np.where(together[self.terms], self.terms, -1)

    @property
    def in_large_categories(self) -> Mask:
        """The features of terms with many levels."""
        category = self.categories
        large = (category >= 0) & (np.bincount(category + 1)[category + 1] > MANY_LEVELS)
        return np.asarray(large & ~self.smooth)

    @property
    def reported(self) -> Index:
        """For each feature, the first of those that are reported as one with it."""
        own = np.arange(len(self.ids))
        if self.basis.plain:
            return own
        is_table = np.array([term.is_table for term in self.basis.terms])[self.terms]
        return np.where(is_table, np.searchsorted(self.terms, self.terms), own)

    @property
    def counted(self) -> Index:
        """For each feature, what it is counted as: itself or, in an additive model, its term."""
        return self.terms if self.basis.additive else self.ids

    @property
    def smooth(self) -> Mask:
        """See `Term.is_smooth`."""
        if not self.basis.additive:
            return np.zeros(len(self.ids), dtype=bool)
        places = zip(self.terms, self.ids - self.basis.first_ids[self.terms], strict=True)
        return np.array([self.basis.terms[term].is_smooth(k) for term, k in places], dtype=bool)

    @property
    def from_basis(self) -> Any:
        """Sparse, from the basis to the features."""
        if self.mapping is None:
            return scipy.sparse.eye_array(len(self.ids), format="csc")
        return self.mapping[:-1, :-1]

    def features_of(self, term: int) -> Index:
        ids = self.basis.ids_of(term)
        return np.arange(*np.searchsorted(self.ids, [ids.start, ids.stop]))

    def gap_shares(self, column: int) -> Vector:
        """The share of the training rows with each of a number's `gap_names`."""
        if self.basis.plain:
            return np.zeros(0)
        means = self.centre.mean[self.basis.columns_of(column)]
        return np.maximum(self.basis.terms[column].gap_shares(means), 0.0)

    def is_indicator(self, feature: int) -> bool:
        feature_id = self.ids[feature]
        term = int(self.basis.term_of_id[feature_id])
        return self.basis.terms[term].is_indicator(int(feature_id - self.basis.first_ids[term]))

    def transform(self, x: Matrix) -> Any:
        """Rows of the table as rows of features, in the columns' own units.

        They are compressed if the basis is.
        """
        if isinstance(rows := self.basis.compressed and self.basis.sparse_rows(x), CompressedRows):
            return rows.matrix @ self.from_basis
        z = self.basis.expand(x)
        return z if self.mapping is None else np.asarray(z @ self.from_basis)

    def apply(self, moments: Moments) -> Moments:
        """Moments on the basis as moments of the features."""
        return _mapped(self.mapping, moments)

    def on_basis(self, features: Index, slopes: Matrix) -> tuple[Index, Matrix]:
        """The basis columns and their slopes that predict as the features' slopes do."""
        if self.mapping is None:
            return features, slopes
        return np.arange(self.mapping.shape[0] - 1), (self.mapping[:-1, features] @ slopes.T).T

    def save(self, slopes: Vector) -> Iterator[tuple[Term, list[dict[str, Any]]]]:
        """Each term that has a slope, with its entries for model.json."""
        basis, by_id = self.basis, np.zeros(len(self.basis.term_of_id))
        by_id[self.ids] = slopes
        for j in np.unique(basis.term_of_id[by_id != 0]):
            term, means = basis.terms[j], self.centre.mean[basis.columns_of(j)]
            entries = term.save(by_id[basis.ids_of(j)], self.training, means)
            yield term, [{"kind": term.kind} | entry for entry in entries]


def learn_preparation(
    basis: Basis,
    moments: Moments,
    degree: int,
    standardise: bool,
    leaked: Preparation | None = None,
) -> tuple[Preparation, Moments]:
    """The preparation for these rows, and the moments of their features under it.

    Given a `leaked` one from more rows, it takes that one's imputation and scaling instead.
    """
    _check_finite(basis, moments)
    centre = Moments(moments.rows, moments.weight, moments.origin, moments.offset)
    training = TrainingRows(basis.variables, basis.starts, centre, moments.squares / moments.weight)
    if leaked is None:
        ids, mapping, scale, blocks = _learn_features(basis, training, degree)
    else:
        ids, mapping, scale, blocks = leaked.ids, leaked.mapping, leaked.scale, leaked.blocks
    features = _mapped(mapping, moments)
    deviation = np.sqrt(np.maximum(features.squares, 0.0) / moments.weight)
    rounding = 2 * EPS * np.abs(features.mean)
    if mapping is not None:
        # A sum can be constant though its parts are not, and squaring leaves half the digits.
        rounding += 8 * np.sqrt(EPS) * (abs(mapping).T @ np.sqrt(training.variances))
    if basis.additive:
        # A table's values are rounded relative to the largest, which may be where no row lies.
        is_table = np.array([term.is_table for term in basis.terms])[basis.term_of_id[ids]]
        largest = abs(mapping).max(axis=0).toarray().ravel()[:-1]
        rounding[:-1] += np.sqrt(EPS) * largest * is_table
    deviation = np.where(deviation > rounding, deviation, 0.0)[:-1]
    if standardise:
        scale = np.where(np.isnan(scale), np.where(deviation > 0, deviation, 1.0), scale)
    else:
        scale = np.ones(len(ids))
    by_feature = scale, features.mean[:-1], deviation
    return Preparation(basis, ids, mapping, standardise, *by_feature, training, blocks), features


def _learn_features(
    basis: Basis, training: TrainingRows, degree: int
) -> tuple[Index, Any, Vector, Index]:
    """The IDs of the terms' features, the map that makes them, their scales and their blocks."""
    if basis.plain:
        return np.arange(basis.width), None, np.full(basis.width, np.nan), np.arange(basis.width)
    found = []
    for j, term in enumerate(basis.terms):
        if term.degree <= degree:
            own = term.learn(training, training.centre.mean[basis.columns_of(j)])
            own = own if isinstance(own, Learned) else Learned.of(own)
            ids, columns = basis.first_ids[j] + own.positions, basis.starts[j] + own.columns
            found.append(
                own._replace(positions=ids, parts=MOST_PARTS * j + own.parts, columns=columns)
            )
    # The target passes through as it is.
    found.append(Learned.of([Feature(0, [(basis.width, 1.0)])]))
    ids, scales, blocks, sizes, columns, weights = map(np.concatenate, zip(*found, strict=True))
    parts = weights, columns, np.append(0, sizes.cumsum())
    mapping = scipy.sparse.csc_array(parts, shape=(basis.width + 1, len(ids)))
    mapping.sort_indices()
    return ids[:-1], mapping, scales[:-1], blocks[:-1]


def _mapped(mapping: Any, moments: Moments) -> Moments:
    return moments if mapping is None else moments.through(mapping)


def _check_finite(basis: Basis, moments: Moments) -> None:
    if not (finite := np.isfinite(moments.squares)).all():
        term = int(np.searchsorted(basis.starts, np.argmin(finite), side="right")) - 1
        name = f'"{basis.terms[term].name}"' if finite[:-1].min() == 0 else "the target"
        raise RegxError(
            f"{name} is too large to square in double precision.",
            "give the column in larger units, or lower features.polynomial.",
        )
