"""The folds' errors along a path, and the rules that pick a point on it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from regx.caching import cached_property
from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.families.metrics import Errors, Metric
from regx.engine.fitter import Fitter
from regx.engine.path import CoefficientPath
from regx.engine.rows.samples import Sample

# Losses within this share of each other are equal.
TIE = 1e-10
# A fit is all but exact if it leaves less than this share of the null fit's deviance.
NEARLY_EXACT = 1e-3

# The point of lowest loss, or the largest alpha within one standard error of that.
Rule = Literal["min", "1se"]


@dataclass(frozen=True)
class FoldAverage:
    """A weighted average over folds. `shares` lists the folds of every repeat, and sums to 1."""

    shares: Vector
    repeats: int = 1

    @staticmethod
    def of(rows: Index, weights: Vector, repeats: int) -> "FoldAverage":
        """Return the average that weights each fold by its rows' total weight, as glmnet does.

        Folds that differ only because the rows do not divide evenly count equally, as in
        scikit-learn.
        """
        per_row = weights / rows
        if np.ptp(rows) <= 1 and np.allclose(per_row, per_row[0], rtol=1e-12, atol=0):
            weights = np.ones(len(rows))
        return FoldAverage(weights / weights.sum(), repeats)

    def mean(self, values: Matrix) -> Vector:
        """Return the mean of each row of values, which has a column for each fold."""
        return np.asarray((values * self.shares).sum(axis=1))

    def deviation(self, values: Matrix) -> Vector:
        """Return the standard deviation of each row of values, between the folds."""
        deviations = values - self.mean(values)[:, None]
        # Errors are squares already, and squaring them again must not overflow or vanish.
        size = np.maximum(np.abs(deviations).max(axis=1), np.finfo(float).tiny)
        return np.asarray(size * np.sqrt(self.mean((deviations / size[:, None]) ** 2)))

    def standard_error(self, values: Matrix) -> Vector:
        """Return the standard error of each row's mean. Repeating the folds does not shrink it."""
        folds_in_repeat = len(self.shares) // self.repeats
        return self.deviation(values) / math.sqrt(max(folds_in_repeat - 1, 1))


@dataclass(frozen=True)
class Scores:
    """Validation errors, with a row for each alpha and a column for each fold."""

    deviance: Matrix
    squared: Matrix
    # For each fold, the deviance of a fit with no features, and the target's variance.
    null_deviance: Vector
    variance: Vector
    # What the selection minimises.
    metric: Metric
    average: FoldAverage

    def losses(self, metric: Metric) -> Matrix:
        """Return the form of a metric that is averaged over folds: for the RMSE, its square."""
        errors = Errors(self.deviance, self.null_deviance, self.variance, self.squared)
        return np.asarray(metric.loss(errors))

    def value(self, metric: Metric) -> Vector:
        """Return a metric's cross-validated value at each alpha."""
        return metric.value(self.average.mean(self.losses(metric)))

    def at_best(self, metric: Metric) -> float:
        """Return a metric's value at the alpha that the selecting metric finds best."""
        return float(self.value(metric)[self.best])

    def standard_error(self, metric: Metric) -> Vector:
        losses = self.losses(metric)
        return metric.standard_error(self.average.mean(losses), self.average.standard_error(losses))

    def by_repeat(self) -> list["Scores"]:
        """Return the scores of each repeat's folds, as if it were the only one."""
        repeats = self.average.repeats
        by_fold = (self.deviance, self.squared, self.null_deviance, self.variance)
        parts = (np.hsplit(values, repeats) for values in (*by_fold, self.average.shares))
        return [
            Scores(deviance, squared, null, variance, self.metric, FoldAverage(share / share.sum()))
            for deviance, squared, null, variance, share in zip(*parts, strict=True)
        ]

    @property
    def errors(self) -> Matrix:
        """The deviance and the squared error, stacked: 2 by alphas by folds."""
        return np.array([self.deviance, self.squared])

    def with_errors(self, errors: Matrix) -> "Scores":
        """Return the scores of other fits on the same folds, from their stacked `errors`."""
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
        """Whether the best point leaves next to nothing to explain."""
        return bool(self.deviance[self.best].mean() < NEARLY_EXACT * self.null_deviance.mean())

    def point(self, rule: Rule) -> int:
        """Return the index of the alpha that the rule picks."""
        return self.best if rule == "min" else int(np.argmax(self.loss <= self.within_noise))


def path_scores(
    fitter: Fitter, path: CoefficientPath, sample: Sample, metrics: Iterable[Metric]
) -> dict[str, Vector]:
    """Return each metric's value at each alpha of a path on one sample, by the metric's name."""
    deviance, squared = fitter.design.family.errors(path, sample)
    errors = Errors(deviance, None, sample.moments().target_variance, squared)
    return {metric.name: metric.of(errors) for metric in metrics}
