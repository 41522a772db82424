"""Marks: all that is drawn inside a panel.

Every mark is a list of points and a pen, which joins them, dots them or fills them in. A renderer
knows only those three forms, so a new kind of mark is one more function here.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from regx.output.charts.axes import Values
from regx.output.charts.colours import INK, WHITE

# A curve with no more points than this has a dot at each.
FEW_POINTS = 12


class Pen(NamedTuple):
    form: Literal["line", "dots", "area"]
    # A line's width or a dot's diameter, in the page's pixels.
    width: float = 0.0
    opacity: float = 1.0
    # The length of each dash and of the space after it, or 0 for a solid line.
    dash: float = 0.0
    # With flat ends, and edges on whole pixels.
    is_square: bool = False
    # With a white middle.
    is_hollow: bool = False


LINE = Pen("line", 2.2)
THIN = Pen("line", 1.0)
DASHED = Pen("line", 1.3, dash=4)
BAR = Pen("line", 12, is_square=True)
DOT = Pen("dots", 8)
SMALL_DOT = Pen("dots", 5)
RING = Pen("dots", 9, is_hollow=True)
CLOUD = Pen("dots", 4, opacity=0.55)
SHADE = Pen("area", opacity=0.22)
SOLID = Pen("area", is_square=True)


@dataclass(frozen=True)
class Mark:
    """Points in the axes' units. A NaN breaks the line, and an infinity is the panel's edge."""

    x: Values
    y: Values
    colour: str
    pen: Pen
    # A mark with a name is in the legend.
    name: str = ""

    def layers(self) -> list["Mark"]:
        """What to paint, in order: a hollow mark is itself, and then a smaller one in white."""
        if not self.pen.is_hollow:
            return [self]
        return [self, replace(self, colour=WHITE, pen=self.pen._replace(width=self.pen.width - 3))]

    def swatch(self) -> "Mark":
        """A sample of the mark for a legend, on axes that run from 0 to 1."""
        if self.pen.form == "area":
            return mark([0, 1, 1, 0], [0, 0, 1, 1], self.colour, pen=self.pen)
        x = [0.5] if self.pen.form == "dots" else [0.05, 0.95]
        return mark(x, 0.5, self.colour, pen=self.pen)


def mark(x: ArrayLike, y: ArrayLike, colour: str, name: str = "", *, pen: Pen) -> Mark:
    """Make a mark through the points (x, y). A scalar x or y is broadcast."""
    points = np.array(np.broadcast_arrays(x, y), dtype=np.float64).reshape(2, -1)
    return Mark(points[0], points[1], colour, pen, name)


def line(x: ArrayLike, y: ArrayLike, colour: str, name: str = "", *, pen: Pen = LINE) -> Mark:
    return mark(x, y, colour, name, pen=pen)


def dots(x: ArrayLike, y: ArrayLike, colour: str, name: str = "", *, pen: Pen = DOT) -> Mark:
    return mark(x, y, colour, name, pen=pen)


def curve(
    x: ArrayLike, y: ArrayLike, colour: str, name: str = "", *, pen: Pen = LINE
) -> list[Mark]:
    """A line, with a dot at each point if there are few, so that even one point shows."""
    marks = [line(x, y, colour, name, pen=pen)]
    if np.size(x) <= FEW_POINTS:
        marks.append(dots(x, y, colour, pen=SMALL_DOT))
    return marks


def band(x: Values, low: Values, high: Values, colour: str) -> Mark:
    """The shaded area between two curves or, at a single x, a whisker."""
    known = ~np.isnan(low + high)
    x, low, high = x[known], low[known], high[known]
    if len(x) == 1:
        return whiskers(x, low, high, colour)
    return mark(np.append(x, x[::-1]), np.append(low, high[::-1]), colour, pen=SHADE)


def whiskers(x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str) -> Mark:
    """Vertical error bars from `low` to `high` at each x."""
    x, low, high = np.broadcast_arrays(x, low, high)
    return line(_pieces(x, x), _pieces(low, high), colour, pen=THIN)


def rectangles(
    left: ArrayLike, right: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str, name: str = ""
) -> Mark:
    """Filled rectangles, such as the bins of a histogram or the cells of a heat map."""
    left, right, low, high = np.broadcast_arrays(left, right, low, high)
    x = _pieces(left, right, right, left)
    y = _pieces(low, low, high, high)
    return mark(x, y, colour, name, pen=SOLID)


def horizontal_rule(y: float, name: str = "", colour: str = INK) -> Mark:
    """A line across the whole panel: dashed if it has a name, and thin if not."""
    return line([-math.inf, math.inf], y, colour, name, pen=DASHED if name else THIN)


def vertical_rule(x: float, name: str = "", colour: str = INK) -> Mark:
    """A line up the whole panel: dashed if it has a name, and thin if not."""
    return line(x, [-math.inf, math.inf], colour, name, pen=DASHED if name else THIN)


def bar(start: float, end: float, colour: str, name: str = "") -> Mark:
    """A bar along the middle of a `Row`."""
    return line([start, end], 0, colour, name, pen=BAR)


def interval(estimate: float, low: float, high: float, colour: str) -> list[Mark]:
    """A dot with a line through it, along the middle of a `Row`."""
    return [line([low, high], 0, colour), dots(estimate, 0, colour)]


def _pieces(*corners: ArrayLike) -> Values:
    """Join the x (or y) coordinates of many shapes in one array, with a NaN after each shape."""
    return np.stack(np.broadcast_arrays(*corners, np.nan), axis=-1).ravel()
