"""The folds' errors along a path, and the rules that pick a point on it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.families.metrics import Errors, Metric
from regx.engine.fitter import Fitter
from regx.engine.path import CoefficientPath
from regx.engine.rows.samples import Sample

# Losses within this share of each other are equal.
TIE = 1e-10


@dataclass(frozen=True)
class FoldAverage:
    """A weighted average over folds. `shares` lists the folds of every repeat, and sums to 1."""

    shares: Vector
    repeats: int = 1

    @staticmethod
    def of(rows: Vector, weights: Vector, repeats: int) -> "FoldAverage":
        """Folds weigh as their rows do, as in glmnet.

        Where they differ only because the rows do not divide evenly, they count equally, as in
        scikit-learn.
        """
        even = np.ptp(rows) <= 1 and np.allclose(weights / rows, weights[0] / rows[0], 1e-12, 0)
        weights = np.ones(len(rows)) if even else weights
        return FoldAverage(weights / weights.sum(), repeats)

    def split(self) -> list["FoldAverage"]:
        return [FoldAverage(own / own.sum()) for own in np.split(self.shares, self.repeats)]

    def mean(self, values: Matrix) -> Vector:
        """The mean of each row of values, which has a column for each fold."""
        return np.asarray((values * self.shares).sum(axis=1))

    def deviation(self, values: Matrix) -> Vector:
        """The standard deviation of each row of values, between the folds."""
        deviations = values - self.mean(values)[:, None]
        # Errors are squares already, and squaring them again must not overflow or vanish.
        size = np.maximum(np.abs(deviations).max(axis=1), np.finfo(float).tiny)
        return np.asarray(size * np.sqrt(self.mean((deviations / size[:, None]) ** 2)))

    def standard_error(self, values: Matrix) -> Vector:
        """The standard error of each row's mean. Repeats add no rows, so they do not shrink it."""
        return self.deviation(values) / math.sqrt(max(len(self.shares) // self.repeats - 1, 1))


@dataclass(frozen=True)
class Scores:
    """Validation errors, with a row for each alpha and a column for each fold."""

    deviance: Matrix
    squared: Matrix
    # Each fold's: see `Errors`.
    null_deviance: Vector
    variance: Vector
    # What the selection minimises.
    metric: Metric
    average: FoldAverage

    def losses(self, metric: Metric) -> Matrix:
        return np.asarray(
            metric.loss(Errors(self.deviance, self.null_deviance, self.variance, self.squared))
        )

    def value(self, metric: Metric) -> Vector:
        """Any metric at each alpha."""
        return metric.value(self.average.mean(self.losses(metric)))

    def standard_error(self, metric: Metric) -> Vector:
        losses, average = self.losses(metric), self.average
        return metric.standard_error(average.mean(losses), average.standard_error(losses))

    def by_repeat(self) -> list["Scores"]:
        repeats = self.average.repeats
        by_fold = self.deviance, self.squared, self.null_deviance, self.variance
        parts = zip(
            *(np.hsplit(own, repeats) for own in by_fold), self.average.split(), strict=True
        )
        return [
            Scores(deviance, squared, null, variance, self.metric, average)
            for deviance, squared, null, variance, average in parts
        ]

    def with_errors(self, errors: Matrix) -> "Scores":
        """Other fits' scores on the same folds. `errors` is as `Family.errors` gives, by folds."""
        return replace(self, deviance=errors[0], squared=errors[1])

    @cached_property
    def loss(self) -> Vector:
        """The selecting metric's loss at each alpha."""
        return self.average.mean(self.losses(self.metric))

    @cached_property
    def best(self) -> int:
        """The point of lowest loss. Of tied points it is the first, which has the largest alpha."""
        return int(np.argmax(self.loss <= self.loss.min() * (1 + TIE)))

    @property
    def lowest(self) -> float:
        return float(self.loss[self.best])

    @cached_property
    def within_noise(self) -> float:
        """The highest loss that is within one standard error of the best."""
        error = self.average.standard_error(self.losses(self.metric)[[self.best]])[0]
        return float(self.lowest * (1 + TIE) + error)

    @property
    def nearly_exact(self) -> bool:
        """Whether the best point leaves under a thousandth of the null fit's deviance."""
        return bool(self.deviance[self.best].mean() < 1e-3 * self.null_deviance.mean())

    @property
    def one_se(self) -> int:
        return int(np.argmax(self.loss <= self.within_noise))

    def point(self, rule: Literal["min", "1se"]) -> int:
        return self.best if rule == "min" else self.one_se


def path_scores(
    fitter: Fitter, path: CoefficientPath, sample: Sample, metrics: Iterable[Metric]
) -> dict[str, Vector]:
    """Each of the metrics at each alpha, on any one sample."""
    deviance, squared = fitter.design.family.errors(path, sample)
    errors = Errors(deviance, None, sample.moments().target_variance, squared)
    return {metric.name: metric.of(errors) for metric in metrics}
