"""Drawing a chart as a PNG, with everything where `layout` puts it."""

from collections.abc import Sequence

import numpy as np

from regx.output.charts import layout
from regx.output.charts.axes import Tick, Values
from regx.output.charts.canvas import Box, Canvas
from regx.output.charts.chart import SHADES, WITHIN_ROW, Chart, Panel, Ramp
from regx.output.charts.colours import GRID, INK
from regx.output.charts.layout import (
    GAP,
    LEADER_WIDTH,
    LINE_HEIGHT,
    MARGIN,
    PANEL_TITLE,
    PLAIN,
    RAMP_WIDTH,
    ROW_HEIGHT,
    SMALL,
    SWATCH_WIDTH,
    TICK_LENGTH,
    TITLE,
    WIDTH,
    Cell,
    Layout,
    Legend,
)
from regx.output.charts.marks import (
    SOLID,
    THIN,
    horizontal_rule,
    line,
    mark,
    rectangles,
    vertical_rule,
    whiskers,
)

# The corners of the arrow that shows a row running on past each side: their x, and their y.
_ARROW_X = {"left": [1, 0, 1], "right": [0, 1, 0]}
_ARROW_Y = [0.3, 0.5, 0.7]


def png(chart: Chart) -> bytes:
    """The chart as the bytes of a PNG file."""
    grid = Layout(chart)
    canvas = Canvas(WIDTH, grid.height)
    text_width = WIDTH - 2 * MARGIN
    canvas.write(TITLE.fitted(chart.title, text_width), MARGIN, MARGIN + LINE_HEIGHT / 2, TITLE)
    for cell in grid.cells:
        _draw_cell(canvas, cell)
    frames = [cell.frame for cell in grid.cells]
    middle = (frames[0].left + max(frame.right for frame in frames)) / 2
    _write_x_title(canvas, PLAIN.fitted(grid.x_title, text_width), middle, grid.bottom)
    _write_y_title(canvas, grid.y_title, MARGIN, frames[0].top, frames[-1].bottom)
    _draw_legend(canvas, grid.legend, WIDTH / 2, grid.legend_top)
    return canvas.png()


def _draw_cell(canvas: Canvas, cell: Cell) -> None:
    panel = cell.panel
    frame = cell.frame
    if panel.rows:
        _draw_rows(canvas, cell)
    else:
        gridlines = [horizontal_rule(tick.place, colour=GRID) for tick in cell.y_ticks]
        canvas.draw([*gridlines, vertical_rule(0)], frame)
    canvas.draw(panel.marks, frame, panel.x_scale, panel.y_scale)
    _draw_x_axis(canvas, cell)
    if cell.y_ticks_width:
        for place, text in cell.y_ticks:
            canvas.write(text, frame.left - GAP, frame.y_at(place), PLAIN, align=1)
    y_title_left = frame.left - cell.y_ticks_width - LINE_HEIGHT
    _write_y_title(canvas, cell.y_title, y_title_left, frame.top, frame.bottom)
    _write_heading(canvas, cell)
    _name_lines(canvas, panel, frame)
    if panel.ramp:
        _draw_ramp(canvas, panel.ramp, frame)
    _draw_legend(canvas, cell.legend, frame.x_at(0.5), cell.bottom - LINE_HEIGHT * len(cell.legend))


def _draw_rows(canvas: Canvas, cell: Cell) -> None:
    """Draw each row's marks and value, with an arrow where the marks run past the frame."""
    panel = cell.panel
    for k, row in enumerate(panel.rows):
        strip = cell.frame._replace(top=cell.frame.top + k * ROW_HEIGHT, height=ROW_HEIGHT)
        canvas.draw(row.marks, strip, panel.x_scale, WITHIN_ROW)
        canvas.write(row.value, strip.right + cell.room_at_right, strip.y_at(0.5), PLAIN, align=1)
        for side, colour in panel.overruns(row).items():
            arrow = mark(_ARROW_X[side], _ARROW_Y, colour, pen=SOLID)
            left = strip.left - GAP if side == "left" else strip.right
            canvas.draw([arrow], strip._replace(left=left, width=GAP))


def _draw_x_axis(canvas: Canvas, cell: Cell) -> None:
    frame = cell.frame
    _draw_ticks(canvas, cell.x_ticks, frame._replace(top=frame.bottom, height=TICK_LENGTH), edge=1)
    top = frame.bottom + TICK_LENGTH
    for place, text in cell.x_ticks:
        if cell.x_ticks_height > LINE_HEIGHT:
            canvas.write(text, frame.x_at(place), top + 2, PLAIN, align=1, is_upright=True)
        else:
            canvas.write(text, frame.x_at(place), top + LINE_HEIGHT / 2, PLAIN, align=0.5)
    title = PLAIN.fitted(cell.x_title, frame.width + 2 * MARGIN)
    _write_x_title(canvas, title, frame.x_at(0.5), top + cell.x_ticks_height)


