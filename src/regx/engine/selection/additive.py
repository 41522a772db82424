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
from regx.engine.selection.pair_search import MOST_CELLS, RESOLUTIONS, PairSearch, PairSpec
from regx.engine.selection.predictions import predicted_rows
from regx.engine.selection.rebased_folds import RebasedFolds
from regx.engine.selection.search import ScoredPath, Search, search
from regx.engine.terms.axis import Axis
from regx.engine.terms.basis import Basis
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.curve import Curve
from regx.engine.terms.pair import Pair
from regx.engine.terms.term import Variable

FEWEST_KNOTS, MOST_KNOTS = 8, 40
# A number with no more different values than this has a knot at each.
KNOT_AT_EACH = 24
# The room for all the numbers' knots.
KNOTS_IN_ALL = 1000
MOST_PAIRS = 20
# A number is a trend if this share of the latest sixth of the rows is outside its earlier range.
TREND_SHARE = 0.2
# With pairs, these multiples of the curves' own alpha are tried.
PAIR_ALPHAS = (4, 2, 1, 1 / 2, 1 / 4, 1 / 8)

# A number of pairs to look for, or the pairs themselves.
Pairs = int | Sequence[tuple[int, int]]


def trending_columns(variables: Sequence[Variable], x: Matrix, times: Index) -> list[int]:
    """The numbers that time carries into values never seen, where a curve would be flat."""
    late = times >= np.quantile(times, 5 / 6, method="lower")
    if late.all():
        return []
    low, high = np.fmin.reduce(x[~late]), np.fmax.reduce(x[~late])
    outside = np.mean((x[late] < low) | (x[late] > high), axis=0)
    return [j for j, v in enumerate(variables) if v.levels is None and outside[j] > TREND_SHARE]


