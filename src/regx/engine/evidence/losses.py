"""A family's deviance as a function of the parts' weights, on rows that are held or streamed."""

import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from regx.caching import cached_property
from regx.engine.arrays import Matrix
from regx.engine.evidence.gram import gram
from regx.engine.evidence.hessian import PartsHessian
from regx.engine.families.family import Family, RowDerivatives
from regx.engine.parts.part import Part, entries_of
from regx.engine.parts.rows import HeldRows
from regx.engine.rows.blocks import Block
from regx.engine.rows.samples import Sample
from regx.engine.terms.axis import Axis
from regx.engine.terms.corpus import WordGrid
from regx.engine.terms.grid import Grid

Total = TypeVar("Total")


class PartsSums(NamedTuple):
    deviance: float
    squared_scores: float
    curvature: float
    weight: float
    negative_gradient: Matrix
    # Of each row, if the rows are held.
    by_row: RowDerivatives | None = None

    def plus(self, more: "PartsSums") -> "PartsSums":
        return PartsSums(*map(operator.add, self[:-1], more[:-1]))


@dataclass(frozen=True)
class HeldLoss:
    rows: HeldRows
    # By rising `place_in_point`.
    parts: Sequence[Part]

    @property
    def family(self) -> Family:
        return self.rows.family

    @cached_property
    def _grids(self) -> dict[tuple[Axis, ...], Grid | WordGrid]:
        distinct = dict.fromkeys(part.axes for part in self.parts)
        return {axes: self.rows.grid(axes) for axes in distinct}

    def predictors(self, point: Matrix) -> Matrix:
        """Return linear predictors by rows. Parts that share their axes are read as one table."""
        tables: dict[tuple[Axis, ...], Any] = defaultdict(float)
        for part, entries in zip(self.parts, entries_of(self.parts), strict=True):
            tables[part.axes] += part.table(point[:, entries])
        eta = point[:, :1] + self.rows.block.offset_or_zeros
        for axes, table in tables.items():
            eta += self._grids[axes].read(table)
        return np.asarray(eta)

    def sums(self, point: Matrix) -> PartsSums:
        weights = self.rows.weights
        # A step that overflows has an objective that is not finite, and is damped.
        with np.errstate(over="ignore", invalid="ignore"):
            by_row = self.rows.derivatives(self.predictors(point))
            scores = by_row.scores * weights
            totals = {axes: grid.totals(scores) for axes, grid in self._grids.items()}
            of_parts = (part.products(totals[part.axes]) for part in self.parts)
            return PartsSums(
                deviance=float(by_row.deviances @ weights),
                squared_scores=float(np.vdot(scores, by_row.scores)),
                curvature=float(np.sum(by_row.curvatures @ weights)),
                weight=float(weights.sum()),
                negative_gradient=np.hstack([scores.sum(axis=1, keepdims=True), *of_parts]),
                by_row=by_row,
            )

    def hessian(self, point: Matrix, sums: PartsSums | None, *, exact: bool) -> PartsHessian:
        by_row = sums and sums.by_row
        curvatures = (by_row or self.rows.derivatives(self.predictors(point))).curvatures
        return gram(self.rows, self.parts, curvatures, exact=exact)


@dataclass(frozen=True)
class StreamedLoss:
    """The same loss on rows that are read again for each pass."""

    family: Family
    sample: Sample
    weight_factor: float
    parts: Sequence[Part]

    def sums(self, point: Matrix) -> PartsSums:
        return self._total(partial(_sums, point), PartsSums.plus)

    def hessian(self, point: Matrix, sums: PartsSums, *, exact: bool) -> PartsHessian:
        return self._total(partial(_hessian, point, exact=exact), PartsHessian.__add__)

    def _total(
        self, task: Callable[[HeldLoss], Total], add: Callable[[Total, Total], Total]
    ) -> Total:
        on_block = partial(_on_block, task, self.family, self.weight_factor, self.parts)
        of_blocks = self.sample.map(on_block, "Fitting curves")
        return reduce(add, (total for total in of_blocks if total is not None))


# Tasks may be pickled for a cluster, so these are not closures.


def _on_block(
    task: Callable[[HeldLoss], Total],
    family: Family,
    weight_factor: float,
    parts: Sequence[Part],
    block: Block,
) -> Total | None:
    return task(HeldLoss(HeldRows(family, block, weight_factor), parts)) if len(block.y) else None


def _sums(point: Matrix, loss: HeldLoss) -> PartsSums:
    return loss.sums(point)._replace(by_row=None)


def _hessian(point: Matrix, loss: HeldLoss, *, exact: bool) -> PartsHessian:
    return replace(loss.hessian(point, None, exact=exact), curvatures=None)
