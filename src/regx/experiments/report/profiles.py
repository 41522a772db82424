"""A column's effect across its values, and the one comparison that sums it up."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from regx.data.table import Column
from regx.engine.arrays import Matrix, Vector
from regx.engine.gaps import tagged_gap
from regx.engine.inference.contrasts import quantiles
from regx.engine.terms.term import Variable, level_name
from regx.experiments.report.on_rows import Setting
from regx.phrases import cell_value, with_unit
from regx.targets.units import Effect

# A row of the table `effects` or `bands`.
Row = dict[str, Any]
NO_EFFECT = Effect(0.0, 0.0, 0.0)
MUCH_LARGER, MUCH_CLEARER = 4.0, 2.0
# A point of a curve is a spike unless it stands for this share of the rows, or a neighbour has
# at least half its effect.
BROAD_SHARE = 0.08


class Comparison(NamedTuple):
    """What an effect is the effect of."""

    # The words before and after the column's name: `An extra 100 in `, and nothing.
    around: tuple[str, str]
    # Without it: `100 more`.
    brief: str
    effect: Effect
    # The column as it is first and then, and those two in words: `at 5`, `100 more`.
    settings: tuple[Setting, Setting]
    setting_names: tuple[str, str]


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
    # Of rows with each kind of gap, against a typical value.
    gaps: tuple[Level, ...] = ()
    # What stands beside the number's values.
    unit: str = ""
    # Whether its values count in `moves`, beside its gaps.
    counted: bool = True

    def moves(self) -> tuple[Vector, Vector]:
        """Its effects against the middle row's, and their shares. Extreme rows have no part."""
        known = ~np.isnan(self.effects[:, 0])
        gaps = [(gap.effect.estimate, gap.share) for gap in self.gaps if gap.effect]
        gap_effects, gap_shares = np.reshape(gaps, (-1, 2)).T
        values = np.append(self.effects[known, 0] * self.counted, gap_effects)
        shares = np.append(self.shares[known] * (1 - gap_shares.sum()), gap_shares)
        if not shares.sum():
            return np.zeros(1), np.ones(1)
        return values - np.quantile(values, 0.5, weights=shares, method="inverted_cdf"), shares

    def of_gaps_alone(self) -> "Profile":
        """With only the gaps to sum it up, and to move rows."""
        comparisons = self.comparisons[-sum(gap.effect is not None for gap in self.gaps) :]
        return replace(self, comparisons=comparisons, counted=False)

    @property
    def lead(self) -> Comparison | None:
        """The first comparison that shows an effect, or else the most natural one."""
        shown = (own for own in self.comparisons if own.effect.excludes_zero)
        return next(shown, self.comparisons[0] if self.comparisons else None)


def category_profile(variable: Variable, rows: list[Row], unlisted: float) -> Profile:
    """The level that moves most rows furthest speaks for it."""
    places = {level_name(level): k for k, level in enumerate(variable.levels or ())}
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
                (Setting(places[reference.name]), Setting(places[own.name])),
                (f"at {reference.name}", f"at {own.name}"),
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


def number_profile(
    column: Column, variable: Variable, values: Vector, rows: list[Row], band: list[Row]
) -> Profile:
    """`values` are the column's in a sample of the rows."""
    main, gaps = rows[0], tuple(_level(row, row["level"] or "missing") for row in rows[1:])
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
    comparisons += _of_gaps(column, variable, gaps)
    shares, is_curve = counts / counts.sum(), main["kind"] == "curve"
    return Profile([], at, effects, shares, comparisons, is_curve, gaps, column.shown_unit)


def _of_gaps(column: Column, variable: Variable, gaps: tuple[Level, ...]) -> Iterator[Comparison]:
    """Each kind of gap against a typical value. The one that moves most rows furthest is first."""
    known = [(gap, gap.effect) for gap in gaps if gap.effect]
    for gap, effect in sorted(known, key=lambda pair: -pair[0].share * abs(pair[1].estimate)):
        tag, typical = variable.gap_names.index(gap.name), _value(column, variable.filler or 0.0)
        around = ("", f" at {gap.name}, against {typical},") if tag else ("A missing ", "")
        settings = Setting(variable.filler), Setting(tagged_gap(tag))
        yield Comparison(
            around,
            gap.name,
            effect,
            settings,
            (f"at {typical}", f"at {gap.name}" if tag else gap.name),
        )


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
    brief, settings = f"{amount} more", (Setting(), Setting(step=step))
    around = f"An extra {amount} in ", ""
    return Comparison(around, brief, slope.times(step), settings, ("as it is", brief))


def _along_a_curve(column: Column, main: Row, band: list[Row]) -> Iterator[Comparison]:
    """Between the quartiles, unless its farthest clear point shows the effect much better."""
    points = [
        (row["at"], effect)
        for k, row in enumerate(band)
        if (effect := _effect(row)) and effect.excludes_zero and not _is_spike(band, k)
    ]
    farthest = [
        Comparison(
            ("", f" at {_value(column, at)}, against the average row,"),
            f"{_value(column, at)} against the average",
            effect,
            (Setting(), Setting(at)),
            ("as it is", f"at {_value(column, at)}"),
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


def _is_spike(band: list[Row], k: int) -> bool:
    neighbours = [row["estimate"] or 0.0 for row in band[max(k - 1, 0) : k] + band[k + 1 : k + 2]]
    is_backed = any(neighbour / band[k]["estimate"] >= 0.5 for neighbour in neighbours)
    return not is_backed and band[k]["share_of_rows"] < BROAD_SHARE


def _between(column: Column, start: float, end: float, effect: Effect) -> Comparison:
    texts = (
        (_value(column, start, digits), _value(column, end, digits)) for digits in range(3, 18)
    )
    first, second = next((pair for pair in texts if pair[0] != pair[1]), ("", ""))
    around, brief = ("", f" at {second}, against {first},"), f"{second} against {first}"
    return Comparison(
        around, brief, effect, (Setting(start), Setting(end)), (f"at {first}", f"at {second}")
    )


def _value(column: Column, value: float, digits: int = 3) -> str:
    return with_unit(value, column.shown_unit, lambda own: cell_value(own, digits))
