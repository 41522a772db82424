"""A learned additive model, and the design on which the engine cross-validates it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.evidence.hessian import Posterior
from regx.engine.evidence.losses import HeldLoss, PartsSums, StreamedLoss
from regx.engine.evidence.ridge_fit import SETTLING_STEPS, Hessian, RidgeFit
from regx.engine.evidence.search import TermSearch
from regx.engine.fitter import Design, KnownFit
from regx.engine.parts.part import Part, Role, bounds_of, entries_of, on_entries
from regx.engine.parts.rows import HeldRows
from regx.engine.parts.rules import TermRules
from regx.engine.parts.tables import finished_table, on_axes
from regx.engine.rows.samples import Sample
from regx.engine.terms.axis import Axis, Measure
from regx.engine.terms.basis import Basis
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.lookup import Lookup
from regx.engine.terms.term import Variable
from regx.engine.terms.words import WordAxis, WordScores

STEPS_WITH_WORDS = 3


class _Column(NamedTuple):
    """One column of the design, with its penalty factor and the bounds on its coefficient."""

    table: Vector
    # Its coefficient in each linear predictor, in the learned fit.
    coefficients: Vector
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

    def fitted(
        self, held: HeldRows, sample: Sample | None, hessian: Hessian[Posterior] | None = None
    ) -> "Fitted":
        """Return the certified fit of the parts at their penalties.

        The rows are a `sample`, of which some are `held`; or just those, whose `hessian` is known.
        """
        loss: HeldLoss | StreamedLoss = HeldLoss(held, self.parts)
        if sample is not None:
            loss = StreamedLoss(held.family, sample, held.weight_factor, self.parts)
            hessian = None
        ridge = on_entries(self.parts, self.ridges, 0.0)
        bounds = bounds_of(self.parts)
        fit = RidgeFit(loss, self.point, ridge, self.null, bounds=bounds, hessian=hessian)
        # With words a step costs as much as a Hessian, and a new one saves many steps.
        has_words = any(part.role is Role.WORDS for part in self.parts)
        fit.settle(STEPS_WITH_WORDS if has_words else SETTLING_STEPS)
        settled = replace(self, point=fit.point)
        return Fitted(settled, settled._design(held, fit.sums.weight, fit.kkt), fit.kkt)

    def _design(self, held: HeldRows, weight: float, kkt: float) -> Design:
        """Return the design in which each term's table is a column.

        A lasso on those, with the design's factors, has this very fit at an alpha of 1: see
        `penalties.additive`. Every variable has a main effect, though its table may be zero.
        """
        by_term: dict[tuple[Measure, ...], list[int]] = defaultdict(list)
        by_term.update({(axis.measure,): [] for axis in self.main_axes})
        for k, part in enumerate(self.parts):
            by_term[part.measures].append(k)
        terms = []
        columns: list[_Column] = []
        intercepts = self.point[:, 0].copy()
        weights = [self.point[:, entries] for entries in entries_of(self.parts)]
        for measures, members in by_term.items():
            sides = zip(*(self.parts[k].axes for k in members), strict=True)
            axes = list(map(Axis.finest, sides)) or [self.main_axes[measures[0].column]]
            shares = np.maximum(held.shares(axes), 0.0)
            unused = _Column(np.zeros(len(shares)), np.zeros(len(intercepts)), 1.0, -np.inf, np.inf)
            tables = []
            for column in self._columns(members, weights, axes) or [unused]:
                table, mean = finished_table(column.table, axes, shares, self.variables)
                intercepts += mean * column.coefficients
                tables.append(table)
                columns.append(column)
            kind = WordScores if isinstance(axes[0], WordAxis) else Lookup
            terms.append(kind(self.variables, axes, np.array(tables), shares))
        basis = Basis(self.variables, tables=terms)
        factors, lows, highs = np.array([(of.factor, of.low, of.high) for of in columns]).T
        constraints = replace(
            Constraints.none(basis), factor=factors / weight, low=lows, high=highs
        )
        known = None
        # A path over K classes has (K - 1)^2 coefficients for each term, and is slow to solve.
        if held.family.outputs > 1:
            coefficients = np.array([column.coefficients for column in columns])
            known = KnownFit(1.0, coefficients, intercepts, kkt)
        return Design(held.family, basis, standardise=True, constraints=constraints, known=known)

    def _columns(
        self, members: list[int], weights: list[Matrix], axes: Sequence[Axis]
    ) -> list[_Column]:
        """Return a term's columns: one for its penalised parts, and one for any others.

        With several predictors, each is replaced by the principal components of their tables, in
        the metric of the penalty. A column's factor is its share of that penalty.
        """
        columns = []
        for penalised in (False, True):
            chosen = [k for k in members if self.parts[k].penalised == penalised]
            if not chosen:
                continue
            tables = sum(on_axes(self.parts[k], weights[k], axes) for k in chosen)
            penalty = sum(self.ridges[k] * weights[k] @ weights[k].T for k in chosen)
            squares, directions = np.linalg.eigh(penalty)
            bounds = _multipliers([self.parts[k] for k in chosen])
            for k in np.flatnonzero(squares > 1e-10 * squares[-1])[::-1]:
                factor = squares[k] if penalised else 0.0
                columns.append(
                    _Column(directions[:, k] @ tables, directions[:, k], factor, *bounds)
                )
        return columns


class Fitted(NamedTuple):
    """A model at its best weights, as parts and as a design, with its optimality violation."""

    terms: Learned
    design: Design
    kkt: float


def _multipliers(parts: Sequence[Part]) -> tuple[float, float]:
    """Return the range of multipliers of these parts' table that keep their weights in bounds."""
    bounds = [bound for part in parts for bound in (part.low, part.high) if np.isfinite(bound)]
    if not bounds:
        return -np.inf, np.inf
    may_shrink = all(part.low <= 0 <= part.high for part in parts)
    return 0.0 if may_shrink else 1.0, 1.0 if any(bounds) else np.inf
