"""The same folds with other terms, which may differ from fold to fold."""

import operator
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from regx.engine.fitter import Design, Fitter
from regx.engine.pool import Item, Out
from regx.engine.rows.samples import on_another_basis
from regx.engine.rows.splits import Fold
from regx.engine.selection.folds import Folds, InFold, run_on_fold

# Folds with the same terms share a pass, as many as have Gram matrices of this size in all.
SHARED_CELLS = 15_000_000


@dataclass(frozen=True, kw_only=True)
class RebasedFolds(Folds):
    """`folds` only say which rows each has. Their moments are taken when needed, and not kept."""

    designs: list[Design]
    # By their numbers, the folds whose moments came with those of all the rows.
    ready: dict[int, Fold]

    @staticmethod
    def of(folds: Folds, whole: Design, designs: list[Design]) -> "RebasedFolds":
        """Designs with the same terms must be the same object."""
        first = _batches(folds.folds, designs, range(len(designs)))[0]
        sample = folds.fitter.sample
        if designs[0] is not whole or folds.folds[0].train.partition is not sample.partition:
            first = []
        halves = [half for k in first for half in folds.folds[k]]
        sample, *halves = on_another_basis([sample, *halves], whole.basis)
        ready = dict(zip(first, map(Fold, halves[::2], halves[1::2]), strict=True))
        fitter = Fitter(whole, sample)
        return RebasedFolds(
            fitter, folds.folds, folds.pool, folds.repeats, designs=designs, ready=ready
        )

    @property
    def refits_are_costly(self) -> bool:
        return True

    def with_rows_of(self, other: Folds) -> Folds:
        designs = [self.fitter.design] * len(other.folds)
        return replace(self, folds=other.folds, repeats=other.repeats, designs=designs, ready={})

    def fit_each(
        self, whole: Callable[[Fitter], Item], in_fold: InFold[Out], degrees: Iterable[int]
    ) -> tuple[Item, list[Out]]:
        pool = self.fitter.pool_for_fits(self.pool.local())

        def run(number: int, fold: Fold) -> dict[int, Any]:
            return {number: run_on_fold(in_fold, self.designs[number], None, fold)}

        def gather_and_run(batch: list[int]) -> dict[int, Any]:
            halves = [half for k in batch for half in self.folds[k]]
            halves = on_another_basis(halves, self.designs[batch[0]].basis)
            folds = zip(batch, map(Fold, halves[::2], halves[1::2]), strict=True)
            return dict(ChainMap(*(run(*numbered) for numbered in folds)))

        others = (k for k in range(len(self.folds)) if k not in self.ready)
        tasks: list[Callable[[], dict[int, Any]]] = [lambda: {-1: whole(self.fitter)}]
        tasks += (
            partial(run, *numbered)
            for numbered in self.ready.items()
            if numbered[0] < len(self.folds)
        )
        tasks += (
            partial(gather_and_run, own) for own in _batches(self.folds, self.designs, others)
        )
        found = ChainMap(*pool.map(operator.call, tasks, "Fitting curves", len(tasks)))
        return found[-1], [found[k] for k in range(len(self.folds))]


def _batches(folds: list[Fold], designs: list[Design], numbers: Iterable[int]) -> list[list[int]]:
    """The folds that can share a pass."""
    alike = defaultdict(list)
    for k in numbers:
        alike[id(designs[k]), folds[k].train.partition].append(k)
    batches: list[list[int]] = []
    for same in alike.values():
        size = min(max(SHARED_CELLS // designs[same[0]].basis.width ** 2, 1), 10)
        batches += (same[start : start + size] for start in range(0, len(same), size))
    return batches
