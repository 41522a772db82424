"""The section on effects: one for each column, the largest first, each with its picture."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from regx.output.charts.axes import (
    Axis,
    named_axis,
    round_numbers,
    round_ratios,
    span,
)
from regx.output.charts.calendar import in_calendar_order
from regx.output.charts.chart import Panel, Row
from regx.output.charts.colours import BLUE, GREY, INK
from regx.output.charts.marks import bar, interval, vertical_rule
from regx.output.figures.common import column_axis
from regx.output.figures.effects import effect_curve
from regx.output.page.blocks import MOST_ROWS, Block, Figure, Folded, Grid, Section, folded
from regx.output.views.base import View, class_header, p_text, view
from regx.phrases import count, listing, percentage

if TYPE_CHECKING:
    from regx.experiments.effects.outcome import EffectsOutcome
    from regx.experiments.report.drivers import Driver
    from regx.experiments.report.outcome import ReportOutcome
    from regx.experiments.report.profiles import Level
    from regx.targets.units import Effect, TargetUnits

RANKED = 15
OPEN_PICTURES = 6
MOST_PICTURES = 60
MOST_LEVELS = 30
# A level with less than this share of the rows is rare.
RARE = 0.01
_EVIDENCE = {"clear": "clear", "stable": "often picked", "unclear": "unclear"}
_EVIDENCE_NOTE = (
    'The evidence for an effect is "clear" if chance is unlikely to give it, once the number of '
    'columns and levels is allowed for. "Often picked" means that it is not clear, though the '
    "column is on the short list below, and needed no test to get there. An "
    '"unclear" effect may still be real: its interval says how large it could be.'
)


def drivers_section(report: ReportOutcome, drawn_above: Collection[str]) -> Section:
    """Return the section. The pictures of columns that are `drawn_above` are folded away."""
    title = f"What goes with {report.overview.target.outcome}"
    effects = report.effects
    if effects is None:
        return Section("effects", title, [*report.answer.drivers])
    with_evidence = [driver for driver in report.drivers if driver.evidence != "unclear"]
    used = [driver for driver in report.drivers if driver.evidence == "unclear" and driver.in_model]
    leading = [driver for driver in with_evidence if driver.name not in drawn_above]
    repeated = [driver for driver in with_evidence if driver.name in drawn_above]
    pictured = [driver for driver in (*leading, *repeated, *used) if driver.lead][:MOST_PICTURES]
    pictures = [_effect_figure(driver, effects.level) for driver in pictured]
    shown = min(len(leading), OPEN_PICTURES)
    # A column that is all but constant is not worth a sentence.
    unstated = [driver for driver in used if not driver.lead and driver.profile.shares.max() < 0.99]

    blocks: list[Block] = [_introduction(report.drivers, effects, has_text=bool(report.texts))]
    if len(with_evidence) > 1:
        blocks.append(_ranking_figure(with_evidence, report.units))
    if shown:
        blocks.append(Grid(pictures[:shown]))
    if unstated:
        blocks.append(" ".join(driver.sentence(effects.level) for driver in unstated[:4]))
    if more := pictures[shown:]:
        columns = count(len(more), "more column" if shown else "column")
        blocks.append(Folded(f"Pictures of {columns}", [Grid(more)]))
    blocks += folded(_columns_view(report, effects.level))
    blocks += folded(_levels_view(report, effects.level))
    blocks.append(Folded("How the effects were estimated", [*effects.methods, _EVIDENCE_NOTE]))
    return Section("effects", title, blocks)


def effect_axis(title: str, units: TargetUnits) -> Axis:
    """An axis for effects on the fitted scale, labelled as amounts, percentages or ratios."""
    return Axis(title, units.brief, round_ratios if units.multiplies else round_numbers)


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


def _ranking_figure(drivers: list[Driver], units: TargetUnits) -> Figure:
    """A bar chart of the leading columns, by their average effect on a row's prediction."""
    shown = drivers[:RANKED]
    rows = [
        Row(
            driver.label,
            [bar(0, driver.movement, _colour(driver))],
            value=driver.units.movement_text(driver.movement),
            detail=driver.outcome,
        )
        for driver in shown
    ]
    first, second = rows[:2]
    sentence = (
        f"{first.label} moves a typical row most, by {first.value}; next is {second.label}, by "
        f"{second.value}."
    )
    note = (
        "How far the column moves a row up or down, on average. A rare or extreme value counts "
        "for little."
    )
    if first.detail:
        note += " Each is for the class in brackets."
    if GREY in map(_colour, shown):
        note += " Grey effects are not clear."
    if len(drivers) > RANKED:
        note += f" These are the {RANKED} largest."
    longest = max(driver.movement for driver in shown) or 1.0
    panel = Panel(named_axis("", {}, (0.0, longest)), marks=[vertical_rule(0)], rows=rows)
    return Figure(f"How far each column moves {units.subject}", [sentence], panel, note)


