"""The lasso."""

from dataclasses import dataclass

from regx.engine.penalties.penalty import Penalty


@dataclass(frozen=True, kw_only=True)
class Lasso(Penalty):
    """Minimises RSS / 2n + alpha |w|_1."""

    name = label = "lasso"
    tie_rank = complexity = 0
    by_default = True

    def in_scikit_learn(self, alpha: float) -> tuple[str, dict[str, float]]:
        return "Lasso", {"alpha": alpha}
