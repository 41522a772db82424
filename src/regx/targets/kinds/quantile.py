"""A quantile of a number: the level that a stated share of such rows stay at or below."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np
from scipy.special import ndtri

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.families.metrics import BELOW, DEVIANCE, EXPLAINED, PINBALL
from regx.engine.families.quantile import LogPinball, Pinball, noise_at, quantile_of
from regx.engine.path import CoefficientPath
from regx.engine.rows.blocks import Block
from regx.engine.rows.predicted import Predicted
from regx.engine.sets import sets_of
from regx.phrases import percentage, short
from regx.result import ResultTable
from regx.targets.kinds.quantity import Quantity
from regx.targets.limits import Limits
from regx.targets.performance import ROUGH_SHARE, SAME_ERROR, AccuracyInWords, Performance
from regx.targets.scale import TargetScale
from regx.targets.target import Comparison, Target, Wording
from regx.targets.units import Percentages, TargetUnits

# The pinball loss falls about half as fast as the squared error does.
ROUGH_GAIN = ROUGH_SHARE / 2
MANY_ZEROS = 0.2
# At the median, as a share of the noise.
LEAST_WIDTH_OF_EFFECTS = 0.3


class Quantile(Quantity):
    kind = "quantile"
    link = "identity"
    possible_values = "finite"
    wording = Wording(
        model="quantile regression",
        baseline="the overall quantile",
        loss="pinball loss",
        link_scale="{}",
        average_note=(
            "A group's actual value is its average prediction, moved until the intended share of "
            "its rows is below."
        ),
    )
    accepts = frozenset({"data.quantile", "data.target_range", "data.offset", "features.bounds"})
    checks = frozenset({"formula", "strays", "tail"})
    saved_parts = frozenset()

    headline = PINBALL
    cv_metrics = (PINBALL, DEVIANCE, EXPLAINED)
    test_metrics = (PINBALL, BELOW, DEVIANCE, EXPLAINED)
    stated_metrics = (PINBALL, BELOW)
    row_metrics = (PINBALL, BELOW)

    @property
    def family(self) -> Pinball:
        return cast(Pinball, self.smoothed_family) or Pinball(self.quantile)

    def scale(
        self, correction: float = 1.0, limits: Limits = (None, None), floor: float = -math.inf
    ) -> TargetScale:
        return _QuantileScale(self.family.exact, self.transform, correction, limits, floor)

    def with_link(self, link: str) -> Target:
        is_new = link == "log" and self.link != "log"
        return self.as_kind(LogQuantile, smoothed_family=None) if is_new else self

    def comparisons(self) -> list[Comparison]:
        """Standard errors need more rows within the width than straight lines do."""
        family = self.family
        share = LEAST_WIDTH_OF_EFFECTS * 2 * math.sqrt(self.quantile * (1 - self.quantile))
        wider = replace(family, width=max(family.width, share * family.unit))
        return [Comparison("", replace(self, smoothed_family=wider))]

    def informative_rows(self, rows: int, count_above_zero: Callable[[], int]) -> float:
        """Count the rows on the quantile's rarer side."""
        return rows * min(self.quantile, 1 - self.quantile)

    def predictors_from(self, predictions: ResultTable) -> Matrix:
        return predictions["prediction"][:, None]

    def saved(self, fit: CoefficientPath) -> dict[str, Any]:
        return super().saved(fit) | {"quantile": self.quantile}

    def summary(self) -> dict[str, Any]:
        family = self.family
        smoothing = {"smoothing": {"width": family.width, "tilt": family.tilt}}
        return super().summary() | {"quantile": self.quantile} | (smoothing if family.width else {})

    @property
    def predicted(self) -> str:
        return f"the {self.average_name}"

    @property
    def fitted(self) -> str:
        return self.predicted

    @property
    def average_name(self) -> str:
        return f"{self._level_name} of {self.name}"

    @property
    def baseline(self) -> str:
        return super().baseline if self.offset else f"the overall {self._level_name}"

    @property
    def _aim(self) -> str:
        return f"{short(100 * self.quantile, 6)}%"

    @property
    def _level_name(self) -> str:
        if self.quantile == 0.5:
            return "median"
        percent = short(100 * self.quantile, 6)
        is_teen = percent[-2:-1] == "1"
        ending = "th" if is_teen else {"1": "st", "2": "nd", "3": "rd"}.get(percent[-1], "th")
        return f"{percent}{ending} percentile"

    def guessing_sentences(self, base_rate: float, scores: str) -> list[str]:
        return Target.guessing_sentences(self, base_rate, scores)

    def prediction_sentences(self) -> list[str]:
        return [
            f"Each prediction is the level that {self.name} should stay at or below in "
            f"{self._aim} of such rows."
        ]

    def predicts_single_rows(self, share_of_zeros: float) -> bool:
        return False

    def units(self, rows: Block, outcome: str = "") -> TargetUnits:
        typical = quantile_of(rows.y, self.quantile, rows.weights_or_ones)
        units = Percentages if self.effects_multiply else TargetUnits
        outcome = f"{self.name} at its {self._level_name}"
        return units(self.predicted, self.average_name, outcome, typical, self.unit)

    def accuracy_in_words(self, performance: Performance, units: TargetUnits) -> AccuracyInWords:
        loss = performance.scores[PINBALL.name]
        guess = performance.guess_scores[PINBALL.name]
        below = percentage(performance.scores[BELOW.name])
        overall = units.amount(units.typical)
        sentences = [
            *self.prediction_sentences(),
            f"On {performance.rows_text}, it does so in {below}.",
            f"In the whole table, {self.predicted} is {overall}.",
            f"The pinball loss is the average miss, where a row above its prediction counts "
            f"{short(self.quantile, 6)} times and one below {short(1 - self.quantile, 6)} times. "
            f"Guessing {self.baseline} loses {units.difference(guess)}, and the model "
            f"{units.difference(loss)}.",
        ]
        if performance.zeros > MANY_ZEROS:
            ties = (
                f"{percentage(performance.zeros)} of them are zero, and rows that tie can take "
                "that share past its aim."
            )
            sentences.insert(2, ties)
        figures = {
            f"of rows at or below, for an aim of {self._aim}": below,
            "pinball loss": units.difference(loss),
            "loss of guessing": units.difference(guess),
        }
        is_rough = loss > (1 - ROUGH_GAIN) * guess
        return AccuracyInWords(
            sentences,
            figures,
            measure="its pinball loss",
            is_better=loss < SAME_ERROR * guess,
            is_clearly_better=not is_rough,
            is_rough=is_rough,
        )


