"""What every target that is a number shares: an interval, limits, and errors in its own units."""

import math
from collections.abc import Callable

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.families.metrics import RMSE
from regx.engine.rows.blocks import Block
from regx.phrases import percentage
from regx.targets.limits import Limits, TargetValues
from regx.targets.performance import ROUGH_SHARE, SAME_ERROR, AccuracyInWords, Performance
from regx.targets.target import Outcomes, Target
from regx.targets.units import Percentages, TargetUnits

# A row is suspected of a data error only if its loss exceeds this share of guessing's mean loss.
LEAST_SLIP = 0.01
# A model is graded "rough" if its typical error exceeds this share of that of guessing.
ROUGH_ERROR = 0.9
# With fewer held-out rows, their error is unsure enough to give that of the folds too.
FEW_HELD_OUT = 100
# A number that is zero on this share of the rows can be predicted only on average.
MOSTLY_ZERO = 0.5


class Quantity(Target):
    read_as = "number"
    saved_parts = frozenset({"interval"})

    @property
    def effects_multiply(self) -> bool:
        return self.transform.multiplies or self.link == "log"

    def outcomes(self, y: Vector) -> Outcomes:
        return Outcomes(1 * (y > 0), f"whether {self.name} is zero", are_whole_target=False)

    def reading_notes(self) -> list[str]:
        return [f"fitted on the {self.transform.name} scale"] if self.transform.multiplies else []

    def limits(self, values: TargetValues, with_ceiling: bool) -> Limits:
        lowest, highest = values.limits()
        # Where effects multiply, one extreme cell could otherwise give any prediction.
        if with_ceiling and highest is None and self.effects_multiply and not values.has_offsets:
            highest = values.ceiling
        return lowest, highest

    def informative_rows(self, rows: int, count_above_zero: Callable[[], int]) -> float:
        """Count the rows above zero if those are the rarer. Otherwise they are no limit."""
        above_zero = count_above_zero()
        return above_zero if 2 * above_zero < rows else math.inf

    def least_slip(self, deviance_of_guessing: float) -> float:
        return LEAST_SLIP * deviance_of_guessing

    def guessing_sentences(self, base_rate: float, scores: str) -> list[str]:
        return []

    def predicts_single_rows(self, share_of_zeros: float) -> bool:
        return share_of_zeros < MOSTLY_ZERO

    def units(self, rows: Block, outcome: str = "") -> TargetUnits:
        weights = rows.weights_or_ones
        subject = f"{self.name} per unit of {self.exposure}" if self.exposure else self.name
        share_of_zeros = float(np.average(rows.y == 0, weights=weights))
        by_median = not self.exposure and share_of_zeros < MOSTLY_ZERO
        if by_median:
            typical = float(np.quantile(rows.y, 0.5, weights=weights, method="inverted_cdf"))
        else:
            exposure = 1.0 if rows.exposure is None else rows.exposure
            typical = float(weights @ rows.y / np.sum(weights * exposure))
        units = Percentages if self.effects_multiply else TargetUnits
        return units(subject, subject, subject, typical, self.unit, by_median)

    def accuracy_in_words(self, performance: Performance, units: TargetUnits) -> AccuracyInWords:
        if not performance.predicts_single_rows:
            return self._on_average(performance, units)
        typical = units.amount(units.typical)
        error = units.difference(performance.error)
        middle = "typical" if units.typical_is_median else "average"
        figures = {f"{middle} {units.subject}": typical, "typical error": error}
        against = ""
        error_ratio = 1 - performance.explained
        if (guess := performance.guess_error) is not None:
            figures["error of guessing"] = units.difference(guess)
            against = f", against {units.difference(guess)} for guessing {self.baseline}"
            error_ratio = performance.error / guess if guess else 1.0
        opening = "A typical value" if units.typical_is_median else "The average"
        sentences = [
            f"{opening} of {units.subject} is {typical}.",
            f"On {performance.rows_text}, the model is typically off by {error}{against}.",
        ]
        lower, higher = sorted([performance.error, performance.fold_error])
        is_small_test = performance.rows < FEW_HELD_OUT
        if is_small_test and higher - lower > 0.1 * performance.fold_error:
            error = f"{units.difference(lower)} to {units.difference(higher)}"
            sentences.append(
                "That is a small test. In cross-validation on the other rows, it is typically off "
                f"by {units.difference(performance.fold_error)}."
            )
        # A model that is chosen by its deviance may still be wildly off on a few rows.
        rmse = performance.scores[RMSE.name]
        is_wild = performance.is_held_out and rmse >= performance.guess_scores[RMSE.name]
        # A small test may lack such rows, which the folds then show.
        if is_small_test and performance.fold_guess_error is not None:
            is_wild |= performance.fold_error >= performance.fold_guess_error
        if self.exposure:
            error += f" in a row's {self.name}"
            sentences.append(f"Errors are in each row's {self.name}, and not per unit.")
        return AccuracyInWords(
            sentences,
            figures,
            measure="its typical error",
            is_better=error_ratio < SAME_ERROR,
            is_clearly_better=error_ratio <= ROUGH_ERROR,
            is_rough=performance.explained < ROUGH_SHARE or error_ratio > ROUGH_ERROR or is_wild,
            error=error,
        )

    def _on_average(self, performance: Performance, units: TargetUnits) -> AccuracyInWords:
        """Describe the accuracy for a target that is mostly zero, by how well rows are ranked."""
        sentences = [
            f"{self.name} is zero in {percentage(performance.zeros)} of the "
            f"{performance.rows_kind} rows, so a prediction can only be right on average.",
            f"The average of {units.subject} is {units.amount(units.typical)} in the whole table.",
            *performance.ranking_sentences(units),
        ]
        if performance.actual_total:
            sentences.append(performance.totals_sentence(units))
        lowest, highest = performance.by_size["actual"][[0, -1]]
        is_rough = performance.explained < ROUGH_SHARE
        return AccuracyInWords(
            sentences,
            performance.ranking_figures(units),
            measure="how it ranks rows",
            is_better=bool(highest > lowest),
            is_clearly_better=not is_rough,
            is_rough=is_rough,
        )
