"""The loss that every solver minimises."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from regx.engine import plan
from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.rows.scatter import GRAM_WIDTH, Scatter

Value = TypeVar("Value")


class _remembered(Generic[Value]):
    """`cached_property` without Python 3.11's lock, which all instances share.

    A fit in lockstep would hold it while it waits for a pass, and so stop the others for ever.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, _: type) -> Value:
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value


@dataclass(frozen=True)
class Quadratic:
    """|y - Xu|^2 / 2, where X and y are centred, and divided by the root of the rows' weight.

    X's columns have length 1, so u is in deviations and X'X holds correlations. The data are
    `cross`, which is X'X; or `x` and `y`, which are any matrices with the right cross-products; or,
    where neither could be held, a sparse `scatter`.
    """

    xty: Vector
    y_norm: float
    # The rows' total weight, and their number where a weight above one counts as repeated rows.
    weight: float
    size: float
    # False for a constant column, which is all zeros here.
    live: Mask
    # |mean| / deviation: how much the rounding of the data themselves weighs in each column.
    offset_ratio: Vector
    cross: Matrix | None
    x: Matrix | None
    y: Vector | None
    # Gives (x, y) where only `cross` is at hand, at the cost of a pass over the table. Sparse rows
    # are never made dense, so they have None, and a factor of the Gram matrix serves.
    factorise: Callable[[], tuple[Matrix, Vector]] | None
    # Where not even `cross` is at hand: how many rows `factorise` would give.
    height: int | None = None
    scatter: Scatter | None = None

    @property
    def width(self) -> int:
        return len(self.xty)

    @property
    def layout(self) -> plan.Route:
        sparse = self.scatter is not None
        return plan.quadratic_layout(is_sparse=sparse, is_squared=self.cross is not None)

    def rough_correlations(self, rows: slice, columns: slice) -> NDArray[Any]:
        if self.wide:
            return self.single_precision[:, rows].T @ self.single_precision[:, columns]
        return self.gram[rows, columns].copy()

    @property
    def wide(self) -> bool:
        height = self.height if self.x is None else len(self.x)
        return height is not None and height < self.width

    @property
    def is_huge(self) -> bool:
        """Whether it is sparse, with more rows too than a Gram matrix has columns."""
        return self.scatter is not None and self.size > GRAM_WIDTH

    def whole(self) -> "Quadratic":
        """With its Gram matrix, however large."""
        return self if self.scatter is None else replace(self, cross=self.gram, scatter=None)

    @_remembered
    def gram(self) -> Matrix:
        if self.scatter is not None:
            return self.scatter.whole()
        return self.rows[0].T @ self.rows[0] if self.cross is None else self.cross

    @property
    def rows(self) -> tuple[Matrix, Vector]:
        return self._factors if self.x is None or self.y is None else (self.x, self.y)

    @_remembered
    def _factors(self) -> tuple[Matrix, Vector]:
        return _factor(self.gram, self.xty) if self.factorise is None else self.factorise()

    @_remembered
    def single_precision(self) -> NDArray[np.float32]:
        return self.rows[0].astype(np.float32)

    def take(self, columns: Index) -> "Quadratic":
        """The loss on some of the columns, in the order given."""
        if self.scatter is not None:
            return self._of_scatter(columns, self.scatter.take(columns))
        return Quadratic(
            self.xty[columns],
            self.y_norm,
            self.weight,
            self.size,
            self.live[columns],
            self.offset_ratio[columns],
            None if self.cross is None else self.cross[np.ix_(columns, columns)],
            None if self.x is None else self.x.take(columns, axis=1),
            self.y,
            self.factorise and (lambda: (self.rows[0].take(columns, axis=1), self.rows[1])),
            self.height,
        )

    def _of_scatter(self, columns: Index, scatter: Scatter) -> "Quadratic":
        """A few of its columns have a whole Gram matrix."""
        xty, live, ratio = self.xty[columns], self.live[columns], self.offset_ratio[columns]
        part = replace(self, xty=xty, live=live, offset_ratio=ratio, scatter=scatter)
        return part.whole() if plan.squares_scatter(len(columns)) else part

    def gradient(self, u: Matrix) -> Matrix:
        """X'(y - Xu), the direction in which the loss falls, for each row of u."""
        if self.cross is not None:
            return self.xty - u @ self.cross
        if self.scatter is not None:
            return np.asarray(self.xty - self.scatter.times(u))
        x, y = self.rows
        return (y - u @ x.T) @ x

    def variances(self, columns: Index, u: Matrix) -> Vector:
        """Of each row of u's part of the fit, on these columns."""
        if self.scatter is not None:
            return self.scatter.take(columns).quadratic_forms(u)
        return np.asarray(np.abs(np.einsum("ij,ij->i", u @ self.correlations(columns, columns), u)))

    def correlations(self, rows: Index | slice, columns: Index | slice) -> Matrix:
        if self.cross is not None:
            return self.cross[rows][:, columns]
        if self.scatter is not None:
            return self.scatter.block(rows, columns)
        x, _ = self.rows
        return x[:, rows].T @ x[:, columns]


def _factor(cross: Matrix, xty: Vector) -> tuple[Matrix, Vector]:
    """An x and a y with these cross-products, less the directions that are only rounding."""
    values, vectors = np.linalg.eigh(cross)
    roots = np.sqrt(np.where(values > 1e-12 * values.max(initial=0.0), values, 0.0))
    return (vectors * roots).T.copy(), xty @ vectors / np.where(roots > 0, roots, np.inf)
