"""Cross-validating the additive model, whose terms and penalties each fold learns for itself."""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from regx.caching import cached_property
from regx.engine import plan
from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.evidence.learned import Fitted, Learned
from regx.engine.evidence.search import TermSearch
from regx.engine.families.family import Family
from regx.engine.families.metrics import Metric
from regx.engine.fitter import Fitter
from regx.engine.parts.rows import HeldRows
from regx.engine.parts.rules import TermRules
from regx.engine.pool import Item, Out, Pool
from regx.engine.rows.blocks import Block
from regx.engine.rows.samples import Sample, on_another_basis
from regx.engine.selection.folds import Folds, InFold
from regx.engine.selection.model_spec import ModelSpec
from regx.engine.selection.search import Search, search
from regx.engine.terms.term import Variable
from regx.errors import NotApplicable

SMALL_GROUP = 2


@dataclass(frozen=True)
class Learner:
    """Learns additive models of some training rows, or of a fold's share of them.

    Terms are sought on the rows that are `held` in memory, and then fitted to all.
    """

    family: Family
    variables: Sequence[Variable]
    rules: TermRules
    held: Block
    # The held rows' numbers in the table.
    sampled: Index
    # For each row of the table, its group, if rows come in groups.
    groups: Index | None = None
    # If not all the rows are held: each column's lowest and highest value in the table.
    ends: Matrix | None = None

    @cached_property
    def whole(self) -> TermSearch:
        """The search on all the held rows. It goes no further than it is asked to."""
        return self._search(np.ones(len(self.sampled), dtype=bool))

    def fit(self, sample: Sample, terms: Learned | None = None) -> Fitted:
        """Return the model of a sample's rows: with these `terms`, or with those that it finds."""
        is_held = sample.holds(self.sampled)
        streamed = sample if np.count_nonzero(is_held) < sample.row_count else None
        if terms is not None:
            return terms.fitted(self._rows(is_held), streamed)
        finished = (self.whole if is_held.all() else self._search(is_held)).finished()
        return Learned.of(finished, self.variables, self.rules).fitted(
            finished.model.rows, streamed, finished.model.fit.hessian
        )

    def _search(self, is_held: Mask) -> TermSearch:
        groups = None if self.groups is None else self.groups[self.sampled[is_held]]
        if groups is not None and not self.family.fits_the_mean:
            # The effect of a tiny group would take its rows onto the kink of the loss.
            groups = groups if len(groups) >= SMALL_GROUP * len(np.unique(groups)) else None
        return TermSearch(self._rows(is_held), self.variables, self.rules, groups)

    def _rows(self, is_held: Mask) -> HeldRows:
        if not is_held.any():
            raise NotApplicable("a fold has none of the rows on which curves are sought.")
        block = self.held.take(np.flatnonzero(is_held))
        weights: Vector = block.weights_or_ones
        largest = weights.max()
        kish = np.sum(weights / largest) / np.sum((weights / largest) ** 2) / largest
        factor = 1.0 if self.rules.weights_are_counts else float(kish)
        elsewhere = self.held.x[~is_held]
        if self.ends is not None:
            elsewhere = np.vstack([elsewhere, self.ends])
        return HeldRows(self.family, block, factor, elsewhere)


@dataclass(frozen=True, kw_only=True)
class AdditiveFolds(Folds):
    """Folds with an additive model each. The inherited `folds` only say which rows each has."""

    learner: Learner
    whole: Fitted
    of_folds: list[Fitted]

    @staticmethod
    def of(folds: Folds, learner: Learner) -> "AdditiveFolds":
        sample = folds.fitter.sample
        whole, *of_folds = _fit_each(
            folds, learner.fit, [sample, *(fold.train for fold in folds.folds)]
        )
        (on_tables,) = on_another_basis([sample], whole.design.basis)
        return AdditiveFolds(
            Fitter(whole.design, on_tables),
            folds.folds,
            folds.pool,
            folds.repeats,
            learner=learner,
            whole=whole,
            of_folds=of_folds,
        )

    def with_rows_of(self, folds: Folds) -> Folds:
        fit = partial(self.learner.fit, terms=self.whole.terms)
        of_folds = _fit_each(folds, fit, [fold.train for fold in folds.folds])
        return replace(self, folds=folds.folds, repeats=folds.repeats, of_folds=of_folds)

    def fit_each(
        self, whole: Callable[[Fitter], Item], in_fold: InFold[Out], degrees: Iterable[int]
    ) -> tuple[Item, list[Out]]:
        def run(number: int) -> Out:
            design = self.of_folds[number].design
            train, valid = on_another_basis(self.folds[number], design.basis)
            return in_fold(Fitter(design, train), valid)

        tasks: list[Callable[[], Any]] = [partial(whole, self.fitter)]
        tasks += (partial(run, number) for number in range(len(self.folds)))
        pool = self.fitter.pool_for_fits(_pool(self))
        of_whole, *of_folds = pool.map(operator.call, tasks, "Cross-validating curves", len(tasks))
        return of_whole, of_folds


def _pool(folds: Folds) -> Pool:
    blocks = len(folds.fitter.sample.partition.source.rows.sizes)
    return plan.pool_for_passes(folds.pool.local(), blocks)


def _fit_each(folds: Folds, fit: Callable[[Sample], Fitted], samples: list[Sample]) -> list[Fitted]:
    return list(_pool(folds).map(fit, samples, "Learning curves", len(samples)))


def search_additive(folds: Folds, learner: Learner, spec: ModelSpec, metric: Metric) -> Search:
    """Cross-validate the additive model along its path."""
    additive = AdditiveFolds.of(folds, learner)
    options = {"pairs": additive.whole.terms.has_interactions}
    if spec.alphas is None and additive.whole.design.known:
        spec = replace(spec, alphas=[additive.whole.design.known.alpha])
    searched = search(additive, [replace(spec, options=options)], metric=metric)
    kkts = [fitted.kkt for fitted in (additive.whole, *additive.of_folds)]
    return replace(searched, max_kkt=max(searched.max_kkt, *kkts))
