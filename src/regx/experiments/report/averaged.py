"""Effects on a number between two limits, as the average change that they make to the rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from scipy.special import expit

from regx.engine.arrays import Vector
from regx.experiments.report.on_rows import ColumnsOnRows, Setting
from regx.targets.units import Bounded, TargetUnits, WhatIf


@dataclass(frozen=True, kw_only=True, eq=False)
class Averaged(Bounded):
    """Words an effect as its mean change to rows that have these linear `predictors`."""

    predictors: Vector
    shares: Vector

    def example(self, effect: float, what_if: Callable[[], WhatIf | None]) -> str:
        return ""

    def _shown(self, effect: float) -> float:
        lowest, highest = self.limits
        changes = expit(self.predictors + effect) - expit(self.predictors)
        return (highest - lowest) * float(self.shares @ changes)


def starting_at(units: TargetUnits, columns: ColumnsOnRows, start: Setting) -> TargetUnits:
    """Return the units for effects that start from this setting, where their size depends on it."""
    if not isinstance(units, Bounded):
        return units
    fields: dict[str, Any] = vars(units) | {"outcome": f"{units.subject} on average"}
    return Averaged(**fields, predictors=columns.at(start.value)[:, 0], shares=columns.model.shares)
