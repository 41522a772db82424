"""The training rows cut into folds, with the moments that every model's fits share."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Index
from regx.engine.fitter import Design, Fitter
from regx.engine.path import CoefficientPath
from regx.engine.penalties.penalty import Penalty
from regx.engine.pool import Item, Out, Pool
from regx.engine.rows.blocks import Rows
from regx.engine.rows.samples import Partition, Sample
from regx.engine.rows.splits import Fold, Labels, Splitter
from regx.engine.terms.preparation import Preparation

# Takes a fold's fitter and its validation rows.
InFold = Callable[[Fitter, Sample], Out]


@dataclass(frozen=True)
class Folds:
    """Pairs of training and validation rows, on which many fits can run side by side."""

    # Fits all the training rows.
    fitter: Fitter
    # Of all the repeats, in order.
    folds: list[Fold]
    pool: Pool
    repeats: int = 1
    # Whether each fold learns its own preparation. Sharing that of all the rows would leak.
    strict: bool = True
    # By fold, the paths that `refit` need not fit again.
    remembered: defaultdict[int, list[CoefficientPath]] = field(
        default_factory=lambda: defaultdict(list), init=False, repr=False
    )

    @property
    def refits_are_costly(self) -> bool:
        """Whether the folds' paths are worth keeping."""
        pool = self.fitter.pool_for_fits(self.pool)
        return plan.refits_are_costly(pool, self.fitter.design.basis)

    def with_rows_of(self, folds: "Folds") -> "Folds":
        """Return folds that split the rows as `folds` does, but fit the same terms as `self`."""
        return folds

    def fit_each(
        self, whole: Callable[[Fitter], Item], in_fold: InFold[Out], degrees: Iterable[int]
    ) -> tuple[Item, list[Out]]:
        """Return the results of one task on all the rows, and of another on each fold.

        `degrees` are those that the tasks fit.
        """
        leaked = None
        if not self.strict:
            leaked = {degree: self.fitter.objective(degree).preparation for degree in degrees}
        on_fold = partial(_run_on_fold, in_fold, self.fitter.design, leaked)
        tasks: list[Callable[[], Any]] = [partial(whole, self.fitter)]
        tasks += (partial(on_fold, fold) for fold in self.folds)
        pool = self.fitter.pool_for_fits(self.pool)
        of_whole, *of_folds = pool.map(operator.call, tasks, "Cross-validating", len(tasks))
        return of_whole, of_folds

    def refit(
        self, penalty: Penalty, alpha: float, *, every_repeat: bool = False
    ) -> list[CoefficientPath]:
        """Return each fold's fit at one alpha; of the first repeat only, unless `every_repeat`."""
        count = len(self.folds) if every_repeat else len(self.folds) // self.repeats
        remembered = [
            path.at(int(point))
            for fold in range(count)
            for path in self.remembered[fold]
            if path.penalty == penalty
            for point in np.flatnonzero(path.alphas == alpha)
        ]
        if len(remembered) == count:
            return remembered
        wanted = replace(self, folds=self.folds[:count])
        _, fits = wanted.fit_each(_do_nothing, partial(_fit, penalty, alpha), [penalty.degree])
        return fits


# Tasks may be pickled for a cluster, so these are not closures.


def _run_on_fold(
    task: InFold[Out], design: Design, leaked: dict[int, Preparation] | None, fold: Fold
) -> Out:
    return task(Fitter(design, fold.train, leaked), fold.valid)


def _do_nothing(_: Fitter) -> None:
    return None


def _fit(penalty: Penalty, alpha: float, fitter: Fitter, _: Sample) -> CoefficientPath:
    return fitter.fit(penalty, [alpha])


@dataclass(frozen=True, kw_only=True)
class LabelledFolds(Folds):
    """Folds that a `Splitter` made, so that the fold of each row is known."""

    # Of the first repeat.
    labels: Labels
    # How many groups the rows come in, if they do.
    groups: int | None

    @staticmethod
    def split(
        design: Design, rows: Rows, splitter: Splitter, train: Index, pool: Pool, *, strict: bool
    ) -> "LabelledFolds":
        """Split the `train` rows into folds, with one pass over the table for each repeat."""
        repeats = splitter.labels(train)
        first = next(repeats)
        partition = Partition.gather(rows, design.basis, first.subsets)
        folds = first.folds(partition)
        for labels in repeats:
            folds += labels.folds(Partition.gather(rows, design.basis, labels.subsets))
        return LabelledFolds(
            Fitter(design, partition.sample()),
            folds,
            pool,
            repeats=splitter.repeats,
            strict=strict,
            labels=first,
            groups=splitter.count_groups(train),
        )
