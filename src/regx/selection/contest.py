"""Cross-validating the straight-line models and the additive one, and choosing among them."""

from dataclasses import dataclass, replace
from typing import cast

from regx.caching import cached_property
from regx.engine.evidence.candidates import PAIRS_KEY
from regx.engine.path import CoefficientPath
from regx.engine.penalties import PENALTIES
from regx.engine.penalties.additive import Additive
from regx.engine.selection.additive import AdditiveFolds, search_additive
from regx.engine.selection.parsimony import gain, simplest
from regx.engine.selection.search import ScoredPath, Search, lowest_loss
from regx.errors import FitError, RegxError
from regx.phrases import listing
from regx.selection.quantiles import intercept_shift
from regx.selection.trainer import Trainer
from regx.selection.training import Training


@dataclass(frozen=True)
class Contest:
    """A trainer's models, each cross-validated when it is first needed."""

    trainer: Trainer
    # A sentence on why an automatic run does not try curves; None if it does.
    no_curves: str | None = None

    def on(self, training: Training) -> "Contest":
        """Return the same contest on other rows, such as those that train one fold."""
        return replace(self, trainer=replace(self.trainer, training=training))

    @property
    def additive(self) -> ScoredPath | None:
        """The additive model; None if it is not tried, or an automatic run cannot fit it."""
        searched = self._additive_search
        return searched.best(Additive.name) if isinstance(searched, Search) else None

    @cached_property
    def search(self) -> Search:
        """The straight lines' search and the additive model's, joined into one."""
        lines = self.trainer.lines
        additive = self._additive_search
        if additive is None:
            return lines
        if isinstance(additive, FitError):
            return replace(lines, left_out=lines.left_out | {Additive.name: additive})
        return replace(
            lines,
            scored_paths=[*lines.scored_paths, *additive.scored_paths],
            max_kkt=max(lines.max_kkt, additive.max_kkt),
        )

    @cached_property
    def models(self) -> dict[str, ScoredPath]:
        """Each model that was fitted, at its best settings, by name."""
        models = {name: self.trainer.lines.best(name) for name in self.trainer.fitted_lines}
        if self.additive:
            models[Additive.name] = self.additive
        return models

    @cached_property
    def selected(self) -> ScoredPath:
        """The winner: the simplest good model of an automatic run, or the best of those listed."""
        trainer = self.trainer
        if not trainer.settings.automatic:
            return lowest_loss(list(self.models.values()))
        if self.additive is None:
            return trainer.best_line
        if trainer.time is not None:
            # Only it follows the level. Early folds have too little history to rank the models.
            return self.additive
        lines = [trainer.best_line] if trainer.fitted_lines else []
        target = trainer.target
        return simplest([*lines, self.additive], target.headline, target.largest_chance_loss)

    @cached_property
    def fit(self) -> CoefficientPath:
        """The selected model, at the alpha that the rule picks."""
        return self.shifted(self._plain_fit)

    @cached_property
    def fold_fits(self) -> list[CoefficientPath]:
        """The same model, as each fold fits it."""
        return list(map(self.shifted, self._plain_fold_fits))

    def shifted(self, fit: CoefficientPath) -> CoefficientPath:
        """Return a fit of the selected model, with any shift that the folds call for."""
        return replace(fit, at_mean=fit.at_mean + self._shift) if self._shift else fit

    @cached_property
    def _shift(self) -> float:
        return intercept_shift(self.trainer, lambda: self._plain_fold_fits)

    @cached_property
    def _plain_fit(self) -> CoefficientPath:
        return self.selected.fit(self.trainer.settings.rule)

    @cached_property
    def _plain_fold_fits(self) -> list[CoefficientPath]:
        fit = self._plain_fit
        return list(self.selected.folds.refit(fit.penalty, float(fit.alphas[0])))

    @property
    def left_out(self) -> dict[str, FitError]:
        """The error of each model that an automatic run could not fit, by its name in messages."""
        errors = self.search.left_out
        names = [*self.trainer.settings.line_models, Additive.name]
        return {f"{PENALTIES[name].label} model": errors[name] for name in names if name in errors}

    def gain(self, model: ScoredPath) -> float:
        """Return the share by which a model cuts the error of the best straight lines."""
        target = self.trainer.target
        lines = self.trainer.best_line.scores
        return gain(model.scores, lines, target.headline, target.largest_chance_loss)

    @cached_property
    def _additive_search(self) -> Search | FitError | None:
        """The search if there is one, or the error for which an automatic run goes without it."""
        trainer = self.trainer
        settings = trainer.settings
        is_tried = (
            self.no_curves is None if settings.automatic else Additive.name in settings.models
        )
        if not is_tried:
            return None
        spec = settings.spec(Additive.name)
        if trainer.time is not None and spec.alphas is None and settings.rule == "min":
            # For the same reason as in `selected`, the learned fit is not shrunk further.
            spec = replace(spec, alphas=[1.0])
        try:
            searched = search_additive(trainer.folds, trainer.learner, spec, trainer.metric)
        except FitError as error:
            if not settings.automatic:
                raise
            return error
        _check_named_pairs(cast(AdditiveFolds, searched.best(Additive.name).folds))
        return searched


def _check_named_pairs(folds: AdditiveFolds) -> None:
    """Raise if the limit on columns has left out a column of a pair that the user named."""
    rules = folds.learner.rules
    used = {j for part in folds.whole.terms.parts for j in part.columns}
    left_out = sorted({j for pair in rules.named_pairs for j in pair} - used)
    if rules.max_columns and left_out:
        names = listing([f'"{folds.learner.variables[j].name}"' for j in left_out])
        raise RegxError(
            f"{PAIRS_KEY}: a pair needs {names}, which features.max_columns leaves out.",
            "list the pair's columns in features.keep, raise the limit, or remove the pair.",
        )
