"""Where the directions and bounds that a config sets go against what the rows clearly show."""

from collections.abc import Iterator

import numpy as np

from regx.experiments.effects.outcome import ColumnSet, EffectsOutcome
from regx.experiments.study import Study
from regx.phrases import short
from regx.result import Finding


def contradicted_limits(study: Study, effects: EffectsOutcome) -> Iterator[Finding]:
    """Yield a finding for each column whose direction or bounds rule out its clear effect."""
    p_values = effects.tables["tests"]["p_adjusted"]
    for column_set in effects.column_sets:
        is_clear = p_values[column_set.test] <= 1 - effects.level
        if len(column_set.columns) > 1 or column_set.outcome or not is_clear:
            continue
        name = study.dataset.variables[column_set.columns[0]].name
        direction = study.dataset.declared.monotone.get(name)
        bounds = study.config.features.bounds.get(name)
        if direction and _goes_against(column_set, direction):
            verb = "falls" if direction > 0 else "rises"
            conflict = (
                f"As asked, the prediction never {verb} as {name} rises, but the rows clearly "
                "show places where it should."
            )
            key = "monotone"
        elif bounds and _is_beyond(column_set, *bounds):
            conflict = (
                f"As asked, the effect of {name} is held between {short(bounds[0])} and "
                f"{short(bounds[1])}, but the rows clearly put it outside."
            )
            key = "bounds"
        else:
            continue
        advice = f"The model may predict better without {name} in features.{key}."
        yield Finding("contradicted_limit", [name], f"{conflict} {advice}")


def _goes_against(column_set: ColumnSet, direction: int) -> bool:
    """Whether a number's effect clearly goes the other way: overall, or along part of its curve."""
    known = [row for row in column_set.bands if row["estimate"] is not None]
    ends = np.array([(row["low"], row["high"]) for row in known]).reshape(-1, 2)
    lows, highs = np.sort(direction * ends, axis=1).T
    allowed = (0.0, np.inf) if direction > 0 else (-np.inf, 0.0)
    return bool(np.any(highs < np.maximum.accumulate(lows))) or _is_beyond(column_set, *allowed)


def _is_beyond(column_set: ColumnSet, low: float, high: float) -> bool:
    """Whether the interval of a slope, or of a level's effect, lies wholly outside the bounds."""
    for row in column_set.effects:
        if row["estimate"] is None or row["kind"] == "gap":
            continue
        step = row["to"] - row["from"] if row["kind"] == "curve" else 1.0
        # A level's effect is the difference between two coefficients, each within the bounds.
        least, most = (low - high, high - low) if row["kind"] == "level" else (low, high)
        if row["high"] < least * step or row["low"] > most * step:
            return True
    return False
