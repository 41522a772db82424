"""Effects and errors in the units that a person would use: amounts, percentages or odds."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple, Protocol

import numpy as np
from scipy.special import expit, logit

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


class WhatIf(NamedTuple):
    """A model's average prediction with a column at one setting, and then at another."""

    column: str
    # Of several classes, the one whose chance is predicted.
    outcome: str
    # The settings in words, such as `at 5`, and the average at each.
    start: str
    end: str
    before: float
    after: float
    # If not, the averages are over the rows that really have the second setting.
    is_over_all_rows: bool


class ColumnsInModel(Protocol):
    """What a model does with a column, or with near-copies, on the table's rows."""

    @property
    def act_together(self) -> bool:
        """Whether the model has a pair of these columns."""

    def moves(self) -> Moves:
        """Return how far they move each row's linear predictor."""

    def mean_change(self) -> float:
        """Return how far they move a prediction on average."""


@dataclass(frozen=True)
class TargetUnits:
    """Words the values of a target, and effects that add to it."""

    # Whether the fitted scale is a logarithm.
    multiplies: ClassVar[bool] = False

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

    def movement_in_model(self, columns: ColumnsInModel) -> float | None:
        """Return `movement` as measured on the model's own rows, or None if that is not needed."""
        return self._movement(columns.moves()) if columns.act_together else None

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
        size, low, high = (self._size(value, self.digits(effect)) for value in effect)
        if effect.low > 0:
            ends = f"{low} to {high}"
        elif effect.high < 0:
            ends = f"{high} to {low}"
        else:
            ends = f"{low} {_direction(effect.low)} to {high} {_direction(effect.high)}"
        direction = _direction(effect.estimate)
        return f"{size} {direction} {self.outcome} ({percentage(level)} interval {ends})"

    def example(self, effect: float, what_if: Callable[[], WhatIf | None]) -> str:
        """Say what the effect comes to in the target's own terms, if `change` leaves that open."""
        return ""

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

    def example(self, effect: float, what_if: Callable[[], WhatIf | None]) -> str:
        size = self.difference(self.typical * (_ratio(effect) - 1), 2)
        way = "more" if effect > 0 else "less"
        return f"On a typical {self.amount(self.typical)}, that is {size} {way}."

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
        estimate, low, high = (self._size(value, self.digits(effect)) for value in effect)
        return f"{estimate} times the {self.outcome} ({percentage(level)} interval {low} to {high})"

    def example(self, effect: float, what_if: Callable[[], WhatIf | None]) -> str:
        return ""

    def _shown(self, effect: float) -> float:
        return _ratio(effect)

    def _size(self, effect: float, digits: int) -> str:
        # A ratio near 1 must not read as 1.
        if 1e-6 < abs(effect) < 0.1:
            digits = max(digits, 1 - math.floor(math.log10(abs(effect))))
        return rounded(_ratio(effect), digits)


@dataclass(frozen=True)
class _Logistic(TargetUnits):
    """Under a logit link, what an effect does to a prediction depends on the row."""

    # The lowest and the highest prediction.
    limits: tuple[float, float] = (0.0, 1.0)

    def movement(self, moves: Moves, starts: Vector) -> float:
        lowest, highest = self.limits
        changes = expit(starts + moves.effects[:, None]) - expit(starts)
        return (highest - lowest) * float(moves.shares @ np.abs(changes).mean(axis=1))

    def movement_in_model(self, columns: ColumnsInModel) -> float | None:
        return columns.mean_change()

    def movement_text(self, movement: float) -> str:
        return self.difference(movement)

    def example(self, effect: float, what_if: Callable[[], WhatIf | None]) -> str:
        averages = what_if()
        if averages is None:
            return ""
        predicted = self._prediction_noun(averages.outcome)
        before = self.amount(averages.before)
        after = self.amount(averages.after)
        if averages.is_over_all_rows:
            return (
                f"Over all the rows, the model's average {predicted} is {before} with "
                f"{averages.column} {averages.start}, and {after} with it {averages.end}."
            )
        return (
            f"On the rows with {averages.column} {averages.end}, the model's average {predicted} "
            f"is {after}; with it {averages.start}, that would be {before}."
        )

    def _prediction_noun(self, outcome: str) -> str:
        return "prediction"


class Odds(_Logistic, Ratios):
    """Words effects as odds ratios."""

    def amount(self, value: float) -> str:
        return percentage(value) if value < 0.995 or value == 1 else "over 99%"

    def tick(self, value: float) -> str:
        return with_unit(value, "%")

    def difference(self, value: float, digits: int = 2) -> str:
        return f"{rounded(100 * abs(value), digits)} points"

    def _prediction_noun(self, outcome: str) -> str:
        return f"chance of {outcome}" if outcome else "chance"


@dataclass(frozen=True)
class Bounded(_Logistic):
    """Words an effect on a number between two limits as the change that it makes from `start`."""

    start: float = 0.5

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
