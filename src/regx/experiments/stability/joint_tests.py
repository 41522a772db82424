"""The tests that bound false selections where the frequencies cannot."""

import numpy as np
import scipy.sparse

from regx.engine.arrays import Index, Vector
from regx.engine.inference.estimates import joint_p_value
from regx.engine.selection.grouping import Grouping
from regx.engine.selection.sets import sets_of
from regx.engine.terms.preparation import Preparation
from regx.experiments.inference import Inference, overlap_of
from regx.experiments.study import Study


def joint_tests(
    lines: Study, study: Study, grouping: Grouping, groups: Index
) -> tuple[Vector, float]:
    """Each group's p-value on the training rows, and the fit's violation. Only `groups` get one.

    `study` is the one that was resampled: `lines`, or the same with curves.
    """
    p_values = np.full(grouping.count, np.nan)
    if not len(groups):
        return p_values, 0.0
    curves = None if study is lines else study.design
    overlap = overlap_of(lines)
    inference = Inference.of(lines, curves, lines.dataset.validation.train_labels(), overlap)
    resampled, own = (
        _parts(study.objective.preparation)[grouping.features],
        _parts(inference.preparation),
    )
    contrasts: list[dict[int, float]] = []
    owners = []
    for group in groups:
        parts = set(resampled[grouping.groups == group].tolist())
        # A column that is made of others has an effect if they have one.
        finer = {j: np.array([fine]) for j, fine in overlap.coarser.items()}
        for total, members in (overlap.totals | finer).items():
            parts |= set((2 * members).tolist()) if 2 * total in parts else set()
        found = _contrasts(inference, np.flatnonzero(np.isin(own, list(parts))))
        contrasts += found
        owners += [group] * len(found)
    matrix = scipy.sparse.dok_array((len(contrasts), len(own)))
    for k, contrast in enumerate(contrasts):
        matrix[k, list(contrast)] = list(contrast.values())
    estimates = inference.estimates(matrix.tocsr())
    for group in groups:
        p_values[group] = joint_p_value(estimates.p_values[np.equal(owners, group)])
    return p_values, estimates.kkt


def _parts(preparation: Preparation) -> Index:
    """For each feature twice its term, and one more for the flag of a straight line's gaps."""
    terms = preparation.terms
    follows = np.append(False, terms[1:] == terms[:-1])
    return np.asarray(2 * terms + (follows & (preparation.categories < 0)))


def _contrasts(inference: Inference, features: Index) -> list[dict[int, float]]:
    """Each level against the commonest, each other feature alone, and near-copies together."""
    preparation = inference.preparation
    terms, contrasts = preparation.terms, []
    for own in (features[places] for places in sets_of(terms[features], fewest=1)):
        if len(own) > 1 and preparation.basis.terms[terms[own[0]]].has_levels:
            reference = int(own[np.argmax(np.abs(preparation.mean[own]))])
            contrasts += [{k: 1.0, reference: -1.0} for k in own.tolist() if k != reference]
        else:
            contrasts += [{k: 1.0} for k in own.tolist()]
    for columns, moves in inference.overlap.near_copies:
        if np.isin(lines := np.searchsorted(terms, columns), features).all():
            contrasts.append(dict(zip(lines.tolist(), moves.tolist(), strict=True)))
    return contrasts
