"""Where the panels and labels of a PNG go. Lengths are in the page's pixels.

What all the panels have in common, such as an axis's title or the legend, is placed once.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from regx.output.charts import fonts
from regx.output.charts.axes import Scale, Tick
from regx.output.charts.canvas import Box, TextStyle
from regx.output.charts.chart import Chart, Panel, Ramp, legend_of
from regx.output.charts.marks import LINE, Mark

WIDTH = 732
# Round the image, and between things that must not touch.
MARGIN = 10
GAP = 6
TICK_LENGTH = 4
LINE_HEIGHT = 19
ROW_HEIGHT = 24
SWATCH_WIDTH = 20
RAMP_WIDTH = 12
# From the frame to the names of its lines.
LEADER_WIDTH = 18
# Longer text is cut.
WIDEST_ROW_LABEL = 340
WIDEST_NAME = 200
WIDEST_TICK = 110

TITLE = TextStyle(15.5, font=fonts.BOLD)
PANEL_TITLE = TextStyle(13, font=fonts.BOLD)
PLAIN = TextStyle(12.5)
SMALL = TextStyle(11.5)

# A legend's entries, as a list for each line of it.
Legend = list[list[Mark]]


class Cell(NamedTuple):
    """A panel in its frame, with those of its labels that it does not share with the others."""

    panel: Panel
    frame: Box
    # The width that is free at the frame's right.
    room_at_right: float
    x_ticks: list[Tick]
    # The height of the x ticks' labels, which is more than a line if they are rotated to fit.
    x_ticks_height: float
    x_title: str
    y_ticks: list[Tick]
    # The width of the labels at its left, or 0 if it shares those of the first column.
    y_ticks_width: float
    y_title: str
    legend: Legend

    @property
    def bottom(self) -> float:
        lines = bool(self.x_title) + len(self.legend)
        return self.frame.bottom + TICK_LENGTH + self.x_ticks_height + LINE_HEIGHT * lines


class Layout:
    """A chart's panels in frames of one width, and the titles and the legend that they share."""

    def __init__(self, chart: Chart) -> None:
        self._chart = chart
        panels = chart.panels
        self.legend = _wrap_legend(_shared_legend(panels), WIDTH - 2 * MARGIN)
        # A title under all the panels would be cut off from the last by that panel's legend.
        has_inner_legends = not self.legend and any(map(_legend_entries, panels))
        self.x_title = (
            "" if has_inner_legends else _shared_title([panel.x.title for panel in panels])
        )
        self.y_title = _shared_title([panel.y.title for panel in panels])

        y_ticks = [_y_ticks(panel, chart) for panel in panels]
        self._shares_y = all(ticks == y_ticks[0] for ticks in y_ticks)
        self._y_ticks_width = GAP + max(widest(ticks, PLAIN) for ticks in y_ticks)
        self._room_at_right = max(map(_room_at_right, panels))

        self.cells: list[Cell] = []
        # The lower edge of the last row of panels.
        self.bottom: float = MARGIN + LINE_HEIGHT
        for start in range(0, len(panels), chart.columns):
            in_row = slice(start, start + chart.columns)
            self._add_row(panels[in_row], y_ticks[in_row])

    @property
    def legend_top(self) -> float:
        return self.bottom + (LINE_HEIGHT if self.x_title else 0) + GAP

    @property
    def height(self) -> float:
        return self.legend_top + LINE_HEIGHT * len(self.legend) + MARGIN

    def _add_row(self, panels: Sequence[Panel], y_ticks: Sequence[list[Tick]]) -> None:
        top = self.bottom + GAP + max(map(room_above, panels))
        for column, (panel, ticks) in enumerate(zip(panels, y_ticks, strict=True)):
            left, width = self._extent(column)
            x_ticks = ticks_across(panel.x_scale, width)
            has_y_labels = column == 0 or not self._shares_y
            cell = Cell(
                panel=panel,
                frame=Box(left, top, width, self._frame_height(panel, width)),
                room_at_right=self._room_at_right,
                x_ticks=x_ticks,
                x_ticks_height=_ticks_height(x_ticks, width),
                x_title="" if self.x_title else panel.x.title,
                y_ticks=ticks,
                y_ticks_width=self._y_ticks_width if has_y_labels else 0,
                y_title="" if self.y_title else panel.y.title,
                legend=[] if self.legend else _wrap_legend(_legend_entries(panel), width),
            )
            self.cells.append(cell)
            self.bottom = max(self.bottom, cell.bottom)

    def _extent(self, column: int) -> tuple[float, float]:
        """The left edge and the width of the frames in this column."""
        columns = self._chart.columns
        y_title_width = LINE_HEIGHT if any(panel.y.title for panel in self._chart.panels) else 0
        before = MARGIN + y_title_width + self._y_ticks_width
        # A tick's label may stand out beyond its frame.
        after = self._room_at_right + 2 * MARGIN
        between = after
        if not self._shares_y:
            between += self._y_ticks_width
        if not self.y_title:
            between += y_title_width
        width = (WIDTH - before - (columns - 1) * between - after) / columns
        return before + column * (width + between), width

    def _frame_height(self, panel: Panel, width: float) -> float:
        if panel.rows:
            return ROW_HEIGHT * len(panel.rows)
        return width if panel.is_square else self._chart.height


