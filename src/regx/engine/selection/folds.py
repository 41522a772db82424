"""The training rows cut into folds, with the moments that every model's fits share."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from regx.engine.arrays import Index
from regx.engine.fitter import Design, Fitter
from regx.engine.path import CoefficientPath
from regx.engine.penalties.penalty import Penalty
from regx.engine.pool import Item, Out, Pool
from regx.engine.rows.blocks import Rows
from regx.engine.rows.lockstep import Lockstep
from regx.engine.rows.samples import Partition, Sample
from regx.engine.rows.splits import Fold, Labels, Splitter
from regx.engine.terms.preparation import Preparation

# Takes a fold's fitter and its validation rows.
InFold = Callable[[Fitter, Sample], Out]


def run_on_fold(
    task: InFold[Out], design: Design, leaked: dict[int, Preparation] | None, fold: Fold
) -> Out:
    return task(Fitter(design, fold.train, leaked), fold.valid)


@dataclass(frozen=True)
class Folds:
    # Fits all the training rows.
    fitter: Fitter
    # Of all the repeats, in order.
    folds: list[Fold]
    pool: Pool
    repeats: int = 1
    # If not, every fold is prepared as all the training rows are, which leaks.
    strict: bool = True
    _remembered: defaultdict[int, list[CoefficientPath]] = field(
        default_factory=lambda: defaultdict(list), init=False, repr=False
    )

    @property
    def refits_are_costly(self) -> bool:
        """Whether a fit takes passes over a streamed table, so that paths are worth keeping."""
        return isinstance(self.fitter.pool_for_fits(self.pool).cluster, Lockstep)

    def remember(self, fold: int, paths: Iterable[CoefficientPath]) -> None:
        self._remembered[fold] += paths

    def leaked(self, degrees: Iterable[int]) -> dict[int, Preparation] | None:
        """The preparations that every fold is to share, or None if each learns its own."""
        if self.strict:
            return None
        return {degree: self.fitter.objective(degree).preparation for degree in degrees}

    def with_rows_of(self, other: "Folds") -> "Folds":
        """Other folds of the same table, on the terms that these give all their rows."""
        return other

    def fit_each(
        self, whole: Callable[[Fitter], Item], in_fold: InFold[Out], degrees: Iterable[int]
    ) -> tuple[Item, list[Out]]:
        """Run one task on all the rows, and another on each fold, side by side."""
        on_fold = partial(run_on_fold, in_fold, self.fitter.design, self.leaked(degrees))
        tasks: list[Callable[[], Any]] = [partial(whole, self.fitter)]
        tasks += (partial(on_fold, fold) for fold in self.folds)
        pool = self.fitter.pool_for_fits(self.pool)
        first, *others = pool.map(operator.call, tasks, "Cross-validating", len(tasks))
        return first, others

    def refit(
        self, penalty: Penalty, alpha: float, every_repeat: bool = False
    ) -> list[CoefficientPath]:
        """Each fold's fit at one alpha, as the search made it; by default, of the first repeat."""
        folds = self.folds[: len(self.folds) // (1 if every_repeat else self.repeats)]
        known = [
            path.at(int(point))
            for fold in range(len(folds))
            for path in self._remembered[fold]
            if path.penalty == penalty
            for point in np.flatnonzero(path.alphas == alpha)
        ]
        if len(known) == len(folds):
            return known
        return replace(self, folds=folds).fit_each(
            _nothing, partial(_fit, penalty, alpha), [penalty.degree]
        )[1]


def _nothing(_: Fitter) -> None:
    return None


def _fit(penalty: Penalty, alpha: float, fitter: Fitter, _: Sample) -> CoefficientPath:
    return fitter.fit(penalty, [alpha])


@dataclass(frozen=True, kw_only=True)
class LabelledFolds(Folds):
    """Folds that a `Splitter` made, so that each row's own is known."""

    # Of the first repeat.
    labels: Labels
    # How many groups the rows come in, if they do.
    groups: int | None

    @staticmethod
    def split(
        design: Design, rows: Rows, splitter: Splitter, train: Index, pool: Pool, strict: bool
    ) -> "LabelledFolds":
        """Split the `train` rows into folds, with one pass over the table for each repeat."""
        repeats = splitter.labels(train)
        first = next(repeats)
        partition = Partition.gather(rows, design.basis, first.subsets)
        folds = first.folds(partition)
        for labels in repeats:
            folds += labels.folds(Partition.gather(rows, design.basis, labels.subsets))
        fitter = Fitter(design, partition.sample())
        groups = splitter.count_groups(train)
        return LabelledFolds(
            fitter, folds, pool, splitter.repeats, strict, labels=first, groups=groups
        )
