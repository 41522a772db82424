"""model.json: plain, versioned JSON that says all there is to a fitted model."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from regx.config.fields import one_of
from regx.data.spacing import Spacing
from regx.engine.arrays import Matrix, Vector
from regx.errors import RegxError
from regx.model.predictors import LinearPredictor, Predictors
from regx.phrases import short
from regx.recipe.columns import CategoryColumn, SavedColumn
from regx.recipe.entry import Entry
from regx.recipe.saved import SavedRecipe
from regx.recipe.steps import load_step
from regx.recipe.steps.written_time import WrittenTime
from regx.recipe.training_format import TrainingFormat
from regx.result import json_text
from regx.targets import TARGET_KINDS
from regx.targets.kinds.number import LINKS, LogitNumber
from regx.targets.scale import TargetScale
from regx.targets.target import SAVED_KEYS, Target
from regx.targets.transforms import TRANSFORMS

FORMAT = 3
# An object that fits in this many characters is written on one line.
SHORT_OBJECT = 100
# An interval's end is at a limit if they differ by less than this share.
ROUNDING = 1e-12
_SAME_FOR_KNOWN_UNITS = ("target", "transform", "family", "classes")


class Interval(Entry):
    """A prediction interval, as Pearson residuals on the fitted scale at its two ends.

    A residual is in units of the root of the family's variance, which is 1 for least squares.
    """

    coverage: float
    # Rising linear predictors, with a `low` and a `high` for each: straight between, flat beyond.
    at: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    # In the target's own units: the limits that no end of an interval passes.
    lowest: float | None = None
    highest: float | None = None

    def residuals(self, eta: Vector) -> Matrix:
        """Return two rows: the residuals at the interval's low and high end, for each `eta`."""
        return np.array([np.interp(eta, self.at, end) for end in (self.low, self.high)])

    def within_limits(self, values: Vector) -> Vector:
        """Return an interval's ends, at a limit if they pass it, or reach it but for rounding."""
        for limit in (self.lowest, self.highest):
            if limit is not None:
                # A limit of zero is reached by cancelling numbers of the margins' size.
                size = abs(limit) or np.abs([*self.low, *self.high]).max()
                values = np.where(np.abs(values - limit) <= ROUNDING * size, limit, values)
        highest = np.inf if self.highest is None else self.highest
        return np.asarray(np.clip(values, self.lowest, highest))

    @model_validator(mode="after")
    def _has_ends_at_each_place(self) -> Self:
        if not 0 < len(self.at) == len(self.low) == len(self.high) or any(np.diff(self.at) <= 0):
            raise ValueError("an interval needs rising places, each with a low and a high end")
        return self


class Widening(Entry):
    """A row whose `column` lies h past `start` has 1 + h / `distance` times the usual variance."""

    column: str
    start: float
    distance: float = Field(gt=0)
    # The largest h at which forecasts were tested.
    tested: float = Field(ge=0)

    def variance_factors(self, times: Vector) -> Vector:
        # `fmax` takes a gap to be no distance.
        return np.asarray(1 + np.fmax(times - self.start, 0) / self.distance)


class OffsetColumn(Entry):
    """An offset or an exposure, as training wrote it."""

    name: str
    unit: str = ""
    duration: bool = False


class Hazard(Entry):
    """A baseline cumulative hazard, as a step function of `times`, and any variance of it."""

    times: tuple[float, ...] = Field(min_length=1)
    hazards: tuple[float, ...]
    variances: tuple[float, ...] = ()

    @model_validator(mode="after")
    def _rises(self) -> Self:
        columns = [self.times, self.hazards, self.variances or self.times]
        if len(set(map(len, columns))) > 1 or np.any(np.diff(columns) < 0):
            raise ValueError("a baseline needs rising times, each with its rising hazard")
        return self


class Doubt(Entry):
    """How unsure a Cox model's linear predictor is: see `targets/kinds/survival_doubt.py`."""

    terms: tuple[str, ...]
    means: tuple[float, ...]
    covariance: tuple[tuple[float, ...], ...]
    rest: float = Field(ge=0)

    @model_validator(mode="after")
    def _is_square(self) -> Self:
        if {*map(len, (self.means, self.covariance, *self.covariance))} != {len(self.terms)}:
            raise ValueError("a doubt needs a mean, and a row of covariances, for each term")
        return self


