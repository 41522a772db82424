"""The damping of Newton's method: a step is halved until it does not raise the objective."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from regx.engine.arrays import Vector

Evaluation = TypeVar("Evaluation")

MOST_HALVINGS = 60


def damp(
    evaluate: Callable[[Vector], tuple[Vector, Evaluation]], limits: Vector
) -> tuple[Vector, Evaluation]:
    """Return for each step the largest share (1, 1/2, 1/4...) whose objective is within its limit.

    `evaluate(shares)` gives the objective at that share of each step, and a by-product, which is
    returned for the final shares. A step that never comes within its limit, or whose objective is
    NaN, gets a share of 0.
    """
    shares = np.ones(len(limits))
    for _ in range(MOST_HALVINGS):
        objectives, evaluation = evaluate(shares)
        too_high = ~(objectives <= limits)
        if not too_high.any():
            return shares, evaluation
        shares[too_high] /= 2
    shares[too_high] = 0.0
    return shares, evaluate(shares)[1]
