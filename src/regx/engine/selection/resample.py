"""Fits on complementary half-samples, each prepared on its own rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.fitter import Design, Fitter
from regx.engine.path import CoefficientPath
from regx.engine.penalties.penalty import Penalty
from regx.engine.pool import Pool
from regx.engine.rows.samples import Partition, Sample
from regx.engine.terms.preparation import Preparation
from regx.errors import ConstantTarget, NotApplicable

# A step that jumps past q groups from under this share of q is retried on so many alphas.
NEAR_LIMIT = 0.8
FINER_ALPHAS = 33


class Resampled(NamedTuple):
    """What a penalty selects in each of some half-samples."""

    # The IDs of the features that any half holds at its last point.
    support: Index
    # Half-samples by those features, in the columns' own units.
    slopes: Matrix
    # The share of halves that hold each group (columns) at each alpha (rows). A half that has
    # stopped keeps its last groups, so the last row is the final frequency.
    frequencies: Matrix
    max_kkt: float

    def on(self, ids: Index) -> Matrix:
        """Return the slopes as half-samples by any feature IDs, given in rising order."""
        slopes = np.zeros((len(self.slopes), len(ids)))
        slopes[:, np.isin(ids, self.support)] = self.slopes[:, np.isin(self.support, ids)]
        return slopes


def half_samples(partition: Partition, count: int, seed: int) -> list[Sample]:
    """Return `count` random halves of a partition's subsets, in pairs that share no row."""
    total = len(partition.moments)
    if total < 4:
        raise NotApplicable(
            f"half-samples need at least 4 rows, groups or times; there are {total}."
        )
    random = np.random.default_rng([seed, 1])
    halves: list[Sample] = []
    while len(halves) < count:
        for members in random.permutation(total)[: total // 2 * 2].reshape(2, -1):
            halves.append(partition.sample(*(range(k, k + 1) for k in sorted(members.tolist()))))
    return halves[:count]


class _Half(NamedTuple):
    """One half-sample's path, as far as it went."""

    # The IDs of the features that are in at the last point, and their slopes there.
    support: Index
    slopes: Vector
    # The groups that are in at each alpha.
    held: list[set[int]]
    max_kkt: float


@dataclass(frozen=True)
class Selector:
    """Runs stability selection's fits: down `alphas`, until more than `q` groups would be in."""

    design: Design
    penalty: Penalty
    alphas: Vector
    q: int | None = None
    # A preparation for every half to share, where learning one would cost more than the fit.
    shared: Preparation | None = None

    def resample(self, halves: Sequence[Sample], pool: Pool, label: str) -> Resampled:
        """Fit every half-sample, and count how often each group is selected."""
        pool = self.design.family.pool_for_fits(halves[0], pool)
        # How many more halves hold each group at an alpha than at the one before.
        changes = np.zeros((len(self.alphas), int(self.design.constraints.groups.max()) + 1))
        depth = 1
        fitted = []
        for half in pool.map(self._fit_half, halves, label, len(halves)):
            for change, (before, now) in zip(changes, pairwise([set(), *half.held]), strict=False):
                for group in before ^ now:
                    change[group] += 1 if group in now else -1
            depth = max(depth, len(half.held))
            # The sets of a wide table's halves would take much memory together.
            fitted.append(half._replace(held=[]))
        support = np.unique(np.concatenate([half.support for half in fitted]))
        slopes = np.zeros((len(fitted), len(support)))
        for row, half in zip(slopes, fitted, strict=True):
            row[np.searchsorted(support, half.support)] = half.slopes
        frequencies = changes[:depth].cumsum(axis=0) / len(halves)
        return Resampled(support, slopes, frequencies, max(half.max_kkt for half in fitted))

    def fit_path(self, fitter: Fitter, alphas: Vector) -> tuple[CoefficientPath, list[set[int]]]:
        """Return the path, and the groups selected at each alpha until there are more than q."""
        path = fitter.fit(self.penalty, alphas, self.q)
        group_of = self.design.constraints.groups[path.preparation.ids[path.support]]
        held = []
        for in_use in path.slopes != 0:
            groups = set(group_of[in_use].tolist()) - {-1}
            if self.q is not None and len(groups) > self.q:
                break
            held.append(groups)
        return path, held

    def _fit_half(self, sample: Sample) -> _Half:
        """Fit one half-sample, refining the last step if it jumps from well below q to above it."""
        degree = self.penalty.degree
        fitter = Fitter(self.design, sample, {degree: self.shared} if self.shared else None)
        try:
            path, held = self.fit_path(fitter, self.alphas)
        except ConstantTarget:
            # A half that has none of a rare class has nothing to select for.
            return _Half(np.zeros(0, dtype=np.int64), np.zeros(0), [set()], max_kkt=0.0)
        max_kkt = path.max_kkt
        last = len(held) - 1
        stopped_early = len(held) < len(self.alphas)
        if stopped_early and (not held or len(held[-1]) < NEAR_LIMIT * (self.q or 0)):
            top = self.penalty.alpha_max(fitter.objective(degree))
            start = self.alphas[last] if held else 1.01 * top
            within_step = np.geomspace(start, self.alphas[last + 1], FINER_ALPHAS)
            finer_path, finer_held = self.fit_path(fitter, within_step)
            if finer_held:
                path = finer_path
                last = len(finer_held) - 1
                max_kkt = max(max_kkt, path.max_kkt)
                held.append(finer_held[-1])
        slopes = path.slopes[last]
        in_use = slopes != 0
        return _Half(path.preparation.ids[path.support[in_use]], slopes[in_use], held, max_kkt)
