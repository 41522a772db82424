"""Preferring the simpler of two models, unless the other is clearly better."""

from collections.abc import Sequence

from regx.engine.families.metrics import Metric
from regx.engine.selection.scores import Scores
from regx.engine.selection.search import ScoredPath

# A model must cut the error by this share, and by one paired standard error.
LEAST_GAIN = 0.01


def gain(challenger: Scores, holder: Scores, metric: Metric) -> float:
    """The share by which the first cuts the second's error, each at its best alpha."""
    before = holder.value(metric)[holder.best]
    return float(1 - challenger.value(metric)[challenger.best] / before) if before > 0 else 0.0


def clearly_better(challenger: Scores, holder: Scores, metric: Metric) -> bool:
    gains = holder.losses(metric)[[holder.best]] - challenger.losses(metric)[challenger.best]
    beyond_noise = holder.average.mean(gains)[0] > holder.average.standard_error(gains)[0]
    return bool(beyond_noise) and gain(challenger, holder, metric) > LEAST_GAIN


def simplest(simplest_first: Sequence[ScoredPath], metric: Metric) -> ScoredPath:
    holder, *challengers = simplest_first
    for challenger in challengers:
        if clearly_better(challenger.scores, holder.scores, metric):
            holder = challenger
    return holder
