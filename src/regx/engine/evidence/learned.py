"""A learned additive model, and the design on which the engine cross-validates it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.evidence.losses import HeldLoss, PartsSums, StreamedLoss
from regx.engine.evidence.part import Part, bounds_of, entries_of, on_entries
from regx.engine.evidence.ridge_fit import RidgeFit
from regx.engine.evidence.rows import HeldRows
from regx.engine.evidence.rules import TermRules
from regx.engine.evidence.search import TermSearch
from regx.engine.fitter import Design
from regx.engine.rows.samples import Sample
from regx.engine.terms.axis import Axis, Measure
from regx.engine.terms.basis import Basis
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.lookup import Lookup
from regx.engine.terms.term import Variable

# A curve's slope at an end is taken over its last segment, and over these shares of the rows.
END_SHARES = np.array([0.0, 0.1, 0.3])


class _Column(NamedTuple):
    """One column of the design: a table, with its factor and the bounds on its multiplier."""

    table: Vector
    factor: float
    low: float
    high: float


@dataclass(frozen=True)
class Learned:
    """Some parts with their ridge weights, and a point near their best weights."""

    variables: Sequence[Variable]
    main_axes: Sequence[Axis]
    parts: Sequence[Part]
    ridges: Vector
    point: Matrix
    null: PartsSums

    @staticmethod
    def of(search: TermSearch, variables: Sequence[Variable], rules: TermRules) -> "Learned":
        """Return the model of a finished search, with the user's factors on its penalties."""
        model = search.model
        factors = [max(rules.factors.get(j) or 1.0 for j in part.columns) for part in model.parts]
        ridges = model.ridges * np.array(factors)
        null = model.null._replace(by_row=None)
        return Learned(variables, search.main_axes, model.parts, ridges, model.fit.point, null)

    @property
    def has_interactions(self) -> bool:
        return any(len(part.columns) > 1 for part in self.parts)

    def fitted(self, held: HeldRows, sample: Sample | None, hessian: Any = None) -> "Fitted":
        """Fit the parts at their penalties, and return that fit's design and its violation.

        The rows are the `sample`, of which some are `held`; or just those, whose `hessian` may be
        known. Each term's table is then one column. A lasso on those columns, with the factors that
        the design gives them, has this very fit at an alpha of 1: see `penalties.additive`.
        """
        loss: HeldLoss | StreamedLoss = HeldLoss(held, self.parts)
        if sample is not None:
            loss = StreamedLoss(held.family, sample, held.weight_factor, self.parts)
            hessian = None
        ridge = on_entries(self.parts, self.ridges, 0.0)
        fit = RidgeFit(
            loss, self.point, ridge, self.null, bounds=bounds_of(self.parts), hessian=hessian
        )
        fit.settle()

        by_term: dict[tuple[Measure, ...], list[int]] = defaultdict(list)
        by_term.update({(axis.measure,): [] for axis in self.main_axes})
        for k, part in enumerate(self.parts):
            by_term[part.measures].append(k)
        settled = replace(self, point=fit.point)
        terms = []
        columns: list[_Column] = []
        for measures, members in by_term.items():
            of_parts = [self.parts[k].axes for k in members] or [
                (self.main_axes[measures[0].column],)
            ]
            axes = [Axis.finest(side) for side in zip(*of_parts, strict=True)]
            shares = np.maximum(held.shares(axes), 0.0)
            of_term = settled._columns(members, axes) or [_Column(0 * shares, 1.0, -np.inf, np.inf)]
            tables = np.array([self._tidied(column.table, axes, shares) for column in of_term])
            terms.append(Lookup(self.variables, axes, tables, shares))
            columns += of_term
        basis = Basis(self.variables, tables=terms)
        factors, lows, highs = np.array([column[1:] for column in columns]).T
        constraints = replace(
            Constraints.none(basis), factor=factors / fit.sums.weight, low=lows, high=highs
        )
        design = Design(held.family, basis, standardise=True, constraints=constraints)
        return Fitted(settled, design, fit.kkt)

    def _columns(self, members: list[int], axes: Sequence[Axis]) -> list[_Column]:
        """Return a term's columns: one for its penalised parts, and one for any others.

        With several predictors, each is replaced by the principal components of their tables, in
        the metric of the penalty. A column's factor is its share of that penalty.
        """
        entries = entries_of(self.parts)
        columns = []
        for penalised in (False, True):
            chosen = [k for k in members if self.parts[k].penalised == penalised]
            if not chosen:
                continue
            parts = [self.parts[k] for k in chosen]
            weights = [self.point[:, entries[k]] for k in chosen]
            tables = sum(map(on_axes, parts, weights, [axes] * len(parts)))
            penalty = sum(
                ridge * u @ u.T for ridge, u in zip(self.ridges[chosen], weights, strict=True)
            )
            squares, directions = np.linalg.eigh(penalty)
            for k in np.flatnonzero(squares > 1e-10 * squares[-1])[::-1]:
                factor = squares[k] if penalised else 0.0
                columns.append(_Column(directions[:, k] @ tables, factor, *_multipliers(parts)))
        return columns

    def _tidied(self, table: Vector, axes: Sequence[Axis], shares: Vector) -> Vector:
        """Return a table that averages zero, and is zero at levels and gaps that had no rows.

        A category's own effects are not centred, and its levels with no rows are those of any pool.
        """
        if len(axes) == 1 and axes[0].knots is None:
            levels = self.variables[axes[0].measure.column].levels or ()
            if None not in levels:
                return table
            return np.where((table == 0) & (shares == 0), table[levels.index(None)], table)
        if axes[0].extends:
            table = _carried_on(table, axes[0], shares)
        by_cell = shares.reshape([axis.size for axis in axes])
        is_seen = np.ones(by_cell.shape, dtype=bool)
        for position, axis in enumerate(axes):
            others = tuple(k for k in range(len(axes)) if k != position)
            has_rows = by_cell.any(axis=others, keepdims=True)
            levels = self.variables[axis.measure.column].levels or ()
            if axis.knots is not None:
                has_rows.ravel()[: len(axis.knots)] = True
            elif None in levels:
                has_rows.ravel()[levels.index(None)] = False
            is_seen &= has_rows
        return np.where(is_seen.ravel(), table - table @ shares, 0.0)


