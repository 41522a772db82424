"""The `models` section: which penalties compete, and on which grids."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    GetPydanticSchema,
    TypeAdapter,
    create_model,
    field_validator,
    model_validator,
)

from regx.config.fields import (
    Fractions,
    Invalid,
    NonNegative,
    Pair,
    Positive,
    Range,
    Section,
    listed,
    one_of,
    pairs_listed,
    whole_number,
)
from regx.config.limits import MAX_GRID
from regx.engine.parts.rules import HIGHEST_ORDER
from regx.engine.penalties import OPTIONS, PENALTIES
from regx.engine.penalties.grids import COUNT, RATIO, RelativeGrid
from regx.engine.penalties.penalty import Option
from regx.engine.selection.model_spec import ModelSpec

DEFAULT_MODELS = tuple(name for name, penalty in PENALTIES.items() if penalty.by_default)


class AlphaRange(Range):
    """A geometric grid between two alphas."""

    min: Positive = Field(description="The smallest alpha.")
    max: Positive = Field(description="The largest alpha.")
    count: int = Field(default=COUNT, ge=1, le=MAX_GRID, description="How many alphas.")


class AlphaRatio(Section):
    """A geometric grid down from the smallest alpha at which every coefficient is zero."""

    count: int = Field(default=COUNT, ge=1, le=MAX_GRID, description="How many alphas.")
    ratio: float = Field(default=RATIO, gt=0, lt=1, description="Smallest alpha over largest.")


_ALPHA_LIST: TypeAdapter[tuple[float, ...]] = TypeAdapter(
    Annotated[tuple[NonNegative, ...], Field(min_length=1, max_length=MAX_GRID)],
    config={"allow_inf_nan": False, "defer_build": True},
)
_PAIRS: TypeAdapter[tuple[tuple[str, str], ...]] = TypeAdapter(
    tuple[Pair, ...], config={"defer_build": True}
)


class ModelSearch(Section):
    """One model's alphas. `ModelConfig` adds a key for each option that any penalty has."""

    alphas: tuple[float, ...] | AlphaRange | AlphaRatio | None = Field(
        default=None, description="A list, {min, max, count} or {count, ratio}; empty is automatic."
    )
    pairs: Literal["auto"] | int | tuple[tuple[str, str], ...] = Field(
        default="auto", description="Additive: how many pairs to look for at most, or the pairs."
    )
    order: Literal["auto"] | int = Field(
        default="auto", description="Additive: the most columns in one term; 1 is curves alone."
    )

    @field_validator("order", mode="before")
    @classmethod
    def _parse_order(cls, written: Any) -> Any:
        order = written if written == "auto" else whole_number(str(written), 1, HIGHEST_ORDER)
        if order is None:
            raise Invalid(f'expected auto, or 1 to {HIGHEST_ORDER}, but got "{written}".')
        return order

    @model_validator(mode="after")
    def _check_order_allows_pairs(self) -> Self:
        if self.order == 1 and self.pairs not in ("auto", 0, ()):
            raise Invalid(
                "an order of 1 allows no pairs.", "raise it, or remove pairs.", ("order",)
            )
        return self

    @field_validator("pairs", mode="before")
    @classmethod
    def _parse_pairs(cls, written: Any) -> Any:
        if isinstance(written, list | tuple):
            return _PAIRS.validate_python(pairs_listed(written))
        if written == "auto":
            return written
        count = whole_number(str(written), 0, 99)
        if count is not None:
            return count
        raise Invalid(
            f'expected auto, a number up to 99, or a list of pairs, but got "{written}".',
            "write pairs as [[first, second], [third, fourth]].",
        )

    @field_validator("alphas", mode="before")
    @classmethod
    def _parse_alphas(cls, written: Any) -> Any:
        # Choosing the form here gives one error, where the union would give one for each form.
        if written is None or isinstance(written, AlphaRange | AlphaRatio):
            return written
        if not isinstance(written, Mapping):
            return _ALPHA_LIST.validate_python(listed(written))
        if all(written.get(key) is None for key in ("min", "max")):
            return AlphaRatio.model_validate(_without(written, "min", "max"))
        if written.get("ratio") is not None:
            raise Invalid("ratio cannot go with min or max.", "give one or the other.", ("ratio",))
        return AlphaRange.model_validate(_without(written, "ratio"))

    def spec(self, name: str) -> ModelSpec:
        """Return these settings for the named model, in the engine's terms."""
        penalty = PENALTIES[name]
        options = {option.name: getattr(self, option.name) for option in penalty.options}
        grid: Sequence[float] | RelativeGrid | None
        if isinstance(self.alphas, AlphaRange):
            grid = np.geomspace(self.alphas.min, self.alphas.max, self.alphas.count).tolist()
        elif isinstance(self.alphas, AlphaRatio):
            grid = RelativeGrid(self.alphas.count, self.alphas.ratio)
        else:
            grid = self.alphas
        return ModelSpec(penalty, grid, options)


def _without(settings: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in keys}


def _option_field(option: Option) -> Any:
    """Return the type and the field of the key that sets one of a penalty's options."""
    if option.searched:
        kind = Fractions if option.default else Fractions | None
        return kind, Field(default=option.default, description=option.description)
    return float, Field(
        default=option.default, gt=0, le=option.highest, description=option.description
    )


ModelConfig = create_model(
    "ModelConfig",
    __base__=ModelSearch,
    **{name: _option_field(option) for name, option in OPTIONS.items()},
)


def keys_of(name: str) -> list[str]:
    """Return the keys that the named model takes."""
    penalty = PENALTIES[name]
    keys = []
    if penalty.has_alpha:
        keys.append("alphas")
    if penalty.own_basis:
        keys += ["pairs", "order"]
    return keys + [option.name for option in penalty.options]


def by_name(written: Any) -> Any:
    """Turn any way of listing models into a mapping from name to settings."""
    written = listed(written)
    if isinstance(written, list | tuple):
        if not all(isinstance(name, str) for name in written):
            raise Invalid(
                "a list of models can hold only their names.",
                "to give settings, leave out the dashes: models: {lasso: {alphas: [0.1, 1]}}.",
            )
        written = dict.fromkeys(written)
    if isinstance(written, Mapping):
        return {name: {} if keys is None else keys for name, keys in written.items()}
    return written


def _check_model_keys(models: dict[str, ModelSearch]) -> dict[str, ModelSearch]:
    """Refuse an empty list of models, and any key that its model does not take."""
    if not models:
        raise Invalid("no model is listed.", "name one, or leave the key out for the defaults.")
    for name, model in models.items():
        for key, field in ModelConfig.model_fields.items():
            if key not in keys_of(name) and getattr(model, key) != field.default:
                owners = ", ".join(owner for owner in PENALTIES if key in keys_of(owner))
                raise Invalid(f"{name} takes no {key}.", f"that key is for {owners}.", (name, key))
        if not PENALTIES[name].selects and isinstance(model.alphas, AlphaRatio):
            raise Invalid(
                f"{name} has no largest alpha to count down from.",
                "give {min, max, count} or a list, or leave it empty for an automatic grid.",
                (name, "alphas"),
            )
    return models


# Read as a `ModelConfig`, which type checkers know only by its base.
_Search = Annotated[ModelSearch, GetPydanticSchema(lambda _, handler: handler(ModelConfig))]
Models = Annotated[
    dict[Annotated[str, one_of(PENALTIES)], _Search],
    BeforeValidator(by_name),
    AfterValidator(_check_model_keys),
]
