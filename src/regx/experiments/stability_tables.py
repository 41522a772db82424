"""What the half-samples say of each group and of each feature, most frequent first."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.basis import Basis
from regx.engine.redundancy import correlations, sets_of
from regx.engine.resample import Resampled
from regx.experiments.stability_plan import Grouping
from regx.experiments.study import Study
from regx.phrases import group_name
from regx.result import Table, records, table

PATH_GROUPS = 200


def describe(
    study: Study, grouping: Grouping, found: Resampled, alphas: Vector, bar: float
) -> tuple[dict[str, Table], list[dict[str, Any]]]:
    """The tables, and the groups as the summary lists them.

    On wide data most features are in no half-sample, so only the `used` ones are worked on.
    """
    preparation = study.fitter.prepared(study.degree)[0]
    voters, of_voter = grouping.features, grouping.groups
    names = np.array(study.names(preparation), dtype=object)[voters]
    used = np.flatnonzero(np.isin(preparation.slots[voters], found.support))
    slopes = found.on(preparation.slots[voters[used]])
    strength, share = np.zeros((2, len(voters)))
    strength[used] = np.abs(slopes).mean(axis=0) * preparation.deviation[voters[used]]
    share[used] = np.mean(slopes != 0, axis=0)

    # The voters group by group, the strongest of each first.
    ranked, sizes = np.lexsort((-strength, of_voter)), np.bincount(of_voter)
    leaders = ranked[sizes.cumsum() - sizes]
    frequency = found.frequencies[-1]
    order = np.lexsort((-strength[leaders], -frequency))
    labels = _labels(
        study.design.basis, names[ranked], study.families(preparation)[voters[ranked]], sizes
    )
    groups = table(
        name=labels,
        frequency=frequency,
        selected=frequency >= bar,
        leader=names[leaders],
        **_group_spread(study, grouping, leaders, used, slopes),
    )
    features = table(
        group=labels[of_voter], feature=names, frequency=share, **_spread(slopes, used, len(voters))
    )
    listed = np.argsort(np.argsort(order)[of_voter], kind="stable")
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
    rows, members = records(tables["groups"]), names[listed].tolist()
    cuts = pairwise([0, *sizes[order].cumsum().tolist()])
    for row, (start, stop) in zip(rows, cuts, strict=True):
        row["features"] = members[start:stop]
    return tables, rows


def _labels(
    basis: Basis, names: NDArray[np.object_], family: Index, sizes: Index
) -> NDArray[np.object_]:
    """A group is named after its members' columns, which are given group by group."""
    columns, starts = names.copy(), sizes.cumsum() - sizes
    columns[family >= 0] = [basis.term_name(basis.terms[term]) for term in family[family >= 0]]
    labels: NDArray[np.object_] = columns[starts]
    for k in np.flatnonzero(sizes > 1):
        labels[k] = group_name(list(dict.fromkeys(columns[starts[k] : starts[k] + sizes[k]])))
    return labels


def _group_spread(
    study: Study, grouping: Grouping, leaders: Index, used: Index, slopes: Matrix
) -> dict[str, Vector]:
    """A group's effect is given per unit of its leading member; a category's has no one number."""
    preparation, problem = study.fitter.prepared(study.degree)
    features, groups = grouping.features[used], grouping.groups[used]
    leading = grouping.features[leaders[groups]]
    per_unit = preparation.deviation[features] / preparation.deviation[leading]
    effects = slopes.copy()
    for own in sets_of(groups):
        r = correlations(problem, features[own], leading[own[:1]])[:, 0]
        effects[:, own[0]] = slopes[:, own] @ (r * per_unit[own])
    held, first = np.unique(groups, return_index=True)
    spread = _spread(effects[:, first], held, grouping.count)
    levels = grouping.groups[study.families(preparation)[grouping.features] >= 0]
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
