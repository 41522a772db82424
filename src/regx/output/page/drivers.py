"""The section on effects: one for each column, the largest first, each with its picture."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from regx.output.colours import GREY, INK, LINES
from regx.output.page.blocks import MOST_ROWS, Block, Figure, Folded, Grid, Section, folded
from regx.output.page.charts import ROOM, Axis, Bar, BarChart, Plot, linear_axis, ratio_axis, span
from regx.output.views.base import View, p_text, view
from regx.phrases import cell_value, count, listing, percentage, with_unit

if TYPE_CHECKING:
    from regx.experiments.effects.outcome import EffectsOutcome
    from regx.experiments.report.drivers import Driver
    from regx.experiments.report.outcome import ReportOutcome
    from regx.experiments.report.profiles import Level
    from regx.experiments.report.units import Effect, TargetUnits

BLUE = LINES[0]
RANKED, OPEN_PICTURES, MOST_PICTURES, MOST_LEVELS = 15, 6, 60, 30
_EVIDENCE = {"clear": "clear", "stable": "often picked", "unclear": "unclear"}


def drivers_section(report: ReportOutcome) -> Section:
    title = f"What goes with {report.overview.outcome}"
    effects, units = report.effects, report.units
    if effects is None:
        return Section("effects", title, [*report.answer.drivers])
    backed = [own for own in report.drivers if own.evidence != "unclear"]
    used = [own for own in report.drivers if own.evidence == "unclear" and own.in_model]
    pictured = [own for own in (*backed, *used) if own.lead][:MOST_PICTURES]
    pictures = [_picture(own, own.units, effects.level) for own in pictured]
    shown = min(len(backed), OPEN_PICTURES)
    blocks: list[Block] = [_introduction(report.drivers, effects)]
    blocks += [_ranking(backed, units)] if len(backed) > 1 else []
    blocks += [Grid(pictures[:shown])] if shown else []
    # A column that is all but constant is not worth a sentence.
    if unstated := [own for own in used if not own.lead and own.profile.shares.max() < 0.99]:
        blocks.append(" ".join(own.sentence(effects.level) for own in unstated[:4]))
    if more := pictures[shown:]:
        blocks.append(Folded(f"Pictures of {count(len(more), 'more column')}", [Grid(more)]))
    blocks += folded(_columns_view(report, effects.level))
    blocks += folded(_levels_view(report, effects.level))
    blocks.append(Folded("How the effects were estimated", [*effects.methods, _EVIDENCE_NOTE]))
    return Section("effects", title, blocks)


_EVIDENCE_NOTE = (
    'The evidence for an effect is "clear" if chance is unlikely to give it, once the number of '
    'columns and levels is allowed for. "Often picked" means that it is not clear, though the '
    "column is on the short list below, and needed no test to get there. An "
    '"unclear" effect may still be real: its interval says how large it could be.'
)


def _introduction(drivers: list[Driver], effects: EffectsOutcome) -> str:
    clear = sum(
        len(driver.columns)
        for driver in drivers
        if driver.evidence == "clear" and not driver.only_gaps
    )
    columns = count(sum(len(own.columns) for own in drivers), "column")
    found = "none has" if not clear else f"{clear:,} {'has' if clear == 1 else 'have'}"
    text = (
        f"Of {columns}, {found} a clear effect. Each effect compares rows that are alike in the "
        "other columns."
    )
    for noun in ("gaps", "special values"):
        if names := [d.name for d in drivers if d.only_gaps and d.gaps_noun == noun]:
            text += f" Of {listing(names)}, only the {noun} have a clear effect."
    if effects.set_apart:
        text += f" {' '.join(effects.set_apart[:3])}"
    if any(len(own.columns) > 1 for own in drivers):
        text += (
            " Columns that are listed together move together in the table, and share one effect."
        )
    if effects.method == "debiased_lasso":
        text += (
            " With so few rows for so many columns, a model can predict well though no single "
            "effect is certain."
        )
    return text


def _ranking(drivers: list[Driver], units: TargetUnits) -> Figure:
    shown = drivers[:RANKED]
    bars = [
        Bar(
            own.label,
            own.units.movement_text(own.movement),
            _colour(own),
            0.0,
            own.movement,
            None,
            own.outcome,
        )
        for own in shown
    ]
    first, second = bars[:2]
    sentence = (
        f"{first.label} moves a typical row most, by {first.text}; next is {second.label}, by "
        f"{second.text}."
    )
    note = (
        "How far the column moves a row up or down, on average. A rare or extreme value counts "
        "for little."
    )
    note += " Each is for the class in brackets." * bool(first.size)
    note += " Grey effects are not clear." * any(bar.colour == GREY for bar in bars)
    note += f" These are the {RANKED} largest." * (len(drivers) > RANKED)
    axis = Axis("", 0.0, first.high or 1.0, {})
    return Figure(
        f"How far each column moves {units.subject}", [sentence], BarChart(axis, bars), note
    )


def _picture(driver: Driver, units: TargetUnits, level: float) -> Figure:
    sentences = [driver.sentence(level), *_remarks(driver, level)]
    profile, interval = driver.profile, f"{percentage(level)} interval"
    if profile.levels:
        note = f"Each level against {profile.levels[0].name}, the commonest, with its {interval}."
        if (left_out := len(profile.levels) - MOST_LEVELS) > 0:
            note += f" The table of levels has {left_out:,} more."
        chart = _levels(driver, units)
        if any(any(chart.runs_on(bar)) for bar in chart.bars):
            note += " An arrow marks an interval that runs on past the edge."
        return Figure(driver.name, list(filter(None, sentences)), chart, note)
    start = "the average row" if profile.is_curve else "the middle row"
    note = f"Against {start}; extreme values are left out. Shaded: {interval}."
    return Figure(driver.name, list(filter(None, sentences)), _curve(driver, units), note)


def _remarks(driver: Driver, level: float) -> Iterator[str]:
    lead = driver.lead
    if driver.evidence != "clear":
        yield "This is not a clear effect, once all the columns and levels tested are allowed for."
    elif lead and not lead.effect.excludes_zero:
        yield "Its effect is clear only at a few values, as the picture shows."
    else:
        yield driver.example
        yield from driver.caveats()
    if driver.sums:
        yield f"It is part of the sum {listing(driver.sums)}, which changes with it."
    if driver.partners:
        yield f"This is an average: the effect also depends on {listing(driver.partners, 4)}."
    yield from driver.gap_sentences(level)


def _levels(driver: Driver, units: TargetUnits) -> BarChart:
    reference, *others = driver.profile.levels
    named = driver.lead and driver.lead.effect
    others.sort(
        key=lambda other: (not named or other.effect != named, -other.share, other.effect is None)
    )
    shown = [reference, *others][:MOST_LEVELS]
    known = [(own, own.effect) for own in shown if own.effect]
    known.sort(key=lambda pair: -pair[1].estimate)

    bars = [
        Bar(
            own.name,
            "baseline" if own is reference else _estimate(effect, units),
            INK if own is reference else BLUE if effect.excludes_zero else GREY,
            effect.low,
            effect.high,
            effect.estimate,
            percentage(own.share),
        )
        for own, effect in known
    ]
    bars += (
        Bar(own.name, "unknown", GREY, 0.0, 0.0, None, percentage(own.share))
        for own in shown
        if not own.effect
    )
    # A rare level's wide interval may run off the edge, so that the others can be read.
    ends = [effect if own.share >= 0.01 else effect[:1] for own, effect in known]
    return BarChart(_effect_axis("level (share of rows)", span(*ends), units, ROOM // 2), bars)


def _curve(driver: Driver, units: TargetUnits) -> Plot:
    profile = driver.profile
    at, (estimate, low, high), whole = profile.at, profile.effects.T, not np.any(profile.at % 1)

    def label(value: float) -> str:
        return with_unit(value, profile.unit, lambda own: cell_value(own, 8))

    plot = Plot(
        linear_axis(driver.columns[0], span(at), label, whole=whole),
        _effect_axis(f"change in {units.outcome}", span(low, high, 0), units, 100),
    )
    plot.across(0.0)
    colour = GREY if driver.only_gaps else _colour(driver)
    plot.band(at, low, high, colour)
    plot.line(at, estimate, colour)
    if len(at) <= 12:
        plot.dots(at, estimate, colour)
    return plot


def _effect_axis(title: str, ends: tuple[float, float], units: TargetUnits, room: int) -> Axis:
    if units.multiplies:
        return ratio_axis(title, ends, units.brief, room)
    return linear_axis(title, ends, units.brief, room=room)


def _colour(driver: Driver) -> str:
    return BLUE if driver.evidence == "clear" else GREY


def _interval(effect: Effect | None, units: TargetUnits) -> str:
    ends = (units.brief(end, units.digits(effect)) for end in effect[1:]) if effect else ()
    return " to ".join(ends)


def _estimate(effect: Effect | None, units: TargetUnits) -> str:
    return units.brief(effect.estimate, units.digits(effect)) if effect else ""


def _evidence(driver: Driver) -> str:
    if driver.only_gaps:
        return f"clear for {driver.gaps_noun} only"
    return _EVIDENCE[driver.evidence] if driver.lead else ""


def _columns_view(report: ReportOutcome, level: float) -> View:
    columns: dict[str, Callable[[Driver], str]] = {
        "column": lambda own: ", ".join(own.columns),
        f"class, against {report.overview.reference}": lambda own: own.outcome,
        "change": lambda own: own.lead.brief if own.lead else f"It {own.note}",
        "evidence": _evidence,
        "effect": lambda own: _estimate(own.lead and own.lead.effect, own.units),
        f"{percentage(level)} interval": lambda own: _interval(
            own.lead and own.lead.effect, own.units
        ),
        "moves a typical row": lambda own: (
            "" if own.evidence == "unclear" else own.units.movement_text(own.movement)
        ),
        "adjusted p": lambda own: (
            p_text(own.p_adjusted) if own.lead and own.p_adjusted is not None else ""
        ),
    }
    title, file = "Every column's effect", "report/group_drivers.csv"
    note = ""
    if untested := report.effects and report.effects.untested:
        note = f"Left out are {count(untested, 'column')} that no fit picked; regx effects has all."
    return view(title, report.by_class, columns, note, left=4, most=MOST_ROWS, rest=file)


def _levels_view(report: ReportOutcome, level: float) -> View:
    rows = [
        (driver, entry)
        for driver in report.by_class
        for entry in (*driver.profile.levels, *driver.profile.gaps)
    ]

    def effect(driver: Driver, own: Level) -> str:
        if own in driver.profile.levels[:1]:
            return "baseline"
        return _estimate(own.effect, driver.units)

    columns: dict[str, Callable[[tuple[Driver, Level]], str]] = {
        "column": lambda row: row[0].name,
        "level": lambda row: row[1].name,
        "class": lambda row: row[0].outcome,
        "why no number": lambda row: row[1].note,
        "share of rows": lambda row: percentage(row[1].share),
        "effect": lambda row: effect(*row),
        f"{percentage(level)} interval": lambda row: (
            "" if effect(*row) == "baseline" else _interval(row[1].effect, row[0].units)
        ),
    }
    note = (
        "Each level is against its column's baseline, and a missing number against a typical one."
    )
    file = "effects/effects.csv"
    return view("Every level's effect", rows, columns, note, left=4, most=MOST_ROWS, rest=file)
