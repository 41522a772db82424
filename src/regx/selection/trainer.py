"""Fitting and cross-validating one design on some training rows."""

from dataclasses import dataclass, replace

from regx.caching import cached_property
from regx.engine import plan
from regx.engine.arrays import Index
from regx.engine.families.family import Family
from regx.engine.families.metrics import Metric
from regx.engine.fitter import Design, Fitter
from regx.engine.objective import Objective
from regx.engine.penalties import PENALTIES
from regx.engine.penalties.lasso import Lasso
from regx.engine.penalties.ridge import OLS
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Rows
from regx.engine.rows.samples import Partition, Sample
from regx.engine.rows.splits import Splitter
from regx.engine.selection.additive import Learner
from regx.engine.selection.folds import LabelledFolds
from regx.engine.selection.model_spec import ModelSpec
from regx.engine.selection.parsimony import simplest
from regx.engine.selection.search import ScoredPath, Search, search
from regx.engine.terms.term import count_levels
from regx.errors import NotApplicable, RegxError
from regx.selection.settings import SearchSettings
from regx.selection.training import Training
from regx.targets.target import Target


@dataclass(frozen=True)
class Trainer:
    """The folds, fits and straight-line search of one design. Each is computed on first use.

    The design's family is the target's.
    """

    target: Target
    design: Design
    training: Training
    settings: SearchSettings
    pool: Pool

    @property
    def family(self) -> Family:
        return self.design.family

    @property
    def metric(self) -> Metric:
        """The metric by which models and alphas are selected."""
        return self.settings.metric or self.target.loss

    @property
    def time(self) -> int | None:
        """The position of the variable in which later rows are forecast, if there is one."""
        return next((j for j, of in enumerate(self.design.basis.variables) if of.is_time), None)

    def with_target(self, target: Target) -> "Trainer":
        """Return a trainer of the same terms, under another target's loss."""
        return replace(self, target=target, design=replace(self.design, family=target.family))

    def with_family(self, family: Family) -> "Trainer":
        """Return a trainer whose target is fitted by this smoothing of its loss."""
        if family == self.family:
            return self
        return self.with_target(replace(self.target, smoothed_family=family))

    @cached_property
    def folds(self) -> LabelledFolds:
        return self.split(self.training.splitter, self.training.train)

    @cached_property
    def fitter(self) -> Fitter:
        """The fitter of all the training rows."""
        try:
            return self.folds.fitter
        except NotApplicable:
            # Too few rows to fold is no obstacle to an experiment that needs no folds.
            return Fitter(self.design, self.sample(self.training.labels))

    @cached_property
    def learner(self) -> Learner:
        """The learner of additive models of the training rows."""
        if setting := self.settings.lines_only:
            raise RegxError(
                f"{setting.citation}: this does not apply to the additive model.",
                "remove one of the two. To name its pairs, use models.additive.pairs.",
            )
        training = self.training
        groups = training.splitter.kept_together
        variables = (*self.design.basis.variables, *training.texts)
        terms = self.settings.terms
        return Learner(
            self.family, variables, terms, training.sample, training.sampled, groups, training.ends
        )

    @cached_property
    def lines(self) -> Search:
        """The cross-validation of the straight-line models, and of an unpenalised baseline."""
        specs = [self._line_spec(name) for name in self.settings.line_models]
        # A search needs some model that it can count on.
        specs = specs or [self._line_spec(Lasso.name)]
        if OLS.name not in self.settings.models and not self.baseline_is_too_costly:
            specs.append(ModelSpec(OLS, optional=True))
        return search(self.folds, specs, self.settings.degrees, self.metric)

    def _line_spec(self, name: str) -> ModelSpec:
        """Return a model's spec, with any limit on columns and an automatic run's shortcuts."""
        spec = self.settings.spec(name).under(self.settings.terms)
        if not self.settings.automatic:
            return spec
        rows = len(self.training.train)
        return replace(
            spec,
            middle_only=not plan.tries_every_mix(self.design.basis, self.family, rows),
            has_quick_grid=True,
            optional=True,
        )

    @property
    def fitted_lines(self) -> list[str]:
        """The names of the straight-line models, less any that an automatic run could not fit."""
        return self.lines.fitted(self.settings.line_models)

    @property
    def best_line(self) -> ScoredPath:
        """The model that would be selected if there were only straight lines."""
        names = self.settings.line_models or [Lasso.name]
        fitted = self.lines.fitted(names)
        if not (self.settings.automatic and fitted):
            return self.lines.best(*names)
        simplest_first = sorted(fitted, key=lambda name: PENALTIES[name].complexity)
        models = [self.lines.best(name) for name in simplest_first]
        return simplest(models, self.target.headline, self.target.largest_chance_loss)

    @property
    def unpenalised(self) -> ScoredPath | None:
        """The baseline with no penalty, unless it was too costly or could not be fitted."""
        if self.baseline_is_too_costly or OLS.name in self.lines.left_out:
            return None
        return self.lines.best(OLS.name)

    @property
    def baseline_is_too_costly(self) -> bool:
        """Whether the unpenalised fit is skipped for its cost; never, if the user listed it."""
        basis = self.design.basis
        rows = len(self.training.train)
        levels = count_levels(basis.variables)
        is_cheap = plan.fits_unpenalised_baseline(basis, self.family, rows, levels)
        return not is_cheap and OLS.name not in self.settings.models

    @property
    def degree(self) -> int:
        """The polynomial degree to work at: the only one, or else the best line's."""
        degrees = self.settings.degrees
        return degrees[0] if len(degrees) == 1 else self.best_line.path.penalty.degree

    @property
    def objective(self) -> Objective:
        """The loss on all the training rows, prepared at `degree`."""
        return self.fitter.objective(self.degree)

    def cross_validate(self, spec: ModelSpec) -> Search:
        """Score one more model on the folds, at `degree`."""
        return search(self.folds, [spec], [self.degree], self.metric)

    def split(self, splitter: Splitter, train: Index) -> LabelledFolds:
        """Return the folds that any splitter makes of any rows of the table."""
        rows = self.training.rows
        return LabelledFolds.split(
            self.design, rows, splitter, train, self.pool, strict=self.settings.strict
        )

    def sample(self, labels: Index | None = None) -> Sample:
        """Return the table's rows whose label is 0, or all of them, on the design's basis."""
        return Sample.of(self.training.rows, self.design.basis, labels)

    def buckets(self, seed: int, rows: Rows | None = None) -> Partition:
        """Return the training rows in the small subsets that half-samples are drawn from.

        `rows` stands in for the table's, as when the target is shuffled.
        """
        training = self.training
        basis = self.design.basis
        labels = training.splitter.buckets(training.train, seed, plan.most_buckets(basis))
        return Partition.gather(rows or training.rows, basis, labels.subsets)
