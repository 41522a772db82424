"""The section on effects: one for each column, the largest first, each with its picture."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from regx.output.charts.axes import Axis, round_numbers, round_ratios, span
from regx.output.charts.calendar import in_calendar_order
from regx.output.charts.chart import Panel, Row
from regx.output.charts.colours import BLUE, GREY, INK
from regx.output.charts.marks import interval, vertical_rule
from regx.output.figures.common import column_axis
from regx.output.figures.effects import effect_curve
from regx.output.page.blocks import MOST_ROWS, Block, Figure, Folded, Grid, Section, folded
from regx.output.views.base import View, class_header, p_text, view
from regx.phrases import count, listing, percentage

if TYPE_CHECKING:
    from regx.experiments.effects.outcome import EffectsOutcome
    from regx.experiments.report.outcome import ReportOutcome
    from regx.experiments.report.terms.drivers import Driver
    from regx.experiments.report.terms.profiles import Level, Profile
    from regx.targets.units import Effect, TargetUnits

OPEN_PICTURES = 6
MOST_PICTURES = 60
# A level with less than this share of the rows is rare.
RARE = 0.01
LARGEST_RATIO = 1000
_EVIDENCE = {"clear": "clear", "stable": "often picked", "unclear": "unclear"}
_EVIDENCE_NOTE = (
    'The evidence for an effect is "clear" if chance is unlikely to give it, once the number of '
    'columns and levels is allowed for. "Often picked" means that it is not clear, though the '
    "column is on the short list below, and needed no test to get there. An "
    '"unclear" effect may still be real: its interval says how large it could be.'
)


def drivers_section(
    report: ReportOutcome, drawn_elsewhere: Collection[str], ranking: Figure | None
) -> Iterator[Section]:
    """Yield the section, with any `ranking`. Columns that are drawn elsewhere are folded away."""
    title = f"What goes with {report.overview.target.outcome}"
    effects = report.effects
    drivers = report.terms.drivers
    if effects is None:
        return
    with_evidence = [driver for driver in drivers if driver.evidence != "unclear"]
    used = [driver for driver in drivers if driver.evidence == "unclear" and driver.in_model]
    leading = [driver for driver in with_evidence if driver.columns[0] not in drawn_elsewhere]
    repeated = [driver for driver in with_evidence if driver.columns[0] in drawn_elsewhere]
    pictured = [driver for driver in (*leading, *repeated, *used) if driver.lead][:MOST_PICTURES]
    pictures = [_effect_figure(driver, effects.level, report.terms.counted) for driver in pictured]
    shown = min(len(leading), OPEN_PICTURES)
    # A column that is all but constant is not worth a sentence.
    unstated = [driver for driver in used if not driver.lead and driver.profile.shares.max() < 0.99]

    blocks: list[Block] = [_introduction(drivers, effects, has_text=bool(report.texts))]
    if ranking:
        blocks.append(ranking)
    if shown:
        blocks.append(Grid(pictures[:shown]))
    if unstated:
        blocks.append(" ".join(text for d in unstated[:4] for text in d.sentences(effects.level)))
    if more := pictures[shown:]:
        columns = count(len(more), "more column" if shown else "column")
        blocks.append(Folded(f"Pictures of {columns}", [Grid(more)]))
    blocks += folded(_columns_view(report, effects.level))
    blocks += folded(_levels_view(report, effects.level))
    blocks.append(Folded("How the effects were estimated", [*effects.methods, _EVIDENCE_NOTE]))
    yield Section("effects", title, blocks)


def effect_axis(title: str, units: TargetUnits) -> Axis:
    """An axis for effects, labelled as amounts, points, percentages or ratios."""
    label = without_points(units.brief)
    return Axis(title, label, round_ratios if units.multiplies else round_numbers)


def change_axis(units: TargetUnits) -> Axis:
    """An axis for effects, whose title says what they change."""
    in_points = ", in points" if "point" in units.brief(1.0) else ""
    return effect_axis(f"change in {units.outcome}{in_points}", units)


def without_points(write: Callable[[float], str]) -> Callable[[float], str]:
    """Return what writes a tick without the word for percentage points, which has no room."""
    return lambda value: re.sub(" points?$", "", write(value))


def readable_span(units: TargetUnits, *effects: ArrayLike) -> tuple[float, float]:
    """Return the ends of an axis for some effects. Those of ratios stop at `LARGEST_RATIO`."""
    largest = math.log(LARGEST_RATIO) if units.multiplies else math.inf
    return span(0.0, *(np.clip(values, -largest, largest) for values in effects))


def _introduction(drivers: list[Driver], effects: EffectsOutcome, *, has_text: bool) -> str:
    clear = sum(
        len(driver.columns)
        for driver in drivers
        if driver.evidence == "clear" and not driver.only_gaps
    )
    columns = count(sum(len(driver.columns) for driver in drivers), "column")
    how_many = "none has" if not clear else f"{clear:,} {'has' if clear == 1 else 'have'}"
    text = (
        f"Of {columns}, {how_many} a clear effect. Each effect compares rows that are alike in the "
        f"other columns{', but not in their words' if has_text else ''}."
    )
    for noun in ("gaps", "special values"):
        if names := [d.name for d in drivers if d.only_gaps and d.gaps_noun == noun]:
            text += f" Of {listing(names)}, only the {noun} have a clear effect."
    if effects.set_apart:
        text += f" {' '.join(effects.set_apart[:3])}"
    if any(len(driver.columns) > 1 for driver in drivers):
        text += (
            " Columns that are listed together move together in the table, and share one effect."
        )
    if effects.method == "debiased_lasso":
        text += (
            " With so few rows for so many columns, a model can predict well though no single "
            "effect is certain."
        )
    return text


def _effect_figure(driver: Driver, level: float, counted: str) -> Figure:
    """The figure of one column's effect at each of its levels or values, with its intervals.

    `counted` is what a level has a share of.
    """
    sentences = [*driver.sentences(level), *_remarks(driver, level)]
    profile = driver.shown.profile
    coverage = f"{percentage(level)} interval"
    if not profile.levels:
        start = "the average row" if profile.is_curve else "the middle row"
        note = f"Against {start}; extreme values are left out. Shaded: {coverage}."
        return Figure(driver.name, sentences, _curve_panel(driver), note)
    panel = _levels_panel(driver, counted)
    note = f"Each against {profile.levels[0].name}, with its {coverage}."
    if more := len(driver.profile.levels) - len(profile.levels):
        note += f" The table of levels has {more:,} more."
    if any(map(panel.overruns, panel.rows)):
        note += " An arrow marks an interval that runs on past the edge."
    unknown = [level for level in profile.levels if level.effect is None]
    for reason in dict.fromkeys(level.note for level in unknown):
        names = listing([level.name for level in unknown if level.note == reason])
        note += f" Unknown for {names}: the effect {reason}."
    return Figure(driver.name, sentences, panel, note)


def _remarks(driver: Driver, level: float) -> Iterator[str]:
    """Yield the sentences that qualify a driver's effect."""
    lead = driver.lead
    if driver.evidence != "clear":
        yield "This is not a clear effect, once all the columns and levels tested are allowed for."
    elif lead and not lead.effect.excludes_zero:
        yield "Its effect is clear only at a few values, as the picture shows."
    elif lead and driver.units.is_chance:
        yield f"As a ratio, it is {driver.units.change(lead.effect, level)}."
    if driver.sums:
        yield f"It is part of the sum {listing(driver.sums)}, which changes with it."
    if driver.partners:
        yield f"This is an average: the effect also depends on {listing(driver.partners, 4)}."
    yield from driver.gap_sentences(level)


