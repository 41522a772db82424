"""One checked table, with the stages of work that several experiments share. Each runs once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from regx.config import Config
from regx.data.dataset import Dataset
from regx.engine.arrays import Index
from regx.engine.families.family import Family
from regx.engine.families.metrics import METRICS
from regx.engine.fitter import Design, Fitter
from regx.engine.objective import Objective
from regx.engine.penalties.ridge import OLS
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Rows
from regx.engine.rows.samples import Partition, Sample
from regx.engine.rows.splits import Splitter
from regx.engine.selection.folds import Folds, LabelledFolds
from regx.engine.selection.model_spec import ModelSpec
from regx.engine.selection.search import Curve, Search, search
from regx.errors import NotApplicable
from regx.experiments.settings import design_for, specs_for
from regx.result import Finding


@dataclass(frozen=True)
class Study:
    dataset: Dataset
    pool: Pool
    # What the data check found.
    findings: Sequence[Finding]

    @property
    def config(self) -> Config:
        return self.dataset.config

    @property
    def family(self) -> Family:
        return self.dataset.family

    @cached_property
    def design(self) -> Design:
        return design_for(self.config, self.family, self.dataset.variables)

    @cached_property
    def folds(self) -> LabelledFolds:
        """The training rows, split as the config says."""
        return self.split(self.dataset.validation.splitter, self.dataset.validation.train)

    @cached_property
    def fitter(self) -> Fitter:
        """Fits all the training rows."""
        try:
            return self.folds.fitter
        except NotApplicable:
            # Too few rows to fold is no obstacle to an experiment that needs no folds.
            return Fitter(self.design, self.sample(self.dataset.validation.train_labels()))

    @cached_property
    def search(self) -> Search:
        """The config's models on the folds, and the fit with no penalty as a baseline."""
        baseline = [] if OLS.name in self.config.models else [ModelSpec(OLS, optional=True)]
        return self.cross_validate(self.folds, [*specs_for(self.config), *baseline])

    @property
    def selected(self) -> Curve:
        """The best curve of the config's models."""
        return self.search.best(*self.config.models)

    @property
    def unpenalised(self) -> Curve | None:
        """The baseline's curve, unless it could not be fitted."""
        return None if OLS.name in self.search.left_out else self.search.best(OLS.name)

    @property
    def degree(self) -> int:
        """The degree for experiments that work at one: the only one, or the one selected."""
        degrees = self.config.features.polynomial
        return degrees[0] if len(degrees) == 1 else self.selected.path.penalty.degree

    @property
    def objective(self) -> Objective:
        """All the training rows, prepared at that degree."""
        return self.fitter.objective(self.degree)

    def split(self, splitter: Splitter, train: Index) -> LabelledFolds:
        rows, strict = self.dataset.rows, self.config.cv.strict_pipeline
        return LabelledFolds.split(self.design, rows, splitter, train, self.pool, strict)

    def sample(self, labels: Index | None = None) -> Sample:
        """The rows whose label is 0, or all of them."""
        return Sample.of(self.dataset.rows, self.design.basis, labels)

    def buckets(self, seed: int, rows: Rows | None = None) -> Partition:
        """The training rows in the small subsets that half-samples are drawn from.

        `rows` stands in for the table's, as when the target is shuffled.
        """
        validation = self.dataset.validation
        labels = validation.splitter.buckets(validation.train, seed).subsets
        return Partition.gather(rows or self.dataset.rows, self.design.basis, labels)

    def cross_validate(
        self, folds: Folds, specs: Sequence[ModelSpec], degree: int | None = None
    ) -> Search:
        """Score the models on the folds, at every degree of the config or at the one given."""
        degrees = self.config.features.polynomial if degree is None else [degree]
        metric = self.config.cv.metric
        return search(folds, specs, degrees, None if metric is None else METRICS[metric])
