"""A family's deviance as a function of the parts' weights, on rows that are held or streamed."""

import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy.sparse

from regx.engine import plan
from regx.engine.arrays import Array, Matrix, Vector
from regx.engine.evidence.hessian import Blocks, PartsHessian
from regx.engine.evidence.part import Part, entries_of
from regx.engine.families.family import Family, RowDerivatives
from regx.engine.rows.blocks import Block
from regx.engine.rows.samples import Sample
from regx.engine.terms.axis import Axis, Location
from regx.engine.terms.grid import Grid

Total = TypeVar("Total")

# Features are multiplied in pieces of about this many cells.
PIECE_CELLS = 1 << 21


class HeldRows:
    """A block of rows, which remembers where they lie on each axis that it has been asked about."""

    def __init__(
        self, family: Family, block: Block, weight_factor: float = 1.0, elsewhere: Matrix | None = None
    ) -> None:
        """`elsewhere` has values that the columns take in the table's other training rows."""
        self.elsewhere = block.x[:0] if elsewhere is None else elsewhere
        self.family = family
        self.block = block._replace(x=np.asfortranarray(block.x))
        self.weight_factor = weight_factor
        self.weights = block.weights_or_ones * weight_factor
        self.derivatives = family.derivatives_on(block)
        self._locations: dict[Axis, Location] = {}

    def grid(self, axes: Sequence[Axis]) -> Grid:
        for axis in axes:
            if axis not in self._locations:
                self._locations[axis] = axis.locate(self.block.x)
        return Grid.of(axes, [self._locations[axis] for axis in axes])

    def shares(self, axes: Sequence[Axis]) -> Vector:
        """Return the share of the rows' weight in each cell of a table."""
        return np.asarray(self.grid(axes).totals(self.weights[None])[0] / self.weights.sum())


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
    # The sparse ones come last.
    parts: Sequence[Part]
    # For least squares: the Hessian of a model whose dense parts are the first of these.
    known: PartsHessian | None = None

    @property
    def family(self) -> Family:
        return self.rows.family

    def predictors(self, point: Matrix) -> Matrix:
        """Return linear predictors by rows. Parts that share their axes are read as one table."""
        tables: dict[tuple[Axis, ...], Any] = defaultdict(float)
        for part, entries in zip(self.parts, entries_of(self.parts), strict=True):
            tables[part.axes] += part.table(point[:, entries])
        eta = point[:, :1] + self.rows.block.offset_or_zeros
        for axes, table in tables.items():
            eta += self.rows.grid(axes).read(table)
        return np.asarray(eta)

    def sums(self, point: Matrix) -> PartsSums:
        weights = self.rows.weights
        # A step that overflows has an objective that is not finite, and is damped.
        with np.errstate(over="ignore", invalid="ignore"):
            by_row = self.rows.derivatives(self.predictors(point))
            scores = by_row.scores * weights
            grids = dict.fromkeys(part.axes for part in self.parts)
            totals = {axes: self.rows.grid(axes).totals(scores) for axes in grids}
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
        """Return X' diag(curvatures) X for each predictor, multiplying only what is not `known`."""
        by_row = (
            sums.by_row if sums and sums.by_row else self.rows.derivatives(self.predictors(point))
        )
        curvatures = by_row.curvatures * self.rows.weights
        # In this unit the products are within the range of single precision.
        unit = float(curvatures.max()) or 1.0
        count = curvatures.shape[1]
        dense = [part for part in self.parts if not part.is_sparse]
        width = 1 + sum(part.width for part in dense)
        is_single = not exact and plan.squares_in_single(count, width) and _are_moderate(dense)
        dtype = np.float32 if is_single else np.float64
        known = None if exact else self.known
        old = len(known.by_output[0].dense) if known else 0
        levels = self._sparse_features()
        features = self._dense_features(dense, width, dtype)
        blocks = [
            Blocks(np.zeros((width, width)), np.zeros((levels.shape[1], width)), _gram(levels, of))
            for of in curvatures
        ]
        step = max(PIECE_CELLS // width, width)
        for start in range(0, count, step):
            cut = slice(start, start + step)
            x = features(cut)
            for totals, roots in zip(blocks, np.sqrt(curvatures[:, cut, None] / unit), strict=True):
                weighted = x * roots.astype(dtype)
                new = weighted[:, old:]
                totals.dense[old:, old:] += new.T @ new
                totals.dense[old:, :old] += new.T @ weighted[:, :old]
                if levels.shape[1]:
                    totals.between[:] += (levels[cut] * roots).astype(dtype).T @ weighted
        for totals in blocks:
            totals.dense[old:] *= unit
            totals.between[:] *= unit
        if known is None:
            return PartsHessian(blocks, is_single)
        for totals, of_known in zip(blocks, known.by_output, strict=True):
            totals.dense[:old] = np.hstack([of_known.dense, totals.dense[old:, :old].T])
        return PartsHessian(blocks, is_single or known.is_single)

    def _sparse_features(self) -> Any:
        """Return the sparse parts' features, as a scipy matrix with a row for each row."""
        none = scipy.sparse.csr_array((len(self.rows.weights), 0))
        of_parts = [self.rows.grid(part.axes).as_matrix() for part in self.parts if part.is_sparse]
        return scipy.sparse.hstack([none, *of_parts], format="csr") if of_parts else none

    def _dense_features(
        self, parts: list[Part], width: int, dtype: type
    ) -> Callable[[slice], Array]:
        """Return the function that gives some rows' features, after a column of ones."""
        grids = [self.rows.grid(part.axes) for part in parts]
        by_cell: list[Array] = [np.ascontiguousarray(part.dense_tables.T, dtype) for part in parts]

        def features(cut: slice) -> Array:
            x: Array = np.zeros((len(self.rows.weights[cut]), width), dtype)
            x[:, 0] = 1.0
            for grid, tables, entries in zip(grids, by_cell, entries_of(parts), strict=True):
                grid.take(cut).expand(tables, x, entries.start)
            return x

        return features


def _are_moderate(parts: Sequence[Part]) -> bool:
    """Return whether no line reaches so far that single precision would lose its other rows."""
    return all(np.abs(part.dense_tables).max() < 1e6 for part in parts if part.width == 1)


def _gram(levels: Any, weights: Vector) -> Any:
    if not levels.shape[1]:
        return scipy.sparse.csr_array((0, 0))
    return (levels.T @ (levels * weights[:, None])).tocsr()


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
    return loss.hessian(point, None, exact=exact)