class AdditiveDesigns:
    """Makes designs whose knots come from the features of some training rows.

    `rows` are the numbers in the table of the `sample`'s rows, which are all of a short one's.
    The `trends` are straight lines, and are in no pair that is searched for. Given each column's
    lowest and highest value as `ends`, a curve can follow a straight line all the way out to them.
    """

    def __init__(
        self,
        linear: Design,
        rows: Index,
        sample: Block,
        count: int,
        trends: Sequence[int],
        most_knots: int = MOST_KNOTS,
        ends: Matrix | None = None,
    ) -> None:
        self.rows, self.sample = rows, sample._replace(x=np.asfortranarray(sample.x))
        self._family, self._variables = linear.family, linear.basis.variables
        self._groups, self._trends = linear.constraints.joined_terms(), trends
        numbers = [j for j, variable in enumerate(self._variables) if variable.levels is None]
        room = min(
            max(KNOTS_IN_ALL // max(len(numbers) * linear.family.outputs, 1), FEWEST_KNOTS),
            most_knots,
        )
        knots = min(max(int(math.sqrt(count) / 3), FEWEST_KNOTS), room)

        def curve(j: int) -> Curve:
            if j in trends:
                return Curve(self._variables, Axis.of_trend(self._variables[j], j, sample.x[:, j]))
            few = len(np.unique(self.sample.x[:, j])) <= min(KNOT_AT_EACH, 2 * room)
            axis = self._axis(j, KNOT_AT_EACH if few else knots, far=ends is None)
            if ends is not None and np.isfinite(ends[:, j]).all():
                axis = axis.out_to(*ends[:, j])
            return Curve(self._variables, axis)

        self._curves = list(map(curve, numbers))
        self._made: dict[tuple[PairSpec, ...], Design] = {}

    def with_pairs(self, pairs: Sequence[PairSpec] = ()) -> Design:
        if (key := tuple(pairs)) not in self._made:
            axes = ([self._axis(j, resolution) for j in columns] for *columns, resolution in pairs)
            terms = [*self._curves, *(Pair(self._variables, *own) for own in axes)]
            basis = Basis(self._variables, tables=terms)
            self._made[key] = Design(self._family, basis, True, Constraints.none(basis))
            for group in self._groups:
                self._made[key].constraints.join(group)
        return self._made[key]

    def with_pairs_of(self, basis: Basis, stand_ins: Mapping[int, int]) -> Design:
        """Another basis's pairs, at about their resolutions, but on these rows' knots.

        `stand_ins` gives the column to use in place of some.
        """
        sizes = {}
        for pair in (term for term in basis.terms if isinstance(term, Pair)):
            first, second = sorted(stand_ins.get(j, j) for j in pair.columns)
            if first != second:
                sizes[first, second] = max(
                    2 if a.knots is None else len(a.knots) for a in pair.axes
                )
        return self.with_pairs([PairSpec(*columns, size) for columns, size in sizes.items()])

    def find_pairs(self, fit: CoefficientPath, train: Sample, wanted: Pairs) -> list[PairSpec]:
        """From what a fit leaves of its own training rows."""
        rows = np.flatnonzero(train.holds(self.rows))
        if isinstance(wanted, int) and not len(rows):
            return []
        family, found = self._family, []
        predicted = predicted_rows(family, fit, self.sample.take(rows))
        for residuals, curvatures in family.working_residuals(predicted):
            if isinstance(wanted, int):
                room = MOST_CELLS // family.outputs**2
                found.append(self._search.strongest(rows, residuals, curvatures, wanted, room))
            else:
                found.append(self._search.at_best_resolution(rows, residuals, curvatures, wanted))
        # The linear predictors take turns, and each pair counts once.
        pairs: dict[tuple[int, int], PairSpec] = {}
        for pair in filter(None, chain.from_iterable(zip_longest(*found))):
            pairs.setdefault(pair[:2], pair)
        return list(pairs.values())[: wanted if isinstance(wanted, int) else None]

    @cached_property
    def _search(self) -> PairSearch:
        columns = range(len(self._variables))
        axes = {
            k: [self._axis(j, 1 if j in self._trends else k) for j in columns] for k in RESOLUTIONS
        }
        return PairSearch(axes, self.sample.x)

    def _axis(self, j: int, knots: int, far: bool = False) -> Axis:
        return Axis.of(self._variables[j], j, self.sample.x[:, j], knots, far)


def search_curves(
    folds: Folds, designs: AdditiveDesigns, spec: ModelSpec, metric: Metric
) -> Search:
    design = designs.with_pairs()
    return search(RebasedFolds.of(folds, design, [design] * len(folds.folds)), [spec], (1,), metric)


def search_pairs(
    folds: Folds, designs: AdditiveDesigns, spec: ModelSpec, curves: ScoredPath, wanted: Pairs
) -> Search | None:
    """None if all the training rows show no pair. Each fold finds its own, from its own fit."""
    if isinstance(wanted, int) and curves.scores.nearly_exact:
        return None
    # Where the error is flat in alpha, the largest of the nearly best leaves pairs most to find.
    point = int(np.argmax(curves.scores.loss <= curves.scores.lowest * 1.002))
    penalty, alpha = curves.path.penalty, float(curves.path.alphas[point])
    if not wanted or not (
        pairs := designs.find_pairs(curves.path.at(point), folds.fitter.sample, wanted)
    ):
        return None
    in_folds = zip(curves.folds.refit(penalty, alpha, every_repeat=True), folds.folds, strict=True)
    own = [
        designs.with_pairs(designs.find_pairs(fit, fold.train, wanted)) for fit, fold in in_folds
    ]
    alphas = spec.alphas or [alpha * multiple for multiple in PAIR_ALPHAS]
    spec = replace(spec, alphas=alphas, grows=spec.alphas is None, options={"pairs": True})
    rebased = RebasedFolds.of(folds, designs.with_pairs(pairs), own)
    return search(rebased, [spec], (1,), curves.scores.metric)
