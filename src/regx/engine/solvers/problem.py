"""A loss and a regulariser on the same features: what every solver takes."""

from dataclasses import dataclass
from typing import Generic, TypeVar, cast

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.losses.loss import Loss
from regx.engine.solvers.certificate import violations
from regx.engine.solvers.regulariser import Regulariser
from regx.engine.solvers.weights import Weights

LossType = TypeVar("LossType", bound=Loss, covariant=True)


@dataclass(frozen=True)
class Problem(Generic[LossType]):
    """Minimise the loss plus the regulariser, at each of some `Weights`."""

    loss: LossType
    regulariser: Regulariser

    @property
    def width(self) -> int:
        return self.regulariser.width

    def take(self, features: Index) -> "Problem[LossType]":
        """Return the problem on some of the features, in the order given."""
        if len(features) == self.width and np.all(features[1:] > features[:-1]):
            return self
        return Problem(cast(LossType, self.loss.take(features)), self.regulariser.take(features))

    def at_infinite_weight(self) -> "Problem[LossType]":
        """Return what is left to fit where a path starts: a problem on the features `always_in`."""
        part = self.take(self.regulariser.always_in)
        return Problem(part.loss, part.regulariser.at_infinite_weight())

    def violations(self, points: Matrix, gradients: Matrix, weights: Weights) -> Vector:
        """Return how far each point is from optimal, given the loss's negative gradient there."""
        return violations(self.regulariser, self.loss.scale, points, gradients, weights)
