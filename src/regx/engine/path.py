"""What a fit returns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.penalties.penalty import Penalty
from regx.engine.terms.preparation import Preparation


@dataclass(frozen=True)
class CoefficientPath:
    """A row of `slopes` for each alpha, on the features in `support`; all others are zero.

    Slopes are in the columns' own units.
    """

    penalty: Penalty
    alphas: Vector
    preparation: Preparation
    support: Index
    slopes: Matrix
    # The fitted value where every feature is at its training mean.
    at_mean: Vector
    # Each point's violation of the optimality conditions.
    kkt: Vector
    # False if an unpenalised point is one of many solutions.
    unique: bool
    # With a linear predictor for each class: the path of each. `slopes` then holds the length of a
    # feature's slopes over the classes, which says whether it is in, and how far.
    by_class: tuple["CoefficientPath", ...] = ()
    # See `Objective.training_rows`.
    training_rows: Any = None

    @property
    def outputs(self) -> tuple["CoefficientPath", ...]:
        """The path of each linear predictor."""
        return self.by_class or (self,)

    @property
    def coefficients(self) -> Matrix:
        """Alphas by all the features."""
        dense = np.zeros((len(self.alphas), len(self.preparation.ids)))
        # Adding zero turns -0.0 into 0.0.
        dense[:, self.support] = self.slopes + 0.0
        return dense

    @property
    def points(self) -> Matrix:
        """Alphas by the standardised coefficients of the support, and then `at_mean`."""
        u = self.slopes * self.preparation.deviation[self.support]
        return np.column_stack([u, self.at_mean])

    @property
    def standardized(self) -> Matrix:
        return self.coefficients * self.preparation.deviation

    @property
    def intercepts(self) -> Vector:
        return np.asarray(self.at_mean - self.slopes @ self.preparation.mean[self.support])

    @property
    def nonzero(self) -> Index:
        """The number of nonzero features at each alpha; for an additive model, of terms."""
        starts = np.flatnonzero(np.diff(self.preparation.counted[self.support], prepend=-1))
        return np.asarray(np.logical_or.reduceat(self.slopes != 0, starts, axis=1).sum(axis=1))

    @property
    def max_kkt(self) -> float:
        return float(self.kkt.max(initial=0.0))

    def at(self, point: int) -> "CoefficientPath":
        """Return the path of one point."""
        only = [point]
        return replace(
            self,
            alphas=self.alphas[only],
            slopes=self.slopes[only],
            at_mean=self.at_mean[only],
            kkt=self.kkt[only],
            by_class=tuple(path.at(point) for path in self.by_class),
        )
