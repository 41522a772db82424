"""The multinomial loss.

Adding the same to every class's predictor changes nothing, and only costs penalty. So K classes'
coefficients sum to zero, and are held as K - 1 orthonormal contrasts, which have the same length.
"""

import operator
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Self

import numpy as np
from scipy.special import softmax

from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.losses.sparse_likelihood import RowLoss
from regx.engine.losses.tiled_loss import TiledLoss, added
from regx.engine.tiles.tile import Slopes, Tile

# Up to this, the exponential of a logit is far from overflow.
LARGEST_LOGIT = 100.0
# Logits that differ by less than this are equal but for rounding.
TIE = 5e-13


@dataclass(frozen=True, kw_only=True)
class ClassLikelihood(TiledLoss):
    # Classes by contrasts. Its columns are orthonormal, and each sums to zero.
    coding: Matrix

    @property
    def contrasts(self) -> int:
        return int(self.coding.shape[1])

    def by_feature(self, points: Matrix) -> Array:
        return points.reshape(len(points), -1, self.contrasts) @ self.coding.T

    def values(self, points: Matrix) -> Vector:
        return np.asarray(self.errors(points)[0] / 2)

    def negative_gradients(self, points: Matrix) -> Matrix:
        task = partial(_gradient_sums, self.coding, self.coordinates.columns, self.slopes(points))
        return self.mean_gradients(self.tiles.reduce(task, operator.iadd))

    def hessian(self, point: Vector) -> Matrix:
        """Return the Hessian: the sum over pairs of classes a, b of X' diag(p_a p_b) X kron gg'.

        Here p_a holds the rows' chances of class a, and g = coding[a] - coding[b].
        """
        slopes = self.slopes(point[None])
        task = partial(_pair_grams, self.coding, self.coordinates.columns, slopes, self.dtype)
        grams = self.mean_grams(np.array(self.tiles.reduce(task, added)))
        g = np.array([a - b for a, b in combinations(self.coding, 2)])
        blocks = np.tensordot(g[:, :, None] * g[:, None], grams, (0, 0))
        return np.ascontiguousarray(blocks.transpose(2, 0, 3, 1)).reshape(len(point), -1)

    def errors(self, points: Matrix) -> Matrix:
        """Return the mean deviances, and the shares of the rows whose likeliest class is wrong."""
        task = partial(_errors, self.coding, self.slopes(points))
        return np.asarray(self.tiles.reduce(task, operator.add) / self.weight)

    def shares(self) -> Vector:
        """Return each class's share of the rows' weight."""
        task = partial(_class_weights, len(self.coding))
        return np.asarray(self.tiles.reduce(task, operator.add) / self.weight)

    def with_even_subsample(self, shares: Vector) -> Self:
        """Draw a subsample that favours the rare classes."""
        return self.with_subsample(partial(_by_class_of_row, 1 / (len(shares) * shares)))

    def row_loss(self, tile: Tile) -> RowLoss:
        return _ClassRows(self.coding, tile)


class _ClassRows:
    """The `RowLoss` of a multinomial model."""

    def __init__(self, coding: Matrix, tile: Tile) -> None:
        self.contrasts = coding.shape[1]
        self._coding = coding
        self._weights = tile.loss_weights
        self._observed = _by_class_of_row(coding.T, tile)

    def negative_gradients(self, eta: Array) -> Array:
        coding = self._coding.astype(eta.dtype, copy=False)
        observed = self._observed.astype(eta.dtype, copy=False)
        residuals = observed - coding.T @ softmax(coding @ eta, axis=1)
        return np.asarray(residuals * self._weights.astype(eta.dtype, copy=False))

    def curvatures(self, eta: Array) -> Array:
        chances = softmax(self._coding @ eta, axis=1)
        return np.asarray(np.sum(chances * (1 - chances), axis=1) * self._weights / self.contrasts)


def _by_class_of_row(values: Array, tile: Tile) -> Array:
    """Return for each row the value of its class, from values whose last axis is the classes."""
    return values.take(tile.y.astype(np.intp), axis=-1)


def _logits(coding: Matrix, slopes: Slopes, tile: Tile) -> Array:
    """Return predictors as points by classes by rows. Each row's sum to zero."""
    return coding @ tile.predictors(slopes).reshape(-1, coding.shape[1], len(tile.y))


def _odds(coding: Matrix, slopes: Slopes, tile: Tile) -> Array:
    """Return numbers in proportion to the probabilities, as points by classes by rows."""
    logits = _logits(coding, slopes, tile)
    if not logits.max() < LARGEST_LOGIT:
        logits -= logits.max(axis=1, keepdims=True)
    return np.asarray(np.exp(logits, out=logits))


def _gradient_sums(coding: Matrix, columns: Index, slopes: Slopes, tile: Tile) -> Array:
    odds = _odds(coding, slopes, tile)
    residuals = coding.T @ odds
    residuals *= -tile.weights / odds.sum(axis=1, keepdims=True)
    residuals += _by_class_of_row(coding.T, tile) * tile.weights
    return tile.sums(residuals.reshape(-1, len(tile.y)), columns)


def _pair_grams(
    coding: Matrix, columns: Index, slopes: Slopes, dtype: type, tile: Tile
) -> list[Array]:
    (odds,) = _odds(coding, slopes, tile)
    chances = odds / odds.sum(axis=0)
    rows = tile.single_precision if dtype is np.float32 else tile
    return [rows.gram(a * b * tile.weights, columns) for a, b in combinations(chances, 2)]


def _errors(coding: Matrix, slopes: Slopes, tile: Tile) -> Array:
    logits = _logits(coding, slopes, tile)
    logits -= logits.max(axis=1, keepdims=True)
    of_observed = logits[:, tile.y.astype(np.intp), np.arange(len(tile.y))]
    # The first of the classes that tie is the one predicted.
    is_earlier = np.arange(len(coding))[:, None] < tile.y
    is_wrong = (of_observed < -TIE) | ((logits >= -TIE) & is_earlier).any(axis=1)
    log_loss = np.log(np.exp(logits, out=logits).sum(axis=1)) - of_observed
    return np.array([2 * log_loss @ tile.weights, is_wrong @ tile.weights])


def _class_weights(classes: int, tile: Tile) -> Array:
    return np.bincount(tile.y.astype(np.intp), tile.weights, classes)
