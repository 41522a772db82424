"""The experiments that a report runs once its model is selected."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from regx.caching import cached_property
from regx.data.evidence.values import largest_first
from regx.data.loading import with_treatment
from regx.engine import plan
from regx.engine.penalties.additive import Additive
from regx.errors import FitError, NotApplicable, RegxError
from regx.experiments.cv.accuracy import Accuracy
from regx.experiments.duplicates.outcome import DuplicatesOutcome
from regx.experiments.duplicates.run import run_duplicates
from regx.experiments.effects.estimation import Effects
from regx.experiments.effects.run import effects_by_outcome
from regx.experiments.paths.outcome import PathsOutcome
from regx.experiments.paths.run import run_paths
from regx.experiments.report.boosting import Boosting, boosting_baseline
from regx.experiments.stability.outcome import StabilityOutcome
from regx.experiments.stability.run import run_stability
from regx.experiments.study import Study
from regx.result import Finding

Part = TypeVar("Part")

COMMANDS = ("paths", "duplicates", "stability", "effects")
# Each effect of a wide table takes a fit of its own. Past this many, only likely ones get one.
MOST_EFFECTS = 5_000


@dataclass(frozen=True)
class Parts:
    """Each part is None if it could not be run."""

    study: Study
    accuracy: Accuracy
    _errors: dict[str, RegxError] = field(default_factory=dict)

    def run(self) -> None:
        """Run every part. Those that share the study's fits go in turn, beside the others."""
        study = self.study
        rows = study.dataset.rows.count
        pool = plan.pool_for_experiments(study.trainer.pool, study.design.basis, rows)
        if self._is_very_wide:
            # Its effects wait for stability.
            pool = replace(pool, jobs=1)
        pool.side_by_side(
            lambda: (self.paths, self.duplicates, self.stability),
            lambda: (self.effects, self.boosting),
        )

    @property
    def not_run(self) -> list[Finding]:
        """A note on why each part that is None was not run."""
        return [
            Finding(f"no_{name}", [], f"regx {name} was not run: {error.message}", None, "note")
            for name in COMMANDS
            if (error := self._errors.get(name))
        ]

    @cached_property
    def paths(self) -> PathsOutcome | None:
        return self._if_possible("paths", lambda: run_paths(self.study))

    @cached_property
    def duplicates(self) -> DuplicatesOutcome | None:
        return self._if_possible("duplicates", lambda: run_duplicates(self.study))

    @cached_property
    def stability(self) -> StabilityOutcome | None:
        return self._if_possible("stability", lambda: run_stability(self.for_stability))

    @cached_property
    def effects(self) -> dict[str, Effects] | None:
        columns = self._likely_columns() if self._is_very_wide else None
        return self._if_possible("effects", lambda: effects_by_outcome(self.study, columns))

    @cached_property
    def boosting(self) -> Boosting | None:
        with self.study.trainer.pool.stage("Comparing with boosting"):
            return boosting_baseline(self.study, self.accuracy)

    @cached_property
    def for_stability(self) -> Study:
        """The study to resample. Where curves won, the lasso would miss a column that bends."""
        study = self.study
        numbers = sum(variable.levels is None for variable in study.dataset.variables)
        has_curves = study.saved_fit.penalty.own_basis
        resamples_curves = has_curves and plan.resamples_curves(study.family, numbers)
        if resamples_curves and study.config.stability.model is None:
            treatment = {"stability.model": Additive.name}
            return replace(study, dataset=with_treatment(study.dataset, treatment))
        return study

    def _if_possible(self, command: str, run: Callable[[], Part]) -> Part | None:
        """Run a part. A fit that fails stops the report only if the user listed its model."""
        may_fail = self.study.config.automatic or command == "effects"
        excused = FitError if may_fail else NotApplicable
        try:
            with self.study.trainer.pool.stage(f"Running {command}"):
                return run()
        except (NotApplicable, excused) as error:
            self._errors[command] = error
            return None

    @property
    def _is_very_wide(self) -> bool:
        return len(self.study.dataset.variables) > MOST_EFFECTS

    def _likely_columns(self) -> set[int]:
        """Return the model's largest columns, and those that any half-sample keeps."""
        fit = self.study.saved_fit
        groups = self.stability.columns if self.stability else []
        picked = {name for members in groups for name, frequency in members.items() if frequency}
        sizes = abs(fit.standardized[0])
        largest = largest_first(sizes)[: MOST_EFFECTS // 10]
        in_model = fit.preparation.terms[largest[sizes[largest] > 0]].tolist()
        variables = enumerate(self.study.dataset.variables)
        return {*in_model, *(j for j, variable in variables if variable.name in picked)}
