"""The `data` and `features` sections: where the rows come from, and what is made of the columns."""

import math
import sys
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from regx.builtin import TARGETS
from regx.config.fields import (
    Bounds,
    Invalid,
    NameList,
    NonNegative,
    Pair,
    Section,
    listed,
    one_of,
    pairs_listed,
    whole_number,
    without_empty,
)
from regx.config.limits import MAX_DEGREE
from regx.engine.terms.constraints import DIRECTIONS
from regx.targets import TARGET_KINDS
from regx.targets.kinds.number import LINKS
from regx.targets.transforms import TRANSFORMS

Degrees = Annotated[
    tuple[Annotated[int, Field(ge=1, le=MAX_DEGREE)], ...],
    Field(min_length=1),
    BeforeValidator(listed),
    AfterValidator(lambda degrees: tuple(sorted(set(degrees)))),
]
Value = TypeVar("Value")
ByName = Annotated[dict[str, Value], BeforeValidator(without_empty)]
AUTO = "auto"
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class DataConfig(Section):
    """The table. With both `path` and `builtin`, the file stands in for that built-in set."""

    path: Path | None = Field(default=None, description="A table, or a folder of Parquet files.")
    builtin: Annotated[str, one_of(TARGETS)] | None = Field(
        default=None, description="A built-in data set."
    )
    options: ByName[Any] = Field(
        default_factory=dict, description="The built-in set's own options, such as rows and seed."
    )
    target: str | None = Field(default=None, description="The column to predict.")
    family: Annotated[str, one_of([AUTO, *TARGET_KINDS])] = Field(
        default=AUTO, description="The kind of target; auto tells it from the values."
    )
    link: Annotated[str, one_of([AUTO, *LINKS])] = Field(
        default=AUTO, description="For a number: identity, log or logit; auto tries them."
    )
    logit_limits: Bounds | None = Field(
        default=None, description="[low, high] of the target, for a logit link; empty infers them."
    )
    positive: str | None = Field(
        default=None, description="The class counted as 1; empty is the yes, or the rarer."
    )
    reference: str | None = Field(
        default=None, description="Of several classes, the one that effects are against."
    )
    event: str | None = Field(
        default=None, description="The column that says if the target's time ended in the event."
    )
    entry: str | None = Field(
        default=None, description="For a time to an event: the time from which a row was at risk."
    )
    strata: str | None = Field(
        default=None,
        description="For a time to an event: a category with a baseline for each level.",
    )
    exposure: str | None = Field(
        default=None,
        description="A column, such as years insured, that a count or cost grows with.",
    )
    trials: str | None = Field(
        default=None, description="The column with the number of trials that the target is out of."
    )
    quantile: float | None = Field(
        default=None, gt=0, lt=1, description="Predict this quantile, such as 0.9, and no mean."
    )
    offset: str | None = Field(default=None, description="A column added to the linear predictor.")
    tweedie_power: float = Field(
        default=1.5,
        gt=1,
        lt=2,
        description="The power of the mean that a Tweedie variance follows.",
    )
    drop: NameList = Field(default=(), description="Columns to leave out.")
    categorical: NameList = Field(default=(), description="Number columns to treat as codes.")
    numeric: NameList = Field(default=(), description="Columns that stay features, as numbers.")
    text: NameList | None = Field(
        default=None, description="Columns of free text, used as words; a list replaces detection."
    )
    ids: NameList | None = Field(
        default=None, description="Columns that only label rows; a list replaces detection."
    )
    weights: str | None = Field(default=None, description="The column of row weights.")
    transform: Annotated[str, one_of(TRANSFORMS)] = Field(
        default="none", description="Fit the target as it is, or its logarithm."
    )
    log_correction: bool = Field(
        default=True, description="Scale a log model's predictions to add up to the actual total."
    )
    allow_exact_fit: bool = Field(
        default=False, description="Go on even if a few columns give the target exactly."
    )
    merge_spellings: bool = Field(
        default=True, description="Take South, SOUTH and south. as one level."
    )
    encoding: str | None = Field(default=None, description="The text encoding, if not UTF-8.")
    sheet: str | None = Field(default=None, description="The sheet of a workbook.")
    header: bool | int | None = Field(
        default=None, description="Whether there is a header, or its line, counting from 1."
    )
    delimiter: str | None = Field(
        default=None, description="What separates cells: one character, tab or whitespace."
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="The decimal mark.")
    date_format: str | None = Field(default=None, description="How dates read, such as %d/%m/%Y.")
    missing_values: NameList = Field(
        default=(), description="Further cell texts that mean missing."
    )
    placeholders: dict[str, Annotated[tuple[float, ...], BeforeValidator(listed)]] | None = Field(
        default=None, description="Numbers that mean missing, by column; a map replaces detection."
    )
    special_values: NameList = Field(
        default=(), description="Columns in which each placeholder has an effect of its own."
    )
    target_range: Bounds | None = Field(
        default=None, description="[low, high]: rows whose target is outside it are left out."
    )
    coerce: NameList = Field(default=(), description="Columns whose unreadable cells are missing.")
    detect_totals: bool = Field(default=True, description="Refuse a row that sums the others.")

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode("utf-8" if name is None else name)
        except (LookupError, ValueError):
            hint = "common ones are utf-8, cp1252, latin-1 and utf-16."
            raise Invalid(f'"{name}" is not a known text encoding.', hint) from None
        return name

    @field_validator("logit_limits")
    @classmethod
    def _check_limits(cls, limits: tuple[float, float] | None) -> tuple[float, float] | None:
        if limits is not None and not 0 < limits[1] - limits[0] < math.inf:
            raise Invalid("expected two finite numbers, the lower first.", "write [0, 100].")
        return limits

    @field_validator("header", mode="before")
    @classmethod
    def _parse_header(cls, written: Any) -> Any:
        text = str(written).lower()
        if written is None or text in _SWITCHES:
            return _SWITCHES.get(text)
        if line := whole_number(text, 1, sys.maxsize):
            return line
        raise Invalid(
            f'expected true, false or a line number, but got "{written}".',
            "lines count from 1; false means that the table has no header.",
        )

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if self.path is None:
            return self
        if self.builtin is not None and self.target is not None:
            raise Invalid("builtin cannot go with path.", "remove one of them.", ("builtin",))
        if self.builtin is None and self.target is None:
            hint = "pass --target COLUMN, or set data.target."
            raise Invalid("the column to predict is not named.", hint, ("target",))
        if self.options:
            raise Invalid("only a built-in data set takes options.", "remove them.", ("options",))
        return self


class FeaturesConfig(Section):
    """How columns become features, and how each is penalised."""

    scale: bool = Field(default=True, description="Standardise numbers before penalising.")
    polynomial: Degrees = Field(default=(1,), description="A degree, or degrees to search.")
    interactions: Annotated[tuple[Pair, ...], BeforeValidator(pairs_listed)] = Field(
        default=(), description="Pairs of columns to multiply."
    )
    max_levels: int | None = Field(
        default=None, ge=1, description="Pool all but this many of a category's commonest levels."
    )
    groups: ByName[NameList] = Field(
        default_factory=dict, description="Columns that the group lasso keeps or drops together."
    )
    keep: NameList = Field(default=(), description="Columns that are never penalised.")
    penalty_factors: ByName[NonNegative] = Field(
        default_factory=dict, description="A multiplier of the penalty for each column named."
    )
    bounds: ByName[Bounds] = Field(
        default_factory=dict, description="[low, high] for a coefficient, in its column's units."
    )
    monotone: ByName[Annotated[str, one_of(DIRECTIONS)]] = Field(
        default_factory=dict, description="By column: is the prediction increasing or decreasing?"
    )
    max_columns: int | None = Field(
        default=None, ge=1, description="The most columns of the table that the model may use."
    )
