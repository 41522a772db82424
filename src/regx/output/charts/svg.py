"""A panel for the page: the paths and places that `templates/panel.html` writes out.

Marks are SVG, stretched to their frame. Labels are HTML, which the browser sets, so that they
keep their size on a phone and can be in any script.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from matplotlib.path import Path

from regx.output.charts.axes import Scale, Tick
from regx.output.charts.marks import Mark

# The width and the height of an SVG, in the units of its paths.
SIDE = 1000
MOST_TICKS = 6
# The characters of tick labels that fit across a phone: under a plot, and under rows.
PLOT_CHARACTERS = 30
ROW_CHARACTERS = 13


def ticks(scale: Scale, characters: float = math.inf) -> list[Tick]:
    """The scale's ticks, with their places as percentages."""
    return [
        Tick(round(100 * place, 1), text) for place, text in scale.ticks(MOST_TICKS, characters)
    ]


def paths(marks: Iterable[Mark], x: Scale, y: Scale) -> Iterator[dict[str, str | float]]:
    """Yield the attributes of each SVG path that draws these marks."""
    for mark in marks:
        if outline := _outline(mark, x, y):
            for layer in mark.layers():
                yield _paint(layer) | {"d": outline}


def _paint(mark: Mark) -> dict[str, str | float]:
    """The attributes that give a path the mark's colour and pen."""
    pen = mark.pen
    paint: dict[str, str | float] = {"stroke": mark.colour, "stroke-width": pen.width}
    if pen.form == "area":
        paint = {"fill": mark.colour}
    if pen.opacity < 1:
        paint["fill-opacity" if pen.form == "area" else "stroke-opacity"] = pen.opacity
    if pen.dash:
        paint["stroke-dasharray"] = pen.dash
    if pen.is_square:
        paint["class"] = "square"
    return paint


def _outline(mark: Mark, x: Scale, y: Scale) -> str:
    """Return the `d` attribute of the SVG path through the mark's points.

    A dot is a round-capped line of zero length, so it stays round when the SVG is stretched.
    """
    points = SIDE * np.column_stack([x.place(mark.x), 1 - y.place(mark.y)])
    path = Path(points)
    # Leaving out the points that a line passes through anyway keeps the page small.
    path.simplify_threshold = 0.5
    steps = path.iter_segments(simplify=mark.pen.form == "line")
    if mark.pen.form == "dots":
        return "".join(f"M{left:.0f},{top:.0f}h0" for (left, top), _ in steps)
    return "".join(
        f"{'M' if code == Path.MOVETO else ' '}{left:.0f},{top:.0f}" for (left, top), code in steps
    )
