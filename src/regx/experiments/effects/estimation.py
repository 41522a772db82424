"""Estimating the columns' effects on one outcome."""

from collections.abc import Collection
from typing import NamedTuple

from regx.engine.inference.contrasts import Contrast, Contrasts
from regx.engine.inference.estimates import Estimates
from regx.errors import NotApplicable
from regx.experiments.effects.complete_rows import CompleteRows, on_complete_rows
from regx.experiments.inference import Inference


class Effects(NamedTuple):
    """Some contrasts, with an estimate of each."""

    inference: Inference
    contrasts: list[Contrast]
    estimates: Estimates
    # How many columns, or sets of them, were not asked for.
    untested: int
    # The rows that the estimates come from, if those with gaps were left out.
    complete: CompleteRows | None


def estimate_effects(inference: Inference, only: Collection[int] | None) -> Effects:
    """Estimate the contrasts of all the columns, or of `only` some."""
    _, sample = inference.study.dataset.survey.sample()
    maker = Contrasts(inference.preparation, sample, as_slopes=inference.as_slopes)
    possible = inference.contrasts(maker)
    if not possible:
        raise NotApplicable("no column varies, so none has an effect.")
    contrasts = possible
    if only is not None:
        asked_for = [contrast for contrast in possible if any(j in only for j in contrast.columns)]
        contrasts = asked_for or possible[:1]
    untested = _count_column_sets(possible) - _count_column_sets(contrasts)
    on_features = maker.on_features(contrasts)
    on_all_rows = inference.estimates(on_features)
    estimates, complete = on_complete_rows(inference, contrasts, on_features, on_all_rows)
    return Effects(inference, contrasts, estimates, untested, complete)


def _count_column_sets(contrasts: list[Contrast]) -> int:
    return len({contrast.columns for contrast in contrasts})
