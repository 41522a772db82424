"""A column's effect across its values, and the one comparison that sums it up."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from regx.data.evidence.values import without_gaps
from regx.engine.arrays import Matrix, Vector
from regx.engine.gaps import tagged_gap
from regx.engine.inference.contrasts import quantiles
from regx.engine.terms.term import Variable, level_name
from regx.experiments.effects.dates import step_of
from regx.experiments.report.terms.on_rows import AS_IT_IS, ColumnsOnRows, Setting
from regx.phrases import cell_value, with_unit
from regx.table.table import Column
from regx.targets.units import Effect, Moves

# A row of the table `effects` or `bands`.
Row = dict[str, Any]
NO_EFFECT = Effect(0.0, 0.0, 0.0)
UNKNOWN_EFFECT = Effect(math.nan, math.nan, math.nan)
# A curve is summed up by its largest effect, and not by the one between the quartiles, if the
# largest is this many times the size, and this many times the `Effect.clarity`.
MUCH_LARGER = 4.0
MUCH_CLEARER = 2.0
# A point of a curve is a spike unless it stands for this share of the rows, or a neighbour has
# at least half its effect.
BROAD_SHARE = 0.08
# A curve is nearly straight if it strays from a line by under this share of its own size.
NEARLY_STRAIGHT = 0.2
# A picture has room for so many levels.
MOST_LEVELS = 30


class Comparison(NamedTuple):
    """A change in a column from one setting to another, with its effect."""

    start: Setting
    end: Setting
    effect: Effect
    # The change without the column's name: `100 more`.
    brief: str
    # The words round the name in a sentence: `An extra 100 in `, or ` at 5, against 2,`.
    before_name: str = ""
    after_name: str = ""


class Level(NamedTuple):
    """A category's level, one of a number's few values, or a number's kind of gap."""

    name: str
    # As the model's terms take it.
    value: float
    share: float
    # Against the reference. None if the rows give no number; `note` then says why.
    effect: Effect | None
    note: str


@dataclass(frozen=True, kw_only=True)
class Profile:
    """A column's effect at each of its `levels` (the reference first), or `at` typical values."""

    levels: list[Level]
    at: Vector
    # A row for each level or value: the estimate and its interval's ends, or NaN.
    effects: Matrix
    shares: Vector
    # The comparisons that could sum it up, the most natural first and those of gaps last.
    comparisons: list[Comparison]
    # What the effects at its levels or values are against, and what those of gaps are.
    start: Setting
    typical: Setting = AS_IT_IS
    is_curve: bool = False
    # Of rows with each kind of gap, against a typical value.
    gaps: tuple[Level, ...] = ()
    # What stands beside the number's values.
    unit: str = ""
    # What it tells of a date, if it is derived from one: see `calendar_value`.
    calendar: str = ""
    # Whether only its gaps count in `moves`.
    only_gaps: bool = False

    def moves(self) -> Moves:
        """Return the column's effects less their median, each with its share of the rows."""
        known = ~np.isnan(self.effects[:, 0])
        of_values = np.zeros(known.sum()) if self.only_gaps else self.effects[known, 0]
        of_gaps = [gap.effect.estimate for gap in self.gaps if gap.effect]
        gap_shares = [gap.share for gap in self.gaps if gap.effect]
        shares = np.append(self.shares[known] * (1 - sum(gap_shares)), gap_shares)
        if not shares.sum():
            return Moves(np.zeros(1), np.ones(1))
        return Moves.about_median(np.append(of_values, of_gaps), shares)

    def of_gaps_alone(self) -> "Profile":
        """Return the profile that counts only the effects of missing and special values."""
        gaps_compared = sum(gap.effect is not None for gap in self.gaps)
        return replace(self, comparisons=self.comparisons[-gaps_compared:], only_gaps=True)

    def with_values(self, levels: list[Level]) -> "Profile":
        """Return a number's profile with an effect for each value, against the first.

        Those sum it up too, unless a slope does.
        """
        slopes = [comparison for comparison in self.comparisons if comparison.end.step]
        comparisons = [*slopes, *_of_levels(levels, "at"), *self.comparisons[len(slopes) :]]
        start = Setting(levels[0].value)
        return replace(self, levels=levels, start=start, comparisons=comparisons)

    @property
    def turn(self) -> tuple[float, str] | None:
        """Where a curve is "lowest" or "highest", if it clearly goes back on both sides."""
        if not self.is_curve or self.calendar or np.isnan(self.effects).any():
            return None
        for sign, word in ((1, "lowest"), (-1, "highest")):
            lows, highs = np.sort(sign * self.effects[:, 1:], axis=1).T
            k = int(np.argmin(sign * self.effects[:, 0]))
            if min(lows[:k].max(initial=-np.inf), lows[k:].max()) > highs[k]:
                return float(self.at[k]), word
        return None

    def for_picture(self) -> "Profile":
        """Return the profile with the reference, the level of its `lead`, and the commonest."""
        if len(self.levels) <= MOST_LEVELS:
            return self
        reference, *others = self.levels
        named = self.lead.end.value if self.lead else None
        others.sort(key=lambda level: (level.value != named, -level.share, level.effect is None))
        return replace(self, levels=[reference, *others][:MOST_LEVELS])

    def on_average(self, columns: ColumnsOnRows) -> "Profile":
        """Return the profile whose levels, gaps or curve are changes in the average prediction."""

        def restated(level: Level, start: Setting) -> Level:
            if level.effect is None:
                return level
            effect = columns.average_change(start, Setting(level.value), level.effect)
            return level._replace(effect=effect)

        gaps = tuple(restated(gap, self.typical) for gap in self.gaps)
        levels = [restated(level, self.start) for level in self.levels]
        points = () if levels else zip(self.at.tolist(), self.effects.tolist(), strict=True)
        curve = [columns.average_change(self.start, Setting(at), Effect(*e)) for at, e in points]
        return replace(self, levels=levels, gaps=gaps, effects=np.array(curve))

    @property
    def lead(self) -> Comparison | None:
        """The first comparison that shows an effect, or else the most natural one."""
        clear = [comparison for comparison in self.comparisons if comparison.effect.excludes_zero]
        return next(iter(clear or self.comparisons), None)


