"""The errors of predicted rows, summed as they stream past, in the target's own units."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from regx.caching import cached_property
from regx.engine.arrays import Vector
from regx.engine.families.family import Family
from regx.engine.families.metrics import Errors, Metric
from regx.engine.inference.influence import Clusters
from regx.engine.rows.blocks import Block
from regx.engine.rows.moments import Moments, merge, moments_by_label
from regx.engine.rows.predicted import Predicted
from regx.targets.scale import TargetScale

SAMPLED_ROWS = 200_000
WORST_ROWS = 10
# The step of a finite difference, as a share of the value.
DIFFERENCE = 1e-6


class RowErrors:
    """Accumulates error sums, and keeps an evenly spaced sample of the rows and the worst few."""

    def __init__(self, expected_rows: int, family: Family, scale: TargetScale) -> None:
        self.family = family
        self.scale = scale
        self.rows = 0
        # Weighted sums, by what is summed.
        self.sums: Counter[str] = Counter()
        self._step = max(math.ceil(expected_rows / SAMPLED_ROWS), 1)
        self._sampled: list[Predicted] = []
        self._worst: list[Predicted] = []
        self._targets: list[Moments] = []

    def add(self, rows: Predicted) -> None:
        count = len(rows.y)
        if not count:
            return
        self._sampled.append(rows.take(slice(-self.rows % self._step, None, self._step)))
        self.rows += count

        y = self.scale.actual(rows.y)
        deviances = self.deviances(rows)
        sums = {name: rows.weights @ summand for name, summand in self._summands(rows).items()}
        self.sums.update(sums | {"deviance": deviances.sum()})

        targets = Block(np.empty((count, 0)), y, rows.weights)
        for _, moments in moments_by_label(targets, np.zeros(count, np.int8)):
            self._targets.append(moments.squared())
        worst = np.argpartition(-deviances, min(WORST_ROWS, count) - 1)[:WORST_ROWS]
        self._worst.append(rows.take(worst))

    def _summands(self, rows: Predicted) -> dict[str, Vector]:
        y = self.scale.actual(rows.y)
        predicted = self.scale.predicted(rows.eta)
        return {
            "weight": np.ones(len(y)),
            "actual": y,
            "predicted": predicted,
            "squared": (y - predicted) ** 2,
            "absolute": np.abs(y - predicted),
            "below": 1.0 * (y <= predicted),
            **self.family.row_losses(rows),
        }

    def deviances(self, rows: Predicted) -> Vector:
        """Each row's deviance, times its weight."""
        deviances = self.family.row_losses(rows).get("deviance")
        if deviances is None:
            deviances = self.scale.deviance(rows.y, rows.eta)
        return deviances * rows.precision * rows.weights

    def losses(self, metric: Metric, rows: Predicted) -> Vector:
        """Each row's unweighted loss, for a metric of the deviance or of the squared error."""
        squared = (self.scale.actual(rows.y) - self.scale.predicted(rows.eta)) ** 2
        deviances = self.deviances(rows) / rows.weights
        return np.asarray(metric.loss(Errors(deviances, None, None, squared)))

    @cached_property
    def sample(self) -> Predicted:
        """Evenly spaced rows: all of them, up to `SAMPLED_ROWS`."""
        return Predicted.joined(self._sampled)

    @cached_property
    def worst(self) -> Predicted:
        """The rows with the largest weighted deviances, largest first."""
        rows = Predicted.joined(self._worst)
        return rows.take(np.lexsort((rows.rows, -self.deviances(rows)))[:WORST_ROWS])

    def mean(self, name: str) -> float:
        return float(self.sums[name] / self.sums["weight"])

    def scores(self, metrics: Sequence[Metric], null: "RowErrors") -> dict[str, float]:
        """Return each metric by name. `null` holds the same rows, predicted with no features."""
        errors = self._errors(null)
        return {metric.name: float(metric.of(errors)) for metric in metrics}

    def score(self, metric: Metric) -> tuple[float, Vector]:
        """Return a metric that needs no null fit, and each sampled row's influence on it."""
        loss, influences = self._loss(metric, self)
        sign = -1 if metric.higher_is_better else 1
        return metric.value(loss), sign * metric.standard_error(np.array(loss), influences)

    def intervals(
        self, metrics: Sequence[Metric], null: "RowErrors", clusters: Clusters
    ) -> dict[str, float]:
        """Return the ends of each metric's interval, as `NAME_low` and `NAME_high`.

        `clusters` are those of the sampled rows. An interval is laid round the logarithm of a loss,
        or the log odds of a share, and is NaN where the rows show no variation.
        """
        ends: dict[str, float] = {}
        for metric in metrics:
            loss, influences = self._loss(metric, null)
            with np.errstate(all="ignore"):
                scale = loss * (1 - loss) if metric.is_share else loss
                ratios = np.exp(clusters.margins(influences / scale))
                losses = loss * ratios / (1 - loss + loss * ratios if metric.is_share else 1)
            low, high = np.sort(metric.value(losses)).tolist()
            ends |= {f"{metric.name}_low": low, f"{metric.name}_high": high}
        return ends

    def _errors(self, null: "RowErrors") -> Errors:
        errors = Errors(
            deviance=self.mean("deviance"),
            null_deviance=null.mean("deviance"),
            variance=merge(self._targets).target_variance,
            squared=self.mean("squared"),
            absolute=self.mean("absolute"),
            below=self.mean("below"),
            total_ratio=self.sums["predicted"] / (self.sums["actual"] or np.nan),
        )
        return errors._replace(**{name: value for name, (value, _) in self._joint_errors.items()})

    @cached_property
    def _joint_errors(self) -> dict[str, tuple[float, Vector]]:
        return self.family.joint_errors(self.sample)

    def _loss(self, metric: Metric, null: "RowErrors") -> tuple[float, Vector]:
        """Return a metric's loss, and each sampled row's influence on it, by the chain rule."""
        rows = self.sample
        shares = rows.weights / rows.weights.sum()
        errors = self._errors(null)
        summands = self._summands(rows)
        y = summands["actual"]
        by_row = {
            "deviance": self.deviances(rows) / rows.weights,
            "null_deviance": null.deviances(null.sample) / rows.weights,
            "variance": (y - shares @ y) ** 2,
            "squared": summands["squared"],
            "absolute": summands["absolute"],
            "below": summands["below"],
            "total_ratio": (summands["predicted"] - errors.total_ratio * y)
            / (shares @ y or np.nan),
        }
        influences = {name: shares * (values - shares @ values) for name, values in by_row.items()}
        influences |= {name: of_rows for name, (_, of_rows) in self._joint_errors.items()}
        loss = float(metric.loss(errors))
        total = np.zeros(len(shares))
        for name, of_rows in influences.items():
            value = getattr(errors, name)
            step = DIFFERENCE * (abs(value) or 1.0)
            change = float(metric.loss(errors._replace(**{name: value + step}))) - loss
            if change:
                total += change / step * of_rows
        return loss, total
