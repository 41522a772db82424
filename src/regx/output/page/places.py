"""The section on place: a map of its effect, and one of how sure that is."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from regx.output.charts.axes import Scale, Values
from regx.output.charts.chart import Panel, Ramp
from regx.output.charts.colours import INK
from regx.output.charts.marks import Pen, dots
from regx.output.figures.common import column_axis
from regx.output.page.blocks import Figure, Grid, Section
from regx.output.page.drivers import change_axis
from regx.phrases import percentage

if TYPE_CHECKING:
    from regx.experiments.report.outcome import ReportOutcome
    from regx.experiments.report.terms.places import Place

SPECK = Pen("dots", 1.5, opacity=0.4)
# The colours span the cells of this share of the rows, so that a few lone ones do not set them.
COLOURED_SHARE = 0.995


def places_section(report: ReportOutcome) -> Iterator[Section]:
    """Yield the section, if some coordinates have a clear effect."""
    if report.effects and report.terms.places:
        level = report.effects.level
        grids = [Grid(list(_figures(place, level))) for place in report.terms.places]
        yield Section("place", "What place does", [*grids])


def _figures(place: Place, level: float) -> Iterator[Figure]:
    estimates, lows, highs = place.effects.T
    axis = change_axis(place.units)
    largest = _usual_top(np.abs(estimates), place)
    effects = _map(place, estimates, Ramp("RdBu_r", Scale(axis, -largest, largest)))
    rows = dots(place.rows[:, 0], place.rows[:, 1], INK, pen=SPECK)
    note = "The other columns are held fixed. Dots are rows, and a cell with none is blank."
    sentences = list(place.sentences(level))
    yield Figure(place.label, sentences, replace(effects, marks=[*effects.marks, rows]), note)

    margins = (highs - lows) / 2
    axis = replace(axis, title=f"half the width of the {percentage(level)} interval")
    is_clear = (lows > 0) | (highs < 0)
    sentence = (
        f"{np.average(is_clear, weights=place.counts):.0%} of the rows lie in cells that clearly "
        "differ from the average."
    )
    panel = _map(place, margins, Ramp("YlOrBr", Scale(axis, 0.0, _usual_top(margins, place))))
    yield Figure("How sure the map is", [sentence], panel, "A darker cell is less sure.")


def _usual_top(values: Values, place: Place) -> float:
    known = np.nan_to_num(values)
    return (
        float(np.quantile(known, COLOURED_SHARE, weights=place.counts, method="inverted_cdf"))
        or 1.0
    )


def _map(place: Place, values: Values, ramp: Ramp) -> Panel:
    x, y = place.centres.T
    width, height = place.cell_size
    cells = ramp.heat_map(values, x - width / 2, x + width / 2, y, height)
    across, up = map(column_axis, place.names, place.corners.T)
    return Panel(across, up, cells, ramp=ramp, is_square=True)
