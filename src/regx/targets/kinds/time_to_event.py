"""The time to an event, which some rows had not yet had when last seen. Fitted by Cox's model."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, Self, cast

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.families.baselines import Baseline, BaselineHazard
from regx.engine.families.cox import Cox
from regx.engine.families.metrics import CONCORDANCE, DEVIANCE, EXPLAINED
from regx.engine.path import CoefficientPath
from regx.engine.rows.blocks import Block
from regx.engine.rows.predicted import Predicted
from regx.errors import RegxError
from regx.phrases import cell_value, percentage
from regx.result import Finding, ResultTable, records
from regx.table import name_hints
from regx.table.table import Column, Table
from regx.targets.classes import Classes, class_counts, class_of, quoted, two_classes
from regx.targets.kinds.proportional_hazards import changing_effects, proportional_hazards
from regx.targets.kinds.survival_curves import NORMAL_95, RISK_GROUPS, survival_by_risk
from regx.targets.kinds.survival_doubt import Doubt
from regx.targets.kinds.survival_times import read_times
from regx.targets.performance import AccuracyInWords, Performance
from regx.targets.scale import TargetScale
from regx.targets.settings import TargetSettings
from regx.targets.target import Formats, Target, Wording
from regx.targets.units import Ratios, TargetUnits

FEWEST_CENSORED = 30
# The class of censored rows, in a table that has none.
UNNAMED = "(censored)"


@dataclass(frozen=True, kw_only=True)
class TimeToEvent(Target):
    """`y` is 1 for a row that ended in the event, and 0 for one that was censored."""

    kind = "cox"
    link = "log"
    family = Cox()
    wording = Wording(
        model="Cox regression",
        baseline="the same risk for all",
        loss="deviance",
        link_scale="log hazard of {}",
        ratio="hazard ratio",
        set_apart="no event, or all the first ones",
        average="relative hazard of {}",
        average_note="Values are hazards, against an average row's.",
    )
    read_as = "code"
    accepts = frozenset(
        {
            "data.event",
            "data.entry",
            "data.strata",
            "data.positive",
            "data.offset",
            "features.bounds",
        }
    )
    checks = frozenset({"formula", "give_aways", "follow_up"})
    saved_parts = frozenset({"baseline"})
    # A row's error depends on the other rows at risk.
    columns_for_errors = ()

    headline = DEVIANCE
    cv_metrics = (DEVIANCE, EXPLAINED)
    test_metrics = (CONCORDANCE, DEVIANCE, EXPLAINED)
    stated_metrics = (CONCORDANCE, DEVIANCE, EXPLAINED)
    row_metrics = (DEVIANCE, CONCORDANCE)
    ranking_metric = CONCORDANCE
    # The deviance grows with the size of the risk sets, but its noise is a coin toss's: 2 log 2.
    largest_chance_loss = 1.39

    duration: str
    # Of a saved model. `predict` gives survival to the `times`, from the one that is `given`.
    saved_baseline: Baseline | None = field(default=None, compare=False)
    doubt: Doubt | None = field(default=None, compare=False)
    times: tuple[float, ...] = ()
    given: float = -math.inf

    @property
    def event(self) -> str:
        """The value that marks the event. A model of format 2 does not record it."""
        return self.positive or "1"

    @property
    def possible_values(self) -> str:
        return " or ".join(self.outcome_classes.names)

    @classmethod
    def find_classes(cls, table: Table, column: Column, settings: TargetSettings) -> Classes:
        """Return the censored class and then the event. Raises if it is unclear which is which."""
        names = list(class_counts(column))
        is_named = settings.positive is not None
        event = "true" if settings.positive is None else class_of(settings.positive)
        if not is_named and name_hints.no_event(column.name):
            raise RegxError(
                f'"{column.name}" is named as if a yes meant that the event did not happen.',
                "say which value marks the event: --set data.positive=0, or --set data.positive=1.",
            )
        meanings = [class_of(name) for name in names]
        if meanings == [event] and not column.missing:
            return Classes((UNNAMED, names[0]))
        fault = f'the event column "{column.name}" has {quoted(names)}, and not 1 and 0.'
        if len(names) > 2:
            raise RegxError(fault, "write 1 where the event happened, and 0 elsewhere.")
        if not is_named and not set(meanings) <= {"true", "false"}:
            hint = "name the value that marks the event, with --set data.positive=VALUE."
            raise RegxError(fault, hint)
        return two_classes(table, column, settings)

    def findings_on_kind(self, settings: TargetSettings) -> Iterator[Finding]:
        if settings.kind is None:
            message = (
                f"{self.duration} is the time until {self.name} = {self.event}, or until the row "
                f"was last seen without it, so this is a {self.wording.model}."
            )
            columns = [self.duration, self.name]
            yield Finding("family", columns, message, None, "note", {"data.family": self.kind})

    def measurements(self, rows: Block) -> Vector:
        return np.asarray(rows.duration)

    def has_nothing_to_predict(self, lowest: float, highest: float) -> bool:
        """Whether no row has the event. A table in which every row has it can be fitted."""
        return highest == 0

    def classes_to_keep_even(self, y: Vector) -> Classes | None:
        """Stratify splits by the event, unless censored rows are few: a fit needs none of them."""
        return self.classes if np.count_nonzero(y == 0) >= FEWEST_CENSORED else None

    def reading_notes(self) -> list[str]:
        return [f'"{self.event}" counts as 1']

    def diagnostics(self, rows: Predicted, scale: TargetScale) -> dict[str, ResultTable]:
        survival = survival_by_risk(rows, as_clock_times=self.has_clock_times)
        return super().diagnostics(rows, scale) | survival

    def test_assumptions(
        self, fit: CoefficientPath, sample: Block
    ) -> tuple[dict[str, ResultTable], list[Finding]]:
        tests = proportional_hazards(fit, sample)
        if not tests:
            return {}, []
        return {"proportional_hazards": tests}, list(changing_effects(tests))

    def outcome_columns(self, rows: Predicted, scale: TargetScale) -> ResultTable:
        columns = super().outcome_columns(rows, scale)
        hazard = columns["predicted"] / rows.exposure
        return {"time": rows.duration} | columns | {"predicted": hazard}

    def outcome_formats(self, units: TargetUnits) -> Formats:
        return {
            "time": ("time", cell_value),
            "actual": ("actual", self.classes.name_of if self.classes else str),
            "predicted hazard": ("predicted", units.amount),
        }

    def saved(self, fit: CoefficientPath) -> dict[str, Any]:
        hazards = self.family.baseline(fit)
        doubt = Doubt.of(fit)
        baseline = {
            "event": self.name,
            **_saved_hazard(hazards.pooled),
            "duration": self.has_clock_times,
            "classes": self.classes.names if self.classes else None,
            "entry": self.entry,
            "strata": self.strata,
            "by_stratum": {
                self.stratum_levels[int(code)]: _saved_hazard(hazard)
                for code, hazard in hazards.by_stratum.items()
            },
            "doubt": doubt._asdict() if doubt else None,
        }
        return super().saved(fit) | {"baseline": baseline}

    @classmethod
    def from_saved(cls, keys: Mapping[str, Any]) -> Self:
        baseline = keys["baseline"]
        by_stratum = dict(enumerate(map(_loaded_hazard, baseline["by_stratum"].values())))
        return cls(
            name=baseline["event"],
            duration=keys["target"],
            entry=baseline["entry"],
            strata=baseline["strata"] if by_stratum else None,
            stratum_levels=tuple(baseline["by_stratum"]),
            has_clock_times=baseline["duration"],
            classes=Classes(baseline["classes"]) if baseline["classes"] else None,
            saved_baseline=Baseline(_loaded_hazard(baseline), cast(Any, by_stratum)),
            doubt=Doubt.from_saved(baseline["doubt"]) if baseline["doubt"] else None,
        )

    def at_times(self, times: Sequence[Any], given: Any = None) -> Self:
        last = cast(Baseline, self.saved_baseline).pooled.times[-1]
        read = partial(
            read_times, column=self.duration, last=last, as_clock_times=self.has_clock_times
        )
        checked = read(times)
        if given is None:
            return replace(self, times=checked)
        (start,) = read([given])
        if not checked or min(checked) < start:
            raise RegxError(f"--given {given} needs --times, with none before it.")
        return replace(self, times=checked, given=start)

    def survival_hazards(self) -> dict[str, Matrix]:
        baseline = cast(Baseline, self.saved_baseline)
        times = np.array(self.times)
        hazards = (baseline.pooled, *baseline.by_stratum.values())
        by_time = np.transpose([hazard.between(self.given, times) for hazard in hazards])
        return {f"survival={time:.15g}": rows for time, rows in zip(times, by_time, strict=True)}

    def further_columns(
        self, rows: Predicted, parts: Callable[[], dict[str, Vector]]
    ) -> ResultTable:
        """Return the chance of surviving to each time, with an interval round the log hazard."""
        if not self.times:
            return {}
        hazards, variances = np.empty((2, len(self.times), len(rows.y)))
        for places, hazard in cast(Baseline, self.saved_baseline).of_strata(rows.stratum):
            hazards[:, places], variances[:, places] = hazard.between(
                self.given, np.array(self.times)
            )[..., None]
        risks = hazards * np.exp(rows.predictors[:, 0])
        ends = {"survival": risks}
        if self.doubt:
            of_baseline = variances / np.where(hazards > 0, hazards, 1.0) ** 2
            margins = NORMAL_95 * np.sqrt(of_baseline + self.doubt.variances(parts(), len(rows.y)))
            ends |= {
                "survival_low": risks * np.exp(margins),
                "survival_high": risks * np.exp(-margins),
            }
        return {
            f"{name}={time:.15g}": np.exp(-cumulative[k])
            for k, time in enumerate(self.times)
            for name, cumulative in ends.items()
        }

    @property
    def outcome_cells(self) -> dict[str, Literal["number", "code", "duration"]]:
        times = filter(None, [self.duration, self.entry])
        read_as: Literal["number", "duration"] = "duration" if self.has_clock_times else "number"
        return {**dict.fromkeys(times, read_as), self.name: "code"}

    @property
    def outcome_classes(self) -> Classes:
        if self.classes is None and name_hints.no_event(self.name):
            raise RegxError(
                f'the model does not record which value of "{self.name}" marks the event.',
                "train it again with this version of regx.",
            )
        # If training had no censored row, it has no name for one.
        is_named = self.classes and self.classes.names[0] != UNNAMED
        return self.classes if self.classes and is_named else Classes(("0", self.event))

    def summary(self) -> dict[str, Any]:
        columns = {"target": self.duration, "event": self.name}
        # The keys of `columns` come first, and its values win.
        summary = columns | super().summary() | columns
        summary |= {
            role: name for role, name in (("entry", self.entry), ("strata", self.strata)) if name
        }
        return summary | {"positive": self.event} if self.classes else summary

    @property
    def asked_for(self) -> str:
        return self.duration

    @property
    def outcome(self) -> str:
        return self.name if self.event == "1" else f"{self.name} = {self.event}"

    @property
    def predicted(self) -> str:
        return f"the time to {self.outcome}"

    @property
    def fitted(self) -> str:
        return self.predicted

    def intercepts_sentence(self, intercepts: Mapping[str, float]) -> str:
        return "Hazards are against an average row's."

    def prediction_sentences(self) -> list[str]:
        further = "" if self.times else " --times adds the chance of surviving to given times."
        if self.given > -math.inf:
            further = f" Survival is for a row that has lasted to {cell_value(self.given, 6)}."
        if self.strata:
            further = f" It compares only rows with the same {self.strata}.{further}"
        return [
            f"Each prediction is the hazard, as a multiple of an average training row's.{further}"
        ]

    def units(self, rows: Block, outcome: str = "") -> TargetUnits:
        return Ratios(
            subject=f"the hazard of {self.outcome}",
            measure="hazard, against an average row",
            outcome=f"hazard of {self.outcome}",
            typical=1.0,
        )

    def accuracy_in_words(self, performance: Performance, units: TargetUnits) -> AccuracyInWords:
        share_ended = 1 - performance.zeros
        events = round(share_ended * performance.rows)
        sentences = [f"Of {performance.rows_text}, {events:,} ended in {self.outcome}."]
        if self.entry:
            sentences.append(f"A row is at risk only after its {self.entry}.")
        if self.strata:
            sentences.append(f"Each level of {self.strata} has its own baseline hazard.")
        figures = {f"of the rows ended in {self.outcome}": percentage(share_ended)}
        concordance = performance.scores[CONCORDANCE.name]
        if not math.isnan(concordance):
            figures["of pairs put in order"] = percentage(concordance)
            sentences.append(
                "Of two rows, the model tells which has the event first "
                f"{percentage(concordance)} of the time (the concordance); chance would give 50%."
            )
        half_way = _survival_half_way(performance.diagnostics["survival_at"])
        if half_way and performance.beats_guessing:
            time, low_risk, high_risk = half_way
            figures[f"still without {self.outcome} at {time}, at low and at high risk"] = (
                f"{low_risk} and {high_risk}"
            )
            sentences.append(
                f"At {self.duration} {time}, {low_risk} of the third with the lowest predicted "
                f"risk are still without the event, against {high_risk} of the third with the "
                "highest."
            )
        return AccuracyInWords.by_ranking(sentences, figures, concordance)


def _saved_hazard(hazard: BaselineHazard) -> dict[str, Vector]:
    return {"times": hazard.times, "hazards": hazard.hazards, "variances": hazard.variances}


def _loaded_hazard(keys: Mapping[str, Any]) -> BaselineHazard:
    times = np.array(keys["times"])
    hazards = np.array(keys["hazards"])
    return BaselineHazard(times, hazards, hazards, np.array(keys["variances"] or 0 * times))


def _survival_half_way(survival: ResultTable) -> tuple[str, str, str] | None:
    """The middle round time, and the actual survival there at the lowest and the highest risk."""
    rows = records(survival)
    time = rows[sum(row["risk_group"] == 1 for row in rows) // 2]["label"]
    shares = [row["actual"] for row in rows if row["label"] == time]
    if len(shares) < RISK_GROUPS or None in shares:
        return None
    return time, percentage(shares[0]), percentage(shares[-1])
