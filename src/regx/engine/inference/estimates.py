"""Estimates with their errors, and the intervals and tests that follow from them."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from regx.caching import cached_property
from regx.engine.arrays import Index, Mask, Vector

# An effect that rests on fewer rows, groups or stretches of time than this gets no number.
FEWEST_UNITS = 3.0


@dataclass(frozen=True)
class Estimates:
    """Some contrasts' estimates, standard errors and degrees of freedom, with an entry for each."""

    value: Vector
    error: Vector
    freedom: Vector
    # Whether its likelihood keeps rising for ever, as for a level that has one class alone.
    unbounded: Mask
    # For each contrast that collinearity makes inestimable: the terms that are collinear.
    tangled: dict[int, Index] = field(default_factory=dict)
    # The optimality violation of the fit behind them.
    kkt: float = 0.0
    # The terms that completely separate two classes, if any do. No effect is then finite.
    parting: tuple[int, ...] = ()
    # The number of estimates from which each was picked for its size. Intervals and p-values allow
    # for that by Bonferroni's rule.
    picked_from: Vector | float = 1.0

    @property
    def known(self) -> Mask:
        """Which contrasts can be reported: finite, estimable, and based on enough rows."""
        known = (self.freedom >= FEWEST_UNITS) & ~self.unbounded
        known[list(self.tangled)] = False
        return known

    def mixed(self, others: "Estimates", chosen: list[int]) -> "Estimates":
        """Return the `chosen` of these estimates and then the `others`, which must be `known`."""
        return replace(
            self,
            value=np.append(self.value, others.value)[chosen],
            error=np.append(self.error, others.error)[chosen],
            freedom=np.append(self.freedom, others.freedom)[chosen],
            unbounded=np.append(self.unbounded, others.unbounded)[chosen],
            tangled={k: self.tangled[old] for k, old in enumerate(chosen) if old in self.tangled},
            kkt=max(self.kkt, others.kkt),
        )

    def interval(self, level: float) -> tuple[Vector, Vector, Vector]:
        """Return the estimates and their intervals' low and high ends; NaN if not `known`."""
        value = np.where(self.known, self.value, np.nan)
        margin = -special.stdtrit(self.freedom, (1 - level) / 2 / self.picked_from) * self.error
        return value, value - margin, value + margin

    @cached_property
    def p_values(self) -> Vector:
        """The two-sided p-values of Student's t; NaN for a contrast that is not `known`."""
        t = np.abs(self.value) / np.maximum(self.error, 1e-300 + 1e-30 * np.abs(self.value))
        p_values = np.minimum(2 * special.stdtr(self.freedom, -t) * self.picked_from, 1.0)
        return np.where(self.known, p_values, np.nan)


def adjusted(p_values: Vector, untested: int = 0) -> Vector:
    """Return Benjamini and Hochberg's adjusted p-values, passing over any NaN.

    Of all those below q, at most that share are expected to be false findings. Any `untested`
    effects count as having a p-value of 1.
    """
    tested = np.flatnonzero(~np.isnan(p_values))
    falling = tested[np.argsort(-p_values[tested], kind="stable")]
    ranks = np.arange(len(tested), 0, -1)
    scaled = p_values[falling] * (len(tested) + untested) / ranks
    q_values = np.full(len(p_values), np.nan)
    q_values[falling] = np.minimum.accumulate(np.minimum(scaled, 1.0))
    return q_values


def joint_p_value(p_values: Vector) -> float:
    """Return the p-value of Simes's test that all of some effects are zero.

    Wald's would need their whole covariance, which a sandwich misjudges where levels are small.
    """
    return float(np.fmin.reduce(adjusted(p_values), initial=np.nan))
