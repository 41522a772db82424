"""Effects and errors in the units that a person would use: amounts, percentages or odds."""

import math
import re
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import expit, logit

from regx.engine.arrays import Vector
from regx.phrases import percentage, rounded, short, with_unit

# Beyond this, the exponential of an effect would overflow.
LARGEST_LOG = 700.0
# The effect of a step of this size or more is also given for each unit.
LARGE_STEP = 10
# From this ratio on, a rise is given as so many times, and not as a percentage.
MANY_TIMES = 3
LARGEST_RATIO = 10_000


class Effect(NamedTuple):
    """An estimate with its interval, on the scale that is fitted."""

    estimate: float
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0

    @property
    def has_interval(self) -> bool:
        return not math.isnan(self.low)

    @property
    def clarity(self) -> float:
        """The estimate's absolute size divided by its interval's width."""
        return abs(self.estimate) / max(self.high - self.low, 1e-300)

    def times(self, factor: float) -> "Effect":
        return Effect(factor * self.estimate, factor * self.low, factor * self.high)


class Moves(NamedTuple):
    """The distribution of a column's effect: values on the fitted scale, with their row shares."""

    effects: Vector
    shares: Vector

    @staticmethod
    def about_median(effects: Vector, shares: Vector) -> "Moves":
        """Return the effects less their weighted median."""
        median = np.quantile(effects, 0.5, weights=shares, method="inverted_cdf")
        return Moves(effects - median, shares)

    @property
    def mean_size(self) -> float:
        return float(self.shares @ np.abs(self.effects))


@dataclass(frozen=True)
class TargetUnits:
    """Words the values of a target, and effects that add to it."""

    # Whether the fitted scale is a logarithm.
    multiplies: ClassVar[bool] = False
    # Whether an effect is best given as its average over the rows, since it moves each differently.
    is_averaged: ClassVar[bool] = False
    is_chance: ClassVar[bool] = False

    # What is predicted: `orders`, `claims per unit of years`, `the chance of churn = yes`.
    subject: str
    # The words that follow "predicted": `share with churn = yes`.
    measure: str
    # The words that follow "higher": `orders`, `odds of churn = yes`.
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
        return with_unit(value, self.unit)

    def total(self, value: float) -> str:
        """Write a sum over many rows, with all its whole digits."""
        return with_unit(value, self.unit, partial(short, digits=3))

    def tick(self, value: float) -> str:
        """Write a value on an axis, where its neighbours may differ only in a late digit."""
        return with_unit(value, self.unit, partial(rounded, digits=6))

    def difference(self, value: float, digits: int = 3) -> str:
        """Write a difference between values, without its sign. Percentages differ by points."""
        text = with_unit(abs(value), self.unit, partial(rounded, digits=digits))
        return text.replace("%", " points")

    def signed(self, value: float) -> str:
        return _sign(value) + self.difference(value)

    def movement(self, moves: Moves, starts: Vector) -> float:
        """Return the mean absolute change that a column's effects make to a prediction.

        `starts` are typical linear predictors, for units in which the change depends on the start.
        """
        return self._movement(moves)

    def movement_text(self, movement: float) -> str:
        return self.difference(movement)

    def brief(self, effect: float, digits: int = 3) -> str:
        """Write an effect for a table or an axis: `+2.07`, `-13%`, or a times sign and a ratio."""
        return _sign(effect) + self._size(effect, digits)

    def digits(self, effect: Effect) -> int:
        """Return as many digits as the effect's interval can tell apart, and at least two."""
        estimate, low, high = map(self._shown, effect)
        if not 0 < high - low < abs(estimate):
            return 2
        return min(1 + math.ceil(math.log10(2 * abs(estimate) / (high - low))), 6)

    def change(self, effect: Effect, level: float) -> str:
        """Write an effect for a sentence: `2.07 higher orders (95% interval 1.9 to 2.24)`."""
        size = self._size(effect.estimate, self.digits(effect))
        return f"{size} {_direction(effect.estimate)} {self.outcome} {self._ends(effect, level)}"

    def example(self, effect: float, step: float) -> str:
        """Say what an effect comes to in the target's own terms, if `change` leaves that open.

        It is for a `step` in a column, or else that is 0.
        """
        if step < LARGE_STEP:
            return ""
        return f"That is {self.difference(effect / step, 2)} for one unit."

    def on_average(self, start: float) -> "TargetUnits":
        """Return the wording of changes in the average prediction, which was `start`."""
        return self

    def _ends(self, effect: Effect, level: float) -> str:
        """Write an effect's interval, in brackets."""
        if not effect.has_interval:
            return "(too few rows for an interval)"
        low, high = (self._size(end, self.digits(effect)) for end in (effect.low, effect.high))
        if effect.low > 0:
            ends = f"{low} to {high}"
        elif effect.high < 0:
            ends = f"{high} to {low}"
        else:
            ends = f"{low} {_direction(effect.low)} to {high} {_direction(effect.high)}"
        return f"({percentage(level)} interval {ends})"

    def _movement(self, moves: Moves) -> float:
        return moves.mean_size

    def _shown(self, effect: float) -> float:
        """Return the number that is shown for an effect."""
        return effect

    def _size(self, effect: float, digits: int) -> str:
        """Write the number that is shown for an effect, without its sign."""
        return self.difference(effect, digits)


