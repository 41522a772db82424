"""Cross-validating straight lines, curves and pairs, and choosing among them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from regx.engine.path import CoefficientPath
from regx.engine.penalties import PENALTIES
from regx.engine.penalties.additive import Additive
from regx.engine.selection.additive import AdditiveDesigns, search_curves, search_pairs
from regx.engine.selection.parsimony import gain, simplest
from regx.engine.selection.search import ScoredPath, Search, lowest_loss
from regx.errors import FitError
from regx.selection.additive import additive_designs, wanted_pairs
from regx.selection.trainer import Trainer
from regx.selection.training import Training


@dataclass(frozen=True)
class Contest:
    """A trainer's models, cross-validated in stages. Each stage is searched when first needed."""

    trainer: Trainer
    # A sentence on why an automatic run does not try curves; None if it does.
    no_curves: str | None = None
    with_pairs: bool = True
    # Why an automatic run could not fit its "curves" or its "pairs", of the stages searched so far.
    failures: dict[str, FitError] = field(default_factory=dict, init=False)

    def on(self, training: Training) -> "Contest":
        """Return the same contest on other rows, such as those that train one fold."""
        return replace(self, trainer=replace(self.trainer, training=training))

    @cached_property
    def curves(self) -> ScoredPath | None:
        """The additive model without pairs; None if it is not tried, or cannot be fitted."""
        return self._curves_search.best(Additive.name) if self._curves_search else None

    @cached_property
    def pairs(self) -> ScoredPath | None:
        """The additive model with pairs; None if it is not tried, cannot be fitted or has none."""
        return self._pairs_search.best(Additive.name) if self._pairs_search else None

    @cached_property
    def search(self) -> Search:
        """The searches of all the stages, joined into one."""
        stages = [self._curves_search, self._pairs_search]
        searches = [self.trainer.lines, *(stage for stage in stages if stage)]
        return replace(
            self.trainer.lines,
            scored_paths=[scored for stage in searches for scored in stage.scored_paths],
            max_kkt=max(stage.max_kkt for stage in searches),
        )

    @cached_property
    def models(self) -> dict[str, ScoredPath]:
        """Each model that was fitted, at its best settings, by name."""
        models = {name: self.trainer.lines.best(name) for name in self.trainer.fitted_lines}
        if self.curves:
            models[Additive.name] = self.additive
        return models

    @property
    def additive(self) -> ScoredPath:
        """The additive model: with pairs if the settings name them, or if they do better."""
        stages = [stage for stage in (self.curves, self.pairs) if stage]
        pairs_are_named = not isinstance(wanted_pairs(self.trainer), int)
        if pairs_are_named:
            return stages[-1]
        return self._simplest(*stages) if self.trainer.settings.automatic else lowest_loss(stages)

    @cached_property
    def selected(self) -> ScoredPath:
        """The winner: the simplest good model of an automatic run, or the best of those listed."""
        if self.trainer.settings.automatic:
            return self._simplest(self.without_pairs, self.pairs)
        return lowest_loss(list(self.models.values()))

    @cached_property
    def fit(self) -> CoefficientPath:
        """The selected model, at the alpha that the rule picks."""
        return self.selected.fit(self.trainer.settings.rule)

    @property
    def contenders(self) -> dict[str, ScoredPath]:
        """The `models`, where the winning model's entry is the path that was selected."""
        return self.models | {self.selected.path.penalty.name: self.selected}

    @property
    def without_pairs(self) -> ScoredPath:
        """The model that an automatic run would select if it had no pairs."""
        if self.curves and not self.trainer.fitted_lines:
            return self.curves
        return self._simplest(self.trainer.best_line, self.curves)

    @property
    def left_out(self) -> dict[str, FitError]:
        """The error of each model that an automatic run could not fit, by its name in messages."""
        errors = self.search.left_out
        lines = {
            f"{PENALTIES[name].label} model": errors[name]
            for name in self.trainer.settings.line_models
            if name in errors
        }
        return lines | {f"model with {stage}": error for stage, error in self.failures.items()}

    def gain(self, stage: ScoredPath | None, over: ScoredPath) -> float:
        """Return the share by which `stage` cuts the error of `over`; 0 if there is no stage."""
        if stage is None:
            return 0.0
        return gain(stage.scores, over.scores, self.trainer.target.headline)

    def _simplest(self, *simplest_first: ScoredPath | None) -> ScoredPath:
        fitted = [model for model in simplest_first if model]
        return simplest(fitted, self.trainer.target.headline)

    @cached_property
    def _designs(self) -> AdditiveDesigns:
        return additive_designs(self.trainer)

    @cached_property
    def _curves_search(self) -> Search | None:
        trainer = self.trainer
        settings = trainer.settings
        tried = self.no_curves is None if settings.automatic else Additive.name in settings.models
        if not tried:
            return None
        spec = settings.spec(Additive.name)
        stage = partial(search_curves, trainer.folds, self._designs, spec, trainer.metric)
        return self._attempt("curves", stage)

    @cached_property
    def _pairs_search(self) -> Search | None:
        if self.curves is None or not self.with_pairs:
            return None
        trainer = self.trainer
        spec = trainer.settings.spec(Additive.name)
        wanted = wanted_pairs(trainer)
        stage = partial(search_pairs, trainer.folds, self._designs, spec, self.curves, wanted)
        return self._attempt("pairs", stage)

    def _attempt(self, name: str, stage: Callable[[], Search | None]) -> Search | None:
        """Run a stage's search. An automatic run records a failure, and goes on without it."""
        try:
            return stage()
        except FitError as error:
            if not self.trainer.settings.automatic:
                raise
            self.failures[name] = error
            return None
