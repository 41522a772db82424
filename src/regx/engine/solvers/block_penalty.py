"""Any penalty, on whole points: each feature's entries in turn, and then the intercept's.

A feature has one entry or, in a multinomial model, one for each contrast of the classes.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.solvers.blocks import Blocks
from regx.engine.solvers.certificate import ROUNDING, TOLERANCE, violations_of


@dataclass(frozen=True)
class BlockPenalty:
    """The L1 weight is on the length of each block, over its features and all the classes."""

    # On the features.
    blocks: Blocks
    contrasts: int = 1
    # The rounding of the loss's gradient, as a share of its scale.
    rounding: float = ROUNDING

    @property
    def is_lasso(self) -> bool:
        """Whether each entry is a block by itself."""
        return self.blocks.single and self.contrasts == 1

    @cached_property
    def on_points(self) -> Blocks:
        """The same on a point's entries, with the intercept as one more block."""
        own, size = self.blocks, self.contrasts
        features = np.append(own.columns, own.problem.width)
        return Blocks(
            own.problem,
            self.entries(features),
            size * np.append(own.starts, len(features)),
            np.repeat(np.append(own.multiplier, 1.0), size),
            np.append(own.penalised, False),
        )

    @cached_property
    def l2_factor(self) -> Vector:
        return np.repeat(np.append(self.blocks.problem.l2_factor, 0.0), self.contrasts)

    @cached_property
    def bounds(self) -> tuple[Vector, Vector]:
        problem = self.blocks.problem
        low, high = np.append(problem.low, -np.inf), np.append(problem.high, np.inf)
        return low.repeat(self.contrasts), high.repeat(self.contrasts)

    def entry_l1(self, gradients: Matrix) -> Matrix:
        """The L1 weight below which each block would enter; 0 for one that has no penalty."""
        if self.is_lasso:
            return self.blocks.problem.entry_l1(gradients[:, :-1]).take(self.blocks.columns, 1)
        if self.blocks.single:
            own, problem = (
                gradients.reshape(len(gradients), -1, self.contrasts),
                self.blocks.problem,
            )
            lengths = np.sqrt(sum(own[:, :-1, k] ** 2 for k in range(self.contrasts)))
            return problem.entry_l1(lengths).take(self.blocks.columns, 1)
        return np.asarray((self.on_points.entry_l1(gradients) * self.on_points.penalised)[:, :-1])

    def in_use(self, points: Matrix) -> Mask:
        """The blocks that have no penalty, or that any of the points holds."""
        (sizes,) = self.on_points.sizes_of(np.asarray(points.any(axis=0), np.float64)[None])
        return np.asarray((~self.on_points.penalised | (sizes > 0))[:-1])

    def entries(self, features: Index) -> Index:
        return (features[:, None] * self.contrasts + np.arange(self.contrasts)).ravel()

    def take(self, chosen: Index) -> tuple["BlockPenalty", Index]:
        """On some blocks alone, with their features, which are numbered anew."""
        own = self.blocks.take(np.isin(np.arange(len(self.blocks.sizes)), chosen))
        features = np.sort(own.columns)
        problem, columns = own.problem.take(features), np.searchsorted(features, own.columns)
        return replace(self, blocks=replace(own, problem=problem, columns=columns)), features

    def values(self, points: Matrix, l1: Vector, l2: Vector) -> Vector:
        lengths = self.on_points.sizes_of(points) @ self.on_points.penalised
        return np.asarray(l1 * lengths + l2 * (points**2 @ self.l2_factor) / 2)

    def violations(self, points: Matrix, gradients: Matrix, l1: Vector, l2: Vector) -> Vector:
        """Over the L1 weight or, with none, over the largest pull of the L2 term."""
        problem = self.blocks.problem
        rounding = self.rounding * (problem.loss.y_norm + problem.curvature)
        if self.is_lasso:
            parts = gradients[:, :-1], gradients[:, -1], points[:, :-1]
            return violations_of(problem, *parts, l1, l2, rounding)
        pull = l2[:, None] * self.l2_factor * points
        slack = rounding + 0.5 * TOLERANCE * np.abs(pull).max(axis=1) * (l1 == 0)
        return self.on_points.violations(points, gradients - pull, l1, slack)
