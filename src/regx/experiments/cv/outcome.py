"""What `regx cv` finds."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from regx.engine.families.metrics import Metric
from regx.experiments.cv.decision import DecisionCost
from regx.experiments.cv.shapes import Shape
from regx.experiments.forecast.outcome import ForecastScores
from regx.model.schema import SavedModel
from regx.outcome import ModelSettings, Outcome
from regx.phrases import count, listing

_NEEDS = (
    "can be had from single columns",
    "needs pairs",
    "needs three columns at once",
    "needs four",
)


class Estimate(NamedTuple):
    """A metric's mean over the folds."""

    value: float
    standard_error: float
    # Between the folds, for a metric that reports it.
    deviation: float | None


# By the metric's name.
Estimates = dict[str, Estimate]


def estimate_columns(estimates: Mapping[str, tuple[Any, Any, Any]]) -> dict[str, Any]:
    """Return estimates as table columns: `cv_rmse`, `cv_rmse_se` and so on."""
    columns: dict[str, Any] = {}
    for name, (value, standard_error, deviation) in estimates.items():
        columns |= {f"cv_{name}": value, f"cv_{name}_se": standard_error}
        if deviation is not None:
            columns[f"cv_{name}_sd"] = deviation
    return columns


def _prefixed(prefix: str, scores: Mapping[str, float | None]) -> dict[str, float | None]:
    return {f"{prefix}_{name}": value for name, value in scores.items()}


@dataclass(frozen=True)
class Candidate:
    """One model at one alpha."""

    model: ModelSettings
    alpha: float
    cv: Estimates
    nonzero: int

    def columns(self) -> dict[str, Any]:
        scores = estimate_columns(self.cv)
        return self.model.columns() | {"alpha": self.alpha, **scores, "nonzero": self.nonzero}


@dataclass(frozen=True)
class Contender:
    """A model at its best alpha, and at the largest within one standard error of that."""

    best: Candidate
    one_se: Candidate
    # Whether it is within one standard error of the winner.
    tied: bool

    def columns(self) -> dict[str, Any]:
        one_se = {"alpha_1se": self.one_se.alpha, "nonzero_1se": self.one_se.nonzero}
        return self.best.columns() | one_se | {"tied": self.tied}


@dataclass(frozen=True)
class MeanBaseline:
    """A fit with no features: the training mean, or its rate where there is an exposure."""

    cv: Estimates
    tied: bool
    test: dict[str, float | None]
    # The target's mean on the scored rows: for a class, the base rate.
    actual: float

    def columns(self) -> dict[str, Any]:
        scores = estimate_columns(self.cv) | {"tied": self.tied} | _prefixed("test", self.test)
        return scores | {"actual": self.actual}


@dataclass(frozen=True)
class Selected:
    candidate: Candidate
    # By metric, and "coverage" of the interval. Each is None if no rows are held out. Otherwise a
    # stated metric also has `_low` and `_high`, the ends of its confidence interval.
    test: dict[str, float | None]
    train: dict[str, float]
    # By class, or under "" if the model has one linear predictor.
    intercepts: dict[str, float]
    # What the typical value is multiplied by, if the target is transformed.
    log_correction: float | None


@dataclass(frozen=True)
class FoldDescription:
    kind: str
    column: str | None
    folds: int
    repeats: int
    metric: str
    rule: str
    strict_pipeline: bool
    description: str
    # "test" or "out_of_fold": the rows in the tables of predictions.
    scored_rows: str


@dataclass(frozen=True)
class NestedCV:
    """The error of the whole selection, and what it chose in each fold, with its alpha."""

    error: Estimate
    choices: list[tuple[ModelSettings, float]]


@dataclass(frozen=True)
class CrossCheck:
    """The selected model as one of scikit-learn's estimators fits it."""

    estimator: str
    largest_difference: float
    nonzero: int
    kkt: float
    warning: str | None


@dataclass(frozen=True)
class Order:
    """An additive model's terms that have one number of columns."""

    columns: int
    terms: int
    # The share of the fit's variance that tables of so many columns can give, and of fewer cannot.
    share: float


@dataclass(frozen=True)
class CurvesTried:
    """What an automatic run's curves gained on its straight lines; None if they were not tried."""

    gain: float | None
    message: str


