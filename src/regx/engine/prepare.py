"""Imputation and scaling: linear maps on the basis, learned from training moments."""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import scipy.sparse

from regx.engine.arrays import EPS, Index, Mask, Matrix, Vector
from regx.engine.basis import Basis, Term
from regx.engine.cells import Sample
from regx.engine.jit import MATRIX, MATRIX_IN, VECTOR, VECTOR_IN, VOID, kernel
from regx.engine.moments import Moments
from regx.engine.problem import Problem
from regx.errors import RegxError


@dataclass(frozen=True)
class Design:
    """What the user asked of the features. The arrays have an entry for each slot of the basis."""

    basis: Basis
    scale: bool
    factor: Vector
    low: Vector
    high: Vector
    groups: Index

    @staticmethod
    def unconstrained(basis: Basis, scale: bool = True) -> "Design":
        slots = len(basis.slot_terms)
        unbounded = np.full(slots, np.inf)
        return Design(basis, scale, np.ones(slots), -unbounded, unbounded, np.arange(slots))


@dataclass(frozen=True)
class Preparation:
    """The features of one fit: which slots exist, and how they follow from the basis."""

    slots: Index
    # The first of two levels has no feature: it is where the other's is zero. Its slot maps to what
    # that feature is for a level with no training rows: the second's share, or 0 beside a pool.
    references: dict[int, float]
    # Sparse, from [basis, y] to [features, y]; None where they are the same.
    mapping: Any
    # What each feature is divided by before it meets the penalty.
    scale: Vector
    mean: Vector
    deviation: Vector
    # The rows' weight and means on the basis, without their cross-products.
    centre: Moments

    def features(self, z: Matrix) -> Matrix:
        """Rows on the basis as rows of features, in the columns' own units."""
        return z if self.mapping is None else np.asarray(z @ self.mapping[:-1, :-1])

    def on_basis(self, features: Index, slopes: Matrix) -> tuple[Index, Matrix]:
        """The basis columns and their slopes that predict as the features' slopes do."""
        if self.mapping is None:
            return features, slopes
        return np.arange(self.mapping.shape[0] - 1), (self.mapping[:-1, features] @ slopes.T).T


def prepare(
    design: Design, sample: Sample, degree: int = 1, borrowed: Preparation | None = None
) -> tuple[Preparation, Problem]:
    """Learn the preparation from the sample's own rows, unless one is `borrowed`, and apply it."""
    moments = sample.moments()
    if not sample.cells.exact:
        moments = moments.squared()
    _check_finite(design.basis, moments)
    if borrowed is None:
        slots, references, mapping, fixed = _learn(design.basis, moments, degree)
    else:
        slots, references = borrowed.slots, borrowed.references
        mapping, fixed = borrowed.mapping, borrowed.scale
    mapped = _apply(mapping, moments)
    mean, deviation = mapped.mean, np.sqrt(np.maximum(mapped.squares, 0.0) / moments.weight)
    noise = 2 * EPS * np.abs(mean)
    if mapping is not None:
        # A sum can be constant though its parts are not, and squaring leaves half the digits.
        noise += 8 * np.sqrt(EPS) * (abs(mapping).T @ np.sqrt(moments.squares / moments.weight))
    y_norm, mean, live = float(deviation[-1]), mean[:-1], (deviation > noise)[:-1]
    deviation, unit, dead = deviation[:-1], deviation.copy(), (~live).nonzero()[0]
    # The target, which is last, keeps its units.
    deviation[dead], unit[dead], unit[-1] = 0.0, 1.0, 1.0
    multiplier, unit = 1 / np.sqrt(moments.weight) / unit, unit[:-1]
    scale = np.where(np.isnan(fixed), unit, fixed) if design.scale else np.ones(len(slots))
    own = slice(None) if mapping is None else slots
    low, high = design.low[own] * unit, design.high[own] * unit
    stretch, grain = scale / unit, np.abs(mean) / unit
    stretch[dead] = 1.0
    multiplier[dead] = low[dead] = high[dead] = grain[dead] = 0.0
    problem = Problem(
        **_data(mapped, multiplier),
        y_norm=y_norm,
        live=live,
        stretch=stretch,
        factor=design.factor[own],
        low=low,
        high=high,
        grain=grain,
        groups=design.groups[own],
        factorise=lambda: _rows(_apply(mapping, sample.factored().moments()), multiplier)[:2],
    )
    centre = Moments(moments.rows, moments.weight, moments.origin, moments.offset)
    return Preparation(slots, references, mapping, scale, mean, deviation, centre), problem


def _data(moments: Moments, multiplier: Vector) -> dict[str, Any]:
    if moments.gram is None:
        return dict(zip(("x", "y", "xty"), _rows(moments, multiplier), strict=True))
    cross = moments.gram[:-1, :-1] * multiplier[:-1]
    cross *= multiplier[:-1, None]
    return {"cross": cross, "xty": moments.gram[-1, :-1] * multiplier[:-1] * multiplier[-1]}


def _rows(moments: Moments, multiplier: Vector) -> tuple[Matrix, Vector, Vector]:
    """The pieces, scaled and stacked, as x and y; and x'y."""
    height, width = sum(len(piece) for piece in moments.pieces), len(multiplier) - 1
    x, y, xty, start = np.empty((height, width)), np.empty(height), np.zeros(width), 0
    for piece in moments.pieces:
        _scale(np.ascontiguousarray(piece), multiplier, x[start:], y[start:], xty)
        start += len(piece)
    return x, y, xty