def _levels_panel(driver: Driver, counted: str) -> Panel:
    """Plot the effects of a category's levels, largest first, or of a number's values in order."""
    units, profile, *_ = driver.shown
    is_number = bool(len(profile.at))
    if is_number:
        levels = sorted(profile.levels, key=lambda level: level.value)
    else:
        levels = sorted(profile.levels, key=lambda v: -v.effect.estimate if v.effect else math.inf)
    rows = []
    for level in in_calendar_order(levels, lambda level: level.name):
        marks = []
        value = "unknown"
        if level is profile.levels[0]:
            marks = interval(0.0, 0.0, 0.0, INK)
            value = "baseline"
        elif effect := level.effect:
            marks = interval(*effect, BLUE if effect.excludes_zero else GREY)
            value = _estimate_text(effect, units)
        rows.append(Row(level.name, marks, value, percentage(level.share)))
    # A rare level's wide interval may run off the edge, so that the others can be read.
    inside = (v.effect if v.share >= RARE else v.effect.estimate for v in levels if v.effect)
    title = f"{'value' if is_number else 'level'} (share of {counted})"
    axis = replace(effect_axis(title, units), ends=readable_span(units, *inside))
    return Panel(axis, marks=[vertical_rule(0)], rows=rows)


def _curve_panel(driver: Driver) -> Panel:
    units, profile, *_ = driver.shown
    estimate, low, high = profile.effects.T
    colour = GREY if driver.only_gaps else _colour(driver)
    y_axis = change_axis(units)
    return Panel(
        column_axis(driver.columns[0], profile.at, profile.calendar, profile.unit),
        replace(y_axis, ends=readable_span(units, profile.effects)),
        effect_curve(profile.at, estimate, low, high, colour),
    )


