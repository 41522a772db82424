"""A chart as a PNG: where its panels, labels and legend go. Lengths are in the page's pixels.

What all the panels have in common, such as an axis's title or the legend, is written once.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from regx.output.charts import fonts
from regx.output.charts.axes import Scale, Tick, Values
from regx.output.charts.canvas import Box, Canvas, TextStyle
from regx.output.charts.chart import SHADES, WITHIN_ROW, Chart, Panel, Ramp, Row, legend_of
from regx.output.charts.colours import GRID, INK
from regx.output.charts.marks import (
    LINE,
    SOLID,
    THIN,
    Mark,
    horizontal_rule,
    line,
    mark,
    rectangles,
    whiskers,
)

WIDTH = 732
# Round the image, and between things that must not touch.
MARGIN = 10
GAP = 6
TICK_LENGTH = 4
LINE_HEIGHT = 19
ROW_HEIGHT = 24
SWATCH_WIDTH = 20
RAMP_WIDTH = 12
# From the end of a line to its name.
LEADER_WIDTH = 18
WIDEST_ROW_LABEL = 340
WIDEST_NAME = 170
WIDEST_TICK = 110

TITLE = TextStyle(15.5, font=fonts.BOLD)
PANEL_TITLE = TextStyle(13, font=fonts.BOLD)
PLAIN = TextStyle(12.5)
SMALL = TextStyle(11.5)


def png(chart: Chart) -> bytes:
    """The chart as the bytes of a PNG file."""
    grid = _Grid(chart)
    legend = _legend_lines(grid.shared_legend, WIDTH - 2 * MARGIN)
    canvas = Canvas(WIDTH, grid.bottom + LINE_HEIGHT * len(legend) + MARGIN)
    canvas.write(TITLE.fitted(chart.title, WIDTH - 2 * MARGIN), MARGIN, MARGIN + 8, TITLE)
    for cell in grid.cells:
        _draw_cell(canvas, cell)
    first = grid.cells[0].frame
    last = grid.cells[-1].frame
    across = first.left, max(cell.frame.right for cell in grid.cells)
    _write_x_title(canvas, grid.x_title, *across, grid.bottom - LINE_HEIGHT - GAP)
    _write_y_title(canvas, grid.y_title, MARGIN, first.top, last.bottom)
    _draw_legend(canvas, legend, WIDTH / 2, grid.bottom)
    return canvas.png()


class _Cell(NamedTuple):
    """A panel in its frame, with those of its labels that it does not share with the others."""

    panel: Panel
    frame: Box
    x_ticks: list[Tick]
    # The height of their labels, which is more than a line if they must stand upright to fit.
    x_ticks_height: float
    x_title: str
    y_ticks: list[Tick]
    # The width of the labels at its left, or 0 if it goes by those of the first column.
    y_ticks_width: float
    y_title: str
    legend: list[list[Mark]]

    @property
    def bottom(self) -> float:
        lines = bool(self.x_title) + len(self.legend)
        return self.frame.bottom + TICK_LENGTH + self.x_ticks_height + LINE_HEIGHT * lines


class _Grid:
    """The layout of a chart's panels, in frames of one width."""

    def __init__(self, chart: Chart) -> None:
        self._chart = chart
        panels = chart.panels
        self.y_title = _common([panel.y.title for panel in panels])
        self.shared_legend = _shared_legend(panels)
        # A title under all the panels would be cut off from the last by that panel's legend.
        has_inner_legends = not self.shared_legend and any(map(_legend, panels))
        self.x_title = "" if has_inner_legends else _common([panel.x.title for panel in panels])
        y_ticks = [_y_ticks(panel, chart.height) for panel in panels]
        self._shares_y = all(ticks == y_ticks[0] for ticks in y_ticks)
        self._y_ticks_width = GAP + max(_widest(ticks, PLAIN) for ticks in y_ticks)
        self.cells: list[_Cell] = []
        self.bottom: float = MARGIN + LINE_HEIGHT + GAP
        for start in range(0, len(panels), chart.columns):
            in_row = slice(start, start + chart.columns)
            self._add_row(panels[in_row], y_ticks[in_row])
        if self.x_title:
            self.bottom += LINE_HEIGHT

    def _add_row(self, panels: Sequence[Panel], y_ticks: Sequence[list[Tick]]) -> None:
        top = self.bottom + max(map(_room_above, panels))
        for column, (panel, ticks) in enumerate(zip(panels, y_ticks, strict=True)):
            left, width = self._extent(column)
            height = (
                width if panel.is_square else ROW_HEIGHT * len(panel.rows) or self._chart.height
            )
            x_ticks = _x_ticks(panel.x_scale, width)
            is_labelled = column == 0 or not self._shares_y
            cell = _Cell(
                panel=panel,
                frame=Box(left, top, width, height),
                x_ticks=x_ticks,
                x_ticks_height=_x_ticks_height(x_ticks, width),
                x_title="" if self.x_title else panel.x.title,
                y_ticks=ticks,
                y_ticks_width=self._y_ticks_width if is_labelled else 0,
                y_title="" if self.y_title else panel.y.title,
                legend=_legend_lines([] if self.shared_legend else _legend(panel), width),
            )
            self.cells.append(cell)
            self.bottom = max(self.bottom, cell.bottom + GAP)

    def _extent(self, column: int) -> tuple[float, float]:
        """The left edge and the width of the frames in this column."""
        panels = self._chart.panels
        columns = self._chart.columns
        y_title = LINE_HEIGHT if any(panel.y.title for panel in panels) else 0
        first = MARGIN + y_title + self._y_ticks_width
        after = max(map(_room_at_right, panels)) + MARGIN
        between = after + MARGIN
        if not self._shares_y:
            between += self._y_ticks_width
        if not self.y_title:
            between += y_title
        width = (WIDTH - first - (columns - 1) * between - after - MARGIN) / columns
        return first + column * (width + between), width


