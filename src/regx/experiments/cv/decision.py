"""Turning a probability into a yes or a no, given what each kind of mistake costs."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from regx.config.commands import Costs
from regx.engine.arrays import Mask
from regx.engine.families.family import Family
from regx.engine.inference.influence import Clusters
from regx.engine.inference.recalibration import recalibrate
from regx.engine.rows.predicted import Predicted
from regx.model.schema import Decision
from regx.phrases import number, percentage, short


@dataclass(frozen=True)
class DecisionCost:
    """How a decision fares on some rows. Each figure is a weighted mean over them."""

    rule: Decision
    cost: float
    cost_low: float
    cost_high: float
    # Of calling every row positive, and of calling none.
    cost_of_all: float
    cost_of_none: float
    # The shares of all the rows that are called positive, and that are each kind of mistake.
    flagged: float
    false_positives: float
    false_negatives: float

    def summary(self) -> dict[str, Any]:
        figures = {name: value for name, value in asdict(self).items() if name != "rule"}
        costs = self.rule.model_dump(exclude={"threshold"})
        return {"threshold": self.rule.threshold, **figures, "costs": costs}

    def sentences(self, positive: str, rows: str) -> list[str]:
        """State the cut-off for the `positive` class, and what it costs on some `rows`."""
        rule = self.rule
        cost = number(self.cost, 3)
        if self.cost_low < self.cost_high:
            cost += f" (95% interval {number(self.cost_low, 3)} to {number(self.cost_high, 3)})"
        return [
            f"A false positive costs {short(rule.false_positive)}, and a false negative "
            f"{short(rule.false_negative)}. {rule.sentence(positive)}",
            f'That says "{positive}" to {percentage(self.flagged)} of {rows}. The cost for a row '
            f"is {cost}, against {number(self.cost_of_all, 3)} for always saying it, and "
            f"{number(self.cost_of_none, 3)} for never.",
        ]


def choose_decision(costs: Costs, family: Family, out_of_fold: Predicted) -> Decision:
    """Return the cut-off at which the two mistakes cost the same, by the out-of-fold rows.

    A smooth line says what chance each prediction has stood for. That is far steadier than the
    cut-off that happens to be cheapest on those rows.
    """
    break_even = costs.false_positive / (costs.false_positive + costs.false_negative)
    line = recalibrate(family, out_of_fold._replace(offset=np.zeros(len(out_of_fold.y))))
    threshold = break_even
    if line.slope > 0:
        threshold = float(expit((logit(break_even) - line.intercepts[0]) / line.slope))
    return Decision(threshold=threshold, **costs.model_dump())


def decision_cost(
    rule: Decision, rows: Predicted, is_flagged: Mask, clusters: Clusters
) -> DecisionCost:
    shares = rows.weights / rows.weights.sum()
    false_positives = is_flagged * (1 - rows.y)
    false_negatives = ~is_flagged * rows.y
    costs = rule.false_positive * false_positives + rule.false_negative * false_negatives
    cost = float(shares @ costs)
    below, above = clusters.margins(shares * (costs - cost))
    return DecisionCost(
        rule,
        cost,
        cost_low=float(np.maximum(cost + below, 0)),
        cost_high=cost + above,
        cost_of_all=rule.false_positive * float(shares @ (1 - rows.y)),
        cost_of_none=rule.false_negative * float(shares @ rows.y),
        flagged=float(shares @ is_flagged),
        false_positives=float(shares @ false_positives),
        false_negatives=float(shares @ false_negatives),
    )
