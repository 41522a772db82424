"""The section on time: the level, the season, the weekday and the hour, each by itself."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from regx.output.charts.axes import Values
from regx.output.charts.chart import Panel
from regx.output.charts.colours import BLUE
from regx.output.charts.marks import LINE, curve, horizontal_rule
from regx.output.figures.common import along
from regx.output.figures.interactions import grid_labels
from regx.output.figures.shapes import drawn_places
from regx.output.page.blocks import Block, Figure, Grid, Section
from regx.output.page.drivers import effect_axis
from regx.phrases import listing

if TYPE_CHECKING:
    from regx.experiments.cv.shapes import Shape
    from regx.experiments.report.outcome import ReportOutcome
    from regx.targets.units import TargetUnits

# An effect under this share of the model's largest term is not worth a picture.
NEGLIGIBLE = 0.01
# A day is compared with the median of those up to so many days either side.
NEARBY_DAYS = 7
DAYS_IN_CYCLE = 366
# It stands out if it differs from that by this share of the whole curve's range.
STANDS_OUT = 0.15
MOST_DAYS = 5


def calendar_section(report: ReportOutcome) -> Iterator[Section]:
    """Yield the section, if the chosen model has a clear effect of time."""
    shown = effects_to_draw(report)
    if not shown:
        return
    text = (
        "Each picture is the chosen model's, from the training rows. It shows one part of time "
        "against its average, with everything else as the rows have it."
    )
    drawn = [shape.term for shape in shown]
    if faint := [_noun(shape) for shape in report.time_effects if shape.term not in drawn]:
        text += f" Too slight or unclear to draw: the {listing(faint)}."
    blocks: list[Block] = [text, Grid([_figure(shape, report) for shape in shown])]
    yield Section("time", "What time does", blocks)


def effects_to_draw(report: ReportOutcome) -> list[Shape]:
    """Return the effects of time that are not tiny, and that no test finds to be unclear."""
    if not report.time_effects or report.cv.mean.tied:
        return []
    largest = np.abs(report.cv.tables["coefficients"]["standardized"]).max()
    unclear = [
        driver.name
        for driver in report.terms.drivers
        if driver.lead and driver.evidence != "clear" and not driver.wanders
    ]
    return [
        shape
        for shape in report.time_effects
        if shape.spread > NEGLIGIBLE * largest and shape.term not in unclear
    ]


def _noun(shape: Shape) -> str:
    return shape.axes[0].calendar or "level"


def _figure(shape: Shape, report: ReportOutcome) -> Figure:
    units = report.units
    (axis,) = shape.axes
    places = drawn_places(shape)
    x_axis, x = along(axis, places)
    values = shape.values[places]
    labels = grid_labels(axis)
    names = [labels[k] for k in places]
    points = _points(names, values, units)
    if _noun(shape) == "level":
        sentences = _level_sentences(points, values)
        if any(driver.wanders for driver in report.terms.drivers):
            sentences.append("It wanders, with no clear trend.")
    elif _noun(shape) == "time of year":
        sentences = _year_sentences(names, x, values, units)
    else:
        sentences = [
            f"The highest is {points[values.argmax()]}, and the lowest {points[values.argmin()]}."
        ]
    outcome = f"the odds of {shape.outcome}" if shape.outcome else units.outcome
    pen = LINE if len(x) < 100 else LINE._replace(width=1.5)
    marks = [horizontal_rule(0), *curve(x, values, BLUE, pen=pen)]
    panel = Panel(x_axis, effect_axis(f"change in {outcome}", units), marks)
    return Figure(f"The {_noun(shape)}", sentences, panel)


def _level_sentences(points: list[str], values: Values) -> list[str]:
    """State the level's ends, and any extreme between them. A level may wander: it is no trend."""
    text = f"It starts at {points[0]} and ends at {points[-1]}"
    extremes = {"highest": values.argmax(), "lowest": values.argmin()}
    ends = values[[0, -1]]
    between = [
        f"{word} at {points[k]}"
        for word, k in extremes.items()
        if np.abs(values[k] - ends).min() > STANDS_OUT * np.ptp(values)
    ]
    return [f"{text}; in between it is {listing(between)}." if between else f"{text}."]


def _year_sentences(
    names: list[str], days: Values, values: Values, units: TargetUnits
) -> list[str]:
    """State the days that stand out from those near them, and the peak and trough of the rest."""
    nearby = days[:, None] + np.arange(-NEARBY_DAYS, NEARBY_DAYS + 1)
    spikes = values - np.median(np.interp(nearby, days, values, period=DAYS_IN_CYCLE), axis=1)
    sizes = np.abs(spikes) / np.ptp(values)
    # Day 0 is the last day over again.
    stand_out = np.flatnonzero((sizes > STANDS_OUT) & (days > 0))
    ordinary = np.arange(len(days))
    if len(stand_out):
        ordinary = ordinary[sizes <= max(STANDS_OUT / 5, np.median(sizes))]
    points = _points(names, values, units)
    peak = points[ordinary[values[ordinary].argmax()]]
    trough = points[ordinary[values[ordinary].argmin()]]
    season = f"peaks near {peak}, and is lowest near {trough}."
    if not len(stand_out):
        return [f"It {season}"]
    largest = np.sort(stand_out[np.argsort(-sizes[stand_out])[:MOST_DAYS]])
    named = listing(_points([names[k] for k in largest], spikes[largest], units))
    where = "on" if np.diff(days).max() <= 1 else "near"
    if np.ptp(values[ordinary]) < NEGLIGIBLE * np.ptp(values):
        season = "is flat."
    return [
        f"Apart from brief dips and spikes, it {season}",
        f"Against the days nearby, it stands out most {where} {named}.",
    ]


def _points(names: list[str], effects: Values, units: TargetUnits) -> list[str]:
    """Write each place with its effect: `Sat (+120)`."""
    return [f"{name} ({units.brief(effect)})" for name, effect in zip(names, effects, strict=True)]
