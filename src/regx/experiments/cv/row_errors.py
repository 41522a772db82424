"""The errors of predicted rows, summed as they stream past, in the target's own units."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.families.family import Family
from regx.engine.families.metrics import Errors, Metric
from regx.engine.rows.blocks import Block
from regx.engine.rows.moments import Moments, merge, moments_by_label
from regx.engine.rows.predicted import Predicted
from regx.targets.scale import TargetScale

SAMPLED_ROWS = 200_000
WORST_ROWS = 10


class RowErrors:
    """Sums over predicted rows, with evenly spaced ones and the worst kept whole."""

    def __init__(self, expected: int, family: Family, scale: TargetScale) -> None:
        self.family = family
        self.scale = scale
        self.rows = 0
        # Weighted sums, by what is summed.
        self.sums: Counter[str] = Counter()
        self._step = max(-(-expected // SAMPLED_ROWS), 1)
        self._sampled: list[Predicted] = []
        self._worst: list[Predicted] = []
        self._targets: list[Moments] = []

    def add(self, rows: Predicted) -> None:
        if not (count := len(rows.y)):
            return
        self._sampled.append(rows.take(slice(-self.rows % self._step, None, self._step)))
        self.rows += count
        y, predicted = self.scale.actual(rows.y), self.scale.predicted(rows.eta)
        deviances = self.deviances(rows)
        values = {"weight": np.ones(count), "actual": y, "predicted": predicted}
        values |= {"squared": (y - predicted) ** 2, "absolute": np.abs(y - predicted)}
        values |= self.family.row_losses(rows)
        sums = {name: rows.weights @ own for name, own in values.items()}
        self.sums.update(sums | {"deviance": deviances.sum()})
        target = Block(np.empty((count, 0)), y, rows.weights)
        self._targets += (
            m.squared() for _, m in moments_by_label(target, np.zeros(count, np.int8))
        )
        self._worst.append(
            rows.take(np.argpartition(-deviances, min(WORST_ROWS, count) - 1)[:WORST_ROWS])
        )

    def deviances(self, rows: Predicted) -> Vector:
        """Each row's, times its weight."""
        own = self.family.row_losses(rows).get("deviance")
        own = self.scale.deviance(rows.y, rows.eta) if own is None else own
        return own * rows.precision * rows.weights

    @cached_property
    def sample(self) -> Predicted:
        return Predicted.joined(self._sampled)

    @cached_property
    def worst(self) -> Predicted:
        rows = Predicted.joined(self._worst)
        return rows.take(np.lexsort((rows.rows, -self.deviances(rows)))[:WORST_ROWS])

    def mean(self, name: str) -> float:
        return float(self.sums[name] / self.sums["weight"])

    def scores(self, metrics: Sequence[Metric], null: "RowErrors") -> dict[str, float]:
        """`null` has the same rows, as a fit with no features predicts them."""
        errors = Errors(
            self.mean("deviance"),
            null.mean("deviance"),
            merge(self._targets).target_variance,
            self.mean("squared"),
            self.mean("absolute"),
            self.sums["predicted"] / (self.sums["actual"] or np.nan),
        )
        errors = self.family.joint_errors(self.sample, errors)
        return {metric.name: float(metric.of(errors)) for metric in metrics}
