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
    # That of predicting the rows' own mean.
    null_deviance: Any
    # The mean absolute error, which takes a pass over the rows.
    absolute: Any = None


@dataclass(frozen=True)
class Metric:
    """A loss, which folds average and selection minimises, and how that loss is reported."""

    name: str
    label: str
    loss: Callable[[Errors], Any]
    # Reported as the root of the loss.
    root: bool = False
    # Reported as 1 less the loss: the share that is explained.
    higher_is_better: bool = False
    # Whether `cv.metric` may name it.
    selects: bool = False
    # Whether its deviation between folds is reported too.
    with_deviation: bool = False

    def value(self, loss: Numbers) -> Numbers:
        if self.root:
            return np.sqrt(loss)  # type: ignore[no-any-return]
        return 1 - loss if self.higher_is_better else loss

    def of(self, errors: Errors) -> Any:
        return self.value(self.loss(errors))

    def standard_error(self, loss: Vector, loss_error: Vector) -> Vector:
        """To first order, a root moves by half the relative error of its square."""
        return loss_error / np.maximum(2 * np.sqrt(loss), 1e-300) if self.root else loss_error


def _unexplained(errors: Errors) -> Any:
    return errors.deviance / np.where(errors.null_deviance > 0, errors.null_deviance, np.nan)


RMSE = Metric("rmse", "RMSE", lambda errors: errors.deviance, root=True)
MSE = Metric("mse", "MSE", lambda errors: errors.deviance, selects=True)
MAE = Metric("mae", "MAE", lambda errors: errors.absolute)
R2 = Metric("r2", "R2", _unexplained, higher_is_better=True, selects=True, with_deviation=True)
DEVIANCE = Metric("deviance", "deviance", lambda errors: errors.deviance)

METRICS = {metric.name: metric for metric in (RMSE, MSE, MAE, R2, DEVIANCE)}
