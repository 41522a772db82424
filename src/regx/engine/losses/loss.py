"""What every solver may ask of a loss.

A point holds each standardised feature's entries in turn, and then the intercept's. There is one
entry for each, or one for each contrast of a multinomial model's classes. Methods take a row for
each of several points, which share the work.

In the losses and the solvers, a variable called `gradient` is the loss's negative gradient: it
points downhill, as X'(y - Xu) does.
"""

from typing import NamedTuple, Protocol

from regx.engine.arrays import Array, Index, Matrix

# The rounding of a gradient that is summed over rows, as a share of its scale, in each precision.
ROUNDING = 1e-12
SINGLE_ROUNDING = 1e-7


class Scale(NamedTuple):
    """The size of a loss near the fit with no features, which sets grids and tolerances."""

    # Of the target or, in a likelihood, of the working target. No gradient there is larger.
    deviation: float
    # The mean second derivative, which sets the size of an L2 weight.
    curvature: float = 1.0
    # How far a gradient may be off, beyond the rounding of a product with the Gram matrix.
    slack: float = 0.0
    # How far a linear predictor must move to change the curvature much.
    unit: float = 1.0

    def with_rounding(self, rounding: float = ROUNDING) -> "Scale":
        """Return the scale with the slack of gradients that are summed over the rows."""
        return self._replace(slack=rounding * (self.deviation + self.curvature * self.unit))


class Loss(Protocol):
    """A smooth, convex loss on standardised features: half the rows' weighted mean deviance."""

    @property
    def scale(self) -> Scale: ...

    @property
    def weight(self) -> float:
        """The rows' total weight."""

    @property
    def size(self) -> float:
        """The number of rows, where a weight above one counts as repeated rows."""

    @property
    def wide(self) -> bool:
        """Whether it has fewer rows than features."""

    def take(self, features: Index) -> "Loss":
        """Return the loss on some of the features, in the order given."""

    def negative_gradients(self, points: Matrix) -> Matrix: ...


def by_contrast(points: Array, contrasts: int) -> Array:
    """Return a row for each contrast of each point, with one entry for each feature."""
    by_feature = points.reshape(len(points), -1, contrasts)
    return by_feature.transpose(0, 2, 1).reshape(-1, by_feature.shape[1])


def as_points(rows: Array, contrasts: int) -> Array:
    """Undo `by_contrast`."""
    by_point = rows.reshape(-1, contrasts, rows.shape[1])
    return by_point.transpose(0, 2, 1).reshape(len(by_point), -1)
