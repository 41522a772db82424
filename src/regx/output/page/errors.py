"""The section on where the model is wrong: by size of prediction, by level and over time."""

from __future__ import annotations

from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from regx.output.charts.axes import Axis
from regx.output.charts.calendar import in_calendar_order
from regx.output.charts.chart import Panel, Row
from regx.output.charts.colours import BLUE, GREY, INK
from regx.output.charts.marks import THIN, interval, line, vertical_rule
from regx.output.figures.forecast import is_dated, time_axis, times_of
from regx.output.figures.predictions import calibration, row_by_row, sampled_predictions
from regx.output.page.blocks import Block, Figure, Grid, Section, folded
from regx.output.page.drivers import without_points
from regx.output.page.outcomes import outcome_tables
from regx.output.views.base import View, as_text, cell, view
from regx.output.views.cv import coverage_sentence
from regx.output.views.outcomes import share_below_column
from regx.phrases import percentage
from regx.result import ResultTable, records

if TYPE_CHECKING:
    from regx.experiments.report.outcome import ReportOutcome

MOST_POINTS = 1500
MOST_LEVELS = 15
LISTED_LEVELS = 1000


def errors_section(report: ReportOutcome) -> Section:
    introduction = [f"This is measured on {report.performance.rows_text}."]
    figures = [by_size_figure(report)]
    if report.performance.predicts_single_rows:
        introduction.append("A typical error is the mean absolute error.")
        figures.append(_row_by_row_figure(report))
    if "below" in report.errors.overall:
        introduction.append(report.overview.target.wording.average_note)
    introduction += coverage_sentence(report.cv)
    if report.errors.by_level:
        figures.append(_by_level_figure(report))
    if report.errors.by_time:
        figures.append(_by_time_figure(report))
    blocks: list[Block] = [
        " ".join(introduction),
        Grid(figures),
        *outcome_tables(report.cv),
        *folded(_groups_view(report, "Errors by size of prediction", "by_size", ["group"])),
        *folded(_groups_view(report, "Errors by level", "by_level", ["column", "level"])),
        *folded(_groups_view(report, "Errors over time", "by_time", ["from", "to"])),
        *folded(_worst_rows_view(report)),
    ]
    return Section("errors", "Where the model is wrong", blocks)


def by_size_figure(report: ReportOutcome) -> Figure:
    units = report.units
    panel = calibration(report.errors.by_size, report.overview.target, units.measure, units.tick)
    note = (
        "Each point is a group of rows with similar predictions. "
        "Whiskers show how far chance moves an average: two standard errors."
    )
    return Figure("By size of prediction", report.weak_spots.by_size, panel, note)


def _row_by_row_figure(report: ReportOutcome) -> Figure:
    predicted, actual = sampled_predictions(report.cv, MOST_POINTS)
    panel = row_by_row(predicted, actual, report.overview.target.predicted, report.units.tick)
    median, ninetieth = map(report.units.difference, report.performance.error_quantiles)
    sentences = [
        f"Half of the rows are predicted to within {median}, and nine in ten to within {ninetieth}."
    ]
    note = "A row above the line is predicted too low."
    if report.weak_spots.highest:
        note += (
            " Every model falls short on the highest values somewhat, as part of them is chance."
        )
    if len(actual) < report.performance.rows:
        note += f" {len(actual):,} of the rows are drawn."
    return Figure("Row by row", sentences + report.weak_spots.highest, panel, note)


def _category_to_draw(report: ReportOutcome) -> str:
    """Choose the category to plot errors by: the most biased, or else the most influential."""
    categories = dict.fromkeys(report.errors.by_level["column"])
    by_effect = (
        name for driver in report.terms.drivers for name in driver.columns if name in categories
    )
    return next(chain(report.weak_spots.levels, by_effect, categories))