@dataclass(frozen=True)
class UnitErrors:
    """Out-of-fold scores, by metric: for units that the fold's fit had seen, and for new ones."""

    column: str
    known: dict[str, float]
    new: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class CVOutcome(Outcome):
    command = "cv"

    validation: FoldDescription
    # What the selection went by.
    metric: Metric
    models: dict[str, Contender]
    mean: MeanBaseline
    # None if its coefficients would be infinite.
    unpenalised: Contender | None
    selected: Selected
    # By category and metric: the error for a level that was never seen.
    unseen_levels: dict[str, dict[str, float]]
    # The alpha that each repeat alone would have chosen, if there are several.
    repeat_alphas: list[float] | None
    nested: NestedCV | None
    cross_check: list[CrossCheck]
    curves: CurvesTried | None
    # Whether the additive model is kept whatever its score, as it is under time.
    prefers_additive: bool
    # Largest first.
    shapes: list[Shape]
    # Empty unless the model is additive.
    orders: list[Order]
    model: SavedModel
    # Set if a number is validated forward.
    forecast: ForecastScores | None
    # Set if the config gives the costs of mistakes.
    decision: DecisionCost | None
    # Set if the model has a second fit, for the table's own units.
    units: UnitErrors | None = None
    # By metric: the held-out scores of gradient boosting, if a report tried it.
    boosting: dict[str, float] | None = None

    @property
    def shown_metric(self) -> Metric:
        """The selection's metric as people read it: a mean squared error is shown as its root."""
        return self.metric if self.metric.higher_is_better else self.overview.headline

    @property
    def baselines(self) -> list[Contender]:
        """The fit with no penalty, if there is one. The mean is the other baseline."""
        return [self.unpenalised] if self.unpenalised else []

    @property
    def scored_rows(self) -> str:
        return "held-out" if self.overview.rows.test else "out-of-fold"

    @property
    def size(self) -> str:
        """The selected model's size in words: `12 of 71 features`, or if additive `19 terms`."""
        chosen = self.selected.candidate
        if chosen.model.has_terms:
            return count(chosen.nonzero, "term")
        features = set(self.tables["coefficients"]["feature"])
        return f"{chosen.nonzero:,} of {count(len(features), 'feature')}"

    @property
    def interactions(self) -> list[Shape]:
        """The terms of several columns, largest first, each for the class where it is largest."""
        by_term: dict[str, Shape] = {}
        for shape in self.shapes:
            if len(shape.columns) > 1:
                by_term.setdefault(shape.term, shape)
        return list(by_term.values())

    def orders_sentences(self) -> list[str]:
        """Say how much of the fit needs each number of columns, if any term has several."""
        if not self.interactions:
            return []
        parts = []
        for order in self.orders:
            share = "under 1%" if order.share < 0.005 else f"{round(100 * order.share)}%"
            parts.append(f"{share} {_NEEDS[order.columns - 1]}")
        return [f"Of the variation in its fit, {listing(parts)}."]

    def interval_of(self, metric: Metric) -> tuple[float, float] | None:
        """Return the confidence interval of a held-out score, if it has one."""
        low, high = (self.selected.test.get(f"{metric.name}_{end}") for end in ("low", "high"))
        return (low, high) if low is not None and high is not None and low < high else None

    def horizon_sentence(self) -> str:
        return self.forecast.horizon_sentence() if self.forecast else ""

    def saved_model(self) -> SavedModel:
        return self.model

    def baseline_columns(self) -> dict[str, Any]:
        """Return summary.json's `baselines`."""
        unpenalised = {fit.best.model.name: fit.columns() for fit in self.baselines}
        boosting = {"boosting": _prefixed("test", self.boosting)} if self.boosting else {}
        baselines = {"mean": self.mean.columns()}
        if self.forecast:
            naive = self.forecast.naive
            baselines["naive"] = {"method": naive.method} | _prefixed("test", naive.test)
        return baselines | unpenalised | boosting

    def details(self) -> dict[str, Any]:
        details: dict[str, Any] = {
            "validation": asdict(self.validation),
            "models": {name: model.columns() for name, model in self.models.items()},
            "baselines": self.baseline_columns(),
            "selected": self._selected(),
            "unseen_levels": self.unseen_levels,
        }
        if self.forecast:
            details["forecast"] = self.forecast.summary()
        if self.decision:
            details["decision"] = self.decision.summary()
        if self.units:
            details["units"] = asdict(self.units)
        if alphas := self.repeat_alphas:
            ends = {"lowest_alpha": min(alphas), "highest_alpha": max(alphas)}
            details["repeats"] = {"alphas": alphas} | ends
        if self.nested:
            choices = [model.columns() | {"alpha": alpha} for model, alpha in self.nested.choices]
            error = estimate_columns({self.overview.headline.name: self.nested.error})
            details["nested"] = error | {"choices": choices}
        if self.curves:
            details["curves"] = asdict(self.curves)
        if self.cross_check:
            details["cross_check"] = list(map(asdict, self.cross_check))
        return details

    def _selected(self) -> dict[str, Any]:
        """summary.json's `selected`."""
        selected = self.selected
        table = self.tables["coefficients"]

        def by_feature(column: str) -> dict[str, Any]:
            """A column of the coefficients, by feature; within each class, if there are several."""
            by_class: dict[str, Any] = {name: {} for name in selected.intercepts}
            classes = table.get("class", [""] * len(table[column]))
            for name, feature, value in zip(classes, table["feature"], table[column], strict=True):
                by_class[name][feature] = value
            return dict(by_class.get("", by_class))

        keys: dict[str, Any] = {
            **selected.candidate.columns(),
            **_prefixed("test", selected.test),
            **_prefixed("train", selected.train),
            "intercept": selected.intercepts.get("", selected.intercepts),
            "coefficients": by_feature("coefficient"),
            "standardized": by_feature("standardized"),
        }
        if "coverage" in self.tables:
            keys["test_coverage_by_fifth"] = self.tables["coverage"]["coverage"]
        if selected.log_correction is not None:
            keys |= {"log_correction": selected.log_correction, "percent": by_feature("percent")}
        if self.orders:
            keys["orders"] = list(map(asdict, self.orders))
        return keys | ({"ratios": by_feature("ratio")} if "ratio" in table else {})