def _colour(driver: Driver) -> str:
    return BLUE if driver.evidence == "clear" else GREY


def _interval_text(effect: Effect | None, units: TargetUnits) -> str:
    if effect is None:
        return ""
    return " to ".join(units.brief(end, units.digits(effect)) for end in (effect.low, effect.high))


def _estimate_text(effect: Effect | None, units: TargetUnits) -> str:
    return units.brief(effect.estimate, units.digits(effect)) if effect else ""


def _evidence_text(driver: Driver) -> str:
    if driver.only_gaps:
        return f"clear for {driver.gaps_noun} only"
    if driver.evidence == "unclear" and driver.lead and driver.partners:
        return "unclear on average; interacts"
    return _EVIDENCE[driver.evidence] if driver.lead else ""


def _shrunk_text(driver: Driver) -> str:
    """Say what the saved model has of a clear effect, where that is much less than the estimate."""
    if driver.evidence == "clear" and not driver.in_model:
        return "not used"
    return "" if driver.shrunk_to is None else driver.shown.units.brief(driver.shrunk_to, 2)


def _columns_view(report: ReportOutcome, coverage: float) -> View:
    columns: dict[str, Callable[[Driver], str]] = {
        "column": lambda driver: ", ".join(driver.columns),
        "class": lambda driver: driver.outcome,
        "change": lambda driver: driver.lead.brief if driver.lead else f"It {driver.note}",
        "evidence": _evidence_text,
        "effect": lambda driver: _estimate_text(driver.shown.lead, driver.shown.units),
        f"{percentage(coverage)} interval": lambda driver: _interval_text(
            driver.shown.lead, driver.shown.units
        ),
        "in the saved model": _shrunk_text,
        "moves a typical row": lambda driver: (
            "" if driver.evidence == "unclear" else driver.units.movement_text(driver.movement)
        ),
        "adjusted p": lambda driver: (
            p_text(driver.p_adjusted) if driver.lead and driver.p_adjusted is not None else ""
        ),
    }
    note = ""
    if report.effects and report.effects.untested:
        untested = count(report.effects.untested, "column")
        note = f"Left out are {untested} that no fit picked; regx effects has all."
    title = "Every column's effect"
    file = "report/group_drivers.csv"
    return view(title, report.terms.by_class, columns, note, left=4, most=MOST_ROWS, rest=file)


class _LevelOf(NamedTuple):
    """A row of the table of levels: a driver, with one of its levels or kinds of missing value."""

    driver: Driver
    level: Level

    @property
    def is_baseline(self) -> bool:
        return self.level in self.driver.profile.levels[:1]


def _in_order(profile: Profile) -> list[Level]:
    """Return the baseline and then the other levels; a number's in rising order."""
    if not len(profile.at):
        return profile.levels
    return [*profile.levels[:1], *sorted(profile.levels[1:], key=lambda level: level.value)]


def _levels_view(report: ReportOutcome, coverage: float) -> View:
    rows = [
        _LevelOf(driver, level)
        for driver in report.terms.by_class
        for level in (*_in_order(driver.profile), *driver.profile.gaps)
    ]
    columns: dict[str, Callable[[_LevelOf], str]] = {
        "column": lambda row: row.driver.name,
        "level": lambda row: row.level.name,
        class_header(report.overview): lambda row: row.driver.outcome,
        "why no number": lambda row: row.level.note,
        f"share of {report.terms.counted}": lambda row: percentage(row.level.share),
        "effect": lambda row: (
            "baseline" if row.is_baseline else _estimate_text(row.level.effect, row.driver.units)
        ),
        f"{percentage(coverage)} interval": lambda row: (
            "" if row.is_baseline else _interval_text(row.level.effect, row.driver.units)
        ),
    }
    note = (
        "Each level is against its column's baseline, and a missing number against a typical one."
    )
    file = "effects/effects.csv"
    table = view("Every level's effect", rows, columns, note, left=4, most=MOST_ROWS, rest=file)
    return replace(table, baselines={k for k, row in enumerate(rows) if row.is_baseline})
