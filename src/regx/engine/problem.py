"""The one problem that every solver takes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.lazy import lazy


@dataclass(frozen=True)
class Problem:
    """Minimise |y - Xu|^2 / 2 + sum_j (l1 f1_j |u_j| + l2 f2_j u_j^2 / 2), low <= u <= high.

    X and y are centred and divided by the root of the weight, and X's columns have unit length
    (or are zero, and not `live`), whatever scale the penalty sees: that scale, over the column's
    deviation, is `stretch`. The data are either `cross`, X'X, or `x` and `y`, any matrices with
    the right cross-products.
    """

    xty: Vector
    y_norm: float
    live: Mask
    stretch: Vector
    factor: Vector
    low: Vector
    high: Vector
    # |mean| / deviation: how much the rounding of the data themselves weighs in each column.
    grain: Vector
    # A path can stop once it holds too many of these; -1 is not counted.
    groups: Index
    cross: Matrix | None = None
    x: Matrix | None = None
    y: Vector | None = None
    # Gives (x, y) where only `cross` is at hand.
    factorise: Callable[[], tuple[Matrix, Vector]] | None = None

    @property
    def width(self) -> int:
        return len(self.xty)

    @property
    def wide(self) -> bool:
        return self.x is not None and len(self.x) < self.width

    @lazy
    def f1(self) -> Vector:
        return self.factor * self.stretch

    @lazy
    def f2(self) -> Vector:
        return self.f1 * self.stretch

    @lazy
    def per_f1(self) -> Vector:
        """1 / f1, or zero for a column that is unpenalised or not live."""
        counted = self.live & (self.f1 > 0)
        return counted / (self.f1 + ~counted)

    @lazy
    def lightest(self) -> float:
        """The smallest L1 factor in use, against which unpenalised columns are judged."""
        most = float(self.per_f1.max(initial=0.0))
        return 1 / most if most else 0.0

    @lazy
    def heaviest(self) -> float:
        return float(self.f1.max(initial=0.0)) or 1.0

    @lazy
    def bounded(self) -> bool:
        return bool((self.live & ((self.low > -np.inf) | (self.high < np.inf))).any())

    @lazy
    def resting(self) -> Vector:
        """The coefficients as near to zero as their bounds allow."""
        return np.clip(0.0, self.low, self.high) if self.bounded else np.zeros(self.width)

    @lazy
    def free(self) -> Mask:
        """The columns with neither a penalty nor a bound."""
        return np.asarray((self.factor == 0) & (self.low == -np.inf) & (self.high == np.inf))

    @lazy
    def held(self) -> Index:
        """The columns that no penalty removes."""
        return np.flatnonzero(self.live & ((self.factor == 0) | (self.resting != 0)))

    @lazy
    def outwards(self) -> tuple[Vector, Vector]:
        """`per_f1` for the coefficients that may rise from rest, and for those that may fall."""
        if not self.bounded:
            return self.per_f1, self.per_f1
        rise, fall = self.high > np.maximum(self.resting, 0), self.low < np.minimum(self.resting, 0)
        return self.per_f1 * rise, self.per_f1 * fall

    def pull(self, gradient: Vector) -> Vector:
        """The L1 weight that would just hold each coefficient at rest against the gradient."""
        return np.maximum(gradient * self.outwards[0], -gradient * self.outwards[1])

    @lazy
    def first_pull(self) -> Vector:
        return self.pull(self.xty)

    @lazy
    def single(self) -> NDArray[np.float32]:
        return self.rows[0].astype(np.float32)

    @lazy
    def gram(self) -> Matrix:
        if self.cross is not None:
            return self.cross
        x, _ = self.rows
        return x.T @ x

    @lazy
    def rows(self) -> tuple[Matrix, Vector]:
        if self.x is not None and self.y is not None:
            return self.x, self.y
        assert self.factorise is not None
        return self.factorise()

    def take(self, columns: Index) -> "Problem":
        """The problem on some of the columns, in the order given."""
        if len(columns) == self.width and np.all(columns[1:] > columns[:-1]):
            return self
        part = Problem(
            xty=self.xty[columns],
            y_norm=self.y_norm,
            y=self.y,
            live=self.live[columns],
            stretch=self.stretch[columns],
            factor=self.factor[columns],
            low=self.low[columns],
            high=self.high[columns],
            grain=self.grain[columns],
            groups=self.groups[columns],
            cross=None if self.cross is None else self.cross[np.ix_(columns, columns)],
            x=None if self.x is None else self.x.take(columns, axis=1),
            factorise=lambda: (self.rows[0].take(columns, axis=1), self.rows[1]),
        )
        # A part is judged as the whole is.
        vars(part)["lightest"] = self.lightest
        return part

    def groups_in(self, u: Vector) -> int:
        return len(set(self.groups[u != 0].tolist()) - {-1})

    def gradient(self, u: Matrix) -> Matrix:
        """X'(y - Xu), for each row of u."""
        if self.cross is not None:
            return self.xty - u @ self.cross
        x, y = self.rows
        return (y - u @ x.T) @ x


class Solution(NamedTuple):
    """A row of `u` for each penalty, on the columns in `support`; all others are zero."""

    support: Index
    u: Matrix
    kkt: Vector

    def on(self, columns: Index) -> Matrix:
        """The coefficients on a sorted superset of the support."""
        if len(columns) == len(self.support):
            return self.u
        u = np.zeros((len(self.u), len(columns)))
        u[:, np.searchsorted(columns, self.support)] = self.u
        return u

    def pick(self, points: Index | slice) -> "Solution":
        return Solution(self.support, self.u[points], self.kkt[points])

    def trimmed(self) -> "Solution":
        (used,) = np.nonzero(self.u.any(axis=0))
        return Solution(self.support[used], self.u.take(used, axis=1), self.kkt)


def chain(solutions: list[Solution]) -> Solution:
    """Consecutive stretches of a path, as one."""
    if len(solutions) == 1:
        return solutions[0]
    # On a few hundred columns this takes half as long as np.unique.
    (support,) = np.bincount(np.concatenate([part.support for part in solutions])).nonzero()
    kkt = np.concatenate([part.kkt for part in solutions])
    u, start = np.zeros((len(kkt), len(support))), 0
    for part in solutions:
        u[start : start + len(part.u), support.searchsorted(part.support)] = part.u
        start += len(part.u)
    return Solution(support, u, kkt)
