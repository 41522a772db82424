"""The sections that belong to one command: `paths`, `stability`, `effects` and the like."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from regx.config.fields import (
    Fraction,
    Fractions,
    Invalid,
    NonNegative,
    Pair,
    Positive,
    Section,
    Seed,
    evenly_spaced,
    listed,
    one_of,
    without_empty,
)
from regx.config.limits import MAX_RESAMPLES, MAX_SHUFFLES
from regx.engine.penalties import PENALTIES

CommandName = Literal["paths", "cv", "duplicates", "stability", "effects", "evaluate"]
_SELECTORS = [name for name, penalty in PENALTIES.items() if penalty.selects]


class PathsConfig(Section):
    """Extras for `regx paths`."""

    sweep_alpha: Positive | None = Field(default=None, description="Sweep l1_ratio at this alpha.")
    sweep_ratios: Fractions = Field(
        default=evenly_spaced(0.01, 1.0, 60), description="The values of l1_ratio in that sweep."
    )
    test_scores: bool = Field(
        default=False, description="Score the held-out rows at every alpha, which spends them."
    )
    geometry: Pair | None = Field(
        default=None, description="Two features whose loss contours are drawn on the penalties."
    )
    full_table: bool = Field(
        default=False, description="List every coefficient at every alpha, however many there are."
    )


class DuplicatesConfig(Section):
    """Settings for `regx duplicates`."""

    threshold: float = Field(default=0.9, gt=0, le=1, description="The |r| of a near-copy.")
    resamples: int = Field(default=50, ge=2, le=MAX_RESAMPLES, description="How many resamples.")
    inject: str | None = Field(default=None, description="A column to add a copy of.")
    noise: NonNegative = Field(
        default=0.0, description="Noise added to that copy, in deviations of the column."
    )
    seed: Seed = Field(default=0, description="The seed of the resamples and the noise.")


class StabilityConfig(Section):
    """Settings for `regx stability`."""

    model: Annotated[str, one_of(_SELECTORS)] | None = Field(
        default=None, description="The selector; empty is the lasso, or a report's additive model."
    )
    l1_ratio: Annotated[Fraction, Field(gt=0)] | None = Field(
        default=None, description="The mix, when the selector is the elastic net."
    )
    pairs: Annotated[int, Field(ge=1, le=MAX_RESAMPLES)] | None = Field(
        default=None, description="Pairs of half-samples; empty is 50, or 25 if each is costly."
    )
    cutoff: float | None = Field(
        default=None, gt=0.5, le=1, description="The frequency at which a group is selected."
    )
    bound: Positive = Field(default=1.0, description="The false selections to expect, at most.")
    q: int | None = Field(default=None, ge=1, description="Groups admitted in each half-sample.")
    assumption: Literal["unimodal", "exchangeable"] = Field(
        default="unimodal", description="The bound: Shah-Samworth, or Meinshausen-Buhlmann."
    )
    alpha: Positive | None = Field(
        default=None, description="Take frequencies at this alpha, and test each group."
    )
    shuffles: int = Field(
        default=5, ge=0, le=MAX_SHUFFLES, description="Shuffled targets behind the noise line."
    )
    seed: Seed = Field(default=0, description="The seed of the half-samples and the shuffles.")


class EffectsConfig(Section):
    """Settings for `regx effects`."""

    level: float = Field(default=0.95, gt=0, lt=1, description="The intervals' confidence.")


class IntervalConfig(Section):
    """The prediction interval that `regx cv` saves."""

    level: float = Field(default=0.9, gt=0, lt=1, description="The share of rows that it holds.")


class Costs(Section):
    """What each kind of mistake costs, in any one unit."""

    false_positive: Positive = Field(default=1.0, description="Saying yes where the truth is no.")
    false_negative: Positive = Field(default=1.0, description="Saying no where the truth is yes.")


class DecisionConfig(Section):
    """How a probability becomes a yes or a no."""

    costs: Costs | None = Field(default=None, description="The costs that choose the cut-off.")


def names_a_model(against: str | Path) -> bool:
    """Whether what a model is compared with is a model's file, and not a column."""
    return isinstance(against, Path) or against.lower().endswith(".json")


class EvaluateConfig(Section):
    """What `regx verify` evaluates, for the expectations under `expect.evaluate`."""

    model: Path | None = Field(default=None, description="A model.json; empty trains one by cv.")
    table: Path | None = Field(default=None, description="The rows; empty is data.path.")
    against: str | None = Field(default=None, description="A second model.json, or a column.")


class Expected(Section):
    """A result to verify. It stays text, since the digits written are the precision asked for."""

    value: str | tuple[str, ...] | None = Field(default=None, description="One value, or a list.")
    tolerance: NonNegative | None = Field(
        default=None, description="The difference allowed; empty means to the digits written."
    )
    min: float | None = Field(default=None, description="In place of a value: the least allowed.")
    max: float | None = Field(default=None, description="In place of a value: the most allowed.")

    @field_validator("value", mode="before")
    @classmethod
    def _value_is_flat(cls, written: Any) -> Any:
        values = written if isinstance(written, list | tuple) else [written]
        if not all(isinstance(value, str) for value in values):
            raise Invalid("expected a value or a flat list of values.", "use a longer dotted path.")
        return written

    @model_validator(mode="after")
    def _is_a_value_or_limits(self) -> Self:
        has_limits = self.min is not None or self.max is not None
        if has_limits == (self.value is not None) or (has_limits and self.tolerance is not None):
            raise Invalid("expected either a value, with any tolerance, or else a min or a max.")
        return self

    @model_validator(mode="after")
    def _tolerance_needs_numbers(self) -> Self:
        if self.tolerance is None:
            return self
        for text in listed(self.value):
            try:
                float(text)
            except ValueError:
                message = f'"{text}" is not a number, so it can have no tolerance.'
                raise Invalid(message, "remove the tolerance.", ("tolerance",)) from None
        return self


def _long_form(written: Any) -> Any:
    """Return a bare expected value as {value: ...}, the form that can also have a tolerance."""
    if written is None:
        raise Invalid("nothing is expected here.", 'give a value; to expect null, write "null".')
    return written if isinstance(written, Mapping | Expected) else {"value": written}


Expectations = Annotated[
    dict[CommandName, dict[str, Annotated[Expected, BeforeValidator(_long_form)]]],
    BeforeValidator(without_empty),
]
