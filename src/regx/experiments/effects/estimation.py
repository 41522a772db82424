"""Estimating the columns' effects on one outcome.

A proxy makes up for a few gaps in a column that could confound them. It is only a rough guess, so
where gaps are many, effects are estimated again on the rows that have none.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Mask, Matrix
from regx.engine.inference.contrasts import Contrast, Contrasts
from regx.engine.inference.estimates import Estimates, joint_p_value
from regx.engine.inference.proxies import Proxy, has_gap
from regx.engine.rows.blocks import Block
from regx.engine.terms.term import Variable
from regx.errors import NotApplicable
from regx.experiments.inference import Estimator, Inference

# Rows that lack a column's value are dropped if they are MANY_GAPS of all, its effect has a p-value
# below LEVEL, and ROWS_PER_FEATURE rows remain for each feature.
MANY_GAPS = 0.1
LEVEL = 0.05
ROWS_PER_FEATURE = 10


class Effects(NamedTuple):
    """Some contrasts, with an estimate of each."""

    inference: Inference
    contrasts: list[Contrast]
    estimates: Estimates
    # How many columns, or sets of them, were not asked for.
    untested: int
    # The columns in which a row had to have a value, and the number of rows that were used.
    required: list[int]
    rows: int
    # The fit to those rows, and which of the survey's sample they are.
    estimator: Estimator
    is_used: Mask

    def maker(self, among: Mask | bool = True) -> Contrasts:
        """Return what makes further contrasts, on the sampled rows that are used and `among`."""
        sample = self.inference.study.dataset.survey.sample().block
        return self.inference.maker(sample, self.is_used & among)

    def intervals(self, contrasts: list[Contrast]) -> Matrix:
        """Return a row for each further contrast: its estimate and its interval's ends, or NaNs."""
        if not contrasts:
            return np.zeros((0, 3))
        estimates = self.estimator(self.maker().on_features(contrasts))
        return np.transpose(estimates.interval(self.inference.study.config.effects.level))


def estimate_effects(inference: Inference, only: Collection[int] | None) -> Effects:
    """Estimate the contrasts of all the columns, or of `only` some."""
    study = inference.study
    sample = study.dataset.survey.sample().block
    maker = inference.maker(sample)
    possible = inference.contrasts(maker)
    if not possible:
        raise NotApplicable("no column varies, so none has an effect.")
    contrasts = possible
    if only is not None:
        asked_for = [contrast for contrast in possible if any(j in only for j in contrast.columns)]
        contrasts = asked_for or possible[:1]
    untested = _count_column_sets(possible) - _count_column_sets(contrasts)
    estimator = inference.estimator()
    estimates = estimator(maker.on_features(contrasts))
    is_complete = np.ones(len(sample.y), dtype=bool)
    rows = study.dataset.rows.count
    if required := _required_columns(inference, contrasts, estimates, sample):
        task = partial(_complete_labels, inference.basis.variables, required)
        blocks = study.training.rows.map(task, inference.used)
        used = np.concatenate([labels for _, labels in blocks])
        is_complete = _are_complete(inference.basis.variables, required, sample.x)
        maker = inference.maker(sample, is_complete)
        asked = _by_effect(contrasts)
        anew = [contrast for contrast in inference.contrasts(maker) if _effect(contrast) in asked]
        estimator = inference.estimator(used)
        on_complete = estimator(maker.on_features(anew))
        chosen = _best_of_each(contrasts, estimates, anew, on_complete)
        both = contrasts + anew
        contrasts = [both[k] for k in chosen]
        estimates = estimates.mixed(on_complete, chosen)
        rows = int(np.count_nonzero(used == 0))
    contrasts, estimates = _with_peaks(inference.basis.variables, contrasts, estimates)
    return Effects(
        inference, contrasts, estimates, untested, required, rows, estimator, is_complete
    )


