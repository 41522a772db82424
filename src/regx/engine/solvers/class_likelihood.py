"""The multinomial loss. Each of its methods is one pass over the rows.

Adding the same to every class's predictor changes nothing, and only costs penalty. So K classes'
coefficients sum to zero, and are held as K - 1 orthonormal contrasts, which have the same length.
A point has those for each standardised feature in turn, and then for the intercept.
"""

import operator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.special import softmax

from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.rows.tiles import HeldTiles, Tile, without_short_tiles
from regx.engine.solvers import on_tiles
from regx.engine.solvers.likelihood import SUBSAMPLE_ROWS, Likelihood
from regx.engine.solvers.on_tiles import Slopes
from regx.engine.solvers.sparse_likelihood import SparseLikelihood


class Evaluated(NamedTuple):
    """For each point: half the mean deviance, and the direction in which that falls."""

    values: Vector
    gradients: Matrix


@dataclass(frozen=True)
class ClassLikelihood:
    # Only its rows and coordinates are used.
    rows: Likelihood
    classes: int

    @cached_property
    def contrasts(self) -> Matrix:
        """Classes by contrasts."""
        return np.asarray(scipy.linalg.helmert(self.classes).T)

    def take(self, features: Index) -> "ClassLikelihood":
        return replace(self, rows=self.rows.take(features))

    def evaluate(self, points: Matrix) -> Evaluated:
        own, rows = self.rows.coordinates, self.rows
        task = partial(_gradients, self.contrasts, rows.columns, self._slopes(points))
        values, sums = rows.tiles.reduce(task, on_tiles.added)
        gradients = own.on_features(sums[: points.size // (own.width + 1), : len(own.columns)])
        gradients = gradients.reshape(len(points), self.classes - 1, -1).transpose(0, 2, 1)
        return Evaluated(values / rows.weight, gradients.reshape(len(points), -1) / rows.weight)

    def hessian(self, point: Vector) -> Matrix:
        """Over pairs of classes, the sum of their gap's square times a weighted Gram matrix."""
        rows, slopes = self.rows, self._slopes(point[None])
        task = partial(_grams, self.contrasts, rows.columns, slopes)
        grams = rows.on_features(np.array(rows.tiles.reduce(task, on_tiles.added)))
        gaps = np.array([a - b for a, b in combinations(self.contrasts, 2)])
        blocks = np.tensordot(gaps[:, :, None] * gaps[:, None], grams, (0, 0))
        return np.ascontiguousarray(blocks.transpose(2, 0, 3, 1)).reshape(len(point), -1)

    def errors(self, points: Matrix) -> Matrix:
        """The mean deviances, and the shares of the rows whose likeliest class is wrong."""
        task = partial(_errors, self.contrasts, self._slopes(points))
        return np.asarray(self.rows.tiles.reduce(task, operator.add) / self.rows.weight)

    def reach(self, step: Vector) -> float:
        """The most that a step moves any row's predictor."""
        task = partial(_reach, self._slopes(step[None]))
        return self.rows.tiles.reduce(task, max)

    def shares(self) -> Vector:
        task = partial(_class_weights, self.classes)
        return np.asarray(self.rows.tiles.reduce(task, operator.add) / self.rows.weight)

    def subsample(self, shares: Vector) -> "ClassLikelihood":
        """Some rows to hold, weighted to stand for all. Half are spread evenly by class."""
        rows = self.rows
        wanted = max(SUBSAMPLE_ROWS, 20 * self.classes * rows.coordinates.width) / rows.rows
        chances = np.minimum(wanted * (1 + 1 / (self.classes * shares)) / 2, 1.0)
        tiles = without_short_tiles(rows.tiles.reduce(partial(_thinned, chances), operator.iadd))
        count = sum(len(tile.y) for tile in tiles)
        return replace(self, rows=replace(rows, tiles=HeldTiles(tiles), rows=count))

    def as_sparse_loss(self) -> SparseLikelihood:
        return self.rows.as_sparse_loss(partial(_ClassRows, self.contrasts))

    def _slopes(self, points: Matrix) -> Slopes:
        by_contrast = points.reshape(len(points), -1, self.classes - 1).transpose(0, 2, 1)
        return self.rows.slopes(by_contrast.reshape(-1, by_contrast.shape[2]))


class _ClassRows:
    """A `RowLoss`."""

    def __init__(self, contrasts: Matrix, tile: Tile) -> None:
        self.contrasts, self._onto, self._weights = contrasts.shape[1], contrasts, tile.loss_weights
        self._observed = contrasts.T[:, tile.y.astype(np.intp)]

    def descents(self, eta: Array) -> Array:
        onto, observed, weights = (
            own.astype(eta.dtype, copy=False) for own in (self._onto, self._observed, self._weights)
        )
        return np.asarray((observed - onto.T @ softmax(onto @ eta, axis=1)) * weights)

    def curvatures(self, eta: Array) -> Array:
        chances = softmax(self._onto @ eta, axis=1)
        return np.asarray(np.sum(chances * (1 - chances), axis=1) * self._weights / self.contrasts)


def _logits(contrasts: Matrix, slopes: Slopes, tile: Tile) -> Array:
    """Points by classes by rows, with each row's largest at zero."""
    eta = slopes.predictors(tile)[: slopes.points].reshape(-1, contrasts.shape[1], len(tile.y))
    logits = contrasts @ eta
    logits -= logits.max(axis=1, keepdims=True)
    return np.asarray(logits)


def _to_probabilities(logits: Array, tile: Tile) -> Array:
    """Overwrite the logits, and return each row's log loss."""
    own = logits[:, tile.y.astype(np.intp), np.arange(len(tile.y))]
    totals = np.exp(logits, out=logits).sum(axis=1)
    logits *= (1 / totals)[:, None]
    return np.asarray(np.log(totals) - own)


def _gradients(contrasts: Matrix, columns: Index, slopes: Slopes, tile: Tile) -> list[Array]:
    probabilities = _logits(contrasts, slopes, tile)
    losses = _to_probabilities(probabilities, tile)
    residuals = contrasts.T[:, tile.y.astype(np.intp)] - contrasts.T @ probabilities
    residuals *= tile.weights
    return [losses @ tile.weights, on_tiles.sums(residuals.reshape(-1, len(tile.y)), columns, tile)]


def _grams(contrasts: Matrix, columns: Index, slopes: Slopes, tile: Tile) -> list[Array]:
    _to_probabilities(probabilities := _logits(contrasts, slopes, tile), tile)
    pairs = combinations(probabilities[0], 2)
    return [on_tiles.weighted_gram(columns, tile, a * b * tile.weights) for a, b in pairs]


def _errors(contrasts: Matrix, slopes: Slopes, tile: Tile) -> Array:
    logits = _logits(contrasts, slopes, tile)
    wrong = logits.round(12).argmax(axis=1) != tile.y
    return np.asarray(np.array([2 * _to_probabilities(logits, tile), wrong]) @ tile.weights)


def _reach(slopes: Slopes, tile: Tile) -> float:
    return float(np.abs(slopes.predictors(tile)).max())


def _class_weights(classes: int, tile: Tile) -> Array:
    return np.bincount(tile.y.astype(np.intp), tile.weights, classes)


def _thinned(of_classes: Vector, tile: Tile) -> list[Tile]:
    chances = of_classes[tile.y.astype(np.intp)]
    rows = np.flatnonzero(np.diff(np.round(np.cumsum(chances)), prepend=0))
    return [replace(kept := tile.take(rows), weights=kept.weights / chances[rows])]