@kernel(VOID(MATRIX_IN, VECTOR_IN, MATRIX, VECTOR, VECTOR))
def _scale(piece: Matrix, multiplier: Vector, x: Matrix, y: Vector, xty: Vector) -> None:
    for i in range(len(piece)):
        source, row = piece[i], x[i]
        y[i] = target = source[-1] * multiplier[-1]
        for j in range(len(row)):
            row[j] = scaled = source[j] * multiplier[j]
            xty[j] += target * scaled


def _apply(mapping: Any, moments: Moments) -> Moments:
    if mapping is None:
        return moments
    onto = mapping.T
    return replace(
        moments,
        origin=onto @ moments.origin,
        offset=onto @ moments.offset,
        gram=None if moments.gram is None else np.ascontiguousarray(onto @ (onto @ moments.gram).T),
        pieces=((onto @ np.vstack(moments.pieces).T).T,) if moments.pieces else (),
    )


def _learn(
    basis: Basis, moments: Moments, degree: int
) -> tuple[Index, dict[int, float], Any, Vector]:
    """The slots in use, the references, the map, and the scales (NaN: the feature's deviation)."""
    if basis.plain:
        return np.arange(basis.width), {}, None, np.full(basis.width, np.nan)
    mean = moments.mean
    entries: list[tuple[int, int, float]] = []
    scales: dict[int, float] = {}
    references: dict[int, float] = {}
    for j, term in enumerate(basis.terms):
        if term.degree > degree:
            continue
        start, slot = int(basis.starts[j]), int(basis.slot_starts[j])
        blend = list(map(math.prod, product(*(_imputed(basis, moments, *n) for n in term.numbers))))
        if not term.categories:
            entries += ((start + k, slot, weight) for k, weight in enumerate(blend))
            scales[slot] = np.nan
            if basis.slot_starts[j + 1] - slot == 2 and mean[start + 1] > 0:
                entries.append((start + 1, slot + 1, 1.0))
                scales[slot + 1] = 1.0
            continue
        own, pool, shares = _present(basis, moments, j, term)
        cells, size = len(own), _size(basis, moments, term)
        if own.sum() + pool == 2:
            first, last = np.flatnonzero(own)[[0, -1]].tolist()
            references[slot + first] = share = 0.0 if pool else float(shares[last])
            # Otherwise an unseen level would count as whichever of the two sorts first.
            for cell in np.flatnonzero(~own).tolist() if share else []:
                entries += (
                    (start + k * cells + cell, slot + last, share * w) for k, w in enumerate(blend)
                )
        for cell in range(cells):
            target = slot + (cell if own[cell] else cells)
            if (own[cell] or pool) and target not in references:
                entries += ((start + k * cells + cell, target, w) for k, w in enumerate(blend))
                scales[target] = size
    slots = np.array(sorted(scales), dtype=np.int64)
    columns, targets, weights = np.array([*entries, (basis.width, basis.slot_starts[-1], 1.0)]).T
    where = columns.astype(np.int64), np.searchsorted(slots, targets)
    mapping = scipy.sparse.csc_array((weights, where), shape=(basis.width + 1, len(slots) + 1))
    return slots, references, mapping, np.array([scales[slot] for slot in slots])


def observed_mean(basis: Basis, moments: Moments, variable: int) -> float:
    """A number's mean where it is not missing."""
    start, filler = basis.starts[variable], basis.variables[variable].filler
    origin, offset = moments.origin, moments.offset
    if filler is None:
        return float(origin[start] + offset[start])
    present = (1 - origin[start + 1]) - offset[start + 1]
    shift = (origin[start] - filler) + offset[start]
    return filler + float(shift / present) if present > 0 else filler


def _imputed(basis: Basis, moments: Moments, variable: int, power: int) -> list[float]:
    """imputed^k = filled^k + (mean^k - filler^k) * flag."""
    if (filler := basis.variables[variable].filler) is None:
        return [1.0]
    return [1.0, observed_mean(basis, moments, variable) ** power - filler**power]


def _size(basis: Basis, moments: Moments, term: Term) -> float:
    """Levels are not standardised; a number times a level is brought to a level's size."""
    if not term.numbers:
        return 1.0
    start = basis.starts[term.numbers[0][0]]
    filler = basis.variables[term.numbers[0][0]].filler
    mean = observed_mean(basis, moments, term.numbers[0][0])
    second = moments.squares[start] / moments.weight + moments.mean[start] ** 2
    if filler is not None:
        second += (mean**2 - filler**2) * moments.mean[start + 1]
    return float(np.sqrt(second)) if second > 0 else 1.0


def _present(
    basis: Basis, moments: Moments, position: int, term: Term
) -> tuple[Mask, bool, Vector]:
    """Which cells have rows and so a feature, whether any row is pooled, and the cells' shares."""
    counted = term.categories[0] if term.numbers else position
    shares = moments.mean[basis.starts[counted] : basis.starts[counted + 1]]
    pooled = np.array([None in cell for cell in basis.cells(term)])
    return (shares > 0) & ~pooled, bool(np.any(shares[pooled] > 0)), shares


def _check_finite(basis: Basis, moments: Moments) -> None:
    if not (finite := np.isfinite(moments.squares)).all():
        term = int(np.searchsorted(basis.starts, np.argmin(finite), side="right")) - 1
        name = f'"{basis.term_name(basis.terms[term])}"' if finite[:-1].min() == 0 else "the target"
        raise RegxError(
            f"{name} is too large to square in double precision.",
            "give the column in larger units, or lower features.polynomial.",
        )