def _common(titles: Sequence[str]) -> str:
    """The title that all the panels have, or "" if they differ."""
    return titles[0] if len(set(titles)) == 1 else ""


def _named_lines(panel: Panel) -> list[Mark]:
    """The marks that are named at their ends."""
    if not panel.names_lines:
        return []
    return [mark for mark in panel.marks if mark.name and mark.pen == LINE]


def _legend(panel: Panel) -> list[Mark]:
    marks = panel.all_marks()
    return legend_of(mark for mark in marks if not (panel.names_lines and mark.pen == LINE))


def _shared_legend(panels: Sequence[Panel]) -> list[Mark]:
    """One legend for all the panels; empty if a name or a look means two things among them."""
    legend = legend_of(mark for panel in panels for mark in _legend(panel))
    names = {mark.name for mark in legend}
    looks = {(mark.colour, mark.pen) for mark in legend}
    return legend if len(legend) == len(names) == len(looks) else []


def _widest(ticks: Sequence[Tick], style: TextStyle) -> float:
    return max((style.width(tick.text) for tick in ticks), default=0.0)


def _row_label(row: Row) -> str:
    return f"{row.label} ({row.detail})" if row.detail else row.label


def _y_ticks(panel: Panel, height: float) -> list[Tick]:
    """The labels at a panel's left: those of its rows, or of its y axis."""
    if panel.rows:
        return [
            Tick(1 - (k + 0.5) / len(panel.rows), PLAIN.fitted(_row_label(row), WIDEST_ROW_LABEL))
            for k, row in enumerate(panel.rows)
        ]
    return _cut(panel.y_scale.ticks(max(4, min(int(height / 22), 8))))


def _x_ticks(scale: Scale, width: float) -> list[Tick]:
    most = max(4, min(int(width / 50), 10))
    return _cut(scale.ticks(most, characters=width / 9))


def _cut(ticks: Sequence[Tick]) -> list[Tick]:
    return [Tick(place, PLAIN.fitted(text, WIDEST_TICK)) for place, text in ticks]


def _x_ticks_height(ticks: Sequence[Tick], width: float) -> float:
    """One line or, if the labels would touch side by side, the length of the longest."""
    for before, after in pairwise(sorted(ticks)):
        needed = (PLAIN.width(before.text) + PLAIN.width(after.text)) / 2
        if (after.place - before.place) * width < needed + 2:
            return max(_widest(ticks, PLAIN), LINE_HEIGHT) + GAP
    return LINE_HEIGHT


def _remark(panel: Panel) -> str:
    return panel.remark or (panel.top.title if panel.top else "")


def _room_above(panel: Panel) -> float:
    heading = LINE_HEIGHT + GAP if panel.title or _remark(panel) else GAP
    return heading + (LINE_HEIGHT if panel.top else 0)


