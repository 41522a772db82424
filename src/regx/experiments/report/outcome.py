"""What `regx report` finds."""

from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal

from regx.experiments.cv.outcome import CVOutcome
from regx.experiments.cv.shapes import Shape
from regx.experiments.duplicates.outcome import DuplicatesOutcome
from regx.experiments.effects.outcome import EffectsOutcome
from regx.experiments.paths.outcome import PathsOutcome
from regx.experiments.report.errors import ErrorTables
from regx.experiments.report.examples import Example
from regx.experiments.report.penalties import Penalties
from regx.experiments.report.terms.ranking import Terms
from regx.experiments.report.terms.texts import TextUse
from regx.experiments.report.weak_spots import WeakSpots
from regx.experiments.stability.outcome import StabilityOutcome
from regx.model.schema import SavedModel
from regx.outcome import Outcome
from regx.targets.performance import Performance
from regx.targets.units import TargetUnits

Grade = Literal["usable", "rough", "unproven", "no_signal", "check_first"]
ALL_CLEAR = "The checks found nothing that needs your attention."


@dataclass(frozen=True)
class Answer:
    """Sentences, by the reader's question."""

    grade: Grade
    # Can the model be used? The first sentence says so by itself.
    verdict: list[str]
    accuracy: list[str]
    key_figures: dict[str, str]
    # For which rows?
    scope: list[str]
    # Empty if no finding is more than a note.
    look_first: list[str]
    # What matters most: a few sentences on each of a few things, and then any remarks on them all.
    drivers: list[list[str]]
    method: list[str]

    def paragraphs(self) -> dict[str, list[str]]:
        """Return the paragraphs by their headings, in the order in which they are read."""
        paragraphs = {
            "Verdict": self.verdict,
            "How far off it is": self.accuracy,
            "For which rows": self.scope,
            "Look at this first": self.look_first or [ALL_CLEAR],
            "What matters most": list(chain.from_iterable(self.drivers)),
            "What regx did": self.method,
        }
        if self.grade == "check_first":
            opening = {"Verdict": self.verdict, "Look at this first": self.look_first}
            paragraphs = opening | paragraphs
        return {heading: sentences for heading, sentences in paragraphs.items() if sentences}


@dataclass(frozen=True, kw_only=True)
class ReportOutcome(Outcome):
    command = "report"

    answer: Answer
    units: TargetUnits
    performance: Performance
    terms: Terms
    # Rows to start from, in the page's "what if" panel.
    examples: list[Example]
    # Under time: the chosen model's effect of the level, and of each cycle that it has.
    time_effects: list[Shape]
    texts: list[TextUse]
    errors: ErrorTables
    weak_spots: WeakSpots
    penalties: Penalties
    paths: PathsOutcome | None
    cv: CVOutcome
    # None where the table gives the experiment nothing to work on.
    duplicates: DuplicatesOutcome | None
    stability: StabilityOutcome | None
    effects: EffectsOutcome | None

    def details(self) -> dict[str, Any]:
        texts = {text.column: {"cv_error_without": text.error_without} for text in self.texts}
        return {
            "verdict": self.answer.grade,
            "answer": list(chain.from_iterable(self.answer.paragraphs().values())),
            "typical": self.units.typical,
            "baselines": self.cv.baseline_columns(),
            **({"decision": self.cv.decision.summary()} if self.cv.decision else {}),
            **({"texts": texts} if texts else {}),
        }

    def saved_model(self) -> SavedModel:
        return self.cv.model

    def parts(self) -> list[Outcome]:
        parts = (self.paths, self.cv, self.duplicates, self.stability, self.effects)
        return [part for part in parts if part]
