"""What the half-samples say of each group and of each feature, most frequent first."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.objective import Objective
from regx.engine.selection.grouping import Grouping
from regx.engine.selection.resample import Resampled
from regx.engine.sets import sets_of
from regx.engine.terms.basis import Basis
from regx.engine.terms.preparation import Preparation
from regx.phrases import group_name
from regx.result import ResultTable, table

PATH_GROUPS = 200
SPREAD_COLUMNS = ("sign_agreement", "median", "spread_low", "spread_high")


def describe(
    objective: Objective,
    grouping: Grouping,
    found: Resampled,
    alphas: Vector,
    stable: Mask,
    p_values: Vector,
) -> tuple[dict[str, ResultTable], list[list[str]], list[dict[str, float]]]:
    """The tables; and for each row of the table of groups, its features and its columns.

    On wide data most features are in no half-sample, so only the `used` ones are worked on.
    """
    preparation = objective.preparation
    counted, group_of = grouping.features, grouping.groups
    names = np.array(preparation.names, dtype=object)[counted]
    used = np.flatnonzero(np.isin(preparation.ids[counted], found.support))
    slopes = found.on(preparation.ids[counted[used]])
    strength, share = np.zeros((2, len(counted)))
    strength[used] = np.abs(slopes).mean(axis=0) * preparation.deviation[counted[used]]
    share[used] = np.mean(slopes != 0, axis=0)

    # The features, group by group, the strongest of each first.
    ranked, sizes = np.lexsort((-strength, group_of)), np.bincount(group_of)
    leaders = ranked[sizes.cumsum() - sizes]
    frequency = found.frequencies[-1]
    order = np.lexsort((-strength[leaders], -frequency))
    labels = _labels(
        preparation.basis, names[ranked], preparation.categories[counted[ranked]], sizes
    )
    groups = table(
        name=labels,
        frequency=frequency,
        selected=stable,
        leader=np.array(preparation.names, dtype=object)[preparation.reported[counted[leaders]]],
        **_group_spread(objective, grouping, leaders, used, slopes),
        p_value=p_values,
    )
    features = table(
        group=labels[group_of],
        feature=names,
        frequency=share,
        **_spread(slopes, used, len(counted)),
    )
    listed = np.argsort(np.argsort(order)[group_of], kind="stable")
    if preparation.basis.additive:
        # A curve is listed once. It is in if any part is, and has no one slope to spread.
        first = np.searchsorted(counted, preparation.reported[counted])
        for own in sets_of(first):
            features["frequency"][own[0]] = slopes[:, np.isin(used, own)].any(axis=1).mean()
            for name in SPREAD_COLUMNS:
                features[name][own[0]] = np.nan
        listed = listed[first[listed] == listed]
        sizes = np.bincount(group_of[listed])
    top, depth = order[:PATH_GROUPS], len(found.frequencies)
    tables = {
        "groups": {key: column[order] for key, column in groups.items()},
        "features": {key: column[listed] for key, column in features.items()},
        "paths": table(
            group=np.repeat(labels[top], depth),
            alpha=np.tile(alphas[:depth], len(top)),
            frequency=found.frequencies[:, top].T.ravel(),
        ),
    }
    members, cuts = names[listed].tolist(), pairwise([0, *sizes[order].cumsum().tolist()])
    columns = _columns(preparation, grouping, used, slopes)
    return tables, [members[start:stop] for start, stop in cuts], [columns[k] for k in order]


def _columns(
    preparation: Preparation, grouping: Grouping, used: Index, slopes: Matrix
) -> list[dict[str, float]]:
    """For each group, the share of half-samples that keep each feature, category or curve."""
    basis, category = preparation.basis, preparation.categories[grouping.features]
    names = np.array(preparation.names, dtype=object)[grouping.features]
    names = _by_category(basis, names, category)
    shares = np.zeros(len(names))
    for own in sets_of(np.where(category < 0, -1 - grouping.features, category)[used], fewest=1):
        shares[used[own]] = slopes[:, own].any(axis=1).mean()
    columns: list[dict[str, float]] = [{} for _ in range(grouping.count)]
    for k in np.argsort(-shares, kind="stable").tolist():
        columns[grouping.groups[k]].setdefault(names[k], float(shares[k]))
    return columns


def _by_category(basis: Basis, names: NDArray[np.object_], category: Index) -> NDArray[np.object_]:
    """The features' names, with its column's for each level."""
    terms, places = np.unique(category, return_inverse=True)
    own = np.array([basis.terms[term].name if term >= 0 else "" for term in terms], dtype=object)
    return np.where(category >= 0, own[places], names)


def _labels(
    basis: Basis, names: NDArray[np.object_], category: Index, sizes: Index
) -> NDArray[np.object_]:
    """A group is named after its members' columns, which are given group by group."""
    columns, starts = _by_category(basis, names, category), sizes.cumsum() - sizes
    labels: NDArray[np.object_] = columns[starts]
    for k in np.flatnonzero(sizes > 1):
        labels[k] = group_name(list(dict.fromkeys(columns[starts[k] : starts[k] + sizes[k]])))
    return labels


def _group_spread(
    objective: Objective, grouping: Grouping, leaders: Index, used: Index, slopes: Matrix
) -> dict[str, Vector]:
    """A group's effect is given per unit of its leading member; a category's has no one number."""
    preparation, loss = objective.preparation, objective.problem.loss
    features, groups = grouping.features[used], grouping.groups[used]
    leading = grouping.features[leaders[groups]]
    per_unit = preparation.deviation[features] / preparation.deviation[leading]
    effects = slopes.copy()
    for own in sets_of(groups):
        r = loss.correlations(features[own], leading[own[:1]])[:, 0]
        effects[:, own[0]] = slopes[:, own] @ (r * per_unit[own])
    held, first = np.unique(groups, return_index=True)
    spread = _spread(effects[:, first], held, grouping.count)
    levels = grouping.groups[preparation.categories[grouping.features] >= 0]
    for column in spread.values():
        column[levels[np.bincount(grouping.groups)[levels] > 1]] = np.nan
    return spread


def _spread(slopes: Matrix, places: Index, count: int) -> dict[str, Vector]:
    """Over half-samples: how steady each sign is, and the middle nine tenths of each slope.

    `slopes` has columns for some `places` among `count`; the others are zero throughout.
    """
    up, down = np.sum(slopes > 0, axis=0), np.sum(slopes < 0, axis=0)
    agreement, ends = np.full(count, np.nan), np.zeros((3, count))
    agreement[places] = np.maximum(up, down) / np.where(up + down > 0, up + down, np.nan)
    ends[:, places] += np.quantile(slopes, [0.5, 0.05, 0.95], axis=0)
    return {
        "sign_agreement": agreement,
        "median": ends[0],
        "spread_low": ends[1],
        "spread_high": ends[2],
    }
