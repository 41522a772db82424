"""The same folds with other terms, which may differ from fold to fold."""

import operator
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from regx.engine import plan
from regx.engine.fitter import Design, Fitter
from regx.engine.pool import Item, Out
from regx.engine.rows.samples import Sample, on_another_basis
from regx.engine.rows.splits import Fold
from regx.engine.selection.folds import Folds, InFold


@dataclass(frozen=True, kw_only=True)
class RebasedFolds(Folds):
    """Folds with a design each. Their moments on it are taken when needed, and not kept.

    The inherited `folds` only say which rows each has.
    """

    designs: list[Design]
    # By their numbers, the folds whose moments came in the same pass as those of all the rows.
    ready: dict[int, Fold]

    @staticmethod
    def of(folds: Folds, whole: Design, designs: list[Design]) -> "RebasedFolds":
        """Return the same folds, with fold k fitted on `designs[k]` and all the rows on `whole`.

        Designs share passes over the table if they are the same object.
        """
        sample = folds.fitter.sample
        batch = []
        if designs[0] is whole and folds.folds[0].train.partition is sample.partition:
            batch = _batches(folds.folds, designs, range(len(designs)))[0]
        sample, *sides = on_another_basis([sample, *_sides(folds.folds, batch)], whole.basis)
        return RebasedFolds(
            Fitter(whole, sample),
            folds.folds,
            folds.pool,
            folds.repeats,
            designs=designs,
            ready=_paired(batch, sides),
        )

    @property
    def refits_are_costly(self) -> bool:
        return True

    def with_rows_of(self, folds: Folds) -> Folds:
        designs = [self.fitter.design] * len(folds.folds)
        return replace(self, folds=folds.folds, repeats=folds.repeats, designs=designs, ready={})

    def fit_each(
        self, whole: Callable[[Fitter], Item], in_fold: InFold[Out], degrees: Iterable[int]
    ) -> tuple[Item, list[Out]]:
        def run(folds: dict[int, Fold]) -> dict[int, Out]:
            return {
                number: in_fold(Fitter(self.designs[number], fold.train), fold.valid)
                for number, fold in folds.items()
            }

        def gather_and_run(batch: list[int]) -> dict[int, Out]:
            basis = self.designs[batch[0]].basis
            return run(_paired(batch, on_another_basis(_sides(self.folds, batch), basis)))

        numbers = range(len(self.folds))
        waiting = _batches(self.folds, self.designs, (k for k in numbers if k not in self.ready))
        tasks: list[Callable[[], Any]] = [partial(whole, self.fitter)]
        tasks += (partial(run, {k: self.ready[k]}) for k in numbers if k in self.ready)
        tasks += (partial(gather_and_run, batch) for batch in waiting)
        pool = self.fitter.pool_for_fits(self.pool.local())
        of_whole, *of_batches = pool.map(operator.call, tasks, "Fitting curves", len(tasks))
        of_folds = ChainMap(*of_batches)
        return of_whole, [of_folds[k] for k in numbers]


def _sides(folds: list[Fold], batch: list[int]) -> list[Sample]:
    """Return the training and then the validation rows of each fold in a batch."""
    return [side for number in batch for side in folds[number]]


def _paired(batch: list[int], sides: Sequence[Sample]) -> dict[int, Fold]:
    """Put the samples that `_sides` lists back into folds, by their numbers."""
    return dict(zip(batch, map(Fold, sides[::2], sides[1::2]), strict=True))


def _batches(folds: list[Fold], designs: list[Design], numbers: Iterable[int]) -> list[list[int]]:
    """Sort the numbered folds into batches, each of which can take its moments in one pass."""
    by_design_and_repeat = defaultdict(list)
    for number in numbers:
        by_design_and_repeat[id(designs[number]), folds[number].train.partition].append(number)
    batches: list[list[int]] = []
    for alike in by_design_and_repeat.values():
        size = plan.folds_per_pass(designs[alike[0]].basis.width)
        batches += (alike[start : start + size] for start in range(0, len(alike), size))
    return batches
