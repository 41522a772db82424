"""Cross-validating straight lines, curves and pairs, and choosing among them."""

from dataclasses import dataclass, replace
from functools import cached_property

from regx.engine.penalties.additive import Additive
from regx.engine.selection.additive import AdditiveDesigns, search_curves, search_pairs
from regx.engine.selection.parsimony import gain, simplest
from regx.engine.selection.search import ScoredPath, Search, best_curve
from regx.experiments.additive import designs_for, wanted_pairs
from regx.experiments.settings import spec_for, straight_line_models
from regx.experiments.study import Study


@dataclass(frozen=True)
class Contest:
    """A study's models, cross-validated. Each stage is searched when it is first needed."""

    study: Study
    with_curves: bool
    with_pairs: bool = True
    # A sentence on why an automatic run has no curves, if it has none.
    no_curves: str | None = None

    @cached_property
    def designs(self) -> AdditiveDesigns:
        return designs_for(self.study)

    @cached_property
    def curves(self) -> Search | None:
        """The additive model without pairs."""
        if not self.with_curves:
            return None
        study, spec = self.study, spec_for(self.study.config, Additive.name)
        return search_curves(study.folds, self.designs, spec, study.metric)

    @cached_property
    def pairs(self) -> Search | None:
        if self.curves is None or not self.with_pairs:
            return None
        study, spec = self.study, spec_for(self.study.config, Additive.name)
        without = self.curves.best(Additive.name)
        return search_pairs(study.folds, self.designs, spec, without, wanted_pairs(study))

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
        models = {
            name: self.study.search.best(name) for name in straight_line_models(self.study.config)
        }
        return models | ({Additive.name: self.additive} if self.curves else {})

    @property
    def additive(self) -> ScoredPath:
        """With pairs if the config names them, or if they do better."""
        study = self.study
        both = [stage.best(Additive.name) for stage in (self.curves, self.pairs) if stage]
        if not isinstance(wanted_pairs(study), int):
            return both[-1]
        return simplest(both, study.family.headline) if study.config.automatic else best_curve(both)

    @cached_property
    def selected(self) -> ScoredPath:
        study = self.study
        if not study.config.automatic:
            return best_curve(list(self.models.values()))
        with_pairs = [self.pairs.best(Additive.name)] if self.pairs else []
        return simplest([self.without_pairs, *with_pairs], study.family.headline)

    @property
    def without_pairs(self) -> ScoredPath:
        """What an automatic run would select if it had no pairs."""
        curves = [self.curves.best(Additive.name)] if self.curves else []
        return simplest([self.study.best_line, *curves], self.study.family.headline)

    def gain_of(self, stage: Search | None, over: ScoredPath) -> float:
        if stage is None:
            return 0.0
        return gain(stage.best(Additive.name).scores, over.scores, self.study.family.headline)
