"""What `regx duplicates` finds."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from regx.engine.arrays import Index
from regx.engine.families.metrics import Metric
from regx.outcome import ModelSettings, Outcome

GroupKind = Literal["identical", "rescaled", "near_copy", "identity"]


@dataclass(frozen=True)
class RedundantGroup:
    """Features that carry the same information, with any exact equations among them."""

    features: list[str]
    kind: GroupKind
    equations: list[str]
    # The weakest |r| between two members, for copies.
    correlation: float | None
    # The positions of `features` among all of them.
    members: Index

    def columns(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "members"}


@dataclass(frozen=True)
class ReorderedModel:
    """A model at its chosen alpha, and the features whose coefficients depend on column order."""

    model: ModelSettings
    alpha: float
    cv_error: float
    moved_by_order: list[str]

    def columns(self, headline: Metric) -> dict[str, Any]:
        return {
            **self.model.columns(),
            "alpha": self.alpha,
            f"cv_{headline.name}": self.cv_error,
            "moved_by_order": self.moved_by_order,
        }


@dataclass(frozen=True)
class InjectedFit:
    """A model before or after a copy is added: the two coefficients, and how often each is kept."""

    model: ModelSettings
    # "before" or "after".
    stage: str
    alpha: float
    cv_error: float
    column: float | None
    column_frequency: float | None
    copy: float | None
    copy_frequency: float | None
    nonzero: int

    def columns(self, headline: Metric) -> dict[str, Any]:
        names = {"cv_error": f"cv_{headline.name}"}
        values = asdict(self) | {"model": self.model.name}
        return {names.get(key, key): value for key, value in values.items()}


@dataclass(frozen=True)
class Injection:
    """A copy of a column that was added on purpose, and what it did to each model."""

    column: str
    copy: str
    noise: float
    fits: list[InjectedFit]


@dataclass(frozen=True, kw_only=True)
class DuplicatesOutcome(Outcome):
    command = "duplicates"

    conclusions: list[str]
    threshold: float
    resamples: int
    groups: list[RedundantGroup]
    models: dict[str, ReorderedModel]
    injection: Injection | None

    def details(self) -> dict[str, Any]:
        headline = self.overview.headline
        details = {
            "conclusions": self.conclusions,
            "threshold": self.threshold,
            "resamples": self.resamples,
            "groups": [group.columns() for group in self.groups],
            "models": {name: model.columns(headline) for name, model in self.models.items()},
        }
        if injection := self.injection:
            fits = [fit.columns(headline) for fit in injection.fits]
            details["injection"] = asdict(injection) | {"fits": fits}
        return details
