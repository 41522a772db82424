"""What `regx paths` finds."""

from dataclasses import dataclass
from typing import Any

from regx.engine.arrays import Index, Matrix, Vector
from regx.outcome import ModelSettings, Outcome


@dataclass(frozen=True)
class ShownPath:
    """The path that stands for its model."""

    model: ModelSettings
    alphas: Vector
    nonzero: Index
    features: list[str]
    # Alphas by features.
    standardized: Matrix


@dataclass(frozen=True)
class Sweep:
    """The elastic net from ridge to the lasso, at one alpha."""

    alpha: float
    l1_ratios: list[float]
    nonzero: list[int]
    features: list[str]
    # Mixes by features.
    standardized: Matrix

    def columns(self) -> dict[str, Any]:
        return {"alpha": self.alpha, "l1_ratios": self.l1_ratios, "nonzero": self.nonzero}


@dataclass(frozen=True)
class GeometryFit:
    model: ModelSettings
    alpha: float
    standardized: Vector


@dataclass(frozen=True)
class Geometry:
    """Two features fitted alone: without a penalty, with an L1 one and with an L2 one."""

    features: list[str]
    correlation: float
    unpenalised: GeometryFit
    l1: GeometryFit
    l2: GeometryFit

    def columns(self) -> dict[str, Any]:
        return {
            "features": self.features,
            "correlation": self.correlation,
            **{fit.model.name: fit.standardized for fit in (self.unpenalised, self.l1, self.l2)},
            **{f"{fit.model.name}_alpha": fit.alpha for fit in (self.l1, self.l2)},
        }


@dataclass(frozen=True, kw_only=True)
class PathsOutcome(Outcome):
    command = "paths"

    models: dict[str, ShownPath]
    sweep: Sweep | None
    geometry: Geometry | None

    def details(self) -> dict[str, Any]:
        models = {
            name: path.model.columns() | {"alphas": path.alphas, "nonzero": path.nonzero}
            for name, path in self.models.items()
        }
        details: dict[str, Any] = {"models": models}
        if self.sweep:
            details["sweep"] = self.sweep.columns()
        if self.geometry:
            details["geometry"] = self.geometry.columns()
        return details
