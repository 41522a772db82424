"""Any number, fitted by least squares on its own scale or on that of its logarithm."""

import math
from collections.abc import Callable

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.families.gaussian import Gaussian
from regx.engine.families.metrics import DEVIANCE, MAE, MSE, R2, RMSE
from regx.engine.rows.predicted import Predicted
from regx.result import ResultTable
from regx.targets.classes import Classes
from regx.targets.kinds.amounts import Amount, Count
from regx.targets.kinds.quantity import Quantity
from regx.targets.kinds.yes_or_no import YesOrNo
from regx.targets.limits import Limits
from regx.targets.scale import TargetScale
from regx.targets.target import Target, Wording


class Number(Quantity):
    kind = "gaussian"
    possible_values = "finite"
    family = Gaussian()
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
    checks = frozenset({"formula", "strays", "skew", "censoring", "extreme_target"})

    loss = MSE
    headline = RMSE
    cv_metrics = (RMSE, MSE, R2, DEVIANCE)
    test_metrics = (RMSE, MSE, MAE, R2, DEVIANCE)
    stated_metrics = (RMSE, MAE, R2)
    row_metrics = (RMSE, MAE)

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
        return _SquaredErrorScale(self.family, self.transform, correction, limits, floor)

    def with_log_link(self, lowest_value: float) -> Target | None:
        if lowest_value < 0 or self.transform.multiplies or self.offset:
            return None
        return self.as_kind(Count)

    def informative_rows(self, rows: int, count_above_zero: Callable[[], int]) -> float:
        """Return infinity: least squares is not limited by a count of events."""
        return math.inf

    def diagnostics(self, rows: Predicted, scale: TargetScale) -> dict[str, ResultTable]:
        return {}


class _SquaredErrorScale(TargetScale):
    def deviance(self, y: Vector, eta: Vector) -> Vector:
        """Each row's squared error, measured after the transform is undone."""
        return np.square(self.actual(y) - self.predicted(eta))


def _looks_like_costs(y: Vector) -> bool:
    """Whether whole numbers look like costs and not counts: often zero, but seldom small."""
    return bool(np.mean(y == 0) > 0.05 and y.any() and np.quantile(y[y > 0], 0.1) > 10)
