"""What the sections are made of: a strict base model, and the kinds of value that keys share."""

import math
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    model_validator,
)
from pydantic_core import core_schema

from regx.config.limits import MAX_MIXES, MAX_SEED
from regx.errors import RegxError, did_you_mean

EMPTY = ("", "~", "null")


class Invalid(RegxError):
    """A config value that breaks a rule. `at` is the path from that value to the faulty key."""

    def __init__(self, message: str, hint: str | None = None, at: tuple[str, ...] = ()) -> None:
        super().__init__(message, hint)
        self.at = at

    def __str__(self) -> str:
        # pydantic encodes this as UTF-8, which an undecodable byte in a flag would break.
        return super().__str__().encode(errors="replace").decode()


class Section(BaseModel):
    """A frozen group of keys, in which an empty value means the default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, written: Any) -> Any:
        if isinstance(written, Mapping):
            for key in written:
                if key not in cls.model_fields:
                    raise Invalid("unknown key.", cls._suggest(str(key)), (str(key),))
        return without_empty(written)

    @classmethod
    def _suggest(cls, key: str) -> str:
        """Return the hint for an unknown key."""
        keys = cls.model_fields
        return did_you_mean(key, keys) or f"the keys here are {', '.join(keys)}."


def without_empty(written: Any) -> Any:
    """Drop the keys that have no value, so that they take their defaults."""
    if isinstance(written, Mapping):
        return {key: value for key, value in written.items() if value is not None}
    return written


def listed(written: Any) -> Any:
    """Wrap a single value in a list, and return anything else as it is."""
    return [written] if isinstance(written, str | int | float) else written


def pairs_listed(written: Any) -> Any:
    """Wrap a lone pair in a list, so that `[a, b]` means `[[a, b]]`."""
    is_flat = isinstance(written, list | tuple) and all(isinstance(name, str) for name in written)
    return [written] if is_flat and written else listed(written)


def whole_number(text: str, low: int, high: int) -> int | None:
    """Parse text as an integer from low to high, or return None if it is not one."""
    # Python refuses to convert thousands of digits.
    is_short_number = text.isdecimal() and len(text) < 10
    return int(text) if is_short_number and low <= int(text) <= high else None


def one_of(names: Iterable[str]) -> GetPydanticSchema:
    """Return a pydantic annotation that allows only these strings."""
    return GetPydanticSchema(lambda *_: core_schema.literal_schema(list(names)))


def _require_two_names(written: Any) -> Any:
    if not isinstance(written, list | tuple) or len(written) != 2 or written[0] == written[1]:
        raise Invalid("expected a pair of different columns.", "write it as [first, second].")
    return written


def _parse_bounds(written: Any) -> tuple[float, float]:
    """Read [low, high], in which an empty side is infinite."""
    hint = "write [low, high], with null for an open side: [0, null] means never negative."
    if not isinstance(written, list | tuple) or len(written) != 2:
        raise Invalid("expected a low and a high bound.", hint)
    sides = []
    for side, open_side in zip(written, (-math.inf, math.inf), strict=True):
        text = "" if side is None else str(side).strip().lower().replace(".inf", "inf")
        try:
            sides.append(open_side if text in EMPTY else float(text))
        except ValueError:
            raise Invalid(f'"{side}" is not a number.', hint) from None
    low, high = sides
    if not low <= high or low == math.inf or high == -math.inf:
        raise Invalid(f"no number lies from {low:g} up to {high:g}.", hint)
    return low, high


Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
NameList = Annotated[
    tuple[str, ...],
    BeforeValidator(listed),
    AfterValidator(lambda names: tuple(dict.fromkeys(names))),
]
Pair = Annotated[tuple[str, str], BeforeValidator(_require_two_names)]
Side = Annotated[float, Field(allow_inf_nan=True)]
Bounds = Annotated[tuple[Side, Side], BeforeValidator(_parse_bounds)]


class Range(Section):
    """A grid of `count` fractions from `min` to `max`. `AlphaRange` overrides the fields' types."""

    min: Fraction = Field(description="The first value.")
    max: Fraction = Field(description="The last value.")
    count: int = Field(default=10, ge=1, le=MAX_MIXES, description="How many values.")

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if self.min > self.max:
            raise Invalid(f"min ({self.min:g}) is above max ({self.max:g}).", "swap them.")
        if self.count == 1 and self.min < self.max:
            raise Invalid("one value cannot reach from min to max.", "raise the count.", ("count",))
        return self


def evenly_spaced(low: float, high: float, count: int) -> tuple[float, ...]:
    """Return even steps from low to high, rounded so that 0.3 is not 0.30000000000000004."""
    steps = (low + (high - low) * i / (count - 1) for i in range(count - 1))
    return (*(float(f"{step:.15g}") for step in steps), high)


def _expand_range(written: Any) -> Any:
    if isinstance(written, Mapping):
        grid = Range.model_validate(written)
        return evenly_spaced(grid.min, grid.max, grid.count)
    return listed(written)


Fractions = Annotated[
    tuple[Fraction, ...], Field(min_length=1, max_length=MAX_MIXES), BeforeValidator(_expand_range)
]
