"""A column's effect across its values, and the one comparison that sums it up."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from regx.data.table import Column
from regx.engine.arrays import Matrix, Vector
from regx.engine.inference.contrasts import quantiles
from regx.experiments.report.units import Effect, TargetUnits
from regx.phrases import cell_value, with_unit

# A row of the table `effects` or `bands`.
Row = dict[str, Any]
NO_EFFECT = Effect(0.0, 0.0, 0.0)
MUCH_LARGER, MUCH_CLEARER = 4.0, 2.0


class Comparison(NamedTuple):
    """What an effect is the effect of."""

    # The words before and after the column's name: `An extra 100 in `, and nothing.
    around: tuple[str, str]
    # Without it: `100 more`.
    brief: str
    effect: Effect


class Level(NamedTuple):
    name: str
    share: float
    # Against the reference. None if the rows give no number; `note` then says why.
    effect: Effect | None
    note: str


@dataclass(frozen=True)
class Profile:
    """A category has `levels`, the reference first. A number has an effect `at` typical values."""

    levels: list[Level]
    at: Vector
    # A row for each level or value: the estimate and its interval's ends, or NaN.
    effects: Matrix
    shares: Vector
    # The comparisons that could sum it up, the most natural first.
    comparisons: list[Comparison]
    is_curve: bool = False
    # Of rows with a gap, against a typical value.
    gap: Level | None = None
    # What stands beside the number's values.
    unit: str = ""

    def movement(self, units: TargetUnits) -> float:
        """The mean distance of the rows' effects from the middle one. Extreme rows have no part."""
        known = ~np.isnan(self.effects[:, 0])
        values, shares = self.effects[known, 0], self.shares[known]
        if self.gap and self.gap.effect:
            values = np.append(values, self.gap.effect.estimate)
            shares = np.append(shares * (1 - self.gap.share), self.gap.share)
        if not shares.sum():
            return 0.0
        middle = np.quantile(values, 0.5, weights=shares, method="inverted_cdf")
        return units.movement(values - middle, shares)

    @property
    def lead(self) -> Comparison | None:
        """The first comparison that shows an effect, or else the most natural one."""
        shown = (own for own in self.comparisons if own.effect.excludes_zero)
        return next(shown, self.comparisons[0] if self.comparisons else None)


def category_profile(rows: list[Row], unlisted: float) -> Profile:
    """The level that moves most rows furthest speaks for it."""
    levels = [_level(row, row["level"]) for row in rows]
    share = 1 - unlisted - sum(own.share for own in levels)
    reference = Level(rows[0]["reference"], share, NO_EFFECT, "")
    comparisons = [
        (
            own.share * abs(own.effect.estimate),
            Comparison(
                ("", f" = {own.name}, against {reference.name},"),
                f"{own.name} against {reference.name}",
                own.effect,
            ),
        )
        for own in levels
        if own.effect
    ]
    levels.insert(0, reference)
    return Profile(
        levels,
        np.zeros(0),
        np.array([own.effect or (np.nan,) * 3 for own in levels]),
        # The levels that are listed stand for the others.
        np.array([own.share for own in levels]) / (1 - unlisted),
        [own for _, own in sorted(comparisons, key=lambda pair: -pair[0])],
    )


def number_profile(column: Column, values: Vector, rows: list[Row], band: list[Row]) -> Profile:
    """`values` are the column's in a sample of the rows."""
    main, gap = rows[0], _level(rows[1], "missing") if len(rows) > 1 else None
    effect, values = _effect(main), np.sort(values[~np.isnan(values)])
    at, counts = np.unique(quantiles(values), return_counts=True)
    if main["kind"] == "curve":
        effects = np.array(
            [_effect(row) or (np.nan,) * 3 for row in band] or np.full((len(at), 3), np.nan)
        )
        comparisons = list(_along_a_curve(column, main, band))
    else:
        # A line's interval is narrowest at the middle value, which it is measured from.
        ends = np.outer(at - values[len(values) // 2], effect or (np.nan,) * 3)
        effects = np.column_stack([ends[:, 0], np.sort(ends[:, 1:], axis=1)])
        comparisons = (
            [_along_a_line(column, values, main["quartile_gap"], effect)] if effect else []
        )
    if gap and gap.effect:
        comparisons.append(Comparison(("A missing ", ""), "missing", gap.effect))
    shares, is_curve = counts / counts.sum(), main["kind"] == "curve"
    return Profile([], at, effects, shares, comparisons, is_curve, gap, column.shown_unit)


def _effect(row: Row) -> Effect | None:
    return None if row["estimate"] is None else Effect(row["estimate"], row["low"], row["high"])


def _level(row: Row, name: str) -> Level:
    return Level(name, row["share_of_rows"], _effect(row), row["note"])


def _along_a_line(column: Column, values: Vector, spread: float, slope: Effect) -> Comparison:
    """A round step that rows commonly differ by."""
    if np.isin(values, values[[0, -1]]).all():
        return _between(column, values[0], values[-1], slope.times(values[-1] - values[0]))
    step = max(10.0 ** math.floor(math.log10(0.8 * spread)), float(column.whole))
    amount = with_unit(step, column.shown_unit)
    return Comparison((f"An extra {amount} in ", ""), f"{amount} more", slope.times(step))


def _along_a_curve(column: Column, main: Row, band: list[Row]) -> Iterator[Comparison]:
    """Between the quartiles, unless its farthest clear point shows the effect much better."""
    points = [(row["at"], own) for row in band if (own := _effect(row)) and own.excludes_zero]
    farthest = [
        Comparison(
            ("", f" at {_value(column, at)}, against the average row,"),
            f"{_value(column, at)} against the average",
            effect,
        )
        for at, effect in sorted(points, key=lambda point: -abs(point[1].estimate))[:1]
    ]
    if effect := _effect(main):
        far = farthest[0].effect if farthest else effect
        larger = abs(far.estimate) > MUCH_LARGER * abs(effect.estimate)
        if larger and far.clarity > MUCH_CLEARER * effect.clarity:
            yield from farthest
        yield _between(column, main["from"], main["to"], effect)
    yield from farthest


def _between(column: Column, start: float, end: float, effect: Effect) -> Comparison:
    texts = (
        (_value(column, start, digits), _value(column, end, digits)) for digits in range(3, 18)
    )
    first, second = next((pair for pair in texts if pair[0] != pair[1]), ("", ""))
    return Comparison(("", f" at {second}, against {first},"), f"{second} against {first}", effect)


def _value(column: Column, value: float, digits: int = 3) -> str:
    return with_unit(value, column.shown_unit, lambda own: cell_value(own, digits))
