"""Curves for estimating effects, in which the simplest bend is never shrunk.

A bend that is too slight to show would be shrunk to nothing, and can confound all the same.
"""

from dataclasses import replace

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.fitter import Design
from regx.engine.terms.basis import Basis
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.curve import LINE, Curve
from regx.engine.terms.pair import Pair
from regx.engine.terms.term import Feature, TrainingRows


class CurveWithSquare(Curve):
    """The square of its line is a further feature. It has the last position of the bends."""

    def is_smooth(self, position: int) -> bool:
        return 0 < position < self.width

    def learn(self, training: TrainingRows, means: Vector) -> list[Feature]:
        features = super().learn(training, means)
        if not any(self.is_smooth(feature.position) for feature in features):
            return features
        on_knots = np.arange(self.width) < len(self.knots)
        square = np.square(features[0].weights)
        square -= on_knots * (means @ square) / means[on_knots].sum()
        features.append(Feature(self.width, square, 1.0, LINE))
        return sorted(features, key=lambda feature: feature.position)


def with_squares(design: Design) -> Design:
    """The additive design, with a square in each of its curves."""
    variables, terms = design.basis.variables, design.basis.terms
    curves = [
        CurveWithSquare(variables, replace(axis, size=axis.size - axis.special))
        for axis in (term.axis for term in terms if isinstance(term, Curve))
    ]
    basis = Basis(variables, tables=[*curves, *(term for term in terms if isinstance(term, Pair))])
    return replace(design, basis=basis, constraints=Constraints.none(basis))
