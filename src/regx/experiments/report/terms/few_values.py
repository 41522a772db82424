"""The effect of each value of a number that has only a few, such as an age band."""

import numpy as np

from regx.engine.inference.contrasts import Contrast
from regx.engine.parts.fixed_curves import FEW_VALUES
from regx.experiments.effects.estimation import Effects
from regx.experiments.report.terms.profiles import NO_EFFECT, Level, written
from regx.targets.units import Effect


def effects_by_value(effects: Effects) -> dict[tuple[int, ...], list[Level]]:
    """Return each such number's values as levels, against the commonest, which comes first.

    Where the fit has only straight lines, a slope says it all, and there are none.
    """
    inference = effects.inference
    if inference.method != "additive":
        return {}
    dataset = inference.study.dataset
    sample = dataset.survey.sample().block.take(np.flatnonzero(effects.is_used))
    maker = effects.maker()
    levels: dict[tuple[int, ...], list[Level]] = {}
    contrasts: list[Contrast] = []
    for j, variable in enumerate(dataset.variables):
        if variable.levels is not None or variable.derived_from or variable.is_time:
            continue
        is_known = ~np.isnan(sample.x[:, j])
        values, codes = np.unique(sample.x[is_known, j], return_inverse=True)
        if not (2 < len(values) <= FEW_VALUES and inference.has_term_of([[j]])):
            continue
        shares = np.bincount(codes, sample.weights_or_ones[is_known]) / sample.weights_or_ones.sum()
        order = np.argsort(-shares, kind="stable")
        levels[j,] = [
            Level(written(dataset.columns[variable.name], value, 6), value, share, NO_EFFECT, "")
            for value, share in zip(values[order].tolist(), shares[order].tolist(), strict=True)
        ]
        contrasts += maker.along((j,), values[order[0]], values[order[1:]])
    intervals = iter(effects.intervals(contrasts).tolist())
    return {
        columns: [commonest, *(_with_effect(level, Effect(*next(intervals))) for level in others)]
        for columns, (commonest, *others) in levels.items()
    }


def _with_effect(level: Level, effect: Effect) -> Level:
    if effect.has_interval:
        return level._replace(effect=effect)
    return level._replace(effect=None, note="rests on too few rows")
