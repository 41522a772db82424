"""Any number: by least squares on it or on its logarithm, or under a log or a logit link."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from regx.engine.arrays import Mask, Matrix, Vector
from regx.engine.families.family import Family
from regx.engine.families.gaussian import Gaussian
from regx.engine.families.metrics import DEVIANCE, MAE, MSE, R2, RMSE
from regx.engine.families.quasi import QuasiBinomial, QuasiPoisson
from regx.engine.rows.blocks import Block
from regx.engine.rows.predicted import Predicted
from regx.phrases import short
from regx.result import ResultTable
from regx.targets.classes import Classes
from regx.targets.kinds.amounts import Amount, Count
from regx.targets.kinds.quantity import Quantity
from regx.targets.kinds.yes_or_no import YesOrNo
from regx.targets.limits import Limits, TargetValues
from regx.targets.scale import TargetScale
from regx.targets.target import Target, Wording
from regx.targets.transforms import Transform
from regx.targets.units import Bounded, TargetUnits


class Number(Quantity):
    kind = "gaussian"
    link = "identity"
    possible_values = "finite"
    wording = Wording(
        model="model",
        baseline="the mean",
        loss="squared error",
        link_scale="{}",
        unpenalised="OLS",
        unpenalised_fit="OLS",
    )
    accepts = frozenset(
        {"data.transform", "data.target_range", "data.offset", "features.bounds"}
        | {"cv.cross_check", "paths.geometry"}
    )
    checks = frozenset({"formula", "strays", "skew", "censoring", "extreme_target", "link"})

    loss = MSE
    headline = RMSE
    cv_metrics = (RMSE, MSE, R2, DEVIANCE)
    test_metrics = (RMSE, MSE, MAE, R2, DEVIANCE)
    stated_metrics = (RMSE, MAE, R2)
    row_metrics = (RMSE, MAE)

    @property
    def family(self) -> Family:
        return Gaussian()

    def allows(self, y: Vector) -> Mask:
        return np.isfinite(y)

    def by_values(
        self, y: Vector, whole: bool, two_classes: Callable[[], Classes | None]
    ) -> Target:
        if self.exposure:
            return self.as_kind(Count if whole and not _looks_like_costs(y) else Amount)
        if not self.transform.multiplies and (classes := two_classes()):
            return self.as_kind(YesOrNo, classes=classes)
        return self

    def scale(
        self, correction: float = 1.0, limits: Limits = (None, None), floor: float = -math.inf
    ) -> TargetScale:
        return _SquaredErrorScale(
            self.family.distribution, self.transform, correction, limits, floor
        )

    def with_link(self, link: str) -> Target:
        return self.as_kind(LINKS[link])

    def on_own_scale(self) -> Target:
        return self.as_kind(Number, transform=Transform())

    def predictors_from(self, predictions: ResultTable) -> Matrix:
        return predictions["prediction"][:, None]

    def with_other_links(self, values: TargetValues) -> list[Target]:
        if self.transform.multiplies or self.offset:
            return []
        others = []
        if values.low >= 0:
            others.append(self.as_kind(LogNumber, ceiling=values.ceiling))
        if limits := self.logit_limits or values.both_limits():
            others.append(self.as_kind(LogitNumber, logit_limits=limits))
        return others

    def informative_rows(self, rows: int, count_above_zero: Callable[[], int]) -> float:
        """Return infinity: least squares is not limited by a count of events."""
        return math.inf

    def diagnostics(self, rows: Predicted, scale: TargetScale) -> dict[str, ResultTable]:
        return {}


class _LinkedNumber(Number):
    """A number whose mean is a function of the linear predictor. It is scored as any number."""

    accepts = frozenset({"data.target_range", "features.bounds"})
    checks = Number.checks - {"skew"}

    def with_other_links(self, values: TargetValues) -> list[Target]:
        return []

    @property
    def choice(self) -> str:
        return f"a number with a {self.link} link"


class LogNumber(_LinkedNumber):
    """A number that is never negative, and whose effects multiply."""

    link = "log"
    wording = Wording(
        model="log-link model", baseline="the mean", loss="squared error", link_scale="log {}"
    )
    has_percentages = True

    @property
    def family(self) -> QuasiPoisson:
        return QuasiPoisson(highest=self.ceiling)

    def scale(
        self, correction: float = 1.0, limits: Limits = (None, None), floor: float = -math.inf
    ) -> TargetScale:
        lowest, highest = limits
        return super().scale(correction, (lowest, highest or self.ceiling), floor)

    def limits(self, values: TargetValues, with_ceiling: bool) -> Limits:
        return super().limits(values, with_ceiling=True)

    @property
    def link_sentence(self) -> str:
        return f"Effects on {self.name} multiply, and are given as percentages."


class LogitNumber(_LinkedNumber):
    """A number between two limits, whose effects fade as it nears either."""

    link = "logit"
    wording = LogNumber.wording._replace(
        model="logit-link model",
        link_scale="log odds of {}",
        ratio="odds ratio",
        set_apart="only values at one limit",
    )

    @property
    def family(self) -> QuasiBinomial:
        # Until the data check has found the limits, they are those of a share.
        return QuasiBinomial(*self.logit_limits or (0.0, 1.0))

    def scale(
        self, correction: float = 1.0, limits: Limits = (None, None), floor: float = -math.inf
    ) -> TargetScale:
        return super().scale(correction, (self.family.lowest, self.family.highest), floor)

    def limits(self, values: TargetValues, with_ceiling: bool) -> Limits:
        return self.family.lowest, self.family.highest

    def units(self, rows: Block, outcome: str = "") -> TargetUnits:
        plain = super().units(rows, outcome)
        # The median may be a limit, from which no effect could move it.
        average = float(np.average(rows.y, weights=rows.weights_or_ones))
        worded = replace(plain, outcome=f"{self.name}, starting from {plain.amount(average)}")
        limits = (self.family.lowest, self.family.highest)
        return Bounded(**vars(worded), limits=limits, start=average)

    @property
    def link_sentence(self) -> str:
        lowest = short(self.family.lowest)
        highest = short(self.family.highest)
        return (
            f"Predictions of {self.name} lie between {lowest} and {highest}, and effects fade near "
            f"either end. In tables, the odds of {self.name} are its distance from {lowest} over "
            f"its distance from {highest}."
        )


LINKS = {kind.link: kind for kind in (Number, LogNumber, LogitNumber)}


class _SquaredErrorScale(TargetScale):
    def deviance(self, y: Vector, eta: Vector) -> Vector:
        """Each row's squared error, measured after the transform is undone."""
        return np.square(self.actual(y) - self.predicted(eta))


def _looks_like_costs(y: Vector) -> bool:
    """Whether whole numbers look like costs and not counts: often zero, but seldom small."""
    return bool(np.mean(y == 0) > 0.05 and y.any() and np.quantile(y[y > 0], 0.1) > 10)
