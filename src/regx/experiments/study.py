"""One checked table, with the stages of work that several experiments share. Each runs once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regx.config import Config
from regx.data.dataset import Dataset
from regx.engine.arrays import Index
from regx.engine.families.family import Family
from regx.engine.families.gaussian import Gaussian
from regx.engine.families.metrics import METRICS, Metric
from regx.engine.fitter import Design, Fitter
from regx.engine.objective import Objective
from regx.engine.penalties import PENALTIES
from regx.engine.penalties.lasso import Lasso
from regx.engine.penalties.ridge import OLS
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Block, Rows
from regx.engine.rows.samples import Partition, Sample
from regx.engine.rows.splits import Splitter
from regx.engine.selection.folds import Folds, LabelledFolds
from regx.engine.selection.model_spec import ModelSpec
from regx.engine.selection.parsimony import simplest
from regx.engine.selection.search import ScoredPath, Search, search
from regx.engine.terms.term import count_levels
from regx.errors import NotApplicable
from regx.experiments.settings import design_for, spec_for, straight_line_models
from regx.result import Finding
from regx.targets.target import Target

# On a sparse basis, even a bucket of one row takes room for every column.
SPARSE_BUCKETS = 24
# Outside least squares, the fit with no penalty is a baseline up to this many levels.
MOST_BASELINE_LEVELS = 100


class Training(NamedTuple):
    """The rows that a study learns from."""

    rows: Rows
    splitter: Splitter
    train: Index
    # Up to some tens of thousands of them, held in memory, and their numbers.
    sample: Block
    sampled: Index

    @staticmethod
    def of(dataset: Dataset) -> "Training":
        numbers, sample = dataset.survey.sample()
        validation, sample = dataset.validation, dataset.reading.transformed(sample)
        whole = Training(dataset.rows, validation.splitter, validation.train, sample, numbers)
        return whole.only(validation.splitter, validation.train)

    def only(self, splitter: Splitter, train: Index) -> "Training":
        kept = np.flatnonzero(splitter.only(train)[self.sampled] == 0)
        return Training(self.rows, splitter, train, self.sample.take(kept), self.sampled[kept])

    def of_sample(self) -> "Training":
        """The sample as a table of its own."""
        numbers, rows = np.arange(len(self.sampled)), Rows.of(self.sample, self.rows.pool.local())
        return Training(rows, self.splitter.take(self.sampled), numbers, self.sample, numbers)


@dataclass(frozen=True)
class Study:
    dataset: Dataset
    pool: Pool
    # What the data check found.
    findings: Sequence[Finding]
    # In place of the data set's target and training rows, and of the config's straight lines.
    other_training: Training | None = None
    other_design: Design | None = None
    other_target: Target | None = None

    @property
    def config(self) -> Config:
        return self.dataset.config

    @property
    def target(self) -> Target:
        return self.other_target or self.dataset.target

    @property
    def family(self) -> Family:
        return self.target.family

    @property
    def metric(self) -> Metric:
        """The one that selects."""
        return METRICS[self.config.cv.metric or self.target.loss.name]

    @cached_property
    def training(self) -> Training:
        return self.other_training or Training.of(self.dataset)

    @cached_property
    def design(self) -> Design:
        given = self.config, self.family, self.dataset.variables, self.dataset.rows.count
        return self.other_design or design_for(*given)

    @cached_property
    def folds(self) -> LabelledFolds:
        """The training rows, split as the config says."""
        return self.split(self.training.splitter, self.training.train)

    @cached_property
    def fitter(self) -> Fitter:
        """Fits all the training rows."""
        try:
            return self.folds.fitter
        except NotApplicable:
            # Too few rows to fold is no obstacle to an experiment that needs no folds.
            return Fitter(
                self.design, self.sample(self.training.splitter.only(self.training.train))
            )

    @cached_property
    def search(self) -> Search:
        """The straight-line models on the folds, and the fit with no penalty as a baseline."""
        specs = [spec_for(self.config, name) for name in straight_line_models(self.config)]
        if self.config.automatic and (self.family != Gaussian() or self.design.basis.compressed):
            # Each of the elastic net's mixes would take passes of its own, and seldom gains 1%.
            specs = [replace(spec, middle_only=True) for spec in specs]
        if self.config.automatic:
            negligible = self.target.negligible_gain
            specs = [replace(spec, optional=True, negligible_gain=negligible) for spec in specs]
        no_baseline = OLS.name in self.config.contenders or self.baseline_is_too_costly
        baseline = [] if no_baseline else [ModelSpec(OLS, optional=True)]
        # A search needs some model that it can count on.
        return self.cross_validate(self.folds, [*(specs or [ModelSpec(Lasso)]), *baseline])

    @property
    def fitted_lines(self) -> list[str]:
        """The straight-line contenders, less any that an automatic run could not fit."""
        return self.search.fitted(straight_line_models(self.config))

    @property
    def best_line(self) -> ScoredPath:
        """The straight-line model that the run would select."""
        names = straight_line_models(self.config) or [Lasso.name]
        fitted = self.search.fitted(names)
        if not (self.config.automatic and fitted):
            return self.search.best(*names)
        simplest_first = sorted(fitted, key=lambda name: PENALTIES[name].complexity)
        return simplest([self.search.best(name) for name in simplest_first], self.target.headline)

    @property
    def unpenalised(self) -> ScoredPath | None:
        """The baseline's curve, unless it could not be fitted."""
        missing = self.baseline_is_too_costly or OLS.name in self.search.left_out
        return None if missing else self.search.best(OLS.name)

    @property
    def baseline_is_too_costly(self) -> bool:
        """Levels depend on each other, so with no penalty each fold needs a decomposition.

        A likelihood needs one for each step, and a small level often draws those out for ever.
        """
        basis = self.design.basis
        many = self.family != Gaussian() and count_levels(basis.variables) > MOST_BASELINE_LEVELS
        return (basis.compressed or many) and OLS.name not in self.config.contenders

    @property
    def degree(self) -> int:
        """The degree for experiments that work at one: the only one, or the one selected."""
        degrees = self.config.features.polynomial
        return degrees[0] if len(degrees) == 1 else self.best_line.path.penalty.degree

    @property
    def objective(self) -> Objective:
        """All the training rows, prepared at that degree."""
        return self.fitter.objective(self.degree)

    def split(self, splitter: Splitter, train: Index) -> LabelledFolds:
        rows, strict = self.training.rows, self.config.cv.strict_pipeline
        return LabelledFolds.split(self.design, rows, splitter, train, self.pool, strict)

    def sample(self, labels: Index | None = None) -> Sample:
        """The rows whose label is 0, or all of them."""
        return Sample.of(self.training.rows, self.design.basis, labels)

    def buckets(self, seed: int, rows: Rows | None = None) -> Partition:
        """The training rows in the small subsets that half-samples are drawn from.

        `rows` stands in for the table's, as when the target is shuffled.
        """
        training, basis = self.training, self.design.basis
        most = SPARSE_BUCKETS if basis.sparse else None
        labels = training.splitter.buckets(training.train, seed, most).subsets
        return Partition.gather(rows or training.rows, basis, labels)

    def cross_validate(
        self, folds: Folds, specs: Sequence[ModelSpec], degree: int | None = None
    ) -> Search:
        """Score the models on the folds, at every degree of the config or at the one given."""
        degrees = self.config.features.polynomial if degree is None else [degree]
        return search(folds, specs, degrees, self.metric)
