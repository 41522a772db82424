"""The `models` section: which penalties compete, and on which grids."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    field_validator,
    model_validator,
)

from regx.config.fields import (
    Fractions,
    Invalid,
    NonNegative,
    Positive,
    Section,
    check_span,
    listed,
)
from regx.config.limits import MAX_GRID, MAX_POWER

ModelName = Literal["ols", "ridge", "lasso", "elastic_net", "relaxed_lasso", "adaptive_lasso"]
DEFAULT_MODELS: tuple[ModelName, ...] = ("ridge", "lasso", "elastic_net")
MODEL_KEYS: dict[ModelName, tuple[str, ...]] = {
    "ols": (),
    "ridge": ("alphas",),
    "lasso": ("alphas",),
    "elastic_net": ("alphas", "l1_ratio"),
    "relaxed_lasso": ("alphas", "gamma"),
    "adaptive_lasso": ("alphas", "power"),
}
_AUTOMATIC_ALPHAS, _AUTOMATIC_MIXES = 100, 5


class AlphaRange(Section):
    """A geometric grid between two alphas."""

    min: Positive = Field(description="The smallest alpha.")
    max: Positive = Field(description="The largest alpha.")
    count: int = Field(default=100, ge=1, le=MAX_GRID, description="How many alphas.")

    @model_validator(mode="after")
    def _spans(self) -> Self:
        check_span(self.min, self.max, self.count)
        return self


class AlphaRatio(Section):
    """A geometric grid down from the smallest alpha at which every coefficient is zero."""

    count: int = Field(default=100, ge=1, le=MAX_GRID, description="How many alphas.")
    ratio: float = Field(default=1e-3, gt=0, lt=1, description="Smallest alpha over largest.")


_ALPHA_LIST: TypeAdapter[tuple[float, ...]] = TypeAdapter(
    Annotated[tuple[NonNegative, ...], Field(min_length=1, max_length=MAX_GRID)],
    config={"allow_inf_nan": False, "defer_build": True},
)


class ModelConfig(Section):
    """One model's search."""

    alphas: tuple[float, ...] | AlphaRange | AlphaRatio | None = Field(
        default=None, description="A list, {min, max, count} or {count, ratio}; empty is automatic."
    )
    l1_ratio: Fractions | None = Field(
        default=None, description="Elastic net: the mixes to search; empty is automatic."
    )
    gamma: Fractions = Field(
        default=(0.0, 0.25, 0.5, 0.75, 1.0),
        description="Relaxed lasso: blends from OLS on the support (0) to the lasso (1).",
    )
    power: float = Field(
        default=1.0, gt=0, le=MAX_POWER, description="Adaptive lasso: the exponent of its weights."
    )

    @field_validator("alphas", mode="before")
    @classmethod
    def _one_form(cls, given: Any) -> Any:
        # Choosing the form here gives one error, where the union would give one for each form.
        if given is None or isinstance(given, AlphaRange | AlphaRatio):
            return given
        if not isinstance(given, Mapping):
            return _ALPHA_LIST.validate_python(listed(given))
        ends = any(given.get(key) is not None for key in ("min", "max"))
        if ends and given.get("ratio") is not None:
            raise Invalid("ratio cannot go with min or max.", "give one or the other.", ("ratio",))
        form, unused = (AlphaRange, ("ratio",)) if ends else (AlphaRatio, ("min", "max"))
        return form.model_validate({k: v for k, v in given.items() if k not in unused})


def grid_size(name: ModelName, model: ModelConfig) -> int:
    """How many candidates a model tries at one degree. An automatic grid counts as it starts."""
    if name == "ols":
        return 1
    if isinstance(model.alphas, AlphaRange | AlphaRatio):
        alphas = model.alphas.count
    else:
        alphas = len(model.alphas) if model.alphas else _AUTOMATIC_ALPHAS
    if name == "elastic_net":
        return alphas * (len(model.l1_ratio) if model.l1_ratio else _AUTOMATIC_MIXES)
    return alphas * (len(model.gamma) if name == "relaxed_lasso" else 1)


def by_name(given: Any) -> Any:
    """Every way of listing models, as a mapping from name to settings."""
    given = listed(given)
    if isinstance(given, list | tuple):
        if not all(isinstance(name, str) for name in given):
            raise Invalid(
                "a list of models can hold only their names.",
                "to give settings, leave out the dashes: models: {lasso: {alphas: [0.1, 1]}}.",
            )
        given = dict.fromkeys(given)
    if isinstance(given, Mapping):
        return {name: {} if keys is None else keys for name, keys in given.items()}
    return given


def _keys_apply(models: dict[ModelName, ModelConfig]) -> dict[ModelName, ModelConfig]:
    if not models:
        raise Invalid("no model is listed.", "name one, or leave the key out for the defaults.")
    for name, model in models.items():
        for key, field in ModelConfig.model_fields.items():
            if key not in MODEL_KEYS[name] and getattr(model, key) != field.default:
                owners = ", ".join(other for other, keys in MODEL_KEYS.items() if key in keys)
                raise Invalid(f"{name} takes no {key}.", f"that key is for {owners}.", (name, key))
        if name == "ridge" and isinstance(model.alphas, AlphaRatio):
            raise Invalid(
                "ridge has no largest alpha to count down from.",
                "give {min, max, count} or a list, or leave it empty for an automatic grid.",
                (name, "alphas"),
            )
    return models


Models = Annotated[
    dict[ModelName, ModelConfig], BeforeValidator(by_name), AfterValidator(_keys_apply)
]
