"""A study's redundant features: sets of copies, of near-copies, and of features in an identity."""

import numpy as np

from regx.engine.arrays import Index
from regx.engine.selection.redundancy import Identity, exact_copies, near_copies
from regx.experiments.duplicates.identities import Equation, exact_equations
from regx.experiments.duplicates.outcome import GroupKind, RedundantGroup
from regx.experiments.notices import are_of_one_date
from regx.experiments.study import Study


def redundant_groups(study: Study) -> tuple[list[RedundantGroup], bool]:
    """Return the copies, near-copies and identities, and whether identities could be sought."""
    preparation = study.objective.preparation
    loss = study.objective.least_squares
    groups = []

    def add(kind: GroupKind, members: Index, equations: list[Equation], r: float | None) -> None:
        if are_of_one_date(study, preparation, members):
            return
        names = [preparation.names[j] for j in members]
        texts = [equation.text(preparation) for equation in equations]
        groups.append(RedundantGroup(names, kind, texts, r, members))

    near = near_copies(loss, study.config.duplicates.threshold, preparation.categories)
    with_near_copy = np.concatenate([np.zeros(0, dtype=np.int64), *near])
    exact = exact_copies(loss, with_near_copy, preparation.categories)
    for members in exact:
        signs = np.sign(loss.correlations(members[:1], members)[0])
        with_first = [
            Equation.of(Identity(members[[0, k]], np.array([signs[k], -1.0])), preparation)
            for k in range(1, len(members))
        ]
        numbers = [[*equation.slopes, equation.constant] for equation in with_first]
        are_identical = np.allclose(numbers, [1, -1, 0], rtol=0, atol=1e-9)
        add("identical" if are_identical else "rescaled", members, with_first, 1.0)
    for members in near:
        if not any(np.array_equal(members, copies) for copies in exact):
            add("near_copy", members, [], float(np.abs(loss.correlations(members, members)).min()))
    equations, sought = exact_equations(study, exact)
    for equation in equations:
        add("identity", equation.features, [equation], None)
    return groups, sought