def _room_at_right(panel: Panel) -> float:
    """The width of the names of its lines, the key to its colours or the values of its rows."""
    if named := _named_lines(panel):
        return LEADER_WIDTH + min(max(SMALL.width(mark.name) for mark in named), WIDEST_NAME)
    if panel.ramp:
        title = LINE_HEIGHT if panel.ramp.scale.axis.title else 0
        return MARGIN + RAMP_WIDTH + GAP + _widest(_ramp_ticks(panel.ramp), SMALL) + title
    return GAP + max((PLAIN.width(row.value) for row in panel.rows), default=0.0)


def _draw_cell(canvas: Canvas, cell: _Cell) -> None:
    panel = cell.panel
    frame = cell.frame
    if panel.rows:
        _draw_rows(canvas, panel, frame)
    else:
        canvas.draw([horizontal_rule(tick.place, colour=GRID) for tick in cell.y_ticks], frame)
        canvas.draw([line(0, [0, 1], INK, pen=THIN)], frame)
    canvas.draw(panel.marks, frame, panel.x_scale, panel.y_scale)
    _draw_x_axis(canvas, cell)
    if cell.y_ticks_width:
        for place, text in cell.y_ticks:
            canvas.write(text, frame.left - GAP, frame.y_at(place), PLAIN, align=1)
    y_title_left = frame.left - cell.y_ticks_width - LINE_HEIGHT
    _write_y_title(canvas, cell.y_title, y_title_left, frame.top, frame.bottom)
    _write_heading(canvas, panel, frame)
    _name_lines(canvas, panel, frame)
    if panel.ramp:
        _draw_ramp(canvas, panel.ramp, frame)
    _draw_legend(canvas, cell.legend, frame.x_at(0.5), cell.bottom - LINE_HEIGHT * len(cell.legend))


def _draw_rows(canvas: Canvas, panel: Panel, frame: Box) -> None:
    """Draw each row's marks and value, with an arrow where the marks run past the frame."""
    for k, row in enumerate(panel.rows):
        strip = Box(frame.left, frame.top + k * ROW_HEIGHT, frame.width, ROW_HEIGHT)
        canvas.draw(row.marks, strip, panel.x_scale, WITHIN_ROW)
        canvas.write(
            row.value, frame.right + _room_at_right(panel), strip.y_at(0.5), PLAIN, align=1
        )
        for side, colour in panel.overruns(row).items():
            left = frame.left - GAP if side == "left" else frame.right
            arrow = mark(
                [1, 0, 1] if side == "left" else [0, 1, 0], [0.3, 0.5, 0.7], colour, pen=SOLID
            )
            canvas.draw([arrow], strip._replace(left=left, width=GAP))


def _draw_x_axis(canvas: Canvas, cell: _Cell) -> None:
    frame = cell.frame
    _draw_ticks(canvas, cell.x_ticks, frame._replace(top=frame.bottom, height=TICK_LENGTH), 1)
    top = frame.bottom + TICK_LENGTH
    for place, text in cell.x_ticks:
        if cell.x_ticks_height > LINE_HEIGHT:
            canvas.write(text, frame.x_at(place), top + 2, PLAIN, align=1, is_upright=True)
        else:
            canvas.write(text, frame.x_at(place), top + LINE_HEIGHT / 2, PLAIN, align=0.5)
    _write_x_title(canvas, cell.x_title, frame.left, frame.right, top + cell.x_ticks_height)


def _draw_ticks(canvas: Canvas, ticks: Sequence[Tick], strip: Box, edge: float) -> None:
    """Draw ticks across a strip, and the axis along its bottom (`edge` 0) or its top (1)."""
    places = [tick.place for tick in ticks]
    canvas.draw([horizontal_rule(edge), whiskers(places, 0, 1, INK)], strip)


def _write_x_title(canvas: Canvas, title: str, left: float, right: float, top: float) -> None:
    """Centre the title between `left` and `right`, or as near as keeps it inside the image."""
    is_alone = right > WIDTH / 2 > left and right - left > WIDTH / 3
    title = PLAIN.fitted(title, WIDTH - 2 * MARGIN if is_alone else right - left + MARGIN)
    middle = min((left + right) / 2, WIDTH - MARGIN - PLAIN.width(title) / 2)
    canvas.write(title, middle, top + LINE_HEIGHT / 2, PLAIN, align=0.5)


def _write_y_title(canvas: Canvas, title: str, left: float, top: float, bottom: float) -> None:
    title = PLAIN.fitted(title, bottom - top + 2 * LINE_HEIGHT)
    canvas.write(title, left + GAP, (top + bottom) / 2, PLAIN, align=0.5, is_upright=True)


