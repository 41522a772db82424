"""A chart and its panels. All text is plain: a renderer escapes it, and cuts what is too long."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from numpy.typing import NDArray

from regx.caching import cached_property
from regx.output.charts.axes import Axis, Scale, Values
from regx.output.charts.marks import Mark, rectangles

# The number of colours in a ramp. It is odd, so that a diverging one has a middle.
SHADES = 63
# A mark that passes an axis's end by less than this share of its length is at that end.
ROUNDING = 1e-9
# The identity scale, for coordinates that are already fractions of a frame.
UNIT = Scale(Axis(), 0.0, 1.0)
# The vertical scale of a row, whose middle is 0.
WITHIN_ROW = Scale(Axis(), -0.5, 0.5)


class Row(NamedTuple):
    """One labelled line of a panel of bars or intervals. Its marks have y from -0.5 to 0.5."""

    label: str
    marks: Sequence[Mark]
    # Written at its right.
    value: str = ""
    # Written in brackets after its label.
    detail: str = ""


class Ramp(NamedTuple):
    """A scale of colours: matplotlib's colour map of this name, laid along an axis."""

    palette: str
    scale: Scale

    def colours(self) -> list[str]:
        """The shades, from the scale's start to its end."""
        return list(map(to_hex, colormaps[self.palette](np.linspace(0, 1, SHADES))))

    def heat_map(
        self,
        values: Values,
        left: NDArray[Any],
        right: NDArray[Any],
        y: NDArray[Any],
        height: float = 1.0,
    ) -> list[Mark]:
        """Return cells from `left` to `right`, centred on `y`, coloured by `values`.

        A NaN is left blank.
        """
        shades = np.round(self.scale.place(values).clip(0, 1) * (SHADES - 1))
        return [
            rectangles(
                left[cells], right[cells], y[cells] - height / 2, y[cells] + height / 2, colour
            )
            for k, colour in enumerate(self.colours())
            if (cells := shades == k).any()
        ]


@dataclass(frozen=True)
class Panel:
    """Marks against an x axis, and either a y axis or labelled rows, listed from the top down."""

    x: Axis
    y: Axis = UNIT.axis
    # In the order of painting. With rows, they go over all the rows, as a rule does.
    marks: Sequence[Mark] = ()
    rows: Sequence[Row] = ()
    title: str = ""
    # A few words beside the title.
    remark: str = ""
    # A second set of ticks for x, above the panel.
    top: Axis | None = None
    # The key to the marks' colours, if those stand for values.
    ramp: Ramp | None = None
    # Whether it is as high as it is wide, for a map or a geometric figure.
    is_square: bool = False
    # Whether solid lines are named at their ends, where there is room, instead of in the legend.
    names_lines: bool = False

    @cached_property
    def x_scale(self) -> Scale:
        return Scale.of(self.x, *(mark.x for mark in self.all_marks()))

    @cached_property
    def y_scale(self) -> Scale:
        return Scale.of(self.y, *(mark.y for mark in self.marks))

    @property
    def top_scale(self) -> Scale | None:
        return Scale(self.top, self.x_scale.start, self.x_scale.end) if self.top else None

    def all_marks(self) -> list[Mark]:
        return [*(mark for row in self.rows for mark in row.marks), *self.marks]

    def overruns(self, row: Row) -> dict[str, str]:
        """Map each side ("left", "right") where a row's mark runs off the panel to its colour."""
        sides = {}
        for mark in row.marks:
            places = self.x_scale.place(mark.x[np.isfinite(mark.x)])
            if (places < -ROUNDING).any():
                sides["left"] = mark.colour
            if (places > 1 + ROUNDING).any():
                sides["right"] = mark.colour
        return sides


@dataclass(frozen=True)
class Chart:
    """Panels under a title, in a grid that is filled a row at a time."""

    title: str
    panels: Sequence[Panel]
    columns: int = 1
    # The height of each panel that has a y axis, in the page's pixels.
    height: int = 290


def legend_of(marks: Iterable[Mark]) -> list[Mark]:
    """The marks that have a name, without those that repeat another's name and look."""
    return list({(mark.name, mark.colour, mark.pen): mark for mark in marks if mark.name}.values())


def elided(text: str, most: int) -> str:
    """Cut text to `most` characters by dropping its middle, as names often differ at the end."""
    if len(text) <= most:
        return text
    tail = max(most // 3, 1)
    return f"{text[: max(most - tail - 1, 1)]}…{text[-tail:]}"
