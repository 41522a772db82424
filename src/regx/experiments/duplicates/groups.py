"""A study's redundant features: sets of copies, of near-copies, and of features in an identity."""

from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Index
from regx.engine.objective import Objective
from regx.engine.selection.redundancy import Identity, exact_copies, near_copies
from regx.experiments.duplicates.identities import Equation, exact_equations
from regx.experiments.duplicates.outcome import GroupKind
from regx.experiments.study import Study


@dataclass(frozen=True)
class FeatureSet:
    """A `RedundantGroup`, with its members as positions among the features."""

    kind: GroupKind
    members: Index
    equations: list[str]
    correlation: float | None


def redundant_sets(study: Study) -> tuple[list[FeatureSet], bool]:
    """Return the copies, near-copies and identities, and whether identities could be sought."""
    preparation = study.objective.preparation
    loss = study.objective.least_squares
    near = near_copies(loss, study.config.duplicates.threshold, preparation.categories)
    with_near_copy = np.concatenate([np.zeros(0, dtype=np.int64), *near])
    exact = exact_copies(loss, with_near_copy, preparation.categories)
    sets = [_copy_set(study.objective, members) for members in exact]
    for members in near:
        if not any(np.array_equal(members, copies) for copies in exact):
            weakest = float(np.abs(loss.correlations(members, members)).min())
            sets.append(FeatureSet("near_copy", members, [], weakest))
    equations, sought = exact_equations(study, exact)
    for equation in equations:
        sets.append(FeatureSet("identity", equation.features, [equation.text(preparation)], None))
    return sets, sought


def _copy_set(objective: Objective, members: Index) -> FeatureSet:
    """Describe exact copies, with an equation between the first and each of the others."""
    preparation = objective.preparation
    signs = np.sign(objective.least_squares.correlations(members[:1], members)[0])
    equations = [
        Equation.of(Identity(members[[0, k]], np.array([signs[k], -1.0])), preparation)
        for k in range(1, len(members))
    ]
    are_identical = all(
        np.allclose([*equation.slopes, equation.constant], [1, -1, 0], rtol=0, atol=1e-9)
        for equation in equations
    )
    texts = [equation.text(preparation) for equation in equations]
    return FeatureSet("identical" if are_identical else "rescaled", members, texts, 1.0)