def _by_level_figure(report: ReportOutcome) -> Figure:
    """Plot the mean error in one category's levels, keeping the biased and the commonest ones."""
    category = _category_to_draw(report)
    biased = report.weak_spots.levels.get(category, ())
    levels = [level for level in records(report.errors.by_level) if level["column"] == category]
    levels.sort(key=lambda level: (level["level"] not in biased, -level["rows"]))
    rows = []
    shown = sorted(levels[:MOST_LEVELS], key=lambda level: level["actual"] - level["predicted"])
    for level in in_calendar_order(shown, lambda level: level["level"]):
        miss = level["predicted"] - level["actual"]
        error = 2 * (level["standard_error"] or 0.0)
        colour = BLUE if level["level"] in biased else GREY
        marks = interval(miss, miss - error, miss + error, colour)
        text = percentage(level["below"]) if "below" in level else report.units.signed(miss)
        rows.append(Row(level["level"], marks, text, f"{level['rows']:,}"))
    panel = Panel(
        Axis("level (rows)", without_points(report.units.signed)),
        marks=[vertical_rule(0)],
        rows=rows,
    )
    note = "The average prediction less the actual average, with two standard errors."
    if "below" in report.errors.by_level:
        note = (
            "How far each level's predictions are too high, with two standard errors. Beside it is "
            "the share of its rows at or below them."
        )
    if len(rows) < len(levels):
        note += f" {len(rows)} of the {len(levels):,} levels are drawn."
    return Figure(f"By level: {category}", report.weak_spots.by_level, panel, note)


def _by_time_figure(report: ReportOutcome) -> Figure:
    periods = report.errors.by_time
    column = periods["column"][0]
    starts, ends = (times_of(periods[end]) for end in ("from", "to"))
    x = (starts + ends) / 2
    marks = [
        line(x, periods["actual"], INK, "actual", pen=THIN),
        line(x, periods["predicted"], BLUE, "predicted"),
    ]
    note = (
        "Periods have about equal numbers of rows. Training rows are predicted by the fold that "
        "left them out."
    )
    held_out = periods["held_out_share"]
    if report.cv.validation.column == column:
        note += " Each is predicted from earlier rows only, so early fits had less to learn from."
        if held_out.any():
            marks.append(vertical_rule(starts[held_out.argmax()], "held-out rows begin"))
    x_axis = time_axis(column, np.append(starts, ends), is_date=is_dated(periods["from"]))
    panel = Panel(x_axis, Axis(report.units.measure, report.units.tick), marks)
    return Figure(f"Over time: {column}", report.weak_spots.by_time, panel, note)


def _groups_view(report: ReportOutcome, title: str, name: str, keys: list[str]) -> View:
    """Tabulate `report.errors.<name>`. `keys` are the columns that identify each group of rows."""
    groups: ResultTable = getattr(report.errors, name)
    columns = as_text(*keys)
    columns["rows"] = cell("rows", "{:,}".format)
    columns |= {key: cell(key, report.units.amount) for key in ("predicted", "actual")}
    if report.performance.predicts_single_rows:
        columns["typical error"] = cell("mean_absolute_error", report.units.difference)
    columns |= share_below_column(groups)
    note = f"Averages: {report.units.measure}."
    file = f"report/errors_{name}.csv"
    return view(
        title, records(groups), columns, note, left=len(keys), most=LISTED_LEVELS, rest=file
    )


def _worst_rows_view(report: ReportOutcome) -> View:
    cv = report.cv
    target = cv.overview.target
    names = list(cv.tables["worst_rows"])
    identifiers = names[: names.index("line")][:2]
    columns = as_text(*identifiers, "line")
    for header, (key, form) in target.outcome_formats(report.units).items():
        columns[header] = cell(key, form)
    columns["share of error"] = cell("share_of_error", "{:.1%}".format)
    rows = records(cv.tables["worst_rows"])
    share = sum(row["share_of_error"] for row in rows)
    note = f"Together these make {share:.0%} of the {target.wording.loss}."
    return view(f"The worst {cv.scored_rows} rows", rows, columns, note, left=len(identifiers) + 1)