def category_profile(variable: Variable, rows: list[Row], unlisted: float) -> Profile:
    """Profile a category from its rows in `effects`, which leave out an `unlisted` share of it."""
    codes = {level_name(level): k for k, level in enumerate(variable.levels or ())}
    compared = [_level(row, row["level"], codes[row["level"]]) for row in rows]
    reference = rows[0]["reference"]
    reference_share = 1 - unlisted - sum(level.share for level in compared)
    levels = [Level(reference, codes[reference], reference_share, NO_EFFECT, ""), *compared]
    return Profile(
        levels=levels,
        at=np.zeros(0),
        effects=np.array([level.effect or UNKNOWN_EFFECT for level in levels]),
        # The levels that are listed stand for the others.
        shares=np.array([level.share for level in levels]) / (1 - unlisted),
        comparisons=list(_of_levels(levels, "=")),
        start=Setting(codes[reference]),
    )


def number_profile(
    column: Column,
    variable: Variable,
    values: Vector,
    rows: list[Row],
    band: list[Row],
    calendar: str,
) -> Profile:
    """Profile a number from its rows in `effects` and `bands`, and a sample of its `values`."""
    main, *gap_rows = rows
    tags = {name: tagged_gap(tag) for tag, name in enumerate(variable.gap_names)}
    gap_names = (row["level"] or "missing" for row in gap_rows)
    gaps = tuple(
        _level(row, name, tags[name]) for row, name in zip(gap_rows, gap_names, strict=True)
    )
    typical = variable.filler or 0.0
    values = np.sort(without_gaps(values))
    at, counts = np.unique(quantiles(values), return_counts=True)
    # Time's level has a slope for its effect and, if the rows can give one, a band for its course.
    is_curve = main["kind"] == "curve" or any(map(_effect, band))
    slope = _effect(main) if main["kind"] == "slope" else None
    middle = values[len(values) // 2]
    if is_curve:
        if band:
            # The band's points are those of the rows that estimated it, which may be fewer.
            points = np.array([row["at"] for row in band])
            nearest = np.searchsorted((points[1:] + points[:-1]) / 2, at)
            counts = np.bincount(nearest, counts, len(points))
            at = points
        along_band = [_effect(row) or UNKNOWN_EFFECT for row in band]
        effects = np.array(along_band or [UNKNOWN_EFFECT] * len(at))
    else:
        # A line's interval is narrowest at the middle value, which it is measured from.
        steps = (at - middle) / step_of(main["reference"], calendar)
        effects = np.outer(steps, slope or UNKNOWN_EFFECT)
        effects[:, 1:].sort(axis=1)
    comparisons = []
    if main["kind"] == "curve":
        comparisons = _along_a_curve(column, main, band)
        if not calendar and (slope := _slope_if_straight(main, band)):
            comparisons.insert(0, _along_a_line(column, values, main["quartile_gap"], slope))
    elif slope and calendar:
        comparisons = [_a_step_later(main["reference"], calendar, slope)]
    elif slope:
        comparisons = [_along_a_line(column, values, main["quartile_gap"], slope)]
    levels = []
    if comparisons and slope and np.isin(values, values[[0, -1]]).all() and not calendar:
        levels = _two_values(column, values, comparisons[0].effect)
        middle = values[0]
    return Profile(
        levels=levels,
        at=at,
        effects=effects,
        shares=counts / counts.sum(),
        comparisons=[*comparisons, *_of_gaps(column, typical, gaps)],
        start=AS_IT_IS if is_curve else Setting(middle),
        typical=Setting(typical),
        is_curve=is_curve,
        gaps=gaps,
        unit=column.shown_unit,
    )


def _two_values(column: Column, values: Vector, effect: Effect) -> list[Level]:
    """Return a number's only two values as levels. `effect` is that of the higher."""
    return [
        Level(written(column, value, 6), value, float(np.mean(values == value)), of_value, "")
        for value, of_value in ((values[0], NO_EFFECT), (values[-1], effect))
    ]


def _effect(row: Row) -> Effect | None:
    return None if row["estimate"] is None else Effect(row["estimate"], row["low"], row["high"])


def _level(row: Row, name: str, value: float) -> Level:
    return Level(name, value, row["share_of_rows"], _effect(row), row["note"])


def _by_impact(levels: Iterable[Level]) -> Iterator[tuple[Level, Effect]]:
    """Yield each estimated level with its effect, in falling order of share times |effect|."""
    for level in sorted(levels, key=lambda v: -v.share * abs((v.effect or NO_EFFECT).estimate)):
        if level.effect:
            yield level, level.effect


def _of_levels(levels: list[Level], joining_word: str) -> Iterator[Comparison]:
    """Compare each level with the first."""
    reference, *others = levels
    for level, effect in _by_impact(others):
        yield Comparison(
            Setting(reference.value),
            Setting(level.value),
            effect,
            brief=f"{level.name} against {reference.name}",
            after_name=f" {joining_word} {level.name}, against {reference.name},",
        )


def _of_gaps(column: Column, typical: float, gaps: tuple[Level, ...]) -> Iterator[Comparison]:
    """Compare each kind of gap with a typical value."""
    for gap, effect in _by_impact(gaps):
        comparison = Comparison(Setting(typical), Setting(gap.value), effect, gap.name)
        if gap.name == "missing":
            yield comparison._replace(before_name="A missing ")
        else:
            words = f" at {gap.name}, against {written(column, typical)},"
            yield comparison._replace(after_name=words)


def _slope_if_straight(main: Row, band: list[Row]) -> Effect | None:
    """Return a curve's slope between its quartiles, if the whole curve lies near that line."""
    effect = _effect(main)
    if effect is None or not band or not all(map(_effect, band)):
        return None
    slope = effect.times(1 / main["quartile_gap"])
    at, heights, shares = np.transpose([(r["at"], r["estimate"], r["share_of_rows"]) for r in band])
    off_line = heights - slope.estimate * (at - shares @ at)
    return slope if shares @ off_line**2 < NEARLY_STRAIGHT**2 * (shares @ heights**2) else None


def _along_a_line(column: Column, values: Vector, spread: float, slope: Effect) -> Comparison:
    """Compare a column's only two values, or else rows that differ by a common, round step."""
    lowest, highest = values[[0, -1]]
    if np.isin(values, [lowest, highest]).all():
        return _between(column, lowest, highest, slope.times(highest - lowest))
    step = 10.0 ** math.floor(math.log10(math.sqrt(2) * spread))
    if column.whole:
        step = max(step, 1.0)
    amount = with_unit(step, column.shown_unit)
    more = Setting(step=step)
    effect = slope.times(step)
    return Comparison(
        AS_IT_IS, more, effect, f"{amount} more", before_name=f"An extra {amount} in "
    )


def _a_step_later(reference: str, calendar: str, slope: Effect) -> Comparison:
    """Compare a number that is derived from a date with itself, say, "a year earlier"."""
    words = reference.replace("earlier", "later")
    later = Setting(step=step_of(reference, calendar))
    return Comparison(AS_IT_IS, later, slope, words, before_name=f"{words.capitalize()} in ")


def _along_a_curve(column: Column, main: Row, band: list[Row]) -> list[Comparison]:
    """Return the comparisons that could sum up a curve, the better first.

    One is between the quartiles. The other is against the average row, and comes first if the
    curve's largest effect is far larger and clearer.
    """
    effect = _effect(main)
    largest, common = _far_from_average(column, band) or (None, None)
    if effect is None:
        return [common] if common else []
    quartiles = _between(column, main["from"], main["to"], effect, main["reference"], main["level"])
    if largest is None or common is None:
        return [quartiles]
    is_larger = abs(largest.effect.estimate) > MUCH_LARGER * abs(effect.estimate)
    is_clearer = largest.effect.clarity > MUCH_CLEARER * effect.clarity
    return [common, quartiles] if is_larger and is_clearer else [quartiles, common]


def _far_from_average(column: Column, band: list[Row]) -> tuple[Comparison, Comparison] | None:
    """Compare the average row with a curve's largest clear effect, and with one that many share.

    The second is at least half as large, and has the most effect times rows with that effect or
    more. Neither is a spike.
    """
    points = [
        (row, effect)
        for k, row in enumerate(band)
        if (effect := _effect(row)) and effect.excludes_zero and not _is_spike(band, k)
    ]
    if not points:
        return None
    largest = max(points, key=lambda point: abs(point[1].estimate))
    sign = math.copysign(1, largest[1].estimate)

    def reach(point: tuple[Row, Effect]) -> float:
        size = sign * point[1].estimate
        return size * math.fsum(
            row["share_of_rows"] for row, e in points if sign * e.estimate >= size
        )

    large = (point for point in points if point[1].estimate / largest[1].estimate >= 0.5)
    return _against_average(column, *largest), _against_average(column, *max(large, key=reach))


def _against_average(column: Column, point: Row, effect: Effect) -> Comparison:
    at = point["at"]
    value = point.get("date") or written(column, at)
    return Comparison(
        AS_IT_IS,
        Setting(at),
        effect,
        brief=f"{value} against the average",
        after_name=f" at {value}, against the average row,",
    )


def _is_spike(band: list[Row], k: int) -> bool:
    """Whether point k of a curve covers few rows, and no neighbour has half its effect."""
    neighbours = [row["estimate"] or 0.0 for row in band[max(k - 1, 0) : k] + band[k + 1 : k + 2]]
    is_backed = any(neighbour / band[k]["estimate"] >= 0.5 for neighbour in neighbours)
    return not is_backed and band[k]["share_of_rows"] < BROAD_SHARE


def _between(
    column: Column, start: float, end: float, effect: Effect, first: str = "", second: str = ""
) -> Comparison:
    """Compare two values. Unless they come in words, they get the digits that tell them apart."""
    for digits in () if first else range(3, 18):
        first = written(column, start, digits)
        second = written(column, end, digits)
        if first != second:
            break
    return Comparison(
        Setting(start),
        Setting(end),
        effect,
        brief=f"{second} against {first}",
        after_name=f" at {second}, against {first},",
    )


def written(column: Column, value: float, digits: int = 3) -> str:
    """Write a number as its column does."""
    return with_unit(value, column.shown_unit, partial(cell_value, digits=digits))
