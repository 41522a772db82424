"""The scale on which the target is fitted, and the way back to its own units."""

from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Mask, Vector


@dataclass(frozen=True)
class Transform:
    """The target as it is."""

    name = "none"
    # Whether effects multiply the target: they read as percentages, and errors on the fitted scale
    # are not in the target's units.
    multiplies = False
    # Why a value cannot be transformed.
    fault = ""

    def allows(self, y: Vector) -> Mask:
        return np.ones(len(y), dtype=bool)

    def forward(self, y: Vector) -> Vector:
        return y

    def backward(self, fitted: Vector) -> Vector:
        """Convert values on the fitted scale back to the target's own units."""
        return fitted

    def describe(self, target: str) -> str:
        """The name of what is fitted."""
        return target


class Logarithm(Transform):
    name = "log"
    multiplies = True
    fault = "is not above zero"

    def allows(self, y: Vector) -> Mask:
        return y > 0

    def forward(self, y: Vector) -> Vector:
        return np.log(y)

    def backward(self, fitted: Vector) -> Vector:
        return np.exp(fitted)

    def describe(self, target: str) -> str:
        return f"log({target})"


TRANSFORMS = {transform.name: transform for transform in (Transform(), Logarithm())}