def _with_peaks(
    variables: Sequence[Variable], contrasts: list[Contrast], estimates: Estimates
) -> tuple[list[Contrast], Estimates]:
    """Make each cycle's effect that of its band's peak against its trough: it has no quartiles.

    The two were picked for their size, so the interval is from a band that holds at every point.
    """
    contrasts = list(contrasts)
    value, error, freedom = np.array([estimates.value, estimates.error, estimates.freedom])
    picked_from = np.ones(len(contrasts))
    is_known = estimates.known
    positions = _by_effect(contrasts)
    for k, contrast in enumerate(contrasts):
        if contrast.kind != "curve" or not variables[contrast.columns[0]].cycle:
            continue
        band = [point for point in positions[contrast.columns, "band", None] if is_known[point]]
        if len(band) > 1:
            trough, *_, peak = sorted(band, key=value.__getitem__)
            ends = contrasts[trough].ends[0], contrasts[peak].ends[0]
            contrasts[k] = replace(contrast, ends=ends)
            value[k] = value[peak] - value[trough]
            error[k] = error[peak] + error[trough]
            freedom[k] = min(freedom[peak], freedom[trough])
            picked_from[k] = len(band)
    peaks = replace(estimates, value=value, error=error, freedom=freedom, picked_from=picked_from)
    return contrasts, peaks


def _best_of_each(
    of_all: list[Contrast], on_all: Estimates, of_complete: list[Contrast], on_complete: Estimates
) -> list[int]:
    """Return which contrasts to report, as positions among those of all rows and then the others.

    An effect that the complete rows cannot show, such as a gap's, keeps its estimate from all.
    """
    is_known = on_all.known
    is_shown = on_complete.known & [len(contrast.weights) > 0 for contrast in of_complete]
    complete_effects = _by_effect(of_complete)
    chosen = []
    for effect, positions in _by_effect(of_all).items():
        anew = complete_effects.get(effect, [])
        if is_shown[anew].any() and is_known[positions].any():
            chosen += [len(of_all) + k for k in anew if is_shown[k]]
        else:
            chosen += positions
    return chosen


def _by_effect(contrasts: list[Contrast]) -> dict[Hashable, list[int]]:
    """Return the positions of each effect's contrasts. Only a band has several."""
    positions: dict[Hashable, list[int]] = {}
    for k, contrast in enumerate(contrasts):
        positions.setdefault(_effect(contrast), []).append(k)
    return positions


def _effect(contrast: Contrast) -> Hashable:
    """Return what a contrast measures, whichever rows gave the values that it compares."""
    is_of_code = contrast.kind in ("level", "gap")
    return contrast.columns, contrast.kind, contrast.ends[1] if is_of_code else None


def _count_column_sets(contrasts: list[Contrast]) -> int:
    return len({contrast.columns for contrast in contrasts})


def _required_columns(
    inference: Inference, contrasts: list[Contrast], estimates: Estimates, sample: Block
) -> list[int]:
    """Return the columns whose missing values should exclude a row when effects are re-estimated.

    They have a proxy, many gaps and an effect. The clearest go first, while enough rows remain.
    """
    variables = inference.basis.variables
    with_proxy = [term.column for term in inference.basis.terms if isinstance(term, Proxy)]
    p_values = {}
    for j in with_proxy:
        if has_gap(variables[j], sample.x[:, j]).mean() >= MANY_GAPS:
            of_values = [j in contrast.columns and contrast.kind != "gap" for contrast in contrasts]
            p_values[j] = joint_p_value(estimates.p_values[of_values])
    with_effect = [j for j in p_values if p_values[j] < LEVEL]
    required: list[int] = []
    for j in sorted(with_effect, key=p_values.__getitem__):
        share = float(_are_complete(variables, [*required, j], sample.x).mean())
        if inference.has_rows_enough(share, ROWS_PER_FEATURE):
            required.append(j)
    return sorted(required)


def _are_complete(variables: Sequence[Variable], columns: list[int], x: Matrix) -> Mask:
    return np.asarray(~np.any([has_gap(variables[j], x[:, j]) for j in columns], axis=0))


def _complete_labels(
    variables: Sequence[Variable], columns: list[int], block: Block, used: Index
) -> Index:
    """Return a block's `used` labels, with -1 for each row that has a gap in one of the columns."""
    return np.where(_are_complete(variables, columns, block.x), used, -1).astype(np.int8)
