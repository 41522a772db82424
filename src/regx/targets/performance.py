"""The few numbers that say how good a model is on rows that it did not see, and their wording."""

from dataclasses import dataclass
from typing import NamedTuple

from regx.phrases import count
from regx.result import ResultTable
from regx.targets.units import TargetUnits

# A model is graded "rough" if it explains less than this share of the deviance.
ROUGH_SHARE = 0.2
# It is also rough if it ranks fewer pairs of rows rightly than this.
ROUGH_RANKING = 0.7
# An error above this share of guessing's counts as no better.
SAME_ERROR = 0.99


class HighestRows(NamedTuple):
    """The rows with the highest actual values."""

    rows: int
    under_predicted: float
    actual: float
    predicted: float


@dataclass(frozen=True)
class Performance:
    # The target's name.
    target: str
    # Whether the rows were held out. If not, each is predicted by the fold that left it out.
    is_held_out: bool
    rows: int
    # Whether cross-validation shows it to be better than guessing.
    beats_guessing: bool
    # A chance, or a count that is mostly zero, is only ever right on average.
    predicts_single_rows: bool
    # The mean absolute error and, if it is known, that of guessing; and the same two in the folds.
    error: float
    guess_error: float | None
    fold_error: float
    fold_guess_error: float | None
    # The median and the ninth decile of the absolute errors.
    error_quantiles: list[float]
    # The share of the deviance of guessing that the model removes.
    explained: float
    # By metric: the model's scores that need no comparison with guessing, and those of guessing.
    scores: dict[str, float]
    guess_scores: dict[str, float]
    # The share of the rows whose target is zero.
    zeros: float
    # The average prediction and actual value of all the rows, and of their tenths by prediction.
    overall: ResultTable
    by_size: ResultTable
    # The rows' predictions and actual values, added up by any weights.
    predicted_total: float
    actual_total: float
    # As `Target.diagnostics` gives them.
    diagnostics: dict[str, ResultTable]
    highest: HighestRows | None
    # The share of the held-out rows that the prediction interval should hold, and does.
    coverage: tuple[float, float] | None

    @property
    def rows_kind(self) -> str:
        return "held-out" if self.is_held_out else "out-of-fold"

    @property
    def rows_text(self) -> str:
        if self.is_held_out:
            return count(self.rows, "held-out row")
        return f"{count(self.rows, 'row')}, each predicted by a fit that left it out"

    def ranking_sentences(self, units: TargetUnits) -> list[str]:
        """State the actual average among the rows that are predicted highest, and lowest."""
        if not self.ranks_rows:
            return []
        actual = self.by_size["actual"]
        sizes = self.by_size["rows"][[0, -1]]
        lowest, highest = ("tenth" if len(actual) == 10 else f"{size:,}" for size in sizes)
        return [
            f"Among {self.rows_text}, it is {units.amount(actual[-1])} in the {highest} that the "
            f"model ranks highest, and {units.amount(actual[0])} in the {lowest} that it ranks "
            "lowest."
        ]

    def ranking_figures(self, units: TargetUnits) -> dict[str, str]:
        """The target's average in all the rows, and in those predicted highest and lowest."""
        figures = {f"{units.measure}, in all rows": units.amount(units.typical)}
        if self.ranks_rows:
            actual = self.by_size["actual"]
            part = "tenth" if len(actual) == 10 else "group"
            figures[f"in the {part} ranked highest"] = units.amount(actual[-1])
            figures[f"in the {part} ranked lowest"] = units.amount(actual[0])
        return figures

    def totals_sentence(self, units: TargetUnits) -> str:
        """Set the sum of the predictions against the actual total, and against chance."""
        actual = self.actual_total
        error = actual * self.overall["standard_error"][0] / self.overall["actual"][0]
        chance = float(f"{2 * error:.2g}")
        predicted, happened = (units.total(total) for total in (self.predicted_total, actual))
        return (
            f"The predictions for these rows add up to {predicted}, which is "
            f"{self.predicted_total / actual:.0%} of the actual {happened}; chance alone moves "
            f"such a total by up to about {units.total(chance)}."
        )

    @property
    def ranks_rows(self) -> bool:
        return self.beats_guessing and len(self.by_size["actual"]) > 1


@dataclass(frozen=True)
class AccuracyInWords:
    sentences: list[str]
    # Each figure by its caption.
    key_figures: dict[str, str]
    # What the model is compared with guessing by, such as "its typical error"; whether it is
    # better by that at all, and whether clearly so.
    measure: str
    is_better: bool
    is_clearly_better: bool
    is_rough: bool
    # The typical error of one row's prediction, where that means something.
    error: str | None = None

    @staticmethod
    def by_ranking(
        sentences: list[str], figures: dict[str, str], ranked_rightly: float
    ) -> "AccuracyInWords":
        """Grade a model by its AUC or concordance, `ranked_rightly`, which may be NaN."""
        is_clearly_better = ranked_rightly >= ROUGH_RANKING
        return AccuracyInWords(
            sentences,
            figures,
            measure="how it ranks rows",
            # With no pairs to rank, nothing denies what cross-validation showed.
            is_better=not ranked_rightly < 0.505,
            is_clearly_better=is_clearly_better,
            is_rough=not is_clearly_better,
        )
