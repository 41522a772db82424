"""The training rows cut into folds, with the moments that every model's fits share."""

import operator
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from regx.engine.arrays import Index
from regx.engine.fitter import Design, Fitter
from regx.engine.path import CoefficientPath
from regx.engine.penalties.penalty import Penalty
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Rows
from regx.engine.rows.lockstep import Lockstep
from regx.engine.rows.samples import Partition
from regx.engine.rows.splits import Fold, Labels, Splitter
from regx.engine.terms.preparation import Preparation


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

    def refit(self, penalty: Penalty, alpha: float) -> list[CoefficientPath]:
        """The fit of each fold of the first repeat at one alpha, as the search made it."""
        folds = self.folds[: len(self.folds) // self.repeats]
        known = [
            path.at(int(point))
            for fold in range(len(folds))
            for path in self._remembered[fold]
            if path.penalty == penalty
            for point in np.flatnonzero(path.alphas == alpha)
        ]
        if len(known) == len(folds):
            return known
        leaked = self.leaked([penalty.degree])
        fitters = (Fitter(self.fitter.design, fold.train, leaked) for fold in folds)
        task = operator.methodcaller("fit", penalty, [alpha])
        pool = self.fitter.pool_for_fits(self.pool)
        return list(pool.map(task, fitters, "Refitting", len(folds)))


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
