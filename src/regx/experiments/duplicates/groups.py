"""A study's redundant features, named and written out as equations."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Vector
from regx.engine.fitter import Design, Fitter
from regx.engine.objective import Objective
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Block, Rows
from regx.engine.rows.samples import Sample
from regx.engine.selection.redundancy import Identity, exact_copies, identities, near_copies
from regx.engine.terms.basis import Basis
from regx.engine.terms.preparation import Preparation
from regx.engine.terms.term import Variable
from regx.experiments.duplicates.outcome import GroupKind
from regx.experiments.study import Study
from regx.phrases import equation


class Equation(NamedTuple):
    """slopes . features + constant = 0, in the columns' own units."""

    features: Index
    slopes: Vector
    constant: float


@dataclass(frozen=True)
class FeatureSet:
    kind: GroupKind
    members: Index
    equations: list[str]
    # The weakest |r| between two members, for copies.
    correlation: float | None


def redundant_sets(study: Study) -> tuple[list[FeatureSet], bool]:
    """Copies, near-copies and identities; the flag says whether identities could be sought."""
    preparation, loss = study.objective.preparation, study.objective.problem.loss
    near = near_copies(loss, study.config.duplicates.threshold, preparation.categories)
    in_near = np.concatenate([np.zeros(0, dtype=np.int64), *near])
    exact = exact_copies(loss, in_near, preparation.categories)
    sets = [_copy_set(study.objective, members) for members in exact]
    for members in near:
        if not any(np.array_equal(members, copies) for copies in exact):
            weakest = float(np.abs(loss.correlations(members, members)).min())
            sets.append(FeatureSet("near_copy", members, [], weakest))
    identity_sets, searched_all = _identity_sets(study, exact)
    return sets + identity_sets, searched_all


def _copy_set(objective: Objective, members: Index) -> FeatureSet:
    """Exact copies, with an equation between the first and each of the others."""
    preparation = objective.preparation
    signs = np.sign(objective.problem.loss.correlations(members[:1], members)[0])
    equations = [
        _in_own_units(Identity(members[[0, k]], np.array([signs[k], -1.0])), preparation)
        for k in range(1, len(members))
    ]
    same = all(
        np.allclose([*e.slopes, e.constant], [1, -1, 0], rtol=0, atol=1e-9) for e in equations
    )
    texts = [_written(e, preparation) for e in equations]
    return FeatureSet("identical" if same else "rescaled", members, texts, 1.0)


def _identity_sets(study: Study, copies: list[Index]) -> tuple[list[FeatureSet], bool]:
    """Exact relations among three or more features, and whether they could be sought."""
    preparation, loss = study.objective.preparation, study.objective.problem.loss
    category = preparation.categories
    # An interaction's cells add up to its columns by construction.
    searched = loss.live & (category < len(study.design.basis.variables))
    for members in copies:
        # Only the first of some copies is searched. But a level must stay with its category, or
        # the levels' own sum would look like a discovery.
        searched[members[1:]] &= category[members[1:]] >= 0
    found = identities(loss, np.flatnonzero(searched), category, preparation.centre.rows)
    solved = [_fewest_levels(identity, preparation, category) for identity in found or []]
    if np.count_nonzero(searched) >= preparation.centre.rows - 1:
        solved = _beyond_chance(study, preparation, solved)
    sets: dict[bytes, FeatureSet] = {}
    for relation in [*solved, *_on_complete_rows(study, preparation)]:
        members = relation.features
        if len(members) > 2 and members.tobytes() not in sets:
            text = _written(relation, preparation)
            sets[members.tobytes()] = FeatureSet("identity", members, [text], None)
    return list(sets.values()), found is not None


def _beyond_chance(
    study: Study, preparation: Preparation, solved: list[Equation]
) -> list[Equation]:
    """Among many columns of few different values, such as rare flags, some sums match by luck.

    An identity counts if even its second most varied member could be arranged in far more ways
    than there are sets of columns to try.
    """
    if not solved:
        return solved
    x = preparation.transform(study.dataset.training_sample().x)

    def ways(feature: int) -> float:
        counts = np.unique(x[:, feature], return_counts=True)[1]
        return math.lgamma(len(x) + 1) - sum(math.lgamma(count + 1) for count in counts)

    def telling(members: Index) -> bool:
        tries = len(members) * math.log(x.shape[1])
        return len(members) > 2 and sorted(map(ways, members))[-2] > tries + math.log(1000)

    return [identity for identity in solved if telling(identity.features)]


