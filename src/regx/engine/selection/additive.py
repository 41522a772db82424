"""Cross-validating the additive model: with curves alone, and with pairs found inside each fold."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, zip_longest

import numpy as np

from regx.engine.arrays import Index, Matrix
from regx.engine.families.metrics import Metric
from regx.engine.fitter import Design
from regx.engine.path import CoefficientPath
from regx.engine.rows.blocks import Block
from regx.engine.rows.samples import Sample
from regx.engine.selection.folds import Folds
from regx.engine.selection.model_spec import ModelSpec
from regx.engine.selection.pair_search import (
    MOST_CELLS,
    RESOLUTIONS,
    PairGrid,
    PairSearch,
    PairSpec,
)
from regx.engine.selection.predictions import predicted_rows
from regx.engine.selection.rebased_folds import RebasedFolds
from regx.engine.selection.search import ScoredPath, Search, search
from regx.engine.terms.axis import Axis
from regx.engine.terms.basis import Basis
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.curve import Curve
from regx.engine.terms.pair import Pair

FEWEST_KNOTS = 8
MOST_KNOTS = 40
# A number with no more different values than this has a knot at each.
KNOT_AT_EACH = 24
# The most knots that all the curves may have together.
KNOTS_IN_ALL = 1000
# With pairs, these multiples of the alpha of the curves alone are tried.
PAIR_ALPHAS = (4, 2, 1, 1 / 2, 1 / 4, 1 / 8)
# An alpha is nearly the best if its loss is within this factor of the lowest.
NEARLY_BEST = 1.002

# A number of pairs to look for, or the pairs themselves.
Pairs = int | Sequence[tuple[int, int]]


class AdditiveDesigns:
    """Makes designs of curves and pairs for the columns of a design of straight `lines`.

    The knots come from a `sample` of the `row_count` rows to be fitted; `sampled` has its rows'
    numbers in the table. The `trends` stay straight lines, and are in no pair that is searched for.
    Given each column's lowest and highest value as `ends`, a curve can follow a straight line all
    the way out to them.
    """

    def __init__(
        self,
        lines: Design,
        sample: Block,
        sampled: Index,
        *,
        row_count: int,
        trends: Sequence[int] = (),
        most_knots: int = MOST_KNOTS,
        ends: Matrix | None = None,
    ) -> None:
        self.sampled = sampled
        self._sample = sample._replace(x=np.asfortranarray(sample.x))
        self._family = lines.family
        self._variables = lines.basis.variables
        self._groups = lines.constraints.joined_terms()
        self._trends = trends
        numbers = [j for j, variable in enumerate(self._variables) if variable.levels is None]
        curve_count = max(len(numbers) * self._family.outputs, 1)
        room = min(max(KNOTS_IN_ALL // curve_count, FEWEST_KNOTS), most_knots)
        knots = min(max(int(math.sqrt(row_count) / 3), FEWEST_KNOTS), room)
        self._curves = [
            Curve(self._variables, self._curve_axis(j, knots, room, ends)) for j in numbers
        ]
        self._designs: dict[tuple[PairSpec, ...], Design] = {}

    def with_pairs(self, pairs: Sequence[PairSpec] = ()) -> Design:
        """Return the design of the curves and these pairs. The same pairs give the same object."""
        key = tuple(pairs)
        if key not in self._designs:
            basis = Basis(self._variables, tables=[*self._curves, *map(self._pair, pairs)])
            constraints = Constraints.none(basis)
            for group in self._groups:
                constraints.join(group)
            self._designs[key] = Design(
                self._family, basis, standardise=True, constraints=constraints
            )
        return self._designs[key]

    def with_pairs_of(self, basis: Basis, stand_ins: Mapping[int, int]) -> Design:
        """Return the design with another basis's pairs, at about their resolutions.

        `stand_ins` maps a column to the one that replaces it in any pair.
        """
        resolutions = {}
        for pair in (term for term in basis.terms if isinstance(term, Pair)):
            first, second = sorted(stand_ins.get(j, j) for j in pair.columns)
            if first != second:
                knots = [2 if axis.knots is None else len(axis.knots) for axis in pair.axes]
                resolutions[first, second] = max(knots)
        return self.with_pairs([PairSpec(*pair, knots) for pair, knots in resolutions.items()])

    def find_pairs(self, fit: CoefficientPath, train: Sample, wanted: Pairs) -> list[PairSpec]:
        """Return the pairs that explain most of a fit's residuals on its training rows.

        Pairs that are named are all returned, each at the resolution that suits it.
        """
        rows = np.flatnonzero(train.holds(self.sampled))
        if isinstance(wanted, int) and not len(rows):
            return []
        predicted = predicted_rows(self._family, fit, self._sample.take(rows))
        by_predictor = []
        for residuals, curvatures in self._family.working_residuals(predicted):
            pair_search = PairSearch(self._grid, rows, residuals, curvatures)
            if isinstance(wanted, int):
                room = MOST_CELLS // self._family.outputs**2
                by_predictor.append(pair_search.strongest(wanted, room))
            else:
                by_predictor.append([pair_search.best_table(*pair).spec for pair in wanted])
        # The linear predictors take turns, and each pair counts once.
        pairs: dict[tuple[int, int], PairSpec] = {}
        for pair in filter(None, chain.from_iterable(zip_longest(*by_predictor))):
            pairs.setdefault(pair.columns, pair)
        most = wanted if isinstance(wanted, int) else len(wanted)
        return list(pairs.values())[:most]

    @cached_property
    def _grid(self) -> PairGrid:
        """The sample's rows binned on every column at every resolution, for the pair search."""
        columns = range(len(self._variables))
        axes = {
            resolution: [self._axis(j, 1 if j in self._trends else resolution) for j in columns]
            for resolution in RESOLUTIONS
        }
        return PairGrid(axes, self._sample.x)

    def _curve_axis(self, column: int, knots: int, room: int, ends: Matrix | None) -> Axis:
        """Return the axis of a number's curve: `knots` quantiles, or all of a few values."""
        values = self._sample.x[:, column]
        if column in self._trends:
            return Axis.of_trend(self._variables[column], column, values)
        has_few_values = len(np.unique(values)) <= min(KNOT_AT_EACH, 2 * room)
        axis = self._axis(column, KNOT_AT_EACH if has_few_values else knots, far=ends is None)
        if ends is not None and np.isfinite(ends[:, column]).all():
            return axis.out_to(*ends[:, column])
        return axis

    def _pair(self, spec: PairSpec) -> Pair:
        return Pair(self._variables, *(self._axis(j, spec.resolution) for j in spec.columns))

    def _axis(self, column: int, knots: int, *, far: bool = False) -> Axis:
        return Axis.of(self._variables[column], column, self._sample.x[:, column], knots, far)


