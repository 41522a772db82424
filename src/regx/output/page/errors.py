"""The section on where the model is wrong: by size of prediction, by level and over time."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from regx.output.colours import GREY, INK, LINES
from regx.output.page.blocks import Block, Figure, Grid, Section, folded
from regx.output.page.charts import ROOM, Axis, Bar, BarChart, Plot, Values, linear_axis, span
from regx.output.page.outcomes import outcome_figures, outcome_tables, row_columns
from regx.output.views.base import Cell, View, cell, view
from regx.output.views.cv import coverage_sentence
from regx.result import ResultTable, records

if TYPE_CHECKING:
    from regx.experiments.report.outcome import ReportOutcome

BLUE, ORANGE = LINES[:2]
MOST_POINTS, MOST_LEVELS, LISTED_LEVELS = 1500, 15, 1000


def errors_section(report: ReportOutcome) -> Section:
    performance, errors = report.performance, report.errors
    introduction = f"This is measured on {performance.rows_text}."
    if performance.predicts_single_rows:
        introduction += " A typical error is the mean absolute error."
    figures = [_by_size(report)]
    figures += [_each_row(report)] if performance.predicts_single_rows else []
    figures += outcome_figures(report)
    figures += [_by_level(report)] if errors.by_level else []
    figures += [_by_time(report)] if errors.by_time else []
    blocks: list[Block] = [" ".join([introduction, *coverage_sentence(report.cv)]), Grid(figures)]
    blocks += outcome_tables(report)
    for title, name, columns in (
        ("Errors by size of prediction", "by_size", ["group"]),
        ("Errors by level", "by_level", ["column", "level"]),
        ("Errors over time", "by_time", ["from", "to"]),
    ):
        blocks += folded(_groups_view(report, title, name, columns))
    return Section("errors", "Where the model is wrong", blocks + folded(_worst_rows_view(report)))


def _target_axis(report: ReportOutcome, title: str, *values: Values, room: int = ROOM) -> Axis:
    return linear_axis(title, span(*values), report.units.amount, room=room)


def _by_size(report: ReportOutcome) -> Figure:
    groups, subject = report.errors.by_size, report.units.measure
    predicted, actual, error = groups["predicted"], groups["actual"], 2 * groups["standard_error"]
    low, high = _within_range(report, actual - error), _within_range(report, actual + error)
    plot = Plot(
        _target_axis(report, f"predicted {subject}", predicted),
        _target_axis(report, f"actual {subject}", low, high, predicted, room=100),
    )
    plot.line([plot.x.start, plot.x.end], [plot.x.start, plot.x.end], INK, "as predicted", "dashed")
    plot.whiskers(predicted, low, high, BLUE)
    plot.dots(predicted, actual, BLUE, "a group's average")
    note = (
        "Each point is a group of rows with similar predictions. "
        "Whiskers show how far chance moves an average: two standard errors."
    )
    return Figure("By size of prediction", report.weak_spots.by_size, plot, note)


def _within_range(report: ReportOutcome, values: Values) -> Values:
    family = report.overview.family
    return np.clip(values, family.lowest, 1.0 if family.predicts in ("chance", "class") else np.inf)


def _each_row(report: ReportOutcome) -> Figure:
    rows, target = report.cv.tables["predictions"], report.overview.target
    shown = slice(None, None, math.ceil(len(rows["actual"]) / MOST_POINTS))
    actual, predicted = rows["actual"][shown], rows["predicted"][shown]
    plot = Plot(
        _target_axis(report, f"predicted {target}", predicted),
        _target_axis(report, f"actual {target}", actual, room=100),
    )
    plot.dots(predicted, actual, BLUE, "a row", "cloud" if len(actual) > 50 else "dots")
    plot.line([plot.x.start, plot.x.end], [plot.x.start, plot.x.end], INK, "exact", "dashed")
    half, most = map(report.units.difference, report.performance.error_quantiles)
    sentences = [
        f"Half of the rows are predicted to within {half}, and nine in ten to within {most}."
    ]
    note = "A row above the line is predicted too low."
    if report.weak_spots.highest:
        note += (
            " Every model falls short on the highest values somewhat, as part of them is chance."
        )
    if len(actual) < report.performance.rows:
        note += f" {len(actual):,} of the rows are drawn."
    return Figure("Row by row", sentences + report.weak_spots.highest, plot, note)


def _by_level(report: ReportOutcome) -> Figure:
    """Of the category that shows most, or else of the one with the largest effect."""
    units, every = report.units, records(report.errors.by_level)
    categories = {row["column"] for row in every}
    ranked = (name for own in report.drivers for name in own.columns if name in categories)
    name = next(iter([*report.weak_spots.levels, *ranked, every[0]["column"]]))
    levels = sorted((row for row in every if row["column"] == name), key=lambda row: -row["rows"])
    named = [row for row in levels if row["level"] in report.weak_spots.levels.get(name, ())]
    shown = (named + [row for row in levels if row not in named])[:MOST_LEVELS]
    bars = []
    for row in sorted(shown, key=lambda row: row["actual"] - row["predicted"]):
        miss, error = row["predicted"] - row["actual"], 2 * (row["standard_error"] or 0.0)
        colour, ends = BLUE if row in named else GREY, (miss - error, miss + error)
        bars.append(Bar(row["level"], units.signed(miss), colour, *ends, miss, f"{row['rows']:,}"))
    ends = span(0, [bar.low for bar in bars], [bar.high for bar in bars])
    axis = linear_axis("level (rows)", ends, units.signed, room=ROOM // 2)
    note = "The average prediction less the actual average, with two standard errors."
    note += f" {len(shown)} of the {len(levels):,} levels are drawn." * (len(shown) < len(levels))
    return Figure(f"By level: {name}", report.weak_spots.by_level, BarChart(axis, bars), note)


def _by_time(report: ReportOutcome) -> Figure:
    periods = report.errors.by_time
    places, name = np.arange(len(periods["rows"])), periods["column"][0]
    marked = np.unique(np.round(np.array([0.1, 0.5, 0.9]) * places[-1]).astype(int))
    ticks = {float(k): str(periods["from"][k]) for k in marked}
    subject, values = report.units.measure, (periods["actual"], periods["predicted"])
    plot = Plot(Axis(name, *span(places), ticks), _target_axis(report, subject, *values, room=100))
    plot.line(places, periods["actual"], INK, "actual")
    plot.line(places, periods["predicted"], ORANGE, "predicted")
    note = "Periods have about equal numbers of rows. Training rows are predicted by the fold that "
    note += "left them out."
    held_out = periods["held_out_share"]
    if report.cv.validation.column == name:
        note += " Each is predicted from earlier rows only, so early fits had less to learn from."
        if held_out.any():
            plot.upright(float(held_out.argmax()) - 0.5, "held-out rows begin")
    return Figure(f"Over time: {name}", report.weak_spots.by_time, plot, note)


def _groups_view(report: ReportOutcome, title: str, name: str, names: list[str]) -> View:
    groups: ResultTable = getattr(report.errors, name)
    columns: dict[str, Cell] = {key: cell(key, str) for key in names}
    columns["rows"] = cell("rows", "{:,}".format)
    columns |= {key: cell(key, report.units.amount) for key in ("predicted", "actual")}
    if report.performance.predicts_single_rows:
        columns["typical error"] = cell("mean_absolute_error", report.units.difference)
    file, note = f"report/errors_{name}.csv", f"Averages: {report.units.measure}."
    return view(
        title, records(groups), columns, note, left=len(names), most=LISTED_LEVELS, rest=file
    )


def _worst_rows_view(report: ReportOutcome) -> View:
    cv, rows = report.cv, records(report.cv.tables["worst_rows"])
    ids = list(rows[0])[: min(list(rows[0]).index("line"), 2)]
    columns = {name: cell(name, str) for name in (*ids, "line")} | row_columns(report)
    columns["share of error"] = cell("share_of_error", "{:.1%}".format)
    share = sum(row["share_of_error"] for row in rows)
    note = f"Together these make {share:.0%} of the {cv.overview.family.wording.loss}."
    return view(f"The worst {cv.scored_rows} rows", rows, columns, note, left=len(ids) + 1)
