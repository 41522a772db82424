"""The tests that bound false selections where the frequencies cannot."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse

from regx.engine.arrays import Index, Vector
from regx.engine.inference.contrasts import Contrasts, commonest
from regx.engine.inference.estimates import joint_p_value
from regx.engine.selection.grouping import Grouping
from regx.engine.sets import sets_of
from regx.engine.terms.preparation import Preparation
from regx.experiments.comparisons import inferences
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
    resampled = _parts(study.objective.preparation)[grouping.features]
    finer = {j: np.array([fine]) for j, fine in overlap.coarser.items()}
    of_groups = []
    for group in groups:
        parts = set(resampled[grouping.groups == group].tolist())
        # A column that is made of others has an effect if they have one.
        for total, members in (overlap.totals | finer).items():
            parts |= set((2 * members).tolist()) if 2 * total in parts else set()
        of_groups.append(parts)
    contrast_p_values, owners, kkt = [np.zeros(0)], [groups[:0]], 0.0
    for outcome, inference in inferences(
        lines, curves, lines.dataset.validation.train_labels(), overlap
    ):
        if outcome and inference.is_too_rare:
            continue
        build = _along_curves if inference.method == "additive" else _of_features
        contrasts = list(build(inference, of_groups))
        estimates = inference.estimates(scipy.sparse.vstack(contrasts, format="csr"))
        contrast_p_values.append(estimates.p_values)
        owners.append(np.repeat(groups, [own.shape[0] for own in contrasts]))
        kkt = max(kkt, estimates.kkt)
    every_p_value, owner = np.concatenate(contrast_p_values), np.concatenate(owners)
    for group in groups:
        p_values[group] = joint_p_value(every_p_value[owner == group])
    return p_values, kkt


def _along_curves(inference: Inference, of_groups: list[set[int]]) -> Iterator[Any]:
    """The contrasts of `effects`. A curve's own features overlap too much to show one by one."""
    maker = Contrasts(inference.preparation, inference.study.training.sample)
    every = inference.contrasts(maker)
    matrix = maker.on_features(every)
    for parts in of_groups:
        yield matrix[[k for k, own in enumerate(every) if all(2 * j in parts for j in own.columns)]]


def _of_features(inference: Inference, of_groups: list[set[int]]) -> Iterator[Any]:
    own = _parts(inference.preparation)
    for parts in of_groups:
        contrasts = _contrasts(inference, np.flatnonzero(np.isin(own, list(parts))))
        matrix = scipy.sparse.dok_array((len(contrasts), len(own)))
        for k, contrast in enumerate(contrasts):
            matrix[k, list(contrast)] = list(contrast.values())
        yield matrix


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
            if preparation.basis.is_past_gram:
                own = commonest(own, np.abs(preparation.mean[own]))
            reference = int(own[np.argmax(np.abs(preparation.mean[own]))])
            contrasts += [{k: 1.0, reference: -1.0} for k in own.tolist() if k != reference]
        else:
            contrasts += [{k: 1.0} for k in own.tolist()]
    for columns, moves in inference.overlap.near_copies:
        if np.isin(lines := np.searchsorted(terms, columns), features).all():
            contrasts.append(dict(zip(lines.tolist(), moves.tolist(), strict=True)))
    return contrasts
