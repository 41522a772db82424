"""The least-squares loss, on each of the three forms that its cross-products can have."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from regx.caching import cached_property
from regx.engine import plan
from regx.engine.arrays import Array, Index, Mask, Matrix, Vector
from regx.engine.losses.loss import Scale
from regx.engine.rows.scatter import Scatter

# Gives an x and a y that have a quadratic's cross-products, at the cost of a pass over the table.
Factorise = Callable[[], tuple[Matrix, Vector]]


@dataclass(frozen=True, kw_only=True)
class Quadratic(ABC):
    """|y - Xu|^2 / 2, where X and y are centred, and divided by the root of the rows' weight.

    X's columns have length 1, so u is in deviations and X'X holds correlations.
    """

    layout: ClassVar[plan.Route]

    xty: Vector
    y_norm: float
    # False for a constant column, which is all zeros here.
    live: Mask
    # |mean| / deviation: how much the rounding of the data themselves weighs in each column.
    offset_ratio: Vector
    # As in `Loss`. The solvers have no use for the weight.
    weight: float = 1.0
    size: float = 1.0

    @property
    def width(self) -> int:
        return len(self.xty)

    @property
    def scale(self) -> Scale:
        return Scale(self.y_norm)

    @property
    def wide(self) -> bool:
        return False

    @cached_property
    def gram(self) -> Matrix:
        """X'X, however large."""
        return self._whole_gram()

    @cached_property
    def rows(self) -> tuple[Matrix, Vector]:
        """Any x and y with the same cross-products as X and y."""
        return self._factor()

    @abstractmethod
    def _whole_gram(self) -> Matrix: ...

    @abstractmethod
    def take(self, features: Index) -> "Quadratic":
        """Return the loss on some of the features, in the order given."""

    @abstractmethod
    def times(self, u: Matrix) -> Matrix:
        """Return X'Xu for each row u."""

    @abstractmethod
    def correlations(self, rows: Index | slice, columns: Index | slice) -> Matrix:
        """Return a block of X'X."""

    def rough_correlations(self, rows: slice, columns: slice) -> Array:
        """Return a new array with a block of X'X, in single precision if that is faster."""
        return self.gram[rows, columns].copy()

    def slope_gradients(self, u: Matrix) -> Matrix:
        """Return X'(y - Xu), the negative gradient, for each row u."""
        return self.xty - self.times(u)

    def negative_gradients(self, points: Matrix) -> Matrix:
        """Return `slope_gradients` and then the intercept's, which centring makes 0."""
        return np.column_stack([self.slope_gradients(points[:, :-1]), np.zeros(len(points))])

    def variances(self, columns: Index, u: Matrix) -> Vector:
        """Return the variance of X[:, columns] u for each row u."""
        return np.asarray(np.abs(np.einsum("ij,ij->i", u @ self.correlations(columns, columns), u)))

    def with_target(self, xty: Vector, y_norm: float, factorise: Factorise) -> "Quadratic":
        """Return the loss of another target on the same columns."""
        return replace(self, xty=xty, y_norm=y_norm)

    def shared_fields(self, columns: Index | slice = slice(None)) -> dict[str, Any]:
        """Return the fields that every layout has, on these columns."""
        return {
            "xty": self.xty[columns],
            "y_norm": self.y_norm,
            "live": self.live[columns],
            "offset_ratio": self.offset_ratio[columns],
            "weight": self.weight,
            "size": self.size,
        }

    def _factor(self) -> tuple[Matrix, Vector]:
        """Return `rows` from X'X = V diag(d) V', without the directions that are only rounding."""
        d, v = np.linalg.eigh(self.gram)
        roots = np.sqrt(np.where(d > 1e-12 * d.max(initial=0.0), d, 0.0))
        return (v * roots).T.copy(), self.xty @ v / np.where(roots > 0, roots, np.inf)


@dataclass(frozen=True)
class GramQuadratic(Quadratic):
    """Held as X'X."""

    layout = plan.Route.GRAM

    cross: Matrix
    # None if the rows may not be made dense. A factor of X'X then serves, with half the digits.
    factorise: Factorise | None = None

    def _whole_gram(self) -> Matrix:
        return self.cross

    def _factor(self) -> tuple[Matrix, Vector]:
        return super()._factor() if self.factorise is None else self.factorise()

    def take(self, features: Index) -> Quadratic:
        def factorise() -> tuple[Matrix, Vector]:
            x, y = self.rows
            return x.take(features, axis=1), y

        return GramQuadratic(
            self.cross[np.ix_(features, features)],
            None if self.factorise is None else factorise,
            **self.shared_fields(features),
        )

    def times(self, u: Matrix) -> Matrix:
        return u @ self.cross

    def correlations(self, rows: Index | slice, columns: Index | slice) -> Matrix:
        return self.cross[rows][:, columns]

    def with_target(self, xty: Vector, y_norm: float, factorise: Factorise) -> Quadratic:
        allowed = None if self.factorise is None else factorise
        return replace(self, xty=xty, y_norm=y_norm, factorise=allowed)


@dataclass(frozen=True)
class RowQuadratic(Quadratic):
    """Held as the rows, or as their QR factor."""

    layout = plan.Route.FACTOR

    x: Matrix
    y: Vector

    @property
    def wide(self) -> bool:
        return len(self.x) < self.width

    @cached_property
    def single_precision(self) -> Array:
        return self.x.astype(np.float32)

    def _whole_gram(self) -> Matrix:
        return self.x.T @ self.x

    def _factor(self) -> tuple[Matrix, Vector]:
        return self.x, self.y

    def take(self, features: Index) -> Quadratic:
        return RowQuadratic(self.x.take(features, axis=1), self.y, **self.shared_fields(features))

    def times(self, u: Matrix) -> Matrix:
        return u @ self.x.T @ self.x

    def slope_gradients(self, u: Matrix) -> Matrix:
        return (self.y - u @ self.x.T) @ self.x

    def correlations(self, rows: Index | slice, columns: Index | slice) -> Matrix:
        return self.x[:, rows].T @ self.x[:, columns]

    def rough_correlations(self, rows: slice, columns: slice) -> Array:
        if not self.wide:
            return super().rough_correlations(rows, columns)
        return np.asarray(self.single_precision[:, rows].T @ self.single_precision[:, columns])

    def with_target(self, xty: Vector, y_norm: float, factorise: Factorise) -> Quadratic:
        x, y = factorise()
        return replace(self, xty=xty, y_norm=y_norm, x=x, y=y)


@dataclass(frozen=True)
class ScatterQuadratic(Quadratic):
    """Held as a sparse scatter, where neither X'X nor dense rows would fit."""

    layout = plan.Route.SCATTER

    scatter: Scatter

    def _whole_gram(self) -> Matrix:
        return self.scatter.whole()

    def take(self, features: Index) -> Quadratic:
        if plan.squares_scatter(len(features)):
            return self.take_squared(features)
        return ScatterQuadratic(self.scatter.take(features), **self.shared_fields(features))

    def take_squared(self, features: Index) -> GramQuadratic:
        """Return the loss on some of the features, with their whole Gram matrix."""
        return GramQuadratic(self.scatter.take(features).whole(), **self.shared_fields(features))

    def times(self, u: Matrix) -> Matrix:
        return self.scatter.times(u)

    def correlations(self, rows: Index | slice, columns: Index | slice) -> Matrix:
        return self.scatter.block(rows, columns)

    def variances(self, columns: Index, u: Matrix) -> Vector:
        return self.scatter.take(columns).quadratic_forms(u)
