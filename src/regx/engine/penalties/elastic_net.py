"""The elastic net."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from regx.engine.objective import Objective
from regx.engine.penalties.penalty import Option, Penalty

# The automatic mixes, as they would be on a target of deviation 1.
MIXES = (0.1, 0.3, 0.5, 0.7, 0.9)


@dataclass(frozen=True, kw_only=True)
class ElasticNet(Penalty):
    """Minimises RSS / 2n + alpha (l1_ratio |w|_1 + l2_ratio |w|^2 / 2); the ratios sum to 1."""

    name = "elastic_net"
    label = "elastic net"
    tie_rank = 3
    complexity = 2
    by_default = True
    options = (Option("l1_ratio", "Elastic net: the mixes to search; empty is automatic.", None),)

    # Both are kept, since 1 - l1_ratio has no digits left when the target is in billions.
    l1_ratio: float
    l2_ratio: float

    @classmethod
    def variants(cls, options: Mapping[str, Any], degree: int, objective: Objective) -> list[Self]:
        ratios = options["l1_ratio"]
        if ratios is not None:
            return [cls(degree=degree, l1_ratio=r, l2_ratio=1 - r) for r in sorted(set(ratios))]
        # The L1 term grows with the target's units and the L2 term with their square, so the L2
        # weight is divided by the target's deviation.
        size = (objective.scale.deviation / objective.scale.curvature) or 1.0
        weights = [(mix, (1 - mix) / size) for mix in MIXES]
        return [
            cls(degree=degree, l1_ratio=l1 / (l1 + l2), l2_ratio=l2 / (l1 + l2))
            for l1, l2 in weights
        ]

    @classmethod
    def variant_count(cls, options: Mapping[str, Any]) -> int:
        return len(options["l1_ratio"] or MIXES)

    @property
    def l1_share(self) -> float:
        return self.l1_ratio

    @property
    def l2_share(self) -> float:
        return self.l2_ratio

    def in_scikit_learn(self, alpha: float) -> tuple[str, dict[str, float]]:
        return "ElasticNet", {"alpha": alpha, "l1_ratio": self.l1_ratio}