class Percentages(TargetUnits):
    """Words effects as percentages, for a log target or a log link."""

    multiplies = True

    def movement_text(self, movement: float) -> str:
        return f"{rounded(100 * movement, 2)}%"

    def change(self, effect: Effect, level: float) -> str:
        if _ratio(effect.estimate) >= MANY_TIMES:
            return Ratios(**vars(self)).change(effect, level)
        return super().change(effect, level)

    def example(self, effect: float, step: float) -> str:
        if _ratio(effect) >= MANY_TIMES:
            return ""
        amount = self.typical * (_ratio(effect) - 1)
        way = "more" if effect > 0 else "less"
        text = (
            f"On a typical {self.amount(self.typical)}, that is {self.difference(amount, 2)} {way}"
        )
        if step >= LARGE_STEP:
            text += (
                f", or {self.difference(self.typical * math.expm1(effect / step), 2)} for one unit"
            )
        return f"{text}."

    def _movement(self, moves: Moves) -> float:
        return _ratio(moves.mean_size) - 1

    def _shown(self, effect: float) -> float:
        return 100 * (_ratio(effect) - 1)

    def _size(self, effect: float, digits: int) -> str:
        return f"{rounded(abs(self._shown(effect)), digits)}%"


class Ratios(Percentages):
    """Words effects as ratios, as of hazards."""

    def movement_text(self, movement: float) -> str:
        return self.brief(math.log1p(movement), 2)

    def brief(self, effect: float, digits: int = 3) -> str:
        return f"\N{MULTIPLICATION SIGN}{self._size(effect, digits)}"

    def change(self, effect: Effect, level: float) -> str:
        ratio = self._size(effect.estimate, self.digits(effect))
        return f"{ratio} times the {self.outcome} {self._ends(effect, level)}"

    def example(self, effect: float, step: float) -> str:
        return ""

    def _ends(self, effect: Effect, level: float) -> str:
        if not effect.has_interval:
            return super()._ends(effect, level)
        low, high = (self._size(end, self.digits(effect)) for end in (effect.low, effect.high))
        return f"({percentage(level)} interval {low} to {high})"

    def _shown(self, effect: float) -> float:
        return _ratio(effect)

    def _size(self, effect: float, digits: int) -> str:
        if abs(effect) > math.log(LARGEST_RATIO):
            return f"over {LARGEST_RATIO:,}" if effect > 0 else f"under 1/{LARGEST_RATIO:,}"
        # A ratio near 1 must not read as 1.
        if 1e-6 < abs(effect) < 0.1:
            digits = max(digits, 1 - math.floor(math.log10(abs(effect))))
        return rounded(_ratio(effect), digits)


@dataclass(frozen=True)
class _Logistic(TargetUnits):
    """Under a logit link, what an effect does to a prediction depends on the row."""

    is_averaged = True

    # The lowest and the highest prediction.
    limits: tuple[float, float] = (0.0, 1.0)

    def movement(self, moves: Moves, starts: Vector) -> float:
        lowest, highest = self.limits
        changes = expit(starts + moves.effects[:, None]) - expit(starts)
        return (highest - lowest) * float(moves.shares @ np.abs(changes).mean(axis=1))

    def movement_text(self, movement: float) -> str:
        return self.difference(movement)


class Chances(TargetUnits):
    """Words a chance as a percentage, and changes in it from `typical` as percentage points."""

    is_chance = True

    def amount(self, value: float) -> str:
        return percentage(value) if value < 0.995 or value == 1 else "over 99%"

    def tick(self, value: float) -> str:
        return with_unit(value, "%")

    def difference(self, value: float, digits: int = 2) -> str:
        points = rounded(100 * abs(value), digits)
        return f"{points} {'point' if points == '1' else 'points'}"

    def change(self, effect: Effect, level: float) -> str:
        size = self.difference(effect.estimate, self.digits(effect))
        ends = re.sub(" points?", "", self._ends(effect, level))
        return f"a {self.outcome} that is {size} {_direction(effect.estimate)} {ends}"

    def example(self, effect: float, step: float) -> str:
        before = self.amount(self.typical)
        after = self.amount(self.typical + effect)
        return "" if before == after else f"On average, that is {after} against {before}."


@dataclass(frozen=True)
class Odds(_Logistic, Ratios, Chances):
    """Words effects as odds ratios."""

    # What the odds stand for: `chance of churn = yes`.
    chance: str = ""

    def on_average(self, start: float) -> TargetUnits:
        return Chances(self.subject, self.measure, self.chance, start)


@dataclass(frozen=True)
class Bounded(_Logistic):
    """Words an effect on a number between two limits as the change that it makes from `start`."""

    start: float = 0.5

    def on_average(self, start: float) -> TargetUnits:
        outcome = f"{self.subject} on average"
        return TargetUnits(self.subject, self.measure, outcome, start, self.unit)

    def _shown(self, effect: float) -> float:
        lowest, highest = self.limits
        share = (self.start - lowest) / (highest - lowest)
        return (highest - lowest) * float(expit(logit(share) + effect) - share)

    def _size(self, effect: float, digits: int) -> str:
        return self.difference(self._shown(effect) if effect else 0.0, digits)


def _direction(value: float) -> str:
    return "higher" if value > 0 else "lower"


def _sign(value: float) -> str:
    if value > 0:
        return "+"
    return "-" if value < 0 else ""


def _ratio(effect: float) -> float:
    return math.exp(min(effect, LARGEST_LOG))
