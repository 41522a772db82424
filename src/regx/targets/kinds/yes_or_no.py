"""One of two classes, fitted by logistic regression."""

import math
import shlex
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from regx.engine.arrays import Matrix
from regx.engine.families.binomial import Binomial
from regx.engine.families.metrics import AUC, BRIER, DEVIANCE, EXPLAINED, LOG_LOSS
from regx.engine.families.ranking import by_prediction
from regx.engine.rows.blocks import Block
from regx.engine.rows.predicted import Predicted
from regx.phrases import flag, percentage
from regx.result import Finding, ResultTable, table
from regx.table.table import Column, Table
from regx.targets.classes import Classes, class_counts, refuse_too_many, two_classes
from regx.targets.kinds.categorical import ODDS_WORDING, Categorical
from regx.targets.kinds.share import Share, log_odds
from regx.targets.performance import AccuracyInWords, Performance
from regx.targets.scale import TargetScale
from regx.targets.settings import TargetSettings
from regx.targets.target import Formats, Target
from regx.targets.units import Odds, TargetUnits

THRESHOLDS = (0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
GAINS_POINTS = 100
# The deviance of a class that was given a chance of one in twenty: -2 log 0.05.
SURPRISING_DEVIANCE = 6.0


class YesOrNo(Categorical):
    kind = "binomial"
    family = Binomial()
    wording = ODDS_WORDING._replace(
        model="logistic regression", set_apart="only one class", average="share with {}"
    )
    accepts = frozenset({"data.positive", "data.offset", "features.bounds", "decision.costs"})

    headline = LOG_LOSS
    cv_metrics = (LOG_LOSS, DEVIANCE, EXPLAINED, BRIER)
    test_metrics = (LOG_LOSS, AUC, BRIER, DEVIANCE, EXPLAINED)
    stated_metrics = (LOG_LOSS, AUC, BRIER)
    row_metrics = (LOG_LOSS, BRIER)
    ranking_metric = AUC

    @classmethod
    def for_cells(cls, codes: Column, untyped: Callable[[], Column]) -> type[Target]:
        """Over two different numbers, not all of them whole, are shares."""
        if codes.levels is not None and len(class_counts(codes)) <= 2:
            return cls
        column = untyped()
        return Share if column.kind == "number" and not column.whole else cls

    @classmethod
    def may_be_saved_with(cls, parts: set[str]) -> bool:
        return parts in (cls.saved_parts, Share.saved_parts)

    @classmethod
    def from_saved(cls, keys: Mapping[str, Any]) -> Target:
        return super().from_saved(keys) if keys["classes"] else Share.from_saved(keys)

    @classmethod
    def find_classes(cls, table: Table, column: Column, settings: TargetSettings) -> Classes:
        if column.levels is None:
            refuse_too_many(column)
        return two_classes(table, column, settings)

    def findings_on_kind(self, settings: TargetSettings) -> Iterator[Finding]:
        if settings.kind is not None and settings.positive is not None:
            return
        negative, positive = self.classes.names
        undo = f"--set {shlex.quote(f'data.positive={negative}')}"
        if self.classes.names == ("0", "1"):
            undo = flag("family", "gaussian")
        subject = "The model"
        if settings.kind is None:
            subject = (
                f'{self.name} has two values, "{negative}" and "{positive}", so this is a '
                f"{self.wording.model}. It"
            )
        message = f'{subject} predicts the probability of "{positive}".'
        treatment = {"data.family": self.kind, "data.positive": positive}
        yield Finding("family", [self.name], message, undo, "note", treatment)

    def reading_notes(self) -> list[str]:
        return [f'"{self.positive}" counts as 1']

    def informative_rows(self, rows: int, count_above_zero: Callable[[], int]) -> float:
        positives = count_above_zero()
        return min(positives, rows - positives)

    def least_slip(self, deviance_of_guessing: float) -> float:
        return SURPRISING_DEVIANCE

    def diagnostics(self, rows: Predicted, scale: TargetScale) -> dict[str, ResultTable]:
        tables = {"gains": _gains(rows), "thresholds": _thresholds(rows, scale)}
        return super().diagnostics(rows, scale) | tables

    def outcome_formats(self, units: TargetUnits) -> Formats:
        return super().outcome_formats(units) | {"actual": ("actual", self.classes.name_of)}

    def predictors_from(self, predictions: ResultTable) -> Matrix:
        return log_odds(predictions)

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"positive": self.positive}

    @property
    def outcome(self) -> str:
        return f"{self.name} = {self.positive}"

    @property
    def marked_classes(self) -> dict[int, str]:
        return {1: self.outcome}

    def guessing_sentences(self, base_rate: float, scores: str) -> list[str]:
        return [f"Guessing {self.baseline}, which is {percentage(base_rate)} there: {scores}."]

    def prediction_sentences(self) -> list[str]:
        return [f'Each prediction is the probability that {self.name} is "{self.positive}".']

    def units(self, rows: Block, outcome: str = "") -> TargetUnits:
        return Odds(
            subject=f"the chance of {self.outcome}",
            measure=f"share with {self.outcome}",
            outcome=f"odds of {self.outcome}",
            typical=float(self.shares(rows)[1]),
            chance=f"chance of {self.outcome}",
        )

    def accuracy_in_words(self, performance: Performance, units: TargetUnits) -> AccuracyInWords:
        auc = performance.scores[AUC.name]
        sentences = [
            f"The {units.measure} is {units.amount(units.typical)} in the whole table.",
            *performance.ranking_sentences(units),
        ]
        figures = performance.ranking_figures(units)
        if performance.ranks_rows and not math.isnan(auc):
            gains = performance.diagnostics["gains"]["share_of_positives"]
            reached = percentage(gains[GAINS_POINTS // 10])
            sentences.append(f"The likeliest tenth holds {reached} of all with {self.outcome}.")
            if units.typical < 0.5:
                figures.popitem()
                figures[f"of all with {self.outcome} are in the likeliest tenth"] = reached
        if not math.isnan(auc):
            sentences.append(
                "Given one row with that outcome and one without, it ranks them rightly "
                f"{units.amount(auc)} of the time (the AUC); chance would give 50%."
            )
        return AccuracyInWords.by_ranking(sentences, figures, auc)


def _gains(rows: Predicted) -> ResultTable:
    """Return the gains curve: the share of positives among each top share of rows by prediction."""
    positives, negatives = by_prediction(rows)
    caught = np.append(0, positives[::-1].cumsum())
    taken = np.append(0, (positives + negatives)[::-1].cumsum())
    shares = np.arange(GAINS_POINTS + 1) / GAINS_POINTS
    recall = np.interp(shares, taken / taken[-1], caught / (caught[-1] or np.nan))
    return table(share_of_rows=shares, share_of_positives=recall)


def _thresholds(rows: Predicted, scale: TargetScale) -> ResultTable:
    """Return the share flagged, the precision and the recall at several probability thresholds."""
    positives = rows.weights * rows.y
    base_rate = positives.sum() / rows.weights.sum()
    # For a rare class, even the lowest of the usual thresholds may flag no row.
    lower = [float(f"{k * base_rate:.1g}") for k in (1, 2) if 0 < k * base_rate < THRESHOLDS[0]]
    cuts = np.unique([*lower, *THRESHOLDS])
    is_flagged = scale.predicted(rows.eta) >= cuts[:, None]
    flagged = is_flagged @ rows.weights
    caught = is_flagged @ positives
    return table(
        threshold=cuts,
        flagged=flagged / rows.weights.sum(),
        precision=caught / np.where(flagged > 0, flagged, np.nan),
        recall=caught / (positives.sum() or np.nan),
    )
