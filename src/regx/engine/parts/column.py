"""What a column offers the terms of an additive model, from a fit's training rows."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regx.caching import cached_property
from regx.engine.arrays import Array, Matrix, Vector
from regx.engine.parts.part import Part
from regx.engine.parts.rows import HeldRows
from regx.engine.parts.rules import TermRules
from regx.engine.terms.axis import Axis, Measure

# The gain in log evidence that time's line must bring, and each band of a season.
TIME_BAR = 1.0


class Components(NamedTuple):
    """Shapes on an axis, by falling prior variance. The first has a variance of 1 on the rows."""

    axis: Axis
    # Components by places.
    shapes: Matrix
    variances: Vector


def principal_components(axis: Axis, prior: Matrix, shares: Vector, fixed: Matrix) -> Components:
    """Return the components of a prior covariance, less its projection on the `fixed` shapes.

    Places count by their `shares` of the rows, so the shapes that move most rows come first. They
    are zero at places that have no prior variance.
    """
    weighted = fixed * shares
    residual = np.eye(axis.size) - fixed.T @ np.linalg.pinv(weighted @ fixed.T) @ weighted
    roots = np.sqrt(shares + 0.1 / axis.size)
    is_seen = prior.diagonal() > 0
    transform = residual * (roots * is_seen)[:, None]
    variances, vectors = np.linalg.eigh(transform @ prior @ transform.T)
    kept = np.flatnonzero(variances > 1e-9 * max(variances[-1], 1e-3))[::-1]
    variances = variances[kept] / variances[-1]
    shapes = vectors[:, kept].T * (is_seen / roots) * np.sqrt(variances)[:, None]
    return Components(axis, shapes, variances)


class Column(ABC):
    """What the terms may do with one number, category, text, ratio or difference."""

    # The axis of its main effect.
    main: Axis

    def __init__(self, measure: Measure, rows: HeldRows, rules: TermRules) -> None:
        self.measure = measure
        self._rows = rows
        self.direction = rules.monotone.get(measure.column, 0)
        self._bounds = rules.bounds.get(measure.column)
        self._is_kept = rules.is_kept(measure.column)
        self._components: dict[tuple[Axis, bool], Components] = {}
        self._on_rows: dict[tuple[int, int], Array] = {}

    @cached_property
    def shares(self) -> Vector:
        """The share of the rows at each place of the main axis."""
        return self._rows.shares([self.main])

    @property
    def varies(self) -> bool:
        return int(np.count_nonzero(self.shares)) > 1

    @property
    def can_interact(self) -> bool:
        """Whether the search may try it in an interaction."""
        return self._bounds is None and self.varies

    @abstractmethod
    def axis(self, resolution: int) -> Axis:
        """Return its axis in an interaction, with up to this many knots."""

    @abstractmethod
    def prior(self, axis: Axis, *, rough: bool) -> Matrix:
        """Return the prior covariance of the values at an axis's places."""

    @abstractmethod
    def first_parts(self) -> list[Part]:
        """Return the parts of its main effect that every model starts with."""

    def further_parts(self) -> list[Part]:
        """Return the other parts that its main effect may have, the smoothest first."""
        return []

    def shocks(self) -> list[Part]:
        """Return the parts that stand for what the rows of one moment share."""
        return []

    def words(self) -> list[Part]:
        """Return the part that has a weight for each of a text's n-grams."""
        return []

    def for_each_level(self, levels: Axis) -> list[Part]:
        """Return the parts that give each of a category's levels a curve of its own in this."""
        return []

    def components(self, resolution: int, *, rough: bool = False) -> Components:
        """Return its shapes in an interaction, each of which averages zero over the rows."""
        axis = self.axis(resolution)
        if (axis, rough) not in self._components:
            self._components[axis, rough] = principal_components(
                axis,
                self.prior(axis, rough=rough),
                self._rows.shares([axis]),
                np.ones((1, axis.size)),
            )
        return self._components[axis, rough]

    def on_rows(self, resolution: int, count: int) -> Array:
        """Return its first `count` shapes at each row, in single precision, or zeros for any."""
        if (resolution, count) not in self._on_rows:
            axis, shapes, _ = self.components(resolution)
            values = np.zeros((count, len(self._rows.weights)), np.float32)
            values[: len(shapes)] = self._rows.grid([axis]).read(shapes[:count])
            self._on_rows[resolution, count] = values
        return self._on_rows[resolution, count]

    def forget_rows(self) -> None:
        self._on_rows.clear()

    def _as_asked(self, part: Part, unit: float = 1.0) -> Part:
        """Return a line or levels with the user's bounds, for weights of `unit` times the slope."""
        low, high = self._bounds or (-np.inf, np.inf)
        low = max(low * unit, part.low)
        high = min(high * unit, part.high)
        return replace(part, low=low, high=high, penalised=not self._is_kept)
