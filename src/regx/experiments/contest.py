"""Cross-validating straight lines, curves and pairs, and choosing among them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from regx.engine.penalties import PENALTIES
from regx.engine.penalties.additive import Additive
from regx.engine.selection.additive import AdditiveDesigns, search_curves, search_pairs
from regx.engine.selection.parsimony import gain, simplest
from regx.engine.selection.search import ScoredPath, Search, best_curve
from regx.errors import FitError
from regx.experiments.additive import designs_for, wanted_pairs
from regx.experiments.settings import spec_for, straight_line_models
from regx.experiments.study import Study
from regx.result import Finding


@dataclass(frozen=True)
class Contest:
    """A study's models, cross-validated. Each stage is searched when it is first needed."""

    study: Study
    with_curves: bool
    with_pairs: bool = True
    # A sentence on why an automatic run has no curves, if it has none.
    no_curves: str | None = None
    # Why an automatic run could not fit its "curves" or its "pairs", of the stages searched so far.
    failures: dict[str, FitError] = field(default_factory=dict, init=False)

    @cached_property
    def designs(self) -> AdditiveDesigns:
        return designs_for(self.study)

    @cached_property
    def curves(self) -> Search | None:
        """The additive model without pairs."""
        if not self.with_curves:
            return None
        study, spec = self.study, spec_for(self.study.config, Additive.name)
        stage = partial(search_curves, study.folds, self.designs, spec, study.metric)
        return self._attempt("curves", stage)

    @cached_property
    def pairs(self) -> Search | None:
        if self.curves is None or not self.with_pairs:
            return None
        study, spec = self.study, spec_for(self.study.config, Additive.name)
        without = self.curves.best(Additive.name)
        stage = partial(search_pairs, study.folds, self.designs, spec, without, wanted_pairs(study))
        return self._attempt("pairs", stage)

    def _attempt(self, name: str, stage: Callable[[], Search | None]) -> Search | None:
        try:
            return stage()
        except FitError as error:
            if not self.study.config.automatic:
                raise
            self.failures[name] = error
            return None

    def notes(self) -> Iterator[Finding]:
        """One for each candidate that an automatic run could not fit."""
        lines, names = self.search.left_out, straight_line_models(self.study.config)
        errors = {f"{PENALTIES[name].label} model": lines[name] for name in names if name in lines}
        errors |= {f"model with {stage}": error for stage, error in self.failures.items()}
        for model, error in errors.items():
            message = f"The {model} was left out, since it could not be fitted: {error.message}"
            yield Finding("model_left_out", [], message, None, "note")

    @cached_property
    def search(self) -> Search:
        """All the stages as one."""
        stages = [stage for stage in (self.curves, self.pairs) if stage]
        lines = self.study.search
        curves = [curve for stage in (lines, *stages) for curve in stage.curves]
        return replace(lines, curves=curves, max_kkt=max(s.max_kkt for s in (lines, *stages)))

    @cached_property
    def models(self) -> dict[str, ScoredPath]:
        """Each model at its best settings."""
        models = {name: self.study.search.best(name) for name in self.study.fitted_lines}
        return models | ({Additive.name: self.additive} if self.curves else {})

    @property
    def additive(self) -> ScoredPath:
        """With pairs if the config names them, or if they do better."""
        study = self.study
        both = [stage.best(Additive.name) for stage in (self.curves, self.pairs) if stage]
        if not isinstance(wanted_pairs(study), int):
            return both[-1]
        return simplest(both, study.target.headline) if study.config.automatic else best_curve(both)

    @cached_property
    def selected(self) -> ScoredPath:
        study = self.study
        if not study.config.automatic:
            return best_curve(list(self.models.values()))
        with_pairs = [self.pairs.best(Additive.name)] if self.pairs else []
        return simplest([self.without_pairs, *with_pairs], study.target.headline)

    @property
    def without_pairs(self) -> ScoredPath:
        """What an automatic run would select if it had no pairs."""
        curves = [self.curves.best(Additive.name)] if self.curves else []
        if curves and not self.study.fitted_lines:
            return curves[0]
        return simplest([self.study.best_line, *curves], self.study.target.headline)

    def gain_of(self, stage: Search | None, over: ScoredPath) -> float:
        if stage is None:
            return 0.0
        return gain(stage.best(Additive.name).scores, over.scores, self.study.target.headline)
