"""Preferring the simpler of two models, unless the other is clearly better."""

import math
from collections.abc import Sequence
from typing import Protocol, TypeVar

from regx.engine.families.metrics import Metric
from regx.engine.selection.scores import Scores

# A model must cut the error by this share, and by one paired standard error.
LEAST_GAIN = 0.01


class Scored(Protocol):
    """Any model that was fitted in each fold and predicted the fold's validation rows."""

    @property
    def scores(self) -> Scores: ...


Model = TypeVar("Model", bound=Scored)


def gain(challenger: Scores, holder: Scores, metric: Metric, largest: float = math.inf) -> float:
    """Return the share by which the challenger cuts the holder's error, each at its best alpha.

    The error counts as no more than `largest`, beyond which it is a constant that no model can cut.
    """
    before = holder.at_best(metric)
    return (before - challenger.at_best(metric)) / min(before, largest) if before > 0 else 0.0


def clearly_better(challenger: Scores, holder: Scores, metric: Metric, largest: float) -> bool:
    """Whether the challenger gains LEAST_GAIN, and more than the gain's standard error."""
    fold_gains = holder.losses(metric)[[holder.best]] - challenger.losses(metric)[challenger.best]
    beyond_noise = holder.average.mean(fold_gains)[0] > holder.average.standard_error(fold_gains)[0]
    return bool(beyond_noise) and gain(challenger, holder, metric, largest) > LEAST_GAIN


def simplest(simplest_first: Sequence[Model], metric: Metric, largest: float = math.inf) -> Model:
    """Return the simplest good model: a later one wins only if clearly better than the leader."""
    holder, *challengers = simplest_first
    for challenger in challengers:
        if clearly_better(challenger.scores, holder.scores, metric, largest):
            holder = challenger
    return holder
