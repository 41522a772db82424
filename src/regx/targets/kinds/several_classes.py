"""One of three or more classes, fitted by multinomial regression."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from scipy.special import expit, logit, softmax

from regx.engine.arrays import Matrix, Vector
from regx.engine.families.metrics import ACCURACY, DEVIANCE, EXPLAINED, LOG_LOSS
from regx.engine.families.multinomial import Multinomial, likeliest_class
from regx.engine.rows.blocks import Block
from regx.engine.rows.predicted import Predicted
from regx.errors import RegxError
from regx.phrases import listing, number, percentage
from regx.result import Finding, ResultTable, records, table
from regx.table.spellings import in_order
from regx.table.table import Column, Table
from regx.targets.classes import MOST_CLASSES, Classes, class_counts, quoted, refuse_too_many
from regx.targets.kinds.categorical import ODDS_WORDING, Categorical
from regx.targets.kinds.yes_or_no import YesOrNo
from regx.targets.performance import ROUGH_SHARE, SAME_ERROR, AccuracyInWords, Performance
from regx.targets.scale import TargetScale
from regx.targets.settings import TargetSettings
from regx.targets.target import Comparison, Formats
from regx.targets.units import Odds, TargetUnits

QUADRATURE_POINTS = 16


class SeveralClasses(Categorical):
    kind = "multinomial"
    wording = ODDS_WORDING._replace(
        model="multinomial regression",
        average="share right",
        average_note="Values are the chance that the likeliest class is right.",
    )
    accepts = frozenset({"data.reference"})
    refused_models = frozenset({"adaptive_lasso"})

    headline = LOG_LOSS
    cv_metrics = (LOG_LOSS, DEVIANCE, EXPLAINED, ACCURACY)
    test_metrics = (LOG_LOSS, ACCURACY, DEVIANCE, EXPLAINED)
    stated_metrics = (LOG_LOSS, ACCURACY)
    row_metrics = (LOG_LOSS, ACCURACY)

    @property
    def family(self) -> Multinomial:
        return Multinomial(len(self.classes.names))

    @classmethod
    def find_classes(cls, table: Table, column: Column, settings: TargetSettings) -> Classes:
        """Return the sorted classes. The reference is the config's, or else the commonest."""
        commonest_first = list(class_counts(column))
        if column.levels is None or len(commonest_first) > MOST_CLASSES:
            refuse_too_many(column)
        if len(commonest_first) < 3:
            raise RegxError(
                f'"{column.name}" has fewer than three classes, which a multinomial model needs.',
                "leave --family out.",
            )
        names = tuple(in_order(commonest_first))
        wanted = commonest_first[0] if settings.reference is None else settings.reference
        reference = Classes(names).value_of(wanted)
        if np.isnan(reference):
            raise RegxError(
                f'{settings.where("data.reference")}: "{column.name}" has no "{wanted}", only '
                f"{quoted(names, 12)}."
            )
        return Classes(names, int(reference))

    def findings_on_kind(self, settings: TargetSettings) -> Iterator[Finding]:
        if settings.kind is not None and settings.reference is not None:
            return
        names = self.classes.names
        alternative = next(name for name in names if name != self.reference)
        yield Finding(
            "family",
            [self.name],
            f"{self.name} has {len(names)} classes, so this is a {self.wording.model}. It "
            f'gives each class a probability, and effects are against "{self.reference}".',
            f"--set {shlex.quote(f'data.reference={alternative}')}",
            "note",
            {"data.family": self.kind, "data.reference": self.reference},
            action="compare with another class",
        )

    def as_number(self, y: Vector) -> Vector:
        """Return 1 for the reference class and 0 for any other: a number for the data check."""
        return np.asarray(1.0 * (y == self.classes.reference))

    def reading_notes(self) -> list[str]:
        return [f"{len(self.classes.names)} classes"]

    def comparisons(self) -> list[Comparison]:
        """A logistic regression of each class against the reference, on the rows of those two.

        Its coefficients are the differences between those classes' (Begg and Gray 1984). A class
        that stands wholly apart then costs only its own effects.
        """
        comparisons = []
        for k, name in enumerate(self.classes.names):
            if name != self.reference:
                pair = self.as_kind(YesOrNo, classes=Classes((self.reference, name)))
                comparisons.append(Comparison(name, pair, (self.classes.reference, k)))
        return comparisons

    def linear_predictor(self, predictors: Matrix, outcome: str) -> Vector:
        """The log odds of the outcome against the reference."""
        place = self.classes.names.index(outcome)
        return predictors[:, place] - predictors[:, self.classes.reference]

    def expected(self, predictors: Matrix, outcome: str) -> Vector:
        return np.asarray(softmax(predictors, axis=1)[:, self.classes.names.index(outcome)])

    def expected_by_shift(self, predictors: Matrix, outcome: str) -> Callable[[float], Vector]:
        against_the_rest = logit(self.expected(predictors, outcome))
        return lambda shift: np.asarray(expit(against_the_rest + shift))

    @property
    def output_names(self) -> tuple[str, ...]:
        return self.classes.names

    def blank_if_per_class(self, values: Vector) -> Vector:
        """Return NaNs, since a value such as an intercept differs from class to class."""
        return np.full(len(values), np.nan)

    def coefficient_factors(self, coefficients: Vector) -> dict[str, Vector]:
        """Return no ratios, since only differences between classes' coefficients have meaning."""
        return {}

    def diagnostics(self, rows: Predicted, scale: TargetScale) -> dict[str, ResultTable]:
        return super().diagnostics(rows, scale) | {"confusion": self._confusion(rows)}

    def outcome_columns(self, rows: Predicted, scale: TargetScale) -> ResultTable:
        return table(
            actual=self._names[rows.observed.astype(np.int64)],
            predicted=self._likeliest(rows.predictors),
            probability=scale.predicted(rows.eta),
        )

    def outcome_formats(self, units: TargetUnits) -> Formats:
        return {
            "actual": ("actual", str),
            "predicted": ("predicted", str),
            "with probability": ("probability", units.amount),
        }

    def prediction_columns(self, predictors: Matrix, scale: TargetScale) -> ResultTable:
        columns = {"prediction": self._likeliest(predictors)}
        for name, chances in zip(self.classes.names, softmax(predictors, axis=1).T, strict=True):
            columns[f"probability={name}"] = chances
        return columns

    def predictors_from(self, predictions: ResultTable) -> Matrix:
        chances = [predictions[f"probability={name}"] for name in self.classes.names]
        return np.asarray(np.log(np.maximum(chances, 1e-300)).T)

    def outcome_and_mean(self, rows: Predicted) -> tuple[Vector, Vector]:
        return self.as_number(rows.observed), self.expected(rows.predictors, self.reference)

    @property
    def lift_name(self) -> str:
        return f"share with {self.name} = {self.reference}"

    def explained_predictor(self, predictors: Matrix, effects: Matrix) -> tuple[Vector, Matrix]:
        """Explain the log odds of each row's likeliest class.

        The other classes are weighted by their probabilities, averaged by Gauss-Legendre quadrature
        along the way from the typical row to this one.
        """
        likeliest, eta = likeliest_class(predictors)
        is_likeliest = np.arange(predictors.shape[1]) == likeliest[:, None]
        total = effects.sum(axis=0)
        shares = np.zeros(predictors.shape)
        for node, weight in zip(*np.polynomial.legendre.leggauss(QUADRATURE_POINTS), strict=True):
            between = np.where(is_likeliest, -np.inf, predictors - (node + 1) / 2 * total)
            shares += weight / 2 * softmax(between, axis=1)
        return eta, np.einsum("tik,ik->ti", effects, is_likeliest - shares)

    def predictors_for_model_json(self, predictors: list[dict[str, Any]]) -> dict[str, Any]:
        return {"by_class": predictors}

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"classes": self.classes.names, "reference": self.reference}

    @property
    def marked_classes(self) -> dict[int, str]:
        return {k: f"{self.name} = {name}" for k, name in enumerate(self.classes.names)}

    def intercepts_sentence(self, intercepts: Mapping[str, float]) -> str:
        by_class = [f"{name} {number(intercept)}" for name, intercept in intercepts.items()]
        return (
            f"Intercepts: {listing(by_class, 12)}. Only differences between classes mean anything."
        )

    def prediction_sentences(self) -> list[str]:
        return ["Each prediction is the likeliest class, and every class has its probability."]

    @property
    def class_count_words(self) -> str:
        return f" for {len(self.classes.names)} classes"

    def describe_compared_rows(self, rows: str) -> str:
        return f"the rows of each class and of {self.reference}"

    def units(self, rows: Block, outcome: str = "") -> TargetUnits:
        """Return the wording of predictions or, given an `outcome`, of effects on that class."""
        shares = self.shares(rows)
        if not outcome:
            return Odds(
                subject=self.name,
                measure="share right",
                outcome=self.name,
                typical=float(shares.max()),
                misses=("too confidently", "too cautiously"),
                miss_is_bias=False,
            )
        pair = f"{outcome} rather than {self.reference}"
        # The sample may lack both classes.
        share, reference_share = (
            shares[[self.classes.names.index(outcome), self.classes.reference]] + 1e-12
        )
        return Odds(
            subject=f"the chance of {pair}",
            measure="",
            outcome=f"odds of {pair}",
            typical=float(share / (share + reference_share)),
            chance=f"chance of {outcome}",
        )

    def accuracy_in_words(self, performance: Performance, units: TargetUnits) -> AccuracyInWords:
        accuracy = performance.scores[ACCURACY.name]
        guess_accuracy = performance.guess_scores[ACCURACY.name]
        log_loss = performance.scores[LOG_LOSS.name]
        guess_log_loss = performance.guess_scores[LOG_LOSS.name]
        sentences = [
            f"On {performance.rows_text}, the likeliest class is right {percentage(accuracy)} of "
            f"the time, against {percentage(guess_accuracy)} for always guessing the commonest.",
            f"Its log loss, which judges the probabilities, is {number(log_loss, 3)}, against "
            f"{number(guess_log_loss, 3)} for the base rates; lower is better.",
        ]
        cells = [cell for cell in records(performance.diagnostics["confusion"]) if cell["rows"]]
        ever_right = {cell["actual"] for cell in cells if cell["actual"] == cell["predicted"]}
        if never_right := {cell["actual"] for cell in cells} - ever_right:
            sentences.append(f"It gets every row of {listing(sorted(never_right))} wrong.")
        figures = {
            "classes": str(len(self.classes.names)),
            "predicted rightly": percentage(accuracy),
            "right by guessing": percentage(guess_accuracy),
        }
        is_rough = performance.explained < ROUGH_SHARE or accuracy <= guess_accuracy
        return AccuracyInWords(
            sentences,
            figures,
            measure="its log loss",
            is_better=log_loss < SAME_ERROR * guess_log_loss,
            is_clearly_better=not is_rough,
            is_rough=is_rough,
        )

    @property
    def _names(self) -> Vector:
        return np.array(self.classes.names, dtype=object)

    def _likeliest(self, predictors: Matrix) -> Vector:
        return self._names[likeliest_class(predictors)[0]]

    def _confusion(self, rows: Predicted) -> ResultTable:
        """For each actual class, how many of its rows are predicted as each."""
        count = len(self.classes.names)
        cells = rows.observed.astype(np.int64) * count + likeliest_class(rows.predictors)[0]
        return table(
            actual=self._names.repeat(count),
            predicted=np.tile(self._names, count),
            rows=np.bincount(cells, minlength=count**2),
        )
