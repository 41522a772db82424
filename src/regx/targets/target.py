"""What regx needs of any kind of target. Each kind is a subclass, in a file under `kinds`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.families.family import Family
from regx.engine.families.metrics import DEVIANCE, Metric
from regx.engine.path import CoefficientPath
from regx.engine.rows.blocks import Block
from regx.engine.rows.predicted import Predicted
from regx.errors import RegxError
from regx.phrases import number
from regx.result import Finding, ResultTable, table
from regx.table.table import Column, Table
from regx.targets.calibration import group_averages, numbered, tenths
from regx.targets.classes import Classes
from regx.targets.limits import Limits, TargetValues
from regx.targets.performance import AccuracyInWords, Performance
from regx.targets.scale import TargetScale
from regx.targets.settings import TargetSettings
from regx.targets.transforms import TRANSFORMS, Transform
from regx.targets.units import LARGEST_LOG, TargetUnits

Metrics = tuple[Metric, ...]
# By a table's heading: the key of the column that it shows, and how to write a cell of that.
Formats = dict[str, tuple[str, Callable[[Any], str]]]
# The keys of model.json that may describe the target.
SAVED_KEYS = {"target", "transform", "family", "classes", "baseline", "limits"}
SAVED_KEYS |= {"tweedie_power", "quantile"}


class Wording(NamedTuple):
    """The words in which a kind of target's results are given."""

    # What follows a penalty's name: "a lasso model", or "a lasso logistic regression".
    model: str
    # What a model must beat, after "guessing": "the mean".
    baseline: str
    # The name of the loss in a sentence: "squared error".
    loss: str
    # The scale of the coefficients, with a place for the target's name.
    link_scale: str
    # What the exponential of a coefficient is called, if it means anything.
    ratio: str | None = None
    # The fit with no penalty, as a label and as the subject of a sentence.
    unpenalised: str = "no penalty"
    unpenalised_fit: str = "The fit with no penalty"
    # Ends the note on an infinite effect: "it sets apart rows that have only zeros".
    set_apart: str = "only zeros"
    # What a group of rows' average is, with a place for the outcome; and a note that explains it.
    average: str = "{}"
    average_note: str = ""


class Outcomes(NamedTuple):
    """The target's distinct outcomes, which a column might give away."""

    codes: Index
    # In words: `churn`, or `whether claims is zero`.
    subject: str
    # Whether the outcome is all there is to predict.
    are_whole_target: bool


class Comparison(NamedTuple):
    """One of the fits that effects come from."""

    # The class that it sets against the reference, or "" if it is the only fit.
    outcome: str
    target: "Target"
    # The numbers of the reference and of that class, if the fit is to their rows alone.
    classes: tuple[int, ...] = ()