class LogQuantile(Quantile):
    """A quantile of a number that is always above zero, and whose effects multiply."""

    link = "log"
    possible_values = "above 0"
    wording = Quantile.wording._replace(link_scale="log {}")
    has_percentages = True

    @property
    def family(self) -> Pinball:
        return cast(Pinball, self.smoothed_family) or LogPinball(self.quantile)

    def on_own_scale(self) -> Target:
        return self.as_kind(Quantile, smoothed_family=None)

    @property
    def link_sentence(self) -> str:
        return f"Effects on {self.name} multiply, and are given as percentages."


class _QuantileScale(TargetScale):
    def fitted_deviance(self, y: Vector, eta: Vector) -> Vector:
        """Return twice the pinball loss of each prediction as it is given, within its limits."""
        exact = Pinball(cast(Pinball, self.distribution).level)
        return exact.unit_deviance(y, self.predicted(eta))

    def outcomes(self, rows: Predicted, group: Index) -> Vector:
        """Return each row's prediction, plus its group's quantile of errors and its influence."""
        level = cast(Pinball, self.distribution).level
        outcomes = self.predicted(rows.eta)
        errors = rows.y - outcomes
        # A normal noise's density at the quantile, times its deviation.
        density = math.exp(-(ndtri(level) ** 2) / 2) / math.sqrt(2 * math.pi)
        for members in sets_of(group, fewest=1):
            weights = rows.weights[members]
            shift = quantile_of(errors[members], level, weights)
            is_below = errors[members] <= shift
            pulls = np.average(is_below, weights=weights) - is_below
            outcomes[members] += shift + pulls * noise_at(errors[members], level, weights) / density
        return outcomes

    def shares(self, rows: Predicted, group: Index) -> ResultTable:
        is_below = rows.y <= self.predicted(rows.eta)
        return {
            "below": np.bincount(group, rows.weights * is_below) / np.bincount(group, rows.weights)
        }
