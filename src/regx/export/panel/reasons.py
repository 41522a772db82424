"""What `predict --explain` credits to each term, as expressions: see `model/explanation.py`."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from regx.export.expressions import Expression, Named, Node, call, choice, exp, total, unless_gaps
from regx.export.fits import Fits, prediction_of
from regx.export.formula import TIED, Formula
from regx.model.explanation import LARGE_SHARE, interactions_of
from regx.targets.kinds.several_classes import QUADRATURE_POINTS

_ZERO = Named("zero", 0)


def reasons(formula: Formula) -> tuple[Expression, dict[str, Expression]]:
    """Return the baseline, and each term's contribution by its name."""
    prediction = formula.outputs["prediction"]
    chosen = formula.fits.chosen(_contributions).items()
    contributions = {name: unless_gaps([prediction], value) for name, value in chosen}
    return contributions.pop(""), dict(contributions)


def _contributions(fits: Fits) -> dict[str, Node]:
    """Return each term's contribution, and the baseline under the empty name."""
    fit, parts = _explained(fits)
    moved = total([_ZERO, *parts.values()])
    baseline = prediction_of(fits, fit - moved)
    # Where the terms cancel, the slope at the baseline stands for their proportion.
    largest = call("greatest", 0, *(call("abs", part) for part in parts.values()))
    step = choice((call("abs", moved) > 1e-7 * largest, moved), otherwise=1e-6)
    slope = (prediction_of(fits, fit - moved + step) - baseline) / step * fits.trials
    parts = {name: part * slope for name, part in parts.items()}

    least = LARGE_SHARE * total([_ZERO, *(call("abs", part) for part in parts.values())])
    for name, columns in interactions_of(fits.loaded).items():
        part = parts[name]
        shared = choice((call("abs", part) < least, part), otherwise=0)
        parts[name] = part - shared
        for column in columns:
            parts[column] = parts.get(column, _ZERO) + shared / len(columns)
    return {"": baseline * fits.trials, **parts}


def _explained(fits: Fits) -> tuple[Node, dict[str, Node]]:
    """Return the linear predictor that is explained, and each term's part of it."""
    by_output = [_effects(fits, output) for output in range(len(fits.fits))]
    if len(by_output) == 1:
        return fits.fits[0], by_output[0]
    moved = [total([_ZERO, *effects.values()]) for effects in by_output]
    log_odds, weights = _of_likeliest_class(fits.fits, moved)
    parts = defaultdict(list)
    for effects, weight in zip(by_output, weights, strict=True):
        for name, effect in effects.items():
            parts[name].append(effect * weight)
    return log_odds, {name: total(by_class) for name, by_class in parts.items()}


def _effects(fits: Fits, output: int) -> dict[str, Node]:
    """Return how far each term takes one linear predictor from an average row's."""
    means = [column.means for column in fits.model.columns]
    averages = (term.average(slopes, means) for term, slopes in fits.loaded[output])
    effects = defaultdict(list)
    for (name, value), average in zip(fits.term_values(output), averages, strict=True):
        effects[name].append(value - average)
    return {name: total(values) for name, values in effects.items()}


def _of_likeliest_class(fits: Sequence[Node], moved: Sequence[Node]) -> tuple[Node, list[Node]]:
    """Return the likeliest class's log odds, and the weight in those of each class's terms.

    `moved` is how far each class's fit is from an average row's.
    """
    highest = call("greatest", *fits)
    likeliest = choice(*((highest - fit < TIED, k) for k, fit in enumerate(fits)), otherwise=None)
    is_likeliest = [call("abs", likeliest - k) < 0.5 for k in range(len(fits))]

    def odds_of_the_others(share_back: float) -> list[Node]:
        return [
            choice((is_first, 0), otherwise=exp(fit - share_back * distance - highest))
            for is_first, fit, distance in zip(is_likeliest, fits, moved, strict=True)
        ]

    weights: list[Node] = [choice((is_first, 1), otherwise=0) for is_first in is_likeliest]
    points = np.transpose(np.polynomial.legendre.leggauss(QUADRATURE_POINTS)).tolist()
    for point, width in points:
        odds = odds_of_the_others((point + 1) / 2)
        factor = width / 2 / total(odds)
        weights = [weight - factor * share for weight, share in zip(weights, odds, strict=True)]
    return 0 - call("ln", total(odds_of_the_others(0))), weights
