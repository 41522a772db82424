"""A quadratic loss with a penalty and bounds on each column: what every solver takes."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.solvers.quadratic import Quadratic


@dataclass(frozen=True)
class Problem:
    """Minimise loss(u) + sum_j (l1 l1_factor_j |u_j| + l2 l2_factor_j u_j^2 / 2), low <= u <= high.

    The weights l1 and l2 are given to the solver, since a path has many.
    """

    loss: Quadratic
    standardised: bool
    # The penalty sees penalty_scale * u. It is 1 for a standardised number, and more for a level.
    penalty_scale: Vector
    # The user's multiplier of each column's penalty.
    factor: Vector
    low: Vector
    high: Vector
    # Each column's group, for a path that stops at some number of groups; -1 is not counted.
    groups: Index
    # Each column's block, for the group lasso.
    blocks: Index
    # The loss's mean second derivative at the null fit, which sets the scale of an L2 weight.
    curvature: float = 1.0
    # The problem that `take` cut this one from, so that both are certified on the same scale.
    whole: "Problem | None" = None
    # A cache for paths that several penalties share, as the relaxed lasso's gammas do.
    solved: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def width(self) -> int:
        return self.loss.width

    @cached_property
    def l1_factor(self) -> Vector:
        return self.factor * self.penalty_scale

    @cached_property
    def l2_factor(self) -> Vector:
        return self.l1_factor * self.penalty_scale

    @cached_property
    def inverse_l1_factor(self) -> Vector:
        """Zero for a column that is unpenalised or constant."""
        penalised = self.loss.live & (self.l1_factor > 0)
        return penalised / np.where(penalised, self.l1_factor, 1.0)

    @cached_property
    def smallest_l1_factor(self) -> float:
        """The smallest L1 factor above zero. Unpenalised columns are certified against it."""
        if self.whole is not None:
            return self.whole.smallest_l1_factor
        inverse = float(self.inverse_l1_factor.max(initial=0.0))
        return 1 / inverse if inverse else 0.0

    @cached_property
    def largest_l1_factor(self) -> float:
        return float(self.l1_factor.max(initial=0.0)) or 1.0

    @cached_property
    def bounded(self) -> bool:
        return bool((self.loss.live & ((self.low > -np.inf) | (self.high < np.inf))).any())

    @cached_property
    def nearest_zero(self) -> Vector:
        """The coefficients as near to zero as their bounds allow, where a path starts."""
        return np.clip(0.0, self.low, self.high) if self.bounded else np.zeros(self.width)

    @cached_property
    def free(self) -> Mask:
        """The columns with neither a penalty nor a bound."""
        return np.asarray((self.factor == 0) & (self.low == -np.inf) & (self.high == np.inf))

    @cached_property
    def free_relations(self) -> tuple[Index, Matrix]:
        """The live `free` columns, and an orthonormal basis of the sums of them that are zero."""
        free = np.flatnonzero(self.free & self.loss.live)
        values, vectors = np.linalg.eigh(self.loss.take(free).gram if len(free) else np.eye(0))
        return free, vectors[:, values < 1e-11]

    @cached_property
    def always_in(self) -> Index:
        """The columns that no penalty removes."""
        return np.flatnonzero(self.loss.live & ((self.factor == 0) | (self.nearest_zero != 0)))

    @cached_property
    def directed_inverses(self) -> tuple[Vector, Vector]:
        """`inverse_l1_factor` for rising and for falling coefficients; 0 where a bound forbids."""
        inverse, start = self.inverse_l1_factor, self.nearest_zero
        if not self.bounded:
            return inverse, inverse
        may_rise, may_fall = self.high > np.maximum(start, 0), self.low < np.minimum(start, 0)
        return inverse * may_rise, inverse * may_fall

    def entry_l1(self, gradient: Vector) -> Vector:
        """The L1 weight below which this gradient brings each column in."""
        rising, falling = self.directed_inverses
        return np.maximum(gradient * rising, -gradient * falling)

    @cached_property
    def first_entry_l1(self) -> Vector:
        """`entry_l1` where every coefficient is zero."""
        return self.entry_l1(self.loss.xty)

    def take(self, columns: Index, with_rows: bool = True) -> "Problem":
        """The problem on some of the columns, in the order given; or only its penalty."""
        if len(columns) == self.width and np.all(columns[1:] > columns[:-1]):
            return self
        return Problem(
            (self.loss if with_rows else replace(self.loss, scatter=None, cross=None)).take(
                columns
            ),
            self.standardised,
            self.penalty_scale[columns],
            self.factor[columns],
            self.low[columns],
            self.high[columns],
            self.groups[columns],
            self.blocks[columns],
            self.curvature,
            whole=self,
        )

    def at_infinite_penalty(self) -> "Problem":
        """On the columns `always_in`. Those that only their bounds keep in cannot move."""
        part, fixed = self.take(self.always_in), self.nearest_zero[self.always_in]
        low, high = (np.where(part.factor == 0, bound, fixed) for bound in (part.low, part.high))
        return replace(part, low=low, high=high)

    def groups_in(self, u: Vector) -> int:
        return len(set(self.groups[u != 0].tolist()) - {-1})