def search_curves(
    folds: Folds, designs: AdditiveDesigns, spec: ModelSpec, metric: Metric
) -> Search:
    """Cross-validate the additive model with no pairs."""
    design = designs.with_pairs()
    rebased = RebasedFolds.of(folds, design, [design] * len(folds.folds))
    return search(rebased, [spec], metric=metric)


def search_pairs(
    folds: Folds, designs: AdditiveDesigns, spec: ModelSpec, curves: ScoredPath, wanted: Pairs
) -> Search | None:
    """Cross-validate the additive model with pairs, or return None if the rows show no pair.

    Each fold finds its pairs in the residuals of its fit of the `curves`, so none is chosen with
    the rows that validate it.
    """
    nothing_is_left = isinstance(wanted, int) and curves.scores.nearly_exact
    if not wanted or nothing_is_left:
        return None
    # The largest alpha that is nearly the best leaves the most residual for pairs to explain.
    point = int(np.argmax(curves.scores.loss <= curves.scores.lowest * NEARLY_BEST))
    alpha = float(curves.path.alphas[point])
    pairs = designs.find_pairs(curves.path.at(point), folds.fitter.sample, wanted)
    if not pairs:
        return None
    fold_fits = curves.folds.refit(curves.path.penalty, alpha, every_repeat=True)
    fold_designs = [
        designs.with_pairs(designs.find_pairs(fit, fold.train, wanted))
        for fit, fold in zip(fold_fits, folds.folds, strict=True)
    ]
    alphas = spec.alphas or [alpha * multiple for multiple in PAIR_ALPHAS]
    spec = replace(spec, alphas=alphas, grows=spec.alphas is None, options={"pairs": True})
    rebased = RebasedFolds.of(folds, designs.with_pairs(pairs), fold_designs)
    return search(rebased, [spec], metric=curves.scores.metric)