def _effect_figure(driver: Driver, level: float) -> Figure:
    """The figure of one column's effect at each of its levels or values, with its intervals."""
    sentences = [text for text in (driver.sentence(level), *_remarks(driver, level)) if text]
    profile = driver.profile
    coverage = f"{percentage(level)} interval"
    if not profile.levels:
        start = "the average row" if profile.is_curve else "the middle row"
        note = f"Against {start}; extreme values are left out. Shaded: {coverage}."
        return Figure(driver.name, sentences, _curve_panel(driver), note)
    panel = _levels_panel(driver)
    which = "" if profile.calendar else " the commonest,"
    note = f"Each level against {profile.levels[0].name},{which} with its {coverage}."
    if len(profile.levels) > MOST_LEVELS:
        note += f" The table of levels has {len(profile.levels) - MOST_LEVELS:,} more."
    if any(map(panel.overruns, panel.rows)):
        note += " An arrow marks an interval that runs on past the edge."
    return Figure(driver.name, sentences, panel, note)


def _remarks(driver: Driver, level: float) -> Iterator[str]:
    """Yield the sentences that qualify a driver's effect. Some may be empty."""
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


def _levels_panel(driver: Driver) -> Panel:
    """Plot a category's effects with intervals, keeping the commonest levels if there are many.

    The baseline, and the level that the figure's sentence quotes, are always kept.
    """
    reference, *others = driver.profile.levels

    def order_to_show(level: Level) -> tuple[bool, float, bool]:
        """Sort the level that the sentence names first, and then the commonest."""
        is_named = driver.lead is not None and level.effect == driver.lead.effect
        return not is_named, -level.share, level.effect is None

    shown = [reference, *sorted(others, key=order_to_show)][:MOST_LEVELS]
    estimated = [(level, level.effect) for level in shown if level.effect]
    estimated.sort(key=lambda pair: -pair[1].estimate)
    rows = []
    for level, effect in in_calendar_order(estimated, lambda pair: pair[0].name):
        colour = BLUE if effect.excludes_zero else GREY
        value = _estimate_text(effect, driver.units)
        if level is reference:
            colour = INK
            value = "baseline"
        marks = interval(effect.estimate, effect.low, effect.high, colour)
        rows.append(Row(level.name, marks, value, percentage(level.share)))
    rows += [
        Row(level.name, [], "unknown", percentage(level.share))
        for level in shown
        if not level.effect
    ]
    # A rare level's wide interval may run off the edge, so that the others can be read.
    ends = span(
        *(effect if level.share >= RARE else effect.estimate for level, effect in estimated)
    )
    axis = replace(effect_axis("level (share of rows)", driver.units), ends=ends)
    return Panel(axis, marks=[vertical_rule(0)], rows=rows)


def _curve_panel(driver: Driver) -> Panel:
    profile = driver.profile
    estimate, low, high = profile.effects.T
    colour = GREY if driver.only_gaps else _colour(driver)
    return Panel(
        column_axis(driver.columns[0], profile.at, profile.calendar, profile.unit),
        effect_axis(f"change in {driver.typical_units.outcome}", driver.typical_units),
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
    return "" if driver.shrunk_to is None else driver.units.brief(driver.shrunk_to, 2)


def _columns_view(report: ReportOutcome, coverage: float) -> View:
    def effect(driver: Driver) -> Effect | None:
        return driver.lead.effect if driver.lead else None

    columns: dict[str, Callable[[Driver], str]] = {
        "column": lambda driver: ", ".join(driver.columns),
        class_header(report.overview): lambda driver: driver.outcome,
        "change": lambda driver: driver.lead.brief if driver.lead else f"It {driver.note}",
        "evidence": _evidence_text,
        "effect": lambda driver: _estimate_text(effect(driver), driver.units),
        f"{percentage(coverage)} interval": lambda driver: _interval_text(
            effect(driver), driver.units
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
    return view(title, report.by_class, columns, note, left=4, most=MOST_ROWS, rest=file)


class _LevelOf(NamedTuple):
    """A row of the table of levels: a driver, with one of its levels or kinds of missing value."""

    driver: Driver
    level: Level

    @property
    def is_baseline(self) -> bool:
        return self.level in self.driver.profile.levels[:1]

    @property
    def units(self) -> TargetUnits:
        return self.driver.units if self.driver.profile.levels else self.driver.typical_units


def _levels_view(report: ReportOutcome, coverage: float) -> View:
    rows = [
        _LevelOf(driver, level)
        for driver in report.by_class
        for level in (*driver.profile.levels, *driver.profile.gaps)
    ]
    columns: dict[str, Callable[[_LevelOf], str]] = {
        "column": lambda row: row.driver.name,
        "level": lambda row: row.level.name,
        "class": lambda row: row.driver.outcome,
        "why no number": lambda row: row.level.note,
        "share of rows": lambda row: percentage(row.level.share),
        "effect": lambda row: (
            "baseline" if row.is_baseline else _estimate_text(row.level.effect, row.units)
        ),
        f"{percentage(coverage)} interval": lambda row: (
            "" if row.is_baseline else _interval_text(row.level.effect, row.units)
        ),
    }
    note = (
        "Each level is against its column's baseline, and a missing number against a typical one."
    )
    file = "effects/effects.csv"
    return view("Every level's effect", rows, columns, note, left=4, most=MOST_ROWS, rest=file)