def room_above(panel: Panel) -> float:
    """The height of the panel's heading and its top axis."""
    heading = LINE_HEIGHT if panel.title or remark_of(panel) else 0
    return heading + GAP + (LINE_HEIGHT if panel.top else 0)


def remark_of(panel: Panel) -> str:
    """The words at the right of the panel's title."""
    return panel.remark or (panel.top.title if panel.top else "")


def _room_at_right(panel: Panel) -> float:
    """The width needed right of the panel, for line names, a colour bar or the rows' values."""
    if named := named_lines(panel):
        return LEADER_WIDTH + max(SMALL.width(name_of(line)) for line in named)
    if panel.ramp:
        title = LINE_HEIGHT if panel.ramp.scale.axis.title else 0
        return MARGIN + RAMP_WIDTH + GAP + widest(ramp_ticks(panel.ramp), SMALL) + title
    return GAP + max((PLAIN.width(row.value) for row in panel.rows), default=0.0)


def _shared_title(titles: Sequence[str]) -> str:
    """The title that all the panels have, or "" if they differ."""
    return titles[0] if len(set(titles)) == 1 else ""


def widest(ticks: Sequence[Tick], style: TextStyle) -> float:
    return max((style.width(tick.text) for tick in ticks), default=0.0)


def ticks_across(scale: Scale, width: float) -> list[Tick]:
    """As many ticks as fit along a horizontal axis of this width."""
    most = max(4, min(int(width / 50), 10))
    return _shorten_labels(scale.ticks(most, characters=width / 9), WIDEST_TICK)


def ramp_ticks(ramp: Ramp) -> list[Tick]:
    return ramp.scale.ticks(most=6)


def _y_ticks(panel: Panel, chart: Chart) -> list[Tick]:
    """The labels at a panel's left: those of its rows, or of its y axis."""
    if not panel.rows:
        most = max(4, min(int(chart.height / 22), 8))
        return _shorten_labels(panel.y_scale.ticks(most), WIDEST_TICK)
    labels = [f"{row.label} ({row.detail})" if row.detail else row.label for row in panel.rows]
    ticks = [Tick(1 - (k + 0.5) / len(labels), label) for k, label in enumerate(labels)]
    return _shorten_labels(ticks, WIDEST_ROW_LABEL if chart.columns == 1 else WIDEST_NAME)


def _shorten_labels(ticks: Sequence[Tick], width: float) -> list[Tick]:
    return [Tick(place, PLAIN.fitted(text, width)) for place, text in ticks]


def _ticks_height(ticks: Sequence[Tick], width: float) -> float:
    """The height that x tick labels need: one line, or more if they must be rotated to fit."""
    for before, after in pairwise(sorted(ticks)):
        needed = (PLAIN.width(before.text) + PLAIN.width(after.text)) / 2
        if (after.place - before.place) * width < needed + 2:
            return max(widest(ticks, PLAIN), LINE_HEIGHT) + GAP
    return LINE_HEIGHT


def named_lines(panel: Panel) -> list[Mark]:
    """The lines that are labelled at their right ends, instead of in the legend."""
    return [mark for mark in panel.marks if _is_named_at_end(mark, panel)]


def _is_named_at_end(mark: Mark, panel: Panel) -> bool:
    return panel.names_lines and mark.pen == LINE and bool(mark.name)


def name_of(mark: Mark) -> str:
    return SMALL.fitted(mark.name, WIDEST_NAME)


def entry_width(entry: Mark) -> float:
    """The width of a mark's entry in a legend, with the space after it."""
    return SWATCH_WIDTH + GAP + SMALL.width(name_of(entry)) + 2 * MARGIN


def _legend_entries(panel: Panel) -> list[Mark]:
    return legend_of(mark for mark in panel.all_marks() if not _is_named_at_end(mark, panel))


def _shared_legend(panels: Sequence[Panel]) -> list[Mark]:
    """One legend for all the panels; empty unless names and styles correspond one to one."""
    entries = legend_of(mark for panel in panels for mark in _legend_entries(panel))
    names = {mark.name for mark in entries}
    looks = {(mark.colour, mark.pen) for mark in entries}
    return entries if len(entries) == len(names) == len(looks) else []


def _wrap_legend(entries: Sequence[Mark], width: float) -> Legend:
    """The entries of a legend, broken into lines of at most this width."""
    lines: Legend = []
    for entry in entries:
        if lines and sum(map(entry_width, [*lines[-1], entry])) <= width + 2 * MARGIN:
            lines[-1].append(entry)
        else:
            lines.append([entry])
    return lines
