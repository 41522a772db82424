"""The loss that every solver minimises."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from regx.engine.arrays import Index, Mask, Matrix, Vector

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

    X's columns have length 1, so u is in deviations and X'X holds correlations. The data are either
    `cross`, which is X'X, or `x` and `y`, which are any matrices with the right cross-products.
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
    # Gives (x, y) where only `cross` is at hand, at the cost of a pass over the table.
    factorise: Callable[[], tuple[Matrix, Vector]]
    # Where not even `cross` is at hand: how many rows `factorise` would give.
    height: int | None = None

    @property
    def width(self) -> int:
        return len(self.xty)

    @property
    def wide(self) -> bool:
        height = self.height if self.x is None else len(self.x)
        return height is not None and height < self.width

    @_remembered
    def gram(self) -> Matrix:
        return self.rows[0].T @ self.rows[0] if self.cross is None else self.cross

    @property
    def rows(self) -> tuple[Matrix, Vector]:
        return self._factors if self.x is None or self.y is None else (self.x, self.y)

    @_remembered
    def _factors(self) -> tuple[Matrix, Vector]:
        return self.factorise()

    @_remembered
    def single_precision(self) -> NDArray[np.float32]:
        return self.rows[0].astype(np.float32)

    def take(self, columns: Index) -> "Quadratic":
        """The loss on some of the columns, in the order given."""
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
            lambda: (self.rows[0].take(columns, axis=1), self.rows[1]),
            self.height,
        )

    def gradient(self, u: Matrix) -> Matrix:
        """X'(y - Xu), the direction in which the loss falls, for each row of u."""
        if self.cross is not None:
            return self.xty - u @ self.cross
        x, y = self.rows
        return (y - u @ x.T) @ x

    def correlations(self, rows: Index | slice, columns: Index | slice) -> Matrix:
        if self.cross is not None:
            return self.cross[rows][:, columns]
        x, _ = self.rows
        return x[:, rows].T @ x[:, columns]
