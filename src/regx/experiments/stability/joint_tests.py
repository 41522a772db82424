"""The tests that bound false selections where the frequencies cannot."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from regx.engine.arrays import Index, Mask, Vector
from regx.engine.inference.contrasts import compared_levels
from regx.engine.inference.estimates import joint_p_value
from regx.engine.inference.overlap import Overlap
from regx.engine.inference.time_terms import with_time_terms
from regx.engine.selection.grouping import Grouping
from regx.engine.sets import sets_of
from regx.engine.terms.preparation import Preparation
from regx.experiments.comparisons import inferences
from regx.experiments.effects.adjustment import time_terms_of
from regx.experiments.inference import Inference, overlap_of
from regx.experiments.study import Study


class _Hypothesis(NamedTuple):
    """A null hypothesis: these terms' `values`, and these terms' `gaps`, have no effect."""

    values: set[int]
    gaps: set[int]


def joint_tests(
    linear: Study, shaped: Study, resampled: Study, grouping: Grouping, groups: Index
) -> tuple[Vector, float]:
    """Return each group's p-value on the training rows, and the fits' worst certificate.

    Only `groups` are tested, and the rest get NaN. `linear` is the study of straight lines, and
    `shaped` is either that study or its counterpart with curves. `resampled` also holds time fixed.
    """
    p_values = np.full(grouping.count, np.nan)
    if not len(groups):
        return p_values, 0.0
    overlap = overlap_of(linear)
    hypotheses = list(_hypotheses(resampled.objective.preparation, grouping, groups, overlap))
    has_curves = shaped is not linear
    curves = [shaped.design.basis] if has_curves else []
    if of_time := time_terms_of(linear):
        curves = [with_time_terms(basis, of_time) for basis in (*curves, linear.design.basis)]
    # For each comparison of classes, each group's p-value.
    by_comparison: list[list[float]] = []
    max_kkt = 0.0
    for _, inference in inferences(linear, curves, linear.training.labels, overlap):
        if inference is None:
            continue
        by_curves = has_curves and inference.method == "additive"
        build = _curve_contrasts if by_curves else _feature_contrasts
        by_group = list(build(inference, hypotheses))
        contrasts = scipy.sparse.vstack(by_group, format="csr")
        estimator = inference.estimator()
        estimates = estimator(contrasts)
        ends = np.cumsum([of_group.shape[0] for of_group in by_group])
        tested = np.split(np.arange(ends[-1]), ends[:-1])
        test = partial(inference.joint_test, estimator, contrasts, estimates)
        by_comparison.append(list(map(test, tested)))
        max_kkt = max(max_kkt, estimates.kkt)
    by_group_tested = np.reshape(by_comparison, (-1, len(groups))).T
    p_values[groups] = list(map(joint_p_value, by_group_tested))
    return p_values, max_kkt


def _hypotheses(
    preparation: Preparation, grouping: Grouping, groups: Index, overlap: Overlap
) -> Iterator[_Hypothesis]:
    """Yield each group's null hypothesis, by term, since features differ between preparations."""
    terms = preparation.terms[grouping.features]
    is_flag = _flags_gaps(preparation)[grouping.features]
    finer = {j: np.array([fine]) for j, fine in overlap.coarser.items()}
    for group in groups:
        members = grouping.groups == group
        values = set(terms[members & ~is_flag].tolist())
        # A column that is made of others has an effect if they have one.
        for whole, parts in (overlap.totals | finer).items():
            if whole in values:
                values.update(parts.tolist())
        yield _Hypothesis(values, gaps=set(terms[members & is_flag].tolist()))


def _flags_gaps(preparation: Preparation) -> Mask:
    """Mark the missing-value indicators: every feature of a number's term but the first."""
    follows_in_term = np.diff(preparation.terms, prepend=-1) == 0
    return np.asarray(follows_in_term & (preparation.categories < 0))


def _curve_contrasts(inference: Inference, hypotheses: list[_Hypothesis]) -> Iterator[Any]:
    """Yield for each hypothesis a sparse matrix of the contrasts that `regx effects` would give.

    A curve's features overlap too much to show an effect one by one.
    """
    maker = inference.maker(inference.study.training.sample)
    contrasts = inference.contrasts(maker)
    matrix = maker.on_features(contrasts)
    for hypothesis in hypotheses:
        is_tested = [hypothesis.values.issuperset(contrast.columns) for contrast in contrasts]
        yield matrix[np.flatnonzero(is_tested)]


def _feature_contrasts(inference: Inference, hypotheses: list[_Hypothesis]) -> Iterator[Any]:
    """Yield for each hypothesis a sparse matrix of contrasts among its features.

    A group may be a power or an interaction, which no effect of a column stands for.
    """
    terms = inference.preparation.terms
    is_flag = _flags_gaps(inference.preparation)
    for hypothesis in hypotheses:
        of_values = ~is_flag & np.isin(terms, list(hypothesis.values))
        of_gaps = is_flag & np.isin(terms, list(hypothesis.gaps))
        contrasts = _contrasts_to_test(inference, np.flatnonzero(of_values | of_gaps))
        matrix = scipy.sparse.dok_array((len(contrasts), len(terms)))
        for row, weights in enumerate(contrasts):
            matrix[row, list(weights)] = list(weights.values())
        yield matrix


def _contrasts_to_test(inference: Inference, features: Index) -> list[dict[int, float]]:
    """Return the contrasts, as weights by feature, that test these features for any effect.

    Each level is set against the commonest, each other feature stands alone, and near-copies also
    move together.
    """
    preparation = inference.preparation
    terms = preparation.terms
    shares = np.abs(preparation.mean)
    contrasts = []
    for positions in sets_of(terms[features], fewest=1):
        of_term = features[positions]
        if len(of_term) > 1 and inference.basis.terms[terms[of_term[0]]].has_levels:
            levels = compared_levels(inference.basis, of_term, shares[of_term])
            reference = int(levels[np.argmax(shares[levels])])
            contrasts += [{k: 1.0, reference: -1.0} for k in levels.tolist() if k != reference]
        else:
            contrasts += [{k: 1.0} for k in of_term.tolist()]
    for columns, co_movements in inference.overlap.near_copies:
        slope_features = np.searchsorted(terms, columns)
        if np.isin(slope_features, features).all():
            contrasts.append(dict(zip(slope_features.tolist(), co_movements.tolist(), strict=True)))
    return contrasts
