"""The section on a forecast: the history with what was forecast, and the error by distance."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from regx.output.charts.axes import Axis
from regx.output.figures.forecast import History, horizons_panel, units_of
from regx.output.page.blocks import Block, Figure, Grid, Multiples, Section, folded
from regx.output.views.cv import horizons_view

if TYPE_CHECKING:
    from regx.experiments.forecast.outcome import ForecastScores
    from regx.experiments.report.outcome import ReportOutcome


def history_figure(report: ReportOutcome, forecast: ForecastScores) -> Figure:
    whole = History.of(report.cv.tables["history"], "")
    shown = whole.thinned()
    sentences = ["No rows were held out, so no forecast is drawn."]
    if whole.has_forecast:
        sentences = [
            "The model learned from the rows before the dashed line, and forecast all the rest.",
            f"The naive forecast is that of {forecast.naive.words}.",
        ]
    panel = shown.panel(report.cv, _y_axis(report, forecast))
    return Figure("The history, and the forecast", sentences, panel, _averaging(shown))


def forecast_section(report: ReportOutcome) -> Iterator[Section]:
    """Yield what follows the first screen's history, if the table is validated forward in time."""
    cv = report.cv
    forecast = cv.forecast
    if forecast is None:
        return
    whole = History.of(cv.tables["history"], "")
    figures = []
    if whole.thinned().period and whole.has_forecast:
        panel = whole.close_up().panel(cv, _y_axis(report, forecast))
        figures.append(Figure("Where the forecast begins", ["Here nothing is averaged."], panel))
    if sentence := forecast.horizon_sentence():
        panel = horizons_panel(forecast, report.units.difference)
        figures.append(Figure("The error by how far ahead", [sentence], panel))
    blocks: list[Block] = [Grid(figures)] if figures else []
    if units_of(cv):
        blocks.append(_units_multiples(report, forecast))
    blocks += folded(horizons_view(cv))
    if blocks:
        yield Section("forecast", "The forecast", blocks)


def _y_axis(report: ReportOutcome, forecast: ForecastScores) -> Axis:
    return Axis(f"{forecast.overall} {report.units.measure}".strip(), report.units.tick)


def _units_multiples(report: ReportOutcome, forecast: ForecastScores) -> Multiples:
    cv = report.cv
    histories = {unit: History.of(cv.tables["history"], unit).thinned() for unit in units_of(cv)}
    y_axis = Axis("", report.units.tick)
    panels = [history.panel(cv, y_axis, unit) for unit, history in histories.items()]
    note = f"Each has a scale of its own. {_averaging(next(iter(histories.values())))}"
    sentence = f"These are among the largest, by their total {cv.overview.target.name}."
    return Multiples(f"By {forecast.unit}", [sentence], report.units.measure, panels, note)


def _averaging(history: History) -> str:
    return f"Each point is an average over {history.period}." if history.period else ""
