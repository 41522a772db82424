"""What the half-samples say of each group and of each feature, most frequent first."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.selection.grouping import Grouping
from regx.engine.selection.resample import Resampled
from regx.engine.sets import sets_of
from regx.experiments.study import Study
from regx.experiments.tables import take_rows
from regx.phrases import group_name
from regx.result import ResultTable, table

# The number of most frequent groups whose frequency is listed at every alpha.
PATH_GROUPS = 200

Names = NDArray[np.object_]


class Tally:
    """Sums up the half-samples' fits.

    A feature is given by its index among those that the grouping counts. On wide data most are in
    no half-sample, so slopes are held only for those that are `used`.
    """

    def __init__(self, study: Study, grouping: Grouping, resampled: Resampled) -> None:
        self._study = study
        self._frequencies = resampled.frequencies
        preparation = study.objective.preparation
        self._counted = grouping.features
        self._group_of = grouping.groups
        self._sizes = np.bincount(grouping.groups)
        self._names: Names = np.array(preparation.names, dtype=object)[self._counted]
        self._category = preparation.categories[self._counted]
        self._deviation = preparation.deviation[self._counted]
        # Each feature is listed as itself or, if it is part of a curve, as that curve's first.
        self._listed_as = np.searchsorted(self._counted, preparation.reported[self._counted])
        self._column_names = self._names.copy()
        for k in np.flatnonzero(self._category >= 0):
            self._column_names[k] = preparation.basis.terms[self._category[k]].name

        ids = preparation.ids[self._counted]
        self._used = np.flatnonzero(np.isin(ids, resampled.support))
        self._slopes = resampled.on(ids[self._used])
        strength = np.zeros(len(ids))
        strength[self._used] = np.abs(self._slopes).mean(axis=0) * self._deviation[self._used]
        # The features group by group, the strongest of each first. That one leads its group.
        ranked = np.lexsort((-strength, self._group_of))
        self._leaders = ranked[self._sizes.cumsum() - self._sizes]
        self._group_names = self._name_groups(ranked)
        # The groups, and the features to list, in the order of the tables' rows.
        self._group_order = np.lexsort((-strength[self._leaders], -self._frequencies[-1]))
        by_group = np.argsort(np.argsort(self._group_order)[self._group_of], kind="stable")
        self._feature_order = by_group[self._listed_as[by_group] == by_group]

    def groups_table(self, stable: Mask, p_values: Vector) -> ResultTable:
        preparation = self._study.objective.preparation
        leaders = preparation.reported[self._counted[self._leaders]]
        groups = table(
            name=self._group_names,
            frequency=self._frequencies[-1],
            selected=stable,
            leader=np.array(preparation.names, dtype=object)[leaders],
            **self._group_spread(),
            p_value=p_values,
        )
        return take_rows(groups, self._group_order)

    def features_table(self) -> ResultTable:
        """Return a row for each feature. A whole curve has one row, with no slope statistics."""
        in_curve = np.bincount(self._listed_as, minlength=len(self._names)) > 1
        features = table(
            group=self._group_names[self._group_of],
            feature=self._names,
            frequency=self._share_keeping_any(self._listed_as),
            **self._spread(self._slopes, self._used, has_no_slope=in_curve),
        )
        return take_rows(features, self._feature_order)

    def paths_table(self, alphas: Vector) -> ResultTable:
        """Return the leading groups' frequencies at each alpha that any half-sample reached."""
        leading = self._group_order[:PATH_GROUPS]
        depth = len(self._frequencies)
        return table(
            group=np.repeat(self._group_names[leading], depth),
            alpha=np.tile(alphas[:depth], len(leading)),
            frequency=self._frequencies[:, leading].T.ravel(),
        )

    def members(self) -> list[list[str]]:
        """Return the names of each group's features, in the order of the table of groups."""
        names = self._names[self._feature_order].tolist()
        sizes = np.bincount(self._group_of[self._feature_order])[self._group_order]
        return [names[start:stop] for start, stop in pairwise([0, *sizes.cumsum().tolist()])]

    def column_frequencies(self) -> list[dict[str, float]]:
        """Return for each group, in order, how often each of its columns is kept, highest first."""
        # A category or a curve is one column, and so is each other feature.
        column = np.where(self._category < 0, -1 - self._counted, self._category)
        shares = self._share_keeping_any(column)
        by_group: list[dict[str, float]] = [{} for _ in self._sizes]
        for k in np.argsort(-shares, kind="stable").tolist():
            by_group[self._group_of[k]].setdefault(self._column_names[k], float(shares[k]))
        return [by_group[group] for group in self._group_order]

    def _share_keeping_any(self, labels: Index) -> Vector:
        """Return for each feature the share of half-samples that keep any feature of its label."""
        distinct, label_of = np.unique(labels, return_inverse=True)
        shares = np.zeros(len(distinct))
        used_labels = label_of[self._used]
        for members in sets_of(used_labels, fewest=1):
            shares[used_labels[members[0]]] = self._slopes[:, members].any(axis=1).mean()
        return shares[label_of]

    def _name_groups(self, ranked: Index) -> Names:
        """Name each group after its members' columns. `ranked` has the features group by group."""
        columns = self._column_names[ranked]
        starts = self._sizes.cumsum() - self._sizes
        names: Names = columns[starts]
        for group in np.flatnonzero(self._sizes > 1):
            members = columns[starts[group] : starts[group] + self._sizes[group]]
            names[group] = group_name(list(dict.fromkeys(members)))
        return names

    def _group_spread(self) -> dict[str, Vector]:
        """Return the spread of each group's effect, per unit of its leader. A category has none.

        That effect is sum(slope * r * deviation) / the leader's deviation, over the members, where
        r is a member's correlation with the leader.
        """
        loss = self._study.objective.least_squares
        groups = self._group_of[self._used]
        leaders = self._leaders[groups]
        per_unit = self._deviation[self._used] / self._deviation[leaders]
        effects = self._slopes.copy()
        for members in sets_of(groups):
            features = self._counted[self._used[members]]
            r = loss.correlations(features, self._counted[leaders[members[:1]]])[:, 0]
            effects[:, members[0]] = self._slopes[:, members] @ (r * per_unit[members])
        used_groups, first_members = np.unique(groups, return_index=True)
        has_levels = np.bincount(self._group_of, self._category >= 0) > 0
        has_no_slope = has_levels & (self._sizes > 1)
        return self._spread(effects[:, first_members], used_groups, has_no_slope=has_no_slope)

    def _spread(self, slopes: Matrix, positions: Index, *, has_no_slope: Mask) -> dict[str, Vector]:
        """Return each slope's sign agreement, median, and 5% and 95% quantiles over half-samples.

        `slopes` has a column for each of `positions`, which index `has_no_slope`. The slopes at all
        other positions are zero.
        """
        positive = np.sum(slopes > 0, axis=0)
        negative = np.sum(slopes < 0, axis=0)
        kept = np.where(positive + negative > 0, positive + negative, np.nan)
        spread = np.zeros((4, len(has_no_slope)))
        spread[0] = np.nan
        spread[0, positions] = np.maximum(positive, negative) / kept
        # Adding to zero turns -0.0 into 0.0.
        spread[1:, positions] += np.quantile(slopes, [0.5, 0.05, 0.95], axis=0)
        spread[:, has_no_slope] = np.nan
        names = ("sign_agreement", "median", "spread_low", "spread_high")
        return dict(zip(names, map(self._study.target.blank_if_per_class, spread), strict=True))
