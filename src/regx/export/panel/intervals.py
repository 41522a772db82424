"""The ends of the intervals that `predict` gives, as expressions: see `model/scoring.py`."""

import math
from collections import defaultdict
from collections.abc import Iterator

from regx.engine.families.tweedie import Tweedie
from regx.export.expressions import (
    Constants,
    Curve,
    Expression,
    Named,
    Node,
    call,
    choice,
    clipped,
    exp,
    is_gap,
    power,
    total,
    unless_gaps,
)
from regx.export.fits import Fits
from regx.export.formula import Formula
from regx.model.extrapolation import Extrapolation
from regx.model.schema import Doubt, Interval
from regx.targets.kinds.survival_curves import NORMAL_95

_OUTWARD = {"low": -1, "high": 1}


def intervals(formula: Formula) -> dict[str, Expression]:
    """Return the ends of the prediction's interval, or of each survival's, by column name."""
    prediction = formula.outputs["prediction"]
    ends = formula.fits.chosen(_prediction_ends) | dict(_survival_ends(formula))
    return {name: unless_gaps([prediction], end) for name, end in ends.items()}


def _prediction_ends(fits: Fits) -> dict[str, Node]:
    model = fits.model
    if model.interval is None:
        return {}
    (fit,) = fits.fits
    scale = model.scale
    precision = _precision(fits)
    margin = _extrapolation_margin(fits)
    ends = {}
    for end, outward in _OUTWARD.items():
        mean = _mean(fits, fit + outward * margin)
        spread = power(clipped(_variance(fits, mean) / precision, 1e-300, None), 0.5)
        value = mean + _residual(fits, model.interval, end) * spread
        value = clipped(value, _finite(max(scale.distribution.lowest, scale.floor)), None)
        value = exp(value) if scale.transform.multiplies else value
        ends[end] = clipped(value, model.interval.lowest, model.interval.highest) * fits.trials
    return ends


def _finite(limit: float) -> float | None:
    return limit if math.isfinite(limit) else None


def _mean(fits: Fits, fit: Node) -> Node:
    """Return the target's mean on the scale that is fitted, within its limits."""
    scale = fits.model.scale
    lowest, highest = scale.limits
    if scale.transform.multiplies:
        return clipped(fit, *(math.log(limit) if limit else None for limit in (lowest, highest)))
    return clipped(fits.through_link(fit), lowest, highest)


def _variance(fits: Fits, mean: Node) -> Node:
    distribution = fits.model.scale.distribution
    if fits.model.as_target.link == "logit":
        return (mean - distribution.lowest) * (distribution.highest - mean)
    return power(mean, distribution.power if isinstance(distribution, Tweedie) else 0)


def _precision(fits: Fits) -> Node:
    """Return how many times less than the family's variance a row's target varies."""
    model = fits.model
    distribution = model.scale.distribution
    trials = call("max", fits.trials, 1)
    precision = trials / (1 + (trials - 1) * model.trial_correlation)
    if "exposure" in model.offsets and isinstance(distribution, Tweedie):
        exposure = fits.features.cells.number(model.offsets["exposure"].name)
        precision *= power(exposure, distribution.power - 1)
    if widening := model.widening:
        time = fits.features.value(widening.column)
        ahead = unless_gaps([time], clipped(time - widening.start, 0, None), gap=0)
        precision /= 1 + ahead / widening.distance
    return precision


def _extrapolation_margin(fits: Fits) -> Node:
    squares: list[Node] = [Named("no margin", 0)]
    for column, (below, above) in Extrapolation(fits.model).slope_margins():
        x = fits.features.value(column.name)
        beyond = below * clipped(column.low - x, 0, None) + above * clipped(
            x - column.high, 0, None
        )
        squares.append(unless_gaps([x], beyond * beyond, gap=0))
    return power(total(squares), 0.5)


def _residual(fits: Fits, usual: Interval, end: str) -> Node:
    """Return the residual at one end, which a row's unseen levels and new gaps push outward."""
    model = fits.model
    features = fits.features
    outward = _OUTWARD[end]

    def signed_square(interval: Interval) -> Node:
        residuals = Constants(end, getattr(interval, end))
        margin = outward * Curve(fits.fits[0], Constants("at", interval.at), residuals)
        return margin * call("abs", margin)

    square = signed_square(usual)
    squares = [square]
    for name, wider in model.unseen_intervals.items():
        added = clipped(signed_square(wider) - square, 0, None)
        squares.append(choice((fits.has_known_level(name, or_blank=True), 0), otherwise=added))
    for name, wider in model.gap_intervals.items():
        added = clipped(signed_square(wider) - square, 0, None)
        squares.append(choice((is_gap(features.value(name)), added), otherwise=0))
    widened = total(squares)
    size = power(call("abs", widened), 0.5)
    return choice((widened < 0, -outward * size), otherwise=outward * size)


def _survival_ends(formula: Formula) -> Iterator[tuple[str, Node]]:
    """Yield the ends for each time, from an interval round the log hazard."""
    fits = formula.fits.usual
    baseline = fits.model.baseline
    if baseline is None or baseline.doubt is None:
        return
    of_fit = _variance_of_fit(fits, baseline.doubt)
    for name, (hazards, variances) in formula.target.survival_hazards().items():
        of_baseline = fits.of_stratum(name, variances / (hazards + (hazards == 0)) ** 2)
        margin = NORMAL_95 * power(of_fit + of_baseline, 0.5)
        survival = formula.outputs[name]
        for end, outward in _OUTWARD.items():
            value = unless_gaps([survival], power(survival, exp(-outward * margin)))
            yield name.replace("=", f"_{end}="), value


def _variance_of_fit(fits: Fits, doubt: Doubt) -> Node:
    parts = defaultdict(list)
    for name, value in fits.term_values(0):
        parts[name].append(value)
    distances = [
        total(parts[name]) - mean for name, mean in zip(doubt.terms, doubt.means, strict=True)
    ]
    products = [
        distance * total([other * entry for other, entry in zip(distances, row, strict=True)])
        for distance, row in zip(distances, doubt.covariance, strict=True)
    ]
    return total([Named("rest", doubt.rest), *products])
