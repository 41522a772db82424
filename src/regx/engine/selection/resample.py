"""Fits on complementary half-samples, each prepared on its own rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.fitter import Design, Fitter
from regx.engine.path import CoefficientPath
from regx.engine.penalties.penalty import Penalty
from regx.engine.pool import Pool
from regx.engine.rows.samples import Partition, Sample
from regx.engine.solvers.solution import Solution, chain
from regx.engine.terms.preparation import Preparation
from regx.errors import ConstantTarget, NotApplicable


class Resampled(NamedTuple):
    # The IDs of the features that any half holds at its last point.
    support: Index
    # Half-samples by those features, in the columns' own units.
    slopes: Matrix
    # The share of halves that hold each group (columns) at each alpha (rows). A half that has
    # stopped keeps its last groups, so the last row is the final frequency.
    frequencies: Matrix
    max_kkt: float

    def on(self, ids: Index) -> Matrix:
        """Half-samples by any feature IDs, given in rising order."""
        slopes = np.zeros((len(self.slopes), len(ids)))
        slopes[:, np.isin(ids, self.support)] = self.slopes[:, np.isin(self.support, ids)]
        return slopes


def half_samples(partition: Partition, count: int, seed: int) -> list[Sample]:
    """Disjoint pairs of random halves of the subsets."""
    if (total := len(partition.moments)) < 4:
        raise NotApplicable(
            f"half-samples need at least 4 rows, groups or times; there are {total}."
        )
    random = np.random.default_rng([seed, 1])
    halves: list[Sample] = []
    while len(halves) < count:
        for members in random.permutation(total)[: total // 2 * 2].reshape(2, -1):
            halves.append(partition.sample(*(range(k, k + 1) for k in sorted(members.tolist()))))
    return halves[:count]


@dataclass(frozen=True)
class Selector:
    """Follows a path down `alphas`, stopping before it holds over `q` of the design's groups."""

    design: Design
    penalty: Penalty
    alphas: Vector
    q: int | None = None
    # One for every half to share, where learning it would cost more than the fit.
    shared: Preparation | None = None

    def resample(self, halves: Sequence[Sample], pool: Pool, label: str) -> Resampled:
        """Fit every half-sample, and count how often each group is selected."""
        pool = self.design.family.pool_for_fits(halves[0], pool)
        # How many more halves hold each group at an alpha than at the one before.
        changes = np.zeros((len(self.alphas), int(self.design.constraints.groups.max()) + 1))
        ends, depth = [], 1
        for half in pool.map(partial(_fit_half, self), halves, label, len(halves)):
            for change, (before, now) in zip(changes, pairwise([set(), *half.held]), strict=False):
                for group in before ^ now:
                    change[group] += 1 if group in now else -1
            ends.append(half.end)
            depth = max(depth, len(half.held))
        support, slopes, kkts, *_ = chain(ends)
        frequencies = changes[:depth].cumsum(axis=0) / len(halves)
        return Resampled(support, slopes, frequencies, float(kkts.max()))

    def fit_path(self, fitter: Fitter, alphas: Vector) -> tuple[CoefficientPath, list[set[int]]]:
        """The path, and the groups held at each point before one holds too many."""
        path = fitter.fit(self.penalty, alphas, self.q)
        group_of = self.design.constraints.groups[path.preparation.ids[path.support]]
        held = []
        for row in path.slopes != 0:
            groups = set(group_of[row].tolist()) - {-1}
            if self.q is not None and len(groups) > self.q:
                break
            held.append(groups)
        return path, held


class _Half(NamedTuple):
    # The slopes at the last point, by feature ID, with the worst violation on the way there.
    end: Solution
    # The groups that are in at each alpha, as far as the path went.
    held: list[set[int]]


def _fit_half(selector: Selector, sample: Sample) -> _Half:
    leaked = {selector.penalty.degree: selector.shared} if selector.shared else None
    fitter, alphas = Fitter(selector.design, sample, leaked), selector.alphas
    try:
        path, held = selector.fit_path(fitter, alphas)
    except ConstantTarget:
        # A half that has none of a rare class has nothing to select for.
        return _Half(Solution(np.zeros(0, dtype=np.int64), np.zeros((1, 0)), np.zeros(1)), [set()])
    kkt, stop = path.max_kkt, len(held)
    if stop < len(alphas) and (stop == 0 or len(held[-1]) < 0.8 * (selector.q or 0)):
        # One step jumped from well under q groups to over q, so try a finer grid within it.
        top = selector.penalty.alpha_max(fitter.objective(selector.penalty.degree).problem)
        between = np.geomspace(alphas[stop - 1] if stop else 1.01 * top, alphas[stop], 33)
        closer, closely_held = selector.fit_path(fitter, between)
        if closely_held:
            path, stop, kkt = closer, len(closely_held), max(kkt, closer.max_kkt)
            held.append(closely_held[-1])
    end = Solution(path.preparation.ids[path.support], path.slopes[[stop - 1]], np.array([kkt]))
    return _Half(end.trimmed(), held)