def _on_complete_rows(study: Study, preparation: Preparation) -> Iterator[Equation]:
    """Filling a gap breaks an identity, so numbers with few gaps are also searched without them."""
    basis = study.design.basis
    if all(variable.filler is None for variable in basis.variables):
        return
    sample = study.dataset.training_sample()
    gaps = np.isnan(sample.x)
    numbers = np.flatnonzero([v.levels is None for v in basis.variables])
    # Leave out the gappiest columns until rows enough are complete.
    numbers = numbers[np.argsort(gaps[:, numbers].sum(axis=0), kind="stable")]
    complete = ~np.logical_or.accumulate(gaps[:, numbers], axis=1)
    enough = complete.sum(axis=0) >= np.maximum(len(gaps) / 2, 2 * np.arange(len(numbers)) + 10)
    numbers = np.sort(numbers[: np.count_nonzero(enough)])
    if not gaps[:, numbers].any():
        return
    block = sample.take(np.flatnonzero(complete[:, len(numbers) - 1]))
    # Those rows and columns are prepared as a small table of their own.
    small = Basis([Variable(str(j)) for j in numbers])
    rows = Rows.of(Block(block.x[:, numbers], block.y), Pool())
    objective = Fitter(Design.of(small), Sample.of(rows, small)).objective()
    loss, no_categories = objective.problem.loss, np.full(len(numbers), -1)
    features = np.array([preparation.features_of(int(j))[0] for j in numbers])
    for identity in identities(loss, np.flatnonzero(loss.live), no_categories, rows.count) or []:
        found = _in_own_units(identity, objective.preparation)
        yield found._replace(features=features[identity.features])


def _in_own_units(identity: Identity, preparation: Preparation) -> Equation:
    """The identity in the columns' own units, scaled so that its last slope is -1."""
    features, weights = identity
    slopes = weights / preparation.deviation[features]
    slopes /= -slopes[-1]
    terms = slopes * preparation.mean[features]
    noise = 1e-12 * np.abs(terms).sum() + 1e-7 * preparation.deviation[features[-1]]
    return Equation(features, slopes, -float(terms.sum()) if abs(terms.sum()) > noise else 0.0)


def _fewest_levels(identity: Identity, preparation: Preparation, category: Index) -> Equation:
    """A category's levels sum to 1, so their commonest slope can be moved into the constant."""
    slopes = np.zeros(len(category))
    slopes[identity.features] = _in_own_units(identity, preparation).slopes
    for term in set(category[identity.features].tolist()) - {-1}:
        levels = np.flatnonzero(category == term)
        if len(levels) > 1:
            alike = np.isclose(slopes[levels, None], slopes[levels], rtol=1e-6, atol=0)
            # Between equally common slopes, zero stays.
            commonest = np.argmax(2 * alike.sum(axis=1) + (slopes[levels] == 0))
            slopes[levels] = np.where(
                alike[commonest], 0.0, slopes[levels] - slopes[levels][commonest]
            )
    members = np.flatnonzero(slopes)
    if not len(members):
        return Equation(members, slopes[members], 0.0)
    simpler = Identity(members, (slopes * preparation.deviation)[members])
    return _in_own_units(simpler, preparation)


def _written(relation: Equation, preparation: Preparation) -> str:
    """Solved for the member whose sign stands alone, as a total's does, or else for the last."""
    members, slopes, constant = relation
    names = [preparation.basis.feature_names[k] for k in preparation.ids[members]]
    alone = [k for k in range(len(slopes)) if np.sum(slopes * slopes[k] > 0) == 1]
    k = alone[-1] if alone else len(slopes) - 1
    others = names[:k] + names[k + 1 :]
    solved = (-np.delete(slopes, k) / slopes[k]).tolist()
    return equation(names[k], others, solved, -constant / slopes[k])
