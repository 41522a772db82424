"""Estimates with their errors, and the intervals and tests that follow from them."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from regx.engine.arrays import Index, Mask, Vector

# An effect that rests on fewer rows, groups or stretches of time than this gets no number.
FEWEST_UNITS = 3.0


@dataclass(frozen=True)
class Estimates:
    """The arrays have an entry for each contrast."""

    value: Vector
    error: Vector
    freedom: Vector
    # Whether its likelihood keeps rising for ever, as for a level that has one class alone.
    unbounded: Mask
    # For each that the rows cannot tell apart from others: the terms that it is tangled with.
    tangled: dict[int, Index] = field(default_factory=dict)
    # The optimality violation of the fit behind them.
    kkt: float = 0.0
    # The terms that set two classes wholly apart, if any do. No effect is then finite.
    parting: tuple[int, ...] = ()

    @property
    def known(self) -> Mask:
        known = (self.freedom >= FEWEST_UNITS) & ~self.unbounded
        known[list(self.tangled)] = False
        return known

    def updated(self, better: "Estimates", where: Mask) -> "Estimates":
        """These estimates, with some of them taken from others that are `known` there."""
        return replace(
            self,
            value=np.where(where, better.value, self.value),
            error=np.where(where, better.error, self.error),
            freedom=np.where(where, better.freedom, self.freedom),
            kkt=max(self.kkt, better.kkt),
        )

    def interval(self, level: float) -> tuple[Vector, Vector, Vector]:
        """The estimate, and the low and the high end; NaN where it is not `known`."""
        value = np.where(self.known, self.value, np.nan)
        margin = special.stdtrit(self.freedom, (1 + level) / 2) * self.error
        return value, value - margin, value + margin

    @property
    def p_values(self) -> Vector:
        t = np.abs(self.value) / np.maximum(self.error, 1e-300 + 1e-30 * np.abs(self.value))
        return np.where(self.known, 2 * special.stdtr(self.freedom, -t), np.nan)


def adjusted(p_values: Vector, untested: int = 0) -> Vector:
    """Benjamini and Hochberg's: of all below q, at most that share are expected false.

    Any `untested` effects count as having a p-value of 1.
    """
    tested = np.flatnonzero(~np.isnan(p_values))
    order = tested[np.argsort(-p_values[tested], kind="stable")]
    found = np.full(len(p_values), np.nan)
    found[order] = np.minimum.accumulate(
        np.minimum(p_values[order] * (len(order) + untested) / np.arange(len(order), 0, -1), 1.0)
    )
    return found


def joint_p_value(p_values: Vector) -> float:
    """Simes's test that all of some effects are zero.

    Wald's would need their whole covariance, which a sandwich misjudges where levels are small.
    """
    return float(np.fmin.reduce(adjusted(p_values), initial=np.nan))
