"""The measures of error. The config, the selection and the output all read this one registry."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from regx.engine.arrays import Vector

Numbers = TypeVar("Numbers", float, Vector)


class Errors(NamedTuple):
    """Weighted means over some rows; or arrays of them, for several fits or folds."""

    # For least squares, the mean squared error.
    deviance: Any
    # That of a fit with no features to the training rows.
    null_deviance: Any
    # The target's variance on these rows.
    variance: Any
    # The mean squared error.
    squared: Any
    # The rest are measured row by row, on the held-out rows alone.
    absolute: Any = None
    # The share of the rows that are at or below their prediction.
    below: Any = None
    # The predicted total over the actual one.
    total_ratio: Any = None
    # The share of the pairs of rows that are ranked rightly.
    ranked: Any = None


@dataclass(frozen=True)
class Metric:
    """A loss, which folds average and selection minimises, and how that loss is reported."""

    name: str
    label: str
    loss: Callable[[Errors], Any]
    # Reported as the root of the loss.
    root: bool = False
    # Reported as 1 less the loss: the share that is explained, or the area under the curve.
    higher_is_better: bool = False
    # Whether `cv.metric` may name it.
    selects: bool = False
    # Whether its deviation between folds is reported too.
    with_deviation: bool = False
    # Whether its loss is a share of the rows or pairs, and so at most 1.
    is_share: bool = False

    def value(self, loss: Numbers) -> Numbers:
        """Return a loss as it is reported."""
        if self.root:
            return np.sqrt(loss)  # type: ignore[no-any-return]
        return 1 - loss if self.higher_is_better else loss

    def of(self, errors: Errors) -> Any:
        return self.value(self.loss(errors))

    def of_deviance(self, deviance: Any) -> Any:
        """Return the metric from a mean deviance, for a metric that needs no other error."""
        return self.of(Errors(deviance, None, None, deviance))

    def standard_error(self, loss: Vector, loss_error: Vector) -> Vector:
        """Return the metric's error from its loss's. A root halves the relative error."""
        return loss_error / np.maximum(2 * np.sqrt(loss), 1e-300) if self.root else loss_error


def _share(part: Any, whole: Any) -> Any:
    return part / np.where(whole > 0, whole, np.nan)


def _squared(errors: Errors) -> Any:
    return errors.squared


RMSE = Metric("rmse", "RMSE", _squared, root=True)
MSE = Metric("mse", "MSE", _squared, selects=True)
MAE = Metric("mae", "MAE", lambda errors: errors.absolute)
R2 = Metric(
    "r2",
    "R2",
    lambda errors: _share(_squared(errors), errors.variance),
    higher_is_better=True,
    selects=True,
    with_deviation=True,
)
DEVIANCE = Metric("deviance", "deviance", lambda errors: errors.deviance, selects=True)
EXPLAINED = Metric(
    "deviance_explained",
    "deviance explained",
    lambda errors: _share(errors.deviance, errors.null_deviance),
    higher_is_better=True,
)
LOG_LOSS = Metric("log_loss", "log loss", lambda errors: errors.deviance / 2)
BRIER = Metric("brier", "Brier score", _squared)
AUC = Metric("auc", "AUC", lambda errors: 1 - errors.ranked, higher_is_better=True, is_share=True)
CONCORDANCE = Metric("concordance", "concordance", AUC.loss, higher_is_better=True, is_share=True)
# For several classes, a row's squared error is 1 if its likeliest class is wrong.
ACCURACY = Metric("accuracy", "accuracy", _squared, higher_is_better=True, is_share=True)
TOTAL_RATIO = Metric(
    "total_ratio", "predicted over actual total", lambda errors: errors.total_ratio
)
PINBALL = Metric("pinball", "pinball loss", LOG_LOSS.loss)
BELOW = Metric("below", "share below", lambda errors: errors.below, is_share=True)

_OF_NUMBERS = (RMSE, MSE, MAE, R2, DEVIANCE, EXPLAINED, TOTAL_RATIO, PINBALL, BELOW)
_OF_CLASSES = (LOG_LOSS, BRIER, AUC, CONCORDANCE, ACCURACY)
METRICS = {metric.name: metric for metric in (*_OF_NUMBERS, *_OF_CLASSES)}