class Baseline(Hazard):
    """The baseline of all a Cox model's rows, with that of any strata."""

    event: str
    # Whether training had lengths of time, such as `12 days 03:00:00`, which are read in seconds.
    duration: bool = False
    # The event column's value for a censored row, and then for the event.
    classes: tuple[str, str] | None = None
    # The columns of these roles. That of the strata is among the model's, with the same levels.
    entry: str | None = None
    strata: str | None = None
    by_stratum: dict[str, Hazard] = Field(default={})
    doubt: Doubt | None = None


class Forecast(Entry):
    """Where the series of a table that was validated forward end, and how they would go on."""

    # The table's column that tells the time, and any that subdivides it.
    columns: tuple[str, ...] = Field(min_length=1)
    # How they stand for a date, if that became features.
    written: WrittenTime | None = None
    # The last time that the model was fitted to: seconds since 1970 for a date.
    last: float
    step: Spacing
    # Whether a unit had about one row at each time.
    is_series: bool
    # Whether the model clearly beat the naive forecast; None for a target that has none.
    beats_naive: bool | None = None
    # The columns that label a unit, and the cells of each unit that was still running.
    unit_columns: tuple[str, ...] = ()
    units: tuple[tuple[str, ...], ...] = ()

    @model_validator(mode="after")
    def _labels_each_unit(self) -> Self:
        if any(len(cells) != len(self.unit_columns) for cells in self.units):
            raise ValueError("a unit needs a cell for each of its columns")
        return self


class Decision(Entry):
    """A row is taken for the positive class if its chance is `threshold` or more."""

    threshold: float = Field(ge=0, le=1)
    # What each kind of mistake costs.
    false_positive: float = Field(gt=0)
    false_negative: float = Field(gt=0)

    def sentence(self, positive: str) -> str:
        return f'The decision is "{positive}" from a probability of {short(self.threshold)} up.'


class KnownUnits(Entry):
    """The model for rows whose level of `column` training had."""

    column: str
    model: "SavedModel"

    @model_validator(mode="after")
    def _has_the_label(self) -> Self:
        kinds = {column.name: column.kind for column in self.model.columns}
        if kinds.get(self.column) != "category":
            raise ValueError("the label of units is not one of its model's categories")
        return self


