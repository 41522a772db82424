"""Effects and errors in the units that a person would use: amounts, percentages or odds."""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import expit

from regx.engine.arrays import Vector
from regx.phrases import percentage, rounded, with_unit

# Beyond this, the exponential of an effect would overflow.
LARGEST_LOG = 700.0


class Effect(NamedTuple):
    """An estimate with its interval, on the scale that is fitted."""

    estimate: float
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0

    @property
    def clarity(self) -> float:
        """Its size over its interval's width."""
        return abs(self.estimate) / max(self.high - self.low, 1e-300)

    def times(self, factor: float) -> "Effect":
        return Effect(factor * self.estimate, factor * self.low, factor * self.high)


@dataclass(frozen=True)
class TargetUnits:
    """For a target that effects add to."""

    # Whether the fitted scale is a logarithm.
    multiplies: ClassVar[bool] = False
    is_chance: ClassVar[bool] = False

    # What is predicted: `orders`, `claims per unit of years`, `the chance of churn = yes`.
    subject: str
    # The same, after "predicted": `share with churn = yes`.
    measure: str
    # The same, after "higher": `orders`, `odds of churn = yes`.
    outcome: str
    # The target's median or, where that would mislead, its average; over all the rows.
    typical: float
    unit: str = ""
    typical_is_median: bool = False
    # How it predicts where its average is above the actual one, and where it is below.
    misses: tuple[str, str] = ("too high", "too low")
    # Whether such a miss over all the rows shows that the predictions are biased.
    miss_is_bias: bool = True

    def amount(self, value: float) -> str:
        """A value of the target, as text."""
        return with_unit(value, self.unit)

    def difference(self, value: float) -> str:
        """A difference between two values of the target, without its sign."""
        return self._difference(value, 3)

    def signed(self, value: float) -> str:
        return _sign(value) + self.difference(value)

    def movement(self, effects: Vector, shares: Vector, fitted: Vector) -> float:
        """How far effects move rows on average, up or down, from these linear predictors."""
        return float(shares @ np.abs(effects))

    def movement_text(self, movement: float) -> str:
        return self.difference(movement)

    def brief(self, effect: float, digits: int = 3) -> str:
        """An effect for a table or an axis: `+2.07`, `-13%`, or a ratio after a times sign."""
        return _sign(effect) + self._size(effect, digits)

    def digits(self, effect: Effect) -> int:
        """How many digits to show: as many as its interval can tell apart, and at least two."""
        estimate, low, high = map(self._shown, effect)
        if not 0 < high - low < abs(estimate):
            return 2
        return min(1 + math.ceil(math.log10(2 * abs(estimate) / (high - low))), 6)

    def change(self, effect: Effect, level: float) -> str:
        """An effect for a sentence: `2.07 higher orders (95% interval 1.9 to 2.24)`."""
        size, low, high = (self._size(value, self.digits(effect)) for value in effect)
        if effect.low > 0:
            ends = f"{low} to {high}"
        elif effect.high < 0:
            ends = f"{high} to {low}"
        else:
            ends = f"{low} {_direction(effect.low)} to {high} {_direction(effect.high)}"
        direction = _direction(effect.estimate)
        return f"{size} {direction} {self.outcome} ({percentage(level)} interval {ends})"

    def example(self, effect: float) -> str:
        """What the effect comes to for a typical row, if `change` leaves that open."""
        return ""

    def _shown(self, effect: float) -> float:
        """The number that is shown for an effect."""
        return effect

    def _size(self, effect: float, digits: int) -> str:
        """That number as text, without its sign."""
        return self._difference(effect, digits)

    def _difference(self, value: float, digits: int) -> str:
        """A difference as text. One percentage differs from another by points."""
        text = with_unit(abs(value), self.unit, partial(rounded, digits=digits))
        return text.replace("%", " points")


class Percentages(TargetUnits):
    """For a log target or a log link."""

    multiplies = True

    def movement(self, effects: Vector, shares: Vector, fitted: Vector) -> float:
        return _ratio(super().movement(effects, shares, fitted)) - 1

    def movement_text(self, movement: float) -> str:
        return f"{rounded(100 * movement, 2)}%"

    def example(self, effect: float) -> str:
        size = self._difference(self.typical * (_ratio(effect) - 1), 2)
        way = "more" if effect > 0 else "less"
        return f"On a typical {self.amount(self.typical)}, that is {size} {way}."

    def _shown(self, effect: float) -> float:
        return 100 * (_ratio(effect) - 1)

    def _size(self, effect: float, digits: int) -> str:
        return f"{rounded(abs(self._shown(effect)), digits)}%"


class Ratios(Percentages):
    """For hazards."""

    def movement_text(self, movement: float) -> str:
        return self.brief(math.log1p(movement), 2)

    def brief(self, effect: float, digits: int = 3) -> str:
        return f"\N{MULTIPLICATION SIGN}{self._size(effect, digits)}"

    def change(self, effect: Effect, level: float) -> str:
        estimate, low, high = (self._size(value, self.digits(effect)) for value in effect)
        return f"{estimate} times the {self.outcome} ({percentage(level)} interval {low} to {high})"

    def example(self, effect: float) -> str:
        return ""

    def _shown(self, effect: float) -> float:
        return _ratio(effect)

    def _size(self, effect: float, digits: int) -> str:
        # A ratio near 1 must not read as 1.
        needed = 2 - math.floor(math.log10(abs(effect))) if 1e-6 < abs(effect) < 0.1 else 0
        return rounded(_ratio(effect), max(digits, needed - 1))


class Odds(Ratios):
    """For a class. What an effect does to a chance depends on the row, so rows are averaged."""

    is_chance = True

    def amount(self, value: float) -> str:
        return percentage(value) if value < 0.995 or value == 1 else "over 99%"

    def difference(self, value: float) -> str:
        return f"{rounded(100 * abs(value), 2)} points"

    def movement(self, effects: Vector, shares: Vector, fitted: Vector) -> float:
        return float(shares @ np.abs(expit(fitted + effects) - expit(fitted)))

    def movement_text(self, movement: float) -> str:
        return self.difference(movement)


def _direction(value: float) -> str:
    return "higher" if value > 0 else "lower"


def _sign(value: float) -> str:
    return "+" if value > 0 else "-" if value < 0 else ""


def _ratio(effect: float) -> float:
    return math.exp(min(effect, LARGEST_LOG))