class Fitted(NamedTuple):
    """A model at its best weights, as parts and as a design, with its optimality violation."""

    terms: Learned
    design: Design
    kkt: float


def on_axes(part: Part, weights: Matrix, axes: Sequence[Axis]) -> Matrix:
    """Return a part's table for each row of weights, on axes that have all of its knots."""
    tables = part.table(weights).reshape(len(weights), *(axis.size for axis in part.axes))
    for position, (axis, finer) in enumerate(zip(part.axes, axes, strict=True), 1):
        tables = np.moveaxis(
            axis.interpolate(np.moveaxis(tables, position, -1), finer), -1, position
        )
    return tables.reshape(len(weights), -1)


def _carried_on(table: Vector, axis: Axis, shares: Vector) -> Vector:
    """Return a curve that carries on beyond each end at a slope that its rows bear out.

    That is the gentlest of its slopes over the last few stretches, or zero if they differ in sign.
    A straight line stays as it is, and so does a flat end.
    """
    assert axis.knots is not None, "only a number's axis extends"
    knots = axis.knots[1:-1]
    values = table[1 : len(knots) + 1]
    if len(knots) < 3:
        return table
    below = shares[1 : len(knots) + 1].cumsum()
    slopes = np.zeros(2)
    for side, (end, at_shares) in enumerate([(0, END_SHARES), (len(knots) - 1, 1 - END_SHARES)]):
        inner = np.clip(np.searchsorted(below, at_shares * below[-1]), 1, len(knots) - 2)
        of_stretches = (values[inner] - values[end]) / (knots[inner] - knots[end])
        slopes[side] = np.median([0.0, of_stretches.min(), of_stretches.max()])
    slopes *= table[[0, len(knots) + 1]] != values[[0, -1]]
    table = table.copy()
    table[[0, len(knots) + 1]] = values[[0, -1]] + slopes * (axis.knots[[0, -1]] - knots[[0, -1]])
    return table


def _multipliers(parts: Sequence[Part]) -> tuple[float, float]:
    """Return the range of multipliers of these parts' table that keep their weights in bounds."""
    bounds = [bound for part in parts for bound in (part.low, part.high) if np.isfinite(bound)]
    if not bounds:
        return -np.inf, np.inf
    may_shrink = all(part.low <= 0 <= part.high for part in parts)
    return 0.0 if may_shrink else 1.0, 1.0 if any(bounds) else np.inf
