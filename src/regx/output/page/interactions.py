"""The section on columns that act together: one's effect in groups of rows, and a table."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from regx.output.charts.calendar import in_calendar_order, levels_axis
from regx.output.charts.chart import Panel, Row
from regx.output.charts.colours import PALETTE
from regx.output.charts.marks import band, curve, dots, horizontal_rule, line, vertical_rule
from regx.output.figures.common import column_axis, fitted_scale
from regx.output.page.blocks import Block, Figure, Folded, Grid, Section, folded
from regx.output.page.drivers import change_axis, effect_axis, readable_span
from regx.output.views.base import View, view
from regx.phrases import count, number, percentage

if TYPE_CHECKING:
    from regx.experiments.cv.shapes import Shape
    from regx.experiments.effects.outcome import EffectsOutcome
    from regx.experiments.report.outcome import ReportOutcome
    from regx.experiments.report.terms.interactions import Interaction

OPEN_PICTURES = 4


def interactions_section(report: ReportOutcome) -> Iterator[Section]:
    """Yield the section, if the chosen model has a term of several columns."""
    interactions = report.terms.interactions
    if not (interactions or report.cv.interactions):
        return
    other = "other " if report.terms.places else ""
    blocks: list[Block] = [
        f"The model's {other}interactions move rows too little, or rest on too few, to be drawn."
    ]
    if report.effects and interactions:
        # Those that the rows bear out come first.
        in_order = sorted(interactions, key=lambda interaction: not interaction.is_clear)
        figures = [_figure(interaction, report.effects) for interaction in in_order]
        shown = min(sum(interaction.is_clear for interaction in interactions), OPEN_PICTURES)
        blocks = [
            "Each picture shows one column's effect in groups of rows. The groups are cut where "
            "the model finds that effect most different."
            if shown
            else "The model has interactions, but the rows do not make any of them clear."
        ]
        blocks += [Grid(figures[:shown])] if shown else []
        if more := figures[shown:]:
            noun = "more interaction" if shown else "interaction"
            blocks.append(Folded(f"Pictures of {count(len(more), noun)}", [Grid(more)]))
    elif not report.effects:
        blocks = []
    blocks += folded(_terms_view(report))
    yield Section("interactions", "Columns that act together", blocks)


def _figure(interaction: Interaction, effects: EffectsOutcome) -> Figure:
    sentences = list(interaction.sentences(effects.level))
    has_intervals = any(np.nanmax(np.abs(group.effects[:, 1])) for group in interaction.groups)
    note = f"Against {interaction.column} = {interaction.point_names[interaction.start]}"
    if has_intervals:
        note += f", with {percentage(effects.level)} intervals."
        if not interaction.is_clear:
            sentences.append("That difference may be chance.")
    else:
        note += ". These are the saved model's effects, which are shrunk."
    calendar = effects.calendars.get(interaction.column, "")
    has_order = calendar or not interaction.is_category
    panel = _lines(interaction, calendar) if has_order else _rows(interaction)
    return Figure(interaction.label, sentences, panel, note)


def _lines(interaction: Interaction, calendar: str) -> Panel:
    names = interaction.point_names
    order = list(range(len(names)))
    x = interaction.points
    if interaction.is_category:
        order = in_calendar_order(order, names.__getitem__)
        x = np.arange(len(order), dtype=np.float64)
        x_axis = levels_axis(interaction.column, [names[k] for k in order])
    else:
        x_axis = column_axis(interaction.column, x, calendar, interaction.unit)
    marks = [horizontal_rule(0)]
    for group, colour in zip(interaction.groups, PALETTE, strict=False):
        estimate, low, high = group.effects[order].T
        name = f"{group.words} ({percentage(group.share)})"
        marks += [band(x, low, high, colour), *curve(x, estimate, colour, name)]
    units = interaction.units
    ends = readable_span(units, *(group.effects for group in interaction.groups))
    return Panel(x_axis, replace(change_axis(units), ends=ends), marks)


def _rows(interaction: Interaction) -> Panel:
    units = interaction.units
    rows = []
    for k, level in enumerate(interaction.point_names):
        for group, colour in zip(interaction.groups, PALETTE, strict=False):
            estimate, low, high = group.effects[k]
            if k != interaction.start and not math.isnan(estimate):
                marks = [line([low, high], 0, colour), dots(estimate, 0, colour, group.words)]
                rows.append(Row(level, marks, units.brief(estimate, 2)))
    ends = readable_span(units, *(group.effects for group in interaction.groups))
    axis = replace(effect_axis(interaction.column, units), ends=ends)
    return Panel(axis, marks=[vertical_rule(0)], rows=rows)


def _terms_view(report: ReportOutcome) -> View:
    in_percent = report.overview.target.has_percentages
    columns: dict[str, Callable[[Shape], str]] = {
        "term": lambda shape: shape.term,
        "largest for class": lambda shape: shape.outcome,
        "columns": lambda shape: str(len(shape.columns)),
        "size": lambda shape: (
            percentage(math.expm1(shape.spread)) if in_percent else number(shape.spread, 2)
        ),
    }
    unit = "as a percentage change" if in_percent else f"in {fitted_scale(report)}"
    note = (
        "A term such as a*b is a table of values, and no product. A size is the standard deviation "
        f"of the term over the training rows, {unit}. It includes any part that the term's columns "
        "could give singly."
    )
    title = "The model's terms of several columns"
    return view(title, report.cv.interactions, columns, note, left=2, rest="cv/coefficients.csv")