def _write_heading(canvas: Canvas, panel: Panel, frame: Box) -> None:
    """Write what goes above the frame: the title, the remark and the top axis."""
    middle = frame.top - _room_above(panel) + LINE_HEIGHT / 2 + GAP / 2
    remark = _remark(panel)
    room = frame.width + MARGIN - SMALL.width(remark)
    canvas.write(PANEL_TITLE.fitted(panel.title, room), frame.left, middle, PANEL_TITLE)
    canvas.write(remark, frame.right, middle, SMALL, align=1)
    if panel.top_scale:
        ticks = _x_ticks(panel.top_scale, frame.width)
        strip = frame._replace(top=frame.top - TICK_LENGTH, height=TICK_LENGTH)
        _draw_ticks(canvas, ticks, strip, 0)
        for place, text in ticks:
            canvas.write(text, frame.x_at(place), strip.top - 8, SMALL, align=0.5)


def _name_lines(canvas: Canvas, panel: Panel, frame: Box) -> None:
    """Write each line's name at the frame's right, with a leader from the line's last point."""
    named = _named_lines(panel)
    ends = panel.y_scale.place([mark.y[-1] for mark in named]).clip(0, 1)
    heights = _spaced(ends, (SMALL.size + 3) / frame.height)
    for series, end, height in zip(named, ends, heights, strict=True):
        left = frame.x_at(float(panel.x_scale.place(series.x[-1])))
        between = frame._replace(left=left, width=frame.right + LEADER_WIDTH - 3 - left)
        canvas.draw([line([0, 1], [end, height], series.colour, pen=THIN)], between)
        style = SMALL._replace(colour=series.colour)
        name = style.fitted(series.name, WIDEST_NAME)
        canvas.write(name, frame.right + LEADER_WIDTH, frame.y_at(height), style)


def _spaced(heights: Values, gap: float) -> Values:
    """Heights within 0 to 1, near to these and in their order, that are at least `gap` apart.

    Less k gaps, the kth lowest must not be below the one before. The running maximum from below
    and the running minimum from above both meet that, and so does their mean.
    """
    order = np.argsort(-heights, kind="stable")[::-1]
    steps = gap * np.arange(len(order))
    levels = heights[order] - steps
    levels = (np.maximum.accumulate(levels) + np.minimum.accumulate(levels[::-1])[::-1]) / 2
    spaced = np.empty(len(order))
    spaced[order] = np.clip(levels, 0.02, 0.98 - gap * (len(order) - 1)) + steps
    return spaced


def _ramp_ticks(ramp: Ramp) -> list[Tick]:
    return ramp.scale.ticks(most=6)


def _draw_ramp(canvas: Canvas, ramp: Ramp, frame: Box) -> None:
    key = frame._replace(left=frame.right + MARGIN, width=RAMP_WIDTH)
    for k, colour in enumerate(ramp.colours()):
        canvas.draw([rectangles(0, 1, k / SHADES, (k + 1) / SHADES, colour)], key)
    ticks = _ramp_ticks(ramp)
    for place, text in ticks:
        canvas.write(text, key.right + GAP, key.y_at(place), SMALL)
    title_left = key.right + 2 * GAP + _widest(ticks, SMALL)
    _write_y_title(canvas, ramp.scale.axis.title, title_left, key.top, key.bottom)


def _entry_name(entry: Mark) -> str:
    return SMALL.fitted(entry.name, WIDTH / 3)


def _entry_width(entry: Mark) -> float:
    return SWATCH_WIDTH + GAP + SMALL.width(_entry_name(entry)) + 2 * MARGIN


def _legend_lines(entries: Sequence[Mark], width: float) -> list[list[Mark]]:
    """The entries of a legend, broken into lines of at most this width."""
    lines: list[list[Mark]] = []
    for entry in entries:
        if lines and sum(map(_entry_width, [*lines[-1], entry])) <= width + 2 * MARGIN:
            lines[-1].append(entry)
        else:
            lines.append([entry])
    return lines


def _draw_legend(canvas: Canvas, lines: Sequence[list[Mark]], middle: float, top: float) -> None:
    for k, entries in enumerate(lines):
        left = middle + MARGIN - sum(map(_entry_width, entries)) / 2
        y = top + (k + 0.5) * LINE_HEIGHT
        for entry in entries:
            canvas.draw([entry.swatch()], Box(left, y - 5, SWATCH_WIDTH, 10))
            canvas.write(_entry_name(entry), left + SWATCH_WIDTH + GAP, y, SMALL)
            left += _entry_width(entry)