class SavedModel(Entry):
    """The whole file. docs/predicting.md says how its keys make a prediction."""

    format: int
    regx_version: str
    target: str
    transform: Annotated[str, one_of(TRANSFORMS)]
    family: Annotated[str, one_of(TARGET_KINDS)]
    # Before format 3 it is absent, and is the family's usual one.
    link: Annotated[str, one_of(LINKS)] | None = None
    tweedie_power: float = Field(default=1.5, gt=1, lt=2)
    quantile: float | None = Field(default=None, gt=0, lt=1)
    # Of two, the second counts as 1.
    classes: tuple[str, ...] | None = None
    baseline: Baseline | None = None
    # Columns added to the linear predictor: an offset as it is, an exposure by its logarithm.
    # Trials multiply the prediction.
    offsets: dict[Literal["offset", "exposure", "trials"], OffsetColumn] = Field(default={})
    # The lowest and the highest of their sum in training.
    offset_range: tuple[float, float] | None = None
    penalty: dict[str, str | bool | int | float | None]
    rows: int = Field(gt=0)
    refitted: bool
    data_sha256: str
    ids: tuple[str, ...]
    reading: TrainingFormat
    # Each is written and read by its `kind` of step, and derives some of the `columns`.
    steps: tuple[dict[str, Any], ...] = ()
    columns: tuple[Annotated[SavedColumn, Field(discriminator="kind")], ...]
    intercept: float | None = None
    # Each is written and read by its `kind` of term.
    terms: tuple[dict[str, Any], ...] | None = None
    # For several classes, in place of those two.
    by_class: tuple[LinearPredictor, ...] = ()
    # Numbers that mean missing, by column; the target may be among them.
    placeholders: dict[str, tuple[float, ...]] = Field(default={})
    # With a log target, `exp` gives the typical value, and this times it the expected one.
    log_correction: float = Field(default=1.0, gt=0)
    # Between two trials of one row, which widens its interval.
    trial_correlation: float = Field(default=0.0, ge=0, le=1)
    # Whether a customary code such as -999 is missing, if it is far outside a column's range.
    detect_placeholders: bool = False
    # The lowest and the highest prediction, if any. The interval is laid round the result.
    limits: tuple[float | None, float | None] = (None, None)
    # Of format 2: whether predictions stop at zero, with the interval laid round the fit itself.
    never_negative: bool = False
    # A class has none.
    interval: Interval | None = None
    # For each category that the model leans on: the interval of a row whose level is new.
    unseen_intervals: dict[str, Interval] = Field(default={})
    # For each number that it leans on, and that had no gaps: the interval of a row with one.
    gap_intervals: dict[str, Interval] = Field(default={})
    widening: Widening | None = None
    known_units: KnownUnits | None = None
    forecast: Forecast | None = None
    expected: dict[str, float | None]
    # The column by which those errors weigh the rows.
    weights: str | None = None
    # The column whose rows were kept together in validation.
    group: str | None = None
    decision: Decision | None = None

    @property
    def as_target(self) -> Target:
        """The target, as far as the file describes it."""
        keys = self.model_dump(include=SAVED_KEYS)
        target = TARGET_KINDS[self.family].from_saved(keys)
        offsets: dict[str, Any] = {role: column.name for role, column in self.offsets.items()}
        return replace(target, **offsets).with_link(self.link or target.link)

    @property
    def scale(self) -> TargetScale:
        floor = 0.0 if self.never_negative else -np.inf
        scale = self.as_target.scale(self.log_correction, self.limits, floor)
        return replace(scale, trial_correlation=self.trial_correlation)

    @property
    def recipe(self) -> SavedRecipe:
        steps = tuple(map(load_step, self.steps))
        return SavedRecipe(
            self.columns, steps, self.reading, self.placeholders, self.detect_placeholders
        )

    @property
    def outputs(self) -> tuple[LinearPredictor, ...]:
        """The model's one linear predictor, or that of each class."""
        if self.intercept is None or self.terms is None:
            return self.by_class
        return (LinearPredictor(intercept=self.intercept, terms=self.terms),)

    @model_validator(mode="after")
    def _terms_load(self) -> Self:
        try:
            recipe = self.recipe
        except (LookupError, TypeError, ValueError):
            raise ValueError("a step cannot be read") from None
        predictors = Predictors(self.outputs, recipe.variables)
        if not all(np.isfinite(slopes).all() for terms in predictors.terms for _, slopes in terms):
            raise ValueError("a coefficient is not a finite number")
        names = {term.name for terms in predictors.terms for term, _ in terms}
        if (
            self.baseline
            and self.baseline.doubt
            and not names.issuperset(self.baseline.doubt.terms)
        ):
            raise ValueError("the doubt does not match the terms")
        return self

    @model_validator(mode="after")
    def _family_matches(self) -> Self:
        parts = {"classes": self.classes, "baseline": self.baseline, "interval": self.interval}
        present = {name for name, part in parts.items() if part is not None}
        too_few_classes = self.classes is not None and len(self.classes) < 2
        kind = TARGET_KINDS[self.family]
        if too_few_classes or not kind.may_be_saved_with(present):
            raise ValueError("the classes, the baseline or the interval do not match the family")
        if self.decision and len(self.classes or ()) != 2:
            raise ValueError("a decision needs two classes")
        if "trials" in self.offsets and "data.trials" not in self.as_target.accepts:
            raise ValueError("trials do not match the family")
        if self.link not in (None, self.as_target.link):
            raise ValueError("the link does not match the family")
        lowest, highest = self.limits
        has_limits = lowest is not None and highest is not None and lowest < highest
        if isinstance(self.as_target, LogitNumber) and not has_limits:
            raise ValueError("a logit link needs a lower and a higher limit")
        known = self.known_units.model if self.known_units else self
        if any(getattr(known, key) != getattr(self, key) for key in _SAME_FOR_KNOWN_UNITS):
            raise ValueError("the model for known units predicts something else")
        if len(self.outputs) != self.as_target.family.outputs:
            raise ValueError("intercept or terms are missing")
        return self

    @model_validator(mode="after")
    def _columns_match(self) -> Self:
        for column in self.columns:
            special = column.variable.special
            if special and special != self.placeholders.get(column.name):
                raise ValueError("a column's special values do not match its placeholders")
        kinds = {column.name: column.kind for column in self.columns}
        if len(kinds) < len(self.columns):
            raise ValueError("a column is listed twice")
        if any(kinds.get(name) != "category" for name in self.unseen_intervals):
            raise ValueError("an interval for unseen levels does not match the columns")
        if any(kinds.get(name) != "number" for name in self.gap_intervals):
            raise ValueError("an interval for gaps does not match the columns")
        if self.baseline and self.baseline.by_stratum:
            levels = {c.name: list(c.shares) for c in self.columns if isinstance(c, CategoryColumn)}
            if levels.get(str(self.baseline.strata)) != list(self.baseline.by_stratum):
                raise ValueError("the strata do not match the columns")
        if self.widening and kinds.get(self.widening.column) != "number":
            raise ValueError("the time in which intervals widen does not match the columns")
        offsets = {column.name for column in self.offsets.values()}
        if {*self.recipe.sources, *offsets} & {self.target, self.as_target.name}:
            raise ValueError("the target is also one of the columns")
        return self