def _draw_ticks(canvas: Canvas, ticks: Sequence[Tick], strip: Box, edge: float) -> None:
    """Draw ticks across a strip, and the axis along its bottom (`edge` 0) or its top (1)."""
    places = [tick.place for tick in ticks]
    canvas.draw([horizontal_rule(edge), whiskers(places, 0, 1, INK)], strip)


def _write_x_title(canvas: Canvas, title: str, middle: float, top: float) -> None:
    """Centre the title on `middle`, or as near to that as keeps it inside the image."""
    half = PLAIN.width(title) / 2
    middle = min(max(middle, MARGIN + half), WIDTH - MARGIN - half)
    canvas.write(title, middle, top + LINE_HEIGHT / 2, PLAIN, align=0.5)


def _write_y_title(canvas: Canvas, title: str, left: float, top: float, bottom: float) -> None:
    title = PLAIN.fitted(title, bottom - top + 2 * LINE_HEIGHT)
    canvas.write(title, left + GAP, (top + bottom) / 2, PLAIN, align=0.5, is_upright=True)


def _write_heading(canvas: Canvas, cell: Cell) -> None:
    """Write what goes above the frame: the title, the remark and the top axis."""
    panel = cell.panel
    frame = cell.frame
    middle = frame.top - layout.room_above(panel) + LINE_HEIGHT / 2 + GAP / 2
    remark = layout.remark_of(panel)
    room = frame.width - SMALL.width(remark) - GAP if remark else frame.width + cell.room_at_right
    canvas.write(PANEL_TITLE.fitted(panel.title, room), frame.left, middle, PANEL_TITLE)
    canvas.write(remark, frame.right, middle, SMALL, align=1)
    if panel.top_scale:
        ticks = layout.ticks_across(panel.top_scale, frame.width)
        strip = frame._replace(top=frame.top - TICK_LENGTH, height=TICK_LENGTH)
        _draw_ticks(canvas, ticks, strip, edge=0)
        for place, text in ticks:
            canvas.write(text, frame.x_at(place), strip.top - 8, SMALL, align=0.5)


def _name_lines(canvas: Canvas, panel: Panel, frame: Box) -> None:
    """Write each line's name at the frame's right, with a leader from the line's last point."""
    named = layout.named_lines(panel)
    ends = panel.y_scale.place([series.y[-1] for series in named]).clip(0, 1)
    heights = _spaced(ends, (SMALL.size + 3) / frame.height)
    for series, end, height in zip(named, ends, heights, strict=True):
        left = frame.x_at(float(panel.x_scale.place(series.x[-1])))
        between = frame._replace(left=left, width=frame.right + LEADER_WIDTH - 3 - left)
        canvas.draw([line([0, 1], [end, height], series.colour, pen=THIN)], between)
        style = SMALL._replace(colour=series.colour)
        canvas.write(layout.name_of(series), frame.right + LEADER_WIDTH, frame.y_at(height), style)


def _spaced(heights: Values, gap: float) -> Values:
    """Return heights for labels: near to these, in their order, and at least `gap` apart.

    Subtract k * gap from the kth lowest, and the condition is that the sequence never falls. Its
    running maximum from below and its running minimum from above meet that, as does their mean.
    """
    order = np.argsort(-heights, kind="stable")[::-1]
    steps = gap * np.arange(len(order))
    levels = heights[order] - steps
    levels = (np.maximum.accumulate(levels) + np.minimum.accumulate(levels[::-1])[::-1]) / 2
    spaced = np.empty(len(order))
    spaced[order] = np.clip(levels, 0.02, 0.98 - gap * (len(order) - 1)) + steps
    return spaced


def _draw_ramp(canvas: Canvas, ramp: Ramp, frame: Box) -> None:
    """Draw the key to a panel's colours, at the right of its frame."""
    key = frame._replace(left=frame.right + MARGIN, width=RAMP_WIDTH)
    for k, colour in enumerate(ramp.colours()):
        canvas.draw([rectangles(0, 1, k / SHADES, (k + 1) / SHADES, colour)], key)
    ticks = layout.ramp_ticks(ramp)
    for place, text in ticks:
        canvas.write(text, key.right + GAP, key.y_at(place), SMALL)
    title_left = key.right + 2 * GAP + layout.widest(ticks, SMALL)
    _write_y_title(canvas, ramp.scale.axis.title, title_left, key.top, key.bottom)


def _draw_legend(canvas: Canvas, legend: Legend, middle: float, top: float) -> None:
    for k, entries in enumerate(legend):
        left = middle + MARGIN - sum(map(layout.entry_width, entries)) / 2
        y = top + (k + 0.5) * LINE_HEIGHT
        for entry in entries:
            canvas.draw([entry.swatch()], Box(left, y - 5, SWATCH_WIDTH, 10))
            canvas.write(layout.name_of(entry), left + SWATCH_WIDTH + GAP, y, SMALL)
            left += layout.entry_width(entry)
