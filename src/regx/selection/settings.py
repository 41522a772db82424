"""What a search is asked to try."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from regx.engine.families.metrics import Metric
from regx.engine.parts.rules import TermRules
from regx.engine.penalties import PENALTIES
from regx.engine.selection.model_spec import ModelSpec
from regx.engine.selection.scores import Rule


class NamedSetting(NamedTuple):
    """One of the user's settings, as a message names it."""

    name: str
    # The name with the place that set it, such as a config's file and line.
    citation: str


def _default_models() -> dict[str, ModelSpec]:
    return {name: ModelSpec(penalty) for name, penalty in PENALTIES.items() if penalty.by_default}


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    """The models to cross-validate, and how to choose one. The defaults are an automatic run's."""

    models: Mapping[str, ModelSpec] = field(default_factory=_default_models)
    # An automatic run may add the additive model and a link. It goes on without a model that cannot
    # be fitted, and prefers the simplest. Any other run fits just `models`, and takes the best.
    automatic: bool = True
    degrees: tuple[int, ...] = (1,)
    rule: Rule = "min"
    # The metric that selects; None for the target's loss.
    metric: Metric | None = None
    # Whether each fold learns its own imputation and scaling.
    strict: bool = True
    # What the additive model's terms must keep to. Its `max_columns` holds for straight lines too.
    terms: TermRules = field(default_factory=TermRules)
    # Whether an automatic run may change a number's link: not if the user named one, or a kind.
    may_change_link: bool = True
    # A setting in force that only straight lines can honour, such as a polynomial degree.
    lines_only: NamedSetting | None = None

    @property
    def line_models(self) -> list[str]:
        """The names of the models that are fitted on the design's straight lines."""
        return [name for name, spec in self.models.items() if not spec.penalty.own_basis]

    def spec(self, name: str) -> ModelSpec:
        """Return a model's grid and options, or its defaults if it is not among `models`."""
        return self.models.get(name) or ModelSpec(PENALTIES[name])