@dataclass(frozen=True)
class Target(ABC):
    """The column to predict, with the columns and settings that say what it means."""

    # The kind's name in `data.family`.
    kind: ClassVar[str]
    # Its link's name in `data.link`.
    link: ClassVar[str]
    wording: ClassVar[Wording]
    read_as: ClassVar[Literal["number", "code"]]
    # Of the config keys that only some kinds have, those that this one has.
    accepts: ClassVar[frozenset[str]]
    refused_models: ClassVar[frozenset[str]] = frozenset()
    # Of the data checks that suit only some kinds, those that suit this one.
    checks: ClassVar[frozenset[str]]
    # Which of "classes", "baseline" and "interval" its model.json has.
    saved_parts: ClassVar[frozenset[str]]

    # The deviance, under the name that selection gives it unless `cv.metric` names another.
    loss: ClassVar[Metric] = DEVIANCE
    # The metric that errors are stated in.
    headline: ClassVar[Metric]
    # The metrics reported for the folds and for the held-out rows, and those that sentences give.
    cv_metrics: ClassVar[Metrics]
    test_metrics: ClassVar[Metrics]
    stated_metrics: ClassVar[Metrics]
    # The headline and one more, both plain means over the rows, so that any rows can give them.
    row_metrics: ClassVar[tuple[Metric, Metric]]
    # The metric that needs only the order of the predictions, if it has one.
    ranking_metric: ClassVar[Metric | None] = None
    # In judging a gain, against chance or a simpler model, a row's loss counts as at most this.
    largest_chance_loss: ClassVar[float] = math.inf

    # The column that `y` comes from. For a time to an event, that is the event's.
    name: str
    # What stands beside its numbers in a sentence.
    unit: str = ""
    transform: Transform = field(default_factory=Transform)
    tweedie_power: float = 1.5
    quantile: float = 0.5
    # The loss with its width, if it needs one, once that has been set from the training rows.
    smoothed_family: Family | None = None
    # For a number: the ends of a logit link, and the highest prediction under a log link.
    logit_limits: tuple[float, float] | None = None
    ceiling: float = math.inf
    classes: Classes | None = None
    # The columns of these roles, where the table has them.
    duration: str | None = None
    exposure: str | None = None
    offset: str | None = None
    trials: str | None = None
    entry: str | None = None
    strata: str | None = None
    # In the order of their numbers.
    stratum_levels: tuple[str, ...] = ()
    # Whether the durations are written as lengths of time, such as `2h 50m`.
    has_clock_times: bool = False
    # What `Family.row_by_row` needs of a saved model.
    saved_baseline: Any = field(default=None, compare=False)

    @property
    @abstractmethod
    def family(self) -> Family:
        """The loss that is minimised."""

    @property
    def selecting_metrics(self) -> Metrics:
        """The metrics that `cv.metric` may name."""
        return tuple(metric for metric in self.cv_metrics if metric.selects)

    def as_kind(self, kind: type["Target"], **changes: Any) -> "Target":
        """The same columns, taken as another kind of target."""
        return kind(**(vars(self) | changes))

    # Reading and checking.

    @classmethod
    def for_cells(cls, codes: Column, untyped: Callable[[], Column]) -> type["Target"]:
        """The kind that this one's name stands for, given the column as this kind reads it.

        `untyped` reads the column again, as whatever its cells suggest.
        """
        return cls

    @classmethod
    def find_classes(cls, table: Table, column: Column, settings: TargetSettings) -> Classes | None:
        """The classes of a column that was read as codes. Raises if they do not suit this kind."""
        return None

    def by_values(
        self, y: Vector, whole: bool, two_classes: Callable[[], Classes | None]
    ) -> "Target":
        """Return the target as the kind that its sampled values suggest, if the config names none.

        `two_classes` reads the column again as codes, and gives its classes if it has just two.
        """
        return self

    def findings_on_kind(self, settings: TargetSettings) -> Iterator[Finding]:
        """Notes on what was decided about the target, with the config keys that record it."""
        yield from ()

    @property
    @abstractmethod
    def possible_values(self) -> str:
        """The values that it may take, in words."""

    def allows(self, y: Vector) -> Mask:
        """Which of these values it may take."""
        return self.family.distribution.allows(y)

    def as_number(self, y: Vector) -> Vector:
        """Return the target as one number for each row, for the data check's quick linear fits."""
        return self.transform.forward(y)

    def measurements(self, rows: Block) -> Vector:
        """Return the rows' values of the column that `data.target` names."""
        return rows.y

    def unlikeness(self, first_ranks: Vector, second_ranks: Vector) -> Vector:
        """Return a distance between the targets of pairs of rows, from their ranks."""
        return (first_ranks - second_ranks) ** 2

    def has_nothing_to_predict(self, lowest: float, highest: float) -> bool:
        """Whether a table with these ends of `y` leaves a model nothing to learn."""
        return lowest == highest

    def classes_to_keep_even(self, y: Vector) -> Classes | None:
        """Return the classes to stratify splits by, if any, given a sample of `y`."""
        return self.classes

    def outcomes(self, y: Vector) -> Outcomes:
        """Return each row's outcome as a code, for the check on columns that leak the target."""
        return Outcomes(y.astype(np.int64), self.name, are_whole_target=True)

    def reading_notes(self) -> list[str]:
        """What was done to the column, for the table of columns."""
        return []

    # Fitting and scoring.

    def scale(
        self, correction: float = 1.0, limits: Limits = (None, None), floor: float = -math.inf
    ) -> TargetScale:
        """Return the converter from a linear predictor to the target's own units."""
        return TargetScale(self.family.distribution, self.transform, correction, limits, floor)

    def limits(self, values: TargetValues, with_ceiling: bool) -> Limits:
        """The lowest and the highest value that it can have, where the training rows show any."""
        return None, None

    def with_link(self, link: str) -> "Target":
        """Return the same target under this link, if its kind has a choice of links."""
        return self

    def with_other_links(self, values: TargetValues) -> list["Target"]:
        """Return the same target under each other link that its values allow."""
        return []

    def informative_rows(self, rows: int, count_above_zero: Callable[[], int]) -> float:
        """Count the events or rarer outcomes, which limit how many effects can be estimated."""
        return count_above_zero()

    def least_slip(self, deviance_of_guessing: float) -> float:
        """Return the deviance above which one row's error suggests a mistake in its data."""
        return math.inf

    def comparisons(self) -> list[Comparison]:
        """The fits that its effects come from."""
        return [Comparison("", self)]

    def linear_predictor(self, predictors: Matrix, outcome: str) -> Vector:
        """Each row's linear predictor in the comparison of this outcome."""
        return predictors[:, 0]

    def expected(self, predictors: Matrix, outcome: str) -> Vector:
        """Each row's expected value, or its chance of this outcome, on the scale that is fitted."""
        return self.family.distribution.expected(predictors[:, 0])

    def expected_by_shift(self, predictors: Matrix, outcome: str) -> Callable[[float], Vector]:
        """Return `expected` as a function of a shift in the outcome's linear predictor."""
        return lambda shift: self.expected(predictors + shift, outcome)

    # Outputs.

    @property
    def output_names(self) -> tuple[str, ...]:
        """The class of each linear predictor. A model that has only one gives it no name."""
        return ("",)

    def blank_if_per_class(self, values: Vector) -> Vector:
        """Return the values if the model has one linear predictor, and NaNs if it has several."""
        return values

    @property
    def has_percentages(self) -> bool:
        """Whether tables give its effects as percentages."""
        return self.transform.multiplies

    def factors(self, effects: Vector, suffix: str = "") -> dict[str, Vector]:
        """Effects as the percentages or ratios that they stand for, by column name."""
        effects = np.where(effects < LARGEST_LOG, effects, np.nan)
        if self.has_percentages:
            return {f"percent{suffix}": 100 * np.expm1(effects)}
        return {f"ratio{suffix}": np.exp(effects)} if self.wording.ratio else {}

    def coefficient_factors(self, coefficients: Vector) -> dict[str, Vector]:
        """Return coefficients as percentages or ratios, by column name, if those have meaning."""
        return self.factors(coefficients)

    def diagnostics(self, rows: Predicted, scale: TargetScale) -> dict[str, ResultTable]:
        """The tables that show how its predictions fare, by the names of their files."""
        return {"deciles": numbered(group_averages(rows, scale, tenths(rows)))}

    def test_assumptions(
        self, fit: CoefficientPath, sample: Block
    ) -> tuple[dict[str, ResultTable], list[Finding]]:
        """Tests of what the model assumes, on some of its training rows, and what they find."""
        return {}, []

    def outcome_columns(self, rows: Predicted, scale: TargetScale) -> ResultTable:
        """What happened to each row, and what was predicted."""
        actual = scale.actual(rows.y)
        predicted = scale.predicted(rows.eta)
        return table(actual=actual, predicted=predicted, residual=actual - predicted)

    def outcome_formats(self, units: TargetUnits) -> Formats:
        """How a page shows `outcome_columns`."""
        return {"actual": ("actual", units.amount), "predicted": ("predicted", units.amount)}

    def prediction_columns(self, predictors: Matrix, scale: TargetScale) -> ResultTable:
        """What `predict` gives for new rows, apart from an interval."""
        return {"prediction": scale.expected(predictors[:, 0])}

    def explained_predictor(self, predictors: Matrix, effects: Matrix) -> tuple[Vector, Matrix]:
        """Return the one linear predictor that `--explain` divides up, and each term's part of it.

        `effects` is terms by rows by linear predictors, and the parts are terms by rows.
        """
        return predictors[:, 0], effects[:, :, 0]

    def saved(self, fit: CoefficientPath) -> dict[str, Any]:
        """The keys of model.json that describe the target."""
        return {
            "target": self.asked_for,
            "transform": self.transform.name,
            "family": self.kind,
            "link": self.link,
            "tweedie_power": self.tweedie_power,
        }

    def predictors_for_model_json(self, predictors: list[dict[str, Any]]) -> dict[str, Any]:
        """The keys of model.json that hold these linear predictors."""
        return predictors[0]

    @classmethod
    def may_be_saved_with(cls, parts: set[str]) -> bool:
        """Whether a model.json of this `family` may have just these of the `saved_parts`."""
        return parts == cls.saved_parts

    @classmethod
    def from_saved(cls, keys: Mapping[str, Any]) -> "Target":
        """The target that a model.json's `SAVED_KEYS` describe."""
        return cls(
            name=keys["target"],
            transform=TRANSFORMS[keys["transform"]],
            tweedie_power=keys["tweedie_power"],
            quantile=keys["quantile"] or 0.5,
            logit_limits=None if None in keys["limits"] else keys["limits"],
            classes=Classes(keys["classes"]) if keys["classes"] else None,
        )

    def at_times(self, times: Sequence[Any], given: Any = None) -> Self:
        """The same target, with columns for these times, for rows that have lasted to `given`."""
        if times or given is not None:
            raise RegxError(
                "times are only for a model of the time to an event.", "leave them out."
            )
        return self

    def survival_hazards(self) -> dict[str, Matrix]:
        """By column: two rows, of the baseline hazard up to its time and of that one's variance.

        Each has a value for all the rows, and then for each stratum.
        """
        return {}

    def further_columns(
        self, rows: Predicted, parts: Callable[[], dict[str, Vector]]
    ) -> ResultTable:
        """What else `predict` gives. `parts` has each term's part of the linear predictor."""
        return {}

    def summary(self) -> dict[str, Any]:
        """The keys of summary.json that describe the target."""
        return {
            "target": self.name,
            "transform": self.transform.name,
            "family": self.kind,
            "link": self.link,
        }

    @property
    def columns_for_errors(self) -> tuple[str, ...]:
        """The columns of a new table from which `predict` measures its errors."""
        return (self.name,)

    # Evaluating a saved model.

    def on_own_scale(self) -> "Target":
        """Return the target as its predictions are scored: with no transform or chosen link."""
        return self

    @property
    def outcome_cells(self) -> dict[str, Literal["number", "code", "duration"]]:
        """The columns that say what happened to a row, and how each is read."""
        return {self.name: self.read_as}

    @property
    def outcome_classes(self) -> Classes | None:
        """The classes by which a new table's outcomes are read."""
        return self.classes

    def predictors_from(self, predictions: ResultTable) -> Matrix:
        """Return the linear predictors behind some `prediction_columns`; by default, their logs."""
        return np.asarray(np.log(np.maximum(predictions["prediction"], 1e-100))[:, None])

    def outcome_and_mean(self, rows: Predicted) -> tuple[Vector, Vector]:
        """Return one number for each row that any model predicts, and this model's mean for it."""
        return rows.y, self.scale().predicted(rows.eta)

    # Words.

    @property
    def average_name(self) -> str:
        """What a group of rows' average is: `share with churn = yes`, or `cost per unit of km`."""
        subject = f"{self.outcome} per unit of {self.exposure}" if self.exposure else self.outcome
        return self.wording.average.format(subject)

    @property
    def lift_name(self) -> str:
        """What the average of `outcome_and_mean` is."""
        return self.average_name

    @property
    def asked_for(self) -> str:
        """The column that `data.target` names."""
        return self.name

    @property
    def positive(self) -> str:
        """Of two classes, the one that counts as 1; or "" for a number."""
        return self.classes.names[-1] if self.classes else ""

    @property
    def reference(self) -> str:
        """The class that effects are against, or "" for a number."""
        return self.classes.names[self.classes.reference] if self.classes else ""

    @property
    def marked_classes(self) -> dict[int, str]:
        """The classes whose marks a report looks for, by number: `type = glass`."""
        return {}

    @property
    def outcome(self) -> str:
        """What a prediction is of: `orders`, or `churn = yes`."""
        return self.name

    @property
    def predicted(self) -> str:
        """What follows "predicting" in a report: `orders`, or `the time to death`."""
        return self.outcome

    @property
    def fitted(self) -> str:
        """What follows "predicting" where errors are on the fitted scale: `log(orders)`."""
        return self.transform.describe(self.name)

    @property
    def baseline(self) -> str:
        """What a fit with no features predicts, as words that follow "guessing"."""
        if self.offset:
            return "the offset alone"
        return "the average rate" if self.exposure else self.wording.baseline

    @property
    def choice(self) -> str:
        """What a setting may not apply to, in an error: `the poisson family`."""
        return f"the {self.kind} family"

    @property
    def link_sentence(self) -> str:
        """What a link that was chosen for it means, as a sentence."""
        return ""

    def average_text(self, average: float) -> str:
        """A group of rows' average prediction or actual value, for a table or an axis."""
        return number(average, 3)

    def guessing_sentences(self, base_rate: float, scores: str) -> list[str]:
        """What the terminal says of guessing on the held-out rows, given its scores as text."""
        return [f"Guessing {self.baseline}: {scores}."]

    def intercepts_sentence(self, intercepts: Mapping[str, float]) -> str:
        return f"Intercept {number(intercepts[''], 5)}."

    def prediction_sentences(self) -> list[str]:
        """What `predict` says that its predictions are."""
        return []

    @property
    def class_count_words(self) -> str:
        """Words for an error about size, such as " for 5 classes"; "" with one linear predictor."""
        return ""

    def describe_compared_rows(self, rows: str) -> str:
        """Name the rows that each effect is estimated on; `rows` is a phrase such as "500 rows"."""
        return rows

    def predicts_single_rows(self, share_of_zeros: float) -> bool:
        """Whether a prediction can be near its own row's value, and not only right on average."""
        return False

    @abstractmethod
    def units(self, rows: Block, outcome: str = "") -> TargetUnits:
        """Return the wording of this target's values and effects, or of those on one class."""

    @abstractmethod
    def accuracy_in_words(self, performance: Performance, units: TargetUnits) -> AccuracyInWords:
        """The report's sentences and figures on how good the model is."""