def _from_format_1(document: dict[str, Any]) -> dict[str, Any]:
    """Return a document of format 1 in the shape of format 2.

    Format 1 had one reading key, at the top, its terms had no kind, and its interval one width. It
    was always least squares, and read typed times as they are stored. All else that format 2 adds
    is off by default.
    """
    rest = dict(document)
    reading = {"missing_values": rest.pop("missing_values", None), "times_as_stored": True}
    if isinstance(terms := rest.get("terms"), list):
        rest["terms"] = [_with_kind(term) if isinstance(term, dict) else term for term in terms]
    if isinstance(interval := rest.get("interval"), dict):
        ends = {"low": [interval.get("low")], "high": [interval.get("high")]}
        rest["interval"] = interval | {"at": [0.0]} | ends
    return rest | {"family": "gaussian", "reading": reading}


def _with_kind(term: dict[str, Any]) -> dict[str, Any]:
    """Return a term of format 1 with the kind that its keys imply."""
    if term.get("categories"):
        return term | {"kind": "levels"}
    return term | {"kind": "number" if "missing" in term else "product"}


def model_text(document: dict[str, Any]) -> str:
    """Return the text of model.json, with each innermost list or short object on one line."""

    def on_one_line(match: re.Match[str]) -> str:
        entries = " ".join(line.strip() for line in match[2].split("\n"))
        is_too_long = match[1] == "{" and len(entries) > SHORT_OBJECT
        return match[0] if is_too_long else f"{match[1]}{entries}{match[3]}"

    # JSON has no line break within a string, and an inner list's first line ends with no comma.
    text = re.sub(r"(\[)\n((?:.*,\n)*.*)\n *(\])", on_one_line, json_text(document))
    return re.sub(r"(\{)\n((?:.*,\n)*.*)\n *(\})", on_one_line, text)


def read_model(path: Path) -> SavedModel:
    """Read a model.json of this format or of an earlier one."""
    hint = "give the model.json that regx cv wrote, or run regx cv again."
    try:
        document: Any = json.loads(path.read_bytes())
    except OSError as error:
        raise RegxError(f"{path} cannot be read: {error.strerror}.", hint) from error
    except (ValueError, RecursionError) as error:
        raise RegxError(f"{path} is damaged or is not JSON: {error}.", hint) from error
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise RegxError(f"{path} is not a regx model: it has no format number.", hint)
    if version > FORMAT:
        raise RegxError(
            f"{path} has format {version}, and this regx reads up to {FORMAT}.", "upgrade regx."
        )
    if version == 1:
        document = _from_format_1(document)
    # All that format 3 adds is off by default.
    document["format"] = FORMAT
    try:
        return SavedModel.model_validate_json(json.dumps(document), strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        fault = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        raise RegxError(f"{path} is damaged: {fault}.", hint) from error
