"""Effects and errors in the units that a person would use: amounts, percentages or odds."""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import expit

from regx.engine.arrays import Vector
from regx.engine.rows.blocks import Block
from regx.experiments.study import Study
from regx.phrases import percentage, rounded, with_unit

# Beyond this, the exponential of an effect would overflow.
LARGEST_LOG = 700.0


class Effect(NamedTuple):
    """On the scale that is fitted."""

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
    unit: str
    # The target's median or, where that would mislead, its average; over all the rows.
    typical: float
    typical_is_median: bool
    # How it predicts where its average is above the actual one, and where it is below.
    misses: tuple[str, str] = ("too high", "too low")

    def amount(self, value: float) -> str:
        """A value of the target."""
        return with_unit(value, self.unit)

    def difference(self, value: float) -> str:
        """A difference between two of them, without its sign."""
        return self._difference(value, 3)

    def signed(self, value: float) -> str:
        return _sign(value) + self.difference(value)

    def movement(self, effects: Vector, shares: Vector, fitted: Vector) -> float:
        """How far effects move rows on average, up or down, from these linear predictors."""
        return float(shares @ np.abs(effects))

    def movement_text(self, movement: float) -> str:
        return self.difference(movement)

    def brief(self, effect: float, digits: int = 3) -> str:
        """For a table or an axis: `+2.07`, `-13%`, or an odds ratio after a times sign."""
        return _sign(effect) + self._size(effect, digits)

    def digits(self, effect: Effect) -> int:
        """As many as its interval can tell apart, and at least two."""
        estimate, low, high = map(self._shown, effect)
        if not 0 < high - low < abs(estimate):
            return 2
        return min(1 + math.ceil(math.log10(2 * abs(estimate) / (high - low))), 6)

    def change(self, effect: Effect, level: float) -> str:
        """`2.07 higher orders (95% interval 1.9 to 2.24)`."""
        sizes = [self._size(value, self.digits(effect)) for value in effect]
        ways = ["higher" if value > 0 else "lower" for value in effect]
        ends = f"{sizes[1]} {ways[1]} to {sizes[2]} {ways[2]}"
        if effect.excludes_zero:
            ends = " to ".join(sizes[1:] if effect.low > 0 else sizes[:0:-1])
        return f"{sizes[0]} {ways[0]} {self.outcome} ({percentage(level)} interval {ends})"

    def example(self, effect: float) -> str:
        """What the effect comes to for a typical row, if `change` leaves that open."""
        return ""

    def _shown(self, effect: float) -> float:
        return effect

    def _size(self, effect: float, digits: int) -> str:
        return self._difference(effect, digits)

    def _difference(self, value: float, digits: int) -> str:
        """One percentage differs from another by points."""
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


def units_of(study: Study, outcome: str = "") -> TargetUnits:
    """Of the predictions or, given one class of several, of the effects on that."""
    dataset, sample = study.dataset, study.dataset.survey.sample()[1]
    target, weights, classes = dataset.target, sample.weights_or_ones, dataset.reading.classes
    if classes is None:
        return _of_a_number(study, sample)
    shares = np.bincount(sample.y.astype(np.int64), weights, len(classes.names)) / weights.sum()
    event, reference = f"{target} = {classes.positive}", classes.reference
    if outcome:
        pair, own = (
            f"{outcome} rather than {classes.names[reference]}",
            classes.names.index(outcome),
        )
        share = float((shares[own] + 1e-12) / (shares[own] + shares[reference] + 2e-12))
        return Odds(f"the chance of {pair}", "", f"odds of {pair}", "", share, False)
    if study.family.predicts == "class":
        measure, misses = "share predicted rightly", ("too confidently", "too cautiously")
        return Odds(target, measure, target, "", float(shares.max()), False, misses)
    if study.family.predicts == "survival":
        hazard = f"hazard of {target if classes.positive == '1' else event}"
        return Ratios(f"the {hazard}", "hazard, against an average row", hazard, "", 1.0, False)
    measure, odds = f"share with {event}", f"odds of {event}"
    return Odds(f"the chance of {event}", measure, odds, "", float(shares[1]), False)


def _of_a_number(study: Study, sample: Block) -> TargetUnits:
    dataset, weights, exposure = study.dataset, sample.weights_or_ones, sample.exposure
    subject, unit = dataset.target, dataset.reading.target.shown_unit
    subject += "" if exposure is None else f" per unit of {dataset.named('exposure')[0]}"
    by_median = exposure is None and bool(np.average(sample.y == 0, weights=weights) < 0.5)
    if by_median:
        typical = float(np.quantile(sample.y, 0.5, weights=weights, method="inverted_cdf"))
    else:
        typical = float(
            weights @ sample.y / np.sum(weights * (1 if exposure is None else exposure))
        )
    multiplies = dataset.reading.transform.multiplies or study.family.wording.ratio
    kind = Percentages if multiplies else TargetUnits
    return kind(subject, subject, subject, unit, typical, by_median)


def _sign(value: float) -> str:
    return "+" if value > 0 else "-" if value < 0 else ""


def _ratio(effect: float) -> float:
    return math.exp(min(effect, LARGEST_LOG))
